//! Compaction and garbage collection. Only the housekeeper does these.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use fonds_common::store::folder;
use futures::future::BoxFuture;
use slatedb::VersionedManifest;
use slatedb::compactor::{CompactionSpec, CompactorBuilder, SourceId};
use slatedb::config::{
    CompactionWorkerOptions, CompactorOptions, GarbageCollectorDirectoryOptions, GarbageCollectorOptions,
};

use super::State;
use super::database::{BLOCK_SIZE, CODEC, RETRIES};

const SMALL_RUN_BYTES: u64 = 16 << 20;

/// Says how much of the state a compaction rewrites.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CompactionDepth {
    /// For when someone is waiting: large older runs are merged only if there are very many runs.
    Recent,
    /// For routine housekeeping: large older runs are merged once there are several runs.
    Due,
    /// Rewrites everything, which drops all superseded rows.
    Full,
}

/// Chooses what to compact: all uncompacted commits and the small runs next to them. Once there are many runs, it also
/// takes each run that is not much larger than all that is newer. So a row is rewritten a logarithmic number of times.
fn plan(manifest: &VersionedManifest, depth: CompactionDepth) -> Option<CompactionSpec> {
    let mut sources: Vec<SourceId> = manifest.l0().iter().map(|table| SourceId::SstView(table.id)).collect();
    let mut bytes: u64 = manifest.l0().iter().map(|table| table.estimate_size()).sum();
    let mut destination = manifest.compacted().first().map_or(0, |newest| newest.id + 1);
    let crowded = manifest.compacted().len() >= if depth == CompactionDepth::Recent { 16 } else { 5 };
    for run in manifest.compacted() {
        let worth_it = run.estimate_size() <= SMALL_RUN_BYTES || (crowded && run.estimate_size() <= bytes * 2);
        if depth != CompactionDepth::Full && !worth_it {
            break;
        }
        bytes += run.estimate_size();
        sources.push(SourceId::SortedRun(run.id));
        destination = run.id;
    }
    (sources.len() > 1).then(|| CompactionSpec::new(sources, destination))
}

impl State {
    /// How many commits await compaction; None if there is no state yet.
    pub fn uncompacted(&self) -> BoxFuture<'_, Result<Option<usize>>> {
        Box::pin(async move {
            let Some(manifest) = self.admin().read_manifest(None).await? else { return Ok(None) };
            self.clock.follow(&manifest, &self.store).await?;
            Ok(Some(manifest.l0().len()))
        })
    }

    /// Compacts the state, and checks on progress every `poll`. A compaction that an earlier call left unfinished is
    /// resumed first.
    pub fn compact(&self, depth: CompactionDepth, poll: Duration) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let worker = CompactionWorkerOptions {
                compactions_poll_interval: poll,
                max_sst_size: 64 << 20,
                max_fetch_tasks: 2,
                bytes_to_fetch: 1 << 20,
                max_subcompactions: 2,
                min_filter_keys: 1,
                compression_codec: CODEC,
                object_store_max_retries: RETRIES,
                ..Default::default()
            };
            let options = CompactorOptions {
                poll_interval: poll,
                commit_compacted_interval: poll,
                checkpoint_lifetime: self.snapshot_lifetime,
                // SlateDB's scheduler proposes nothing; `plan` does.
                scheduler_options: [("min_compaction_sources", "1000"), ("max_compaction_sources", "1000")]
                    .map(|(key, value)| (key.to_owned(), value.to_owned()))
                    .into(),
                worker: Some(worker),
                object_store_max_retries: RETRIES,
                ..Default::default()
            };
            let builder = CompactorBuilder::new(folder::STATE, self.store.clone())
                .with_options(options)
                .with_sst_block_size(BLOCK_SIZE);
            let compactor = builder.with_system_clock(self.clock.clone()).with_seed(fastrand::u64(..)).build();

            // The compactor runs in a task of its own, so that it is stopped even if this call is cancelled.
            let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
            let mut running = tokio::spawn(async move {
                tokio::select! {
                    biased;
                    result = compactor.run() => result,
                    _ = stopped => compactor.stop().await,
                }
            });
            let outcome = tokio::select! {
                biased;
                outcome = self.drive_compaction(depth, poll) => outcome,
                ended = &mut running => return ended?.context("cannot compact the state").and_then(|()| bail!("the compactor stopped early")),
            };
            drop(stop);
            running.await??;
            outcome.context("cannot compact the state")
        })
    }

    async fn drive_compaction(&self, depth: CompactionDepth, poll: Duration) -> Result<()> {
        let admin = self.admin();
        let idle = || async {
            loop {
                tokio::time::sleep(poll).await;
                let view = admin.read_compactor_state_view().await?;
                if view.compactions().is_some_and(|all| !all.recent_compactions().any(|compaction| compaction.active()))
                {
                    return admin
                        .read_manifest(None)
                        .await?
                        .context("the state's manifest disappeared during compaction");
                }
            }
        };
        let before = idle().await?;
        self.clock.follow(&before, &self.store).await?;
        let Some(spec) = plan(&before, depth) else { return Ok(()) };
        admin.submit_compaction(spec.clone()).await?;
        let after = idle().await?;
        let tables = after.l0().iter().map(|table| SourceId::SstView(table.id));
        let others = after.compacted().iter().filter(|run| Some(run.id) != spec.destination());
        let runs = others.map(|run| SourceId::SortedRun(run.id));
        if tables.chain(runs).any(|source| spec.sources().contains(&source)) {
            bail!("the compaction failed; a table may be damaged, or the store full");
        }
        Ok(())
    }

    /// Deletes files that no living snapshot needs. It makes a new snapshot first, so that the
    /// newest never expires, and so that readers move on to what has been compacted.
    pub fn collect(&self, on_disk: bool) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let admin = self.admin();
            admin.create_detached_checkpoint(&self.checkpoint_options()).await.context("cannot make a snapshot")?;
            let old = Some(GarbageCollectorDirectoryOptions { min_age: self.snapshot_lifetime, ..Default::default() });
            let options = GarbageCollectorOptions {
                manifest_options: old,
                wal_options: old,
                wal_fence_options: None,
                compacted_options: old,
                compactions_options: old,
                detach_options: None,
                // Boundary files need a conditional overwrite, which local disk lacks. There, a lock keeps out old writers.
                boundary_files_enabled: !on_disk,
                object_store_max_retries: RETRIES,
                ..Default::default()
            };
            admin.run_gc_once(options).await.context("cannot collect the state's garbage")
        })
    }
}
