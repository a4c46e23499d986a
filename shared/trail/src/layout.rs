//! Names and lists the trail files in the store: `trails/day=2024-02-01/RUN-N.parquet`.
//!
//! A *run* is one sequence of events sorted by id, in one or more numbered files that have no id in common.
//! An invocation writes a run of one file, named `new-…`, and a fold writes a run named `folded-…`.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, bail};
use fonds_common::store::{self, Store, folder};
use fonds_model::time::{self, DAY, Micros};
use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectMeta;

use super::reader::{self, RowGroup};

const FOOTERS_AT_ONCE: usize = 32;
const ATTEMPTS: usize = 5;
/// The prefix of the name of a run that a fold wrote.
pub const FOLDED: &str = "folded";

/// The files of each of a day's runs, by the run's name.
pub type Runs = BTreeMap<String, Vec<ObjectMeta>>;

/// The midnight, in UTC, at which the day of `time` began.
pub fn day_of(time: Micros) -> Micros {
    time - time.rem_euclid(DAY)
}

/// The key in the store of one file of a run.
pub fn key(day: Micros, run: &str, number: usize) -> String {
    format!("{}/day={}/{run}-{number}.parquet", folder::TRAILS, &time::format(day)[..10])
}

/// Lists every day's runs, ignoring objects that are not named like trail files.
pub async fn days(store: &Store) -> Result<BTreeMap<Micros, Runs>> {
    let day_and_run = |file: &ObjectMeta| {
        let (day, name) = file.location.as_ref().split_once("/day=")?.1.split_once('/')?;
        let midnight = day.parse::<chrono::NaiveDate>().ok()?.and_hms_opt(0, 0, 0)?;
        Some((midnight.and_utc().timestamp_micros(), name.strip_suffix(".parquet")?.rsplit_once('-')?.0.to_owned()))
    };
    let mut days: BTreeMap<Micros, Runs> = BTreeMap::new();
    for file in store::list(store, folder::TRAILS).await? {
        if let Some((day, run)) = day_and_run(&file) {
            days.entry(day).or_default().entry(run).or_default().push(file);
        }
    }
    Ok(days)
}

/// Lists the row groups of `files` from their footers.
pub async fn row_groups(store: &Store, files: &[ObjectMeta]) -> Result<Vec<Arc<RowGroup>>> {
    let footers: Vec<_> = files.iter().map(|file| reader::row_groups(store, file)).collect();
    let groups: Vec<Vec<RowGroup>> = stream::iter(footers).buffered(FOOTERS_AT_ONCE).try_collect().await?;
    Ok(groups.into_iter().flatten().map(Arc::new).collect())
}

/// Calls `work` with the row groups of the days from `since` on. Starts again if a fold replaces files meanwhile.
pub async fn with_row_groups<T, F: Future<Output = Result<T>>>(
    store: &Store,
    since: Micros,
    work: impl Fn(Vec<Arc<RowGroup>>) -> F,
) -> Result<T> {
    let list = || async {
        let days = days(store).await?.into_iter().filter(|(day, _)| day + DAY > since);
        anyhow::Ok(days.flat_map(|(_, runs)| runs.into_values().flatten()).collect::<Vec<_>>())
    };
    let is_folded = |file: &&ObjectMeta| file.location.filename().is_some_and(|name| name.starts_with(FOLDED));
    let is_gone = |error: &anyhow::Error| matches!(error.downcast_ref(), Some(object_store::Error::NotFound { .. }));
    let mut files = list().await?;
    for _ in 0..ATTEMPTS {
        // A listing made during a fold can miss both the fold's output and its deleted input.
        // So it is trusted only if two listings in a row show the same folded files.
        let earlier = std::mem::replace(&mut files, list().await?);
        if earlier.iter().filter(is_folded).eq(files.iter().filter(is_folded)) {
            match async { work(row_groups(store, &files).await?).await }.await {
                Err(error) if is_gone(&error) => files = list().await?,
                outcome => return outcome,
            }
        }
    }
    bail!("the housekeeper kept folding the trails while they were being read; try again")
}
