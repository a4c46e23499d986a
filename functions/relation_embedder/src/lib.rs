//! The relation embedder: builds each document of a job, with its relations, from one snapshot of the state.

use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use fonds_common::messaging::{Bulk, Job, Lane, MessageHeader, QueueId, wire};
use fonds_common::receipts::ReceiptSplitter;
use fonds_common::rejects::{self, Reject};
use fonds_common::{EventBuffer, Events, Handler, Incoming, Invocation, Metric, Services, Stage};
use fonds_model::limits::{DOCUMENT_BYTES, MEMBERS_DATA_BYTES};
use fonds_model::{BuiltDocument, DocumentStatus, ReceiptId, Step};
use fonds_state::{DocumentBuilder, Meta, Snapshots, State};

/// The percentage of its function's memory that the relation embedder may use to cache the state.
pub const CACHE_PERCENT: usize = 35;
/// A bulk is sent to the ingestor once its documents pass this size.
const BULK_BYTES: usize = 8 << 20;

/// The stage that builds documents and sends them to the ingestor.
pub struct Embedder {
    services: Services,
    cache_bytes: usize,
    snapshots: Snapshots<DocumentBuilder>,
}

impl Embedder {
    pub fn new(services: Services, cache_bytes: usize) -> Self {
        Self::with_state(
            State::new(services.store.clone(), services.clock.clone(), Duration::MAX),
            services,
            cache_bytes,
        )
    }

    /// Makes an embedder that reads a `State` which the caller already has.
    pub fn with_state(state: State, services: Services, cache_bytes: usize) -> Self {
        Self { snapshots: Snapshots::new(state), services, cache_bytes }
    }

    async fn send(
        &self,
        job: &Job,
        meta: &Meta,
        documents: Vec<BuiltDocument>,
        receipt_ids: Vec<ReceiptId>,
        invocation: &Invocation,
    ) -> Result<()> {
        let wanted = |generation: &&_| job.only.as_ref().is_none_or(|only| only == *generation);
        let generations = meta.generations.iter().filter(wanted).cloned().collect();
        let (announce, urgent) = (job.only.is_none(), job.urgent);
        let bulk = Bulk { version: meta.number, receipt_ids, generations, announce, documents, urgent };
        let time = self.services.clock.now();
        self.services.messenger.send(QueueId(Stage::Ingestor, Lane::urgent_if(urgent)), &bulk).await?;
        invocation.metrics.add(Metric::Records, bulk.documents.len() as u64);
        if bulk.announce {
            invocation.trail.add(Events::of_bulk(Step::Embedded, time, &bulk));
        }
        Ok(())
    }

    async fn reject(
        &self,
        job: &Job,
        ids: Vec<&String>,
        cause: impl Fn() -> String,
        invocation: &Invocation,
    ) -> Result<()> {
        let rejects: Vec<Reject> =
            ids.into_iter().map(|id| Reject { id: Some(id.clone()), cause: cause(), ..Reject::default() }).collect();
        invocation.metrics.add(Metric::Rejected, rejects.len() as u64);
        rejects::keep(&self.services.store, rejects::load_of(&job.header.receipt_ids), &rejects).await
    }

    async fn embed(&self, job: &Job, invocation: &Invocation) -> Result<()> {
        let mut taken = self
            .snapshots
            .take(job.header.min_commit, |snapshot| DocumentBuilder::new(snapshot, self.cache_bytes))
            .await?;
        let mut pieces = ReceiptSplitter::new(job.header.receipt_ids.clone());
        let (mut documents, mut bytes) = (Vec::new(), 0);
        let mut rest = &job.ids[..];
        while !rest.is_empty() {
            let built = taken.view.build_some(rest).await?;
            rest = &rest[built.len()..];
            let too_large = built.iter().filter(|built| built.status == Some(DocumentStatus::Failed));
            self.reject(job, too_large.map(|built| &built.id).collect(), too_large_cause, invocation).await?;
            for document in built {
                if bytes > BULK_BYTES {
                    self.send(job, taken.view.meta(), std::mem::take(&mut documents), pieces.piece(false), invocation)
                        .await?;
                    bytes = 0;
                }
                bytes += document.json.len();
                documents.push(document);
            }
            if !rest.is_empty() && invocation.is_late() {
                let left = part_of(job, rest, pieces.piece(false));
                self.services.messenger.send(QueueId(Self::STAGE, Lane::urgent_if(job.urgent)), &left).await?;
                break;
            }
        }
        self.send(job, taken.view.meta(), documents, pieces.piece(true), invocation).await?;
        self.snapshots.keep(taken);
        Ok(())
    }
}

fn too_large_cause() -> String {
    format!(
        "its document would be over {} MiB, or its members have over {} MiB of data, so it shows as failed; \
         shorten its members, or the titles of its children and ancestors",
        DOCUMENT_BYTES >> 20,
        MEMBERS_DATA_BYTES >> 20
    )
}

fn part_of(job: &Job, ids: &[String], receipt_ids: Vec<ReceiptId>) -> Job {
    let header = MessageHeader { min_commit: job.header.min_commit, receipt_ids };
    Job { header, ids: ids.to_vec(), only: job.only.clone(), urgent: job.urgent }
}

#[async_trait]
impl Handler for Embedder {
    type Message = Job;
    const STAGE: Stage = Stage::RelationEmbedder;

    async fn open(&self, incoming: Incoming) -> Result<Job> {
        wire::decode(&incoming.body)
    }

    fn runs_alone(&self, _: &Job) -> bool {
        true
    }

    async fn handle(&self, jobs: &[Job], invocation: &Invocation) -> Result<()> {
        for job in jobs {
            self.embed(job, invocation).await?;
        }
        Ok(())
    }

    async fn write_trail(&self, events: &EventBuffer) {
        fonds_trail::write(&self.services.store, events).await
    }

    async fn salvage(&self, job: Job, cause: &str, invocation: &Invocation) -> Result<Vec<Job>> {
        let [id] = &job.ids[..] else {
            anyhow::ensure!(!job.ids.is_empty(), "the relation embedder panicked: {cause}");
            let mut pieces = ReceiptSplitter::new(job.header.receipt_ids.clone());
            let (first, second) = job.ids.split_at(job.ids.len() / 2);
            return Ok(vec![part_of(&job, first, pieces.piece(false)), part_of(&job, second, pieces.piece(true))]);
        };
        self.reject(&job, vec![id], || format!("building its document panicked: {cause}"), invocation).await?;
        let taken = self.snapshots.take(job.header.min_commit, |snapshot| DocumentBuilder::new(snapshot, 0)).await?;
        let failed = vec![BuiltDocument::bare(id, DocumentStatus::Failed)];
        self.send(&job, taken.view.meta(), failed, job.header.receipt_ids.clone(), invocation).await?;
        Ok(Vec::new())
    }
}
