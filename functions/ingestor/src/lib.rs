//! The ingestor: writes documents to each index that the state lists, then files their receipts.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use fonds_rules::document::DocumentStatus;
use fonds_shared::Services;
use fonds_shared::aws::Topic;
use fonds_shared::index::{Damaged, Generation, Index, MissingIndex, Standing, Written};
use fonds_shared::messaging::{Built, Bulk, wire};
use fonds_shared::metrics::Metric;
use fonds_shared::patience::{Patience, backoff};
use fonds_shared::receipts::{self, Splitter};
use fonds_shared::rejects::{self, NO_LOAD, Reject};
use fonds_shared::stage::{Handler, Incoming, Invocation, Stage};
use fonds_shared::trail::{Events, Step};

const ROUNDS: u32 = 8;
/// Under SNS's 256 KiB, with room for one more id however it is escaped.
const ANNOUNCEMENT_BYTES: usize = 200 << 10;

pub struct Ingestor {
    services: Services,
    index: Arc<dyn Index>,
    topic: Option<Arc<dyn Topic>>,
    created: Mutex<BTreeSet<Generation>>,
}

impl Ingestor {
    pub fn new(services: Services, index: Arc<dyn Index>, topic: Option<Arc<dyn Topic>>) -> Self {
        Self { services, index, topic, created: Mutex::default() }
    }

    /// Creates a state's first index. One that was made and has gone is not made again here:
    /// it would hold only later changes, and look whole.
    async fn create_once(&self, generation: &Generation) -> Result<()> {
        if self.created.lock().expect("no holder panics").contains(generation) {
            return Ok(());
        }
        if generation.standing(&self.services.store).await?.is_none() {
            let published = self.index.published().await?;
            ensure!(
                published.as_ref().is_none_or(|published| published == generation),
                "that index is fed by another Fonds state; choose another name, or take it over with `fonds reindex`"
            );
            self.index.create(generation).await?;
            self.index.publish(generation).await?;
            generation.mark(&self.services.store, Standing::Created).await?;
        }
        self.created.lock().expect("no holder panics").insert(generation.clone());
        Ok(())
    }

    /// Returns how many writes were sent.
    async fn write(&self, generation: &Generation, bulk: &Bulk, invocation: &Invocation) -> Result<u64> {
        self.create_once(generation).await?;
        if bulk.documents.is_empty() && !self.index.exists(generation).await? {
            bail!(MissingIndex(generation.to_string()));
        }
        let (mut again, mut sent) = (Vec::new(), 0);
        for round in 1.. {
            let documents = if round == 1 { &bulk.documents } else { &again };
            let outcomes = self.index.write(generation, bulk.version, documents).await?;
            invocation.metrics.add(Metric::DocumentsWritten, documents.len() as u64);
            sent += documents.len() as u64;
            let (mut unwritten, mut refused, mut complaint) = (Vec::new(), Vec::new(), None);
            for (document, outcome) in documents.iter().zip(outcomes) {
                match outcome {
                    Written::Done => {}
                    // In its place, so that its older content does not go on showing.
                    Written::Refused(cause) if document.status != Some(DocumentStatus::Failed) => {
                        unwritten.push(Built::bare(&document.id, DocumentStatus::Failed));
                        refused.push((document.id.clone(), format!("the index refused its document: {cause}")));
                    }
                    Written::Busy(cause) | Written::Refused(cause) => {
                        unwritten.push(document.clone());
                        complaint = Some(cause);
                    }
                }
            }
            self.report(bulk, refused, invocation).await?;
            if let Some(cause) = complaint {
                ensure!(round < ROUNDS, "the index has not taken {} documents: {cause}", unwritten.len());
                tokio::time::sleep(backoff(Duration::from_millis(100), round)).await;
            }
            again = unwritten;
            if again.is_empty() {
                break;
            }
        }
        Ok(sent)
    }

    async fn report(&self, bulk: &Bulk, failures: Vec<(String, String)>, invocation: &Invocation) -> Result<()> {
        let rejects: Vec<Reject> =
            failures.into_iter().map(|(id, cause)| Reject { id: Some(id), cause, ..Reject::default() }).collect();
        invocation.metrics.add(Metric::Rejected, rejects.len() as u64);
        rejects::keep(&self.services.store, bulk.tickets.first().map_or(NO_LOAD, |ticket| &ticket.load), &rejects).await
    }

    async fn announce(&self, topic: &dyn Topic, documents: &[Built]) -> Result<()> {
        let quoted: Vec<String> =
            documents.iter().map(|document| serde_json::Value::from(&*document.id).to_string()).collect();
        let mut ids = quoted.into_iter().peekable();
        while let Some(mut list) = ids.next() {
            while let Some(id) = ids.next_if(|_| list.len() < ANNOUNCEMENT_BYTES) {
                list.extend([",", &id]);
            }
            // Valid in JSON, but not in a message.
            let message = format!("{{\"ids\":[{list}]}}").replace('\u{fffe}', "\\ufffe").replace('\u{ffff}', "\\uffff");
            Patience::AWS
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
        // A rollback changes the standing and then looks for this note, so one of the two sees the other.
        if generation.standing(store).await? == Some(Standing::Replaced) {
            generation.note_missed_write(store).await?;
        }
        match generation.standing(store).await? {
            Some(Standing::Retired) if is_lost => return Ok(true),
            None | Some(Standing::Created) if !is_lost => return Ok(false),
            _ => {}
        }
        Ok(self.index.published().await?.map_or(any_written, |published| published != *generation))
    }

    async fn ingest(&self, bulk: &Bulk, invocation: &Invocation) -> Result<()> {
        // Side by side, so that trouble with one generation keeps nothing from another.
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
        receipts::file(&self.services.store, &bulk.tickets, written).await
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

    async fn salvage(&self, mut bulk: Bulk, cause: &str, invocation: &Invocation) -> Result<Vec<Bulk>> {
        match &bulk.documents[..] {
            [] | [Built { status: Some(DocumentStatus::Failed), .. }] => bail!("the ingestor panicked: {cause}"),
            [document] => {
                self.report(
                    &bulk,
                    vec![(document.id.clone(), format!("writing its document panicked: {cause}"))],
                    invocation,
                )
                .await?;
                Ok(vec![Bulk { documents: vec![Built::bare(&document.id, DocumentStatus::Failed)], ..bulk }])
            }
            _ => {
                let mut pieces = Splitter::new(std::mem::take(&mut bulk.tickets));
                let later = bulk.documents.split_off(bulk.documents.len() / 2);
                let second =
                    Bulk { documents: later, tickets: Vec::new(), generations: bulk.generations.clone(), ..bulk };
                Ok(vec![Bulk { tickets: pieces.piece(false), ..bulk }, Bulk { tickets: pieces.piece(true), ..second }])
            }
        }
    }
}
