//! The state's own summary: its format, its last commit, and the work that is still to do.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use fonds_model::{Generation, MergeConfig, Micros, ReceiptId, RecordSet, Timeline};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The one row that describes the state as a whole. It is stored as JSON.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Meta {
    /// The stored format that the state is in. See `Meta::FORMAT`.
    pub format: u32,
    /// The number of the last commit.
    pub number: u64,
    pub config: MergeConfig,
    /// The generations of the index that documents are written to, oldest first.
    pub generations: Vec<Generation>,
    /// The released changes that may not have reached the batcher yet.
    pub outbox: Vec<OutboxEntry>,
    /// The names of the loads that have begun, and have neither finished nor stalled.
    pub open_loads: BTreeSet<String>,
    /// The sweeps that are still to do, in order.
    pub sweeps: VecDeque<Sweep>,
    /// When the rows of old loads were last looked over and removed.
    pub tidied: Micros,
    /// The size of each cached table, by the letter that starts its keys.
    pub sizes: BTreeMap<char, Size>,
    /// How many records wait for each unfinished load.
    #[serde(default)]
    pub waiting: BTreeMap<String, u64>,
    #[serde(default)]
    pub timeline: Timeline,
    /// The time at which the backup that was last restored into this state was made.
    #[serde(default)]
    pub restored_until: Option<Micros>,
}

impl Meta {
    /// The stored format that this release writes.
    pub const FORMAT: u32 = 2;

    /// Returns the arrival time for what a command sends when its clock says `clock`. The result is later than every
    /// arrival that the state holds.
    pub fn next_arrival(&self, clock: Micros) -> Micros {
        self.timeline.arrival_at(clock).max(self.timeline.latest + 1).max(self.number as Micros + 1)
    }
}

/// Changes that a commit has released, and that must reach the batcher.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OutboxEntry {
    pub commit: u64,
    #[serde(rename = "ticket")]
    pub receipt_id: Option<ReceiptId>,
    /// The names of the lists of changed documents to send. See `Rows::held_changes`.
    pub held: Vec<String>,
    /// Whether the changes are a takedown's, and so go ahead of other work.
    #[serde(default)]
    pub urgent: bool,
}

/// A pass over many records, done a slice at a time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sweep {
    /// The name of the load that carries the sweep's changes.
    pub load: String,
    pub task: SweepTask,
    /// The name at which the next slice starts.
    pub from: String,
    #[serde(default)]
    pub urgent: bool,
}

/// What a sweep does to the records that it passes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SweepTask {
    /// Drops the records that a whole load of this set did not have.
    CloseSet(RecordSet),
    /// Ends the wait of the records that were held for this load.
    Release(String),
    /// Applies a changed configuration to the records that it may affect.
    Reconfigure,
    /// Applies the present rules to what an earlier format stored.
    Upgrade,
}

/// Converts the sweeps of a format 1 `Meta`, given as JSON, to the present format.
pub(super) fn upgrade_meta(meta: &mut Value) {
    for sweep in meta["sweeps"].as_array_mut().into_iter().flatten() {
        sweep["task"] = if sweep["set"].is_null() { json!("reconfigure") } else { json!({"close_set": sweep["set"]}) };
    }
}

/// How many rows a table or a cache holds, and how many bytes their names and values take.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Size {
    pub rows: usize,
    pub bytes: usize,
}

impl Size {
    /// Accounts for a row whose value has changed from `old` bytes to `new`. A length of 0 means no row.
    pub(super) fn replace(&mut self, key: usize, old: usize, new: usize) {
        let weight = |value| if value == 0 { 0 } else { key + value };
        self.rows = self.rows + usize::from(new > 0) - usize::from(old > 0);
        self.bytes = self.bytes + weight(new) - weight(old);
    }

    /// Estimates the bytes that the rows take when they are cached.
    pub(super) fn in_memory(self) -> usize {
        self.bytes + self.rows * 48
    }
}
