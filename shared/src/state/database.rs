//! Opens SlateDB, for one commit or as a snapshot.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use slatedb::admin::Admin;
use slatedb::config::{CheckpointOptions, CheckpointScope, CloseOptions, CompressionCodec, DbReaderOptions};
use slatedb::db_cache::DbCache;
use slatedb::{
    BlockCachePolicy, CacheTarget, Db, DbReader, DbReaderMode, Error, ErrorKind, Settings, SstBlockSize, WriteBatch,
};
use tokio::time::Instant;

use super::checksums::Checksums;
use super::rows::Handle;
use super::steady_clock::SteadyClock;
use super::{Batch, Meta, Rows, block_cache};
use crate::Services;
use crate::store::layer::Layered;
use crate::store::{Store, folder};

pub(super) const BLOCK_SIZE: SstBlockSize = SstBlockSize::Block8Kib;
pub(super) const CODEC: Option<CompressionCodec> = Some(CompressionCodec::Lz4);
/// `Patient` has done the retrying.
pub(super) const RETRIES: Option<u32> = Some(0);
const SNAPSHOT: &str = "snapshot";
const MOST_UNCOMPACTED: usize = 96;
/// How many of those are left for takedowns, which do not wait for compaction.
const KEPT_FOR_TAKEDOWNS: usize = 32;
/// SlateDB copies what it is given several times, which is cheap while that fits the processor's cache.
const ROWS_AT_ONCE: usize = 1000;

/// A handle on the state. Its clones share one block cache.
#[derive(Clone)]
pub struct State {
    pub(super) store: Store,
    pub(super) clock: Arc<SteadyClock>,
    cache: Arc<dyn DbCache>,
    /// How long a snapshot stays readable once there is a newer one.
    pub(super) snapshot_lifetime: Duration,
    base: Option<Snapshot>,
}

impl State {
    pub fn new(services: &Services, snapshot_lifetime: Duration) -> Self {
        let store = Arc::new(Layered(Checksums, services.store.clone()));
        Self {
            store,
            clock: Arc::new(SteadyClock::new(services.clock.clone())),
            cache: block_cache::new(),
            snapshot_lifetime,
            base: None,
        }
    }

    /// For those who never make or collect a snapshot.
    pub fn for_reading(services: &Services) -> Self {
        Self::new(services, Duration::MAX)
    }

    /// Makes this state start as a snapshot of another, and hold only what differs from it. For dry runs.
    pub fn laid_over(self, base: Snapshot) -> Self {
        Self { base: Some(base), ..self }
    }

    pub fn base(&self) -> Option<&Snapshot> {
        self.base.as_ref()
    }

    fn rows(&self, handle: Handle) -> Rows {
        Rows { handle: Arc::new(handle), base: self.base.as_ref().map(|base| base.rows.handle.clone()) }
    }

    pub(super) fn admin(&self) -> Admin {
        Admin::builder(folder::STATE, self.store.clone())
            .with_system_clock(self.clock.clone())
            .with_seed(fastrand::u64(..))
            .build()
    }

    pub(super) fn checkpoint_options(&self) -> CheckpointOptions {
        CheckpointOptions { lifetime: Some(self.snapshot_lifetime), source: None, name: Some(SNAPSHOT.to_owned()) }
    }

    /// Becomes the only writer: any earlier one can commit no more.
    pub async fn writer(&self) -> Result<Writer> {
        let settings = Settings {
            // Every commit goes straight to a table for its snapshot, so a log would write it twice.
            wal_enabled: false,
            // Lambda freezes between invocations, so nothing may run in the background.
            flush_interval: None,
            // Nor may any size set off a flush: a commit is atomic because it becomes one table.
            l0_sst_size_bytes: usize::MAX - 1,
            max_unflushed_bytes: usize::MAX,
            compactor_options: None,
            garbage_collector_options: None,
            manifest_poll_interval: Duration::from_secs(30),
            l0_max_ssts: MOST_UNCOMPACTED,
            l0_max_ssts_per_key: MOST_UNCOMPACTED,
            min_filter_keys: 1,
            compression_codec: CODEC,
            object_store_max_retries: RETRIES,
            ..Settings::default()
        };
        let builder = Db::builder(folder::STATE, self.store.clone())
            .with_settings(settings)
            .with_sst_block_size(BLOCK_SIZE)
            .with_db_cache(self.cache.clone(), 0)
            .with_block_cache_policy(
                BlockCachePolicy::default().with_flush_targets(&[CacheTarget::Index, CacheTarget::Filters]),
            )
            .with_system_clock(self.clock.clone())
            .with_seed(fastrand::u64(..));
        let db = builder.build().await.context("cannot open the state")?;
        self.clock.follow(&db.manifest(), &self.store).await?;
        Ok(Writer { rows: self.rows(Handle::Writer(db.clone())), db, options: self.checkpoint_options() })
    }

    /// The newest snapshot, or None if nothing has been committed.
    pub async fn snapshot(&self) -> Result<Option<Snapshot>> {
        // A clock that jumps ahead can have the newest snapshot replaced and collected while it is being opened.
        match self.open_newest().await {
            Err(error) if error.downcast_ref().is_some_and(|error: &Error| error.kind() == ErrorKind::Data) => {
                self.open_newest().await
            }
            opened => opened,
        }
    }

    async fn open_newest(&self) -> Result<Option<Snapshot>> {
        let Some(manifest) = self.admin().read_manifest(None).await.context("cannot open the state")? else {
            return Ok(self.base.clone());
        };
        let snapshots = manifest.checkpoints().iter().filter(|checkpoint| checkpoint.name.as_deref() == Some(SNAPSHOT));
        let Some(newest) = snapshots.max_by_key(|checkpoint| checkpoint.manifest_id) else {
            return Ok(self.base.clone());
        };
        let builder = DbReader::builder(folder::STATE, self.store.clone())
            .with_reader_mode(DbReaderMode::Checkpoint(newest.id))
            .with_options(DbReaderOptions {
                skip_wal_replay: true,
                object_store_max_retries: RETRIES,
                ..Default::default()
            })
            .with_db_cache(self.cache.clone(), 0)
            .with_system_clock(self.clock.clone())
            .with_seed(fastrand::u64(..));
        let rows =
            self.rows(Handle::Reader(builder.build().await.context("cannot open a snapshot of the state")?.into()));
        Ok(rows.meta().await?.map(|meta| Snapshot { rows, meta }))
    }
}

pub struct Writer {
    db: Db,
    options: CheckpointOptions,
    pub rows: Rows,
}

impl Writer {
    /// How many commits await compaction.
    pub fn uncompacted(&self) -> usize {
        self.db.manifest().l0().len()
    }

    /// Whether a commit might have to wait for compaction. It leaves room for one that is under way.
    pub fn is_full(&self, urgent: bool) -> bool {
        self.uncompacted() >= MOST_UNCOMPACTED - 1 - if urgent { 0 } else { KEPT_FOR_TAKEDOWNS }
    }

    /// Shows the batch to this writer's own reads. It is durable only after `make_snapshot`.
    pub async fn write(&self, batch: Batch) -> Result<()> {
        let mut rows = batch.sorted().peekable();
        while rows.peek().is_some() {
            let mut write = WriteBatch::new();
            for (key, value) in rows.by_ref().take(ROWS_AT_ONCE) {
                // Over a base, an empty value must stay to hide the one beneath.
                if value.is_empty() && self.rows.base.is_none() {
                    write.delete(key)
                } else {
                    write.put_bytes(key, value)
                }
            }
            self.db.write(write).await.context("cannot write to the state")?;
        }
        Ok(())
    }

    /// Returns once all that has been written is durable and a snapshot holds it. A fenced writer fails here.
    pub async fn make_snapshot(&self) -> Result<()> {
        self.db.create_checkpoint(CheckpointScope::All, &self.options).await.context("cannot commit to the state")?;
        Ok(())
    }
}

impl Drop for Writer {
    /// Also reached when a deadline cancels the work, so it flushes nothing and waits for nothing.
    fn drop(&mut self) {
        let db = self.db.clone();
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move { db.close_with_options(CloseOptions::default().with_flush_type(None)).await });
        }
    }
}

/// The state as one commit left it.
#[derive(Clone)]
pub struct Snapshot {
    pub rows: Rows,
    pub meta: Meta,
}

/// Keeps a snapshot open between messages, with whatever its user has cached from it.
pub struct Snapshots<T> {
    state: State,
    kept: std::sync::Mutex<Option<Taken<T>>>,
}

pub struct Taken<T> {
    opened: Instant,
    number: u64,
    view: T,
}

impl<T> std::ops::Deref for Taken<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.view
    }
}

impl<T> std::ops::DerefMut for Taken<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.view
    }
}

impl<T> Snapshots<T> {
    const KEPT_FOR: Duration = Duration::from_secs(300);

    pub fn new(state: State) -> Self {
        Self { state, kept: None.into() }
    }

    /// A view of commit `least` or a later one.
    pub async fn take(&self, least: u64, prepare: impl FnOnce(Snapshot) -> T) -> Result<Taken<T>> {
        let kept = self.kept.lock().expect("no holder panics").take();
        if let Some(kept) = kept.filter(|kept| kept.number >= least && kept.opened.elapsed() < Self::KEPT_FOR) {
            return Ok(kept);
        }
        let snapshot = self.state.snapshot().await?.filter(|snapshot| snapshot.meta.number >= least);
        let snapshot =
            snapshot.with_context(|| format!("no snapshot holds commit {least}; was the state replaced?"))?;
        Ok(Taken { opened: Instant::now(), number: snapshot.meta.number, view: prepare(snapshot) })
    }

    /// Not called after a failure, since the snapshot may have expired.
    pub fn keep(&self, taken: Taken<T>) {
        *self.kept.lock().expect("no holder panics") = Some(taken);
    }
}
