//! The batcher: turns the changes that the matcher releases into sorted jobs of bounded size, with no repeated id.
//!
//! It also expands "everything beneath this work" into ids, so that a work that is named both directly and as a
//! descendant is built once.

use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use fonds_common::messaging::{Changed, Job, Lane, MessageHeader, QueueId, Reach, Release, wire};
use fonds_common::receipts::ReceiptSplitter;
use fonds_common::{Handler, Incoming, Invocation, Services, Stage};
use fonds_model::{Entry, Generation, Map};
use fonds_state::{Child, EdgeListId, EdgeLists, Rows, Snapshot, Snapshots, State};

/// The percentage of its function's memory that the batcher may use to cache the state.
pub const CACHE_PERCENT: usize = 25;
/// The most ids in one job.
const JOB_IDS: usize = 20_000;
/// Expansion stops after finding this many descendants, to bound memory. The rest goes back on the batcher's queue.
const MOST_FOUND: usize = 2_000_000;
const PARENTS_AT_ONCE: usize = 5000;

/// The stage that turns the matcher's releases into jobs for the relation embedder.
pub struct Batcher {
    services: Services,
    cache_bytes: usize,
    snapshots: Snapshots<(Rows, EdgeLists)>,
}

impl Batcher {
    pub fn new(services: Services, cache_bytes: usize) -> Self {
        Self::with_state(
            State::new(services.store.clone(), services.clock.clone(), Duration::MAX),
            services,
            cache_bytes,
        )
    }

    /// Makes a batcher that reads a `State` which the caller already has.
    pub fn with_state(state: State, services: Services, cache_bytes: usize) -> Self {
        Self { snapshots: Snapshots::new(state), services, cache_bytes }
    }

    async fn send_jobs(
        &self,
        ids: &[String],
        only: Option<&Generation>,
        (min_commit, urgent): (u64, bool),
        pieces: &mut ReceiptSplitter,
    ) -> Result<()> {
        let job = |ids: &[String]| Job {
            header: MessageHeader { min_commit, receipt_ids: pieces.piece(false) },
            ids: ids.to_vec(),
            only: only.cloned(),
            urgent,
        };
        let jobs = ids.chunks(JOB_IDS).map(job).map(|job| wire::encode(&job)).collect();
        self.services.messenger.deliver(QueueId(Stage::RelationEmbedder, Lane::urgent_if(urgent)), jobs).await
    }

    /// Sends jobs that fill a generation with every record from `from` on. If time runs out, returns the id to continue
    /// from.
    async fn fill(
        &self,
        rows: &Rows,
        (generation, from): &(Generation, String),
        min_commit: u64,
        pieces: &mut ReceiptSplitter,
        invocation: &Invocation,
    ) -> Result<Option<String>> {
        let mut scan = rows.starting_with::<Entry>("", from).await?;
        let mut ids = scan.next_ids(JOB_IDS).await?;
        while !ids.is_empty() {
            self.send_jobs(&ids, Some(generation), (min_commit, false), pieces).await?;
            ids = scan.next_ids(JOB_IDS).await?;
            if invocation.is_late() {
                break;
            }
        }
        Ok(ids.into_iter().next())
    }
}

/// Adds the descendants of the works in `changed.beneath` to `changed.ids`. Works that there is no time or room for
/// stay in `beneath`. A work's children are taken all at once, so that reordering them cannot hide one from a later
/// pass.
async fn expand(changed: &mut Changed, rows: &Rows, lists: &mut EdgeLists, invocation: &Invocation) -> Result<()> {
    let enough = changed.ids.len() + MOST_FOUND;
    let mut expanded: Map<String, Reach> = Map::default();
    while !changed.beneath.is_empty() {
        let mut parents = changed.beneath.split_off(changed.beneath.len().saturating_sub(PARENTS_AT_ONCE));
        parents.retain(|(id, reach)| expanded.get(id).is_none_or(|earlier| earlier < reach));
        lists.load(rows, parents.iter().map(|(id, _)| EdgeListId::Children(id)).collect()).await?;
        for (parent, reach) in parents {
            let onward = if reach == Reach::ALL { reach } else { Reach(reach.0 - 1) };
            for edge in lists.get(EdgeListId::Children(&parent)).values() {
                let child = Child::decode(edge)?;
                changed.ids.push(child.id.to_owned());
                if child.child_count > 0 && onward > Reach(0) {
                    changed.beneath.push((child.id.to_owned(), onward));
                }
            }
            let widest = expanded.entry(parent).or_insert(reach);
            *widest = reach.max(*widest);
        }
        lists.close();
        if changed.ids.len() > enough || invocation.is_late() {
            break;
        }
    }
    Ok(())
}

#[async_trait]
impl Handler for Batcher {
    type Message = Release;
    const STAGE: Stage = Stage::Batcher;

    async fn open(&self, incoming: Incoming) -> Result<Release> {
        wire::decode(&incoming.body)
    }

    /// A large release is handled by itself, so that a small edit is not sorted in among a load's millions of ids.
    fn runs_alone(&self, release: &Release) -> bool {
        release.changed.ids.len() > JOB_IDS || !release.changed.everything.is_empty()
    }

    async fn handle(&self, releases: &[Release], invocation: &Invocation) -> Result<()> {
        let min_commit = releases.iter().map(|release| release.header.min_commit).max().unwrap_or(0);
        let mut pieces =
            ReceiptSplitter::new(releases.iter().flat_map(|release| release.header.receipt_ids.clone()).collect());
        let urgent = releases.iter().all(|release| release.urgent);
        let queue = |stage| QueueId(stage, Lane::urgent_if(urgent));
        let mut changed = Changed::default();
        releases.iter().for_each(|release| changed.absorb(release.changed.clone()));

        if !changed.beneath.is_empty() || !changed.everything.is_empty() {
            let prepare = |snapshot: Snapshot| (snapshot.rows, EdgeLists::new(&snapshot.meta, self.cache_bytes));
            let mut taken = self.snapshots.take(min_commit, prepare).await?;
            let (rows, lists) = &mut taken.view;
            expand(&mut changed, rows, lists, invocation).await?;
            for fill in std::mem::take(&mut changed.everything) {
                let rest = self.fill(rows, &fill, min_commit, &mut pieces, invocation).await?;
                changed.everything.extend(rest.map(|from| (fill.0, from)));
            }
            self.snapshots.keep(taken);
        }

        let mut ids = std::mem::take(&mut changed.ids);
        // A stable sort, because it merges the sorted runs that the commits left.
        ids.sort();
        ids.dedup();
        if !changed.is_empty() {
            let header = MessageHeader { min_commit, receipt_ids: pieces.piece(false) };
            self.services.messenger.send(queue(Stage::Batcher), &Release { header, changed, urgent }).await?;
        }
        // The last job goes even if it is empty: it carries the last piece of each receipt id.
        let last = ids.split_off(ids.len().saturating_sub(1) / JOB_IDS * JOB_IDS);
        self.send_jobs(&ids, None, (min_commit, urgent), &mut pieces).await?;
        let header = MessageHeader { min_commit, receipt_ids: pieces.piece(true) };
        self.services
            .messenger
            .send(queue(Stage::RelationEmbedder), &Job { header, ids: last, only: None, urgent })
            .await
    }
}
