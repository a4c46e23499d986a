//! Sets of records that are sent whole, so that a record which the newest sending lacks counts as deleted.

use serde::{Deserialize, Serialize};

use crate::stamp::Stamp;
use crate::time::Micros;

/// Names a set of records that a load can hold whole.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RecordSet {
    /// Every record of a source.
    Source(String),
    /// The records of one finding aid: those whose `Head::set` is this id.
    FindingAid(String),
    /// The rows of one table of a database. The text is the prefix of their ids, `source/table/`.
    Table(String),
}

impl RecordSet {
    /// The name under which the state keeps the set's `SetWatermark`.
    pub fn key(&self) -> String {
        match self {
            Self::Source(source) => format!("s{source}"),
            Self::FindingAid(id) => format!("f{id}"),
            Self::Table(prefix) => format!("t{prefix}"),
        }
    }

    pub fn table(source: &str, table: &str) -> Self {
        Self::Table(format!("{source}/{table}/"))
    }

    /// Returns the table that a record is a row of, if its id has the form `source/table/…`.
    pub fn table_of(source: &str, id: &str) -> Option<Self> {
        let (table, _) = id.strip_prefix(source)?.strip_prefix('/')?.split_once('/')?;
        Some(Self::table(source, table))
    }

    /// Returns the prefix that the ids of all the set's records share. It is empty for a source.
    pub fn id_prefix(&self) -> &str {
        match self {
            Self::Source(_) => "",
            Self::FindingAid(prefix) | Self::Table(prefix) => prefix,
        }
    }
}

/// Marks the latest whole sending of a set. A record of the set that is older than this mark has been dropped.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SetWatermark {
    /// The set, and when its latest whole load began.
    pub whole_load: Option<(RecordSet, Micros)>,
    /// The stamp of the newest edition that arrived whole, if the set is a finding aid.
    pub edition: Option<Stamp>,
}
