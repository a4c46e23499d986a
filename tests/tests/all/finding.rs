//! Measures how often a search for a known work has it among the first five, on real records.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use fonds::local::{Access, Location};
use fonds_index::Query;
use serde_json::{Value, json};
use unicode_normalization::UnicodeNormalization;

use crate::support::{Fonds, files, required};

const MOST_QUERIES: usize = 500;

/// Makes a query for a work, if the work suits that kind.
type Kind = fn(&Value) -> Option<String>;

fn words(text: &Value) -> Vec<&str> {
    let words = text.as_str().unwrap_or_default().split_whitespace();
    words.map(|word| word.trim_matches(|c: char| c.is_ascii_punctuation())).filter(|word| !word.is_empty()).collect()
}

fn title_words_and_surname(work: &Value) -> Option<String> {
    let (surname, _) = work["data"]["contributors"][0].as_str()?.split_once(',')?;
    let long = Vec::from_iter(words(&work["title"]).into_iter().filter(|word| word.len() > 3).take(3));
    (long.len() > 1).then(|| format!("{} {surname}", long.join(" ")))
}

fn collection_word_and_folder(work: &Value) -> Option<String> {
    let word = words(&work["relations"]["ancestors"][0]["title"]).into_iter().max_by_key(|word| word.len())?;
    let title = words(&work["title"]);
    (work["relations"]["child_count"] == 0 && (1..30).contains(&title.len()))
        .then(|| format!("{word} {}", title.join(" ")))
}

fn romanised_without_marks(work: &Value) -> Option<String> {
    let start = Vec::from_iter(words(&work["title"]).into_iter().take(6)).join(" ");
    start.contains(['ʻ', 'ʼ', 'ʹ']).then(|| start.nfd().filter(char::is_ascii).collect())
}

fn plural_as_singular(work: &Value) -> Option<String> {
    let mut title = Vec::from_iter(words(&work["title"]).into_iter().take(8).map(str::to_owned));
    let is_plural = |word: &&mut String| {
        word.len() > 4
            && word.bytes().all(|byte| byte.is_ascii_alphabetic())
            && word.ends_with('s')
            && !["ss", "us", "is"].iter().any(|end| word.ends_with(end))
    };
    let plural = title.iter_mut().find(is_plural).filter(|_| work["relations"].is_null())?;
    *plural = plural.strip_suffix("ies").map_or(plural[..plural.len() - 1].to_owned(), |stem| format!("{stem}y"));
    Some(title.join(" "))
}

fn isbn_in_its_other_length(work: &Value) -> Option<String> {
    let (data, mut printed) = (&work["data"], work["data"]["identifiers"].as_array()?.iter().filter_map(Value::as_str));
    // Some Library of Congress control numbers would pass for ISBNs.
    let is_lccn = |text: &str| data["standard_numbers"].to_string().contains(&format!("lccn:{text}"));
    let (isbn, long) = printed.find_map(|text| {
        let isbn = text.split(' ').next().filter(|isbn| !is_lccn(isbn))?.replace('-', "");
        let (_, long) = fonds_model::keys::standard_number(&format!("isbn:{isbn}"))?;
        Some((isbn, long))
    })?;
    let (group, number) = long.strip_prefix("978")?[..9].split_at(1);
    let sum: u32 = long[3..12].chars().zip(1..).map(|(digit, weight)| digit.to_digit(10).unwrap() * weight).sum();
    Some(match isbn.len() {
        13 => format!("{group}-{number}-{}", char::from_digit(sum % 11, 10).unwrap_or('X')),
        _ => format!("978-{group}-{number}-{}", &long[12..]),
    })
}

/// The samples have few ISBNs, so these books are made up, with theirs printed in both lengths.
fn books_with_isbns() -> Vec<Value> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut book = |number: usize| loop {
        let (group, publisher, item) = (random.u32(..2), random.u32(100..700), random.u32(10_000..100_000));
        let isbn = format!("{}{group}-{publisher}-{item}-{}", ["978-", ""][number % 2], random.digit(10));
        if fonds_model::keys::standard_number(&format!("isbn:{isbn}")).is_some() {
            return json!({"id": format!("book/{number}"), "data": {"identifiers": [format!("{isbn} (pbk.)")]}});
        }
    };
    (0..100).map(&mut book).collect()
}

fn finds_known_works(fonds: &Fonds) {
    let samples = PathBuf::from(required("FONDS_SAMPLES"));
    let with_ending = |folder: &Path, ending: &'static str| {
        files(folder).into_iter().filter(move |file| file.to_str().unwrap().ends_with(ending))
    };
    let mut inputs =
        vec![samples.join("ead/library-of-congress"), samples.join("marc/usgpo"), samples.join("marc/traject")];
    inputs.extend(
        with_ending(&samples.join("../editions"), ".2.xml.gz")
            .chain(with_ending(&samples.join("../matching"), ".mrc.gz")),
    );
    let loaded = fonds.run(&[vec!["load"], inputs.iter().map(|path| path.to_str().unwrap()).collect()].concat(), "");
    assert!(matches!(loaded.status.code(), Some(0 | 3)));
    fonds.load(&books_with_isbns());
    let mut works = Vec::from_iter(fonds.export().into_values().filter(|work| work["status"] == "visible"));
    fastrand::Rng::with_seed(1).shuffle(&mut works);

    let kinds: [(&str, Kind, usize); 5] = [
        ("title words and the author's surname", title_words_and_surname, 99),
        ("a word of the collection's title, and a folder's title", collection_word_and_folder, 95),
        ("a romanised title without its marks", romanised_without_marks, 95),
        ("a title with a plural typed as singular", plural_as_singular, 95),
        ("an ISBN in its other length", isbn_in_its_other_length, 100),
    ];
    fonds::runtime().unwrap().block_on(async {
        let location = Location { index: fonds.index.clone(), ..Location::at(&fonds.data()) };
        let (catalogue, mut misses) = (location.open(Access::Read).await.unwrap(), Vec::new());
        for (name, kind, least) in kinds {
            // Many works have the same title, and a query that several give could not tell them apart.
            let mut queries = Vec::from_iter(works.iter().filter_map(|work| Some((work, kind(work)?))));
            let mut counts = HashMap::<String, usize>::new();
            queries.iter().for_each(|(_, words)| *counts.entry(words.to_lowercase()).or_default() += 1);
            queries.retain(|(_, words)| counts[&words.to_lowercase()] == 1);
            queries.truncate(MOST_QUERIES);
            assert!(queries.len() >= 100, "{name}");
            let mut missed = Vec::new();
            for (work, words) in &queries {
                let found = catalogue
                    .index
                    .search(&Query { words: words.clone(), limit: 5, ..Query::default() })
                    .await
                    .unwrap();
                let is_found = found.hits.iter().any(|hit| work["id"] == hit.id);
                missed.extend((!is_found).then_some((words, found.total)));
            }
            println!(
                "{name}: {} of {} among {} works; missed {missed:?}",
                queries.len() - missed.len(),
                queries.len(),
                works.len()
            );
            misses.extend((missed.len() * 100 > queries.len() * (100 - least)).then_some(name));
        }
        assert_eq!(misses, [""; 0]);
    });
}

#[test]
#[ignore = "needs FONDS_SAMPLES"]
fn samples_are_found_embedded() {
    finds_known_works(&Fonds::new());
}

#[test]
#[ignore = "needs FONDS_SAMPLES and OpenSearch"]
fn samples_are_found_on_opensearch() {
    finds_known_works(&Fonds::on_opensearch());
}
