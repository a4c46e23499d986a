//! Object storage: S3, local disk or memory, behind `object_store`'s trait.

mod disk;
pub mod layer;
mod patient;

use std::sync::Arc;

use anyhow::{Context, Result};
use bytes::Bytes;
use futures::TryStreamExt;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, path::Path};

pub use disk::{on_disk, remove_half_written};
pub use patient::Patient;

pub type Store = Arc<dyn ObjectStore>;

/// The top-level folders of the store. The roles in `infra/` name them too.
pub mod folder {
    pub const STATE: &str = "state";
    pub const OUTBOX: &str = "outbox";
    pub const JOURNAL: &str = "journal";
    pub const URGENT: &str = "urgent";
    pub const LOADS: &str = "loads";
    pub const PAYLOADS: &str = "payloads";
    pub const REJECTS: &str = "rejects";
    pub const RECEIPTS: &str = "receipts";
    pub const INDICES: &str = "indices";
    pub const TRAILS: &str = "trails";
    pub const HOUSEKEEPING: &str = "housekeeping";
}

pub async fn read_if_there(store: &Store, key: &str) -> Result<Option<Bytes>> {
    let fetch = async { store.get(&Path::parse(key)?).await?.bytes().await };
    match fetch.await {
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        other => other.map(Some).with_context(|| format!("cannot read {key}")),
    }
}

pub async fn read(store: &Store, key: &str) -> Result<Bytes> {
    read_if_there(store, key).await?.with_context(|| format!("{key} is not in the store"))
}

pub async fn write(store: &Store, key: &str, bytes: impl Into<Bytes>) -> Result<()> {
    store.put(&Path::parse(key)?, bytes.into().into()).await.with_context(|| format!("cannot write {key}"))?;
    Ok(())
}

/// Everything beneath a folder, by key.
pub async fn list(store: &Store, folder: &str) -> Result<Vec<ObjectMeta>> {
    let listing = store.list(Some(&Path::parse(folder)?)).try_collect().await;
    let mut objects: Vec<ObjectMeta> = listing.with_context(|| format!("cannot list {folder}"))?;
    objects.sort_by(|a, b| a.location.cmp(&b.location));
    Ok(objects)
}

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
