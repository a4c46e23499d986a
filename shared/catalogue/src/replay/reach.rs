//! Checks that another catalogue's journal still has everything since the backup that was restored here.

use fonds_common::HousekeepingLog;
use fonds_common::store::{self, folder};
use fonds_model::began_by;
use fonds_model::time::{self, DAY, Micros};
use fonds_state::{Load, Snapshot};

use super::Journal;
use crate::Catalogue;
use crate::error::Result;

/// Says in words why the journal may lack input from after `since`. Returns `None` if it is complete.
pub async fn gap_after(since: Micros, source: &Catalogue, journal: &Journal) -> Result<Option<String>> {
    let log = HousekeepingLog::read(&source.services.store).await?;
    // On a stack, the bucket itself expires the journal when the housekeeper has stopped.
    let is_kept_up =
        |log: &HousekeepingLog| !source.pipeline.is_remote() || source.services.clock.now() - log.expired < 2 * DAY;
    let whole_after = log.filter(is_kept_up).and_then(|log| log.journal_whole_after);
    let oldest = journal.values().flatten().map(|part| part.last_modified.timestamp_micros()).min();
    match (whole_after, oldest) {
        (Some(lost), _) if lost > since => return Ok(Some(format!("it has expired up to {}", time::format(lost)))),
        (None, Some(oldest)) if since > 0 && oldest > since => {
            return Ok(Some(format!("it begins at {}", time::format(oldest))));
        }
        (None, None) if since > 0 => return Ok(Some("it is empty".to_owned())),
        _ => {}
    }
    // Only the matcher's own loads, whose names start with a word, have receipts and no parts.
    for receipt in store::list(&source.services.store, folder::RECEIPTS).await? {
        let load = receipt.location.as_ref().split('/').nth(1).unwrap_or_default();
        let is_later =
            load.starts_with(|c: char| c.is_ascii_digit()) && receipt.last_modified.timestamp_micros() > since;
        // The receipts of the last load in the backup come after it, and may outlast its parts.
        let has_expired = whole_after.is_some() && began_by(load, since);
        if is_later && !has_expired && !journal.contains_key(load) {
            return Ok(Some(format!("it lacks load {load}")));
        }
    }
    // The state may be the very thing that was lost, so it is asked only if it can be read.
    let Ok(Some(snapshot)) = source.state.snapshot().await else { return Ok(None) };
    Ok(missing_load(since, &snapshot, journal).await.unwrap_or(None).map(|load| format!("it lacks load {load}")))
}

/// A load that the state took in after `since`, and whose parts are not all in the journal.
async fn missing_load(since: Micros, snapshot: &Snapshot, journal: &Journal) -> Result<Option<String>> {
    let mut scan = snapshot.rows.all::<Load>().await?;
    while let Some((name, load)) = scan.next().await? {
        let parts = if load.finished { load.part_count.unwrap_or(0) as usize } else { load.parts.len() };
        if load.last_progress > since && journal.get(&name).map_or(0, Vec::len) < parts {
            return Ok(Some(name));
        }
    }
    Ok(None)
}
