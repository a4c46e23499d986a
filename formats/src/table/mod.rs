//! CSV and TSV: with Fonds's field names, as AtoM exports them, or with the user's mapping. DMS writes any of these.

mod atom;
mod dms;
mod empty_status;
mod layout;
mod mapping;
mod named;
mod rows;
mod value;

use encoding_rs::Encoding;
use fonds_rules::native::Fault;
use fonds_rules::record::Status;
use serde::Deserialize;

use crate::draft::{Draft, whole_number};
use crate::input::Input;
use crate::{Emit, Item, Origin, links};
pub use atom::is_atom_draft;
pub use dms::is_full_load;
use layout::{Kind, Layout};
pub use mapping::Mapping;
use rows::{Row, Rows};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    encoding: Option<Charset>,
    /// Columns to publish, and to leave out without a report, in files with Fonds's field names.
    publish: Vec<String>,
    ignore: Vec<String>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
struct Charset(&'static Encoding);

impl TryFrom<String> for Charset {
    type Error = String;

    fn try_from(label: String) -> Result<Self, String> {
        let encoding = Encoding::for_label_no_replacement(label.as_bytes());
        encoding.map(Self).ok_or_else(|| format!("{label:?} is not a known encoding; write one like \"windows-1252\""))
    }
}

/// A column's name without its letter case, blanks and punctuation.
fn folded(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// One row's cells, by the names of their columns.
#[derive(Clone, Copy)]
struct Cells<'a> {
    layout: &'a Layout<'a>,
    cells: &'a [String],
}

impl<'a> Cells<'a> {
    /// Empty if the file lacks the column.
    fn get(&self, folded_name: &str) -> &'a str {
        self.layout.positions.get(folded_name).map_or("", |&position| self.at(position))
    }

    fn at(&self, position: usize) -> &'a str {
        self.cells.get(position).map_or("", String::as_str)
    }
}

pub fn read(input: Input, origin: Origin, settings: &crate::Settings, emit: Emit) -> anyhow::Result<()> {
    let input = input.decoded(settings.csv.encoding.map(|charset| charset.0))?;
    let layout = Layout::find(input.head(), origin.name, &settings.tables)?;
    let dms = dms::File::recognise(origin.name, &layout);
    let columns = named::Columns::new(&layout, &settings.csv, dms.is_some());
    if let (Kind::Named, Some(fault)) = (layout.kind, columns.left_out()) {
        emit(Item::Bad { line: layout.header_line, fault, text: String::new() })?;
    }
    let table = Table { layout, dms, columns, source: origin.source };
    let mut rows = Rows::new(input.buffered(), table.layout.separator);
    let item = |(line, mut draft): (u64, Draft)| {
        if draft.status != Status::Deleted {
            links::apply(&settings.links, &mut draft, None);
        }
        draft.item(line, None)
    };
    // Held until the next row, which may be its translation.
    let mut held: Option<(u64, Draft)> = None;
    let (mut number, mut has_warned) = (0, false);
    while let Some(mut row) = rows.next_row()? {
        if table.layout.is_heading(&row) {
            continue;
        }
        number += 1;
        match (table.draft(&mut row, number), &mut held) {
            (Ok(draft), Some((_, original))) if matches!(table.layout.kind, Kind::Atom) && original.id == draft.id => {
                atom::add_translation(original, draft);
            }
            (outcome, _) => {
                held.take().map(item).map_or(Ok(()), &mut *emit)?;
                match outcome {
                    Ok(mut draft) => {
                        let cells = Cells { layout: &table.layout, cells: &row.cells };
                        if let Some(fault) = empty_status::hide(&mut draft, cells, table.dms.is_some())
                            && !std::mem::replace(&mut has_warned, true)
                        {
                            emit(Item::Bad { line: row.line, fault, text: String::new() })?;
                        }
                        held = Some((row.line, draft));
                    }
                    Err(reject) => emit(reject)?,
                }
            }
        }
    }
    held.map(item).map_or(Ok(()), emit)
}

struct Table<'a> {
    layout: Layout<'a>,
    dms: Option<dms::File>,
    columns: named::Columns,
    source: Option<&'a str>,
}

impl Table<'_> {
    /// The record in the table's `number`th row, or its reject.
    fn draft(&self, row: &mut Row, number: u64) -> Result<Draft, Item> {
        let is_deletion = align(row, &self.layout, self.dms.as_ref()).map_err(|fault| row.rejected(fault))?;
        let cells = Cells { layout: &self.layout, cells: &row.cells };
        let mut draft = Draft::default();
        let outcome = match self.layout.kind {
            Kind::Mapped(mapping) => mapping.fill(&mut draft, cells, self.source),
            Kind::Atom => atom::fill(&mut draft, cells, self.source, number),
            Kind::Named => self.columns.fill(&mut draft, cells, self.source),
        };
        if let Some(dms) = &self.dms {
            dms.rank(&mut draft);
        }
        // A deletion needs nothing but its id.
        let draft = if is_deletion { draft.deleted() } else { draft };
        match outcome {
            Err(fault) if !is_deletion || draft.id.is_empty() => Err(draft.rejected(row.line, fault)),
            _ => Ok(draft),
        }
    }
}

/// Checks that a row's cells line up with the columns. True if it is a deletion from DMS.
fn align(row: &mut Row, layout: &Layout, dms: Option<&dms::File>) -> Result<bool, Fault> {
    if let Some(fault) = row.fault.take() {
        return Err(fault);
    }
    let is_deletion = dms.map_or(Ok(false), |dms| dms.take_operation(&mut row.cells, layout))?;
    if dms.is_some() || matches!(layout.kind, Kind::Atom) {
        row.cells.iter_mut().filter(|cell| *cell == "NULL").for_each(String::clear);
    }
    let (cells, columns) = (row.cells.len(), layout.names.len());
    // Spreadsheets drop or add empty cells at the end of a row. DMS never does: there a miscount shifts the cells.
    let is_aligned = row.cells.iter().skip(columns).all(String::is_empty)
        && (dms.is_none() || cells == columns || (cells > columns && layout.header_line > 0));
    if cells == 1 && columns > 2 {
        return Err(Fault::new(format!("the row has one cell for {columns} columns; remove it if it is only a note")));
    }
    if is_aligned {
        return Ok(is_deletion);
    }
    Err(Fault::new(format!(
        "the row has {cells} cells for {columns} columns; quote any cell that holds the separator, or name every column"
    )))
}

/// Refuses what a spreadsheet leaves in an id column, such as 9.78014E+12, which would make many ids one.
fn check_id(id: &str, draft: &Draft) -> Result<(), Fault> {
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
fn set_field(draft: &mut Draft, field: &str, text: String) -> Result<(), Fault> {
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

const SIMPLE_FIELDS: [&str; 7] = ["status", "title", "type", "path", "order", "modified", "version"];

/// The id in a `parent` cell, spelled like the row's own.
fn parent_id<'a>(parent: &'a str, own_id: &str) -> &'a str {
    if own_id.contains('.') { parent } else { whole_number(parent) }
}
