//! Reads and writes a record in Fonds's own JSON form. Every reader's output is checked here.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::value::RawValue;

use crate::json::{self, Canonical, Object, Text};
use crate::limits::{ID_BYTES, LABEL_BYTES, LINKS_PER_RECORD, NAME_BYTES, RECORD_BYTES};
use crate::record::{Head, Record, Status};
use crate::{keys, order, time};

pub const FIELDS: [&str; 13] = [
    "id", "version", "modified", "status", "source", "title", "type", "links", "cites", "path", "parent", "order",
    "data",
];

/// What is wrong with a record, and in which field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub field: Option<String>,
    pub cause: String,
}

impl Fault {
    pub fn new(cause: impl ToString) -> Self {
        Self { field: None, cause: cause.to_string() }
    }

    pub fn in_field(field: &str, cause: impl ToString) -> Self {
        Self { field: Some(field.to_owned()), cause: cause.to_string() }
    }

    pub fn too_large() -> Self {
        Self::new(format!(
            "the record is over {} MiB; shorten it, or move part of it to a supplement",
            RECORD_BYTES >> 20
        ))
    }
}

#[derive(Debug)]
pub struct Parsed {
    /// Its arrival is not stamped yet.
    pub record: Record,
    /// Invalid keys: reported, though the record loads.
    pub warnings: Vec<Fault>,
}

pub fn parse(text: &str) -> Result<Parsed, Fault> {
    if text.len() > RECORD_BYTES {
        return Err(Fault::too_large());
    }
    parse_within(text, LINKS_PER_RECORD)
}

/// Reads what `write` wrote. A record at a limit may be written a little longer than it came, and its
/// invalid links are written among its cites.
pub fn parse_any_size(text: &str) -> Result<Parsed, Fault> {
    parse_within(text, usize::MAX)
}

fn parse_within(text: &str, most_names: usize) -> Result<Parsed, Fault> {
    let object = json::object(text).map_err(|error| {
        let cause = error.to_string().replace("at line 1 column", "at column");
        Fault::new(if error.is_data() {
            "a record must be a JSON object, in braces".to_owned()
        } else {
            format!("not valid JSON: {cause}")
        })
    })?;
    let mut fields = Fields::sort_out(object);
    let mut record = Record {
        id: fields.text("id", ID_BYTES)?.ok_or_else(|| Fault::in_field("id", "missing; every record needs one"))?,
        version: fields.version()?,
        modified: fields.modified()?,
        head: Head {
            status: fields.status()?,
            source: fields.text("source", NAME_BYTES)?,
            title: fields.text("title", LABEL_BYTES)?,
            kind: fields.text("type", LABEL_BYTES)?,
            links: fields.names("links", most_names)?,
            cites: fields.names("cites", most_names)?,
            path: fields.text("path", NAME_BYTES)?.as_deref().and_then(order::tidy_path),
            parent: fields
                .text("parent", NAME_BYTES)?
                .map(|name| fields.normalised("parent", name).unwrap_or_default()),
            order: fields.order()?,
            ..Head::default()
        },
        ..Record::default()
    };
    record.head.invalid_keys = std::mem::take(&mut fields.invalid_keys);
    let data = fields.data()?;
    if record.head.status == Status::Deleted {
        // A deletion often repeats the record, whose content must not outlive it.
        (record.head.title, record.head.kind) = (None, None);
    } else {
        record.set_data(data);
    }
    Ok(Parsed { record, warnings: fields.warnings })
}

/// The id of a record that is otherwise at fault, if it has one.
pub fn id_of(text: &str) -> Option<String> {
    Fields::sort_out(json::object(text).ok()?).text("id", ID_BYTES).ok()?
}

/// The status of a record that has not been checked, if it can be read.
pub fn status_of(text: &str) -> Option<Status> {
    Fields::sort_out(json::object(text).ok()?).status().ok()
}

struct Fields<'a> {
    known: [Option<&'a RawValue>; FIELDS.len()],
    unknown: Object<'a>,
    invalid_keys: Vec<String>,
    warnings: Vec<Fault>,
}

impl<'a> Fields<'a> {
    /// `Status` is `status` unless both are given: as data it would publish a suppressed record.
    fn sort_out(mut object: Object<'a>) -> Self {
        let mut known = FIELDS.map(|name| object.remove(&Text(name.into())));
        object.retain(|key, value| {
            let field = FIELDS.iter().position(|name| name.eq_ignore_ascii_case(key.0.trim()));
            match field.filter(|&field| known[field].is_none()) {
                Some(field) => known[field].replace(value).is_some(),
                None => true,
            }
        });
        Self { known, unknown: object, invalid_keys: Vec::new(), warnings: Vec::new() }
    }

    fn raw(&self, field: &str) -> Option<&'a str> {
        let value = self.known[FIELDS.iter().position(|&name| name == field)?];
        value.filter(|value| !json::is_absent(value)).map(RawValue::get)
    }

    fn text(&self, field: &str, limit: usize) -> Result<Option<String>, Fault> {
        self.raw(field).map(|raw| as_text(field, raw, limit)).transpose()
    }

    fn version(&self) -> Result<Option<i64>, Fault> {
        let fault = || Fault::in_field("version", "must be a whole number that fits in 64 bits, such as 3");
        let text = self.text("version", NAME_BYTES).map_err(|_| fault())?;
        text.map(|text| text.trim().parse().map_err(|_| fault())).transpose()
    }

    fn modified(&self) -> Result<Option<time::Micros>, Fault> {
        let fault = |text| {
            Fault::in_field(
                "modified",
                format!("{text:?} is not a time that can be read one way only; write it like 2024-02-01T09:30:00Z"),
            )
        };
        self.text("modified", NAME_BYTES)?.map(|text| time::parse(&text).ok_or_else(|| fault(text))).transpose()
    }

    fn status(&self) -> Result<Status, Fault> {
        let Some(text) = self.text("status", NAME_BYTES)? else { return Ok(Status::Visible) };
        let status = Status::ALL.into_iter().find(|status| status.name().eq_ignore_ascii_case(text.trim()));
        status.ok_or_else(|| {
            Fault::in_field("status", format!("{text:?} is not one of visible, supplement, suppressed or deleted"))
        })
    }

    fn order(&self) -> Result<Option<String>, Fault> {
        if self.raw("order").is_some_and(|raw| raw.starts_with('-')) {
            return Err(Fault::in_field("order", "must be text or a whole number from 0"));
        }
        self.text("order", NAME_BYTES)
    }

    fn names(&mut self, field: &str, most: usize) -> Result<Vec<String>, Fault> {
        let items = match self.raw(field) {
            None => return Ok(Vec::new()),
            Some(raw) if raw.starts_with('[') => {
                let items = json::list(raw).map_err(|error| Fault::in_field(field, error))?;
                items.into_iter().filter(|item| !json::is_absent(item)).map(RawValue::get).collect()
            }
            Some(lone) => vec![lone],
        };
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
        let raw = self.raw("data").unwrap_or("{}");
        let mut data = json::object(raw).map_err(|_| Fault::in_field("data", "must be a JSON object, in braces"))?;
        data.retain(|_, value| !json::is_absent(value));
        for (key, value) in std::mem::take(&mut self.unknown).into_iter().filter(|(_, value)| !json::is_absent(value)) {
            let same = |other: &RawValue| json::comparable(other.get()).ok() == json::comparable(value.get()).ok();
            if data.insert(key.clone(), value).is_some_and(|other| !same(other)) {
                return Err(Fault::in_field(&key.0, "has one value at the top level and another in data; keep one"));
            }
        }
        let mut out = String::new();
        if !data.is_empty() {
            out.reserve(raw.len());
            Canonical::NumbersAsWritten
                .push_object(&mut out, &data, 1)
                .map_err(|error| Fault::in_field("data", error))?;
        }
        Ok(out)
    }
}

fn as_text(field: &str, raw: &str, limit: usize) -> Result<String, Fault> {
    let text = if raw.starts_with('"') {
        serde_json::from_str(raw).map_err(|error| Fault::in_field(field, error))?
    } else {
        // Data frames write the whole number 7 as 7.0.
        let (whole, fraction) = raw.split_once('.').unwrap_or((raw, ""));
        if !whole.trim_start_matches('-').bytes().all(|b| b.is_ascii_digit()) || fraction.bytes().any(|b| b != b'0') {
            return Err(Fault::in_field(field, "must be text, in quotes, or a whole number"));
        }
        whole.to_owned()
    };
    if text.len() > limit {
        return Err(Fault::in_field(field, format!("is {} bytes long; the limit is {limit}", text.len())));
    }
    Ok(text)
}

/// The line that `parse` reads back as this record.
pub fn write(record: &Record) -> String {
    #[derive(Serialize)]
    struct Line<'a> {
        id: &'a str,
        #[serde(flatten)]
        fields: serde_json::Map<String, serde_json::Value>,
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
    let mut line = serde_json::to_string(&Line { id: &record.id, fields }).expect("text and numbers serialise");
    if !record.data.is_empty() {
        line.pop();
        line.extend([",\"data\":", &record.data, "}"]);
    }
    line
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
