//! Marks of the loads that commands have begun. The matcher hears of a load only from its first part, so
//! without these a load that is still being read, or was killed early, would look like none at all.

use std::collections::BTreeMap;

use anyhow::Result;
use fonds_rules::time::{Micros, SECOND};
use fonds_shared::messaging::{REPLAY, RESTORE};
use fonds_shared::state::Load;
use fonds_shared::store::{self, folder};

use super::Catalogue;

/// On a stack, another operator's load that began less than this long ago may still be running.
const MAY_BE_RUNNING: Micros = 3600 * SECOND;

/// A load that has been marked as begun.
#[must_use = "the mark stays until it is given to `end_load`"]
pub struct Mark {
    name: String,
    description: String,
}

fn kind(name: &str) -> [bool; 2] {
    [RESTORE, REPLAY].map(|ending| name.ends_with(ending))
}

impl Catalogue {
    /// `name` is the load's own if finishing that load is all that the command has to do.
    pub async fn begin_load(&self, name: &str, description: String) -> Result<Mark> {
        store::write(&self.services.store, &format!("{}/{name}", folder::LOADS), description.clone()).await?;
        Ok(Mark { name: name.to_owned(), description })
    }

    /// Removes a mark, and those of the interrupted commands of its kind that it has taken the place of.
    pub async fn end_load(&self, mark: Mark) -> Result<()> {
        let (store, mut done) = (&self.services.store, Vec::new());
        for object in store::list(store, folder::LOADS).await? {
            let name = object.location.filename().unwrap_or_default();
            let is_old = self.services.clock.now() - object.last_modified.timestamp_micros() > MAY_BE_RUNNING;
            let is_over = self.stack().is_none()
                || name == mark.name
                || is_old
                || store::read_if_there(store, object.location.as_ref())
                    .await?
                    .is_some_and(|text| text == mark.description);
            if is_over && kind(name) == kind(&mark.name) {
                done.push(object);
            }
        }
        store::delete(store, done).await
    }

    /// The loads that are running or were interrupted, each with what it was loading.
    pub async fn unfinished_loads(&self) -> Result<BTreeMap<String, String>> {
        let (store, mut loads) = (&self.services.store, BTreeMap::new());
        let marks = store::list(store, folder::LOADS).await?;
        let snapshot = self.state.snapshot().await?;
        for object in marks {
            let name = object.location.filename().unwrap_or_default();
            if let Some(snapshot) = &snapshot
                && snapshot.rows.row::<Load>(name).await?.finished
            {
                continue;
            }
            if let Some(description) = store::read_if_there(store, object.location.as_ref()).await? {
                loads.insert(name.to_owned(), String::from_utf8_lossy(&description).into_owned());
            }
        }
        for (name, count) in snapshot.iter().flat_map(|snapshot| &snapshot.meta.waiting) {
            let held = format!("it keeps {} hidden", crate::terminal::counted(*count, "record"));
            loads.entry(name.clone()).and_modify(|description| *description += &format!("; {held}")).or_insert(held);
        }
        Ok(loads)
    }
}
