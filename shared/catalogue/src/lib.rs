//! Every operation on a catalogue, one module each. They return typed results and an [`Error`], and print nothing.
//!
//! Operations take a [`Catalogue`], and their results are for staff. What anyone may see comes from [`public::Public`].

pub mod backup;
pub mod check;
pub mod decisions;
pub mod dry_run;
mod error;
pub mod explain;
mod marks;
mod pipeline;
pub mod public;
pub mod reindex;
pub mod replace;
pub mod replay;
mod resend;
pub mod search;
pub mod shadow;
#[cfg(feature = "aws")]
pub mod stack;
pub mod status;
pub mod submit;
pub mod verify;
pub mod words;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use fonds_common::messaging::Request;
use fonds_common::outbox_mark::{ensure_not_behind, handed_on};
use fonds_common::{PART_RECORDS, Services, Stage};
use fonds_formats::Config;
use fonds_index::Index;
use fonds_state::{Meta, Snapshot, State, SweepTask};

use crate::error::fail;

pub use error::{Error, ErrorKind, Result};
pub use pipeline::Pipeline;

/// How long a snapshot of the state stays readable: long enough for a reader in another process to finish.
pub const SNAPSHOT_LIFETIME: Duration = Duration::from_secs(900);

/// How much of the state each builder of documents may cache.
pub const READER_CACHE_BYTES: usize = 360 << 20;

/// A progress callback. A long step calls it with the count done so far, and drops it at the end.
pub type Meter = Box<dyn Fn(u64) + Send + Sync>;

/// One catalogue: its store, state, index and stages.
pub struct Catalogue {
    pub services: Services,
    pub state: State,
    pub index: Arc<dyn Index>,
    pub pipeline: Box<dyn Pipeline>,
    pub config: Config,
    /// The configuration as it was written, which backups and shadows copy.
    pub config_text: String,
    /// How many records its loads put in a part.
    pub part_records: usize,
    /// How long an operation waits for a load of its own to become searchable.
    pub wait_limit: Duration,
    /// Makes the meter for a long step, from what the step counts and its total, if that is known.
    pub meter: fn(&'static str, Option<u64>) -> Meter,
    /// Is given each warning for the operator as it arises, so that none is lost if the operation then fails.
    pub warn: fn(&str),
    /// Another process is writing to the catalogue, or has left work that this one could not finish.
    pub is_behind: bool,
    /// This is a throwaway copy for a dry run, whose index holds only the documents that change.
    pub is_dry_run: bool,
}

impl Catalogue {
    /// A catalogue that can be read. It takes changes once it is given a `pipeline`.
    pub fn new(services: Services, index: Arc<dyn Index>, config_text: String) -> Result<Self> {
        let config = Config::parse(&config_text).context("cannot use the configuration");
        Ok(Self {
            state: State::new(services.store.clone(), services.clock.clone(), SNAPSHOT_LIFETIME),
            config: config.map_err(|error| Error::new(ErrorKind::Invalid, error))?,
            services,
            index,
            pipeline: Box::new(pipeline::ReadOnly),
            config_text,
            part_records: PART_RECORDS,
            wait_limit: Duration::from_secs(86_400),
            meter: |_, _| Box::new(|_| ()),
            warn: |_| (),
            is_behind: false,
            is_dry_run: false,
        })
    }

    /// The newest snapshot of the state. Fails if nothing has been loaded, or if the state lacks commits that have
    /// already been passed to later stages.
    pub async fn snapshot(&self) -> Result<Snapshot> {
        let handed_on = handed_on(&self.services.store).await?;
        let snapshot = self.state.snapshot().await?;
        ensure_not_behind(snapshot.as_ref().map_or(0, |snapshot| snapshot.meta.number), handed_on)?;
        let Some(snapshot) = snapshot else {
            fail!(NotFound, "nothing has been loaded here yet; `fonds load FILE` does that")
        };
        Ok(snapshot)
    }

    /// Finishes what an earlier command left, and applies a changed configuration.
    pub async fn catch_up(&self) -> Result<()> {
        if self.state.snapshot().await?.is_some() {
            self.services.messenger.send(Stage::Matcher, &Request::Tick).await?;
        }
        self.pipeline.drain(self).await
    }

    /// Makes what has been written to the index searchable. A failure counts only in the generation that readers see.
    pub async fn refresh(&self) -> Result<()> {
        for generation in self.state.snapshot().await?.map(|snapshot| snapshot.meta.generations).unwrap_or_default() {
            if self.index.exists(&generation).await?
                && let Err(error) = self.index.refresh(&generation).await
                && self.index.published().await?.is_some_and(|published| published == generation)
            {
                return Err(error.into());
            }
        }
        Ok(())
    }

    /// Whether the state is in an earlier stored format, or its upgrade from one is unfinished.
    pub async fn is_upgrading(&self) -> Result<bool> {
        Ok(self.state.snapshot().await?.is_some_and(|snapshot| {
            let meta = &snapshot.meta;
            meta.format < Meta::FORMAT || meta.sweeps.iter().any(|sweep| sweep.task == SweepTask::Upgrade)
        }))
    }

    /// Ends a session of writing. Without this, the next one looks for unfinished work.
    pub async fn close(&self) -> Result<()> {
        self.pipeline.close(self).await
    }
}
