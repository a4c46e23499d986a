//! The messages between the stages, their encoding, and the queues that carry them.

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
pub trait Messenger: Send + Sync {
    async fn deliver(&self, to: QueueId, messages: Vec<Bytes>) -> Result<()>;

    /// Lets the part with this key in the journal overtake the parts that are queued for the matcher.
    async fn prioritise(&self, part: &str) -> Result<()>;
}

impl dyn Messenger {
    /// Encodes and delivers one message.
    pub async fn send(&self, to: impl Into<QueueId>, message: &(impl Serialize + Sync)) -> Result<()> {
        self.deliver(to.into(), vec![wire::encode(message)]).await
    }
}
