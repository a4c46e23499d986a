//! A finding aid's component, reduced to what is needed to recognise it in another edition.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use crate::json;
use crate::sketch::TitleSketch;

/// The position of the collection itself in a list of components.
pub const COLLECTION: usize = 0;

/// One unit of a finding aid. A list of them starts with the collection, and has siblings in their order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Component {
    /// What follows the finding aid's id and a slash in its record's id. It is empty for the collection.
    pub id: String,
    /// Its parent's position in the list.
    pub parent: usize,
    pub description: Description,
    /// Whether a later edition has left it out. It may yet come back.
    pub is_dropped: bool,
}

/// Hashes of what a component says of itself. Zero stands for a part that it lacks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Description {
    pub title: u64,
    pub sketch: TitleSketch,
    pub dates: u64,
    pub containers: u64,
    pub reference: u64,
    /// Its notes, names and addresses.
    pub rest: u64,
}

impl Description {
    pub fn new(title: Option<&str>, data: &str) -> Self {
        let title = title.unwrap_or_default();
        let mut description = Self { title: hash_of_words(title), sketch: TitleSketch::new(title), ..Self::default() };
        for (key, value) in json::object(data).unwrap_or_default() {
            match &*key.0 {
                "dates" => description.dates = hash_of_words(value.get()),
                "containers" => description.containers = hash_of_words(value.get()),
                "reference" => description.reference = hash_of_words(value.get()),
                // Whole series share these, so they tell no component from another.
                "access_restrictions" | "use_restrictions" | "languages" | "repository" | "extent" | "genres" => {}
                _ => description.rest = description.rest.rotate_left(1) ^ xxh3_64(value.get().as_bytes()),
            }
        }
        description
    }

    /// Whether nothing is known of the component, because its record was deleted or rejected.
    pub fn is_unknown(&self) -> bool {
        *self == Self::default()
    }
}

/// Hashes text without its case and punctuation.
fn hash_of_words(text: &str) -> u64 {
    let (text, mut hasher, mut has_words) = (text.to_lowercase(), Xxh3Default::new(), false);
    for word in text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
        hasher.update(word.as_bytes());
        hasher.update(b" ");
        has_words = true;
    }
    if has_words { hasher.digest() } else { 0 }
}

impl Component {
    /// Whether its id is too long to have been counted out, as a UUID is. No exporter gives such an id to another.
    pub(super) fn has_lasting_id(&self) -> bool {
        let mut runs = self.id.split(|c: char| !c.is_ascii_hexdigit() && c != '-');
        runs.any(|run| run.bytes().filter(|&byte| byte != b'-').count() >= 32)
    }

    /// Whether the reader made its id from its description and place, so that the id tells nothing more.
    pub(super) fn has_hashed_id(&self) -> bool {
        let hash = self.id.split('-').next().unwrap_or_default();
        hash.len() == 16 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()) && !self.has_lasting_id()
    }
}
