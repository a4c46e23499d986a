//! A native record being filled in by a reader.

use fonds_model::collision::IdKind;
use std::collections::{BTreeMap, HashSet};

use fonds_model::Status;
use fonds_model::limits::RECORD_BYTES;
use fonds_model::native::{self, Fault, Parsed, Value};
use serde::Serialize;
use serde_json::value::RawValue;
use unicode_normalization::UnicodeNormalization;
use xxhash_rust::xxh3::xxh3_64;

use crate::Item;

/// A record that a reader is filling in, before validation. Empty text stands for an absent field.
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
    /// What to report about a record that loads all the same.
    #[serde(skip)]
    pub warnings: Vec<Fault>,
    #[serde(skip)]
    pub id_kind: IdKind,
    /// See `Record::exporter_key`.
    #[serde(skip)]
    pub exporter_key: Option<u64>,
    /// See `Record::parent_is_host`.
    #[serde(skip)]
    pub parent_is_host: bool,
}

/// The value of one key of a draft's `data`.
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

/// Prefixes a local id with its source, to make it unique across sources. An empty id stays empty.
pub fn qualified(source: &str, local: &str) -> String {
    if local.is_empty() { String::new() } else { format!("{source}/{local}") }
}

impl Draft {
    pub fn new(source: &str, local_id: &str) -> Self {
        Self { id: qualified(source, local_id), source: source.to_owned(), ..Self::default() }
    }

    /// Adds a value to a key of `data`. `description` and `reference` hold one text, so that a merged work shows only
    /// one; other keys hold lists. A key that ends in `urls` takes only web addresses.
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

    /// Turns the draft into a deletion, which keeps only its id, source, version and date.
    pub fn deleted(self) -> Self {
        let Self { id, version, modified, source, .. } = self;
        Self { id, version, modified, source, status: Status::Deleted, ..Self::default() }
    }

    /// Drops repeated values from the draft's lists, and writes it in Fonds's own JSON form.
    pub fn json(&mut self) -> String {
        let lists = self.data.values_mut().filter_map(|datum| match datum {
            Datum::List(list) => Some(list),
            _ => None,
        });
        for list in lists.chain([&mut self.links, &mut self.cites]).filter(|list| list.len() > 1) {
            let mut seen = HashSet::with_capacity(list.len());
            let mut is_first = list.iter().map(|value| seen.insert(value.as_str())).collect::<Vec<_>>().into_iter();
            list.retain(|_| is_first.next() == Some(true));
        }
        serde_json::to_string(self).expect("text and numbers serialise")
    }

    /// Validates the draft. `set` is the id of the finding aid that it came in.
    pub fn item(mut self, line: u64, set: Option<&str>) -> Item {
        // The JSON gives the record's size, and is the text of its reject.
        let json = self.json();
        if json.len() > RECORD_BYTES {
            return self.rejected(line, Fault::too_large());
        }
        let version = self.version.map(|version| version.to_string()).unwrap_or_default();
        let fields = [
            ("id", Value::Text(&self.id)),
            ("version", Value::Text(&version)),
            ("modified", Value::Text(&self.modified)),
            ("status", Value::Text(self.status.name())),
            ("source", Value::Text(&self.source)),
            ("title", Value::Text(&self.title)),
            ("type", Value::Text(&self.kind)),
            ("links", Value::List(&self.links)),
            ("cites", Value::List(&self.cites)),
            ("path", Value::Text(&self.path)),
            ("parent", Value::Text(&self.parent)),
            ("order", Value::Text(&self.order)),
        ];
        let data = self.data.iter().map(|(key, datum)| match datum {
            Datum::Text(text) => (key.as_str(), Value::Text(text)),
            Datum::List(list) => (key.as_str(), Value::List(list)),
            Datum::Json(json) => (key.as_str(), Value::Json(json.get())),
        });
        let warned = |parsed: Parsed| Parsed { warnings: [parsed.warnings, self.warnings].concat(), ..parsed };
        let mut item = Item::validated(line, json.len(), || native::from_values(&fields, data).map(warned), || json);
        if let Item::Record { record, id_kind, .. } = &mut item {
            (*id_kind, record.exporter_key, record.parent_is_host) =
                (self.id_kind, self.exporter_key, self.parent_is_host);
        }
        item.in_set(set)
    }

    /// Makes a reject that loads as JSON Lines once it is mended.
    pub fn rejected(mut self, line: u64, fault: Fault) -> Item {
        match self.json() {
            text if text.len() > RECORD_BYTES => Item::excerpt(line, Fault::too_large(), text.as_bytes()),
            text => Item::Bad { line, fault, text },
        }
    }
}

/// Whether an address is one that the public can follow, unlike a file's path.
fn is_web_address(text: &str) -> bool {
    let scheme = text.split_once("://").map_or("", |(scheme, _)| scheme);
    ["http", "https", "ftp"].iter().any(|known| known.eq_ignore_ascii_case(scheme))
}

/// Makes a local id for a record that has none. Ids are public and permanent, so this hash must never change.
pub fn hashed_id<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    format!("{:016x}", xxh3_64(parts.into_iter().collect::<Vec<_>>().join("\0").as_bytes()))
}

/// Normalises text to one line with single blanks and composed accents, so that all formats give the same text.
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

/// Drops the `.0` from a whole number. Data frames write 7 as 7.0 in a column that has empty cells.
pub fn whole_number(text: &str) -> &str {
    text.strip_suffix(".0").filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit())).unwrap_or(text)
}
