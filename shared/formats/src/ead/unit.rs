//! A unit of description, as it waits between the passes over a finding aid.

use fonds_model::limits::RECORD_BYTES;
use fonds_model::values::span;
use serde::{Deserialize, Serialize};

use super::text::is_internal;
use crate::draft::tidy;
use crate::rules::Selected;
use crate::xml::Element;

/// The key of the title before it as it is published, where that differs from the text that ids are hashed from.
pub const SPACED_TITLE: &str = "spaced title";
/// The key of dates that are published but not hashed into ids.
pub const UNHASHED_DATES: &str = "unhashed dates";

/// The key of an access restriction with its heading and internal parts. It is never published.
pub const WHOLE_RESTRICTION: &str = "whole restriction";
/// Before a key of `data`, makes the key of the addresses that are linked from its text.
pub const LINKS_IN: &str = "links in ";

/// The collection, or one of its components.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Unit {
    pub line: u64,
    /// How many ancestors it has: 0 for the collection.
    pub depth: usize,
    pub id: String,
    /// The key by which its exporter knows it: ArchivesSpace's database key, or else an `id` such as a UUID.
    pub exporter_key: String,
    pub level: String,
    pub is_internal: bool,
    pub has_components: bool,
    /// Whether it is in an overview of the series, which a full list may repeat.
    pub is_in_overview: bool,
    pub description: Description,
}

/// What a unit's elements say of it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Description {
    /// `title` and keys of `data`, each with one value.
    pub fields: Vec<(String, String)>,
    /// What the user's rules read.
    pub selected: Vec<Selected>,
    /// The range of its machine-readable dates, and whether it also has dates that are only text.
    pub years: Option<(i32, i32)>,
    pub has_text_dates: bool,
    /// Whether it has a container that is not published.
    pub has_hidden_container: bool,
    /// Whether it only tells the reader to see another unit.
    pub is_cross_reference: bool,
    bytes: usize,
}

impl Unit {
    pub fn new(element: &Element, depth: usize, is_hidden: bool) -> Self {
        let level = match element.attribute("level").to_lowercase() {
            level if level == "otherlevel" => element.attribute("otherlevel").to_lowercase(),
            level if level.is_empty() && depth == 0 => "collection".to_owned(),
            level => level,
        };
        let (id, is_internal) = (tidy(element.attribute("id")), is_hidden || is_internal(element));
        let exporter_key = if is_random(&id) { id.clone() } else { String::new() };
        Self { line: element.line, depth, id, exporter_key, level, is_internal, ..Self::default() }
    }

    pub fn values(&self, key: &str) -> impl Iterator<Item = &str> {
        self.description.fields.iter().filter(move |(of, _)| of == key).map(|(_, value)| value.as_str())
    }

    pub fn reference(&self) -> &str {
        self.values("reference").next().unwrap_or_default()
    }
}

impl Description {
    /// About how much memory it takes.
    pub fn memory(&self) -> usize {
        self.bytes + 128 * (self.fields.len() + self.selected.len())
    }

    pub fn is_too_large(&self) -> bool {
        self.bytes > RECORD_BYTES
    }

    pub fn add(&mut self, key: &str, value: String) {
        if !value.is_empty() && !self.is_too_large() {
            self.bytes += value.len() + key.len();
            self.fields.push((key.to_owned(), value));
        }
    }

    pub fn select(&mut self, selected: Selected) {
        if !selected.value.is_empty() && !self.is_too_large() {
            self.bytes += selected.value.len() + selected.path.len();
            self.selected.push(selected);
        }
    }

    /// Adds what another part of the finding aid says of the same unit.
    pub fn append(&mut self, other: Self) {
        self.fields.extend(other.fields);
        self.selected.extend(other.selected);
        self.years = span(self.years.into_iter().chain(other.years));
        self.has_text_dates |= other.has_text_dates;
        self.has_hidden_container |= other.has_hidden_container;
        self.is_cross_reference |= other.is_cross_reference;
        self.bytes += other.bytes;
    }
}

/// Whether an id is too long to have been counted out, as a UUID is.
fn is_random(id: &str) -> bool {
    let mut runs = id.split(|c: char| !c.is_ascii_hexdigit() && c != '-');
    runs.any(|run| run.bytes().filter(|&byte| byte != b'-').count() >= 32)
}
