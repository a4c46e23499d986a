//! The messages that the stages send each other. `Part` is also kept in the journal and `Changed` in the state, so both
//! are stored formats.

use fonds_model::{BuiltDocument, Generation, Micros, OperatorDecision, ReceiptId, Record, RecordSet, Stamp};
use serde::{Deserialize, Serialize};

/// A message to the matcher.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Asks the matcher to apply the `Part` that has this key in the journal.
    Part(String),
    /// Asks the matcher to check for unfinished sweeps, stalled loads and a changed configuration.
    Tick,
}

/// One piece of a load: the records, decisions and instructions that are journalled and sent to the matcher together.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Part {
    /// The name of the load that this part belongs to.
    pub load: String,
    pub sequence: Sequence,
    pub records: Vec<Record>,
    /// Record ids, each with the time when the record last arrived, where that was after its newest version arrived.
    /// Only a restore or a replay has them.
    pub later_arrivals: Vec<(String, Micros)>,
    pub decisions: Vec<OperatorDecision>,
    /// The sets that this load holds whole, each with the time when the load began.
    pub sets: Vec<(RecordSet, Micros)>,
    pub instructions: Vec<Instruction>,
    /// The finding aids that this load holds whole, each with its edition's stamp. A component with an older stamp
    /// counts as deleted.
    pub editions: Vec<(String, Stamp)>,
    /// Whether the arrival times came from AWS, so that the matcher may still have to move them after the stamps in the
    /// state. See `Timeline`.
    pub from_loader: bool,
    /// Whether the part is a takedown: it only removes things from public view, and so goes ahead of other work.
    pub urgent: bool,
}

/// The most deletions and blocks that an urgent part may have. A load with more waits its turn like any other.
pub const MOST_URGENT: usize = 1000;

impl Part {
    /// Whether the part has blocks, deletions, suppressions or a few repairs, and nothing else. Blocking a link does
    /// not count, since that could publish a work whose own suppression is still in the queue.
    pub fn only_takes_down(&self) -> bool {
        !(self.records.is_empty()
            && self.decisions.is_empty()
            && self.editions.is_empty()
            && self.instructions.is_empty())
            && self.records.iter().all(|record| record.head.status.is_takedown())
            && self.decisions.iter().all(OperatorDecision::hides)
            && self.sets.is_empty()
            && self
                .instructions
                .iter()
                .all(|instruction| matches!(instruction, Instruction::Repair(ids) if ids.len() <= MOST_URGENT))
    }

    /// The latest arrival time of anything in the part.
    pub fn latest_arrival(&self) -> Option<Micros> {
        let records = self.records.iter().map(|record| record.arrival.time);
        let decisions = self.decisions.iter().map(|decision| decision.arrival.time);
        let editions = self.editions.iter().map(|(_, stamp)| stamp.arrival.time);
        let later_arrivals = self.later_arrivals.iter().map(|(_, time)| *time);
        records
            .chain(decisions)
            .chain(editions)
            .chain(later_arrivals)
            .chain(self.sets.iter().map(|(_, began)| *began))
            .max()
    }
}

/// A part's position in its load, counted from 0, from which the matcher knows when it has the whole load.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sequence {
    /// The part has records from a queue. Nobody waits for them, so no load is tracked and no receipts are filed.
    #[default]
    Alone,
    Numbered {
        number: u32,
        last: bool,
    },
}

/// A request to the matcher for work that changes no record.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Instruction {
    /// Write these documents again; remove those whose id was never seen.
    Repair(Vec<String>),
    /// Start writing to this generation of the index as well, and fill it with every document.
    Build(Generation),
    /// Stop writing to this generation of the index.
    Retire(Generation),
    /// The named load finished in another catalogue, and a replay has now brought the rest of it.
    Finished(String),
    /// Once this load is in, the catalogue has everything that the one it was restored from had at this time.
    RestoredUntil(Micros),
}

/// How many levels of a work's descendants have documents that show a change to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Reach(pub u32);

impl Reach {
    /// Every descendant, as when the work is moved, hidden or shown.
    pub const ALL: Self = Self(u32::MAX);
    /// The descendants that are near enough to list the work among their `ancestors`.
    pub const ANCESTOR_LISTS: Self = Self(fonds_model::limits::LISTED_ANCESTORS as u32);
}

/// The documents that commits have changed, and that must therefore be built again.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Changed {
    pub ids: Vec<String>,
    /// Works whose descendants' documents have changed, each with how far down the change shows.
    pub beneath: Vec<(String, Reach)>,
    /// Generations of the index that need every document, each with the id to continue from.
    pub everything: Vec<(Generation, String)>,
}

impl Changed {
    pub fn absorb(&mut self, other: Self) {
        self.ids.extend(other.ids);
        self.beneath.extend(other.beneath);
        self.everything.extend(other.everything);
    }

    pub fn is_empty(&self) -> bool {
        self.ids.is_empty() && self.beneath.is_empty() && self.everything.is_empty()
    }
}

/// What every `Release` and `Job` carries: how new a snapshot it needs, and which receipts it must lead to.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct MessageHeader {
    /// The documents must be built from the commit with this number, or a later one.
    pub min_commit: u64,
    pub receipt_ids: Vec<ReceiptId>,
}

/// A message to the batcher, with changes that the matcher has committed and released for indexing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Release {
    pub header: MessageHeader,
    pub changed: Changed,
    pub urgent: bool,
}

/// A message to the relation embedder, which asks it to build some documents.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub header: MessageHeader,
    /// The ids of the documents to build, sorted and distinct.
    pub ids: Vec<String>,
    /// Set while a new generation is being filled. Only that one is written, since the others have these documents.
    pub only: Option<Generation>,
    pub urgent: bool,
}

/// A message to the ingestor, with finished documents to write to the index.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Bulk {
    /// The number of the snapshot that the documents were built from. The index uses it as their external version.
    pub version: u64,
    pub receipt_ids: Vec<ReceiptId>,
    /// The generations of the index to write to.
    pub generations: Vec<Generation>,
    /// Whether to publish the ids to subscribers. It is false when filling a new generation, which changes nothing for
    /// them.
    pub announce: bool,
    pub documents: Vec<BuiltDocument>,
    pub urgent: bool,
}
