//! One form for subjects, genres and names, however their catalogues punctuate them.

use unicode_normalization::UnicodeNormalization;

use super::key::CONTRIBUTOR_DETAILS;
use super::texts::{as_object, distinct, items_of, texts_of};
use crate::json::Object;

/// The words that keep a full stop at the end of a heading.
const ABBREVIATIONS: [&str; 13] =
    ["etc", "Inc", "inc", "Ltd", "Co", "Corp", "Dept", "Bros", "Jr", "Sr", "Mrs", "Mr", "Dr"];

/// A work's distinct subjects, in normal form.
pub fn subjects(data: &Object) -> Vec<String> {
    headings(data, "subjects")
}

/// A work's distinct genres, in normal form.
pub fn genres(data: &Object) -> Vec<String> {
    headings(data, "genres")
}

/// A work's distinct contributors, in normal form.
pub fn contributors(data: &Object) -> Vec<String> {
    headings(data, "contributors")
}

/// Each contributor that has a role, in normal form, with that role. One with two roles comes twice.
pub fn roles(data: &Object) -> Vec<(String, String)> {
    let items = ["contributors", CONTRIBUTOR_DETAILS].into_iter().flat_map(|key| items_of(data, key));
    let (mut found, mut seen) = (Vec::new(), foldhash::HashSet::default());
    for details in items.filter_map(as_object) {
        let Some(name) = texts_of(&details, "label").first().map(|label| heading(label)) else { continue };
        let roles = ["roles", "role"].into_iter().flat_map(|key| texts_of(&details, key));
        found.extend(roles.map(|role| (name.clone(), role.into_owned())).filter(|pair| seen.insert(pair.clone())));
    }
    found
}

fn headings(data: &Object, key: &'static str) -> Vec<String> {
    distinct(texts_of(data, key).iter().map(|text| heading(text)).collect())
}

/// The normal form of a subject, genre or name: ` -- ` between its subdivisions, single blanks, composed accents, and
/// no closing punctuation but the full stop of an initial or an abbreviation.
pub fn heading(text: &str) -> String {
    if text.is_ascii() {
        return subdivided(text);
    }
    subdivided(&text.nfc().collect::<String>().replace('—', "--").replace(" – ", "--").replace('–', "-"))
}

fn subdivided(mut rest: &str) -> String {
    let mut heading = String::with_capacity(rest.len() + 8);
    while let Some(at) = memchr::memchr_iter(b'-', rest.as_bytes()).find(|&at| rest[at + 1..].starts_with('-')) {
        // In "1920---Biography", the first hyphen belongs to the open date.
        let is_open_date = rest[at..].starts_with("---") && rest[..at].ends_with(|c: char| c.is_ascii_digit());
        let (part, after) = rest.split_at(at + usize::from(is_open_date));
        push_part(&mut heading, part);
        rest = after.trim_start_matches('-');
    }
    push_part(&mut heading, rest);
    heading
}

fn push_part(heading: &mut String, part: &str) {
    let part = part.trim_end_matches(|c: char| c.is_whitespace() || ".,;:/=".contains(c));
    let mut separator = if heading.is_empty() { "" } else { " -- " };
    for word in part.split_whitespace() {
        heading.extend([separator, word]);
        separator = " ";
    }
    // The stop is put back by rule, so that a heading which came without it gets the same form.
    let (before, last_word) = part.split_at(part.trim_end_matches(char::is_alphabetic).len());
    let is_letter = last_word.chars().count() == 1 && last_word.starts_with(char::is_uppercase);
    let is_initial = is_letter && (before.ends_with('.') || (before.contains(',') && before.ends_with([' ', '-'])));
    if is_initial || ABBREVIATIONS.contains(&last_word) {
        heading.push('.');
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json;

    #[test]
    fn spellings_of_one_heading_agree() {
        for (normal, spellings) in [
            (
                "Michigan -- Antiquities",
                ["Michigan--Antiquities.", " Michigan  --  Antiquities", "Michigan—Antiquities"],
            ),
            ("Law", ["Law.", "Law ;", "--Law--"]),
            ("Vitamin A", ["Vitamin A.", "Vitamin\nA", "Vitamin A,"]),
            ("Orrel, Inés T.", ["Orrel, Ine\u{301}s T", "Orrel, Inés T.,", "Orrel, Inés T.."]),
            (
                "Orrel, Una, 1920- -- Diaries",
                ["Orrel, Una, 1920---Diaries", "Orrel, Una, 1920- --Diaries.", "Orrel, Una, 1920– — Diaries"],
            ),
            ("U.S. -- Maps, etc.", ["U.S.--Maps, etc", "U.S -- Maps, etc.", "U.S. --Maps, etc.."]),
        ] {
            assert_eq!(spellings.map(heading), [normal; 3]);
            assert_eq!(heading(normal), normal);
        }
    }

    #[test]
    fn a_merged_work_has_each_heading_and_role_once() {
        let data = r#"{"subjects":["Tides--Maps.",{"label":"Tides -- maps"},"."],"genres":"Maps.",
            "contributors":[{"label":"Orrel, Una.","role":"editor"},"Orrel, Una"],
            "contributor_details":[{"label":"Orrel, Una","roles":["author","editor"]}]}"#;
        let data = json::object(data).unwrap();
        assert_eq!(
            [subjects(&data), genres(&data), contributors(&data)],
            [["Tides -- Maps"], ["Maps"], ["Orrel, Una"]]
        );
        assert_eq!(roles(&data), ["editor", "author"].map(|role| ("Orrel, Una".to_owned(), role.to_owned())));
    }
}
