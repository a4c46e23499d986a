//! Finds a table's separator and header, and what its columns mean.

use std::cmp::Reverse;
use std::collections::HashMap;

use anyhow::{bail, ensure};
use fonds_model::native::FIELDS;

use super::cells::folded;
use super::mapping::Mapping;
use super::rows::{Row, Rows};

const SEPARATORS: [u8; 4] = *b",\t;|";
/// A title and notes may stand above the header.
const ROWS_SEARCHED: usize = 30;

/// How a table's columns become a record's fields.
#[derive(Clone, Copy)]
pub enum Kind<'a> {
    Mapped(&'a Mapping),
    Atom,
    /// The columns have Fonds's own field names.
    Named,
}

/// A table's separator and header, and the kind of table that they show it to be.
pub struct Layout<'a> {
    pub kind: Kind<'a>,
    pub separator: u8,
    /// The header's line number, or 0 if there is no header.
    pub header_line: u64,
    pub names: Vec<String>,
    /// Each column's position, by its folded name.
    pub positions: HashMap<String, usize>,
}

impl<'a> Layout<'a> {
    pub fn find(head: &[u8], file_name: &str, mappings: &'a [Mapping]) -> anyhow::Result<Self> {
        ensure!(!head.contains(&0), "the file is not text, or is UTF-16 with no byte-order mark; save it as UTF-8");
        let mut rows = Vec::new();
        for separator in SEPARATORS {
            let mut reader = Rows::new(head, separator);
            let first = std::iter::from_fn(|| reader.next_row().ok().flatten()).take(ROWS_SEARCHED);
            rows.extend(first.map(|row| (separator, row)));
        }
        let table = Mapping::for_file(mappings, file_name);
        let candidates: Vec<&Mapping> = match table {
            Some(mapping) => vec![mapping],
            None => mappings.iter().filter(|mapping| mapping.table.is_none()).collect(),
        };
        let headers = || rows.iter().map(|(separator, row)| Self::new(Kind::Named, *separator, row.line, &row.cells));
        let mapped = candidates.iter().find_map(|&mapping| {
            let header = headers().find(|header| header.missing(mapping).is_empty())?;
            Some(Self { kind: Kind::Mapped(mapping), ..header })
        });
        let headless = || {
            let mapping = table.filter(|mapping| !mapping.columns.is_empty())?;
            let firsts = SEPARATORS.iter().filter_map(|separator| rows.iter().find(|(of, _)| of == separator));
            let (separator, _) = firsts.min_by_key(|(_, row)| row.cells.len().abs_diff(mapping.columns.len() + 1))?;
            Some(Self::new(Kind::Mapped(mapping), *separator, 0, &mapping.columns))
        };
        // If a mapping nearly fits, do not fall back on the known column names, which could publish other columns.
        let is_near = |header: &Self| {
            candidates.iter().any(|mapping| header.missing(mapping).len() * 2 < mapping.used_columns().len())
        };
        let known = || {
            let plausible = headers().filter(|header| header.known_names() > 0);
            let header = plausible.min_by_key(|header| Reverse(header.known_names()))?;
            let kind = if header.is_atom() { Kind::Atom } else { Kind::Named };
            (table.is_none() && !is_near(&header)).then_some(Self { kind, ..header })
        };
        match mapped.or_else(headless).or_else(known) {
            Some(layout) => layout.checked(),
            None => bail!(no_header(headers().min_by_key(|header| Reverse(header.positions.len())), &candidates)),
        }
    }

    fn new(kind: Kind<'a>, separator: u8, header_line: u64, names: &[String]) -> Self {
        let named = names.iter().enumerate().rev().map(|(position, name)| (folded(name), position));
        let positions = named.filter(|(name, _)| !name.is_empty()).collect();
        let end = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        Self { kind, separator, header_line, names: names[..end].to_vec(), positions }
    }

    pub fn has(&self, folded_name: &str) -> bool {
        self.positions.contains_key(folded_name)
    }

    fn is_atom(&self) -> bool {
        // A sheet with both `id` and a former system's `legacy_id` is not AtoM's.
        self.has("legacyid") && !self.has("id") && (self.has("parentid") || self.has("levelofdescription"))
    }

    /// How much this row looks like a header that needs no mapping.
    fn known_names(&self) -> usize {
        // With the wrong separator a whole row is one cell, and `i,d` would fold to `id`.
        let is_whole =
            |name: &str| self.positions.get(name).is_some_and(|&at| !self.names[at].contains([',', ';', '\t', '|']));
        let known = FIELDS.iter().chain(&["legacyid", "parentid"]).filter(|name| is_whole(name));
        if is_whole("id") || self.is_atom() { known.count() } else { 0 }
    }

    fn missing(&self, mapping: &'a Mapping) -> Vec<&'a str> {
        mapping.used_columns().into_iter().filter(|name| !self.has(&folded(name))).collect()
    }

    fn checked(self) -> anyhow::Result<Self> {
        let used: Vec<String> = match self.kind {
            Kind::Mapped(mapping) => mapping.used_columns().into_iter().map(folded).collect(),
            _ => FIELDS.iter().filter(|field| !["links", "cites"].contains(field)).map(|&field| field.into()).collect(),
        };
        for (position, name) in self.names.iter().enumerate() {
            let key = folded(name);
            let is_repeat = used.contains(&key) && self.positions[&key] != position;
            ensure!(!is_repeat, "line {}: two columns are named {name:?}; rename or remove one", self.header_line);
        }
        Ok(self)
    }

    /// Whether a row is the header, stands above it, or repeats it where files were joined.
    pub fn is_heading(&self, row: &Row) -> bool {
        let is_name = |(cell, name): (&String, &String)| cell.trim_start_matches('\u{feff}') == name;
        let is_repeat = row.cells.len() >= self.names.len() && row.cells.iter().zip(&self.names).all(is_name);
        row.line <= self.header_line || is_repeat
    }
}

fn no_header(widest: Option<Layout>, mappings: &[&Mapping]) -> String {
    let Some(header) = widest.filter(|header| header.positions.len() > 1) else {
        return "the file is not JSON, XML, MARC or a table with an `id` column; export it as one of those".to_owned();
    };
    let line = header.header_line;
    let nearest =
        mappings.iter().map(|&mapping| (header.missing(mapping), mapping)).min_by_key(|(missing, _)| missing.len());
    match nearest {
        Some((missing, mapping)) if mapping.table.is_some() || missing.len() < mapping.used_columns().len() => format!(
            "line {line}: the [[tables]] mapping needs columns that the file lacks: {}; mend their names, \
             or list `columns` if the file has no header",
            missing.join(", ")
        ),
        _ => format!(
            "line {line}: no column is named `id` (the row has: {:.300}); rename one, or add a [[tables]] mapping \
             to the configuration, such as id = {:?}. A mapping with `table` applies only in that table's folder",
            header.names.join(", "),
            header.names[usize::from(folded(&header.names[0]) == "op")]
        ),
    }
}
