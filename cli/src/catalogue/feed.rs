//! Sends one load to the matcher and waits until it is searchable.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use fonds_loader::{Packer, Parcel, Progress, load_id};
use fonds_rules::time::Micros;
use fonds_shared::messaging::Part;
use fonds_shared::stage::Invocation;
use fonds_shared::state::{Load, Outcomes};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::Catalogue;
use super::workers::UNHURRIED;

pub struct Feed<'a> {
    catalogue: &'a Catalogue,
    pub load: String,
    /// The arrival of everything in it.
    pub began: Micros,
    pub packer: Packer,
    parcels: mpsc::Sender<Parcel>,
    submitter: JoinHandle<Result<()>>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Fed {
    pub outcomes: Outcomes,
    pub documents_written: u64,
}

impl Catalogue {
    pub async fn feed(&self) -> Result<Feed<'_>> {
        self.feed_ending("").await
    }

    /// A load whose name has this ending.
    pub async fn feed_ending(&self, ending: &str) -> Result<Feed<'_>> {
        // After all that the state holds, even if this machine's clock is behind or another's was ahead.
        let snapshot = self.state.snapshot().await?;
        let now = self.services.clock.now();
        let began = snapshot.map_or(now, |snapshot| snapshot.meta.next_arrival(now));
        let feed = self.feed_as(load_id(began, fastrand::u64(..)) + ending, began);
        Ok(Feed { packer: feed.packer.with_lead(began - now), ..feed })
    }

    pub fn feed_as(&self, load: String, began: Micros) -> Feed<'_> {
        let (parcels, mut queue) = mpsc::channel::<Parcel>(2);
        let services = self.services.clone();
        let submitter = tokio::spawn(async move {
            let invocation = Invocation::new(UNHURRIED, Arc::default());
            while let Some(parcel) = queue.recv().await {
                parcel.submit(&services, &invocation).await?;
                invocation.trail.write_if_long(&services.store).await;
            }
            invocation.trail.write(&services.store).await;
            Ok(())
        });
        Feed {
            catalogue: self,
            packer: Packer::new(load.clone(), self.part_records, Progress::default()),
            load,
            began,
            parcels,
            submitter,
        }
    }

    /// A load of one part.
    pub async fn submit(&self, fill: impl FnOnce(&mut Part, Micros)) -> Result<Fed> {
        let mut feed = self.feed().await?;
        let began = feed.began;
        feed.add(0, |part| fill(part, began)).await?;
        feed.finish(|_| Ok(())).await
    }
}

impl Feed<'_> {
    pub async fn send(&mut self, parcel: Parcel) -> Result<()> {
        if self.parcels.send(parcel).await.is_ok() {
            return Ok(());
        }
        Err((&mut self.submitter).await?.err().unwrap_or_else(|| anyhow!("the load has stopped")))
    }

    pub async fn add(&mut self, bytes: usize, add: impl FnOnce(&mut Part)) -> Result<()> {
        match self.packer.add(bytes, add) {
            Some(parcel) => self.send(parcel).await,
            None => Ok(()),
        }
    }

    /// `inspect` sees the last parcel before it goes.
    pub async fn finish(mut self, inspect: impl FnOnce(&Parcel) -> Result<()>) -> Result<Fed> {
        let last = self.packer.finish();
        inspect(&last)?;
        self.send(last).await?;
        drop(self.parcels);
        self.submitter.await??;
        let documents_written = self.catalogue.wait_for(&self.load).await?;
        let load: Load =
            self.catalogue.state.snapshot().await?.context("the load left no state")?.rows.row(&self.load).await?;
        Ok(Fed { outcomes: load.outcomes, documents_written })
    }
}
