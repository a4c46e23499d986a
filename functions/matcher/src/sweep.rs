//! Finds, a slice at a time, the records that a finished load, a new configuration or an upgrade affects.

use std::collections::VecDeque;

use anyhow::Result;
use fonds_rules::record::Status;
use fonds_rules::time::Micros;
use fonds_shared::rejects::Reject;
use fonds_shared::state::{Entry, Floor, Row, Rows, Sweep, SweepTask, block_without_a_place, key_of, waiting_key};
use futures::{StreamExt, TryStreamExt, stream};

/// Takedowns wait for a slice, so it is kept to about a second's work.
const ROWS_SCANNED: usize = 300_000;
const RECORDS_FOUND: usize = 30_000;
const BYTES_FOUND: usize = 32 << 20;
const SWEEPS: usize = 200;

/// What one slice has found.
#[derive(Default)]
pub struct Slice {
    /// The records to work out afresh.
    pub affected: Vec<String>,
    /// Loads that have finished, each with records that waited for it.
    pub released: Vec<(String, Vec<String>)>,
    pub warnings: Vec<Reject>,
    /// The latest arrival that an upgrade has met.
    pub latest: Micros,
}

/// Advances the sweeps of the first load in line.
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
    let (floor, prefix) = match &sweep.task {
        SweepTask::Release(load) => return advance_release(rows, &load.clone(), sweep, shares).await,
        SweepTask::CloseSet(set) => (rows.row::<Floor>(&Floor::key(set)).await?, set.id_prefix()),
        SweepTask::Reconfigure | SweepTask::Upgrade => (Floor::default(), ""),
    };
    let mut scan = rows.scan(&key_of(Entry::TABLE, prefix), &key_of(Entry::TABLE, &sweep.from)).await?;
    let (mut slice, mut scanned, mut bytes) = (Slice::default(), 0, 0);
    while let Some((key, row)) = scan.next().await? {
        let id = String::from_utf8(key[1..].to_vec())?;
        if scanned >= ROWS_SCANNED / shares
            || slice.affected.len() >= RECORDS_FOUND / shares
            || bytes > BYTES_FOUND / shares
        {
            return Ok((slice, Some(Sweep { from: id, ..sweep })));
        }
        scanned += 1;
        let entry = Entry::decode(&row)?;
        let Some(record) = &entry.record else { continue };
        let is_affected = match &sweep.task {
            SweepTask::CloseSet(set) => record.is_in(&id, set) && floor.drops(record),
            SweepTask::Upgrade => {
                slice.latest = slice.latest.max(record.last_seen());
                slice.warnings.extend(entry.has_block_without_a_place().then(|| Reject {
                    id: Some(id.clone()),
                    cause: block_without_a_place(&id),
                    warning: true,
                    ..Reject::default()
                }));
                has_new_rules(&id, &entry)
            }
            SweepTask::Release(_) => false,
            SweepTask::Reconfigure => {
                let is_placed_or_merged =
                    entry.work.as_ref().is_some_and(|work| work.merged.is_some() || !work.shelves.is_empty());
                is_placed_or_merged || record.deleted_at.is_some()
            }
        };
        if is_affected {
            bytes += row.len();
            slice.affected.push(id);
        }
    }
    Ok((slice, None))
}

async fn advance_release(rows: &Rows, load: &str, sweep: Sweep, shares: usize) -> Result<(Slice, Option<Sweep>)> {
    let (prefix, mut ids) = (waiting_key(load, ""), Vec::new());
    let mut scan = rows.scan(&prefix, &waiting_key(load, &sweep.from)).await?;
    while ids.len() <= RECORDS_FOUND / shares
        && let Some((key, _)) = scan.next().await?
    {
        ids.push(String::from_utf8(key[prefix.len()..].to_vec())?);
    }
    let keys: Vec<Vec<u8>> = ids.iter().take(RECORDS_FOUND / shares).map(|id| key_of(Entry::TABLE, id)).collect();
    let fitting = rows.get_sorted(&keys, BYTES_FOUND / shares).await?.len();
    let rest = ids.drain(fitting..).next().map(|from| Sweep { from, ..sweep });
    Ok((Slice { released: vec![(load.to_owned(), ids)], ..Slice::default() }, rest))
}

/// Whether format 1's rules may have left a record otherwise than the present ones do.
fn has_new_rules(id: &str, entry: &Entry) -> bool {
    let is_gone =
        entry.record.as_ref().is_some_and(|record| record.is_deleted || record.head.status == Status::Deleted);
    let is_bare = entry.record.as_ref().is_some_and(|record| record.head.status == Status::Deleted)
        && entry.rulings.is_empty()
        && entry.linked_by.is_empty()
        && entry.ties(id).is_empty();
    // A blocked record may also have been dropped from its set.
    (is_gone && !is_bare)
        || entry.status() == Some(Status::Suppressed)
        || entry.work.as_ref().is_some_and(|work| work.has_node)
}
