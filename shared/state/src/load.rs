//! What the state keeps of each load, from its first part until a month after its last.

use std::collections::BTreeSet;

use fonds_model::{Micros, RecordSet, Stamp, Step};
use serde::{Deserialize, Serialize};

/// The matcher's progress with one load: the parts that have come, and the changes that it has yet to hand on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Load {
    /// The numbers of the parts that have arrived. They are cleared when the load finishes.
    pub parts: BTreeSet<u32>,
    /// How many parts the load has, which is known once its last part has arrived.
    pub part_count: Option<u32>,
    /// The sets that the load holds whole, each with the time that it began. They are closed once all parts are in.
    pub sets: Vec<(RecordSet, Micros)>,
    /// The names of the lists of changed documents that have not been released yet. See `Rows::held_changes`.
    pub held: Vec<String>,
    /// How many ids those lists hold.
    pub held_ids: u64,
    /// How many times the load's changes have been released to the batcher, each with its own `ReceiptId`.
    pub releases: u32,
    /// Whether all the load's parts are in, its sets are swept and its changes are released.
    pub finished: bool,
    /// When a part or a sweep last advanced the load. This decides when it counts as stalled, and when it is forgotten.
    pub last_progress: Micros,
    pub outcomes: Outcomes,
    /// The ids of the finding aids that the load holds whole, each with the stamp of its edition.
    pub editions: Vec<(String, Stamp)>,
    /// Whether the load is a takedown (it only blocks, suppresses or deletes), and so goes ahead of other work.
    pub urgent: bool,
}

impl Load {
    pub fn has_all_parts(&self) -> bool {
        self.part_count.is_some_and(|count| (0..count).all(|number| self.parts.contains(&number)))
    }
}

/// Counts a load's records by what the matcher did with them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outcomes {
    pub changed: u64,
    pub unchanged: u64,
    pub stale: u64,
    pub rejected: u64,
}

impl Outcomes {
    pub fn add(&mut self, step: Step, count: u64) {
        *match step {
            Step::Unchanged => &mut self.unchanged,
            Step::Stale => &mut self.stale,
            Step::Rejected => &mut self.rejected,
            _ => &mut self.changed,
        } += count;
    }
}
