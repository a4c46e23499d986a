//! One suite of searches, which both engines pass with the same totals, facet counts and orders.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::support::{Fonds, fault};

/// Runs a test on each engine.
macro_rules! on_both_engines {
    ($($test:ident),*) => {
        mod embedded {$(
            #[test]
            fn $test() { super::$test(&super::Fonds::new()) }
        )*}
        mod on_opensearch {$(
            #[test]
            #[ignore = "needs OpenSearch"]
            fn $test() { super::$test(&super::Fonds::on_opensearch()) }
        )*}
    };
}

on_both_engines!(
    words_are_found_however_they_are_typed,
    other_spellings_and_old_ids_find_a_work,
    nearer_matches_rank_first,
    filters_facets_and_orders_are_exact,
    a_series_is_listed_in_the_order_of_its_finding_aid,
    a_merged_work_has_every_members_source_and_type_and_no_facet_names_what_is_hidden,
    users_add_facets_by_a_reindex
);

/// A page with the counts of some facets.
fn page(fonds: &Fonds, facets: &str, arguments: &[&str]) -> Value {
    fonds.json(&[&["search", "--facets", facets], arguments].concat())
}

/// Every result, read by cursor in pages of this size.
fn all_pages(fonds: &Fonds, size: &str, arguments: &[&str]) -> Vec<String> {
    let (mut ids, mut cursor) = (Vec::new(), Vec::new());
    loop {
        let page = page(
            fonds,
            "online",
            &[arguments, &["--limit", size], &Vec::from_iter(cursor.iter().map(String::as_str))].concat(),
        );
        ids.extend(page["results"].as_array().unwrap().iter().map(|work| work["id"].as_str().unwrap().to_owned()));
        let Some(next) = page["next"].as_str() else { return ids };
        cursor = vec!["--cursor".to_owned(), next.to_owned()];
    }
}

fn words_are_found_however_they_are_typed(fonds: &Fonds) {
    fonds.text(&["load", &fault("search-books.xml"), &fault("search-references.xml")]);
    for (first, queries) in [
        (
            "marc/isbn",
            "978-0-306-40615-7|0306406152|ISBN 9780306406157|12345679|990011|SH344.8 .N4 1999|net 0-306-40615-2",
        ),
        ("marc/isbn10", "0198534531|978-0-19-853453-2"),
        ("marc/apos", "ferrymans|ferryman’s|ferryman"),
        ("marc/obrien", "OTarrel|tarrel|author:o'tarrel poem"),
        ("marc/plural", "lighthouse|TITLE:lighthouse"),
        ("marc/ph1", "black harbour"),
        ("marc/ayn", "tarikh|quran|Qur'an|arab"),
        ("marc/soft", "tver|istoriia"),
        ("marc/ar", "اخبار|المرافئ"),
        ("marc/he", "שלום"),
        ("marc/kana", "アーカイブ"),
        ("marc/ko", "등대"),
        ("marc/kyoto", "京都"),
        ("marc/thai", "ประภาคาร"),
        ("marc/cpp", "c++"),
        ("marc/pl", "lodz strasse oeuvres"),
        ("ead/ref/c12", "ORR/1/2|orre bills"),
        ("ead/ref/c21", "ORR/2/1"),
        ("ead/ref", "MS0412|MS 412"),
    ] {
        for query in queries.split('|') {
            assert_eq!(fonds.found(&[query]).first().map(String::as_str), Some(first), "{query}");
        }
    }
    assert_eq!(fonds.found(&["\"black harbour\""]), ["marc/ph1"]);
    assert_eq!(fonds.found(&["京都"]), ["marc/kyoto", "marc/tokyo"]);
    assert_eq!(fonds.found(&["\"black harbour AND"]), ["marc/ph2"]);
    for nothing in ["author:lighthouses", "\"lighthouse\"", "subject:poems", "*", "\"\""] {
        assert_eq!(fonds.found(&[nothing]), [""; 0], "{nothing}");
    }
    let longest = Vec::from_iter((0..60).map(|number| format!("harbour{}s", char::from(b'a' + number % 26)))).join(" ");
    assert_eq!(fonds.found(&[&longest]), [""; 0]);
    assert!(fonds.exits(2, &["search", &longest, "more"], "").1.contains("60 words"));
    assert!(fonds.exits(2, &["search", "net", "--cursor", "nonsense"], "").1.contains("cursor"));
}

fn other_spellings_and_old_ids_find_a_work(fonds: &Fonds) {
    fonds.load(&[
        json!({"id": "navy", "title": "L'histoire de la U.S. Navy & Dickens's", "data": {"subjects": ["İstanbul", "Οδος"]}}),
        json!({"id": "twin", "status": "supplement", "links": ["navy"]}),
        json!({"id": "file", "parent": "navy", "title": "NAACP, 1948", "data": {"identifiers": ["1984"]}}),
        json!({"id": "novel", "title": "1984"}),
    ]);
    for (arguments, first) in [
        (&["title:\"histoire de la\" title:US title:dickens title:and"][..], "navy"),
        (&["N.A.A.C.P."], "file"),
        (&["--subject", "İSTANBUL"], "navy"),
        (&["--subject", "ΟΔΟΣ"], "navy"),
        (&["--within", "twin"], "file"),
        (&["--from", "1940", "--to", "1949"], "file"),
        (&["1984"], "novel"),
    ] {
        assert_eq!(fonds.found(arguments).first().map(String::as_str), Some(first), "{arguments:?}");
    }
}

fn nearer_matches_rank_first(fonds: &Fonds) {
    let closed = json!(["Open for research on tides."]);
    fonds.load(&[
        json!({"id": "exact", "title": "Tides"}),
        json!({"id": "longer", "title": "A table of the tides"}),
        json!({"id": "singular", "title": "Tide"}),
        json!({"id": "subject", "title": "Moon", "data": {"subjects": ["Tides"]}}),
        json!({"id": "note", "title": "Sea", "data": {"notes": "On the tide", "access_restrictions": closed}}),
        json!({"id": "folder", "title": "Bills", "parent": "exact"}),
        json!({"id": "inherits", "parent": "note", "data": {"access_restrictions": closed}}),
        json!({"id": "own", "parent": "note", "data": {"own_access_restrictions": ["No research until 2060."]}}),
    ]);
    assert_eq!(all_pages(fonds, "2", &["tides"]), ["exact", "longer", "singular", "subject", "note", "folder"]);
    assert_eq!(fonds.found(&["research"]), ["own", "note"]);
}

fn filters_facets_and_orders_are_exact(fonds: &Fonds) {
    let mut random = fastrand::Rng::with_seed(7);
    // Each work's title, years, subjects and language. Several loads, with edits, make several segments.
    let mut works = BTreeMap::new();
    for _ in 0..4 {
        let records = (0..120).map(|_| {
            let (id, title) = (format!("w{:03}", random.u16(..300)), random.u8(..40));
            let years = random.bool().then(|| random.i32(1900..1930)).map(|from| (from, from + random.i32(0..9)));
            let subjects = BTreeSet::from_iter((0..random.u8(..4)).map(|_| random.u16(..400) / random.u16(1..9)));
            let (language, codes) = [("English", ["eng", "English."]), ("French", ["fre", "FRENCH"])][random.usize(..2)];
            let spelt = |subject: &u16| format!("{} {subject:03}", ["Ports--No", "Ports -- No", "ports -- no"][random.usize(..3)]);
            let data = json!({"dates": years.map(|(from, to)| format!("{from}-{to}")), "subjects": Vec::from_iter(subjects.iter().map(spelt)), "languages": [codes[title as usize % 2]]});
            works.insert(id.clone(), (title, years, subjects, language));
            json!({"id": id, "title": format!("The chart {title}"), "data": data})
        });
        fonds.load(&Vec::from_iter(records));
    }
    type Work = (u8, Option<(i32, i32)>, BTreeSet<u16>, &'static str);
    type Search = (&'static [&'static str], fn(&Work) -> bool);
    let searches: [Search; 5] = [
        (&[], |_| true),
        (&["chart", "--language", " ENGLISH "], |work| work.3 == "English"),
        (&["--language", "fre", "--from", "1910", "--to", "1915"], |work| {
            work.3 == "French" && work.1.is_some_and(|(from, to)| from <= 1915 && to >= 1910)
        }),
        (&["--to", "1905"], |work| work.1.is_some_and(|(from, _)| from <= 1905)),
        (&["--subject", "PORTS--no  003", "--subject", "Ports -- No 010."], |work| {
            work.2.contains(&3) || work.2.contains(&10)
        }),
    ];
    for (arguments, is_wanted) in searches {
        let mut wanted = Vec::from_iter(works.iter().filter(|(_, work)| is_wanted(work)));
        let mut counts: BTreeMap<u16, u64> = BTreeMap::new();
        wanted.iter().flat_map(|(_, work)| &work.2).for_each(|&subject| *counts.entry(subject).or_default() += 1);
        let mut counts = Vec::from_iter(
            counts.into_iter().map(|(subject, count)| (Reverse(count), format!("ports -- no {subject:03}"))),
        );
        counts.sort();
        for most in [1, 25] {
            let found = page(fonds, "subject,language", &[arguments, &["--facet-limit", &most.to_string()]].concat());
            let value =
                |of: &Value| (Reverse(of["count"].as_u64().unwrap()), of["value"].as_str().unwrap().to_lowercase());
            assert!(found["total"] == wanted.len() && !wanted.is_empty(), "{arguments:?}");
            assert_eq!(
                Vec::from_iter(found["facets"]["subject"].as_array().unwrap().iter().map(value)),
                counts[..most.min(counts.len())]
            );
            assert!(["English", "French"].contains(&found["facets"]["language"][0]["value"].as_str().unwrap()));
        }
        for (sort, sign) in [("title", 0), ("date", 1), ("-date", -1)] {
            wanted.sort_by_key(|&(id, work)| (work.1.map_or(sign * sign * 9999, |(from, _)| sign * from), work.0, id));
            let ids = Vec::from_iter(wanted.iter().map(|(id, _)| id.as_str()));
            assert_eq!(all_pages(fonds, "47", &[arguments, &["--sort", sort]].concat()), ids, "{arguments:?} {sort}");
        }
    }
    assert_eq!(all_pages(fonds, "47", &["chart"]), all_pages(fonds, "1000", &["--sort", "title"]));
}

fn a_series_is_listed_in_the_order_of_its_finding_aid(fonds: &Fonds) {
    let paths = ["A", "A/1", "A/1/2", "A/1/2/1", "A/1/10", "A/2", "A/10", "A/10/1", "A/10/2"];
    let work = |(at, path): (usize, &&str)| json!({"id": path, "path": path, "title": format!("Part {}", 20 - at), "type": if at % 2 == 1 { "odd" } else { "even" }});
    fonds.load(&Vec::from_iter(paths.iter().enumerate().map(work)));
    assert_eq!(all_pages(fonds, "3", &["--within", "A"]), paths[1..]);
    assert_eq!(all_pages(fonds, "3", &["--within", "A", "--type", "even"]), ["A/1/2", "A/1/10", "A/10", "A/10/2"]);
    assert_eq!(all_pages(fonds, "2", &["--parent", "A"]), ["A/1", "A/2", "A/10"]);
    for collection in ["part 20", "A"] {
        assert_eq!(
            page(fonds, "collection", &["--collection", collection])["facets"]["collection"],
            json!([{"value": "Part 20", "count": 9}])
        );
    }
}

fn a_merged_work_has_every_members_source_and_type_and_no_facet_names_what_is_hidden(fonds: &Fonds) {
    let twin = |kind| json!({"id": "b", "source": "library", "type": kind, "links": ["a"]});
    fonds.load(&[
        json!({"id": "a", "source": "archive", "type": "file", "data": {"subjects": ["Kelp"]}}),
        twin("book"),
        json!({"id": "c", "source": "secret", "status": "suppressed", "data": {"subjects": ["Wards"]}}),
        json!({"id": "d", "source": "later", "data": {"subjects": ["KELP", "Wards"]}}),
    ]);
    fonds.text(&["block", "d"]);
    assert_eq!(fonds.found(&["--source", "Library", "--type", "book"]), ["a"]);
    assert_eq!(fonds.load(&[twin("map")])["documents_written"], 1);
    let counts = |values: &[&str]| Vec::from_iter(values.iter().map(|value| json!({"value": value, "count": 1})));
    assert_eq!(
        page(fonds, "source,type,subject", &[])["facets"],
        json!({"source": counts(&["archive", "library"]), "type": counts(&["file", "map"]), "subject": counts(&["Kelp"])})
    );
}

fn users_add_facets_by_a_reindex(fonds: &Fonds) {
    fonds.load(&[
        json!({"id": "a", "data": {"artist": ["Varn", "Orrel"], "height": 30}}),
        json!({"id": "b", "data": {"artist": "Varn"}}),
    ]);
    assert!(fonds.exits(2, &["search", "--facets", "artist"], "").1.contains("`fonds reindex`"));
    let config = "[search]\nfacets = ['artist']\nsettings.number_of_replicas = 0\nmappings.properties.data.properties.height.type = 'integer'";
    fonds.text(&["tidy", "--config", &fonds.write("fonds.toml", config)]);
    assert!(fonds.text(&["status"]).contains("`fonds reindex` brings the new fields"));
    fonds.text(&["reindex"]);
    assert!(!fonds.text(&["status"]).contains("reindex"));
    assert_eq!(
        page(fonds, "artist", &[])["facets"]["artist"],
        json!([{"value": "Varn", "count": 2}, {"value": "Orrel", "count": 1}])
    );
    assert_eq!(fonds.found(&["--filter", "artist=orrel"]), ["a"]);
    if let Some(index) = &fonds.index {
        let found = ask(index, &json!({"query": {"range": {"data.height": {"gt": 20}}}}));
        assert_eq!(found["hits"]["total"]["value"], 1);
    }
}

fn ask(index: &str, body: &Value) -> Value {
    let reply =
        fonds_tests::http::send(fonds_tests::http::client().post(format!("{index}-visible/_search")).json(body))
            .unwrap();
    assert_eq!(reply.status, 200, "{}", reply.text);
    serde_json::from_str(&reply.text).unwrap()
}

#[test]
#[ignore = "needs OpenSearch"]
fn the_documented_requests_work_on_the_cluster() {
    let fonds = Fonds::on_opensearch().with_example();
    fonds.text(&["load", &fault("search-books.xml")]);
    fonds.load(&[json!({"id": "scripts", "title": "Οδύσσεια; твердый край"})]);
    let (index, manual) = (fonds.index.as_ref().unwrap(), include_str!("../../../docs/search.md"));
    let examples = manual.split("```json\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let answers = Vec::from_iter(examples.map(|body| ask(index, &serde_json::from_str(body).unwrap())));
    let [facet, range, highlighting, grouping] = &answers[..] else { panic!("there are {} examples", answers.len()) };
    assert!(facet["aggregations"]["subjects"]["buckets"][0]["doc_count"].as_u64() > Some(0));
    assert!(range["hits"]["total"]["value"].as_u64() > Some(0));
    assert!(highlighting.to_string().contains("<em>lenses</em>"));
    assert!(grouping["hits"]["hits"][0]["inner_hits"]["works"]["hits"]["total"]["value"].as_u64() > Some(0));
    for typed in ["Ferryman's", "Taʼrīkh", "المَرافئ", "アーカイブ", "등대", "Łódź", "שָׁלוֹם", "Ὀδύσσεια", "Твёрдый край"]
    {
        assert_eq!(
            ask(index, &json!({"query": {"match_phrase": {"helper.title_words": typed}}}))["hits"]["total"]["value"],
            1,
            "{typed}"
        );
    }
}

/// Checks an index from stored format 1 that holds the example catalogue.
pub fn is_written_and_searched_until_a_reindex(fonds: &Fonds) {
    fonds.load(&[json!({"id": "late", "source": "museum", "title": "Spare prisms", "data": {"subjects": ["Glass"]}})]);
    assert_eq!(fonds.found(&["glass", "prisms", "--source", "museum"]), ["late"]);
    assert_eq!(all_pages(fonds, "2", &["--parent", "arc/MQ/1"]), ["arc/MQ/1/1", "arc/MQ/1/2", "arc/MQ/1/10"]);
    assert!(fonds.exits(2, &["search", "--subject", "glass"], "").1.contains("run `fonds reindex`"));
    assert!(fonds.text(&["status"]).contains("`fonds reindex` brings the new fields"));
    fonds.text(&["reindex"]);
    assert_eq!(fonds.found(&["--subject", "glass"]), ["late"]);
    assert_eq!(fonds.found(&["acoustics", "--source", "library"]), ["arc/MQ/2/1"]);
}

#[test]
#[ignore = "needs OpenSearch"]
fn a_cluster_with_the_mapping_of_format_1_goes_on_working() {
    let fonds = Fonds::on_opensearch();
    fonds.load(&[]);
    let (index, generation) = (fonds.index.clone().unwrap(), fonds.json(&["status"])["generations"][0].clone());
    let (name, client) = (index.rsplit('/').next().unwrap(), fonds_tests::http::client());
    let generation = format!("-{}", generation.as_str().unwrap());
    let mut old: Value = serde_json::from_str(include_str!("../../stored/format-1-mapping.json")).unwrap();
    old["aliases"] = json!({name: {}, format!("{name}-visible"): {}, format!("{name}{generation}-write"): {}});
    fonds_tests::http::send(client.delete(format!("{index}{generation}"))).unwrap();
    assert_eq!(fonds_tests::http::send(client.put(format!("{index}{generation}")).json(&old)).unwrap().status, 200);
    is_written_and_searched_until_a_reindex(&fonds.with_example());
}
