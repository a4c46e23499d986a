//! When the housekeeper last did its occasional chores, and how far back that leaves the journal.

use anyhow::Result;
use fonds_rules::time::Micros;
use serde::{Deserialize, Serialize};

use crate::store::{self, Store, folder};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Chores {
    pub expired: Micros,
    pub erased: Micros,
    /// The journal has lost nothing that was written after this time.
    #[serde(default)]
    pub journal_whole_after: Option<Micros>,
    /// When objects were first seen that a wrong clock had dated in the future. They expire as if written then.
    #[serde(default)]
    pub future_seen: Option<Micros>,
}

impl Chores {
    fn key() -> String {
        format!("{}/chores", folder::HOUSEKEEPING)
    }

    /// None if they have never been recorded, or the record is damaged.
    pub async fn read(store: &Store) -> Result<Option<Self>> {
        Ok(store::read_if_there(store, &Self::key()).await?.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }

    pub async fn write(&self, store: &Store) -> Result<()> {
        store::write(store, &Self::key(), serde_json::to_vec(self)?).await
    }
}
