//! What AWS DMS adds to a table: an operation on each row, and an order among its files.

use chrono::NaiveDateTime;
use fonds_model::native::Fault;
use fonds_model::time;

use super::layout::{Kind, Layout};
use crate::draft::Draft;

/// A file that DMS wrote: either part of a table's full load, or a batch of later changes.
pub struct File {
    is_load: bool,
    /// The version of its rows: when the load began, or the time in the name of a file of changes, in milliseconds.
    version: Option<i64>,
}

fn stem(file_name: &str) -> &str {
    file_name.rsplit(['/', '\\']).next().and_then(|name| name.split('.').next()).unwrap_or_default()
}

/// Whether DMS gives this name to a file of a table's full load.
pub fn is_full_load(file_name: &str) -> bool {
    let stem = stem(file_name);
    // A parallel load from a database with no partitions puts a segment's number first: `SEGMENT1_LOAD00000001`.
    let after_segment = stem.strip_prefix("SEGMENT").map(|rest| rest.trim_start_matches(|c: char| c.is_ascii_digit()));
    let counter = after_segment.map_or(stem.strip_prefix("LOAD"), |rest| rest.strip_prefix("_LOAD"));
    let counter = counter.filter(|counter| counter.len() >= 5);
    counter.is_some_and(|counter| counter.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

impl File {
    pub fn recognise(file_name: &str, layout: &Layout) -> Option<Self> {
        if is_full_load(file_name) {
            let loaded_at = if let Kind::Mapped(mapping) = layout.kind { mapping.loaded_at } else { None };
            return Some(Self { is_load: true, version: Some(loaded_at.map_or(0, |time| time.0)) });
        }
        let parse = |time| NaiveDateTime::parse_from_str(time, "%Y%m%d-%H%M%S%3f").ok();
        let written = stem(file_name).get(..18).and_then(parse).map(|time| time.and_utc().timestamp_millis());
        // DMS puts `Op` first. Further right, in a file that is not named like DMS's, it may be an opus number.
        let is_changes = written.is_some() || layout.positions.get("op") == Some(&0);
        is_changes.then_some(Self { is_load: false, version: written })
    }

    /// Lines the cells up with the columns. True if the row is a deletion.
    pub fn take_operation(&self, cells: &mut Vec<String>, layout: &Layout) -> Result<bool, Fault> {
        let operation = if let Some(&position) = layout.positions.get("op") {
            cells.get(position).cloned().unwrap_or_default()
        } else if layout.header_line > 0 {
            "I".to_owned()
        } else {
            let is_longer = |cells: &[String]| cells.len() > layout.names.len();
            let has_operation = if self.is_load {
                is_longer(cells) && cells[0] == "I"
            } else {
                // With CdcInsertsOnly, changes have no operation. A short row that starts with one is not taken for
                // such a row, or a deletion would be loaded as a record.
                ["I", "U", "D"].iter().any(|operation| operation.eq_ignore_ascii_case(&cells[0]))
                    || (is_longer(cells) && time::parse(&cells[0]).is_none())
            };
            let operation = if has_operation { cells.remove(0) } else { "I".to_owned() };
            // The column that TimestampColumnName adds.
            if is_longer(cells) && time::parse(&cells[0]).is_some() {
                cells.remove(0);
            }
            operation
        };
        match operation.to_ascii_uppercase().as_str() {
            "D" => Ok(true),
            "I" | "U" => Ok(false),
            "" if self.is_load => Ok(false),
            other => Err(Fault::in_field("Op", format!("{other:.40?} is not I, U or D; check the file's columns"))),
        }
    }

    /// Gives a row its file's version, so that rows rank by file and then by line. A load's own timestamps are not
    /// used: they record the transfer, so they are later than the changes made while it ran.
    pub fn rank(&self, draft: &mut Draft) {
        draft.version = self.version.or(Some(1));
        if self.version.is_some() {
            draft.modified.clear();
        }
    }
}
