//! What a reader gives to the loader: validated records, rejects, and the ends of sets.

use crate::collision::IdKind;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use crate::limits::RECORD_BYTES;
use crate::native::{Fault, Fields, Parsed};
use crate::record::Record;

/// One thing that a reader found in a file. Within a file, `line` never decreases, even in an
/// archive: see [`crate::line`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Item {
    /// A valid record, whose arrival is not stamped yet. `bytes` is its length as JSON. Parts are cut by that
    /// count, so it must not change, or a retried load would cut different parts. `member` is as in a `Fault`.
    Record {
        line: u64,
        record: Box<Record>,
        warnings: Vec<Fault>,
        bytes: usize,
        id_kind: IdKind,
        member: Option<Arc<str>>,
    },
    /// A record that failed validation. `text` is its JSON, for the user to mend.
    Invalid { line: u64, fault: Fault, text: String, is_in_set: bool },
    /// Something that could not be read as a record. `text` is what to mend. If `text` is empty, no record
    /// was lost and this is only a warning, such as of a column that was left out.
    Bad { line: u64, fault: Fault, text: String },
    /// Every record of the finding aid with this id has been given.
    WholeSet(String),
}

impl Item {
    /// Validates a record in Fonds's own JSON form. `default_source` applies if the record names no source.
    pub fn from_json(line: u64, text: &str, default_source: Option<&str>) -> Self {
        let mut fields = Fields::read(text);
        let added = default_source.filter(|source| fields.as_mut().is_ok_and(|fields| fields.default_source(source)));
        // The length counts the added source. A reject is the user's own text, byte for byte, with the source
        // appended so that it keeps that source once mended. Of two equal keys, the last one counts.
        let end = added.map_or(String::new(), |source| format!(",\"source\":{}}}", serde_json::Value::from(source)));
        let start = added.and_then(|_| text.trim_end().strip_suffix('}')).unwrap_or(text);
        Self::validated(line, start.len() + end.len(), || fields?.validate(), || [start, &end].concat())
    }

    /// Runs `validate` on a record whose JSON is `bytes` long. `json` is called only if the record is rejected.
    pub fn validated(
        line: u64,
        bytes: usize,
        validate: impl FnOnce() -> Result<Parsed, Fault>,
        json: impl FnOnce() -> String,
    ) -> Self {
        let validate = AssertUnwindSafe(|| if bytes > RECORD_BYTES { Err(Fault::too_large()) } else { validate() });
        match catch_unwind(validate).unwrap_or_else(|_| Err(Fault::new("checking it made the loader panic"))) {
            Ok(Parsed { record, warnings }) => {
                Self::Record { line, record: Box::new(record), warnings, bytes, id_kind: IdKind::Unique, member: None }
            }
            Err(fault) => Self::Invalid { line, fault, text: json(), is_in_set: false },
        }
    }

    /// Notes the id of the finding aid that a record came in, if any. The record's own id starts with that id.
    pub fn in_set(mut self, set: Option<&str>) -> Self {
        match &mut self {
            Self::Record { record, .. } => record.head.set = set.map(str::to_owned),
            Self::Invalid { is_in_set, .. } => *is_in_set = set.is_some(),
            Self::Bad { .. } | Self::WholeSet(_) => {}
        }
        self
    }

    /// Notes that it was read from an archive's `number`th member, which has this name.
    pub fn in_member(mut self, number: u64, name: &Arc<str>) -> Self {
        let (line, member) = match &mut self {
            Self::Record { line, warnings, member, .. } => {
                warnings.iter_mut().for_each(|warning| warning.member = Some(name.clone()));
                (line, member)
            }
            Self::Invalid { line, fault, .. } | Self::Bad { line, fault, .. } => (line, &mut fault.member),
            Self::WholeSet(_) => return self,
        };
        (*line, *member) = (crate::line::in_member(number, *line), Some(name.clone()));
        self
    }

    /// The length of its text, by which parts are cut.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Record { bytes, .. } => *bytes,
            Self::Invalid { text, .. } | Self::Bad { text, .. } => text.len(),
            Self::WholeSet(_) => 0,
        }
    }

    /// Makes a reject that cannot be mended as JSON. It keeps the first 200 bytes, so that the user can find the place.
    pub fn excerpt(line: u64, fault: Fault, bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(&bytes[..bytes.len().min(200)]).replace(char::is_control, " ");
        Self::Bad { line, fault, text }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::native::{self, Value};

    #[test]
    fn values_give_the_same_record_as_their_json() {
        let json = r#"{"id":"a","links":["OCLC:ocm01","","isbn:1"],"path":" A//B/","order":"-1",
            "data":{"a":"\"\u00e9\n","b":["\t",""],"c":{"z": 1.10, "y": null},"d":"","e":null}}"#;
        let (links, list) = (["OCLC:ocm01", "", "isbn:1"].map(String::from), ["\t", ""].map(String::from));
        let fields = [
            ("id", Value::Text("a")),
            ("links", Value::List(&links)),
            ("path", Value::Text(" A//B/")),
            ("order", Value::Text("-1")),
        ];
        let data = [
            ("a", Value::Text("\"é\n")),
            ("b", Value::List(&list)),
            ("c", Value::Json(r#"{"z": 1.10, "y": null}"#)),
            ("d", Value::Text("")),
            ("e", Value::Json("null")),
        ];
        let item = Item::validated(1, json.len(), || native::from_values(&fields, data.into_iter()), String::new);
        assert!(matches!(item, Item::Record { .. }));
        assert_eq!(item, Item::from_json(1, json, None));
    }

    #[test]
    fn a_default_source_counts_towards_the_size_and_stays_in_a_reject() {
        for (text, with_source) in [
            (r#"{"id": "a"} "#, r#"{"id": "a","source":"s"}"#),
            (r#"{"id":"a","Source":null}"#, r#"{"id":"a","Source":null,"source":"s"}"#),
            (r#"{"id":"a","Source":"own"}"#, r#"{"id":"a","Source":"own"}"#),
            (r#"{"title": "no id"}"#, r#"{"title": "no id","source":"s"}"#),
            ("{}", "{}"),
        ] {
            assert_eq!(Item::from_json(1, text, Some("s")), Item::from_json(1, with_source, None));
        }
        let full = format!(r#"{{"id":"a","x":"{}"}}"#, "x".repeat(RECORD_BYTES - 17));
        assert!(matches!(Item::from_json(1, &full, None), Item::Record { bytes: RECORD_BYTES, .. }));
        assert!(matches!(Item::from_json(1, &full, Some("s")), Item::Invalid { .. }));
    }
}
