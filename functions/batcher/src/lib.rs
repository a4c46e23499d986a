//! The batcher: turns released changes into sorted, bounded jobs in which each id stands once.
//!
//! It also works out "everything beneath X", so that a work named both ways is built once.

use anyhow::Result;
use async_trait::async_trait;
use fonds_shared::index::Generation;
use fonds_shared::messaging::{Changed, Job, Lane, QueueId, Reach, Release, Waybill, wire};
use fonds_shared::receipts::Splitter;
use fonds_shared::stage::{Handler, Incoming, Invocation, Stage};
use fonds_shared::state::{Child, Entry, Lists, Owner, Row, Rows, Snapshot, Snapshots, State, key_of};
use fonds_shared::{Map, Services};

/// How much of its function's memory it may use to cache the state.
pub const CACHE_PERCENT: usize = 25;
const JOB_IDS: usize = 20_000;
/// Bounds memory. What is left goes back on the batcher's own queue.
const MOST_FOUND: usize = 2_000_000;
const PARENTS_AT_ONCE: usize = 5000;

pub struct Batcher {
    services: Services,
    cache_bytes: usize,
    snapshots: Snapshots<(Rows, Lists)>,
}

impl Batcher {
    pub fn new(services: Services, cache_bytes: usize) -> Self {
        Self::over(State::for_reading(&services), services, cache_bytes)
    }

    pub fn over(state: State, services: Services, cache_bytes: usize) -> Self {
        Self { snapshots: Snapshots::new(state), services, cache_bytes }
    }

    async fn send_jobs(
        &self,
        ids: &[String],
        only: Option<&Generation>,
        (least, urgent): (u64, bool),
        pieces: &mut Splitter,
    ) -> Result<()> {
        let job = |ids: &[String]| Job {
            waybill: Waybill { least, tickets: pieces.piece(false) },
            ids: ids.to_vec(),
            only: only.cloned(),
            urgent,
        };
        let jobs = ids.chunks(JOB_IDS).map(job).map(|job| wire::encode(&job)).collect();
        self.services.post.deliver(QueueId(Stage::RelationEmbedder, Lane::urgent_if(urgent)), jobs).await
    }

    /// Sends jobs for every record from `from` on. Returns where to go on from if time ran out.
    async fn fill(
        &self,
        rows: &Rows,
        (generation, from): &(Generation, String),
        least: u64,
        pieces: &mut Splitter,
        invocation: &Invocation,
    ) -> Result<Option<String>> {
        let mut scan = rows.scan(&[Entry::TABLE], &key_of(Entry::TABLE, from)).await?;
        let mut ids = Vec::new();
        while let Some((key, value)) = scan.next().await? {
            if !Entry::is_record(&value) {
                continue;
            }
            let id = String::from_utf8(key[1..].to_vec())?;
            if ids.len() == JOB_IDS {
                self.send_jobs(&std::mem::take(&mut ids), Some(generation), (least, false), pieces).await?;
                if invocation.is_late() {
                    return Ok(Some(id));
                }
            }
            ids.push(id);
        }
        self.send_jobs(&ids, Some(generation), (least, false), pieces).await?;
        Ok(None)
    }
}

/// Moves what lies beneath the works in `changed.beneath` into its ids, leaving those it had no time for.
/// A work's children are taken all at once, so that reordering them cannot hide one from a later pass.
async fn expand(changed: &mut Changed, rows: &Rows, lists: &mut Lists, invocation: &Invocation) -> Result<()> {
    let enough = changed.ids.len() + MOST_FOUND;
    let mut expanded: Map<String, Reach> = Map::default();
    while !changed.beneath.is_empty() {
        let mut parents = changed.beneath.split_off(changed.beneath.len().saturating_sub(PARENTS_AT_ONCE));
        parents.retain(|(id, reach)| expanded.get(id).is_none_or(|earlier| earlier < reach));
        lists.load(rows, parents.iter().map(|(id, _)| Owner::Children(id)).collect()).await?;
        for (parent, reach) in parents {
            let onward = if reach == Reach::ALL { reach } else { Reach(reach.0 - 1) };
            for edge in lists.get(Owner::Children(&parent)).values() {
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

    /// So that a small edit is not sorted in among a load's millions.
    fn runs_alone(&self, release: &Release) -> bool {
        release.changed.ids.len() > JOB_IDS || !release.changed.everything.is_empty()
    }

    async fn handle(&self, releases: &[Release], invocation: &Invocation) -> Result<()> {
        let least = releases.iter().map(|release| release.waybill.least).max().unwrap_or(0);
        let mut pieces = Splitter::new(releases.iter().flat_map(|release| release.waybill.tickets.clone()).collect());
        let urgent = releases.iter().all(|release| release.urgent);
        let queue = |stage| QueueId(stage, Lane::urgent_if(urgent));
        let mut changed = Changed::default();
        releases.iter().for_each(|release| changed.absorb(release.changed.clone()));

        if !changed.beneath.is_empty() || !changed.everything.is_empty() {
            let prepare = |snapshot: Snapshot| (snapshot.rows, Lists::new(&snapshot.meta, self.cache_bytes));
            let mut view = self.snapshots.take(least, prepare).await?;
            let (rows, lists) = &mut *view;
            expand(&mut changed, rows, lists, invocation).await?;
            for fill in std::mem::take(&mut changed.everything) {
                let rest = self.fill(rows, &fill, least, &mut pieces, invocation).await?;
                changed.everything.extend(rest.map(|from| (fill.0, from)));
            }
            self.snapshots.keep(view);
        }

        let mut ids = std::mem::take(&mut changed.ids);
        // A stable sort, because it merges the sorted runs that the commits left.
        ids.sort();
        ids.dedup();
        if !changed.is_empty() {
            let waybill = Waybill { least, tickets: pieces.piece(false) };
            self.services.post.send(queue(Stage::Batcher), &Release { waybill, changed, urgent }).await?;
        }
        // The last job goes even if it is empty: it carries the last piece of each ticket.
        let last = ids.split_off(ids.len().saturating_sub(1) / JOB_IDS * JOB_IDS);
        self.send_jobs(&ids, None, (least, urgent), &mut pieces).await?;
        let waybill = Waybill { least, tickets: pieces.piece(true) };
        self.services.post.send(queue(Stage::RelationEmbedder), &Job { waybill, ids: last, only: None, urgent }).await
    }
}
