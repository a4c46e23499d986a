//! The cache of SlateDB's blocks, indexes and filters.
//!
//! SlateDB's Moka cache turns a new table's index away in favour of old tables' popular ones, and
//! lets each of a hundred reads fetch that same index. This one keeps the newest, and fetches once.

use std::sync::Arc;

use async_trait::async_trait;
use moka::future::Cache;
use moka::policy::EvictionPolicy;
use slatedb::Error;
use slatedb::db_cache::{CacheFetch, CacheLoader, CachedEntry, CachedKey, DbCache, SplitCache};

const BLOCK_BYTES: u64 = 96 << 20;
const INDEX_AND_FILTER_BYTES: u64 = 96 << 20;

/// Makes a cache with one budget for blocks, and another for indexes and filters.
pub fn new() -> Arc<dyn DbCache> {
    let recent = |bytes| -> Option<Arc<dyn DbCache>> {
        let builder = Cache::builder().eviction_policy(EvictionPolicy::lru()).max_capacity(bytes);
        Some(Arc::new(Recent(builder.weigher(|_, entry: &CachedEntry| entry.size() as u32).build())))
    };
    Arc::new(SplitCache::new().with_block_cache(recent(BLOCK_BYTES)).with_meta_cache(recent(INDEX_AND_FILTER_BYTES)))
}

/// A cache that evicts what was least recently used.
struct Recent(Cache<CachedKey, CachedEntry>);

impl Recent {
    /// Fetches an entry once, however many reads ask for it together. After a failure SlateDB reads the entry itself,
    /// and reports its own error.
    async fn fetch_once(&self, key: CachedKey, loader: CacheLoader) -> Result<CacheFetch, Error> {
        if let Some(entry) = self.0.get(&key).await {
            return Ok(CacheFetch::hit(entry));
        }
        let entry = self.0.try_get_with(key, loader()).await;
        entry.map(CacheFetch::miss).map_err(|error| Error::unavailable(error.to_string()))
    }
}

#[async_trait]
impl DbCache for Recent {
    async fn get_block(&self, key: &CachedKey) -> Result<Option<CachedEntry>, Error> {
        Ok(self.0.get(key).await)
    }

    async fn get_index(&self, key: &CachedKey) -> Result<Option<CachedEntry>, Error> {
        self.get_block(key).await
    }

    async fn get_filter(&self, key: &CachedKey) -> Result<Option<CachedEntry>, Error> {
        self.get_block(key).await
    }

    async fn get_stats(&self, key: &CachedKey) -> Result<Option<CachedEntry>, Error> {
        self.get_block(key).await
    }

    async fn fetch_index(&self, key: CachedKey, loader: CacheLoader) -> Result<CacheFetch, Error> {
        self.fetch_once(key, loader).await
    }

    async fn fetch_filter(&self, key: CachedKey, loader: CacheLoader) -> Result<CacheFetch, Error> {
        self.fetch_once(key, loader).await
    }

    async fn insert(&self, key: CachedKey, entry: CachedEntry) {
        self.0.insert(key, entry).await;
    }

    async fn remove(&self, key: &CachedKey) {
        self.0.invalidate(key).await;
    }

    fn entry_count(&self) -> u64 {
        self.0.entry_count()
    }
}
