//! A record as the state keeps it, and the rule that decides whether an arriving version replaces it.

use std::cmp::Ordering;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::load_name::is_restore;
use crate::record::{Head, Record, Status};
use crate::set::{RecordSet, SetWatermark};
use crate::stamp::Stamp;
use crate::step::Step;
use crate::time::Micros;

/// A record's newest version, and what follows from its earlier ones.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StoredRecord {
    pub stamp: Stamp,
    /// When a stale version last arrived, if that was after the newest version did.
    pub seen_later: Option<Micros>,
    pub head: Head,
    /// The length of the record's `data`, which is stored in a table of its own.
    pub data_bytes: u32,
    /// The record's status for matching, once blocks and sets are taken into account.
    pub counts_as: Status,
    /// Whether the record's own document says `deleted`. If the record also counts as suppressed, it goes on hiding.
    pub is_deleted: bool,
    /// The last live version, which is kept only while the newest version is a deletion.
    pub last_live: Option<Box<LiveVersion>>,
    /// The id of the work that has taken the record's place, if the record counts as deleted.
    pub successor: Option<String>,
    /// The key of the `WorksAtPath` that lists this record among its deleted ones.
    pub deleted_at: Option<String>,
    /// The unfinished loads that the record waits for. Until they finish, they may keep it hidden.
    pub held_by: Vec<String>,
    /// The version and a hash of this row as it was in its database table's last full load.
    pub full_load: Option<(i64, [u8; 8])>,
    /// See `Record::exporter_key`. A version in another format leaves it as it is.
    pub exporter_key: Option<u64>,
    /// See `Record::parent_is_host`. It is that of the last live version.
    pub parent_is_host: bool,
}

/// The newest version of a deleted record that was not itself a deletion, without its content.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LiveVersion {
    pub stamp: Stamp,
    pub head: Head,
}

static NO_HEAD: LazyLock<Head> = LazyLock::new(|| Head { status: Status::Deleted, ..Head::default() });

impl StoredRecord {
    /// Decides what becomes of an arriving version: it is `Stale`, `Unchanged`, or `Merged` in place of the stored one.
    pub fn outcome_of(&self, record: &Record) -> Step {
        match order(record, &self.stamp, &self.head) {
            Ordering::Less => Step::Stale,
            _ if record.head == self.head
                && (record.parent_is_host == self.parent_is_host || record.head.status == Status::Deleted) =>
            {
                Step::Unchanged
            }
            _ => Step::Merged,
        }
    }

    /// Whether a stale version should be kept as `last_live`: the stored version is a deletion, and `record` is the
    /// newest live version that has been seen.
    pub fn should_keep_as_last_live(&self, record: &Record) -> bool {
        self.head.status == Status::Deleted
            && record.head.status != Status::Deleted
            && self.last_live.as_ref().is_none_or(|live| order(record, &live.stamp, &live.head).is_gt())
    }

    /// Whether the record was missing from the newest whole sending of the set that has this watermark.
    pub fn is_dropped_by(&self, watermark: &SetWatermark) -> bool {
        watermark.whole_load.as_ref().is_some_and(|(_, began)| self.last_seen() < *began)
            || watermark.edition.is_some_and(|edition| self.stamp.compare(&edition).is_lt())
    }

    /// Returns when any version of the record last arrived.
    pub fn last_seen(&self) -> Micros {
        self.seen_later.unwrap_or(self.stamp.arrival.time)
    }

    /// Returns the head of the last live version, whose source, links and place are the ones that count. If there has
    /// been no live version, it returns an empty deletion.
    pub fn live_head(&self) -> &Head {
        match &self.last_live {
            Some(live) => &live.head,
            None if self.head.status == Status::Deleted => &NO_HEAD,
            None => &self.head,
        }
    }

    /// Returns the status under which the record is counted for the operator.
    pub fn shown_as(&self) -> Status {
        if self.is_deleted { Status::Deleted } else { self.counts_as }
    }

    /// Whether the record is deleted and yet still suppresses its work.
    pub fn goes_on_hiding(&self) -> bool {
        self.is_deleted && self.counts_as == Status::Suppressed
    }

    /// Whether the record counts as deleted but was live before. A work that names it as a parent then inherits
    /// whatever hides the place where it was.
    pub fn leaves_a_gap(&self) -> bool {
        self.counts_as == Status::Deleted && self.live_head().status.is_live()
    }

    /// Whether a restore or a replay that brought the record has yet to finish.
    pub fn is_being_restored(&self) -> bool {
        self.held_by.iter().any(|load| is_restore(load))
    }

    /// Whether the record waits for an unfinished load to bring its parent.
    pub fn awaits_its_parent(&self) -> bool {
        self.held_by.iter().any(|load| !is_restore(load))
    }

    /// Returns the sets that the record belongs to: its source, and its finding aid or database table.
    pub fn sets(&self, id: &str) -> impl Iterator<Item = RecordSet> {
        let source = self.head.source.as_ref();
        let table = source.filter(|_| self.head.set.is_none()).and_then(|source| RecordSet::table_of(source, id));
        let finding_aid = self.head.set.clone().map(RecordSet::FindingAid);
        source.cloned().map(RecordSet::Source).into_iter().chain(table).chain(finding_aid)
    }

    /// Whether the record belongs to this set and is not deleted already.
    pub fn is_in(&self, id: &str, set: &RecordSet) -> bool {
        !self.is_deleted && self.sets(id).any(|own| own == *set)
    }
}

/// Compares an arriving version with a stored one. The greater is the newer.
fn order(record: &Record, stamp: &Stamp, head: &Head) -> Ordering {
    record.stamp().compare(stamp).then_with(|| record.head.break_tie(head))
}
