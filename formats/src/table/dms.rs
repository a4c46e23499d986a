//! What AWS DMS adds to a table: an operation on each row, and an order among its files.

use chrono::NaiveDateTime;
use fonds_rules::native::Fault;
use fonds_rules::time;
use serde::Deserialize;

use super::layout::{Kind, Layout};
use crate::draft::Draft;

/// When the latest full load began, in milliseconds.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct LoadTime(i64);

impl TryFrom<String> for LoadTime {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let time = time::parse(&text).map(|micros| Self(micros / 1000));
        time.ok_or_else(|| format!("{text:?} is not a time; write it like \"2024-02-01T09:30:00Z\""))
    }
}

pub enum File {
    Load {
        version: i64,
    },
    /// `written` is the time in its name, in milliseconds.
    Changes {
        written: Option<i64>,
    },
}

fn stem(file_name: &str) -> &str {
    file_name.rsplit(['/', '\\']).next().and_then(|name| name.split('.').next()).unwrap_or_default()
}

/// Whether DMS gives this name to a file of a table's full load.
pub fn is_full_load(file_name: &str) -> bool {
    let counter = stem(file_name).strip_prefix("LOAD").filter(|counter| counter.len() >= 5);
    counter.is_some_and(|counter| counter.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

impl File {
    pub fn recognise(file_name: &str, layout: &Layout) -> Option<Self> {
        if is_full_load(file_name) {
            let loaded_at = if let Kind::Mapped(mapping) = layout.kind { mapping.loaded_at } else { None };
            return Some(Self::Load { version: loaded_at.map_or(0, |time| time.0) });
        }
        let written =
            stem(file_name).get(..18).and_then(|time| NaiveDateTime::parse_from_str(time, "%Y%m%d-%H%M%S%3f").ok());
        let written = written.map(|time| time.and_utc().timestamp_millis());
        // DMS puts it first. Further right, in a file of another name, `Op` may be an opus number.
        let is_changes = written.is_some() || layout.positions.get("op") == Some(&0);
        is_changes.then_some(Self::Changes { written })
    }

    /// Lines the cells up with the columns. True if the row is a deletion.
    pub fn take_operation(&self, cells: &mut Vec<String>, layout: &Layout) -> Result<bool, Fault> {
        let is_load = matches!(self, Self::Load { .. });
        let operation = if let Some(&position) = layout.positions.get("op") {
            cells.get(position).cloned().unwrap_or_default()
        } else if layout.header_line > 0 {
            "I".to_owned()
        } else {
            let is_longer = |cells: &[String]| cells.len() > layout.names.len();
            let has_operation = !is_load || (is_longer(cells) && cells[0] == "I");
            let operation = if has_operation { cells.remove(0) } else { String::new() };
            // The column that TimestampColumnName adds.
            if is_longer(cells) && time::parse(&cells[0]).is_some() {
                cells.remove(0);
            }
            operation
        };
        match operation.to_ascii_uppercase().as_str() {
            "D" => Ok(true),
            "I" | "U" => Ok(false),
            "" if is_load => Ok(false),
            other => Err(Fault::in_field("Op", format!("{other:.40?} is not I, U or D; check the file's columns"))),
        }
    }

    /// Ranks a row by its file, and so within a file by its line. A load's own timestamps are those of its
    /// transfer, later than the changes made while it ran, so they are not used.
    pub fn rank(&self, draft: &mut Draft) {
        match *self {
            Self::Load { version } | Self::Changes { written: Some(version) } => {
                draft.version = Some(version);
                draft.modified.clear();
            }
            Self::Changes { written: None } => draft.version = Some(1),
        }
    }
}
