//! Declares a load to be the whole of its source or table, which deletes the records that it did not have.

use crate::error::fail;
use anyhow::Context;
use fonds_model::{Entry, Micros, RecordSet};
use fonds_state::{Rows, Snapshot, StatusCounts};

use crate::Catalogue;
use crate::error::Result;
use crate::words::counted;

/// A finished load that is said to hold all of a source.
pub struct Replacement<'a> {
    pub source: &'a str,
    /// The database table that the load holds all of, if it is not the whole source.
    pub table: Option<&'a str>,
    /// The state as it was before the load.
    pub before: Option<Snapshot>,
    /// The load's arrival. Records that have not arrived since are deleted.
    pub began: Micros,
    /// How many of the load's records were rejected.
    pub rejected: u64,
    /// Whether to go on though `guard_removal` would refuse.
    pub force: bool,
}

/// Deletes what the load did not have. Returns how many records that was, and how many documents were written.
pub async fn replace(catalogue: &Catalogue, replacement: Replacement<'_>) -> Result<(u64, u64)> {
    let Replacement { source, table, before, began, rejected, force } = replacement;
    let set =
        table.map_or(RecordSet::Source(source.to_owned()), |table| RecordSet::table(source, &table.to_lowercase()));
    let (members, absent) = count_members(&catalogue.snapshot().await?.rows, &set, began).await?;
    if let Some(table) = table.filter(|_| members <= absent) {
        fail!(Invalid, "{NOTHING_DELETED}: none of them is a row of the table {table} of {source}; check --table");
    }
    let present = match (before, table) {
        (None, _) => 0,
        (Some(before), Some(_)) => count_members(&before.rows, &set, began).await?.0,
        (Some(before), None) => {
            let counts: StatusCounts = before.rows.row(source).await?;
            counts.0.iter().sum::<u64>() - counts.0[fonds_model::Status::Deleted as usize]
        }
    };
    if !force {
        guard_removal(rejected, absent, present, source).context(NOTHING_DELETED)?;
    }
    Ok((absent, catalogue.apply(|part, _| part.sets.push((set, began))).await?.documents_written))
}

/// How many records a set has, and how many of those have not arrived since `began`.
async fn count_members(rows: &Rows, set: &RecordSet, began: Micros) -> Result<(u64, u64)> {
    let (mut scan, mut members, mut absent) = (rows.starting_with::<Entry>(set.id_prefix(), "").await?, 0, 0);
    while let Some((id, entry)) = scan.next().await? {
        let Some(record) = entry.record.filter(|record| record.is_in(&id, set)) else { continue };
        members += 1;
        absent += u64::from(record.last_seen() < began);
    }
    Ok((members, absent))
}

/// Starts the message of an error that stopped the deletions.
pub const NOTHING_DELETED: &str = "the records were loaded, but nothing was deleted";

/// Refuses to delete a source's absent records when their absence looks like a fault.
pub fn guard_removal(rejected: u64, absent: u64, present: u64, source: &str) -> Result<()> {
    if rejected != 0 {
        fail!(Refused, "a rejected record would be deleted as missing; mend it, or add --force");
    }
    if absent * 10 > present {
        let present = counted(present, "record");
        fail!(
            Refused,
            "{absent} of the {present} of {source} would go, which is over a tenth; if that is right, add --force"
        );
    }
    Ok(())
}
