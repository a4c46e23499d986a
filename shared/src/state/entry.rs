//! What the state knows of each name: its record, who points to it, and its work.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::LazyLock;

use fonds_rules::record::{Arrival, Head, Status};
use fonds_rules::stamp::Stamp;
use fonds_rules::time::Micros;
use serde::{Deserialize, Serialize};

use super::Row;
use crate::messaging::{RecordSet, Subject, Verdict, is_restore};

/// What is known of one name: a record's id, or a shared key.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    #[serde(with = "super::format_1::stored")]
    pub record: Option<Stored>,
    pub belongs: Belongs,
    /// Only a target has one.
    pub work: Option<Work>,
    /// The live records that link to this name, those that cite it, and the supplements and deleted
    /// records that do either.
    pub linked_by: BTreeSet<String>,
    pub cited_by: BTreeSet<String>,
    pub followers: BTreeSet<String>,
    /// The rulings in force that name it, oldest first.
    pub rulings: Vec<(Arrival, Subject, Verdict)>,
    /// Its group is too large to merge.
    pub oversize: bool,
    /// Some record has had this name as its `parent`.
    pub awaited: bool,
}

impl Row for Entry {
    const TABLE: u8 = b'e';
}

/// A record's newest version, and what follows from its earlier ones.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stored {
    pub stamp: Stamp,
    /// When an older version last arrived, if that was after this one.
    pub seen_later: Option<Micros>,
    pub head: Head,
    pub data_bytes: u32,
    /// Its status for matching, once blocks and sets are taken into account.
    pub counts_as: Status,
    /// Its own document says `deleted`. If it also counts as suppressed, it goes on hiding.
    pub is_deleted: bool,
    /// Kept only while the newest version is a deletion.
    pub last_live: Option<Box<LiveVersion>>,
    /// The work that has taken its place, if it counts as deleted.
    pub successor: Option<String>,
    /// The key of the `Shelf` that lists it among the deleted.
    pub deleted_at: Option<String>,
    /// The unfinished loads that it waits for.
    pub held_by: Vec<String>,
    /// The version and a hash of the row that its table's last full load had.
    pub full_load: Option<(i64, [u8; 8])>,
}

/// The newest version of a deleted record that was not itself a deletion, without its content.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LiveVersion {
    pub stamp: Stamp,
    pub head: Head,
}

static NO_HEAD: LazyLock<Head> = LazyLock::new(|| Head { status: Status::Deleted, ..Head::default() });

impl Stored {
    pub fn last_seen(&self) -> Micros {
        self.seen_later.unwrap_or(self.stamp.arrival.time)
    }

    /// Its last live version, whose source, links and place are the ones that count. It is an empty
    /// deletion if there has been none.
    pub fn live_head(&self) -> &Head {
        match &self.last_live {
            Some(live) => &live.head,
            None if self.head.status == Status::Deleted => &NO_HEAD,
            None => &self.head,
        }
    }

    /// Its status as the operator's counts have it.
    pub fn shown_as(&self) -> Status {
        if self.is_deleted { Status::Deleted } else { self.counts_as }
    }

    /// Whether it is deleted and yet suppresses its work.
    pub fn goes_on_hiding(&self) -> bool {
        self.is_deleted && self.counts_as == Status::Suppressed
    }

    /// Whether it is deleted, and passes on to what names it whatever hides the place where it was.
    pub fn leaves_a_gap(&self) -> bool {
        self.counts_as == Status::Deleted && self.live_head().status.is_live()
    }

    /// Whether a restore or a replay that brought it has yet to finish.
    pub fn is_being_restored(&self) -> bool {
        self.held_by.iter().any(|load| is_restore(load))
    }

    /// Whether it waits for an unfinished load to bring its parent.
    pub fn awaits_its_parent(&self) -> bool {
        self.held_by.iter().any(|load| !is_restore(load))
    }

    pub fn sets(&self, id: &str) -> impl Iterator<Item = RecordSet> {
        let source = self.head.source.as_ref();
        let table = source.filter(|_| self.head.set.is_none()).and_then(|source| RecordSet::table_of(source, id));
        let finding_aid = self.head.set.clone().map(RecordSet::FindingAid);
        source.cloned().map(RecordSet::Source).into_iter().chain(table).chain(finding_aid)
    }

    /// Whether it is one of the set's, and not deleted already.
    pub fn is_in(&self, id: &str, set: &RecordSet) -> bool {
        !self.is_deleted && self.sets(id).any(|own| own == *set)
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
        row.first().is_some_and(|&tag| tag != 0)
    }

    /// None for a shared key.
    pub fn status(&self) -> Option<Status> {
        self.record.as_ref().map(|record| record.counts_as)
    }

    pub fn is_live(&self) -> bool {
        self.status().is_some_and(Status::is_live)
    }

    /// The block that decides what its record counts as: the newer, if both kinds are in force.
    pub fn own_block(&self) -> Option<&Subject> {
        self.rulings.iter().rev().map(|(_, subject, _)| subject).find(|subject| !matches!(subject, Subject::Pair(..)))
    }

    /// Works out what its record counts as. `dropped` says whether one of its sets has dropped it.
    pub fn settle(&mut self, dropped: bool) {
        let blocked_alone = self.own_block().map(|subject| matches!(subject, Subject::Record(_)));
        let Some(record) = &mut self.record else { return };
        let is_gone = dropped || record.head.status == Status::Deleted;
        (record.counts_as, record.is_deleted) = match (blocked_alone, record.live_head().status) {
            (Some(true), _) | (Some(false), Status::Supplement) => (Status::Deleted, true),
            (Some(false), _) | (None, Status::Suppressed) => (Status::Suppressed, is_gone),
            _ if is_gone => (Status::Deleted, true),
            (None, Status::Supplement) if record.is_being_restored() => (Status::Deleted, true),
            _ if record.is_being_restored() => (Status::Suppressed, false),
            (None, status) => (status, false),
        };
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
        let Some(head) = self.record.as_ref().map(Stored::live_head) else { return Vec::new() };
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
        let links = head.links.iter().map(String::as_str).chain(linked).map(Cow::from).chain(normal_id);
        let cites = head.cites.iter().map(|name| (name.into(), Tie::Cite));
        links
            .map(|name| (name, Tie::Link))
            .chain(cites)
            .filter(|(name, _)| name != id && !blocked.contains(&**name))
            .collect()
    }

    /// The bytes of `data` that all the members of this target's work have.
    pub fn members_data_bytes(&self) -> u64 {
        let Some((work, record)) = self.work.as_ref().zip(self.record.as_ref()) else { return 0 };
        u64::from(record.data_bytes) + work.others_data_bytes()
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

    /// The bytes of `data` that its members other than the target have.
    pub fn others_data_bytes(&self) -> u64 {
        self.merged.as_ref().map_or(0, |merged| merged.others_data_bytes)
    }
}
