//! What a stage is, and how one batch is run through it wherever it runs.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use async_trait::async_trait;
use bytes::Bytes;
use fonds_rules::time::Micros;
use futures::FutureExt;
use tokio::time::Instant;

use crate::metrics::Metrics;
use crate::trail::Trail;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Loader,
    Matcher,
    Batcher,
    RelationEmbedder,
    Ingestor,
    Housekeeper,
}

impl Stage {
    pub const ALL: [Self; 6] =
        [Self::Loader, Self::Matcher, Self::Batcher, Self::RelationEmbedder, Self::Ingestor, Self::Housekeeper];

    pub fn name(self) -> &'static str {
        ["loader", "matcher", "batcher", "relation_embedder", "ingestor", "housekeeper"][self as usize]
    }

    pub fn is_fifo(self) -> bool {
        matches!(self, Self::Matcher | Self::Housekeeper)
    }
}

impl std::fmt::Display for Stage {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

/// A message, out of its envelope.
#[derive(Clone, Debug)]
pub struct Incoming {
    pub body: Bytes,
    pub first_sent: Micros,
}

pub struct Invocation {
    began: Instant,
    allowed: Duration,
    pub metrics: Arc<Metrics>,
    pub trail: Trail,
}

impl Invocation {
    pub fn new(allowed: Duration, metrics: Arc<Metrics>) -> Self {
        Self { began: Instant::now(), allowed, metrics, trail: Trail::default() }
    }

    /// Whether it is time to hand on what is left. The rest of the time is for doing so.
    pub fn is_late(&self) -> bool {
        self.began.elapsed() > self.allowed.mul_f64(0.6)
    }

    /// When to give up, with time left to report it.
    pub fn cutoff(&self) -> Instant {
        self.began + self.allowed.mul_f64(0.9)
    }

    pub fn last_moment(&self) -> Instant {
        self.began + self.allowed.mul_f64(0.97)
    }
}

#[async_trait]
pub trait Handler: Send + Sync {
    type Message: Send + Sync;
    const STAGE: Stage;

    /// Fails with `wire::Unreadable` if no retry can help.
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
