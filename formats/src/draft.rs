//! A native record being filled in by a reader.

use std::collections::{BTreeMap, HashSet};

use fonds_rules::limits::RECORD_BYTES;
use fonds_rules::native::Fault;
use fonds_rules::record::Status;
use serde::Serialize;
use serde_json::value::RawValue;
use unicode_normalization::UnicodeNormalization;
use xxhash_rust::xxh3::xxh3_64;

use crate::Item;

/// Empty text stands for an absent field.
#[derive(Debug, Default, Serialize)]
pub struct Draft {
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<i64>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub modified: String,
    #[serde(skip_serializing_if = "is_visible")]
    pub status: Status,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub source: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub title: String,
    #[serde(rename = "type", skip_serializing_if = "String::is_empty")]
    pub kind: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cites: Vec<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub path: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub parent: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub order: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub data: BTreeMap<String, Datum>,
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Datum {
    Text(String),
    List(Vec<String>),
    Json(Box<RawValue>),
}

fn is_visible(status: &Status) -> bool {
    *status == Status::Visible
}

/// A source's local id as a name that is unique across sources.
pub fn qualified(source: &str, local: &str) -> String {
    if local.is_empty() { String::new() } else { format!("{source}/{local}") }
}

impl Draft {
    pub fn new(source: &str, local_id: &str) -> Self {
        Self { id: qualified(source, local_id), source: source.to_owned(), ..Self::default() }
    }

    /// Adds to a key of `data`. `description` and `reference` are text, so that a work shows one; the rest are lists.
    /// A key that ends in `urls` takes only web addresses.
    pub fn add(&mut self, key: &str, value: impl Into<String>) {
        let value = value.into();
        if value.is_empty() || (key.ends_with("urls") && !is_web_address(&value)) {
            return;
        }
        let is_text = matches!(key, "description" | "reference");
        let empty = || if is_text { Datum::Text(String::new()) } else { Datum::List(Vec::new()) };
        match self.data.entry(key.into()).or_insert_with(empty) {
            Datum::Text(text) if text.is_empty() => *text = value,
            Datum::Text(text) if key == "description" && *text != value => text.extend(["\n\n", &value]),
            Datum::Text(text) if *text != value => self.add("identifiers", value),
            Datum::List(list) => list.push(value),
            Datum::Text(_) | Datum::Json(_) => {}
        }
    }

    pub fn set_version(&mut self, text: &str) -> Result<(), Fault> {
        let fault = |_| Fault::in_field("version", format!("{text:.40?} is not a whole number, such as 3"));
        self.version = Some(whole_number(text).parse().map_err(fault)?);
        Ok(())
    }

    /// The values of `title`, `type`, `source`, `id` or a key of `data`.
    pub fn values(&self, field: &str) -> &[String] {
        std::slice::from_ref(match (field, self.data.get(field)) {
            ("id", _) => &self.id,
            ("source", _) => &self.source,
            ("title", _) => &self.title,
            ("type", _) => &self.kind,
            (_, Some(Datum::Text(text))) => text,
            (_, Some(Datum::List(list))) => return list,
            _ => return &[],
        })
    }

    /// Leaves only what says which record is gone, and since when.
    pub fn deleted(self) -> Self {
        let Self { id, version, modified, source, .. } = self;
        Self { id, version, modified, source, status: Status::Deleted, ..Self::default() }
    }

    fn json(mut self) -> String {
        let lists = self.data.values_mut().filter_map(|datum| match datum {
            Datum::List(list) => Some(list),
            _ => None,
        });
        for list in lists.chain([&mut self.links, &mut self.cites]).filter(|list| list.len() > 1) {
            let mut seen = HashSet::with_capacity(list.len());
            let mut is_first = list.iter().map(|value| seen.insert(value.as_str())).collect::<Vec<_>>().into_iter();
            list.retain(|_| is_first.next() == Some(true));
        }
        serde_json::to_string(&self).expect("text and numbers serialise")
    }

    pub fn item(self, line: u64, set: Option<&str>) -> Item {
        let json = self.json();
        if json.len() > RECORD_BYTES {
            return Item::excerpt(line, Fault::too_large(), json.as_bytes());
        }
        Item::Record { line, json, set: set.map(str::to_owned) }
    }

    /// A reject that loads as JSON Lines once it is mended.
    pub fn rejected(self, line: u64, fault: Fault) -> Item {
        match self.item(line, None) {
            Item::Record { json, .. } => Item::Bad { line, fault, text: json },
            too_large => too_large,
        }
    }
}

/// Whether an address is one that the public can follow, unlike a file's path.
fn is_web_address(text: &str) -> bool {
    let scheme = text.split_once("://").map_or("", |(scheme, _)| scheme);
    ["http", "https", "ftp"].iter().any(|known| known.eq_ignore_ascii_case(scheme))
}

/// A local id for something that has none. Ids are public and lasting, so this must never change.
pub fn hashed_id<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    format!("{:016x}", xxh3_64(parts.into_iter().collect::<Vec<_>>().join("\0").as_bytes()))
}

/// Text on one line, with single blanks and composed accents, whichever way its format spells them.
pub fn tidy(text: &str) -> String {
    let text = text.trim_matches(' ');
    // Most text is tidy already, and rebuilding it word by word is slow.
    if text.bytes().fold(true, |plain, byte| plain & matches!(byte, b' '..=b'~')) && !text.contains("  ") {
        return text.to_owned();
    }
    let mut line = String::with_capacity(text.len());
    for word in text.split(|c: char| c == ' ' || c.is_ascii_control()).filter(|word| !word.is_empty()) {
        line.extend([if line.is_empty() { "" } else { " " }, word]);
    }
    if line.is_ascii() { line } else { line.trim().nfc().filter(|c| !c.is_control()).collect() }
}

/// Data frames write 7 as 7.0 in a column that has gaps.
pub fn whole_number(text: &str) -> &str {
    text.strip_suffix(".0").filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit())).unwrap_or(text)
}
