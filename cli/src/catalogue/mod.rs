//! A catalogue as the commands see it, whether it is in a folder or on a stack.

mod feed;
mod folder;
mod marks;
mod opening;
mod resend;
mod scratch;
mod stack;
mod workers;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, Result};
use fonds_shared::Services;
use fonds_shared::clock::SystemClock;
use fonds_shared::config::Config;
use fonds_shared::index::Index;
use fonds_shared::messaging::Request;
use fonds_shared::metrics::{Metric, Metrics};
use fonds_shared::stage::Stage;
use fonds_shared::state::{Snapshot, State};
use fonds_shared::store::Store;

pub use feed::{Fed, Feed};
use folder::{EMBEDDED, Folder};
pub use folder::{draft_of, read_if_there, write_atomically};
pub use opening::{Access, Location, remote_index};
pub use resend::{Resend, bytes_of};
pub use stack::Stack;
use workers::{MemoryPost, SNAPSHOT_LIFETIME, Workers};
pub use workers::{READER_CACHE_BYTES, UNHURRIED};

use crate::terminal::{counted, progress, remark};

enum Runner {
    None,
    Workers(Workers),
    Stack(Box<Stack>),
}

pub struct Catalogue {
    pub services: Services,
    pub state: State,
    pub index: Arc<dyn Index>,
    pub config: Config,
    pub config_text: String,
    /// How many records its loads put in a part.
    pub part_records: usize,
    runner: Runner,
    metrics: Arc<Metrics>,
    /// The writes that `wait_for` has already reported.
    reported: AtomicU64,
    /// Held while this process writes to a data folder.
    writing: Option<Writing>,
    /// Another command is writing to its data folder, or has left work that this one could not finish.
    pub is_behind: bool,
    _scratch: Option<scratch::Scratch>,
}

/// A command's hold on a data folder.
struct Writing {
    folder: Folder,
    _lock: std::fs::File,
    /// The address of the index that is being written.
    address: String,
    /// The folder still points to another index, until `finish_move`.
    is_moving: AtomicBool,
}

impl Catalogue {
    fn new(services: Services, index: Arc<dyn Index>, config_text: String) -> Result<Self> {
        Ok(Self {
            state: State::new(&services, SNAPSHOT_LIFETIME),
            config: Config::parse(&config_text).context("cannot use the configuration")?,
            services,
            index,
            config_text,
            part_records: fonds_loader::PART_RECORDS,
            runner: Runner::None,
            metrics: Arc::default(),
            reported: AtomicU64::new(0),
            writing: None,
            is_behind: false,
            _scratch: None,
        })
    }

    /// Runs the stages in this process, over any store and index. With no configuration, the state keeps its own.
    pub fn in_process(
        store: Store,
        index: Arc<dyn Index>,
        config: Option<String>,
        base: Option<Snapshot>,
    ) -> Result<Self> {
        let post = Arc::new(MemoryPost::default());
        let services = Services { store, post: post.clone(), clock: Arc::new(SystemClock) };
        let configured = config.is_some();
        let mut catalogue = Self::new(services, index, config.unwrap_or_default())?;
        if let Some(base) = base {
            catalogue.state = catalogue.state.laid_over(base);
        }
        let settings = fonds_matcher::Settings {
            config: configured.then(|| catalogue.config.merge.clone()),
            ..Default::default()
        };
        let Self { services, state, index, metrics, .. } = &catalogue;
        catalogue.runner =
            Runner::Workers(Workers::start(post, services, state, index.clone(), settings, metrics.clone()));
        Ok(catalogue)
    }

    /// Sends its work to a stack's queues.
    pub fn on_stack(stack: Stack, index: Arc<dyn Index>, config_text: String) -> Result<Self> {
        let catalogue = Self::new(stack.services.clone(), index, config_text)?;
        Ok(Self { runner: Runner::Stack(stack.into()), ..catalogue })
    }

    pub async fn snapshot(&self) -> Result<Snapshot> {
        let handed_on = fonds_matcher::handed_on(&self.services.store).await?;
        let snapshot = self.state.snapshot().await?;
        fonds_matcher::ensure_not_behind(snapshot.as_ref().map_or(0, |snapshot| snapshot.meta.number), handed_on)?;
        snapshot.context("nothing has been loaded here yet; `fonds load FILE` does that")
    }

    /// The rows of a catalogue that is open for writing, which gets an empty state if it has none.
    pub async fn rows(&self) -> Result<fonds_shared::state::Rows> {
        if self.state.snapshot().await?.is_none() {
            self.submit(|_, _| {}).await?;
        }
        Ok(self.snapshot().await?.rows)
    }

    pub fn stack(&self) -> Option<&Stack> {
        if let Runner::Stack(stack) = &self.runner { Some(stack) } else { None }
    }

    /// Finishes what an earlier command left, and applies a changed configuration.
    pub async fn catch_up(&self) -> Result<()> {
        if self.state.snapshot().await?.is_some() {
            self.services.post.send(Stage::Matcher, &Request::Tick).await?;
        }
        self.drain().await
    }

    /// Runs the in-process stages until nothing is left and all is searchable.
    pub async fn drain(&self) -> Result<()> {
        let Runner::Workers(workers) = &self.runner else { return Ok(()) };
        let bar = progress("Indexing", None);
        let mut draining = std::pin::pin!(workers.drain());
        let drained = loop {
            match tokio::time::timeout(Duration::from_millis(200), &mut draining).await {
                Ok(drained) => break drained,
                Err(_) => bar.set_message(format!(
                    "{} written",
                    counted(self.metrics.get(Metric::DocumentsWritten), "document")
                )),
            }
        };
        // Even after a failure, since what was written before it may be a takedown.
        let refreshed = self.refresh().await;
        drained.and(refreshed)?;
        // If a move fails, the index that the folder still points to must get these changes.
        if self.is_moving() { Ok(()) } else { workers.matcher.settle().await }
    }

    /// Makes what has been written visible. Only the generation that readers see must succeed.
    pub async fn refresh(&self) -> Result<()> {
        for generation in self.state.snapshot().await?.map(|snapshot| snapshot.meta.generations).unwrap_or_default() {
            if self.index.exists(&generation).await?
                && let Err(error) = self.index.refresh(&generation).await
                && self.index.published().await?.is_some_and(|published| published == generation)
            {
                return Err(error);
            }
        }
        Ok(())
    }

    /// Whether this command writes another index than the one that its data folder points to.
    pub fn is_moving(&self) -> bool {
        self.writing.as_ref().is_some_and(|writing| writing.is_moving.load(Relaxed))
    }

    /// Points the data folder at the index that this command has built and published.
    pub fn finish_move(&self) -> Result<()> {
        let Some(Writing { folder, address, is_moving, .. }) = self.writing.as_ref().filter(|_| self.is_moving())
        else {
            return Ok(());
        };
        let former = folder.fed_index()?.unwrap_or_default();
        write_atomically(&folder.index_address(), address)?;
        is_moving.store(false, Relaxed);
        if former == EMBEDDED {
            return folder.remove_indices_except(&[]);
        }
        remark(&format!("No change or takedown will reach {former} from now on. Move its readers, and delete it."));
        Ok(())
    }

    /// Returns once a load is searchable, with the number of documents written for it.
    pub async fn wait_for(&self, load: &str) -> Result<u64> {
        let Some(stack) = self.stack() else {
            self.drain().await?;
            let written = self.metrics.get(Metric::DocumentsWritten);
            return Ok(written - self.reported.swap(written, Relaxed));
        };
        let written = stack.wait_for(load, &self.state, &progress("Indexing", None)).await?;
        self.refresh().await?;
        Ok(written)
    }

    /// Does the housekeeper's chores: those that are due or, if `thoroughly`, all.
    pub async fn tidy(&self, thoroughly: bool) -> Result<()> {
        let Runner::Workers(workers) = &self.runner else {
            return self.services.post.send(Stage::Housekeeper, &Request::Tick).await;
        };
        if !workers.housekeeper.lock().await.tidy(thoroughly).await? {
            return Ok(());
        }
        let generations = self.state.snapshot().await?.map(|snapshot| snapshot.meta.generations).unwrap_or_default();
        for generation in &generations {
            if self.index.exists(generation).await? {
                self.index.expunge(generation).await?;
            }
        }
        let Some(Writing { folder, address, .. }) = self.writing.as_ref().filter(|_| !self.is_moving()) else {
            return Ok(());
        };
        let mut embedded = Vec::new();
        if address == EMBEDDED {
            embedded.extend(generations.into_iter().chain(self.index.published().await?));
        }
        folder.remove_indices_except(&embedded)?;
        scratch::remove_abandoned();
        fonds_shared::store::remove_half_written(&folder.store())
    }

    /// Ends a command that wrote. Without this, the next command looks for unfinished work.
    pub async fn close(&self) -> Result<()> {
        let Some(Writing { folder, .. }) = &self.writing else { return Ok(()) };
        self.drain().await?;
        self.tidy(false).await?;
        Ok(std::fs::remove_file(folder.unfinished())?)
    }
}
