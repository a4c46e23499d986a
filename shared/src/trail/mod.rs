//! What each stage did with each record, kept as Parquet files in the store.

mod encoding;
mod fold;
mod group;
mod histogram;
mod history;
mod journey;
mod layout;
mod merge;
mod reader;
pub mod report;
mod writer;

use std::sync::{Arc, Mutex};

use anyhow::Result;
use fonds_rules::time::Micros;
use serde::Serialize;
use tokio::time::Instant;

pub use fold::tidy;
pub use history::history;

use crate::messaging::Bulk;
use crate::store::{self, Store};

/// In the order in which a record meets them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Step {
    Read,
    Rejected,
    Stale,
    Unchanged,
    Merged,
    Embedded,
    Indexed,
}

impl Step {
    pub const ALL: [Self; 7] =
        [Self::Read, Self::Rejected, Self::Stale, Self::Unchanged, Self::Merged, Self::Embedded, Self::Indexed];

    pub fn name(self) -> &'static str {
        ["read", "rejected", "stale", "unchanged", "merged", "embedded", "indexed"][self as usize]
    }
}

/// One thing done to some records at one time.
#[derive(Clone, Debug)]
pub struct Events {
    pub step: Step,
    pub time: Micros,
    /// Empty after the matcher for records that came from a queue.
    pub load: String,
    /// The commit, or the snapshot built from; 0 before the matcher.
    pub commit: u64,
    /// Given when a record is read.
    pub source: String,
    pub ids: Vec<String>,
}

impl Events {
    pub fn of_bulk(step: Step, time: Micros, bulk: &Bulk) -> Self {
        let load = bulk.tickets.first().map(|ticket| ticket.load.clone()).unwrap_or_default();
        let ids = bulk.documents.iter().map(|document| document.id.clone()).collect();
        Self { step, time, load, commit: bulk.version, source: String::new(), ids }
    }
}

/// An event less its id, which thousands of events share. The fields are those of `Events`.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Occasion {
    pub time: Micros,
    pub step: Step,
    pub load: Arc<str>,
    pub commit: u64,
    pub source: Arc<str>,
}

/// The events of one invocation.
#[derive(Debug, Default)]
pub struct Trail(Mutex<Vec<Events>>);

impl Trail {
    pub fn add(&self, events: Events) {
        if !events.ids.is_empty() {
            self.0.lock().expect("no holder panics").push(events);
        }
    }

    /// Keeps a long invocation's memory bounded.
    pub async fn write_if_long(&self, store: &Store) {
        const LONG: usize = 200_000;
        if self.0.lock().expect("no holder panics").iter().map(|events| events.ids.len()).sum::<usize>() >= LONG {
            self.write(store).await;
        }
    }

    /// Writes what has been added, as one file for each day. A failure is logged and never fails the work.
    pub async fn write(&self, store: &Store) {
        let mut events = std::mem::take(&mut *self.0.lock().expect("no holder panics"));
        events.sort_by_key(|events| (events.time, events.step));
        for events in events.chunk_by(|a, b| layout::day_of(a.time) == layout::day_of(b.time)) {
            let key = layout::key(events[0].time, &format!("new-{}", crate::random_name()), 0);
            let began = Instant::now();
            if let Err(error) = async { store::write(store, &key, encode(events)?).await }.await {
                tracing::warn!(error = format!("{error:#}"), "cannot write the trail");
            }
            tracing::debug!(micros = began.elapsed().as_micros(), "time spent on a trail");
        }
    }
}

/// `events` is in order of time.
fn encode(events: &[Events]) -> Result<Vec<u8>> {
    const FASTEST: i32 = 1;
    let occasion = |&Events { step, time, ref load, commit, ref source, .. }: &Events| {
        Arc::new(Occasion { time, step, load: load.as_str().into(), commit, source: source.as_str().into() })
    };
    let occasions: Vec<_> = events.iter().map(occasion).collect();
    let mut rows = Vec::with_capacity(events.iter().map(|events| events.ids.len()).sum());
    for (place, events) in events.iter().enumerate() {
        rows.extend(events.ids.iter().map(|id| (crate::leading_bytes(id.as_bytes()), id, place)));
    }
    // A stable sort, because it merges the sorted runs that most stages leave.
    rows.sort();
    rows.dedup();
    let mut writer = writer::Writer::new(FASTEST)?;
    for (_, id, place) in rows {
        writer.push(id.as_bytes(), &occasions[place..=place])?;
    }
    writer.finish()
}
