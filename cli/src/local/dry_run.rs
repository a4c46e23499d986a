//! Makes a copy of a catalogue that takes changes and throws them away, for dry runs.

use std::sync::Arc;

use anyhow::Result;
use fonds_catalogue::Catalogue;
use fonds_common::outbox_mark::mark_handed_on;
use fonds_common::store;
use fonds_index::EmbeddedIndex;
use fonds_index::markers::{self, GenerationStatus};

use super::folder::Folder;
use super::opening::{Access, Location};
use super::runner::{Place, in_process};
use super::scratch::Scratch;

/// Makes a throwaway copy of the catalogue at a location, which need not exist yet.
pub async fn dry_run_copy(location: &Location) -> Result<Catalogue> {
    let (mut config, mut base) = (location.given_config()?, None);
    if location.stack.is_some() || Folder(location.data.clone()).store().is_dir() {
        let real = Location { config: None, ..location.clone() }.open(Access::Read).await?;
        base = real.state.snapshot().await?;
        config = config.or(Some(real.config_text).filter(|text| !text.is_empty()));
    }
    let scratch = Scratch::new()?;
    let folder = Folder(scratch.path().to_owned());
    folder.create()?;
    let store = store::on_disk(&folder.store())?;
    if let Some(base) = &base {
        mark_handed_on(&store, base.meta.number).await?;
        // One index is enough to show what changes.
        for generation in base.meta.generations.iter().skip(1) {
            markers::set_status(generation, &store, GenerationStatus::Retired).await?;
        }
    }
    let index = Arc::new(EmbeddedIndex::new(folder.index()));
    Ok(Catalogue { is_dry_run: true, ..in_process(store, index, config, base, Place::Temporary { _folder: scratch })? })
}
