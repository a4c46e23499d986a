//! A deployed or local stack, known by its Terraform outputs.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use fonds_shared::Services;
use fonds_shared::aws::{Aws, SqsQueue};
use fonds_shared::clock::SystemClock;
use fonds_shared::index::CredentialSource;
use fonds_shared::messaging::QueueId;
use fonds_shared::messaging::queue::QueuePost;
use fonds_shared::receipts::Ledger;
use fonds_shared::state::{Load, State};
use indicatif::ProgressBar;
use serde::Deserialize;

use crate::terminal::counted;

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

pub struct Stack {
    pub services: Services,
    pub config_key: Option<String>,
    pub index_url: String,
    pub index_secret: Option<Arc<dyn CredentialSource>>,
    pub queues: BTreeMap<QueueId, Arc<SqsQueue>>,
    pub dead_letters: BTreeMap<QueueId, Arc<SqsQueue>>,
}

impl Stack {
    pub async fn connect(outputs: &Path) -> Result<Self> {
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
            bail!(
                "{} names no {queue} queue; apply this release's Terraform, and save its outputs again",
                outputs.display()
            );
        }
        let post = QueuePost {
            queues: queues.iter().map(|(&id, queue)| (id, queue.clone() as _)).collect(),
            store: store.clone(),
        };
        Ok(Self {
            services: Services { store, post: Arc::new(post), clock: Arc::new(SystemClock) },
            config_key: stack.config_key,
            index_url: stack.index_url,
            index_secret: stack.index_secret_arn.map(|arn| aws.secret(arn)),
            dead_letters: named(&stack.dead_letter_queues),
            queues,
        })
    }

    /// Reads them one after another, in the order of the stages. A message is sent on before it is deleted,
    /// so work that moves meanwhile is counted at least once.
    pub async fn lengths(queues: &BTreeMap<QueueId, Arc<SqsQueue>>) -> Result<BTreeMap<String, u64>> {
        let mut lengths = BTreeMap::new();
        for (id, queue) in queues {
            lengths.insert(id.to_string(), queue.length().await.context("cannot read the queues' lengths")?);
        }
        Ok(lengths)
    }

    /// Waits until the matcher has finished a load and the ingestor has receipted all of it.
    /// Returns the number of documents written.
    pub async fn wait_for(&self, name: &str, state: &State, bar: &ProgressBar) -> Result<u64> {
        let dead_letters = async || anyhow::Ok(Self::lengths(&self.dead_letters).await?.values().sum::<u64>());
        let (mut load, mut ledger, mut dead_at_first) = (Load::default(), Ledger::default(), None);
        for poll in 1_u64.. {
            tokio::time::sleep(Duration::from_millis((poll * 100).min(2000))).await;
            if !load.finished
                && let Some(snapshot) = state.snapshot().await?
            {
                load = snapshot.rows.row(name).await?;
            }
            if load.releases > 0 {
                ledger.catch_up(&self.services.store, name).await?;
            }
            if load.finished && ledger.covers(load.releases) {
                break;
            }
            let matched = load.outcomes.changed + load.outcomes.unchanged + load.outcomes.stale;
            bar.set_message(format!(
                "{} matched, {} written",
                counted(matched, "record"),
                counted(ledger.written, "document")
            ));
            if poll % 15 == 0 {
                let dead = dead_letters().await?;
                ensure!(
                    dead <= *dead_at_first.get_or_insert(dead),
                    "messages have gone to a dead-letter queue, so load {name} may not finish; see `fonds status`"
                );
            }
        }
        Ok(ledger.written)
    }
}
