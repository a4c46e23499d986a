//! The ingestor: writes documents to each index that the state lists, then files their receipts.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use fonds_common::messaging::queue::Topic;
use fonds_common::messaging::{Bulk, wire};
use fonds_common::receipts::{self, ReceiptSplitter};
use fonds_common::rejects::{self, Reject};
use fonds_common::{
    CallError, EventBuffer, Events, Handler, Incoming, Invocation, Metric, RetryPolicy, Services, Stage,
};
use fonds_index::markers::{self, GenerationStatus};
use fonds_index::{Damaged, Index, MissingIndex, Written};
use fonds_model::search::SearchSettings;
use fonds_model::{BuiltDocument, DocumentStatus, Generation, Step};

/// How documents are sent again when the index was too busy to take them.
const BUSY_RETRIES: RetryPolicy =
    RetryPolicy { attempts: 8, first_wait: Duration::from_millis(100), slow_after: None, ..RetryPolicy::INDEX };
/// The size at which a list of ids is published. It is under SNS's 256 KiB, with room for one more id however that is
/// escaped.
const ANNOUNCEMENT_BYTES: usize = 200 << 10;

/// The stage that writes documents to the index and announces their ids.
pub struct Ingestor {
    services: Services,
    index: Arc<dyn Index>,
    topic: Option<Arc<dyn Topic>>,
    /// What a state's first index is made with.
    settings: SearchSettings,
    /// The generations that this process has created, or has found to be created already.
    created: Mutex<BTreeSet<Generation>>,
}

impl Ingestor {
    pub fn new(services: Services, index: Arc<dyn Index>, topic: Option<Arc<dyn Topic>>) -> Self {
        Self { services, index, topic, settings: SearchSettings::default(), created: Mutex::default() }
    }

    pub fn with_settings(self, settings: SearchSettings) -> Self {
        Self { settings, ..self }
    }

    /// Creates a state's first index. An index that has been lost is not created again here,
    /// because it would hold only later changes and yet appear complete.
    async fn create_once(&self, generation: &Generation) -> Result<()> {
        if self.created.lock().expect("no holder panics").contains(generation) {
            return Ok(());
        }
        if markers::status(generation, &self.services.store).await?.is_none() {
            let published = self.index.published().await?;
            ensure!(
                published.as_ref().is_none_or(|published| published == generation),
                "that index is fed by another Fonds state; choose another name, or take it over with `fonds reindex`"
            );
            self.index.create(generation, &self.settings).await?;
            self.index.publish(generation).await?;
            markers::set_status(generation, &self.services.store, GenerationStatus::Created).await?;
        }
        self.created.lock().expect("no holder panics").insert(generation.clone());
        Ok(())
    }

    /// Writes a bulk to one generation, and returns how many documents were sent, counting repeats.
    async fn write(&self, generation: &Generation, bulk: &Bulk, invocation: &Invocation) -> Result<u64> {
        self.create_once(generation).await?;
        if bulk.documents.is_empty() && !self.index.exists(generation).await? {
            bail!(MissingIndex(generation.to_string()));
        }
        // Attempts run one at a time, and each leaves the unwritten documents for the next.
        let progress = tokio::sync::Mutex::new((Cow::from(&bulk.documents), 0));
        let attempt = || async {
            let (documents, sent) = &mut *progress.lock().await;
            loop {
                *sent += documents.len() as u64;
                match self.write_once(generation, bulk, documents, invocation).await {
                    Ok(Some(unwritten)) => return Err(unwritten),
                    // Only placeholders for refused documents are left, and they need no wait.
                    Ok(None) if !documents.is_empty() => {}
                    // An error here is final, because the index client has already retried its request.
                    finished => return Ok(finished.map(|_| *sent)),
                }
            }
        };
        BUSY_RETRIES.call(0, attempt).await?
    }

    /// Writes `documents` and replaces them with those still to be written. Returns the index's complaint if they must
    /// wait before they are sent again.
    async fn write_once(
        &self,
        generation: &Generation,
        bulk: &Bulk,
        documents: &mut Cow<'_, [BuiltDocument]>,
        invocation: &Invocation,
    ) -> Result<Option<CallError>> {
        let outcomes = self.index.write(generation, bulk.version, documents).await?;
        invocation.metrics.add(Metric::DocumentsWritten, documents.len() as u64);
        let (mut unwritten, mut refused, mut complaint) = (Vec::new(), Vec::new(), None);
        for (document, outcome) in documents.iter().zip(outcomes) {
            match outcome {
                Written::Done => {}
                // A placeholder replaces a refused document, so that its older content does not go on showing.
                Written::Refused(cause) if document.status != Some(DocumentStatus::Failed) => {
                    unwritten.push(BuiltDocument::bare(&document.id, DocumentStatus::Failed));
                    refused.push((document.id.clone(), format!("the index refused its document: {cause}")));
                }
                Written::Busy(cause) | Written::Refused(cause) => {
                    unwritten.push(document.clone());
                    complaint = Some(cause);
                }
            }
        }
        self.report(bulk, refused, invocation).await?;
        *documents = unwritten.into();
        let count = documents.len();
        Ok(complaint.map(|cause| CallError::transient(format!("the index has not taken {count} documents: {cause}"))))
    }

    /// Stores a reject for each pair of document id and cause.
    async fn report(&self, bulk: &Bulk, failures: Vec<(String, String)>, invocation: &Invocation) -> Result<()> {
        let rejects: Vec<Reject> =
            failures.into_iter().map(|(id, cause)| Reject { id: Some(id), cause, ..Reject::default() }).collect();
        invocation.metrics.add(Metric::Rejected, rejects.len() as u64);
        rejects::keep(&self.services.store, rejects::load_of(&bulk.receipt_ids), &rejects).await
    }

    /// Publishes the ids of the documents, in as many messages as they need.
    async fn announce(&self, topic: &dyn Topic, documents: &[BuiltDocument]) -> Result<()> {
        let quoted: Vec<String> =
            documents.iter().map(|document| serde_json::Value::from(&*document.id).to_string()).collect();
        let mut ids = quoted.into_iter().peekable();
        while let Some(mut list) = ids.next() {
            while let Some(id) = ids.next_if(|_| list.len() < ANNOUNCEMENT_BYTES) {
                list.extend([",", &id]);
            }
            // JSON allows these two characters unescaped, but SQS does not.
            let message = format!("{{\"ids\":[{list}]}}").replace('\u{fffe}', "\\ufffe").replace('\u{ffff}', "\\uffff");
            RetryPolicy::AWS
                .call(message.len(), || topic.publish(&message))
                .await
                .context("cannot publish the changed ids")?;
        }
        Ok(())
    }

    /// Whether a failed write can be left undone. It can if readers do not see that generation, and
    /// `fonds reindex` would rebuild or compare all of it before they did.
    async fn can_do_without(&self, generation: &Generation, error: &anyhow::Error, any_written: bool) -> Result<bool> {
        let is_lost = error.is::<MissingIndex>() || error.is::<Damaged>();
        let store = &self.services.store;
        // A rollback marks the generation and then looks for this note, while this writes the note and then
        // reads the mark again. So if they race, at least one of them sees what the other wrote.
        if markers::status(generation, store).await? == Some(GenerationStatus::Replaced) {
            markers::note_missed_write(generation, store).await?;
        }
        match markers::status(generation, store).await? {
            Some(GenerationStatus::Retired) if is_lost => return Ok(true),
            None | Some(GenerationStatus::Created) if !is_lost => return Ok(false),
            _ => {}
        }
        Ok(self.index.published().await?.map_or(any_written, |published| published != *generation))
    }

    async fn ingest(&self, bulk: &Bulk, invocation: &Invocation) -> Result<()> {
        // The generations are written concurrently, so that a failing one does not hold up the others.
        let writes = bulk.generations.iter().map(|generation| self.write(generation, bulk, invocation));
        let outcomes = futures::future::join_all(writes).await;
        let (any_written, mut written) = (outcomes.iter().any(Result::is_ok), 0);
        for (generation, outcome) in bulk.generations.iter().zip(outcomes) {
            match outcome {
                Err(error) if self.can_do_without(generation, &error, any_written).await? => {
                    tracing::warn!(%generation, error = format!("{error:#}"), "skipped a generation that readers do not see");
                }
                outcome => written += outcome?,
            }
        }
        if bulk.announce {
            invocation.trail.add(Events::of_bulk(Step::Indexed, self.services.clock.now(), bulk));
            if let Some(topic) = &self.topic {
                self.announce(topic.as_ref(), &bulk.documents).await?;
            }
        }
        receipts::file(&self.services.store, &bulk.receipt_ids, written).await
    }
}

#[async_trait]
impl Handler for Ingestor {
    type Message = Bulk;
    const STAGE: Stage = Stage::Ingestor;

    async fn open(&self, incoming: Incoming) -> Result<Bulk> {
        wire::decode(&incoming.body)
    }

    fn runs_alone(&self, _: &Bulk) -> bool {
        true
    }

    async fn handle(&self, bulks: &[Bulk], invocation: &Invocation) -> Result<()> {
        for bulk in bulks {
            self.ingest(bulk, invocation).await?;
        }
        Ok(())
    }

    async fn write_trail(&self, events: &EventBuffer) {
        fonds_trail::write(&self.services.store, events).await
    }

    async fn salvage(&self, mut bulk: Bulk, cause: &str, invocation: &Invocation) -> Result<Vec<Bulk>> {
        match &bulk.documents[..] {
            [] | [BuiltDocument { status: Some(DocumentStatus::Failed), .. }] => {
                bail!("the ingestor panicked: {cause}")
            }
            [document] => {
                let failure = (document.id.clone(), format!("writing its document panicked: {cause}"));
                self.report(&bulk, vec![failure], invocation).await?;
                Ok(vec![Bulk { documents: vec![BuiltDocument::bare(&document.id, DocumentStatus::Failed)], ..bulk }])
            }
            _ => {
                let mut pieces = ReceiptSplitter::new(std::mem::take(&mut bulk.receipt_ids));
                let later = bulk.documents.split_off(bulk.documents.len() / 2);
                let second =
                    Bulk { documents: later, receipt_ids: Vec::new(), generations: bulk.generations.clone(), ..bulk };
                Ok(vec![
                    Bulk { receipt_ids: pieces.piece(false), ..bulk },
                    Bulk { receipt_ids: pieces.piece(true), ..second },
                ])
            }
        }
    }
}
