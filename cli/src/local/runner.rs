//! Runs the stages in this process, and keeps a data folder in step with what they write.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use async_trait::async_trait;
use fonds_catalogue::{Catalogue, Pipeline, Result};
use fonds_common::files::write_atomically;
use fonds_common::store::{self, Store};
use fonds_common::{Metric, Metrics, Services, SystemClock};
use fonds_index::Index;
use fonds_state::Snapshot;

use super::folder::{EMBEDDED, Folder};
use super::scratch::{self, Scratch};
use super::workers::{MemoryMessenger, Workers};
use crate::terminal::{self, remark};

/// The stages of a catalogue in a data folder, or in memory.
struct InProcess {
    workers: Workers,
    metrics: Arc<Metrics>,
    /// The writes that `wait_for` has already reported.
    reported: AtomicU64,
    place: Place,
}

/// Where an in-process catalogue keeps its files.
pub enum Place {
    /// The caller gave the store and the index, and looks after their files.
    Given,
    DataFolder(Writing),
    /// A temporary folder, which goes when the catalogue does.
    Temporary {
        _folder: Scratch,
    },
}

/// A data folder that this command has locked for writing.
pub struct Writing {
    pub folder: Folder,
    pub _lock: std::fs::File,
    /// The address of the index that is being written.
    pub address: String,
    /// The folder still points to another index, until `finish_move`.
    pub is_moving: AtomicBool,
}

/// Runs the stages in this process, over any store and index. With no configuration, the state keeps its own.
/// With a `base`, the state starts as that snapshot.
pub fn in_process(
    store: Store,
    index: Arc<dyn Index>,
    config: Option<String>,
    base: Option<Snapshot>,
    place: Place,
) -> Result<Catalogue> {
    let (messenger, metrics) = (Arc::new(MemoryMessenger::default()), Arc::<Metrics>::default());
    let services = Services { store, messenger: messenger.clone(), clock: Arc::new(SystemClock) };
    let mut catalogue = Catalogue::new(services, index, config.clone().unwrap_or_default())?;
    if let Some(base) = base {
        catalogue.state = catalogue.state.laid_over(base);
    }
    let settings =
        fonds_matcher::Settings { config: config.map(|_| catalogue.config.merge.clone()), ..Default::default() };
    let Catalogue { services, state, index, .. } = &catalogue;
    let workers =
        Workers::start(messenger, services, state, index.clone(), settings, &catalogue.config.search, metrics.clone());
    let pipeline = Box::new(InProcess { workers, metrics, reported: AtomicU64::new(0), place });
    Ok(Catalogue { pipeline, meter: terminal::meter, ..catalogue })
}

impl InProcess {
    fn writing(&self) -> Option<&Writing> {
        if let Place::DataFolder(writing) = &self.place { Some(writing) } else { None }
    }
}

#[async_trait]
impl Pipeline for InProcess {
    async fn wait_for(&self, catalogue: &Catalogue, _load: &str) -> Result<u64> {
        self.drain(catalogue).await?;
        let written = self.metrics.get(Metric::DocumentsWritten);
        Ok(written - self.reported.swap(written, Relaxed))
    }

    async fn drain(&self, catalogue: &Catalogue) -> Result<()> {
        let meter = (catalogue.meter)("Documents written", None);
        let mut draining = std::pin::pin!(self.workers.drain());
        let drained = loop {
            match tokio::time::timeout(Duration::from_millis(200), &mut draining).await {
                Ok(drained) => break drained,
                Err(_) => meter(self.metrics.get(Metric::DocumentsWritten)),
            }
        };
        // The index is refreshed even after a failure, since what was written before it may be a takedown.
        let refreshed = catalogue.refresh().await;
        drained?;
        refreshed?;
        // The outbox is kept during a move: if that fails, the index that the folder still points to must get these
        // changes.
        if self.is_moving() { Ok(()) } else { Ok(self.workers.matcher.settle().await?) }
    }

    async fn tidy(&self, catalogue: &Catalogue, thoroughly: bool) -> Result<()> {
        if !self.workers.housekeeper.lock().await.tidy(thoroughly).await? {
            return Ok(());
        }
        let generations =
            catalogue.state.snapshot().await?.map(|snapshot| snapshot.meta.generations).unwrap_or_default();
        for generation in &generations {
            if catalogue.index.exists(generation).await? {
                catalogue.index.expunge(generation).await?;
            }
        }
        let Some(Writing { folder, address, .. }) = self.writing().filter(|_| !self.is_moving()) else {
            return Ok(());
        };
        let mut embedded = Vec::new();
        if address == EMBEDDED {
            embedded.extend(generations.into_iter().chain(catalogue.index.published().await?));
        }
        folder.remove_indices_except(&embedded)?;
        scratch::remove_abandoned();
        Ok(store::remove_half_written(&folder.store())?)
    }

    async fn close(&self, catalogue: &Catalogue) -> Result<()> {
        let Some(Writing { folder, .. }) = self.writing() else { return Ok(()) };
        self.drain(catalogue).await?;
        self.tidy(catalogue, false).await?;
        Ok(std::fs::remove_file(folder.unfinished())?)
    }

    fn is_moving(&self) -> bool {
        self.writing().is_some_and(|writing| writing.is_moving.load(Relaxed))
    }

    fn finish_move(&self) -> Result<()> {
        let Some(Writing { folder, address, is_moving, .. }) = self.writing().filter(|_| self.is_moving()) else {
            return Ok(());
        };
        let former = folder.written_index()?.unwrap_or_default();
        write_atomically(&folder.index_address(), address)?;
        is_moving.store(false, Relaxed);
        if former == EMBEDDED {
            return Ok(folder.remove_indices_except(&[])?);
        }
        remark(&format!("No change or takedown will reach {former} from now on. Move its readers, and delete it."));
        Ok(())
    }
}
