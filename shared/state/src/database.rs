//! Opens SlateDB, for one commit or as a snapshot.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use fonds_common::Clock;
use fonds_common::store::layer::Layered;
use fonds_common::store::{Store, folder};
use futures::future::BoxFuture;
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

pub(super) const BLOCK_SIZE: SstBlockSize = SstBlockSize::Block8Kib;
pub(super) const CODEC: Option<CompressionCodec> = Some(CompressionCodec::Lz4);
/// SlateDB's own retries are off, because `RetryingStore` retries every call.
pub(super) const RETRIES: Option<u32> = Some(0);
/// The name of the SlateDB checkpoints that are the state's snapshots.
const SNAPSHOT: &str = "snapshot";
/// The most commits that may await compaction.
const MOST_UNCOMPACTED: usize = 96;
/// How many of `MOST_UNCOMPACTED` are reserved for takedowns, so that they do not wait for compaction.
const KEPT_FOR_TAKEDOWNS: usize = 32;
/// How many rows SlateDB is given at a time. It copies them several times, which is cheap while they fit the
/// processor's cache.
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
    /// Makes a handle, without opening anything. Only the matcher and the housekeeper need a true `snapshot_lifetime`,
    /// since readers make no snapshots.
    pub fn new(store: Store, clock: Arc<dyn Clock>, snapshot_lifetime: Duration) -> Self {
        let (store, clock) = (Arc::new(Layered(Checksums, store)), Arc::new(SteadyClock::new(clock)));
        Self { store, clock, cache: block_cache::new(), snapshot_lifetime, base: None }
    }

    /// Makes this state start as a snapshot of another, and hold only what differs from it. Dry runs use this.
    pub fn laid_over(self, base: Snapshot) -> Self {
        Self { base: Some(base), ..self }
    }

    /// Returns the snapshot that this state was laid over, if any.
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

    /// Opens the state as its only writer. Any earlier writer is fenced, and can commit no more.
    pub fn writer(&self) -> BoxFuture<'_, Result<Writer>> {
        Box::pin(async move {
            let settings = Settings {
                // Every commit goes straight to a table for its snapshot, so a write-ahead log would write it twice.
                wal_enabled: false,
                // Lambda freezes between invocations, so nothing may run in the background.
                flush_interval: None,
                // No size may set off a flush either, because a commit is atomic only if it becomes one table.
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
            let cached_on_flush =
                BlockCachePolicy::default().with_flush_targets(&[CacheTarget::Index, CacheTarget::Filters]);
            let builder = Db::builder(folder::STATE, self.store.clone())
                .with_settings(settings)
                .with_sst_block_size(BLOCK_SIZE)
                .with_db_cache(self.cache.clone(), 0)
                .with_block_cache_policy(cached_on_flush)
                .with_system_clock(self.clock.clone())
                .with_seed(fastrand::u64(..));
            let db = builder.build().await.context("cannot open the state")?;
            self.clock.follow(&db.manifest(), &self.store).await?;
            Ok(Writer { rows: self.rows(Handle::Writer(db.clone())), db, options: self.checkpoint_options() })
        })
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

    fn open_newest(&self) -> BoxFuture<'_, Result<Option<Snapshot>>> {
        Box::pin(async move {
            let Some(manifest) = self.admin().read_manifest(None).await.context("cannot open the state")? else {
                return Ok(self.base.clone());
            };
            let snapshots =
                manifest.checkpoints().iter().filter(|checkpoint| checkpoint.name.as_deref() == Some(SNAPSHOT));
            let Some(newest) = snapshots.max_by_key(|checkpoint| checkpoint.manifest_id) else {
                return Ok(self.base.clone());
            };
            let options =
                DbReaderOptions { skip_wal_replay: true, object_store_max_retries: RETRIES, ..Default::default() };
            let builder = DbReader::builder(folder::STATE, self.store.clone())
                .with_reader_mode(DbReaderMode::Checkpoint(newest.id))
                .with_options(options)
                .with_db_cache(self.cache.clone(), 0)
                .with_system_clock(self.clock.clone())
                .with_seed(fastrand::u64(..));
            let rows =
                self.rows(Handle::Reader(builder.build().await.context("cannot open a snapshot of the state")?.into()));
            Ok(rows.meta().await?.map(|meta| Snapshot { rows, meta }))
        })
    }
}

/// The state, opened for writing. Only the writer that was opened last can commit.
pub struct Writer {
    db: Db,
    options: CheckpointOptions,
    /// Reads the state, including what this writer has written and not yet committed.
    pub rows: Rows,
}

impl Writer {
    /// How many commits await compaction.
    pub fn uncompacted(&self) -> usize {
        self.db.manifest().l0().len()
    }

    /// Whether so many commits await compaction that another might have to wait. It leaves room for one that is under
    /// way. An `urgent` commit may use the room that is reserved for takedowns.
    pub fn is_full(&self, urgent: bool) -> bool {
        self.uncompacted() >= MOST_UNCOMPACTED - 1 - if urgent { 0 } else { KEPT_FOR_TAKEDOWNS }
    }

    /// Writes the batch, so that this writer's own reads see it. It is durable only after `make_snapshot`.
    pub fn write(&self, batch: Batch) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let mut rows = batch.sorted().peekable();
            while rows.peek().is_some() {
                let mut write = WriteBatch::new();
                for (key, value) in rows.by_ref().take(ROWS_AT_ONCE) {
                    // In a state that is laid over a base, an empty value must be stored to hide the base's value.
                    if value.is_empty() && self.rows.base.is_none() {
                        write.delete(key)
                    } else {
                        write.put_bytes(key, value)
                    }
                }
                self.db.write(write).await.context("cannot write to the state")?;
            }
            Ok(())
        })
    }

    /// Returns once all that has been written is durable and a snapshot holds it. A fenced writer fails here.
    pub fn make_snapshot(&self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            self.db
                .create_checkpoint(CheckpointScope::All, &self.options)
                .await
                .context("cannot commit to the state")?;
            Ok(())
        })
    }
}

impl Drop for Writer {
    /// Closes SlateDB. This also runs when a deadline cancels the work, so it flushes nothing and waits for nothing.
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
    kept: std::sync::Mutex<Option<SnapshotInUse<T>>>,
}

/// A snapshot that is in use, between `Snapshots::take` and `Snapshots::keep`.
pub struct SnapshotInUse<T> {
    opened: Instant,
    number: u64,
    /// What the user has made from the snapshot, such as a `DocumentBuilder`.
    pub view: T,
}

impl<T> Snapshots<T> {
    const KEPT_FOR: Duration = Duration::from_secs(300);

    pub fn new(state: State) -> Self {
        Self { state, kept: None.into() }
    }

    /// Returns a view of commit `min_commit` or a later one. It reuses the kept view if that is recent enough, and otherwise
    /// opens the newest snapshot and calls `prepare` on it.
    pub async fn take(&self, min_commit: u64, prepare: impl FnOnce(Snapshot) -> T) -> Result<SnapshotInUse<T>> {
        let kept = self.kept.lock().expect("no holder panics").take();
        if let Some(kept) = kept.filter(|kept| kept.number >= min_commit && kept.opened.elapsed() < Self::KEPT_FOR) {
            return Ok(kept);
        }
        let snapshot = self.state.snapshot().await?.filter(|snapshot| snapshot.meta.number >= min_commit);
        let snapshot =
            snapshot.with_context(|| format!("no snapshot holds commit {min_commit}; was the state replaced?"))?;
        Ok(SnapshotInUse { opened: Instant::now(), number: snapshot.meta.number, view: prepare(snapshot) })
    }

    /// Gives a view back for the next `take`. Do not call this after a failure, since the snapshot may have expired.
    pub fn keep(&self, taken: SnapshotInUse<T>) {
        *self.kept.lock().expect("no holder panics") = Some(taken);
    }
}
