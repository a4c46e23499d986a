//! Reads the messages and journal parts of stored format 1.

use fonds_model::{Arrival, Head, Micros, OperatorDecision, Record, RecordSet};
use fonds_model::{Generation, OldBuiltDocument, ReceiptId};
use serde::Deserialize;

use super::wire::Message;
use super::{Bulk, Changed, Instruction, Job, Part, Release, Request, Sequence};

// Since format 1 these types have only gained fields at their ends, so they need no conversion.
macro_rules! read_as_they_are {
    ($($message:ty),*) => {$(
        impl Message for $message {
            type Format1 = Self;
        }
    )*};
}

read_as_they_are!(Request, Changed, Release, Job, u64);

impl Message for Part {
    type Format1 = OldPart;
}

/// A `Part` as format 1 stored it.
#[derive(Deserialize)]
pub struct OldPart {
    load: String,
    sequence: Sequence,
    records: Vec<OldRecord>,
    later_arrivals: Vec<(String, Micros)>,
    decisions: Vec<OperatorDecision>,
    sets: Vec<(RecordSet, Micros)>,
    instructions: Vec<Instruction>,
}

#[derive(Deserialize)]
struct OldRecord {
    id: String,
    version: Option<i64>,
    modified: Option<Micros>,
    arrival: Arrival,
    head: Head,
    data: String,
}

impl From<OldPart> for Part {
    fn from(OldPart { load, sequence, records, later_arrivals, decisions, sets, instructions }: OldPart) -> Self {
        let record = |OldRecord { id, version, modified, arrival, head, data }| Record {
            id,
            version,
            modified,
            arrival,
            head,
            data,
            ..Record::default()
        };
        let records = records.into_iter().map(record).collect();
        Self { load, sequence, records, later_arrivals, decisions, sets, instructions, ..Self::default() }
    }
}

impl Message for Bulk {
    type Format1 = OldBulk;
}

/// A `Bulk` as format 1 sent it.
#[derive(Deserialize)]
pub struct OldBulk(u64, Vec<ReceiptId>, Vec<Generation>, bool, Vec<OldBuiltDocument>);

impl From<OldBulk> for Bulk {
    fn from(OldBulk(version, receipt_ids, generations, announce, documents): OldBulk) -> Self {
        let documents = documents.into_iter().map(Into::into).collect();
        Self { version, receipt_ids, generations, announce, documents, urgent: false }
    }
}
