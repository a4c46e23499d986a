//! Marks in the store the loads that commands have begun. The matcher hears of a load only from its first part, so
//! without a mark a load that is still being read, or was killed early, would look like none at all.

use std::collections::BTreeMap;

use fonds_common::store::{self, folder};
use fonds_model::RESTORE;
use fonds_state::Load;

use super::Catalogue;
use crate::error::{Result, fail};
use crate::words::counted;

/// How many of the records that a load keeps hidden are named.
const MOST_NAMED: usize = 3;

/// A load that has been marked as begun.
#[must_use = "the mark stays until it is given to `end_load`"]
pub struct LoadMarker {
    name: String,
    description: String,
}

impl Catalogue {
    /// Marks a load as begun. `name` should be the load's own name if finishing that load is all that the command has
    /// to do, since the mark is then ignored once the matcher has finished the load.
    pub async fn mark_load(&self, name: &str, description: String) -> Result<LoadMarker> {
        store::write(&self.services.store, &format!("{}/{name}", folder::LOADS), description.clone()).await?;
        Ok(LoadMarker { name: name.to_owned(), description })
    }

    /// Removes a mark, and the marks of interrupted commands with the same description, whose work has now been done. A
    /// finished restore clears any interrupted one, since a sound copy of the backup may have another name.
    pub async fn unmark_load(&self, mark: LoadMarker) -> Result<()> {
        let (store, mut done) = (&self.services.store, Vec::new());
        for object in store::list(store, folder::LOADS).await? {
            let key = object.location.as_ref();
            if (key.ends_with(RESTORE) && mark.name.ends_with(RESTORE))
                || store::read_if_there(store, key).await?.is_some_and(|text| text == mark.description)
            {
                done.push(object);
            }
        }
        Ok(store::delete(store, done).await?)
    }

    /// Removes the mark of a load that will not be run again.
    pub async fn abandon(&self, load: &str) -> Result<()> {
        let mut marks = store::list(&self.services.store, folder::LOADS).await?;
        marks.retain(|object| object.location.filename() == Some(load));
        if marks.is_empty() {
            fail!(NotFound, "no load named {load} was interrupted; `fonds status` lists those that were");
        }
        Ok(store::delete(&self.services.store, marks).await?)
    }

    /// Fails if a restore is unfinished: the catalogue may then lack the blocks and parents that would hide a new
    /// record.
    pub async fn ensure_no_unfinished_restore(&self) -> Result<()> {
        for object in store::list(&self.services.store, folder::LOADS).await? {
            if let Some(load) = object.location.filename().filter(|name| name.ends_with(RESTORE)) {
                fail!(
                    Refused,
                    "a restore has not finished, so a load could publish what the backup hides; restore again from a \
                     sound copy or, if there is none, run `fonds abandon {load}` and send the takedowns again"
                );
            }
        }
        Ok(())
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
        let Some(snapshot) = snapshot else { return Ok(loads) };
        for (name, count) in &snapshot.meta.waiting {
            let (count, ids) = (counted(*count, "record"), snapshot.rows.waiting_for(name, "", MOST_NAMED).await?);
            let held = format!("it keeps {count} hidden until sent again, such as {}", ids.join(", "));
            loads.entry(name.clone()).and_modify(|description| *description += &format!("; {held}")).or_insert(held);
        }
        Ok(loads)
    }
}
