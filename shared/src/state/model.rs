//! What the state holds besides names and the hierarchy: its own summary, loads, sets, rulings and counts.
//! Changing any stored type changes the stored format: raise `Meta::FORMAT` and add a migration.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use fonds_rules::config::MergeConfig;
use fonds_rules::stamp::Stamp;
use fonds_rules::time::Micros;
use serde::{Deserialize, Serialize};

use super::{Row, Size, Stored, Timeline};
use crate::index::Generation;
use crate::messaging::{RecordSet, Ruling};
use crate::receipts::Ticket;
use crate::trail::Step;

/// The table of each record's `data`, as opaque bytes.
pub const BODIES: u8 = b'b';
/// The table of `Changed` lists that have not been handed on.
pub const HELD: u8 = b'h';
/// The table that lists, for each unfinished load, the records that wait for it. See `waiting_key`.
pub const WAITING: u8 = b'w';

/// With an empty id, the prefix of all the load's rows.
pub fn waiting_key(load: &str, id: &str) -> Vec<u8> {
    super::key_of(WAITING, &format!("{load}\n{id}"))
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Meta {
    pub format: u32,
    /// The last commit's.
    pub number: u64,
    pub config: MergeConfig,
    /// The indices to write, oldest first.
    pub generations: Vec<Generation>,
    pub outbox: Vec<Dispatch>,
    pub open_loads: BTreeSet<String>,
    pub sweeps: VecDeque<Sweep>,
    /// When finished loads were last forgotten.
    pub tidied: Micros,
    pub sizes: BTreeMap<char, Size>,
    /// How many records wait for each unfinished load.
    #[serde(default)]
    pub waiting: BTreeMap<String, u64>,
    #[serde(default)]
    pub timeline: Timeline,
    /// When the last backup that was restored here had been made.
    #[serde(default)]
    pub restored_until: Option<Micros>,
}

impl Meta {
    pub const KEY: &[u8] = b"m";
    pub const FORMAT: u32 = 2;

    /// The arrival of what a command sends at this time by its clock: after all that the state holds.
    pub fn next_arrival(&self, clock: Micros) -> Micros {
        self.timeline.arrival_at(clock).max(self.timeline.latest + 1).max(self.number as Micros + 1)
    }
}

/// Changes that a commit has released, and that must reach the batcher.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dispatch {
    pub commit: u64,
    pub ticket: Option<Ticket>,
    /// Names in the `HELD` table.
    pub held: Vec<String>,
    #[serde(default)]
    pub urgent: bool,
}

/// A pass over many records, done a slice at a time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sweep {
    pub load: String,
    pub task: SweepTask,
    pub from: String,
    #[serde(default)]
    pub urgent: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SweepTask {
    /// Drops the records that a whole load of this set did not have.
    CloseSet(RecordSet),
    /// Stops the records that waited for this load from waiting.
    Release(String),
    Reconfigure,
    /// Applies the present rules to what an earlier format stored.
    Upgrade,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Load {
    pub parts: BTreeSet<u32>,
    pub part_count: Option<u32>,
    pub sets: Vec<(RecordSet, Micros)>,
    pub held: Vec<String>,
    pub held_ids: u64,
    pub releases: u32,
    /// All its parts are in, its sets are swept and its changes released.
    pub finished: bool,
    pub last_progress: Micros,
    pub outcomes: Outcomes,
    pub editions: Vec<(String, Stamp)>,
    /// It is a takedown, which goes ahead of other work.
    pub urgent: bool,
}

impl Load {
    pub fn has_all_parts(&self) -> bool {
        self.part_count.is_some_and(|count| (0..count).all(|number| self.parts.contains(&number)))
    }
}

impl Row for Load {
    const TABLE: u8 = b'l';
}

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

/// What a record of one set must have to stay in it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Floor {
    /// The set, and when its latest whole load began.
    pub whole_load: Option<(RecordSet, Micros)>,
    /// The newest whole edition, if the set is a finding aid.
    pub edition: Option<Stamp>,
}

impl Row for Floor {
    const TABLE: u8 = b's';
}

impl Floor {
    pub fn key(set: &RecordSet) -> String {
        match set {
            RecordSet::Source(source) => format!("s{source}"),
            RecordSet::FindingAid(id) => format!("f{id}"),
            RecordSet::Table(prefix) => format!("t{prefix}"),
        }
    }

    /// Whether a record of this set has dropped out of it.
    pub fn drops(&self, record: &Stored) -> bool {
        self.whole_load.as_ref().is_some_and(|(_, began)| record.last_seen() < *began)
            || self.edition.is_some_and(|edition| record.stamp.compare(&edition).is_lt())
    }
}

impl Row for Option<Ruling> {
    const TABLE: u8 = b'r';
}

/// How many of a source's records count as each `Status`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Census(pub [u64; 4]);

impl Row for Census {
    const TABLE: u8 = b't';
}
