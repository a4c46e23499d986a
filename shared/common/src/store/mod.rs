//! Object storage: S3, local disk or memory, behind `object_store`'s trait.

mod disk;
pub mod layer;
mod retrying;

use std::sync::Arc;

use anyhow::{Context, Result};
use bytes::Bytes;
use futures::TryStreamExt;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};

pub use disk::{on_disk, remove_half_written};
pub use retrying::RetryingStore;

/// A shared handle to the object store that holds the state and everything else that Fonds keeps.
pub type Store = Arc<dyn ObjectStore>;

/// The top-level folders of the store. The roles in `infra/` name them too.
pub mod folder {
    /// The database that the matcher writes.
    pub const STATE: &str = "state";
    /// The mark of how much the matcher has handed on to the batcher.
    pub const OUTBOX: &str = "outbox";
    /// The parts that have been sent to the matcher, kept for a time so that they can be replayed.
    pub const JOURNAL: &str = "journal";
    /// Pointers to the journal parts that are takedowns.
    pub const URGENT: &str = "urgent";
    /// Marks of the loads that commands have begun, by which an interrupted one is noticed.
    pub const LOADS: &str = "loads";
    /// The outline of each finding aid's latest edition, which the state may not hold yet.
    pub const EDITIONS: &str = "editions";
    /// Messages that are too large for a queue.
    pub const PAYLOADS: &str = "payloads";
    pub const REJECTS: &str = "rejects";
    pub const RECEIPTS: &str = "receipts";
    /// The status of each generation of the index.
    pub const INDICES: &str = "indices";
    pub const TRAILS: &str = "trails";
    pub const HOUSEKEEPING: &str = "housekeeping";
}

/// Reads a whole object, or returns `None` if there is none.
pub async fn read_if_there(store: &Store, key: &str) -> Result<Option<Bytes>> {
    let fetch = async { store.get(&Path::parse(key)?).await?.bytes().await };
    match fetch.await {
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        other => other.map(Some).with_context(|| format!("cannot read {key}")),
    }
}

/// Reads an object that holds JSON, or returns `None` if there is none.
pub async fn read_json<T: serde::de::DeserializeOwned>(store: &Store, key: &str) -> Result<Option<T>> {
    let value = read_if_there(store, key).await?.map(|bytes| serde_json::from_slice(&bytes)).transpose();
    value.with_context(|| format!("{key} is damaged"))
}

pub async fn read(store: &Store, key: &str) -> Result<Bytes> {
    read_if_there(store, key).await?.with_context(|| format!("{key} is not in the store"))
}

pub async fn write(store: &Store, key: &str, bytes: impl Into<Bytes>) -> Result<()> {
    store.put(&Path::parse(key)?, bytes.into().into()).await.with_context(|| format!("cannot write {key}"))?;
    Ok(())
}

/// Lists every object beneath a folder, sorted by key.
pub async fn list(store: &Store, folder: &str) -> Result<Vec<ObjectMeta>> {
    let listing = store.list(Some(&Path::parse(folder)?)).try_collect().await;
    let mut objects: Vec<ObjectMeta> = listing.with_context(|| format!("cannot list {folder}"))?;
    objects.sort_by(|a, b| a.location.cmp(&b.location));
    Ok(objects)
}

/// Deletes objects. One that has already gone is not an error.
pub async fn delete(store: &Store, objects: impl IntoIterator<Item = ObjectMeta>) -> Result<()> {
    let paths: Vec<_> = objects.into_iter().map(|object| Ok(object.location)).collect();
    if paths.is_empty() {
        return Ok(());
    }
    let mut deletions = store.delete_stream(Box::pin(futures::stream::iter(paths)));
    while let Some(deleted) = futures::StreamExt::next(&mut deletions).await {
        if !matches!(deleted, Err(object_store::Error::NotFound { .. })) {
            deleted.context("cannot delete from the store")?;
        }
    }
    Ok(())
}
