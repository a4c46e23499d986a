//! Marks of the loads that commands have begun. The matcher hears of a load only from its first part, so
//! without these a load that is still being read, or was killed early, would look like none at all.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use fonds_shared::messaging::RESTORE;
use fonds_shared::state::{Load, Rows, waiting_key};
use fonds_shared::store::{self, folder};

use super::Catalogue;

/// How many of the records that a load keeps hidden are named.
const MOST_NAMED: usize = 3;

/// A load that has been marked as begun.
#[must_use = "the mark stays until it is given to `end_load`"]
pub struct Mark {
    name: String,
    description: String,
}

async fn first_waiting(rows: &Rows, load: &str) -> Result<Vec<String>> {
    let (prefix, mut ids) = (waiting_key(load, ""), Vec::new());
    let mut scan = rows.scan(&prefix, &[]).await?;
    while ids.len() < MOST_NAMED
        && let Some((key, _)) = scan.next().await?
    {
        ids.push(String::from_utf8(key[prefix.len()..].to_vec())?);
    }
    Ok(ids)
}

impl Catalogue {
    /// `name` is the load's own if finishing that load is all that the command has to do.
    pub async fn begin_load(&self, name: &str, description: String) -> Result<Mark> {
        store::write(&self.services.store, &format!("{}/{name}", folder::LOADS), description.clone()).await?;
        Ok(Mark { name: name.to_owned(), description })
    }

    /// Removes a mark, and those of the interrupted commands that it has done again. Any whole restore takes the
    /// place of an interrupted one, since a sound copy may have another name.
    pub async fn end_load(&self, mark: Mark) -> Result<()> {
        let (store, mut done) = (&self.services.store, Vec::new());
        for object in store::list(store, folder::LOADS).await? {
            let key = object.location.as_ref();
            if (key.ends_with(RESTORE) && mark.name.ends_with(RESTORE))
                || store::read_if_there(store, key).await?.is_some_and(|text| text == mark.description)
            {
                done.push(object);
            }
        }
        store::delete(store, done).await
    }

    /// Removes the mark of a load that will not be run again.
    pub async fn abandon(&self, load: &str) -> Result<()> {
        let mut marks = store::list(&self.services.store, folder::LOADS).await?;
        marks.retain(|object| object.location.filename() == Some(load));
        ensure!(!marks.is_empty(), "no load named {load} was interrupted; `fonds status` lists those that were");
        store::delete(&self.services.store, marks).await
    }

    /// Until a restore is whole, the catalogue may lack the blocks and parents that would hide a new record.
    pub async fn ensure_restored(&self) -> Result<()> {
        for object in store::list(&self.services.store, folder::LOADS).await? {
            if let Some(load) = object.location.filename().filter(|name| name.ends_with(RESTORE)) {
                bail!(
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
            let (count, ids) = (crate::terminal::counted(*count, "record"), first_waiting(&snapshot.rows, name).await?);
            let held = format!("it keeps {count} hidden until sent again, such as {}", ids.join(", "));
            loads.entry(name.clone()).and_modify(|description| *description += &format!("; {held}")).or_insert(held);
        }
        Ok(loads)
    }
}
