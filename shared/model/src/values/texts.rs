//! Reads the values of `data`, whichever of their shapes they have.

use std::borrow::Cow;

use serde_json::value::RawValue;

use crate::json::{self, Object, Text};

/// The texts of one value of `data`: text, a number, an object's `label`, or a list of those. Blank ones are left out.
pub fn texts(value: &RawValue) -> Vec<Cow<'_, str>> {
    let mut found = Vec::new();
    push_texts(&mut found, value, 0);
    found
}

fn push_texts<'a>(found: &mut Vec<Cow<'a, str>>, value: &'a RawValue, depth: usize) {
    let json = value.get();
    match json.as_bytes().first() {
        Some(b'"') => {
            found.extend(serde_json::from_str(json).ok().map(|Text(text)| text).filter(|text| !text.trim().is_empty()))
        }
        Some(b'-' | b'0'..=b'9') => found.push(json.into()),
        _ if depth >= crate::limits::JSON_DEPTH => {}
        Some(b'[') => json::list(json).into_iter().flatten().for_each(|item| push_texts(found, item, depth + 1)),
        Some(b'{') => {
            if let Some(label) = json::object(json).ok().and_then(|object| value_of(&object, "label")) {
                push_texts(found, label, depth + 1);
            }
        }
        _ => {}
    }
}

fn value_of<'a>(object: &Object<'a>, key: &str) -> Option<&'a RawValue> {
    object.get(key).copied()
}

/// The texts of one key.
pub fn texts_of<'a>(object: &Object<'a>, key: &str) -> Vec<Cow<'a, str>> {
    value_of(object, key).map(texts).unwrap_or_default()
}

/// The items of a key's list, or its lone value.
pub(super) fn items_of<'a>(object: &Object<'a>, key: &'static str) -> Vec<&'a RawValue> {
    let items = |value: &'a RawValue| match value.get().starts_with('[') {
        true => json::list(value.get()).unwrap_or_default(),
        false => vec![value],
    };
    value_of(object, key).map(items).unwrap_or_default()
}

/// The item as an object, if it is one.
pub(super) fn as_object(item: &RawValue) -> Option<Object<'_>> {
    item.get().starts_with('{').then(|| json::object(item.get()).ok())?
}

/// Keeps the first of the values that differ only in case, and drops empty ones.
pub(super) fn distinct(mut values: Vec<String>) -> Vec<String> {
    values.retain(|value| !value.is_empty());
    if values.len() > 1 {
        let mut seen = foldhash::HashSet::default();
        values.retain(|value| seen.insert(value.to_lowercase()));
    }
    values
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shape_gives_its_texts() {
        let json = r#"["a\"b", 1.50, " ", null, true, {"label": "c", "id": "x"}, {"id": "y"}, [{"label": 7}]]"#;
        assert_eq!(texts(serde_json::from_str(json).unwrap()), ["a\"b", "1.50", "c", "7"]);
    }
}
