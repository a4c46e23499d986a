//! What an operation needs from the stages, whether they run on a stack or in the same process.

use std::collections::BTreeMap;

use async_trait::async_trait;
use fonds_common::Stage;
use fonds_common::messaging::Request;

use crate::Catalogue;
use crate::error::{Result, fail};

/// The stages behind a catalogue. The default methods suit stages that need nothing done for them.
#[async_trait]
pub trait Pipeline: Send + Sync {
    /// Returns once a load is searchable, with the number of documents written for it.
    async fn wait_for(&self, _catalogue: &Catalogue, load: &str) -> Result<u64> {
        fail!(Refused, "this catalogue is open only for reading, so load {load} cannot finish")
    }

    /// Runs the stages until nothing is left and all is searchable, if they run only when asked.
    async fn drain(&self, _catalogue: &Catalogue) -> Result<()> {
        Ok(())
    }

    /// Has the housekeeper do what is due. With `thoroughly`, a housekeeper in this process does all its tasks.
    async fn tidy(&self, catalogue: &Catalogue, _thoroughly: bool) -> Result<()> {
        Ok(catalogue.services.messenger.send(Stage::Housekeeper, &Request::Tick).await?)
    }

    /// Ends a session of writing.
    async fn close(&self, _catalogue: &Catalogue) -> Result<()> {
        Ok(())
    }

    /// Whether the stages run elsewhere, so that changes can be on their way at any time.
    fn is_remote(&self) -> bool {
        false
    }

    /// How many messages wait in each queue, and how many are in each dead-letter queue.
    async fn queue_lengths(&self) -> Result<[BTreeMap<String, u64>; 2]> {
        Ok(Default::default())
    }

    /// Returns dead letters to their queues, and counts them by stage.
    async fn redrive(&self) -> Result<BTreeMap<String, u64>> {
        Ok(BTreeMap::new())
    }

    /// Whether the stages write to another index than the one that the catalogue's readers are sent to.
    fn is_moving(&self) -> bool {
        false
    }

    /// Sends the catalogue's readers to the index that a reindex has just built and published.
    fn finish_move(&self) -> Result<()> {
        Ok(())
    }
}

/// Stands in for the stages of a catalogue that is only read.
pub(crate) struct ReadOnly;

impl Pipeline for ReadOnly {}
