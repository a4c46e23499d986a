//! The relation embedder: builds each document of a job from one snapshot.

mod builder;
mod relations;

use anyhow::Result;
use async_trait::async_trait;
use fonds_rules::document::DocumentStatus;
use fonds_rules::limits::{DOCUMENT_BYTES, MEMBERS_DATA_BYTES};
use fonds_shared::Services;
use fonds_shared::messaging::{Built, Bulk, Job, Lane, QueueId, Waybill, wire};
use fonds_shared::metrics::Metric;
use fonds_shared::receipts::{Splitter, Ticket};
use fonds_shared::rejects::{self, NO_LOAD, Reject};
use fonds_shared::stage::{Handler, Incoming, Invocation, Stage};
use fonds_shared::state::{Meta, Snapshots, State};
use fonds_shared::trail::{Events, Step};

pub use builder::Builder;

/// How much of its function's memory it may use to cache the state.
pub const CACHE_PERCENT: usize = 35;
const BULK_BYTES: usize = 8 << 20;

pub struct Embedder {
    services: Services,
    cache_bytes: usize,
    snapshots: Snapshots<Builder>,
}

impl Embedder {
    pub fn new(services: Services, cache_bytes: usize) -> Self {
        Self::over(State::for_reading(&services), services, cache_bytes)
    }

    pub fn over(state: State, services: Services, cache_bytes: usize) -> Self {
        Self { snapshots: Snapshots::new(state), services, cache_bytes }
    }

    async fn send(
        &self,
        job: &Job,
        meta: &Meta,
        documents: Vec<Built>,
        tickets: Vec<Ticket>,
        invocation: &Invocation,
    ) -> Result<()> {
        let wanted = |generation: &&_| job.only.as_ref().is_none_or(|only| only == *generation);
        let generations = meta.generations.iter().filter(wanted).cloned().collect();
        let (announce, urgent) = (job.only.is_none(), job.urgent);
        let bulk = Bulk { version: meta.number, tickets, generations, announce, documents, urgent };
        let time = self.services.clock.now();
        self.services.post.send(QueueId(Stage::Ingestor, Lane::urgent_if(urgent)), &bulk).await?;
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
        let load = job.waybill.tickets.first().map_or(NO_LOAD, |ticket| &ticket.load);
        rejects::keep(&self.services.store, load, &rejects).await
    }

    async fn embed(&self, job: &Job, invocation: &Invocation) -> Result<()> {
        let mut builder =
            self.snapshots.take(job.waybill.least, |snapshot| Builder::new(snapshot, self.cache_bytes)).await?;
        let mut pieces = Splitter::new(job.waybill.tickets.clone());
        let (mut documents, mut bytes) = (Vec::new(), 0);
        let mut rest = &job.ids[..];
        while !rest.is_empty() {
            let built = builder.build_some(rest).await?;
            rest = &rest[built.len()..];
            let too_large = built.iter().filter(|built| built.status == Some(DocumentStatus::Failed));
            self.reject(job, too_large.map(|built| &built.id).collect(), too_large_cause, invocation).await?;
            for document in built {
                if bytes > BULK_BYTES {
                    self.send(job, builder.meta(), std::mem::take(&mut documents), pieces.piece(false), invocation)
                        .await?;
                    bytes = 0;
                }
                bytes += document.json.len();
                documents.push(document);
            }
            if !rest.is_empty() && invocation.is_late() {
                let left = part_of(job, rest, pieces.piece(false));
                self.services.post.send(QueueId(Self::STAGE, Lane::urgent_if(job.urgent)), &left).await?;
                break;
            }
        }
        self.send(job, builder.meta(), documents, pieces.piece(true), invocation).await?;
        self.snapshots.keep(builder);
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

fn part_of(job: &Job, ids: &[String], tickets: Vec<Ticket>) -> Job {
    Job {
        waybill: Waybill { least: job.waybill.least, tickets },
        ids: ids.to_vec(),
        only: job.only.clone(),
        urgent: job.urgent,
    }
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

    async fn salvage(&self, job: Job, cause: &str, invocation: &Invocation) -> Result<Vec<Job>> {
        let [id] = &job.ids[..] else {
            anyhow::ensure!(!job.ids.is_empty(), "the relation embedder panicked: {cause}");
            let mut pieces = Splitter::new(job.waybill.tickets.clone());
            let (first, second) = job.ids.split_at(job.ids.len() / 2);
            return Ok(vec![part_of(&job, first, pieces.piece(false)), part_of(&job, second, pieces.piece(true))]);
        };
        self.reject(&job, vec![id], || format!("building its document panicked: {cause}"), invocation).await?;
        let builder = self.snapshots.take(job.waybill.least, |snapshot| Builder::new(snapshot, 0)).await?;
        let failed = vec![Built::bare(id, DocumentStatus::Failed)];
        self.send(&job, builder.meta(), failed, job.waybill.tickets.clone(), invocation).await?;
        Ok(Vec::new())
    }
}
