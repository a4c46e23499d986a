//! Reads the messages and journal parts of stored format 1.

use fonds_rules::record::{Arrival, Head, Record};
use fonds_rules::time::Micros;
use serde::Deserialize;

use super::wire::Message;
use super::{Bulk, Changed, Job, Order, Part, RecordSet, Release, Request, Ruling, Sequence};

// These have only gained fields at their ends.
macro_rules! read_as_they_are {
    ($($message:ty),*) => {$(
        impl Message for $message {
            type Format1 = Self;
        }
    )*};
}

read_as_they_are!(Request, Changed, Release, Job, Bulk, u64);

impl Message for Part {
    type Format1 = OldPart;
}

#[derive(Deserialize)]
pub struct OldPart {
    load: String,
    sequence: Sequence,
    records: Vec<OldRecord>,
    sightings: Vec<(String, Micros)>,
    rulings: Vec<Ruling>,
    sets: Vec<(RecordSet, Micros)>,
    orders: Vec<Order>,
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
    fn from(OldPart { load, sequence, records, sightings, rulings, sets, orders }: OldPart) -> Self {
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
        Self { load, sequence, records, sightings, rulings, sets, orders, ..Self::default() }
    }
}
