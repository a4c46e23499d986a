//! Fetches the records that notifications name only by id.

use std::sync::Arc;

use anyhow::Result;
use bytes::Bytes;
use fonds_common::store::{self, Store};
use fonds_index::Index;
use fonds_model::Map;
use futures::{StreamExt, TryStreamExt, stream};

/// The search index or bucket from which the loader fetches a record when a message gives only its id.
pub enum Fetcher {
    Index(Arc<dyn Index>),
    /// Each record is the object at `<prefix><id>.json`.
    Objects {
        store: Store,
        prefix: String,
    },
}

impl Fetcher {
    /// Returns each record's content by id. Ids that are not found are left out.
    pub async fn fetch(&self, ids: Vec<String>) -> Result<Map<String, Bytes>> {
        match self {
            Self::Index(index) => {
                Ok(index.get(None, &ids).await?.into_iter().map(|hit| (hit.id, hit.json.into())).collect())
            }
            Self::Objects { store, prefix } => {
                let keys = ids.into_iter().map(|id| (format!("{prefix}{id}.json"), id));
                let valid: Vec<_> = keys.filter(|(key, _)| object_store::path::Path::parse(key).is_ok()).collect();
                let fetches = stream::iter(valid).map(|(key, id)| async move {
                    anyhow::Ok(store::read_if_there(store, &key).await?.map(|bytes| (id, bytes)))
                });
                fetches.buffer_unordered(64).try_filter_map(|found| std::future::ready(Ok(found))).try_collect().await
            }
        }
    }
}
