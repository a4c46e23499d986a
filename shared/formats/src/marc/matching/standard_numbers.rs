//! Keys for standard numbers that are not proof alone, since they are reused, mistyped and shared by volumes.

use std::collections::BTreeSet;

use fonds_model::keys;
use fonds_model::match_keys::{Evidence, Extent};

use super::title::Title;
use super::words::Words;
use super::{Strength, add_numbered, extent, publication};
use crate::draft::Draft;
use crate::marc::{Field, Record, oclc};

/// The most numbers of one kind that give keys, which keeps a record well within its limit of links.
const NUMBERS_PER_RECORD: usize = 500;
/// A longer OCLC number is junk, and could make a key too long to be a name.
const OCLC_DIGITS: usize = 15;

/// Joins a record that has a former OCLC number to those that have that number and a like title.
pub fn add_oclc_keys(record: &Record, title: &Title, draft: &mut Draft) {
    let (short, kind) = (title.short.text(), char::from(record.leader(6)).to_string());
    // A title such as "Annual report" is no evidence by itself.
    let year = publication::year(record).filter(|_| title.short.telling_words() == 0).unwrap_or_default();
    let details: [&str; 5] = [&short, &title.volume, &title.part, &kind, &year];
    let key = |number: String| (number.len() <= OCLC_DIGITS).then(|| Evidence::Oclc(&number).key(&details));
    draft.links.extend(oclc::doubtful(record).filter_map(key).take(NUMBERS_PER_RECORD));
    // Records with the same current number are joined already, so this key matters only if another links to it.
    draft.cites.extend(oclc::current(record).filter_map(key).take(NUMBERS_PER_RECORD));
}

/// Adds a key for each ISBN and LCCN, which also holds the short title, volume, year, type and carrier.
pub fn add_isbn_and_lccn_keys(record: &Record, title: &Title, draft: &mut Draft) {
    let mut isbns = Isbn::all(record);
    let mut lccn = record.values(b"010", b"a").find_map(|text| valid("lccn", text));
    if isbns.is_empty() && lccn.is_none() {
        return;
    }
    let (Some(year), Some(volume)) = (publication::year(record), volume(record, title, &isbns)) else { return };
    if volume.is_empty() && !title.names_a_part() && isbns.iter().any(|isbn| isbn.is_for_set) {
        // Nothing tells this volume from the others that have the set's numbers, so only its own ISBN counts.
        isbns.retain(|isbn| !isbn.is_for_set);
        lccn = None;
    }
    let (short, kind) = (title.short.text(), char::from(record.leader(6)).to_string());
    let numbering = [publication::series_number(record), publication::edition(record)].join("/");
    // Volumes that share their set's number often differ only in subtitle and length, so one of those must agree.
    let mut variants = vec![(title.whole.text(), Strength::Link)];
    if variants[0].0 != short {
        variants.push((short.clone(), Strength::Cite));
        variants.extend(extent::of(record).map(|extent| (format!("{short} {extent}"), Strength::Link)));
    }
    for evidence in isbns.iter().map(|isbn| Evidence::Isbn(&isbn.number)).chain(lccn.as_deref().map(Evidence::Lccn)) {
        for (variant, strength) in &variants {
            let details = [variant, &volume, &title.part, &year, &kind, publication::carrier(record)];
            add_numbered(draft, *strength, evidence, &details, numbering.trim_end_matches('/'));
        }
    }
}

/// Says which volume of a set the record describes: "all", a number, or nothing if there is no sign of a set.
/// Returns `None` if the record lists the ISBNs of several volumes and does not say which it is.
pub fn volume(record: &Record, title: &Title, isbns: &[Isbn]) -> Option<String> {
    if title.names_a_part() {
        return Some(title.volume.clone());
    }
    if matches!(extent::of(record), Some(Extent::Volumes(2..) | Extent::OpenSet)) {
        return Some("all".to_owned());
    }
    let mut named: BTreeSet<&str> = isbns.iter().filter_map(|isbn| isbn.volume.as_deref()).collect();
    (named.len() <= 1).then(|| named.pop_first().unwrap_or_default().to_owned())
}

/// A valid ISBN from 020 $a, and what its qualifier says that it is for.
pub struct Isbn {
    number: String,
    volume: Option<String>,
    is_for_set: bool,
}

impl Isbn {
    pub fn all(record: &Record) -> Vec<Self> {
        record.tagged(b"020").filter_map(Self::new).take(NUMBERS_PER_RECORD).collect()
    }

    fn new(field: &Field) -> Option<Self> {
        let text = field.values(b"a").next()?.trim_start();
        // Older records put the qualifier after the number, with or without brackets.
        let end = text.find(|c: char| !c.is_ascii_digit() && !"-xX".contains(c)).unwrap_or(text.len());
        let number = valid("isbn", &text[..end]).or_else(|| valid("isbn", text))?;
        let qualifier = Words::of([&text[end..]].into_iter().chain(field.values(b"q")));
        let volume = qualifier.volume_marks().reduce(|marks, mark| marks + " " + &mark);
        Some(Self { number, volume, is_for_set: qualifier.iter().any(|word| word == "set") })
    }
}

fn valid(scheme: &str, text: &str) -> Option<String> {
    keys::standard_number(&format!("{scheme}:{text}")).map(|(_, number)| number)
}
