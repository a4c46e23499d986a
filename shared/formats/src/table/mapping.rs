//! The user's mapping from a table's columns to a record's fields. Only the columns that it names are published.

use std::collections::BTreeMap;

use fonds_model::native::Fault;
use fonds_model::{Status, time};
use serde::Deserialize;

use super::cells::{Cells, SIMPLE_FIELDS, check_id, parent_id, set_field};
use super::value::{Template, Value};
use crate::draft::{Datum, Draft, qualified};

const DEFAULT_SOURCE: &str = "csv";

/// One `[[tables]]` entry of the configuration file.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mapping {
    /// The folder or file that holds the table. With none, the mapping fits any file that has its columns.
    pub table: Option<String>,
    source: Option<String>,
    /// The columns' names, for files with no header.
    #[serde(default)]
    pub columns: Vec<String>,
    pub loaded_at: Option<LoadTime>,
    id: Template,
    parent: Option<Template>,
    supplement_of: Option<Owner>,
    status: Option<Value>,
    title: Option<Value>,
    #[serde(rename = "type")]
    kind: Option<Value>,
    path: Option<Value>,
    order: Option<Value>,
    modified: Option<Value>,
    version: Option<Value>,
    #[serde(default)]
    links: Value,
    #[serde(default)]
    cites: Value,
    #[serde(default)]
    data: BTreeMap<String, Value>,
}

/// The row that a child table's row belongs to.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Owner {
    table: Option<String>,
    column: Template,
}

/// When the latest full load began, in milliseconds.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct LoadTime(pub i64);

impl TryFrom<String> for LoadTime {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let time = time::parse(&text).map(|micros| Self(micros / 1000));
        time.ok_or_else(|| format!("{text:?} is not a time; write it like \"2024-02-01T09:30:00Z\""))
    }
}

impl Mapping {
    /// The mapping whose `table` is the file's own name or the nearest folder's.
    pub fn for_file<'a>(mappings: &'a [Self], file_name: &str) -> Option<&'a Self> {
        let mut parts = file_name.rsplit(['/', '\\']);
        let stem = parts.next().and_then(|name| name.split('.').next());
        stem.into_iter().chain(parts).find_map(|part| {
            mappings.iter().find(|mapping| mapping.table.as_ref().is_some_and(|table| table.eq_ignore_ascii_case(part)))
        })
    }

    fn simple_fields(&self) -> impl Iterator<Item = (&'static str, &Value)> {
        let values = [&self.status, &self.title, &self.kind, &self.path, &self.order, &self.modified, &self.version];
        SIMPLE_FIELDS.into_iter().zip(values).filter_map(|(field, value)| Some((field, value.as_ref()?)))
    }

    pub fn used_columns(&self) -> Vec<&str> {
        let owner = self.supplement_of.iter().map(|owner| &owner.column);
        let keys = [&self.id].into_iter().chain(&self.parent).chain(owner);
        let lists = [&self.links, &self.cites].into_iter().chain(self.data.values());
        let values = self.simple_fields().map(|(_, value)| value).chain(lists);
        let mut names: Vec<&str> = keys.flat_map(Template::columns).chain(values.flat_map(Value::columns)).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    pub(super) fn lacks_status(&self, cells: Cells) -> bool {
        self.status.as_ref().is_some_and(|status| status.has_unmapped_blank(cells))
    }

    pub(super) fn fill(&self, draft: &mut Draft, cells: Cells, source: Option<&str>) -> Result<(), Fault> {
        let source = source.or(self.source.as_deref()).unwrap_or(DEFAULT_SOURCE);
        // Each table of a database numbers its rows from 1, so an id includes the table's name.
        let name = |table: &Option<String>, key: &str| match table {
            Some(table) => qualified(source, &qualified(&table.to_lowercase(), key)),
            None => qualified(source, key),
        };
        let key = self.id.key(cells);
        (draft.id, draft.source) = (name(&self.table, &key), source.to_owned());
        // Every field is read before a fault is returned, so that the reject is whole once mended.
        let mut faults = Vec::new();
        let mut texts = |field, value: &Value| {
            value.texts(cells, matches!(field, "links" | "cites")).unwrap_or_else(|cause| {
                faults.push(Fault::in_field(field, cause));
                Vec::new()
            })
        };
        let first_text = |(field, value)| (field, texts(field, value).into_iter().next().unwrap_or_default());
        let simple: Vec<_> = self.simple_fields().map(first_text).collect();
        (draft.links, draft.cites) = (texts("links", &self.links), texts("cites", &self.cites));
        if let Some(parent) = &self.parent {
            draft.parent = name(&self.table, parent_id(&parent.key(cells), &key));
        }
        for (key, value) in &self.data {
            let mut texts = texts(key, value);
            // The merge appends only to lists, and a work has many supplements.
            let is_list = !texts.is_empty() && (value.is_list() || self.supplement_of.is_some());
            let datum = if is_list { Some(Datum::List(texts)) } else { texts.pop().map(Datum::Text) };
            draft.data.extend(datum.map(|datum| (key.clone(), datum)));
        }
        faults.extend(simple.into_iter().filter_map(|(field, text)| set_field(draft, field, text).err()));
        if !faults.is_empty() {
            // So that it is not published if it is loaded unmended.
            draft.status = Status::Suppressed;
        }
        if let Some(owner) = &self.supplement_of {
            let owner = name(&owner.table, &owner.column.key(cells));
            draft.links.splice(..0, Some(owner).filter(|owner| !owner.is_empty()));
            // A suppressed item would hide the work that it belongs to.
            let is_shown = matches!(draft.status, Status::Visible | Status::Supplement);
            draft.status = if is_shown { Status::Supplement } else { Status::Deleted };
        }
        faults.into_iter().next().map_or_else(|| check_id(&key, draft), Err)
    }
}
