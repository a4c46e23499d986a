//! `fonds shadow`.

use std::collections::BTreeSet;
use std::io::Seek;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use fonds_loader::Parcel;
use fonds_rules::time::{DAY, Micros};
use fonds_shared::stage::Invocation;
use fonds_shared::store::{self, folder};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Common, backup};
use crate::catalogue::{Access, Catalogue, Location, UNHURRIED};
use crate::say;
use crate::terminal::{counted, print_json, progress};

/// No journal is kept for less, so within this time nothing can have been missed.
const SHORTEST_JOURNAL: Micros = DAY;

#[derive(clap::Args)]
pub struct Shadow {
    /// The catalogue to follow: its data folder or stack file
    primary: PathBuf,
}

#[derive(Default, Serialize, Deserialize)]
struct Followed {
    at: Micros,
    parts: BTreeSet<String>,
}

impl Shadow {
    pub async fn run(self, common: &Common) -> Result<()> {
        let primary = Catalogue::open(&Location::at(&self.primary), Access::Read).await?;
        let own = common.location.stack.as_ref().unwrap_or(&common.location.data);
        ensure!(
            own.canonicalize().ok() != self.primary.canonicalize().ok(),
            "a catalogue cannot shadow itself; name a new folder with --data"
        );
        let location = Location { first_config: Some(primary.config_text.clone()), ..common.location.clone() };
        let shadow = Catalogue::open(&location, Access::Load).await?;
        let (key, now) = (format!("{}/followed", folder::INDICES), shadow.services.clock.now());
        let followed: Followed = store::read_if_there(&shadow.services.store, &key)
            .await?
            .map(|bytes| serde_json::from_slice(&bytes))
            .transpose()?
            .unwrap_or_default();

        let (mut restored, mut written) = (0, 0);
        if !(0..SHORTEST_JOURNAL).contains(&(now - followed.at)) {
            // It has no name, so an interrupted command leaves no copy.
            let mut copy = tempfile::tempfile()?;
            backup::write(&primary, &copy).await?;
            copy.rewind()?;
            let fed;
            (restored, fed) = backup::Opened::new(self.primary.display().to_string(), copy)?.restore(&shadow).await?;
            written += fed.documents_written;
        }
        let journal = store::list(&primary.services.store, folder::JOURNAL).await?;
        let unseen: Vec<_> = journal
            .iter()
            .map(|object| &object.location)
            .filter(|part| !followed.parts.contains(part.as_ref()))
            .collect();
        let (bar, invocation) =
            (progress("Following", Some(unseen.len() as u64)), Invocation::new(UNHURRIED, Arc::default()));
        for part in &unseen {
            let content = store::read(&primary.services.store, part.as_ref()).await?;
            Parcel::forwarding(&content, part.filename().unwrap_or_default())?
                .submit(&shadow.services, &invocation)
                .await?;
            invocation.trail.write_if_long(&shadow.services.store).await;
            bar.inc(1);
        }
        drop(bar);
        invocation.trail.write(&shadow.services.store).await;
        // The matcher takes parts in order, so this one is done after them.
        written += shadow.submit(|_, _| {}).await?.documents_written;
        let followed = Followed { at: now, parts: journal.iter().map(|object| object.location.to_string()).collect() };
        store::write(&shadow.services.store, &key, serde_json::to_vec(&followed)?).await?;
        shadow.close().await?;
        if common.json {
            return print_json(&json!({"restored": restored, "parts": unseen.len(), "documents_written": written}));
        }
        say!(
            "Level with {}: copied {} and {} of its journal. Wrote {} to the index.",
            self.primary.display(),
            counted(restored, "record"),
            counted(unseen.len() as u64, "part"),
            counted(written, "document")
        );
        Ok(())
    }
}
