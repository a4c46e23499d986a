//! Trails: a log of what each stage did with each record, kept as Parquet files in the store.
//!
//! A stage collects [`Events`] in an [`EventBuffer`] and writes them at the end of its invocation. [`history()`]
//! finds one record's events, [`report`] sums up many, and [`tidy`] merges small files and deletes old ones.

mod arrival;
mod durations;
mod fold;
mod history;
mod layout;
mod merge;
mod reader;
pub mod report;
mod writer;

use std::sync::Arc;

use anyhow::Result;
use fonds_common::store::{self, Store};
use fonds_common::{EventBuffer, Events, random_name};
use fonds_model::{Micros, Step, leading_bytes};
use tokio::time::Instant;

pub use fold::tidy;
pub use history::history;

/// Everything about an event except the record's id: what was done, when, and in which load and commit.
/// Thousands of events can share one. The fields are those of [`Events`], and it sorts by time first.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Occasion {
    pub time: Micros,
    pub step: Step,
    pub load: Arc<str>,
    pub commit: u64,
    pub source: Arc<str>,
}

/// Writes the events if many have collected, which bounds the memory of a long invocation.
pub async fn write_if_long(store: &Store, buffer: &EventBuffer) {
    write_events(store, buffer.take(200_000)).await
}

/// Writes what has been added, as one file for each day. A failure is logged and never fails the work.
pub async fn write(store: &Store, buffer: &EventBuffer) {
    write_events(store, buffer.take(0)).await
}

async fn write_events(store: &Store, mut events: Vec<Events>) {
    events.sort_by_key(|events| (events.time, events.step));
    for events in events.chunk_by(|a, b| layout::day_of(a.time) == layout::day_of(b.time)) {
        let key = layout::key(events[0].time, &format!("new-{}", random_name()), 0);
        let began = Instant::now();
        if let Err(error) = async { store::write(store, &key, encode(events)?).await }.await {
            tracing::warn!(error = format!("{error:#}"), "cannot write the trail");
        }
        tracing::debug!(micros = began.elapsed().as_micros(), "time spent on a trail");
    }
}

/// Makes one trail file from `events`, which must be in order of time.
fn encode(events: &[Events]) -> Result<Vec<u8>> {
    const ZSTD_LEVEL: i32 = 1;
    let occasion = |&Events { step, time, ref load, commit, ref source, .. }: &Events| {
        Arc::new(Occasion { time, step, load: load.as_str().into(), commit, source: source.as_str().into() })
    };
    let occasions: Vec<_> = events.iter().map(occasion).collect();
    let mut rows = Vec::with_capacity(events.iter().map(|events| events.ids.len()).sum());
    for (index, events) in events.iter().enumerate() {
        rows.extend(events.ids.iter().map(|id| (leading_bytes(id.as_bytes()), id, index)));
    }
    // Most stages give their ids already sorted, and the stable sort is quick at merging such sequences.
    rows.sort();
    rows.dedup();
    let mut writer = writer::Writer::new(ZSTD_LEVEL)?;
    for (_, id, index) in rows {
        writer.push(id.as_bytes(), &occasions[index..=index])?;
    }
    writer.finish()
}
