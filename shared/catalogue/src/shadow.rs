//! Brings a shadow catalogue up to date with its primary, so that a new configuration can be tried on the same records.

use std::collections::BTreeSet;
use std::io::Seek;
use std::sync::Arc;

use fonds_common::store::{self, folder};
use fonds_common::{Invocation, NO_DEADLINE, PackedPart};
use fonds_model::time::{DAY, Micros};
use serde::{Deserialize, Serialize};

use crate::Catalogue;
use crate::backup::{self, Restored};
use crate::error::Result;

/// The least time that any journal is kept. A shadow that followed within this time can have missed nothing.
const SHORTEST_JOURNAL: Micros = DAY;

/// When a shadow last followed its primary, and the parts of that journal which it has had.
#[derive(Default, Serialize, Deserialize)]
struct Followed {
    at: Micros,
    parts: BTreeSet<String>,
}

/// What one update of a shadow has copied and written.
#[derive(Default, Serialize)]
pub struct Shadowed {
    /// How many records were copied by a backup.
    pub restored: u64,
    /// How many parts were copied from the journal.
    pub parts: usize,
    pub documents_written: u64,
}

/// Copies what is new in the primary's journal, after a whole backup if the journal may not reach back far enough.
pub async fn follow(shadow: &Catalogue, primary: &Catalogue, primary_name: String) -> Result<Shadowed> {
    let (key, now) = (format!("{}/followed", folder::INDICES), shadow.services.clock.now());
    let followed: Followed = store::read_json(&shadow.services.store, &key).await?.unwrap_or_default();

    let mut copied = Restored::default();
    if !(0..SHORTEST_JOURNAL).contains(&(now - followed.at)) {
        // The file has no name, so an interrupted command leaves no copy of the records.
        let mut copy = tempfile::tempfile()?;
        backup::write(primary, &copy).await?;
        copy.rewind()?;
        copied = backup::BackupReader::new(primary_name, copy)?.restore(shadow).await?;
    }
    let journal = store::list(&primary.services.store, folder::JOURNAL).await?;
    let unseen: Vec<_> =
        journal.iter().map(|object| &object.location).filter(|part| !followed.parts.contains(part.as_ref())).collect();
    let (meter, invocation) =
        ((shadow.meter)("Following", Some(unseen.len() as u64)), Invocation::new(NO_DEADLINE, Arc::default()));
    for (part, number) in unseen.iter().zip(1..) {
        let content = store::read(&primary.services.store, part.as_ref()).await?;
        PackedPart::forwarding(&content, part.filename().unwrap_or_default())?
            .submit(&shadow.services, &invocation)
            .await?;
        fonds_trail::write_if_long(&shadow.services.store, &invocation.trail).await;
        meter(number);
    }
    drop(meter);
    fonds_trail::write(&shadow.services.store, &invocation.trail).await;
    // The matcher takes parts in order, so once this empty load is searchable the copied parts are too.
    let documents_written = copied.documents_written + shadow.apply(|_, _| {}).await?.documents_written;
    let followed = Followed { at: now, parts: journal.iter().map(|object| object.location.to_string()).collect() };
    store::write(&shadow.services.store, &key, serde_json::to_vec(&followed)?).await?;
    Ok(Shadowed { restored: copied.records, parts: unseen.len(), documents_written })
}
