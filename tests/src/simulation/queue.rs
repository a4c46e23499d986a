//! An SQS queue and its event source mapping, on Tokio's clock.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent};
use fonds_common::messaging::QueueId;
use fonds_common::messaging::queue::{FIRST_SENT, Outgoing, Queue};
use fonds_common::{CallError, Clock};
use futures::FutureExt;
use serde_json::json;
use tokio::time::Instant;

use crate::intercept::{Hook, Request, Service};

/// What the Terraform derives for an outage of six hours.
pub const MOST_RECEIVES: u32 = 81;

struct Queued {
    id: u64,
    message: Outgoing,
    sent: i64,
    receives: u32,
    visible_at: Instant,
}

#[derive(Default)]
pub struct Messages {
    queued: VecDeque<Queued>,
    tokens: BTreeSet<String>,
    count: u64,
    paused: bool,
    /// These two keep the time of first sending, as `fonds redrive` does.
    pub delivered: Vec<Outgoing>,
    pub dead: Vec<Outgoing>,
}

pub struct MemoryQueue {
    fifo: bool,
    /// As the Terraform would name it.
    arn: String,
    clock: Arc<dyn Clock>,
    messages: Mutex<Messages>,
    pub arrived: tokio::sync::Notify,
}

impl Queued {
    fn receipt(&self) -> String {
        format!("{}-{}", self.id, self.receives)
    }

    fn again(&self) -> Outgoing {
        Outgoing { first_sent: self.message.first_sent.or(Some(self.sent)), ..Outgoing::new(self.message.body.clone()) }
    }
}

impl MemoryQueue {
    pub fn new(id: QueueId, clock: Arc<dyn Clock>) -> Self {
        let (fifo, arn) = (id.0.is_fifo(), format!("arn:aws:sqs:::fonds-{id}").replace('_', "-"));
        Self { fifo, arn, clock, messages: Mutex::default(), arrived: Default::default() }
    }

    pub fn messages(&self) -> MutexGuard<'_, Messages> {
        self.messages.lock().unwrap()
    }

    pub fn is_empty(&self) -> bool {
        self.messages().queued.is_empty()
    }

    pub fn push(&self, message: Outgoing, delay: Duration) {
        let mut messages = self.messages();
        if !self.fifo || messages.tokens.insert(message.token.clone()) {
            messages.count += 1;
            let queued = Queued {
                id: messages.count,
                message,
                sent: self.clock.now() / 1000,
                receives: 0,
                visible_at: Instant::now() + delay,
            };
            messages.queued.push_back(queued);
            self.arrived.notify_waiters();
        }
    }

    /// Stops giving out messages, as if every function were busy.
    pub fn pause(&self) {
        self.messages().paused = true;
    }

    /// When a message may next be received.
    pub fn next_due(&self) -> Option<Instant> {
        let messages = self.messages();
        let times = messages.queued.iter().filter(|_| !messages.paused).map(|queued| queued.visible_at);
        if self.fifo { times.max() } else { times.min() }
    }

    /// A FIFO queue gives nothing while any of its one group is in flight.
    pub fn receive(&self, most: usize, visibility: Duration) -> Option<SqsEvent> {
        let now = Instant::now();
        self.next_due().filter(|due| *due <= now)?;
        let Messages { queued, dead, .. } = &mut *self.messages();
        queued.retain(|queued| {
            let spent = queued.receives >= MOST_RECEIVES && queued.visible_at <= now;
            dead.extend(spent.then(|| queued.again()));
            !spent
        });
        let record = |queued: &mut Queued| {
            (queued.receives, queued.visible_at) = (queued.receives + 1, now + visibility);
            let redriven = queued
                .message
                .first_sent
                .map(|millis| json!({FIRST_SENT: {"stringValue": millis.to_string(), "dataType": "Number"}}));
            json!({
                "messageId": queued.id.to_string(), "receiptHandle": queued.receipt(), "body": queued.message.body,
                "attributes": {"ApproximateReceiveCount": queued.receives.to_string(), "SentTimestamp": queued.sent.to_string()},
                "messageAttributes": redriven, "eventSourceARN": self.arn,
            })
        };
        let records: Vec<_> =
            queued.iter_mut().filter(|queued| queued.visible_at <= now).take(most).map(record).collect();
        (!records.is_empty()).then(|| serde_json::from_value(json!({"Records": records})).unwrap())
    }

    /// Deletes the messages of an event that its response does not name.
    pub fn settle(&self, event: &SqsEvent, response: &SqsBatchResponse) {
        let failed = |id: &String| response.batch_item_failures.iter().any(|failure| failure.item_identifier == *id);
        let done: BTreeSet<&String> =
            event.records.iter().flat_map(|record| &record.message_id).filter(|id| !failed(id)).collect();
        let Messages { queued, delivered, .. } = &mut *self.messages();
        queued.retain(|queued| {
            let is_done = done.contains(&queued.id.to_string());
            delivered.extend(is_done.then(|| queued.again()));
            !is_done
        });
        self.arrived.notify_waiters();
    }

    fn postpone(&self, receipt: &str, delay: Duration) {
        if let Some(queued) = self.messages().queued.iter_mut().find(|queued| queued.receipt() == receipt) {
            queued.visible_at = Instant::now() + delay;
        }
        self.arrived.notify_waiters();
    }
}

/// What may happen to one entry of a batch.
pub trait Mischief: Hook {
    /// The delay of each copy that the queue takes; none if it fails the entry.
    fn copies(&self) -> Vec<Duration> {
        vec![Duration::ZERO]
    }
}

/// A function's way to a queue.
pub struct QueueClient<H> {
    pub queue: Arc<MemoryQueue>,
    pub hook: H,
}

impl<H: Mischief> QueueClient<H> {
    async fn pass<T: Send + 'static>(
        &self,
        bytes: usize,
        effect: impl Future<Output = T> + Send + 'static,
    ) -> Result<T, CallError> {
        let request = Request { service: Service::Queue, key: String::new(), bytes: bytes as u64 };
        self.hook.pass(request, effect.boxed()).await.ok_or_else(|| CallError::transient("an injected failure"))
    }
}

#[async_trait]
impl<H: Mischief> Queue for QueueClient<H> {
    async fn send_batch(&self, messages: &[Outgoing]) -> Result<Vec<usize>, CallError> {
        let bytes = messages.iter().map(|message| message.body.len()).sum();
        if messages.len() > 10 || bytes > 1 << 20 {
            return Err(CallError::lasting("the batch is too large"));
        }
        let (queue, entries): (_, Vec<_>) =
            (self.queue.clone(), messages.iter().map(|message| (message.clone(), self.hook.copies())).collect());
        self.pass(bytes, async move {
            for (message, delays) in &entries {
                delays
                    .iter()
                    .for_each(|&delay| queue.push(message.clone(), if queue.fifo { Duration::ZERO } else { delay }));
            }
            (0..entries.len()).filter(|&position| entries[position].1.is_empty()).collect()
        })
        .await
    }

    async fn postpone(&self, messages: &[(String, Duration)]) -> Result<(), CallError> {
        let (queue, messages) = (self.queue.clone(), messages.to_vec());
        self.pass(0, async move { messages.iter().for_each(|(receipt, delay)| queue.postpone(receipt, *delay)) }).await
    }
}
