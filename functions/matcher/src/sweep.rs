//! Finds the records that a finished load, a new configuration or an upgrade affects.
//!
//! Such a search is a sweep. It may scan the whole state, so it is done in slices, one to a commit.

use std::collections::VecDeque;

use anyhow::Result;
use fonds_common::rejects::Reject;
use fonds_model::{Entry, Micros, SetWatermark, Status, block_without_a_place};
use fonds_state::{Rows, Sweep, SweepTask};
use futures::{StreamExt, TryStreamExt, stream};

/// This limit and the next three keep a slice to about a second's work, because takedowns wait for it.
const ROWS_SCANNED: usize = 300_000;
const RECORDS_FOUND: usize = 30_000;
const BYTES_FOUND: usize = 32 << 20;
const SWEEPS: usize = 200;

/// What one slice of the sweeps has found, for a round to act on.
#[derive(Default)]
pub struct Slice {
    /// The ids of the records that the rules must be applied to again.
    pub affected: Vec<String>,
    /// Loads that have finished, each with records that waited for it.
    pub released: Vec<(String, Vec<String>)>,
    pub warnings: Vec<Reject>,
    /// The latest arrival time that an upgrade has found.
    pub latest: Micros,
}

/// Advances the sweeps of the load at the front of the queue. Those that are unfinished stay at the front.
pub async fn next_slice(rows: &Rows, sweeps: &mut VecDeque<Sweep>) -> Result<Slice> {
    let count = sweeps.iter().take(SWEEPS).take_while(|sweep| sweep.load == sweeps[0].load).count();
    let taken: Vec<Sweep> = sweeps.drain(..count).collect();
    let advanced: Vec<_> =
        stream::iter(taken).map(|sweep| advance(rows, sweep, count)).buffered(16).try_collect().await?;
    let mut slice = Slice::default();
    for (found, unfinished) in advanced.into_iter().rev() {
        slice.affected.extend(found.affected);
        slice.released.extend(found.released);
        slice.warnings.extend(found.warnings);
        slice.latest = slice.latest.max(found.latest);
        unfinished.into_iter().for_each(|sweep| sweeps.push_front(sweep));
    }
    Ok(slice)
}

/// Does one of `shares` equal shares of a slice. Returns the sweep too, unless it is finished.
async fn advance(rows: &Rows, sweep: Sweep, shares: usize) -> Result<(Slice, Option<Sweep>)> {
    let (watermark, prefix) = match &sweep.task {
        SweepTask::Release(load) => return advance_ending_waits(rows, &load.clone(), sweep, shares).await,
        SweepTask::CloseSet(set) => (rows.row::<SetWatermark>(&set.key()).await?, set.id_prefix()),
        SweepTask::Reconfigure | SweepTask::Upgrade => (SetWatermark::default(), ""),
    };
    let mut scan = rows.starting_with::<Entry>(prefix, &sweep.from).await?;
    let (mut slice, mut scanned, mut bytes) = (Slice::default(), 0, 0);
    while let Some((id, entry)) = scan.next().await? {
        if scanned >= ROWS_SCANNED / shares
            || slice.affected.len() >= RECORDS_FOUND / shares
            || bytes > BYTES_FOUND / shares
        {
            return Ok((slice, Some(Sweep { from: id, ..sweep })));
        }
        scanned += 1;

        let Some(record) = &entry.record else { continue };
        let is_affected = match &sweep.task {
            SweepTask::CloseSet(set) => record.is_in(&id, set) && record.is_dropped_by(&watermark),
            SweepTask::Upgrade => {
                slice.latest = slice.latest.max(record.last_seen());
                let warning = || Reject { id: Some(id.clone()), ..Reject::warning(block_without_a_place(&id)) };
                slice.warnings.extend(entry.has_block_without_a_place().then(warning));
                has_new_rules(&id, &entry)
            }
            SweepTask::Release(_) => false,
            SweepTask::Reconfigure => {
                let is_placed_or_merged =
                    entry.work.as_ref().is_some_and(|work| work.merged.is_some() || !work.paths.is_empty());
                is_placed_or_merged || record.deleted_at.is_some()
            }
        };
        if is_affected {
            bytes += scan.last_bytes;
            slice.affected.push(id);
        }
    }
    Ok((slice, None))
}

async fn advance_ending_waits(rows: &Rows, load: &str, sweep: Sweep, shares: usize) -> Result<(Slice, Option<Sweep>)> {
    let most = RECORDS_FOUND / shares;
    let mut ids = rows.waiting_for(load, &sweep.from, most + 1).await?;
    let fitting = rows.first_entries(&ids[..ids.len().min(most)], BYTES_FOUND / shares).await?.len();
    let rest = ids.drain(fitting..).next().map(|from| Sweep { from, ..sweep });
    Ok((Slice { released: vec![(load.to_owned(), ids)], ..Slice::default() }, rest))
}

/// Whether the current rules may treat this record differently from the rules of format 1.
fn has_new_rules(id: &str, entry: &Entry) -> bool {
    let is_gone =
        entry.record.as_ref().is_some_and(|record| record.is_deleted || record.head.status == Status::Deleted);
    let is_bare = entry.record.as_ref().is_some_and(|record| record.head.status == Status::Deleted)
        && entry.decisions.is_empty()
        && entry.linked_by.is_empty()
        && entry.pointers(id).is_empty();
    // A blocked record may also have been dropped from its set.
    (is_gone && !is_bare)
        || entry.status() == Some(Status::Suppressed)
        || entry.work.as_ref().is_some_and(|work| work.has_node || work.merged.is_some())
}
