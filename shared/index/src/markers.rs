//! Markers: small objects in the store that record each generation's status. They tell an index that has been lost from
//! one that has not been made yet.

use anyhow::Result;
use fonds_common::store::{self, Store, folder};
use fonds_model::Generation;
use serde::{Deserialize, Serialize};

/// Where a generation of the index is in its life, as its marker records it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum GenerationStatus {
    /// The generation has been made, and is being filled or is published.
    Created,
    /// A newer generation has been published, but this one is still written. It may miss a write, which is then noted.
    Replaced,
    /// The operator has gone back to an earlier generation. This one is still written, but is never published again.
    RolledBack,
    /// The generation is no longer wanted, so it is no fault if its index is gone.
    Retired,
}

fn marker(generation: &Generation) -> String {
    format!("{}/{generation}", folder::INDICES)
}

/// Reads a generation's status, which is `None` until the generation has been created.
pub async fn status(generation: &Generation, store: &Store) -> Result<Option<GenerationStatus>> {
    store::read_json(store, &marker(generation)).await
}

/// Notes that a write to this generation has been left undone, so that it may be out of date.
pub async fn note_missed_write(generation: &Generation, store: &Store) -> Result<()> {
    store::write(store, &format!("{}.missed", marker(generation)), "").await
}

pub async fn has_missed_a_write(generation: &Generation, store: &Store) -> Result<bool> {
    Ok(store::read_if_there(store, &format!("{}.missed", marker(generation))).await?.is_some())
}

pub async fn set_status(generation: &Generation, store: &Store, status: GenerationStatus) -> Result<()> {
    store::write(store, &marker(generation), serde_json::to_vec(&status)?).await
}
