//! Encodes a request to the index's bulk API, and reads each document's outcome from the response.

use std::io::Write;

use anyhow::{Result, ensure};
use fonds_model::json::{self, Text};
use fonds_model::search::{Facet, SearchFields, TextField};
use fonds_model::{BuiltDocument, DocumentStatus, Map};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use strum::{EnumCount, VariantArray};

use super::mapping::{HELPER, OWN_FACETS};
use crate::{Schema, Written, order_text};

/// The top-level fields of a document, in their order.
type Fields<'a> = Map<Text<'a>, &'a RawValue>;

/// A document as the cluster stores it.
#[derive(Serialize)]
struct Source<'a> {
    #[serde(flatten)]
    document: Fields<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    helper: Option<Value>,
}

/// What the cluster searches, filters and sorts a visible work by, besides its document's own fields.
fn helper(built: &BuiltDocument, schema: &Schema) -> Result<Value> {
    let mut helper = json!({});
    if schema.has_search_fields {
        let work = SearchFields::of(built, &schema.own_facets)?;
        helper = json!({"sort_title": work.sort_title, "title_length": work.title_length});
        for (field, text) in TextField::VARIANTS
            .iter()
            .zip(work.texts)
            .filter(|(field, text)| !text.is_empty() || **field == TextField::Text)
        {
            helper[<&str>::from(field)] = text.into();
        }
        for ((name, values), at) in
            schema.facets().zip(work.facets).zip(0..).filter(|((_, values), _)| !values.is_empty())
        {
            (if at < Facet::COUNT { &mut helper } else { &mut helper[OWN_FACETS] })[name] = values.into();
        }
        let (from, to) = work.years.unzip();
        let others = [
            ("identifier", (!work.identifiers.is_empty()).then(|| work.identifiers.into())),
            ("collection_id", work.collection_id.map(Value::from)),
            ("has_children", work.has_children.then(|| true.into())),
            ("year_from", from.map(Value::from)),
            ("year_to", to.map(Value::from)),
        ];
        others.into_iter().for_each(|(name, value)| value.into_iter().for_each(|value| helper[name] = value));
    } else {
        helper["text"] = built.data_words()?.into();
    }
    if let Some((parent, key)) = &built.place {
        (helper["parent"], helper["order"]) = (parent.as_str().into(), order_text(key).into());
    }
    Ok(helper)
}

/// Encodes the body of a bulk request that writes or removes these documents, each with this external version.
pub fn bulk_lines(schema: &Schema, version: u64, documents: &[BuiltDocument]) -> Result<Vec<u8>> {
    let mut body = Vec::with_capacity(documents.iter().map(|built| built.json.len() + built.data().len() + 128).sum());
    for built in documents {
        let (action, id) = (if built.status.is_some() { "index" } else { "delete" }, serde_json::to_string(&built.id)?);
        writeln!(body, r#"{{"{action}":{{"_id":{id},"version":{version},"version_type":"external"}}}}"#)?;
        if built.status.is_some() {
            let helper = (built.status == Some(DocumentStatus::Visible)).then(|| helper(built, schema)).transpose()?;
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
