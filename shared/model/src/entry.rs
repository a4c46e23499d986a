//! What the state knows of each name: its record, the records that point to it, and its work.

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::config::MergeConfig;
use crate::decision::{Subject, Verdict};
use crate::format_1;
use crate::record::Status;
use crate::stamp::Arrival;
use crate::stored::StoredRecord;
use crate::work::MemberLabels;
use crate::work::{Rank, Work, WorkLabels};

/// The state's row for one name, which is a record's id or a shared key.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// The record that has this name as its id. A shared key has none.
    #[serde(with = "crate::format_1::stored")]
    pub record: Option<StoredRecord>,
    pub membership: Membership,
    /// The work that this record is the target of. Only a target has one.
    pub work: Option<Work>,
    /// The ids of the live records that link to this name.
    pub linked_by: BTreeSet<String>,
    /// The ids of the live records that cite this name.
    pub cited_by: BTreeSet<String>,
    /// The ids of the supplements and deleted records that link to this name or cite it.
    pub followers: BTreeSet<String>,
    /// The operator's decisions that are in force and mention this name, oldest first.
    pub decisions: Vec<(Arrival, Subject, Verdict)>,
    /// Whether this name's group is too large to merge.
    pub oversize: bool,
    /// Whether any record has ever had this name as its `parent`.
    pub awaited: bool,
    /// What the other members add to the sources and types of the work that this record is the target of.
    pub member_labels: Option<Box<MemberLabels>>,
}

/// Says which work a name is part of.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Membership {
    /// The name is part of no work.
    #[default]
    NoWork,
    /// The name is the id of its work's target.
    Target,
    /// The name is part of the work whose target has this id.
    MemberOf(String),
}

impl Membership {
    pub fn new(name: &str, target: Option<&str>) -> Self {
        match target {
            None => Self::NoWork,
            Some(target) if target == name => Self::Target,
            Some(target) => Self::MemberOf(target.to_owned()),
        }
    }

    /// Returns the id of the work that `name` is part of, given that this is its membership.
    pub fn target<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        match self {
            Self::NoWork => None,
            Self::Target => Some(name),
            Self::MemberOf(target) => Some(target),
        }
    }

    /// Returns the id of the work whose group holds this name. A supplement is added to a work, but is in no group.
    pub fn group<'a>(&'a self, name: &'a str, status: Option<Status>) -> Option<&'a str> {
        self.target(name).filter(|_| status != Some(Status::Supplement))
    }
}

/// How a record points to a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum LinkKind {
    /// A name in `cites`. It counts only if the name is a live record's id, or one that a live record links to.
    #[serde(rename = "cites")]
    Cite,
    /// A name in `links`, or a link that an operator added.
    #[serde(rename = "links")]
    Link,
}

impl Entry {
    /// Returns the status that the record counts as, or `None` for a shared key.
    pub fn status(&self) -> Option<Status> {
        self.record.as_ref().map(|record| record.counts_as)
    }

    /// Whether this name is the id of a record that counts as visible or suppressed.
    pub fn is_live(&self) -> bool {
        self.status().is_some_and(Status::is_live)
    }

    /// Returns the block that decides what the record counts as. If a block on its work and one on the record alone are
    /// both in force, that is the newer.
    pub fn own_block(&self) -> Option<&Subject> {
        self.decisions.iter().rev().map(|(_, subject, _)| subject).find(|subject| !matches!(subject, Subject::Pair(..)))
    }

    /// Whether the record is deleted and its work is blocked, while no live version of it is known. The block then
    /// lacks the links and place by which it would hide other works.
    pub fn has_block_without_a_place(&self) -> bool {
        let deletion = self.record.as_ref().filter(|record| record.head.status == Status::Deleted);
        deletion.is_some_and(|record| record.last_live.as_ref().is_none_or(|live| live.stamp == format_1::UNKNOWN))
            && matches!(self.own_block(), Some(Subject::Work(_)))
    }

    /// Works out the record's `counts_as` and `is_deleted` from its status, its blocks and any unfinished restore.
    /// `dropped` says whether one of its sets has dropped it.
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

    /// Returns the record's rank among the members of a work. A shared key ranks after every live record.
    pub fn rank(&self, config: &MergeConfig) -> Rank {
        let record = self.record.as_ref();
        Rank {
            is_supplement: !self.is_live(),
            is_deleted: record.is_some_and(|record| record.is_deleted),
            source: config.source_rank(record.and_then(|record| record.live_head().source.as_deref())),
        }
    }

    /// Whether pointing to this name in this way counts. A citation needs a live record, or a name that one links to.
    fn accepts(&self, kind: LinkKind) -> bool {
        kind == LinkKind::Link || self.is_live() || !self.linked_by.is_empty()
    }

    /// Whether a link or citation to this name can bring it into one work with the record `from`.
    pub fn is_active(&self, from: &Entry, kind: LinkKind) -> bool {
        self.joins() || (from.is_live() && self.accepts(kind))
    }

    /// The smallest id of the live records whose link or citation to this name counts.
    pub fn smallest_linker(&self) -> Option<&String> {
        self.linked_by.first().into_iter().chain(self.cited_by.first().filter(|_| self.accepts(LinkKind::Cite))).min()
    }

    /// Whether groups are joined through this name: it is a live record's id, or a shared key that one links to.
    pub fn joins(&self) -> bool {
        self.status().map_or(!self.linked_by.is_empty(), Status::is_live)
    }

    /// Returns the id of the work whose group holds this entry, whose own name is `name`.
    pub fn group<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        self.membership.group(name, self.status())
    }

    /// Returns the names that this record links to and then those that it cites. The operator's added links are
    /// included, and blocked links are left out.
    pub fn pointers<'a>(&'a self, id: &'a str) -> Vec<(Cow<'a, str>, LinkKind)> {
        let Some(head) = self.record.as_ref().map(StoredRecord::live_head) else { return Vec::new() };
        let partners = |wanted| {
            self.decisions.iter().filter_map(move |(_, subject, verdict)| match subject {
                Subject::Pair(a, b) if *verdict == wanted => Some(if a == id { b.as_str() } else { a.as_str() }),
                _ => None,
            })
        };
        let blocked: BTreeSet<&str> = partners(Verdict::Blocked).collect();
        let linked: BTreeSet<&str> = partners(Verdict::Linked).collect();
        // Links to an id like `oclc:ocm01` arrive normalised, and must still find it.
        let normal_id = crate::keys::normalise(id).ok();
        let links = head.links.iter().map(String::as_str).chain(linked).map(Cow::from).chain(normal_id);
        let cites = head.cites.iter().map(|name| (name.into(), LinkKind::Cite));
        links
            .map(|name| (name, LinkKind::Link))
            .chain(cites)
            .filter(|(name, _)| name != id && !blocked.contains(&**name))
            .collect()
    }

    /// Returns the total bytes of `data` of the members of this target's work, or 0 if this is not a target.
    pub fn members_data_bytes(&self) -> u64 {
        let Some((work, record)) = self.work.as_ref().zip(self.record.as_ref()) else { return 0 };
        u64::from(record.data_bytes) + work.others_data_bytes()
    }

    /// Returns the work that this record is the target of, unless a member suppresses it. The work's place in the
    /// hierarchy may still hide it.
    pub fn unsuppressed_work(&self) -> Option<&Work> {
        self.work.as_ref().filter(|work| !work.suppressed)
    }

    /// The title, type and path of the work that this record is the target of.
    pub fn labels(&self) -> Option<WorkLabels<'_>> {
        let (work, head) = (self.work.as_ref()?, &self.record.as_ref()?.head);
        Some(match &work.merged {
            Some(merged) => {
                WorkLabels { titles: &merged.titles, kind: merged.kind.as_deref(), path: merged.path.as_deref() }
            }
            None => {
                WorkLabels { titles: head.title.as_slice(), kind: head.kind.as_deref(), path: head.path.as_deref() }
            }
        })
    }
}
