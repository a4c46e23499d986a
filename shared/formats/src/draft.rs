//! A native record being filled in by a reader.

use fonds_model::collision::IdKind;
use std::collections::BTreeMap;

use fonds_model::limits::RECORD_BYTES;
use fonds_model::native::{self, Fault, Parsed, Value};
use fonds_model::values::is_web_address;
use fonds_model::{Set, Status};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use unicode_normalization::UnicodeNormalization;
use xxhash_rust::xxh3::xxh3_64;

use crate::Item;

/// The keys of `data` that the readers write for people.
#[rustfmt::skip]
pub const KEYS: [&str; 23] = [
    "access_restrictions", "alternative_titles", "containers", "contributors", "dates", "description", "edition",
    "extent", "genres", "holdings", "identifiers", "languages", "notes", "part_of", "places", "publishers", "reference",
    "related_urls", "repository", "series", "subjects", "urls", "use_restrictions",
];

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
    /// The links that were found inside the text of a key, as that key and the address. They go if the key is dropped.
    #[serde(skip)]
    pub links_in_text: Vec<(String, String)>,
    /// Its access restrictions with their headings and internal parts, which only withhold links.
    #[serde(skip)]
    pub whole_restrictions: Vec<String>,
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
    /// A list of objects, each as JSON in canonical form.
    #[serde(serialize_with = "serialize_objects")]
    Objects(Vec<String>),
}

impl Datum {
    /// Its texts, if it is text or a list of text.
    pub fn texts_mut(&mut self) -> &mut [String] {
        match self {
            Self::Text(text) => std::slice::from_mut(text),
            Self::List(list) => list,
            Self::Json(_) | Self::Objects(_) => &mut [],
        }
    }

    fn json_bytes(&self) -> usize {
        match self {
            Self::Text(text) => string_bytes(text),
            Self::List(list) => enclosed_bytes(list.iter().map(|text| string_bytes(text))),
            Self::Json(json) => json.get().len(),
            Self::Objects(objects) => enclosed_bytes(objects.iter().map(String::len)),
        }
    }
}

fn serialize_objects<S: Serializer>(objects: &[String], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(objects.iter().filter_map(|object| serde_json::from_str::<&RawValue>(object).ok()))
}

/// The length of text as a JSON string.
fn string_bytes(text: &str) -> usize {
    let has_escapes = text.bytes().fold(false, |found, b| found | (b < b' ') | (b == b'"') | (b == b'\\'));
    if has_escapes { serde_json::to_string(text).expect("text serialises").len() } else { text.len() + 2 }
}

/// The length of a JSON list or object whose items have these lengths.
fn enclosed_bytes(items: impl Iterator<Item = usize>) -> usize {
    items.map(|bytes| bytes + 1).sum::<usize>().max(1) + 1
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
        let Some(datum) = self.data.get_mut(key) else {
            let is_text = matches!(key, "description" | "reference");
            self.data.insert(key.into(), if is_text { Datum::Text(value) } else { Datum::List(vec![value]) });
            return;
        };
        match datum {
            Datum::Text(text) if text.is_empty() => *text = value,
            Datum::Text(text) if key == "description" && *text != value => text.extend(["\n\n", &value]),
            Datum::Text(text) if *text != value => self.add("identifiers", value),
            Datum::List(list) => list.push(value),
            Datum::Text(_) | Datum::Json(_) | Datum::Objects(_) => {}
        }
    }

    /// Adds an object, as JSON in canonical form, to a key that holds a list of them.
    pub fn add_object(&mut self, key: &str, object: String) {
        match self.data.get_mut(key) {
            Some(Datum::Objects(objects)) => objects.push(object),
            _ => drop(self.data.insert(key.into(), Datum::Objects(vec![object]))),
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
        self.drop_repeats();
        serde_json::to_string(self).expect("text and numbers serialise")
    }

    /// Drops repeated values too, and returns the length of that JSON without writing `data`, which is most of it.
    fn json_bytes(&mut self) -> usize {
        self.drop_repeats();
        let data = std::mem::take(&mut self.data);
        let head = serde_json::to_string(self).expect("text and numbers serialise").len();
        self.data = data;
        let entries = self.data.iter().map(|(key, datum)| string_bytes(key) + 1 + datum.json_bytes());
        if self.data.is_empty() { head } else { head + r#","data":"#.len() + enclosed_bytes(entries) }
    }

    fn drop_repeats(&mut self) {
        /// A list of this length is searched faster than it is hashed.
        const SHORT: usize = 24;
        let lists = self.data.values_mut().filter_map(|datum| match datum {
            Datum::List(list) | Datum::Objects(list) => Some(list),
            _ => None,
        });
        for list in lists.chain([&mut self.links, &mut self.cites]) {
            if list.len() <= SHORT && (1..list.len()).all(|at| !list[..at].contains(&list[at])) {
                continue;
            }
            let mut seen = Set::default();
            let mut is_first = list.iter().map(|value| seen.insert(value.as_str())).collect::<Vec<_>>().into_iter();
            list.retain(|_| is_first.next() == Some(true));
        }
    }

    /// Validates the draft. `set` is the id of the finding aid that it came in.
    pub fn item(mut self, line: u64, set: Option<&str>) -> Item {
        let bytes = self.json_bytes();
        if bytes > RECORD_BYTES {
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
            Datum::Objects(objects) => (key.as_str(), Value::Objects(objects)),
        });
        let warned = |parsed: Parsed| Parsed { warnings: [&parsed.warnings[..], &self.warnings].concat(), ..parsed };
        let json = || serde_json::to_string(&self).expect("text and numbers serialise");
        let mut item = Item::validated(line, bytes, || native::from_values(&fields, data).map(warned), json);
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

/// Makes a local id for a record that has none. Ids are public and permanent, so this hash must never change.
pub fn hashed_id<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    format!("{:016x}", xxh3_64(parts.into_iter().collect::<Vec<_>>().join("\0").as_bytes()))
}

/// Normalises text to one line with single blanks and composed accents, so that all formats give the same text.
pub fn tidy(text: &str) -> String {
    let text = text.trim_matches(' ');
    if is_tidy(text) {
        return text.to_owned();
    }
    let mut line = String::with_capacity(text.len());
    for word in text.split(|c: char| c == ' ' || c.is_ascii_control()).filter(|word| !word.is_empty()) {
        line.extend([if line.is_empty() { "" } else { " " }, word]);
    }
    if line.is_ascii() { line } else { line.trim().nfc().filter(|c| !c.is_control()).collect() }
}

/// The same as `tidy`, for text that need not be copied.
pub fn tidied(text: String) -> String {
    if !text.starts_with(' ') && !text.ends_with(' ') && is_tidy(&text) { text } else { tidy(&text) }
}

/// Whether text is printable ASCII with single blanks. Most is, and rebuilding it word by word is slow.
fn is_tidy(text: &str) -> bool {
    text.bytes().fold(true, |plain, byte| plain & matches!(byte, b' '..=b'~')) && !text.contains("  ")
}

/// Drops the `.0` from a whole number. Data frames write 7 as 7.0 in a column that has empty cells.
pub fn whole_number(text: &str) -> &str {
    text.strip_suffix(".0").filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit())).unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_counted_length_is_that_of_the_json() {
        let mut draft = Draft::new("s", "1");
        assert_eq!(draft.json_bytes(), draft.json().len());
        for (key, value) in [("description", "a\n\"é\""), ("no\ttes", "b"), ("no\ttes", "c\\"), ("no\ttes", "b")] {
            draft.add(key, value);
        }
        draft.add_object("objects", r#"{"a":"b"}"#.into());
        draft.data.insert("empty".into(), Datum::List(Vec::new()));
        assert_eq!(draft.json_bytes(), draft.json().len());
    }
}
