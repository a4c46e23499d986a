//! Connects to a deployed or local stack, which is described by its Terraform outputs.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use async_trait::async_trait;
use fonds_common::aws::{Aws, SqsQueue};
use fonds_common::messaging::QueueId;
use fonds_common::messaging::queue::{QueueMessenger, send_all};
use fonds_common::receipts::LoadReceipts;
use fonds_common::{Services, SystemClock, credentials, store};
use fonds_index::RemoteIndex;
use fonds_state::Load;
use serde::Deserialize;

use crate::Catalogue;
use crate::error::{Result, fail};
use crate::pipeline::Pipeline;

#[derive(Deserialize)]
struct Outputs {
    fonds: Output,
}

#[derive(Deserialize)]
struct Output {
    value: Description,
}

#[derive(Deserialize)]
struct Description {
    region: String,
    bucket: String,
    config_key: Option<String>,
    index_url: String,
    index_secret_arn: Option<String>,
    endpoint_url: Option<String>,
    queues: BTreeMap<String, String>,
    dead_letter_queues: BTreeMap<String, String>,
}

/// The stages of a deployed or local stack, reached through their queues.
#[derive(Default)]
pub struct Stack {
    queues: BTreeMap<QueueId, Arc<SqsQueue>>,
    dead_letters: BTreeMap<QueueId, Arc<SqsQueue>>,
}

/// Opens the catalogue that a file of `tofu output -json` describes.
pub async fn connect(outputs: &Path) -> Result<Catalogue> {
    let text = std::fs::read_to_string(outputs).with_context(|| format!("cannot read {}", outputs.display()))?;
    let parsed: Outputs = serde_json::from_str(&text)
        .with_context(|| format!("{} must hold `tofu output -json`, with the output `fonds`", outputs.display()))?;
    let stack = parsed.fonds.value;
    let aws = Aws::connect(Some(stack.region), stack.endpoint_url).await;
    let named = |urls: &BTreeMap<String, String>| -> BTreeMap<QueueId, Arc<SqsQueue>> {
        QueueId::all().filter_map(|queue| Some((queue, aws.queue(urls.get(&queue.to_string())?)))).collect()
    };
    let (queues, store) = (named(&stack.queues), aws.bucket(&stack.bucket));
    if let Some(queue) = QueueId::all().find(|queue| !queues.contains_key(queue)) {
        let file = outputs.display();
        fail!(Invalid, "{file} names no {queue} queue; apply this release's Terraform, and save its outputs again");
    }
    let messenger = QueueMessenger {
        queues: queues.iter().map(|(&id, queue)| (id, queue.clone() as _)).collect(),
        store: store.clone(),
    };
    let config = match &stack.config_key {
        Some(key) => {
            String::from_utf8(store::read(&store, key).await?.into()).context("the configuration is not text")?
        }
        None => String::new(),
    };
    let credentials = credentials::from_environment().or(stack.index_secret_arn.map(|arn| aws.secret(arn)));
    let index = Arc::new(RemoteIndex::new(&stack.index_url, credentials)?);
    let services = Services { store, messenger: Arc::new(messenger), clock: Arc::new(SystemClock) };
    let pipeline = Box::new(Stack { dead_letters: named(&stack.dead_letter_queues), queues });
    Ok(Catalogue { pipeline, ..Catalogue::new(services, index, config)? })
}

/// Reads the queues' lengths one after another, in the order of the stages. A message is sent on before it is deleted,
/// so work that moves meanwhile is counted at least once.
async fn lengths(queues: &BTreeMap<QueueId, Arc<SqsQueue>>) -> Result<BTreeMap<String, u64>> {
    let mut lengths = BTreeMap::new();
    for (id, queue) in queues {
        lengths.insert(id.to_string(), queue.length().await.context("cannot read the queues' lengths")?);
    }
    Ok(lengths)
}

#[async_trait]
impl Pipeline for Stack {
    /// Waits until the matcher has finished a load and the ingestor has written receipts for all of it. Returns the
    /// number of documents written.
    async fn wait_for(&self, catalogue: &Catalogue, name: &str) -> Result<u64> {
        let mut meter = (catalogue.meter)("Records matched", None);
        let (mut load, mut receipts, mut dead_at_first) = (Load::default(), LoadReceipts::default(), None);
        for poll in 1_u64.. {
            tokio::time::sleep(Duration::from_millis((poll * 100).min(2000))).await;
            if !load.finished
                && let Some(snapshot) = catalogue.state.snapshot().await?
            {
                load = snapshot.rows.row(name).await?;
                meter = if load.finished { (catalogue.meter)("Documents written", None) } else { meter };
            }
            if load.releases > 0 {
                receipts.catch_up(&catalogue.services.store, name).await?;
            }
            if load.finished && receipts.covers(load.releases) {
                break;
            }
            let matched = load.outcomes.changed + load.outcomes.unchanged + load.outcomes.stale;
            meter(if load.finished { receipts.written } else { matched });
            if poll % 15 == 0 {
                let dead = lengths(&self.dead_letters).await?.values().sum::<u64>();
                if dead > *dead_at_first.get_or_insert(dead) {
                    fail!(
                        Failed,
                        "messages have gone to a dead-letter queue, so load {name} may not finish; see `fonds status`"
                    );
                }
            }
        }
        catalogue.refresh().await?;
        Ok(receipts.written)
    }

    fn is_remote(&self) -> bool {
        true
    }

    async fn queue_lengths(&self) -> Result<[BTreeMap<String, u64>; 2]> {
        Ok(futures::try_join!(lengths(&self.queues), lengths(&self.dead_letters))?.into())
    }

    /// SQS's own redrive would give a message a new time, and an old record could then outrank a
    /// newer one. This keeps the time of first sending.
    async fn redrive(&self) -> Result<BTreeMap<String, u64>> {
        let mut moved = BTreeMap::new();
        for (queue, dead_letters) in &self.dead_letters {
            let unreadable = || format!("cannot read the {queue}'s dead letters");
            // No more are taken than were there, in case they fail and come straight back.
            let mut left = dead_letters.length().await.with_context(unreadable)?;
            while left > 0
                && let received @ [_, ..] = &dead_letters.receive().await.with_context(unreadable)?[..]
            {
                let messages: Vec<_> = received.iter().map(|letter| letter.message.clone()).collect();
                send_all(self.queues[queue].as_ref(), &messages)
                    .await
                    .with_context(|| format!("cannot send to the {queue} queue"))?;
                let deletions = received.iter().map(|letter| dead_letters.delete(&letter.receipt));
                futures::future::try_join_all(deletions).await.with_context(unreadable)?;
                *moved.entry(queue.0.to_string()).or_default() += received.len() as u64;
                left = left.saturating_sub(received.len() as u64);
            }
        }
        Ok(moved)
    }
}
