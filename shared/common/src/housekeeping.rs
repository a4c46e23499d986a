//! Records when the housekeeper last did its periodic tasks, and how far back the journal is complete.

use anyhow::Result;
use fonds_model::Micros;
use serde::{Deserialize, Serialize};

use crate::store::{self, Store, folder};

/// What the housekeeper remembers between runs. It is kept in the store as JSON.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct HousekeepingLog {
    /// When old journal parts, payloads, rejects and receipts were last deleted.
    pub expired: Micros,
    /// When the state was last rewritten whole, which erases superseded content.
    pub erased: Micros,
    /// The journal has lost nothing that was written after this time.
    #[serde(default)]
    pub journal_whole_after: Option<Micros>,
    /// When the housekeeper first saw objects that a wrong clock had dated in the future. They expire as if they had
    /// been written at this time.
    #[serde(default)]
    pub future_seen: Option<Micros>,
}

impl HousekeepingLog {
    fn key() -> String {
        format!("{}/chores", folder::HOUSEKEEPING)
    }

    /// Reads the log. Returns `None` if it has never been written, or is damaged.
    pub async fn read(store: &Store) -> Result<Option<Self>> {
        Ok(store::read_if_there(store, &Self::key()).await?.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }

    pub async fn write(&self, store: &Store) -> Result<()> {
        store::write(store, &Self::key(), serde_json::to_vec(self)?).await
    }
}
