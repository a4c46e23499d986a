//! CSV and TSV: with Fonds's field names, as AtoM exports them, or with the user's mapping. DMS writes any of these.

mod atom;
mod cells;
mod dms;
mod empty_status;
mod layout;
mod mapping;
mod named;
mod rows;
mod value;

use encoding_rs::Encoding;
use fonds_model::Status;
use fonds_model::collision::IdKind;
use fonds_model::native::Fault;
use serde::Deserialize;

use crate::draft::Draft;
use crate::input::Input;
use crate::{Emit, Item, Origin, rules};
use cells::Cells;
use layout::{Kind, Layout};
use rows::{End, Row, Rows};

pub use atom::is_atom_draft;
pub use dms::is_full_load;
pub use mapping::Mapping;

/// The `[csv]` section of the configuration file.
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

pub fn read(input: Input, origin: Origin, settings: &crate::Settings, emit: Emit) -> anyhow::Result<()> {
    let input = input.decoded(settings.csv.encoding.map(|charset| charset.0))?;
    let layout = Layout::find(&input.head, origin.name, &settings.tables)?;
    let dms = dms::File::recognise(origin.name, &layout);
    let columns = named::Columns::new(&layout.names, &settings.csv, dms.is_some());
    if let (Kind::Named, Some(fault)) = (layout.kind, columns.left_out()) {
        emit(Item::Bad { line: layout.header_line, fault, text: String::new() })?;
    }
    let is_atom = matches!(layout.kind, Kind::Atom);
    let table = Table { layout, dms, columns, source: origin.source };
    let mut rows = Rows::new(input.buffered(), table.layout.separator);
    let item = |(line, mut draft): (u64, Draft)| {
        if draft.status != Status::Deleted {
            rules::apply(settings, &mut draft);
        }
        draft.item(line, None)
    };
    // Each record is held until the next row is read, because in AtoM's export that row may be its translation.
    let mut held: Option<(u64, Draft)> = None;
    let (mut number, mut has_warned, mut has_short_rows) = (0, false, false);
    while let Some(mut row) = rows.next_row()? {
        if table.layout.is_heading(&row) && row.end != End::Quotation {
            continue;
        }
        number += 1;
        // Some programs leave out a row's last empty cells, but then they do so in other rows too.
        let is_short = row.cells.len() < table.layout.names.len();
        if is_short && row.end == End::File && number > 1 && !has_short_rows {
            let cause =
                "the file ends before this row's last cell; if it is cut short, copy it again, or else end the line";
            row.fault.get_or_insert_with(|| Fault::new(cause));
        }
        has_short_rows |= is_short;
        let outcome = table.draft(&mut row, number);
        let is_translation_of = |original: &Draft| is_atom && outcome.as_ref().is_ok_and(|new| new.id == original.id);
        held.take_if(|(_, draft)| !is_translation_of(draft)).map(item).map_or(Ok(()), &mut *emit)?;
        match (outcome, &mut held) {
            (Err(reject), _) => emit(reject)?,
            (Ok(translation), Some((_, original))) => atom::add_translation(original, translation),
            (Ok(mut draft), None) => {
                let cells = Cells { positions: &table.layout.positions, cells: &row.cells };
                let warning = empty_status::hide(&mut draft, cells, table.layout.kind, table.dms.is_some());
                if let Some(fault) = warning.filter(|_| !has_warned) {
                    has_warned = true;
                    emit(Item::Bad { line: row.line, fault, text: String::new() })?;
                }
                held = Some((row.line, draft));
            }
        }
    }
    held.map(item).map_or(Ok(()), emit)
}

/// What is known of a table once its header is read.
struct Table<'a> {
    layout: Layout<'a>,
    dms: Option<dms::File>,
    columns: named::Columns,
    source: Option<&'a str>,
}

impl Table<'_> {
    /// The record in the table's `number`th row, or its reject.
    fn draft(&self, row: &mut Row, number: u64) -> Result<Draft, Item> {
        let aligned = align(row, &self.layout, self.dms.as_ref());
        let is_deletion = aligned.map_err(|fault| {
            // A reject with no text would count only as a warning.
            let text =
                if row.cells.iter().all(String::is_empty) { "an empty row".to_owned() } else { row.cells.join(",") };
            Item::excerpt(row.line, fault, text.as_bytes())
        })?;
        let cells = Cells { positions: &self.layout.positions, cells: &row.cells };
        let mut draft = Draft::default();
        let outcome = match self.layout.kind {
            Kind::Mapped(mapping) => mapping.fill(&mut draft, cells, self.source),
            Kind::Atom => atom::fill(&mut draft, cells, self.source, number),
            Kind::Named => self.columns.fill(&mut draft, cells, self.source),
        };
        match &self.dms {
            Some(dms) => dms.rank(&mut draft),
            None => draft.id_kind = IdKind::Row,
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
    let advice = "quote any cell that holds the separator, or name every column";
    let misaligned = || Fault::new(format!("the row has {cells} cells for {columns} columns; {advice}"));
    is_aligned.then_some(is_deletion).ok_or_else(misaligned)
}
