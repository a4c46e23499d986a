//! Messages as SQS carries them: text of limited size, with large payloads left in the store.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};

use super::{Messenger, QueueId, urgent, wire};
use crate::retry::{CallError, RetryPolicy};
use crate::store::{self, Store, folder};

/// Starts a body that holds the message itself, in base64.
const INLINE: &str = "fonds:";
/// Starts a body that holds the name of a payload in the store.
const STORED: &str = "fonds@";
/// The largest message that is sent inline. Ten of this size, in base64, fit the 1 MiB of one SendMessageBatch.
const INLINE_BYTES: usize = 64 << 10;
/// The most messages that SQS takes in one batch request.
pub const BATCH_ENTRIES: usize = 10;

/// A message in the form in which it is sent to a queue.
#[derive(Clone, Debug)]
pub struct Outgoing {
    pub body: String,
    /// The deduplication id. It is the same in each retry, so that a FIFO queue can drop the repeats.
    pub token: String,
    /// When a redriven message was first sent, in milliseconds.
    pub first_sent: Option<i64>,
}

impl Outgoing {
    pub fn new(body: String) -> Self {
        Self { body, token: crate::random_name(), first_sent: None }
    }
}

/// The message attribute that carries `Outgoing::first_sent`.
pub const FIRST_SENT: &str = "FondsFirstSent";

/// The queue operations that the stages need, so that tests can stand in for SQS.
#[async_trait]
pub trait Queue: Send + Sync {
    /// Sends up to ten messages. Returns the positions of those that the queue failed to take.
    async fn send_batch(&self, messages: &[Outgoing]) -> Result<Vec<usize>, CallError>;
    /// Makes up to ten received messages, given by receipt handle, come back after their delays.
    async fn postpone(&self, messages: &[(String, Duration)]) -> Result<(), CallError>;
}

/// A topic, such as one on SNS, to which the ingestor publishes the ids of changed documents.
#[async_trait]
pub trait Topic: Send + Sync {
    async fn publish(&self, message: &str) -> Result<(), CallError>;
}

/// Sends messages in batches, and retries those that the queue fails to take.
pub async fn send_all(queue: &dyn Queue, messages: &[Outgoing]) -> Result<(), CallError> {
    for batch in messages.chunks(BATCH_ENTRIES) {
        let unsent = std::sync::Mutex::new(batch.to_vec());
        let attempt = || async {
            let tried = unsent.lock().expect("no holder panics").clone();
            let failed = queue.send_batch(&tried).await?;
            if failed.is_empty() {
                return Ok(());
            }
            *unsent.lock().expect("no holder panics") =
                failed.iter().map(|&position| tried[position].clone()).collect();
            Err(CallError::transient(format!("the queue failed to take {} messages", failed.len())))
        };
        RetryPolicy::AWS.call(batch.iter().map(|message| message.body.len()).sum(), attempt).await?;
    }
    Ok(())
}

/// The `Messenger` that sends through queues, and puts messages that are too large for them in the store.
pub struct QueueMessenger {
    pub queues: BTreeMap<QueueId, Arc<dyn Queue>>,
    pub store: Store,
}

impl QueueMessenger {
    /// Compresses a message and makes a queue body that either holds it or names it in the store.
    async fn to_body(&self, message: Bytes) -> Result<Outgoing> {
        let packed = wire::pack(&message)?;
        if packed.len() <= INLINE_BYTES {
            return Ok(Outgoing::new(format!("{INLINE}{}", BASE64_STANDARD.encode(packed))));
        }
        let name = crate::random_name();
        store::write(&self.store, &format!("{}/{name}", folder::PAYLOADS), packed).await?;
        Ok(Outgoing::new(format!("{STORED}{name}")))
    }
}

#[async_trait]
impl Messenger for QueueMessenger {
    async fn deliver(&self, to: QueueId, messages: Vec<Bytes>) -> Result<()> {
        let queue = self.queues.get(&to).with_context(|| format!("{} is not set", to.variable()))?;
        let sealed: Vec<Outgoing> =
            stream::iter(messages).map(|message| self.to_body(message)).buffered(8).try_collect().await?;
        send_all(queue.as_ref(), &sealed).await.with_context(|| format!("cannot send to the {to} queue"))
    }

    async fn prioritise(&self, part: &str) -> Result<()> {
        urgent::point_to(&self.store, part).await
    }
}

/// Returns the message that a queue body holds, or names in the store. A body that Fonds did not write is returned as
/// it is.
pub async fn from_body(body: &str, store: &Store) -> Result<Bytes> {
    if let Some(text) = body
        .strip_prefix(INLINE)
        .and_then(|text| BASE64_STANDARD.decode(text).ok())
        .filter(|bytes| wire::is_ours(bytes))
    {
        return Ok(text.into());
    }
    match body.strip_prefix(STORED).filter(|name| name.len() == 16 && name.bytes().all(|b| b.is_ascii_hexdigit())) {
        Some(name) => store::read(store, &format!("{}/{name}", folder::PAYLOADS)).await,
        None => Ok(Bytes::copy_from_slice(body.as_bytes())),
    }
}
