//! Looks up a row's cells by column name, and copies them into a draft. Every kind of table uses these.

use std::collections::HashMap;

use fonds_model::Status;
use fonds_model::native::Fault;

use crate::draft::{Draft, whole_number};

/// A column's name without its letter case, blanks and punctuation.
pub fn folded(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// One row's cells, by the names of their columns.
#[derive(Clone, Copy)]
pub struct Cells<'a> {
    pub positions: &'a HashMap<String, usize>,
    pub cells: &'a [String],
}

impl<'a> Cells<'a> {
    /// Empty if the file lacks the column.
    pub fn get(&self, folded_name: &str) -> &'a str {
        self.positions.get(folded_name).map_or("", |&position| self.at(position))
    }

    pub fn at(&self, position: usize) -> &'a str {
        self.cells.get(position).map_or("", String::as_str)
    }
}

/// Refuses what a spreadsheet leaves in an id column, such as 9.78014E+12, which would make many ids one.
pub fn check_id(id: &str, draft: &Draft) -> Result<(), Fault> {
    let cause = if id.is_empty() {
        "missing; every row needs one".to_owned()
    } else if draft.title.is_empty() && ["total", "totals", "grandtotal", "sum"].contains(&folded(id).as_str()) {
        format!("{id:?} with no title looks like a row of totals; remove it")
    } else if id.contains("E+") && id.replace(',', ".").parse::<f64>().is_ok() {
        format!("a spreadsheet has rounded it to {id}; format the column as text and export it again")
    } else {
        return Ok(());
    };
    Err(Fault::in_field("id", cause))
}

/// Sets `status`, `version` or another field that is one piece of text.
pub fn set_field(draft: &mut Draft, field: &str, text: String) -> Result<(), Fault> {
    match field {
        _ if text.is_empty() => {}
        "status" => {
            let status = Status::ALL.into_iter().find(|status| status.name().eq_ignore_ascii_case(&text));
            // So that the reject stays hidden if it is loaded unmended.
            draft.status = status.unwrap_or(Status::Suppressed);
            let cause = || format!("{text:?} is not one of visible, supplement, suppressed or deleted");
            status.ok_or_else(|| Fault::in_field(field, cause()))?;
        }
        "version" => draft.set_version(&text)?,
        "modified" => draft.modified = text,
        "title" => draft.title = text,
        "type" => draft.kind = text,
        "path" => draft.path = text,
        "order" => draft.order = whole_number(&text).to_owned(),
        _ => unreachable!("{field} is not in SIMPLE_FIELDS"),
    }
    Ok(())
}

pub const SIMPLE_FIELDS: [&str; 7] = ["status", "title", "type", "path", "order", "modified", "version"];

/// The id in a `parent` cell, spelled like the row's own.
pub fn parent_id<'a>(parent: &'a str, own_id: &str) -> &'a str {
    if own_id.contains('.') { parent } else { whole_number(parent) }
}
