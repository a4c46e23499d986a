//! MARC-in-JSON, as pymarc writes it and as FOLIO wraps it.
//!
//! A native record publishes every key, so MARC in any other shape of JSON is rejected.

use std::borrow::Cow;
use std::sync::LazyLock;

use fonds_model::json;
use fonds_model::native::Fault;
use regex::Regex;
use serde_json::Value;

use super::{Field, LEADER, LEADER_BYTES, Record, convert};
use crate::{Context, Item};

/// JSON pointers to flags around the MARC, each with the value that means that the record is not public.
const WITHDRAWN: [(&str, &str); 7] = [
    ("/additionalInfo/suppressDiscovery", "true"),
    ("/discoverySuppress", "true"),
    ("/deleted", "true"),
    ("/state", "deleted"),
    ("/suppressed", "true"),
    ("/status", "deleted"),
    ("/status", "suppressed"),
];

/// Converts a record in MARC-in-JSON. Returns `None` if the text holds no MARC.
pub fn item(line: u64, text: &str, context: Context) -> Option<Item> {
    // A search costs far less than a parse.
    static SIGNS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""(?:leader|subfield|rawRecord|parsedRecord)"#).expect("valid"));
    SIGNS.is_match(text).then_some(())?;

    let mut whole: Value = match serde_json::from_str(text) {
        Ok(whole) => whole,
        // A native record may hold what this parser refuses, such as a huge number.
        Err(error) if text.contains("\"subfield") && json::object(text).is_ok() => {
            let cause = format!("the record seems to hold MARC, but cannot be read ({error}); mend it there");
            return Some(Item::excerpt(line, Fault::new(cause), b"MARC-in-JSON"));
        }
        Err(_) => return None,
    };
    // What a native record puts in a key of `data` is there to be published.
    if !whole["id"].is_null() && whole["data"]["fields"].is_null() {
        whole.as_object_mut()?.remove("data");
    }
    holds_marc(&whole).then_some(())?;

    // FOLIO keeps a record's earlier generations, which lack any suppression that came later.
    if whole["state"] == "OLD" && whole["parsedRecord"].is_object() {
        let cause = "FOLIO marks this version of the record OLD, so it is left out; export only those that are ACTUAL";
        return Some(Item::Bad { line, fault: Fault::new(cause), text: String::new() });
    }
    let content = whole.pointer("/parsedRecord/content").unwrap_or(&whole);
    let unquoted = quoted_json(content);
    let Some(fields) = fields(unquoted.as_ref().unwrap_or(content)) else {
        let cause = "the record holds MARC, but is not MARC-in-JSON (a `leader`, and `fields` by their tags); \
                     export it in that form, or as MARCXML";
        return Some(Item::excerpt(line, Fault::new(cause), format!("id {}", whole["id"]).as_bytes()));
    };
    let is_withdrawn = WITHDRAWN.iter().any(|(place, hidden)| {
        whole.pointer(place).and_then(scalar).is_some_and(|value| value.trim().eq_ignore_ascii_case(hidden))
    });
    Some(convert::item(line, &Record { fields, is_withdrawn }, context))
}

/// Whether there is a leader, a data field or one of FOLIO's wrappers at any depth.
fn holds_marc(value: &Value) -> bool {
    static LEADER_START: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^[\d ]{5}[a-z ]{3}").expect("valid"));
    let is_tag = |key: &str| key.len() == 3 && key.bytes().all(|byte| byte.is_ascii_digit());
    match value {
        Value::Object(object) => {
            let has = |keys: &[&str]| keys.iter().any(|key| object.contains_key(*key));
            let is_field = |(key, field): (&String, &Value)| is_tag(key) && field.get("subfields").is_some();
            value["leader"].as_str().is_some_and(|leader| LEADER_START.is_match(leader))
                || has(&["rawRecord", "parsedRecord"])
                || (has(&["subfields", "subfield"]) && has(&["ind1", "tag", "marcTag"]))
                || object.iter().any(is_field)
                || object.values().any(holds_marc)
        }
        Value::Array(items) => items.iter().any(holds_marc),
        other => quoted_json(other).is_some_and(|inner| holds_marc(&inner)),
    }
}

/// A database export may hold an object as a string.
fn quoted_json(value: &Value) -> Option<Value> {
    serde_json::from_str(value.as_str()?).ok().filter(Value::is_object)
}

/// `None` if any field is malformed, since it could be the one that hides the record.
fn fields(record: &Value) -> Option<Vec<Field<'_>>> {
    // A leader may start with five blanks in place of its length, so it is trimmed only if it is too long.
    let leader = record["leader"].as_str().map(|text| if text.len() > LEADER_BYTES { text.trim() } else { text });
    // If its characters have shifted, the mark of a deletion would be missed.
    let is_sound = |text: &str| text.is_empty() || (text.is_ascii() && text.len() > LEADER_BYTES - 5);
    let leader = leader.map(|text| is_sound(text).then(|| Field::control(LEADER, text.into())));
    leader.into_iter().chain(entries(&record["fields"])?.map(|(tag, content)| field(tag, content))).collect()
}

fn field<'a>(tag: &str, content: &'a Value) -> Option<Field<'a>> {
    let tag = tag.as_bytes().try_into().ok()?;
    if let Some(text) = scalar(content) {
        return Some(Field::control(tag, text));
    }
    let indicator = |name| scalar(&content[name]).and_then(|text| text.bytes().next()).unwrap_or(b' ');
    let subfield = |(code, value): (&String, &'a Value)| match code.as_bytes() {
        [code] => Some((*code, scalar(value)?)),
        _ => None,
    };
    let subfields = entries(&content["subfields"])?.map(subfield).collect::<Option<_>>()?;
    Some(Field { tag, indicators: [indicator("ind1"), indicator("ind2")], subfields })
}

/// The keys and values in a list of objects.
fn entries(list: &Value) -> Option<impl Iterator<Item = (&String, &Value)>> {
    let objects: Vec<_> = list.as_array()?.iter().map(Value::as_object).collect::<Option<_>>()?;
    Some(objects.into_iter().flatten())
}

fn scalar(value: &Value) -> Option<Cow<'_, str>> {
    match value {
        Value::String(text) => Some(text.into()),
        Value::Null => Some("".into()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string().into()),
        Value::Array(_) | Value::Object(_) => None,
    }
}
