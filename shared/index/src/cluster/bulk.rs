//! Encodes a request to the index's bulk API, and reads each document's outcome from the response.

use std::io::Write;

use anyhow::{Result, ensure};
use fonds_model::json::{self, Text};
use fonds_model::{BuiltDocument, Map};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::mapping::HELPER;
use crate::{Written, order_text};

/// The top-level fields of a document, in their order.
type Fields<'a> = Map<Text<'a>, &'a RawValue>;

/// A document as the cluster stores it.
#[derive(Serialize)]
struct Source<'a> {
    #[serde(flatten)]
    document: Fields<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    helper: Option<Helper<'a>>,
}

/// What the cluster searches and sorts by, besides the document's own fields.
#[derive(Serialize)]
struct Helper<'a> {
    text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    parent: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    order: Option<String>,
}

/// Encodes the body of a bulk request that writes or removes these documents, each with this external version.
pub fn bulk_lines(version: u64, documents: &[BuiltDocument]) -> Result<Vec<u8>> {
    let mut body = Vec::with_capacity(documents.iter().map(|built| built.json.len() + built.data().len() + 128).sum());
    for built in documents {
        let (action, id) = (if built.status.is_some() { "index" } else { "delete" }, serde_json::to_string(&built.id)?);
        writeln!(body, r#"{{"{action}":{{"_id":{id},"version":{version},"version_type":"external"}}}}"#)?;
        if built.status.is_some() {
            let (parent, order) = built.place.as_ref().map(|(parent, key)| (&**parent, order_text(key))).unzip();
            let is_needed = !built.data().is_empty() || parent.is_some();
            let helper = is_needed.then_some(Helper { text: built.data_words()?, parent, order });
            serde_json::to_writer(&mut body, &Source { document: serde_json::from_slice(&built.json)?, helper })?;
            body.push(b'\n');
        }
    }
    Ok(body)
}

/// Returns a stored document on one line, without the helper field. A document that another system wrote keeps any
/// field of that name.
pub fn without_helper(source: &RawValue) -> Result<String> {
    let mut fields: Fields = serde_json::from_str(source.get())?;
    let is_ours =
        |value: &RawValue| json::object(value.get()).is_ok_and(|helper| helper.contains_key(&Text("text".into())));
    fields.retain(|name, value| name.0 != HELPER || !is_ours(value));
    Ok(serde_json::to_string(&fields)?.replace(['\n', '\r'], " "))
}

/// The `filter_path` that cuts a bulk response down to what `outcomes` reads.
pub const RESPONSE_FIELDS: &str = "items.*.status,items.*.error.type,items.*.error.reason";

#[derive(Deserialize)]
struct Response {
    items: Vec<Action>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    Index(Item),
    Delete(Item),
}

#[derive(Deserialize)]
struct Item {
    status: u16,
    error: Option<Cause>,
}

#[derive(Deserialize)]
struct Cause {
    r#type: String,
    reason: Option<String>,
}

/// Reads each document's outcome from a bulk response. Returns `None` if the index is missing.
pub fn outcomes(response: &[u8], sent: usize) -> Result<Option<Vec<Written>>> {
    let items = serde_json::from_slice::<Response>(response)?.items;
    ensure!(items.len() == sent, "the index answered for {} of {sent} documents", items.len());
    let outcome = |(Action::Index(item) | Action::Delete(item))| {
        let Some(cause) = item.error else { return Some(Written::Done) };
        let text = format!("{}: {}", cause.r#type, cause.reason.unwrap_or_default());
        match item.status {
            404 => None,
            409 => Some(Written::Done),
            // A closed index answers 400 too, but that is no fault of the document's.
            400 | 413 if cause.r#type != "index_closed_exception" => Some(Written::Refused(text)),
            _ => Some(Written::Busy(text)),
        }
    };
    Ok(items.into_iter().map(outcome).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_item_has_its_own_outcome() {
        let item = |status: u16, kind: &str| {
            format!(r#"{{"index":{{"status":{status},"error":{{"type":"{kind}","reason":"r"}}}}}}"#)
        };
        let read = |items: &[String]| {
            outcomes(format!(r#"{{"items":[{}]}}"#, items.join(",")).as_bytes(), items.len()).unwrap()
        };
        let items = [
            r#"{"delete":{"status":404}}"#.to_owned(),
            item(409, "a"),
            item(400, "b"),
            item(429, "c"),
            item(403, "d"),
            item(400, "index_closed_exception"),
        ];
        let busy = |text: &str| Written::Busy(text.to_owned());
        let expected = [
            Written::Done,
            Written::Done,
            Written::Refused("b: r".to_owned()),
            busy("c: r"),
            busy("d: r"),
            busy("index_closed_exception: r"),
        ];
        assert_eq!(read(&items).unwrap(), expected);
        assert_eq!(read(&[item(404, "index_not_found_exception")]), None);
        assert!(outcomes(br#"{"items":[]}"#, 1).is_err());
    }
}
