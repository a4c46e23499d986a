//! The trait that each stage implements, and how one batch is run through it wherever it runs.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use async_trait::async_trait;
use bytes::Bytes;
use fonds_model::Micros;
use futures::FutureExt;
use tokio::time::Instant;

use crate::events::EventBuffer;
use crate::metrics::Metrics;
use crate::stage::Stage;

/// A message as a stage receives it, with any SQS or SNS wrapping removed.
#[derive(Clone, Debug)]
pub struct Incoming {
    pub body: Bytes,
    /// When the message was first sent. Retries and redrives do not change this.
    pub first_sent: Micros,
}

/// The time allowed to an invocation that is not a Lambda function's.
pub const NO_DEADLINE: Duration = Duration::from_secs(365 * 86_400);

/// One run of a stage over a batch: its deadline, and what it has counted and recorded.
pub struct Invocation {
    began: Instant,
    allowed: Duration,
    pub metrics: Arc<Metrics>,
    /// The events to add to the trail, which records what each stage did with each record.
    pub trail: EventBuffer,
}

impl Invocation {
    pub fn new(allowed: Duration, metrics: Arc<Metrics>) -> Self {
        Self { began: Instant::now(), allowed, metrics, trail: EventBuffer::default() }
    }

    /// Whether the stage should stop and queue its remaining work. The rest of the allowed time is for doing that.
    pub fn is_late(&self) -> bool {
        self.began.elapsed() > self.allowed.mul_f64(0.6)
    }

    /// When to abandon the work, so that there is still time to report the failure.
    pub fn cutoff(&self) -> Instant {
        self.began + self.allowed.mul_f64(0.9)
    }

    /// When to abandon even postponing failed messages and writing the trail, so that the response is still sent.
    pub fn last_moment(&self) -> Instant {
        self.began + self.allowed.mul_f64(0.97)
    }
}

/// The work of one stage. The Lambda adapter and the local pipeline both run stages through this trait.
#[async_trait]
pub trait Handler: Send + Sync {
    /// What `open` makes of an incoming message.
    type Message: Send + Sync;
    const STAGE: Stage;

    /// Decodes a message, and fetches anything that it refers to. Fails with `wire::Unreadable` if no retry can help.
    async fn open(&self, incoming: Incoming) -> Result<Self::Message>;

    /// Does any work that goes ahead of the queue, while a batch's messages are being opened.
    async fn do_urgent_work(&self, _invocation: &Invocation) -> Result<()> {
        Ok(())
    }

    /// Whether a message is handled by itself, and so succeeds or fails by itself.
    fn runs_alone(&self, _message: &Self::Message) -> bool {
        false
    }

    /// Returns only when the work of all these messages is durably done or handed on.
    async fn handle(&self, messages: &[Self::Message], invocation: &Invocation) -> Result<()>;

    /// Stores the events that an invocation has collected. Every stage that adds events must implement it.
    async fn write_trail(&self, _events: &EventBuffer) {}

    /// Called for a single message that made `handle` panic. Returns smaller messages to try in
    /// its place, after keeping whatever cannot be split with its cause.
    async fn salvage(
        &self,
        _message: Self::Message,
        cause: &str,
        _invocation: &Invocation,
    ) -> Result<Vec<Self::Message>> {
        Err(anyhow!("the {} panicked: {cause}", Self::STAGE))
    }
}

/// Runs `work`, turning a panic into its message.
pub async fn catch_panic<T>(work: impl Future<Output = T>) -> Result<T, String> {
    AssertUnwindSafe(work).catch_unwind().await.map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        text.unwrap_or("no message").to_owned()
    })
}

/// Handles messages together. After a panic it halves them, in order, until the culprit is alone.
pub async fn handle_isolating<H: Handler>(
    handler: &H,
    messages: Vec<H::Message>,
    invocation: &Invocation,
) -> Result<()> {
    let mut batches = vec![messages];
    while let Some(mut batch) = batches.pop() {
        match catch_panic(handler.handle(&batch, invocation)).await {
            Ok(result) => result?,
            Err(_) if batch.len() > 1 => {
                let later = batch.split_off(batch.len() / 2);
                batches.extend([later, batch]);
            }
            Err(cause) => {
                let culprit = batch.pop().ok_or_else(|| anyhow!("the {} panicked: {cause}", H::STAGE))?;
                let smaller = handler.salvage(culprit, &cause, invocation).await?;
                batches.extend(smaller.into_iter().rev().map(|message| vec![message]));
            }
        }
    }
    Ok(())
}
