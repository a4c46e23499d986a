//! The lines of a backup, as `docs/formats.md` describes them.

use anyhow::anyhow;
use fonds_model::{Arrival, Micros, OperatorDecision, Record, RecordSet, Stamp, native};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// The stored format that this release writes.
pub const FORMAT: u32 = 2;

/// One line of a backup: the header, an operator's decision, a fact about a set of records, a record, or the closing
/// counts.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Line {
    /// The first line, which has the text of the catalogue's configuration.
    FondsBackup {
        format: u32,
        config: String,
        /// The time of the last commit that the backup holds. Format 1 lacks this field.
        committed: Option<Micros>,
    },
    Block(OperatorDecision),
    /// The last load that was the whole of a set. Records of the set that have not arrived since count as deleted.
    WholeSet {
        set: RecordSet,
        began: Micros,
    },
    /// The stamp of a finding aid's newest edition.
    Edition {
        finding_aid: String,
        stamp: Stamp,
    },
    Record(RecordLine),
    /// The last line. Its counts show whether the backup is complete.
    End {
        records: u64,
        /// How many `Block` lines there were. Format 1 lacks this field.
        blocks: Option<u64>,
    },
}

/// One version of a record, with the stamps that let a restore order it among other versions.
#[derive(Serialize, Deserialize)]
pub struct RecordLine {
    /// The record in the native JSON format.
    pub native: Box<RawValue>,
    pub arrival: Arrival,
    /// How far the arrival was put ahead of the clock; see `Stamp::lead`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lead: Option<Micros>,
    /// The finding aid that the record came in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub set: Option<String>,
    /// See `Record::exporter_key`. It has 48 bits, so every reader of JSON keeps it exactly.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exporter_key: Option<u64>,
    /// See `Record::parent_is_host`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub parent_is_host: bool,
    /// When an older version last arrived, if that was after this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seen: Option<Micros>,
    /// The unfinished loads that the record waits for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub held_by: Vec<String>,
    /// For a deleted record, its newest version that was not deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_live: Option<Box<RecordLine>>,
}

impl RecordLine {
    pub fn of(record: Record) -> anyhow::Result<Self> {
        Ok(Self {
            native: RawValue::from_string(native::write(&record))?,
            arrival: record.arrival,
            lead: (record.lead != 0).then_some(record.lead),
            set: record.head.set,
            exporter_key: record.exporter_key,
            parent_is_host: record.parent_is_host,
            seen: None,
            held_by: record.held_by,
            last_live: None,
        })
    }

    pub fn record(&self) -> anyhow::Result<Record> {
        let mut record = native::parse_any_size(self.native.get()).map_err(|fault| anyhow!(fault.cause))?.record;
        (record.arrival, record.lead) = (self.arrival, self.lead.unwrap_or(0));
        (record.head.set, record.held_by) = (self.set.clone(), self.held_by.clone());
        (record.exporter_key, record.parent_is_host) = (self.exporter_key, self.parent_is_host);
        Ok(record)
    }
}
