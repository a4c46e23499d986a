//! The keys that are made from several fields of a MARC record. Each is a function of that record alone.
//!
//! One library often leaves out a detail that another gives, such as a series number. The record that has the detail
//! links to the key with it, and cites the key without it. A citation counts only if some record links to that key,
//! so a record that lacks the detail matches one that has it, while two that disagree stay apart.

mod description;
mod extent;
mod publication;
mod standard_numbers;
mod title;
mod words;

use fonds_model::match_keys::Evidence;

use super::{Record, Settings};
use crate::draft::Draft;
use title::Title;

/// Adds the keys that the settings ask for to the draft's links and cites.
pub fn add_keys(record: &Record, settings: &Settings, draft: &mut Draft) {
    let Some(title) = Title::of(record) else { return };
    if settings.default_links {
        standard_numbers::add_oclc_keys(record, &title, draft);
        standard_numbers::add_isbn_and_lccn_keys(record, &title, draft);
    }
    if settings.match_descriptions {
        description::add_keys(record, &title, draft);
    }
}

/// Whether a record links to a key, or only cites it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    Cite,
    Link,
}

/// Adds a key that holds the record's number, such as in its series. If it has one, the key without it is cited too.
fn add_numbered(draft: &mut Draft, strength: Strength, evidence: Evidence, details: &[&str], series_number: &str) {
    let key = |number| evidence.key(&[details, &[number]].concat());
    match strength {
        Strength::Link => draft.links.push(key(series_number)),
        Strength::Cite => draft.cites.push(key(series_number)),
    }
    if !series_number.is_empty() {
        draft.cites.push(key(""));
    }
}
