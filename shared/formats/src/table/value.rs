//! How a mapping makes a field's values from a row's cells.

use std::collections::BTreeMap;

use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::cells::{Cells, folded};

/// What a mapping gives for one field: a column or a constant, or a list of those.
#[derive(Clone, Debug, Default)]
pub struct Value(Vec<Part>);

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Part {
    column: Template,
    /// The same text for every row.
    text: String,
    split: Option<String>,
    values: BTreeMap<String, String>,
}

/// A column's name, or text with names in braces.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "String")]
pub struct Template {
    columns: Vec<Column>,
    end: String,
}

#[derive(Clone, Debug)]
struct Column {
    before: String,
    name: String,
    folded: String,
}

impl TryFrom<String> for Template {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let braced = if text.contains(['{', '}']) { text.clone() } else { format!("{{{text}}}") };
        let mistake =
            || format!("{text:?} is not a column's name, or text with names in braces like \"isbn:{{ISBN}}\"");
        let mut columns = Vec::new();
        let mut rest = braced.as_str();
        while let Some((before, after)) = rest.split_once('{') {
            let (name, after) =
                after.split_once('}').filter(|(name, _)| !folded(name).is_empty()).ok_or_else(mistake)?;
            columns.push(Column { before: before.to_owned(), name: name.to_owned(), folded: folded(name) });
            rest = after;
        }
        if rest.contains('}') { Err(mistake()) } else { Ok(Self { columns, end: rest.to_owned() }) }
    }
}

impl Template {
    pub fn columns(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| column.name.as_str())
    }

    fn cells<'a>(&self, cells: Cells<'a>) -> Vec<&'a str> {
        self.columns.iter().map(|column| cells.get(&column.folded)).collect()
    }

    /// The template with `values` in its braces, or empty text if all of them are empty.
    fn filled(&self, values: &[&str]) -> String {
        if values.iter().all(|value| value.is_empty()) {
            return String::new();
        }
        let parts = self.columns.iter().zip(values).flat_map(|(column, value)| [&column.before, *value]);
        parts.chain([self.end.as_str()]).collect::<String>().trim().to_owned()
    }

    /// The template filled in as an id or link. It is empty if any cell is, because part of a key identifies nothing.
    pub fn key(&self, cells: Cells) -> String {
        let values = self.cells(cells);
        if values.contains(&"") { String::new() } else { self.filled(&values) }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let parts = match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::Array(parts) => parts,
            part => vec![part],
        };
        let part = |part: serde_json::Value| {
            let part = if part.is_object() { part } else { serde_json::json!({ "column": part }) };
            let part = Part::deserialize(part).map_err(D::Error::custom)?;
            if part.column.columns.is_empty() == part.text.is_empty() {
                return Err(D::Error::custom("give either `column` or `text`"));
            }
            if part.split.as_ref().is_some_and(|split| split.is_empty() || part.column.columns.len() != 1) {
                return Err(D::Error::custom("`split` needs a separator and exactly one column"));
            }
            Ok(part)
        };
        parts.into_iter().map(part).collect::<Result<_, _>>().map(Self)
    }
}

impl Value {
    pub fn columns(&self) -> impl Iterator<Item = &str> {
        self.0.iter().flat_map(|part| part.column.columns())
    }

    pub fn is_list(&self) -> bool {
        self.0.len() > 1 || self.0.iter().any(|part| part.split.is_some())
    }

    /// Whether a column is empty, and neither its `values` nor a constant says what that means.
    pub fn has_unmapped_blank(&self, cells: Cells) -> bool {
        let is_blank = |part: &Part| part.column.cells(cells).iter().all(|cell| cell.is_empty());
        self.0.iter().all(|part| part.text.is_empty())
            && self.0.iter().any(|part| is_blank(part) && !part.values.contains_key(""))
    }

    /// The row's values that are not empty. With `is_name`, as for links, a value needs all of its cells.
    pub fn texts(&self, cells: Cells, is_name: bool) -> Result<Vec<String>, String> {
        let made = self.0.iter().flat_map(|part| part.texts(cells, is_name).into_iter().map(move |text| (part, text)));
        made.map(|(part, text)| part.translated(text)).filter(|text| text.as_deref() != Ok("")).collect()
    }
}

impl Part {
    /// What the part makes of a row, before its `values` are applied.
    fn texts(&self, cells: Cells, is_name: bool) -> Vec<String> {
        let values = self.column.cells(cells);
        match &self.split {
            _ if values.is_empty() => vec![self.text.clone()],
            Some(split) => values[0].split(split).map(|value| self.column.filled(&[value.trim()])).collect(),
            None if is_name => vec![self.column.key(cells)],
            None => vec![self.column.filled(&values)],
        }
    }

    fn translated(&self, text: String) -> Result<String, String> {
        match self.values.iter().find(|(from, _)| from.eq_ignore_ascii_case(&text)) {
            Some((_, to)) => Ok(to.clone()),
            None if self.values.is_empty() || text.is_empty() => Ok(text),
            None => Err(format!("{text:?} is not among the mapping's `values`; add it there")),
        }
    }
}
