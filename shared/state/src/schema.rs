//! The tables of the state. A key is one byte that names its table, then the name of the row.
//!
//! Changing any stored type changes the stored format: raise `Meta::FORMAT` and add a migration.

use anyhow::{Context, Result};
use fonds_common::encoding::decode_with_defaults;
use fonds_model::{Entry, Gap, Node, OperatorDecision, SetWatermark, WorksAtPath};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::counts::StatusCounts;
use crate::labels::LongLabels;
use crate::load::Load;

/// A type that is stored as the rows of one table. Its default value stands for a row that is not there.
pub trait Row: Default + PartialEq + Serialize + DeserializeOwned + Send + Sync {
    /// The first byte of the table's keys.
    const TABLE: u8;

    /// Reads a stored row. Empty bytes give the default.
    fn decode(bytes: &[u8]) -> Result<Self> {
        if bytes.is_empty() {
            Ok(Self::default())
        } else {
            decode_with_defaults(bytes).context("a row of the state is damaged")
        }
    }

    /// Encodes the row into `buffer`, which is cleared first. The default gives no bytes, which deletes the row.
    fn encode(&self, mut buffer: Vec<u8>) -> Vec<u8> {
        buffer.clear();
        if *self != Self::default() {
            postcard::to_extend(self, &mut buffer).expect("rows hold nothing that postcard refuses");
        }
        buffer
    }
}

macro_rules! tables {
    ($($table:literal => $row:ty,)*) => {$(
        impl Row for $row {
            const TABLE: u8 = $table;
        }
    )*};
}

tables! {
    b'a' => LongLabels,
    b'e' => Entry,
    b'g' => Option<Gap>,
    b'l' => Load,
    b'n' => Option<Node>,
    b'p' => WorksAtPath,
    b'r' => Option<OperatorDecision>,
    b's' => SetWatermark,
    b't' => StatusCounts,
}

/// The table of the hierarchy's edges, which `EdgeLists` reads.
pub const EDGES: u8 = b'c';
/// The key of the one `Meta` row.
pub const META: &[u8] = b"m";

/// The table of each record's `data`, as opaque bytes.
pub const BODIES: u8 = b'b';

/// The table of the lists of changed documents that the matcher has not yet handed on to the batcher.
pub const HELD: u8 = b'h';

/// The table that lists, for each unfinished load, the records that wait for it. See `waiting_key`.
pub const WAITING: u8 = b'w';

pub fn key_of(table: u8, name: &str) -> Vec<u8> {
    [&[table], name.as_bytes()].concat()
}

/// Returns the key that says that a record waits for a load. An empty id gives the prefix of all that load's keys.
pub fn waiting_key(load: &str, id: &str) -> Vec<u8> {
    key_of(WAITING, &format!("{load}\n{id}"))
}
