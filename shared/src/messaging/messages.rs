//! The messages. Parts are kept in the journal, and changes in the state, so both are stored formats.

use std::ops::Range;

use bytes::Bytes;
use fonds_rules::document::{Document, DocumentStatus};
use fonds_rules::record::{Arrival, Record};
use fonds_rules::stamp::Stamp;
use fonds_rules::time::Micros;
use serde::{Deserialize, Serialize};

use crate::index::Generation;
use crate::receipts::Ticket;

/// To the matcher.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// The key of a `Part` in the journal.
    Part(String),
    /// Asks it to look round: for unfinished sweeps, stalled loads and a changed configuration.
    Tick,
}

/// A piece of a load.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Part {
    pub load: String,
    pub sequence: Sequence,
    pub records: Vec<Record>,
    /// Later arrivals of records than those of their newest versions. Only a restore or a replay has them.
    pub sightings: Vec<(String, Micros)>,
    pub rulings: Vec<Ruling>,
    /// Sets that this load holds whole, and when it began.
    pub sets: Vec<(RecordSet, Micros)>,
    pub orders: Vec<Order>,
    /// Finding aids that this load holds whole, each with the stamp below which a component has gone.
    pub editions: Vec<(String, Stamp)>,
    /// Its arrivals are times from AWS, not yet put after the stamps in the state. See `Timeline`.
    pub from_loader: bool,
    /// It is a takedown, which goes ahead of other work.
    pub urgent: bool,
}

/// A load of more deletions and blocks than this waits its turn like any other.
pub const MOST_URGENT: usize = 1000;

/// These end the names of loads that send again what was stamped before.
pub const RESTORE: &str = "-restore";
pub const REPLAY: &str = "-replay";
/// A replay of another catalogue's journal. It ends as `REPLAY` does.
pub const REPLAY_OF_ANOTHER: &str = "-from-replay";

/// Whether a load is a restore or a replay. What hides one of its records may come anywhere later in it,
/// so nothing that it changes is public until it has finished.
pub fn is_restore(load: &str) -> bool {
    load.ends_with(RESTORE) || load.ends_with(REPLAY)
}

impl Part {
    /// Whether it has blocks, deletions, suppressions or a few repairs, and nothing else. Undoing a link does not
    /// count, since that could publish a work whose own suppression is still in the queue.
    pub fn only_takes_down(&self) -> bool {
        let hides =
            |ruling: &Ruling| ruling.verdict == Verdict::Blocked && !matches!(ruling.subject, Subject::Pair(..));
        !(self.records.is_empty() && self.rulings.is_empty() && self.editions.is_empty() && self.orders.is_empty())
            && self.records.iter().all(|record| record.head.status.is_takedown())
            && self.rulings.iter().all(hides)
            && self.sets.is_empty()
            && self.orders.iter().all(|order| matches!(order, Order::Repair(ids) if ids.len() <= MOST_URGENT))
    }

    /// The latest arrival of anything in it.
    pub fn latest_arrival(&self) -> Option<Micros> {
        let records = self.records.iter().map(|record| record.arrival.time);
        let rulings = self.rulings.iter().map(|ruling| ruling.arrival.time);
        let editions = self.editions.iter().map(|(_, stamp)| stamp.arrival.time);
        let sightings = self.sightings.iter().map(|(_, time)| *time);
        records.chain(rulings).chain(editions).chain(sightings).chain(self.sets.iter().map(|(_, began)| *began)).max()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sequence {
    /// Records from a queue. Nobody waits for them, so they leave no load and no receipts.
    #[default]
    Alone,
    Numbered {
        number: u32,
        last: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RecordSet {
    /// Every record of a source.
    Source(String),
    /// The records whose `set` is this id.
    FindingAid(String),
    /// The rows of one table of a database, whose ids start with this: the source, the table and a slash.
    Table(String),
}

impl RecordSet {
    pub fn table(source: &str, table: &str) -> Self {
        Self::Table(format!("{source}/{table}/"))
    }

    /// The table that an id of this source names, if it has that form.
    pub fn table_of(source: &str, id: &str) -> Option<Self> {
        let (table, _) = id.strip_prefix(source)?.strip_prefix('/')?.split_once('/')?;
        Some(Self::table(source, table))
    }

    /// What the id of each of its records starts with.
    pub fn id_prefix(&self) -> &str {
        match self {
            Self::Source(_) => "",
            Self::FindingAid(prefix) | Self::Table(prefix) => prefix,
        }
    }
}

/// An operator's decision. For each subject, the newest stands.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Ruling {
    pub arrival: Arrival,
    pub verdict: Verdict,
    pub subject: Subject,
    pub reason: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Work(String),
    Record(String),
    /// The smaller name comes first.
    Pair(String, String),
}

impl Subject {
    pub fn pair(a: String, b: String) -> Self {
        if a <= b { Self::Pair(a, b) } else { Self::Pair(b, a) }
    }

    /// Its name in the state.
    pub fn key(&self) -> String {
        match self {
            Self::Work(id) => format!("w{id}"),
            Self::Record(id) => format!("r{id}"),
            Self::Pair(a, b) => format!("p{}:{a}{b}", a.len()),
        }
    }

    pub fn names(&self) -> Vec<&str> {
        match self {
            Self::Work(id) | Self::Record(id) => vec![id],
            Self::Pair(a, b) => vec![a, b],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Lifted,
    /// For a pair only.
    Linked,
    Blocked,
}

/// Work that changes no record.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Order {
    /// Write these documents again; remove those whose id was never seen.
    Repair(Vec<String>),
    /// Start writing this generation too, and fill it.
    Build(Generation),
    /// Stop writing this generation.
    Retire(Generation),
    /// This load finished in another catalogue, and a replay has brought the rest of it.
    Finished(String),
    /// With this load, the catalogue has all that another had at this time.
    RestoredUntil(Micros),
}

/// How far down from a work its change is seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Reach(pub u32);

impl Reach {
    pub const ALL: Self = Self(u32::MAX);
    pub const ANCESTOR_LISTS: Self = Self(fonds_rules::limits::LISTED_ANCESTORS as u32);
}

/// The documents that commits have changed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Changed {
    pub ids: Vec<String>,
    pub beneath: Vec<(String, Reach)>,
    /// Generations that need every document, from this id on.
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

/// What goes with work from the matcher to the ingestor.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Waybill {
    /// The commit that the documents must be built from, or a later one.
    pub least: u64,
    pub tickets: Vec<Ticket>,
}

/// To the batcher.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Release {
    pub waybill: Waybill,
    pub changed: Changed,
    pub urgent: bool,
}

/// To the relation embedder.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub waybill: Waybill,
    /// Sorted and distinct.
    pub ids: Vec<String>,
    /// Set while a new generation is filled: the others have these documents.
    pub only: Option<Generation>,
    pub urgent: bool,
}

/// To the ingestor.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Bulk {
    /// The snapshot's number, and the external version of each document.
    pub version: u64,
    pub tickets: Vec<Ticket>,
    pub generations: Vec<Generation>,
    /// False when filling a new generation, which changes nothing for subscribers.
    pub announce: bool,
    pub documents: Vec<Built>,
    pub urgent: bool,
}

/// A finished document.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Built {
    pub id: String,
    /// None removes the document: its id was never seen.
    pub status: Option<DocumentStatus>,
    pub json: Bytes,
    /// Where `data` lies in `json`.
    pub data: Range<usize>,
    /// Its parent's id, and what sorts it among its siblings.
    pub place: Option<(String, Vec<u8>)>,
}

impl Built {
    pub fn bare(id: &str, status: DocumentStatus) -> Self {
        Self::without_content(Document::bare(id, status))
    }

    /// For a document that is not visible.
    pub fn without_content(document: Document) -> Self {
        let json = serde_json::to_vec(&document).expect("text serialises").into();
        Self { id: document.id, status: Some(document.status), json, data: 0..0, place: None }
    }

    pub fn removal(id: &str) -> Self {
        Self { id: id.to_owned(), status: None, json: Bytes::new(), data: 0..0, place: None }
    }
}
