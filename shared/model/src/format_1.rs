//! Reads the rows of stored format 1, which stay as they are until they next change.
//!
//! Format 2 only adds fields at the end of a row, with two exceptions: a record, which has a tag of its own, and the
//! sweeps in the state's `Meta`. A sweep then applies the present rules to the records that they affect.

use serde::{Deserialize, Serialize};

use crate::record::{Head, Status};
use crate::stamp::{Arrival, Stamp};
use crate::stored::{LiveVersion, StoredRecord};
use crate::time::Micros;

/// The stamp of a last live version that was not kept. Any real one outranks it.
pub(crate) const UNKNOWN: Stamp =
    Stamp { version: Some(i64::MIN), modified: None, arrival: Arrival { time: 0, file: 0, line: 0 }, lead: 0 };

impl LiveVersion {
    /// Format 1 let a blocked deletion hide by its own links and place. Those stand in for the live
    /// version that it did not keep, so that what they hid stays hidden.
    pub fn standing_in_for(deletion: &Head) -> Self {
        Self { stamp: UNKNOWN, head: Head { status: Status::Visible, ..deletion.without_content() } }
    }
}

/// Returns the operator's warning about a record for which `Entry::has_block_without_a_place` is true.
pub fn block_without_a_place(id: &str) -> String {
    format!(
        "{id} is blocked and deleted, and no live version of it is kept, so the block may not hide what was \
         merged with it or lay beneath it; block those works too"
    )
}

/// A record as format 1 stored it.
#[derive(Deserialize)]
struct OldStored {
    version: Option<i64>,
    modified: Option<Micros>,
    arrival: Arrival,
    seen_later: Option<Micros>,
    head: Head,
    data_bytes: u32,
    counts_as: Status,
}

impl From<OldStored> for StoredRecord {
    fn from(old: OldStored) -> Self {
        let OldStored { version, modified, arrival, seen_later, head, data_bytes, counts_as } = old;
        let is_blocked_deletion = head.status == Status::Deleted && counts_as == Status::Suppressed;
        Self {
            stamp: Stamp { version, modified, arrival, lead: 0 },
            last_live: is_blocked_deletion.then(|| LiveVersion::standing_in_for(&head).into()),
            is_deleted: counts_as == Status::Deleted,
            seen_later,
            head,
            data_bytes,
            counts_as,
            ..Self::default()
        }
    }
}

/// Encodes an entry's record. Format 1 stored an `Option`, whose tags were 0 and 1.
pub(crate) mod stored {
    use super::*;

    #[derive(Serialize, Deserialize)]
    enum Tagged<Old, New> {
        Absent,
        Format1(Old),
        Format2(New),
    }

    pub fn serialize<S: serde::Serializer>(record: &Option<StoredRecord>, serializer: S) -> Result<S::Ok, S::Error> {
        record.as_ref().map_or(Tagged::<(), _>::Absent, Tagged::Format2).serialize(serializer)
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<StoredRecord>, D::Error> {
        Ok(match Tagged::<OldStored, StoredRecord>::deserialize(deserializer)? {
            Tagged::Absent => None,
            Tagged::Format1(old) => Some(old.into()),
            Tagged::Format2(stored) => Some(stored),
        })
    }
}
