//! Turns an SQS event into a stage's work, and its outcome into `batchItemFailures`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent, SqsMessage};
use fonds_model::{Micros, time};
use futures::{StreamExt, stream};
use serde::Deserialize;
use tokio::time::timeout_at;

use crate::Services;
use crate::handler::{Handler, Incoming, Invocation, catch_panic, handle_isolating};
use crate::messaging::Lane;
use crate::messaging::queue::{self, BATCH_ENTRIES, FIRST_SENT, Queue};
use crate::messaging::wire::{self, Unreadable};
use crate::metrics::Metric;
use crate::rejects::{self, NO_LOAD, Reject};
use crate::retry::{RetryPolicy, backoff};

/// Runs a stage's `Handler` on the SQS events that Lambda delivers.
pub struct Adapter<H> {
    pub handler: H,
    pub services: Services,
    /// The queues that this stage reads, on which its failed messages are postponed.
    pub own_queues: BTreeMap<Lane, Arc<dyn Queue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct SnsEnvelope {
    r#type: String,
    #[serde(rename = "TopicArn")]
    _topic_arn: serde::de::IgnoredAny,
    message: String,
    timestamp: String,
}

impl<H: Handler> Adapter<H> {
    /// Handles one event, and returns the messages that failed. On a FIFO queue, every message after the first failure
    /// fails too, so that their order is kept.
    pub async fn run(&self, event: SqsEvent, invocation: &Invocation) -> SqsBatchResponse {
        let records = event.records;
        let mut done = vec![false; records.len()];
        if timeout_at(invocation.cutoff(), self.work(&records, &mut done, invocation)).await.is_err() {
            tracing::error!("ran out of time; what is not done goes back to the queue");
        }
        if H::STAGE.is_fifo() {
            let first_failure = done.iter().position(|done| !done).unwrap_or(done.len());
            done[first_failure..].fill(false);
        }
        let failed: Vec<&SqsMessage> =
            records.iter().zip(done).filter(|(_, done)| !done).map(|(record, _)| record).collect();
        invocation.metrics.add(Metric::Messages, records.len() as u64);
        invocation.metrics.add(Metric::FailedMessages, failed.len() as u64);

        let afterwards = futures::future::join(self.back_off(&failed), self.handler.write_trail(&invocation.trail));
        if timeout_at(invocation.last_moment(), afterwards).await.is_err() {
            tracing::warn!("no time was left to postpone failed messages or to write the trail");
        }
        let mut response = SqsBatchResponse::default();
        for record in failed {
            // If the message has no id, the empty id makes Lambda retry the whole batch.
            response.add_failure(record.message_id.clone().unwrap_or_default());
        }
        response
    }

    /// Opens and handles the messages, and sets `done` for each one that succeeds.
    async fn work(&self, records: &[SqsMessage], done: &mut [bool], invocation: &Invocation) {
        let opening = async {
            let openings: Vec<_> = records.iter().map(|record| self.open(record, invocation)).collect();
            stream::iter(openings).buffered(BATCH_ENTRIES).collect::<Vec<_>>().await
        };
        let (urgent, opened) = futures::join!(catch_panic(self.handler.do_urgent_work(invocation)), opening);
        if let Err(error) = urgent.and_then(|outcome| outcome.map_err(|error| format!("{error:#}"))) {
            tracing::warn!(error, "urgent work failed, and will be done in its turn");
        }
        let (mut positions, mut together, mut alone) = (Vec::new(), Vec::new(), Vec::new());
        for (position, result) in opened.into_iter().enumerate() {
            match result {
                Ok(None) => done[position] = true,
                Ok(Some(message)) if self.handler.runs_alone(&message) => alone.push((vec![position], vec![message])),
                Ok(Some(message)) => {
                    positions.push(position);
                    together.push(message);
                }
                Err(error) => {
                    let message_id = &records[position].message_id;
                    tracing::error!(message_id, error = format!("{error:#}"), "cannot open a message");
                    if H::STAGE.is_fifo() {
                        break;
                    }
                }
            }
        }
        let batches = (!together.is_empty()).then_some((positions, together)).into_iter().chain(alone);
        for (number, (positions, messages)) in batches.enumerate() {
            if number > 0 && invocation.is_late() {
                break;
            }
            match handle_isolating(&self.handler, messages, invocation).await {
                Ok(()) => positions.into_iter().for_each(|position| done[position] = true),
                Err(error) => {
                    let (message_id, messages) = (&records[positions[0]].message_id, positions.len());
                    tracing::error!(message_id, messages, error = format!("{error:#}"), "the work failed");
                }
            }
        }
    }

    /// Unwraps and decodes one message. Returns `None` if it came from outside Fonds and is unreadable: it is then kept
    /// among the rejects, and counts as done.
    async fn open(&self, record: &SqsMessage, invocation: &Invocation) -> Result<Option<H::Message>> {
        let body = record.body.as_deref().unwrap_or_default();
        let envelope =
            serde_json::from_str::<SnsEnvelope>(body).ok().filter(|envelope| envelope.r#type == "Notification");
        let published = envelope.as_ref().and_then(|envelope| time::parse(&envelope.timestamp));
        let incoming = Incoming {
            body: queue::from_body(envelope.as_ref().map_or(body, |envelope| &envelope.message), &self.services.store)
                .await?,
            first_sent: published.or_else(|| first_sent(record)).unwrap_or_else(|| self.services.clock.now()),
        };
        let is_ours = wire::is_ours(&incoming.body);
        let cause = match catch_panic(self.handler.open(incoming)).await {
            Ok(Err(error)) if error.is::<Unreadable>() => format!("{error:#}"),
            Ok(result) => return result.map(Some),
            Err(panic) if is_ours => anyhow::bail!("a message made the {} panic: {panic}", H::STAGE),
            Err(panic) => format!("it made the {} panic: {panic}", H::STAGE),
        };
        let reject = Reject { text: body.to_owned(), ..Reject::of_file(&format!("the {} queue", H::STAGE), cause) };
        rejects::keep(&self.services.store, NO_LOAD, &[reject]).await?;
        invocation.metrics.add(Metric::Rejected, 1);
        Ok(None)
    }

    /// Sets when each failed message is delivered again. Otherwise it would wait out the whole visibility timeout, and
    /// hold up its FIFO group for as long.
    async fn back_off(&self, failed: &[&SqsMessage]) {
        // A batch comes from one queue.
        let lane =
            failed.first().and_then(|record| record.event_source_arn.as_deref()).map_or(Lane::Main, Lane::of_queue);
        let Some(queue) = self.own_queues.get(&lane) else { return };
        let delays: Vec<(String, Duration)> = (failed.iter())
            .filter_map(|record| {
                let receives = record.attributes.get("ApproximateReceiveCount").and_then(|count| count.parse().ok());
                Some((record.receipt_handle.clone()?, backoff(Duration::from_secs(2), receives.unwrap_or(1))))
            })
            .collect();
        let calls: Vec<_> =
            delays.chunks(BATCH_ENTRIES).map(|batch| RetryPolicy::AWS.call(0, || queue.postpone(batch))).collect();
        let mut results = stream::iter(calls).buffer_unordered(16);
        while let Some(result) = results.next().await {
            if let Err(error) = result {
                tracing::warn!(%error, "cannot postpone failed messages; they return after the visibility timeout");
            }
        }
    }
}

fn first_sent(record: &SqsMessage) -> Option<Micros> {
    let redriven = record.message_attributes.get(FIRST_SENT).and_then(|attribute| attribute.string_value.as_ref());
    redriven.or(record.attributes.get("SentTimestamp"))?.parse::<i64>().ok()?.checked_mul(1000)
}
