//! Sends a load to the matcher, and waits until it is searchable. These are separate steps, so a caller can do either.

use fonds_intake::{Intake, Options};
use object_store::memory::InMemory;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use fonds_common::messaging::Part;
use fonds_common::{Invocation, NO_DEADLINE, PackedPart, Packer, PackerPosition};
use fonds_model::{Micros, load_id};
use fonds_state::{Load, Outcomes, Rows};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::Catalogue;
use crate::error::{Result, fail};

const STOPPED: &str = "the load has stopped";

/// Packs and sends one load, a part at a time.
pub struct LoadWriter<'a> {
    catalogue: &'a Catalogue,
    /// The load's name.
    pub load: String,
    /// The arrival time of everything in the load.
    pub began: Micros,
    pub packer: Packer,
    packed_parts: mpsc::Sender<PackedPart>,
    submitter: JoinHandle<anyhow::Result<()>>,
}

/// What became of a load that is searchable.
#[derive(Clone, Copy, Debug, Default)]
pub struct LoadOutcome {
    pub outcomes: Outcomes,
    pub documents_written: u64,
}

impl Catalogue {
    /// Begins a load.
    pub async fn new_load(&self) -> Result<LoadWriter<'_>> {
        self.new_load_with_suffix("").await
    }

    /// Begins a load whose name has this ending, which tells the matcher of a restore or replay.
    pub(crate) async fn new_load_with_suffix(&self, ending: &str) -> Result<LoadWriter<'_>> {
        // The load must arrive after all that the state holds, even if this clock is behind or another was ahead.
        let snapshot = self.state.snapshot().await?;
        let now = self.services.clock.now();
        let began = snapshot.map_or(now, |snapshot| snapshot.meta.next_arrival(now));
        let writer = self.new_load_named(load_id(began, fastrand::u64(..)) + ending, began);
        Ok(LoadWriter { packer: writer.packer.with_lead(began - now), ..writer })
    }

    /// Begins a load with a given name and arrival.
    pub fn new_load_named(&self, load: String, began: Micros) -> LoadWriter<'_> {
        let (packed_parts, mut queue) = mpsc::channel::<PackedPart>(2);
        let services = self.services.clone();
        let submitter = tokio::spawn(async move {
            let invocation = Invocation::new(NO_DEADLINE, Arc::default());
            while let Some(packed) = queue.recv().await {
                packed.submit(&services, &invocation).await?;
                fonds_trail::write_if_long(&services.store, &invocation.trail).await;
            }
            fonds_trail::write(&services.store, &invocation.trail).await;
            anyhow::Ok(())
        });
        let packer = Packer::new(load.clone(), self.part_records, PackerPosition::default());
        LoadWriter { catalogue: self, packer, load, began, packed_parts, submitter }
    }

    /// Makes the intake that settles the ids of a load's records. `lead` is that of the load's packer.
    pub fn intake(&self, force: bool, lead: Micros) -> Intake {
        // Only on a stack can another load run at the same time.
        let outlines = if self.pipeline.is_remote() { self.services.store.clone() } else { Arc::new(InMemory::new()) };
        Intake::new(self.state.clone(), outlines, Options { force, lead, skip: 0 })
    }

    /// Makes an intake that gives records the ids that a load would, and leaves no trace.
    pub fn trial_intake(&self) -> Intake {
        Intake::new(self.state.clone(), Arc::new(InMemory::new()), Options::default())
    }

    /// Sends a load of one part, and waits until it is searchable.
    pub async fn apply(&self, fill: impl FnOnce(&mut Part, Micros)) -> Result<LoadOutcome> {
        let mut writer = self.new_load().await?;
        let began = writer.began;
        writer.add(0, |part| fill(part, began)).await?;
        writer.finish().await
    }

    /// Waits until a load that has been submitted is searchable. After `limit` it fails with `TimedOut`.
    pub async fn wait_for(&self, load: &str, limit: Duration) -> Result<LoadOutcome> {
        let Ok(written) = tokio::time::timeout(limit, self.pipeline.wait_for(self, load)).await else {
            fail!(TimedOut, "load {load} was accepted, but is not searchable after {limit:?}; see `fonds status`")
        };
        let documents_written = written?;
        let load: Load = self.state.snapshot().await?.context("the load left no state")?.rows.row(load).await?;
        Ok(LoadOutcome { outcomes: load.outcomes, documents_written })
    }
    /// The rows of a catalogue that is open for writing, which gets an empty state if it has none.
    pub async fn rows(&self) -> Result<Rows> {
        if self.state.snapshot().await?.is_none() {
            self.apply(|_, _| {}).await?;
        }
        Ok(self.snapshot().await?.rows)
    }
}

impl LoadWriter<'_> {
    /// Queues a full part for sending. Fails with the cause if an earlier part could not be sent.
    pub async fn send(&mut self, packed: PackedPart) -> Result<()> {
        if self.packed_parts.send(packed).await.is_ok() {
            return Ok(());
        }
        (&mut self.submitter).await.context(STOPPED)??;
        fail!(Failed, "{STOPPED}")
    }

    /// Lets `add` put about `bytes` bytes into the current part, and sends a part when one is full.
    pub async fn add(&mut self, bytes: usize, add: impl FnOnce(&mut Part)) -> Result<()> {
        match self.packer.add(bytes, add) {
            Some(packed) => self.send(packed).await,
            None => Ok(()),
        }
    }

    /// Sends the last part, which `inspect` sees first. Returns the load's name once all of it is accepted.
    pub async fn submit(mut self, inspect: impl FnOnce(&PackedPart) -> anyhow::Result<()>) -> Result<String> {
        let last = self.packer.finish();
        inspect(&last)?;
        self.send(last).await?;
        drop(self.packed_parts);
        self.submitter.await.context(STOPPED)??;
        Ok(self.load)
    }

    /// Submits the load, and waits until it is searchable.
    pub async fn finish(self) -> Result<LoadOutcome> {
        let catalogue = self.catalogue;
        catalogue.wait_for(&self.submit(|_| Ok(())).await?, catalogue.wait_limit).await
    }
}
