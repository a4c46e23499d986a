//! Recognises an object that wraps a list of records, as an API's response does.
//!
//! Only a few keys are read as such lists. Under another, such as `items`, could be the parts of a record that has lost
//! its id, so that object is refused with the way to unwrap it.

use fonds_model::native::Fault;
use serde::Deserializer;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde_json::Value;

use crate::Item;

const LIST_KEYS: [&str; 4] = ["records", "sourceRecords", "results", "works"];
/// The keys that show an object to be a record: a native one, MARC, or FOLIO's.
const RECORD_KEYS: [&str; 4] = ["id", "title", "leader", "parsedRecord"];
/// How many objects deep a list is looked for, to name it in a reject.
const DEPTH: usize = 3;

fn is_record_key(key: &str) -> bool {
    RECORD_KEYS.iter().any(|known| known.eq_ignore_ascii_case(key.trim()))
}

/// Whether a text, which may be cut off, starts with a wrapper whose records are read.
pub fn starts(text: &[u8]) -> bool {
    keys_unless_record(text).iter().any(|key| LIST_KEYS.contains(&key.as_str()))
}

/// Whether a wrapper's text, with no blanks, has just reached the place of its list.
pub fn is_at_list(text: &[u8]) -> bool {
    let key = text.strip_suffix(b"\":").and_then(|text| text.rsplit(|&byte| byte == b'"').next());
    key.is_some_and(|key| LIST_KEYS.iter().any(|known| known.as_bytes() == key))
}

/// The reject for a text that could not be read as a record, if the reason is that it wraps a list of them.
pub fn refusal(line: u64, text: &str) -> Option<Item> {
    keys_unless_record(text.as_bytes()).first()?;
    let path = path_to_list(&serde_json::from_str(text).ok()?, DEPTH)?;
    Some(reject(line, "the object wraps a list of records", &path))
}

/// The reject for an untitled record that is really a wrapper with an id, such as a job's. Read as a record, it would
/// publish those that it holds, whatever their status.
pub fn refusal_despite_id(line: u64, text: &str) -> Option<Item> {
    let object = LIST_KEYS.iter().any(|key| text.contains(key)).then(|| serde_json::from_str::<Value>(text).ok())??;
    let is_record = |item: &Value| item.get("id").and(item.get("title").or(item.get("status"))).is_some();
    let key =
        LIST_KEYS.into_iter().find(|key| object[key].as_array().is_some_and(|list| list.iter().any(is_record)))?;
    Some(reject(line, "the object has an id, but no title, and wraps a list of records", &step(key)))
}

/// Whether a wrapper, with its list taken out, still has another list of records.
pub fn has_another_list(text: &[u8]) -> bool {
    serde_json::from_slice(text).is_ok_and(|wrapper| path_to_list(&wrapper, DEPTH).is_some())
}

/// Like `refusal`, for the start of a text that is too large to hold.
pub fn refusal_of_start(line: u64, start: &[u8]) -> Option<Item> {
    let path = step(keys_unless_record(start).last()?);
    Some(reject(line, "the object is too large for a record, and seems to wrap a list of them", &path))
}

fn reject(line: u64, what: &str, path: &str) -> Item {
    let cause = format!("{what}; unwrap it with jq -c '{path}[]'");
    Item::excerpt(line, Fault::new(cause), format!("the list at {path}").as_bytes())
}

/// A key as `jq` writes it.
fn step(key: &str) -> String {
    let is_word = key.starts_with(|c: char| c.is_ascii_alphabetic()) && key.chars().all(|c| c.is_ascii_alphanumeric());
    if is_word { format!(".{key:.80}") } else { format!(".{:.80}", Value::from(key).to_string()) }
}

fn path_to_list(value: &Value, depth: usize) -> Option<String> {
    match value {
        Value::Array(items) => items.first()?.as_object()?.keys().any(|key| is_record_key(key)).then(String::new),
        Value::Object(object) if depth > 0 => {
            object.iter().find_map(|(key, value)| path_to_list(value, depth - 1).map(|rest| step(key) + &rest))
        }
        _ => None,
    }
}

/// The keys of the object that a text starts with, as far as the text goes. A record or broken JSON gives none.
fn keys_unless_record(text: &[u8]) -> Vec<String> {
    let mut keys = Vec::new();
    // Cut off inside a number, the text could look broken.
    let text = &text[..text.iter().rposition(|byte| !b"0123456789+-.eE".contains(byte)).map_or(0, |last| last + 1)];
    let outcome = serde_json::Deserializer::from_slice(text).deserialize_map(Keys(&mut keys));
    if outcome.is_err_and(|error| !error.is_eof()) || keys.iter().any(|key| is_record_key(key)) {
        keys.clear();
    }
    keys
}

/// Collects an object's keys, and keeps them if the parse then fails.
struct Keys<'a>(&'a mut Vec<String>);

impl<'de> Visitor<'de> for Keys<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key()? {
            self.0.push(key);
            map.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }
}
