//! What the state holds. Changing any of these types changes the stored format: raise
//! `Meta::FORMAT` and add a migration.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use anyhow::{Context, Result};
use fonds_rules::config::MergeConfig;
use fonds_rules::record::{Arrival, Head, Record, Stamp, Status};
use fonds_rules::time::Micros;
use serde::{Deserialize, Serialize};

use super::{Row, Size};
use crate::index::Generation;
use crate::messaging::{RecordSet, Ruling, Subject, Verdict};
use crate::receipts::Ticket;
use crate::trail::Step;

/// The table of each record's `data`, as opaque bytes.
pub const BODIES: u8 = b'b';
/// The table of `Changed` lists that have not been handed on.
pub const HELD: u8 = b'h';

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
}

impl Meta {
    pub const KEY: &[u8] = b"m";
    pub const FORMAT: u32 = 1;
}

/// Changes that a commit has released, and that must reach the batcher.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dispatch {
    pub commit: u64,
    pub ticket: Option<Ticket>,
    /// Names in the `HELD` table.
    pub held: Vec<String>,
}

/// A pass over many records, done a slice at a time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sweep {
    pub load: String,
    /// The set whose absent records are to go, or None to apply a new configuration.
    pub set: Option<RecordSet>,
    pub from: String,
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

/// What is known of one name: a record's id, or a shared key.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub record: Option<Stored>,
    pub belongs: Belongs,
    /// Only a target has one.
    pub work: Option<Work>,
    /// The live records that link to this name, those that cite it, and the supplements that do either.
    pub linked_by: BTreeSet<String>,
    pub cited_by: BTreeSet<String>,
    pub supplements: BTreeSet<String>,
    /// The rulings in force that name it, oldest first.
    pub rulings: Vec<(Arrival, Subject, Verdict)>,
    /// Its group is too large to merge.
    pub oversize: bool,
    /// Some work has had this name as its `parent`.
    pub awaited: bool,
}

impl Row for Entry {
    const TABLE: u8 = b'e';
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stored {
    pub stamp: Stamp,
    /// When an older version last arrived, if that was after this one.
    pub seen_later: Option<Micros>,
    pub head: Head,
    pub data_bytes: u32,
    /// Its status once blocks and sets are taken into account.
    pub counts_as: Status,
}

impl Stored {
    pub fn last_seen(&self) -> Micros {
        self.seen_later.unwrap_or(self.stamp.arrival.time)
    }

    pub fn sets(&self) -> impl Iterator<Item = RecordSet> {
        let source = self.head.source.clone().map(RecordSet::Source);
        source.into_iter().chain(self.head.set.clone().map(RecordSet::FindingAid))
    }

    /// Whether a load begun at this time did not bring it, nor any later one.
    pub fn is_absent_since(&self, began: Micros) -> bool {
        self.last_seen() < began
    }

    /// Whether a whole load of the set, begun at this time, is what removes it.
    pub fn is_dropped_by(&self, set: &RecordSet, began: Micros) -> bool {
        self.counts_as != Status::Deleted && self.is_absent_since(began) && self.sets().any(|own| own == *set)
    }

    pub fn to_record(&self, id: &str, data: &[u8]) -> Result<Record> {
        let Stamp { version, modified, arrival } = self.stamp;
        Ok(Record {
            id: id.to_owned(),
            version,
            modified,
            arrival,
            head: self.head.clone(),
            data: String::from_utf8(data.to_vec())?,
        })
    }
}

/// The work that a name is part of.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Belongs {
    #[default]
    Nowhere,
    Itself,
    To(String),
}

impl Belongs {
    pub fn new(name: &str, target: Option<&str>) -> Self {
        match target {
            None => Self::Nowhere,
            Some(target) if target == name => Self::Itself,
            Some(target) => Self::To(target.to_owned()),
        }
    }

    pub fn target<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        match self {
            Self::Nowhere => None,
            Self::Itself => Some(name),
            Self::To(target) => Some(target),
        }
    }

    /// The work whose group holds this name. A supplement is in no group.
    pub fn group<'a>(&'a self, name: &'a str, status: Option<Status>) -> Option<&'a str> {
        self.target(name).filter(|_| status != Some(Status::Supplement))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tie {
    Link,
    Cite,
}

impl Entry {
    /// Whether an encoded entry is a record's, told without decoding it: `record` comes first.
    pub fn is_record(row: &[u8]) -> bool {
        row.first() == Some(&1)
    }

    /// None for a shared key.
    pub fn status(&self) -> Option<Status> {
        self.record.as_ref().map(|record| record.counts_as)
    }

    pub fn is_live(&self) -> bool {
        self.status().is_some_and(Status::is_live)
    }

    /// Whether citing this name counts.
    pub fn is_vouched_for(&self) -> bool {
        self.is_live() || !self.linked_by.is_empty()
    }

    /// Whether groups are joined through this name.
    pub fn joins(&self) -> bool {
        self.status().map_or(!self.linked_by.is_empty(), Status::is_live)
    }

    pub fn group<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        self.belongs.group(name, self.status())
    }

    /// The names that this record points to, strongest first, as rulings leave them.
    pub fn ties<'a>(&'a self, id: &'a str) -> Vec<(Cow<'a, str>, Tie)> {
        let Some(record) = self.record.as_ref().filter(|record| record.counts_as != Status::Deleted) else {
            return Vec::new();
        };
        let partners = |wanted| {
            self.rulings.iter().filter_map(move |(_, subject, verdict)| match subject {
                Subject::Pair(a, b) if *verdict == wanted => Some(if a == id { b.as_str() } else { a.as_str() }),
                _ => None,
            })
        };
        let blocked: BTreeSet<&str> = partners(Verdict::Blocked).collect();
        let linked: BTreeSet<&str> = partners(Verdict::Linked).collect();
        // Links to an id like `oclc:ocm01` arrive normalised, and must still find it.
        let normal_id = fonds_rules::keys::normalise(id).ok();
        let links = record.head.links.iter().map(String::as_str).chain(linked).map(Cow::from).chain(normal_id);
        let cites = record.head.cites.iter().map(|name| (name.into(), Tie::Cite));
        links
            .map(|name| (name, Tie::Link))
            .chain(cites)
            .filter(|(name, _)| name != id && !blocked.contains(&**name))
            .collect()
    }

    /// The title, type and path of the work that this record is the target of.
    pub fn face(&self) -> Option<Face<'_>> {
        let (work, head) = (self.work.as_ref()?, &self.record.as_ref()?.head);
        Some(match &work.merged {
            Some(merged) => Face { titles: &merged.titles, kind: merged.kind.as_deref(), path: merged.path.as_deref() },
            None => Face { titles: head.title.as_slice(), kind: head.kind.as_deref(), path: head.path.as_deref() },
        })
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Face<'a> {
    /// The title, then the other titles.
    pub titles: &'a [String],
    pub kind: Option<&'a str>,
    pub path: Option<&'a str>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Work {
    /// None while the target is the only member.
    pub merged: Option<Box<Merged>>,
    /// One of its own members is suppressed. What it inherits is found by walking up.
    pub suppressed: bool,
    pub has_node: bool,
    /// The keys of the `Shelf`s that list it.
    pub shelves: Vec<String>,
    /// Hashes of its document's own fields, and of its members' `data`.
    pub fields_hash: [u8; 8],
    pub data_hash: [u8; 8],
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Merged {
    /// The members other than the target, in rank order.
    pub others: Vec<String>,
    pub titles: Vec<String>,
    /// How many of the titles come before those that only supplements give.
    pub live_titles: usize,
    pub kind: Option<String>,
    pub path: Option<String>,
    pub others_data_bytes: u64,
}

impl Work {
    pub fn others(&self) -> &[String] {
        self.merged.as_ref().map_or(&[], |merged| &merged.others)
    }
}

/// What a work's placing member asks for as its parent.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Anchor {
    Name(String),
    /// The key of a `Shelf`.
    Path(String),
}

/// A work that takes part in a hierarchy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Node {
    pub title: Option<String>,
    pub kind: Option<String>,
    pub suppressed: bool,
    pub anchor: Option<Anchor>,
    #[serde(with = "serde_bytes")]
    pub sibling_key: Vec<u8>,
    /// The work that its anchor names.
    pub named_parent: Option<String>,
    /// It has the smallest id in a cycle, and so loses that parent.
    pub cut: bool,
    /// These count as if the work itself were public.
    pub child_count: u64,
    pub descendant_count: u64,
}

impl Row for Option<Node> {
    const TABLE: u8 = b'n';
}

impl Node {
    pub fn parent(&self) -> Option<&str> {
        self.named_parent.as_deref().filter(|_| !self.cut)
    }

    /// The work whose children and counts include it.
    pub fn listed_under(&self) -> Option<&str> {
        self.parent().filter(|_| !self.suppressed)
    }
}

/// Whose list an edge is in. A work with an anchor is in exactly one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Owner<'a> {
    /// A work's children, by sibling key, as `Child`.
    Children(&'a str),
    /// Those that name a work as parent but are suppressed or cut, by id.
    Unlisted(&'a str),
    /// Those whose anchor names nothing yet, by id.
    Waiting(&'a Anchor),
}

impl<'a> Owner<'a> {
    pub(super) fn parts(self) -> (u8, &'a str) {
        match self {
            Self::Children(id) => (b'c', id),
            Self::Unlisted(id) => (b'u', id),
            Self::Waiting(Anchor::Name(name)) => (b'n', name),
            Self::Waiting(Anchor::Path(key)) => (b'p', key),
        }
    }
}

/// The value of an edge: enough to list a child without reading its node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Child<'a> {
    pub id: &'a str,
    pub title: Option<&'a str>,
    pub kind: Option<&'a str>,
    pub child_count: u64,
}

impl<'a> Child<'a> {
    pub fn decode(bytes: &'a [u8]) -> Result<Self> {
        postcard::from_bytes(bytes).context("an edge of the state is damaged")
    }

    pub fn encode(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("text and numbers serialise")
    }
}

/// The works that have a member at one path.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Shelf {
    pub works: BTreeSet<String>,
    /// Some work has looked for its parent here.
    pub awaited: bool,
}

impl Row for Shelf {
    const TABLE: u8 = b'p';
}

impl Shelf {
    pub fn key(scope: &str, path: &str) -> String {
        format!("{}:{scope}{path}", scope.len())
    }

    /// The source, then the path.
    pub fn split_key(key: &str) -> Option<(&str, &str)> {
        let (length, rest) = key.split_once(':')?;
        rest.split_at_checked(length.parse().ok()?)
    }
}

/// When the latest whole load of a set began.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Floor(pub Option<(RecordSet, Micros)>);

impl Row for Floor {
    const TABLE: u8 = b's';
}

impl Floor {
    pub fn key(set: &RecordSet) -> String {
        match set {
            RecordSet::Source(source) => format!("s{source}"),
            RecordSet::FindingAid(id) => format!("f{id}"),
        }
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
