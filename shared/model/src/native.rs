//! Reads and writes a record in Fonds's own JSON form. Every reader's records are validated here.

use std::borrow::Cow;
use std::sync::Arc;

use serde::Serialize;
use serde_json::value::RawValue;

use crate::json::{self, Canonical, Object, Text};
use crate::limits::{ID_BYTES, LABEL_BYTES, LINKS_PER_RECORD, NAME_BYTES, RECORD_BYTES};
use crate::record::{Head, Record, Status};
use crate::{keys, order, time};

/// The top-level fields of a record. Any other top-level key is moved into `data`.
pub const FIELDS: [&str; 13] = [
    "id", "version", "modified", "status", "source", "title", "type", "links", "cites", "path", "parent", "order",
    "data",
];

/// What is wrong with a record, and in which field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub field: Option<String>,
    pub cause: String,
    /// The name of the file that it is in, if that came in an archive.
    pub member: Option<Arc<str>>,
}

impl Fault {
    pub fn new(cause: impl ToString) -> Self {
        Self { field: None, cause: cause.to_string(), member: None }
    }

    pub fn in_field(field: &str, cause: impl ToString) -> Self {
        Self { field: Some(field.to_owned()), ..Self::new(cause) }
    }

    pub fn too_large() -> Self {
        Self::new(format!(
            "the record is over {} MiB; shorten it, or move part of it to a supplement",
            RECORD_BYTES >> 20
        ))
    }
}

/// A record that has passed validation, with the warnings that it raised.
#[derive(Debug)]
pub struct Parsed {
    /// The record, whose arrival is not stamped yet.
    pub record: Record,
    /// A warning for each invalid key. These are reported, though the record loads.
    pub warnings: Vec<Fault>,
}

/// Reads and validates one record from its JSON text.
pub fn parse(text: &str) -> Result<Parsed, Fault> {
    if text.len() > RECORD_BYTES {
        return Err(Fault::too_large());
    }
    Fields::read(text)?.validate()
}

/// Reads what `write` wrote, without the limits on a record's size and number of names. A record at a limit may be
/// written a little longer than it came, and its invalid links are written among its cites.
pub fn parse_any_size(text: &str) -> Result<Parsed, Fault> {
    Fields { most_names: usize::MAX, ..Fields::read(text)? }.validate()
}

/// Validates a record that a reader holds as values. `fields` are named as in `FIELDS`, and `data` is sorted by key.
pub fn from_values<'a>(
    fields: &[(&str, Value<'a>)],
    data: impl Iterator<Item = (&'a str, Value<'a>)>,
) -> Result<Parsed, Fault> {
    let known = FIELDS.map(|name| fields.iter().find(|(field, _)| *field == name).map(|&(_, value)| value));
    Fields { known, most_names: LINKS_PER_RECORD, ..Fields::default() }.validate_with(|_| canonical_data(data))
}

/// Reads only the id from a record's JSON, so that a rejected record can be named.
pub fn id_of(text: &str) -> Option<String> {
    Fields::read(text).ok()?.text("id", ID_BYTES).ok()?
}

/// Reads only the status from the JSON of a record that has not been validated.
pub fn status_of(text: &str) -> Option<Status> {
    Fields::read(text).ok()?.status().ok()
}

/// The value of a field before validation, either as JSON text or as a reader made it.
#[derive(Clone, Copy)]
pub enum Value<'a> {
    Json(&'a str),
    Text(&'a str),
    List(&'a [String]),
    /// A list of objects, each as JSON that is in canonical form already.
    Objects(&'a [String]),
}

impl Value<'_> {
    fn is_present(&self) -> bool {
        !matches!(self, Self::Json("null" | "\"\"") | Self::Text(""))
    }
}

/// A record's fields on their way through validation.
#[derive(Default)]
pub(crate) struct Fields<'a> {
    known: [Option<Value<'a>>; FIELDS.len()],
    unknown: Object<'a>,
    most_names: usize,
    invalid_keys: Vec<String>,
    warnings: Vec<Fault>,
}

impl<'a> Fields<'a> {
    /// Reads a JSON object and sorts its keys into known and unknown ones.
    ///
    /// A known field may be written in any case, unless its exact name is also there. If `Status` were taken as data, a
    /// suppressed record would be published.
    pub(crate) fn read(text: &'a str) -> Result<Self, Fault> {
        let mut object = json::object(text).map_err(|error| {
            let cause = error.to_string().replace("at line 1 column", "at column");
            Fault::new(if error.is_data() {
                "a record must be a JSON object, in braces".to_owned()
            } else {
                format!("not valid JSON: {cause}")
            })
        })?;
        let mut known = FIELDS.map(|name| object.remove(&Text(name.into())).map(|value| Value::Json(value.get())));
        object.retain(|key, value| {
            let field = FIELDS.iter().position(|name| name.eq_ignore_ascii_case(key.0.trim()));
            match field.filter(|&field| known[field].is_none()) {
                Some(field) => known[field].replace(Value::Json(value.get())).is_some(),
                None => true,
            }
        });
        Ok(Self { known, unknown: object, most_names: LINKS_PER_RECORD, ..Self::default() })
    }

    /// Sets the source, unless the record is empty or names one in any spelling. Returns whether it did.
    pub(crate) fn default_source(&mut self, source: &'a str) -> bool {
        let is_empty = self.unknown.is_empty() && self.known.iter().all(Option::is_none);
        let mut others = self.unknown.iter().filter(|(key, _)| key.0.trim().eq_ignore_ascii_case("source"));
        let applies = !is_empty && self.get("source").is_none() && others.all(|(_, value)| json::is_absent(value));
        if applies {
            self.known[position("source")] = Some(Value::Text(source));
        }
        applies
    }

    pub(crate) fn validate(self) -> Result<Parsed, Fault> {
        self.validate_with(Self::data)
    }

    fn validate_with(mut self, data: impl FnOnce(&mut Self) -> Result<String, Fault>) -> Result<Parsed, Fault> {
        let mut record = Record {
            id: self.text("id", ID_BYTES)?.ok_or_else(|| Fault::in_field("id", "missing; every record needs one"))?,
            version: self.version()?,
            modified: self.modified()?,
            head: Head {
                status: self.status()?,
                source: self.text("source", NAME_BYTES)?,
                title: self.text("title", LABEL_BYTES)?,
                kind: self.text("type", LABEL_BYTES)?,
                links: self.names("links")?,
                cites: self.names("cites")?,
                path: self.text("path", NAME_BYTES)?.as_deref().and_then(order::tidy_path),
                parent: self
                    .text("parent", NAME_BYTES)?
                    .map(|name| self.normalised("parent", name).unwrap_or_default()),
                order: self.order()?,
                ..Head::default()
            },
            ..Record::default()
        };
        record.head.invalid_keys = std::mem::take(&mut self.invalid_keys);
        let data = data(&mut self)?;
        if record.head.status == Status::Deleted {
            // A deletion often repeats the record, whose content must not outlive it.
            (record.head.title, record.head.kind) = (None, None);
        } else {
            record.set_data(data);
        }
        Ok(Parsed { record, warnings: self.warnings })
    }

    fn get(&self, field: &str) -> Option<Value<'a>> {
        self.known[position(field)].filter(Value::is_present)
    }

    fn text(&self, field: &str, limit: usize) -> Result<Option<String>, Fault> {
        self.get(field).map(|value| as_text(field, value, limit)).transpose()
    }

    fn version(&self) -> Result<Option<i64>, Fault> {
        let fault = || Fault::in_field("version", "must be a whole number that fits in 64 bits, such as 3");
        let text = self.text("version", NAME_BYTES).map_err(|_| fault())?;
        text.map(|text| text.trim().parse().map_err(|_| fault())).transpose()
    }

    fn modified(&self) -> Result<Option<time::Micros>, Fault> {
        let read = |text: String| time::read(&text).map_err(|cause| Fault::in_field("modified", cause));
        self.text("modified", NAME_BYTES)?.map(read).transpose()
    }

    fn status(&self) -> Result<Status, Fault> {
        let Some(text) = self.text("status", NAME_BYTES)? else { return Ok(Status::Visible) };
        let status = Status::ALL.into_iter().find(|status| status.name().eq_ignore_ascii_case(text.trim()));
        status.ok_or_else(|| {
            Fault::in_field("status", format!("{text:?} is not one of visible, supplement, suppressed or deleted"))
        })
    }

    fn order(&self) -> Result<Option<String>, Fault> {
        if matches!(self.get("order"), Some(Value::Json(raw)) if raw.starts_with('-')) {
            return Err(Fault::in_field("order", "must be text or a whole number from 0"));
        }
        self.text("order", NAME_BYTES)
    }

    fn names(&mut self, field: &str) -> Result<Vec<String>, Fault> {
        let mut items: Vec<Value> = match self.get(field) {
            Some(Value::Json(raw)) if raw.starts_with('[') => {
                let items = json::list(raw).map_err(|error| Fault::in_field(field, error))?;
                items.into_iter().map(|item| Value::Json(item.get())).collect()
            }
            Some(Value::List(list)) => list.iter().map(|name| Value::Text(name)).collect(),
            lone => lone.into_iter().collect(),
        };
        items.retain(Value::is_present);
        let most = self.most_names;
        if items.len() > most {
            return Err(Fault::in_field(field, format!("has {} names; the limit is {most}", items.len())));
        }
        let mut names = Vec::with_capacity(items.len());
        for item in items {
            names.extend(self.normalised(field, as_text(field, item, NAME_BYTES)?));
        }
        Ok(names)
    }

    fn normalised(&mut self, field: &str, name: String) -> Option<String> {
        match keys::normalise(&name) {
            Ok(Cow::Owned(normal)) => Some(normal),
            Ok(Cow::Borrowed(_)) => Some(name),
            Err(invalid) => {
                self.warnings.push(Fault::in_field(field, invalid));
                self.invalid_keys.push(name);
                None
            }
        }
    }

    fn data(&mut self) -> Result<String, Fault> {
        let raw = if let Some(Value::Json(raw)) = self.get("data") { raw } else { "{}" };
        let mut data = json::object(raw).map_err(|_| Fault::in_field("data", "must be a JSON object, in braces"))?;
        data.retain(|_, value| !json::is_absent(value));
        for (key, value) in std::mem::take(&mut self.unknown).into_iter().filter(|(_, value)| !json::is_absent(value)) {
            let same = |other: &RawValue| json::comparable(other.get()).ok() == json::comparable(value.get()).ok();
            if data.insert(key.clone(), value).is_some_and(|other| !same(other)) {
                return Err(Fault::in_field(&key.0, "has one value at the top level and another in data; keep one"));
            }
        }
        canonical_data(data.iter().map(|(key, value)| (&*key.0, Value::Json(value.get()))))
    }
}

fn position(field: &str) -> usize {
    FIELDS.iter().position(|&name| name == field).expect("the field is one of FIELDS")
}

/// Writes `data` in its stored form, which is empty if no key has a value.
fn canonical_data<'a>(entries: impl Iterator<Item = (&'a str, Value<'a>)>) -> Result<String, Fault> {
    let mut out = String::new();
    for (key, value) in entries.filter(|(_, value)| value.is_present()) {
        out.push(if out.is_empty() { '{' } else { ',' });
        json::push_string(&mut out, key);
        out.push(':');
        match value {
            Value::Json(raw) => {
                Canonical::NumbersAsWritten.push(&mut out, raw, 2).map_err(|error| Fault::in_field("data", error))?;
            }
            Value::Text(text) => json::push_string(&mut out, text),
            Value::List(list) => push_list(&mut out, list, json::push_string),
            Value::Objects(objects) => push_list(&mut out, objects, String::push_str),
        }
    }
    Ok(if out.is_empty() { out } else { out + "}" })
}

fn push_list(out: &mut String, items: &[String], push_item: impl Fn(&mut String, &str)) {
    out.push('[');
    for (index, item) in items.iter().enumerate() {
        if index > 0 {
            out.push(',');
        }
        push_item(out, item);
    }
    out.push(']');
}

fn as_text(field: &str, value: Value, limit: usize) -> Result<String, Fault> {
    let text = match value {
        Value::Text(text) => Some(text.to_owned()),
        Value::Json(raw) if raw.starts_with('"') => {
            Some(serde_json::from_str(raw).map_err(|error| Fault::in_field(field, error))?)
        }
        Value::Json(raw) => {
            // Data frames write the whole number 7 as 7.0.
            let (whole, fraction) = raw.split_once('.').unwrap_or((raw, ""));
            let is_number = whole.trim_start_matches('-').bytes().all(|b| b.is_ascii_digit());
            (is_number && fraction.bytes().all(|b| b == b'0')).then(|| whole.to_owned())
        }
        Value::List(_) | Value::Objects(_) => None,
    };
    let text = text.ok_or_else(|| Fault::in_field(field, "must be text, in quotes, or a whole number"))?;
    if text.len() > limit {
        return Err(Fault::in_field(field, format!("is {} bytes long; the limit is {limit}", text.len())));
    }
    Ok(text)
}

/// Writes a record as a line of JSON that `parse` reads back as the same record.
pub fn write(record: &Record) -> String {
    #[derive(Serialize)]
    struct Line<'a> {
        id: &'a str,
        #[serde(flatten)]
        fields: serde_json::Map<String, serde_json::Value>,
        #[serde(skip_serializing_if = "Option::is_none")]
        data: Option<&'a RawValue>,
    }

    let head = &record.head;
    let mut invalid_keys: Vec<&String> = head.invalid_keys.iter().collect();
    let parent =
        head.parent.as_ref().and_then(|parent| if parent.is_empty() { invalid_keys.pop() } else { Some(parent) });
    let serde_json::Value::Object(mut fields) = serde_json::json!({
        "version": record.version,
        "modified": record.modified.map(time::format),
        "status": (head.status != Status::Visible).then_some(head.status),
        "source": head.source,
        "title": head.title,
        "type": head.kind,
        "links": head.links,
        "cites": head.cites.iter().chain(invalid_keys).collect::<Vec<_>>(),
        "path": head.path,
        "parent": parent,
        "order": head.order,
    }) else {
        unreachable!("the literal is an object")
    };
    fields.retain(|_, value| !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty()));
    let data = (!record.data.is_empty()).then(|| serde_json::from_str(&record.data).expect("data is JSON"));
    serde_json::to_string(&Line { id: &record.id, fields, data }).expect("text and numbers serialise")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn untidy_records_read_like_tidy_ones() {
        let tidy = parse(
            r#"{"id":"7","version":2,"status":"suppressed","links":["oclc:1"],"path":"A/B","data":{"a":"é","n":1.10}}"#,
        )
        .unwrap();
        let untidy = parse(r#"{"ID": 7.0, "version": "2", "Status": " Suppressed", "title": "", "links": "OCLC:ocm01", "path": " A//B/", "n": 1.10, "data": {"z": null, "a": "\u00e9"}}"#).unwrap();
        assert_eq!(tidy.record, untidy.record);
        assert_eq!(tidy.record.data, r#"{"a":"é","n":1.10}"#);
    }

    #[test]
    fn faults_name_their_field() {
        let deep = format!(r#"{{"id":"a","x":{}{}}}"#, "[".repeat(100_000), "]".repeat(100_000));
        let long_id = format!(r#"{{"id":"{}"}}"#, "x".repeat(513));
        let many_links = format!(r#"{{"id":"a","links":[{}1]}}"#, "1,".repeat(10_000));
        for (line, field) in [
            ("{", None),
            ("[]", None),
            ("{}", Some("id")),
            (&long_id, Some("id")),
            (r#"{"id":1.5}"#, Some("id")),
            (r#"{"id":"a","status":"hidden"}"#, Some("status")),
            (r#"{"id":"a","version":1.5}"#, Some("version")),
            (r#"{"id":"a","modified":"01/02/2024"}"#, Some("modified")),
            (r#"{"id":"a","order":-1}"#, Some("order")),
            (r#"{"id":"a","links":[{}]}"#, Some("links")),
            (&many_links, Some("links")),
            (r#"{"id":"a","data":[]}"#, Some("data")),
            (r#"{"id":"a","x":1,"data":{"x":2}}"#, Some("x")),
            (&deep, Some("data")),
        ] {
            assert_eq!(parse(line).unwrap_err().field.as_deref(), field, "{line:.60}");
        }
    }

    #[test]
    fn an_invalid_key_is_reported_and_the_record_loads() {
        let parsed = parse(r#"{"id":"a","links":["isbn:1","b"],"parent":"oclc:*"}"#).unwrap();
        assert_eq!(parsed.record.head.links, ["b"]);
        assert_eq!(parsed.warnings.len(), 2);
        assert_eq!(parse(&write(&parsed.record)).unwrap().record, parsed.record);
    }

    #[test]
    fn a_record_at_the_limit_on_names_reads_back() {
        let line = format!(r#"{{"id":"a","links":["isbn:1"],"cites":[{}1]}}"#, "1,".repeat(LINKS_PER_RECORD - 1));
        let record = parse(&line).unwrap().record;
        assert_eq!(parse_any_size(&write(&record)).unwrap().record, record);
    }

    #[test]
    fn a_written_record_reads_back() {
        let line = r#"{"id":"a","version":0,"modified":"2024-02-01T09:30:00.000001Z","status":"supplement","source":"s","title":"\"T\"","type":"t","links":["b"],"cites":["c"],"path":"A","parent":"p","order":1,"n":1e999}"#;
        let record = parse(line).unwrap().record;
        assert_eq!(parse(&write(&record)).unwrap().record, record);
    }
}
