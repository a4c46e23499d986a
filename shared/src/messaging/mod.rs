//! What the stages say to each other, and how it travels.

mod format_1;
mod lanes;
mod messages;
pub mod queue;
pub mod urgent;
pub mod wire;

use anyhow::Result;
use async_trait::async_trait;
use bytes::Bytes;
use serde::Serialize;

pub use lanes::{Lane, QueueId};
pub use messages::*;

/// Delivers encoded messages to a stage, at least once.
#[async_trait]
pub trait Post: Send + Sync {
    async fn deliver(&self, to: QueueId, messages: Vec<Bytes>) -> Result<()>;

    /// Lets the part under this key in the journal pass those that are queued for the matcher.
    async fn hurry(&self, part: &str) -> Result<()>;
}

impl dyn Post {
    pub async fn send(&self, to: impl Into<QueueId>, message: &(impl Serialize + Sync)) -> Result<()> {
        self.deliver(to.into(), vec![wire::encode(message)]).await
    }
}
