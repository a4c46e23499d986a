//! The housekeeper's work on trails: it compacts each day's files and deletes expired days.
//!
//! A *fold* is one compaction: it merges several of a day's runs (see `layout`) into one. It deletes its
//! input only when all its output is written. Until then some events are in two files, so readers and later
//! folds drop duplicates.

use std::collections::BTreeMap;

use anyhow::Result;
use fonds_common::random_name;
use fonds_common::store::{self, Store};
use fonds_model::time::{DAY, Micros};
use object_store::ObjectMeta;
use tokio::time::Instant;

use super::layout::{self, FOLDED};
use super::merge::Merge;
use super::writer::Writer;

/// The most runs in one fold. This bounds memory, since a fold holds one row group of each.
const RUNS_AT_ONCE: usize = 200;
/// A fold starts another output file at this size.
const FILE_BYTES: usize = 8 << 20;
const ZSTD_LEVEL: i32 = 3;
/// Until a day is over, only its runs under `SMALL_BYTES` are folded, and only once there are this many.
const WORTH_FOLDING: usize = 64;
const SMALL_BYTES: u64 = 256 << 10;
/// The most folds in one routine call, so that a backlog cannot make the housekeeper run out of time.
const MOST_FOLDS: usize = 10;

type Run = Vec<ObjectMeta>;

fn size(run: &Run) -> u64 {
    run.iter().map(|file| file.size).sum()
}

/// Replaces `files` with one run that holds the same events.
async fn fold(store: &Store, day: Micros, files: Vec<ObjectMeta>) -> Result<()> {
    let began = Instant::now();
    let mut merge = Merge::new(store, &layout::row_groups(store, &files).await?, Vec::new(), None);
    let run = format!("{FOLDED}-{}", random_name());
    let (mut more, mut number) = (merge.advance().await?, 0);
    while more {
        let mut writer = Writer::new(ZSTD_LEVEL)?;
        while more && writer.bytes_written() < FILE_BYTES {
            writer.push(&merge.id, &merge.history)?;
            more = merge.advance().await?;
        }
        store::write(store, &layout::key(day, &run, number), writer.finish()?).await?;
        number += 1;
    }
    store::delete(store, files).await?;
    tracing::debug!(micros = began.elapsed().as_micros(), "time spent on a fold");
    Ok(())
}

/// The runs of one day to fold next, if a fold is worthwhile.
fn runs_to_fold(mut runs: Vec<Run>, into_one: bool) -> Option<Vec<Run>> {
    runs.retain(|run| into_one || size(run) < SMALL_BYTES);
    runs.sort_by_key(size);
    runs.truncate(RUNS_AT_ONCE);
    (runs.len() >= if into_one { 2 } else { WORTH_FOLDING }).then_some(runs)
}

/// Deletes the days that ended at least `kept_days` ago, and does the folds that are worthwhile.
/// With `thoroughly`, it folds every day into a single run.
pub async fn tidy(store: &Store, now: Micros, kept_days: i64, thoroughly: bool) -> Result<()> {
    // A day that fails to fold, as with a damaged file, is skipped so that the other days are still done.
    let mut failures = BTreeMap::new();
    let mut folds = 0;
    loop {
        let folds_before = folds;
        for (day, runs) in layout::days(store).await? {
            if day + DAY <= now - kept_days * DAY {
                store::delete(store, runs.into_values().flatten()).await?;
            } else if (thoroughly || folds < MOST_FOLDS)
                && !failures.contains_key(&day)
                && let Some(runs) = runs_to_fold(runs.into_values().collect(), thoroughly || day + DAY <= now)
            {
                match fold(store, day, runs.concat()).await {
                    Ok(()) => folds += 1,
                    Err(error) => drop(failures.insert(day, error)),
                }
            }
        }
        if folds == folds_before {
            return failures.into_values().next().map_or(Ok(()), Err);
        }
    }
}
