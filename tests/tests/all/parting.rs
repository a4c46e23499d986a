//! Parting records that shared keys have merged, and what `fonds check` says of merges.

use serde_json::json;

use crate::support::{Fonds, finding_aid};

fn problems(fonds: &Fonds) -> Vec<String> {
    fonds
        .lines(&["check"])
        .iter()
        .map(|problem| format!("{} {}", problem["kind"], problem["id"]).replace('"', ""))
        .collect()
}

#[test]
fn a_block_on_two_records_cuts_the_second_from_their_shared_keys_until_it_is_lifted() {
    let fonds = Fonds::new();
    let (oclc, isbn) = ("oclc:12", "isbn:9780306406157");
    fonds.load(&[
        json!({"id": "a", "links": [oclc, isbn, "k:own"]}),
        json!({"id": "b", "links": [oclc]}),
        json!({"id": "c", "links": [oclc, isbn]}),
    ]);
    let merged = fonds.export();
    for _ in 0..2 {
        assert_eq!(fonds.json(&["block", "b", "a"])["keys"].as_array().unwrap().len(), 2);
        assert_eq!((fonds.visible(), &fonds.json(&["show", "c"])["id"]), (vec!["a".into(), "b".into()], &json!("b")));
        assert_eq!(problems(&fonds), [""; 0]);
    }
    fonds.text(&["unblock", "a", "b"]);
    assert_eq!((fonds.export(), fonds.lines(&["blocks"])), (merged, vec![]));

    fonds.text(&["blocks", "--import", &fonds.write("blocks.csv", "id,other\na,c\n")]);
    assert_eq!(fonds.visible(), ["a", "c"]);
    fonds.load(&[json!({"id": "c", "links": ["k:own"]})]);
    assert_eq!(problems(&fonds)[0], "block that parts nothing a");
}

#[test]
fn check_puts_the_gravest_first_and_passes_over_trifles() {
    let fonds = Fonds::new();
    let pair = |id: &str, a: &str, b: &str| {
        [json!({"id": id, "title": a}), json!({"id": format!("{id}2"), "title": b, "links": [id]})]
    };
    let pairs = [
        pair("bulk", "Orrel papers, 1924-2015 (bulk 1956-2010)", "Orrel Papers, 1924-2015, 1956-2010"),
        pair("order", "Tamsin Orrel papers", "Papers of Orrel, Tamsin, circa 1900"),
        pair("other", "Orrel papers", "Varn papers"),
        pair("volume", "Annual report 1990", "Annual report 1991"),
    ];
    fonds.load(&pairs.concat());
    fonds.load(&[
        json!({"id": "a", "links": ["absent"]}),
        json!({"id": "host"}),
        json!({"id": "part", "parent": "host", "links": ["host"]}),
        json!({"id": "z", "parent": "z"}),
    ]);
    assert_eq!(
        problems(&fonds),
        ["cycle z", "merged titles differ other", "merged titles differ volume", "link to an absent record a"]
    );
}

#[test]
fn explain_says_what_matched_and_a_block_parts_records_that_match_by_several_keys() {
    let book = |id: &str| {
        format!(
            "<record><leader>00000nam a2200000 a 4500</leader><controlfield tag='001'>{id}</controlfield>\
             <datafield tag='245' ind1='0' ind2='0'><subfield code='a'>Kelp farming in cold water</subfield></datafield>\
             <datafield tag='260' ind1=' ' ind2=' '><subfield code='a'>Orre</subfield><subfield code='b'>Marram Books</subfield>\
             <subfield code='c'>1999</subfield></datafield>\
             <datafield tag='300' ind1=' ' ind2=' '><subfield code='a'>xii, 212 p.</subfield></datafield></record>"
        )
    };
    let fonds = Fonds::new();
    let books = format!("<collection xmlns='http://www.loc.gov/MARC21/slim'>{}{}</collection>", book("a"), book("b"));
    fonds.exits(0, &["load", "-", "--config", &fonds.write("fonds.toml", "[marc]\nmatch_descriptions = true")], &books);
    assert!(
        fonds.text(&["explain", "marc/b"]).contains("marc/a and marc/b: same title, year, publisher and 212 pages.")
    );
    fonds.text(&["block", "marc/a", "marc/b"]);
    fonds.exits(0, &["load", "-"], &books);
    assert_eq!((fonds.visible().len(), problems(&fonds)), (2, vec![]));
}

#[test]
fn a_record_leaves_with_its_surer_twins_and_one_block_outlasts_the_lifting_of_another() {
    let (fonds, weak) = (Fonds::new(), "match:isbn:9780306406157:0123456789abcdef");
    fonds.load(
        &[("a", 1), ("b", 1), ("c", 2), ("d", 2)]
            .map(|(id, number)| json!({"id": id, "links": [weak, format!("oclc:{number}")]})),
    );
    assert!(fonds.text(&["block", "a", "c"]).contains("same ISBN 9780306406157"));
    assert_eq!((fonds.visible(), &fonds.export()["d"]["redirect"]), (vec!["a".into(), "c".into()], &json!("c")));
    fonds.text(&["block", "b", "c"]);
    fonds.text(&["unblock", "a", "c"]);
    assert_eq!((fonds.visible().len(), problems(&fonds)), (2, vec![]));
    fonds.text(&["unblock", "b", "c"]);
    assert_eq!((fonds.visible().len(), fonds.lines(&["blocks"])), (1, vec![]));

    fonds.load(&[json!({"id": "a", "status": "suppressed", "links": ["oclc:1"]})]);
    let error = fonds.exits(0, &["blocks", "--import", &fonds.write("blocks.csv", "id,other\nb,a\n")], "").1;
    assert!(error.contains("is now public"), "{error}");
}

#[test]
fn a_773_places_its_record_until_that_merges_with_a_finding_aid() {
    let (fonds, restored) = (Fonds::new(), Fonds::new());
    let part = "<record xmlns='http://www.loc.gov/MARC21/slim'><leader>00000npd a2200000 a 4500</leader>\
        <controlfield tag='001'>part</controlfield>\
        <datafield tag='773' ind1='0' ind2=' '><subfield code='w'>host</subfield></datafield>\
        <datafield tag='099' ind1=' ' ind2=' '><subfield code='a'>ms1</subfield></datafield></record>";
    let config = fonds.write("fonds.toml", "[[links]]\nfield = '099$a'\nprefix = 'ead/'");
    fonds.exits(0, &["load", "-", "--config", &config], part);
    fonds.load(&[json!({"id": "marc/host", "status": "suppressed"})]);
    assert_eq!(fonds.visible(), [""; 0]);

    fonds.load(&[json!({"id": "marc/host"})]);
    fonds.exits(0, &["load", "-"], &finding_aid("Clinic", []));
    restored.exits(0, &["restore", "-"], &fonds.text(&["backup", "-"]));
    for documents in [fonds.export(), restored.export()] {
        assert_eq!(
            (&documents["ead/ms1"]["merged"], &documents["ead/ms1"]["relations"]),
            (&json!(["marc/part"]), &json!(null))
        );
    }
}
