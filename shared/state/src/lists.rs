//! The hierarchy's edges, keyed by (owner, child) and cached a list at a time, like a `Table`.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};

use anyhow::Result;
use fonds_model::Map;
use futures::{StreamExt, TryStreamExt, stream};

use super::{Batch, EdgeListId, Meta, Rows};
use crate::cache_policy::CachePolicy;
use crate::meta::Size;
use crate::schema::EDGES;

/// One owner's edges, as a sorted map from each edge's key to its encoded value.
pub type EdgeList = BTreeMap<Box<[u8]>, Box<[u8]>>;

/// About how many rows can be scanned in the time that it takes to fetch one list.
const SCAN_COST: usize = 200;
/// What even a list of one edge takes in memory: a node of its tree, and its place in the cache.
const LIST_BYTES: usize = 480;
static EMPTY: EdgeList = EdgeList::new();

/// A cache of the hierarchy's lists of edges, through which the matcher edits them.
#[derive(Default)]
pub struct EdgeLists {
    policy: CachePolicy,
    /// The cached lists, by the prefix of their keys.
    cached: Map<Vec<u8>, EdgeList>,
    cached_size: Size,
}

/// Returns the edges just before and just after a key, which need not be in the list.
pub fn adjacent<'l>(list: &'l EdgeList, key: &[u8]) -> [Option<(&'l [u8], &'l [u8])>; 2] {
    let previous = list.range::<[u8], _>((Unbounded, Excluded(key))).next_back();
    let next = list.range::<[u8], _>((Excluded(key), Unbounded)).next();
    [previous, next].map(|edge| edge.map(|(key, value)| (&key[..], &value[..])))
}

/// The byte that ends an owner's name in a key. It occurs in no UTF-8 text.
const END: u8 = u8::MAX;

fn prefix(owner: EdgeListId) -> Vec<u8> {
    let (kind, name) = owner.parts();
    [&[EDGES, kind], name.as_bytes(), &[END]].concat()
}

type Found = Vec<(Vec<u8>, EdgeList)>;

/// Adds an edge to the lists read so far, which come in key order.
fn add(lists: &mut Found, key: &[u8], value: &[u8]) {
    let (owner, item) = key.split_at(key.iter().position(|&byte| byte == END).map_or(0, |end| end + 1));
    if lists.last().is_none_or(|(last, _)| last != owner) {
        lists.push((owner.to_vec(), EdgeList::new()));
    }
    lists.last_mut().expect("one was just added").1.insert(item.into(), value.into());
}

async fn read(rows: &Rows, prefix: &[u8]) -> Result<Found> {
    let (mut lists, mut scan) = (Found::new(), rows.scan(prefix, &[]).await?);
    while let Some((key, value)) = scan.next().await? {
        add(&mut lists, &key, &value);
    }
    Ok(lists)
}

async fn read_sorted(rows: &Rows, prefixes: &[Vec<u8>]) -> Result<Found> {
    let mut lists = Found::new();
    let keep = |_, key: &[u8], value: &[u8]| {
        add(&mut lists, key, value);
        std::ops::ControlFlow::Continue(())
    };
    let scanned = rows.scan_while_close(prefixes, SCAN_COST, <[u8]>::starts_with, keep).await?;
    let rest = stream::iter(scanned..prefixes.len()).map(|position| read(rows, &prefixes[position])).buffered(32);
    lists.extend(rest.try_concat().await?);
    Ok(lists)
}

impl EdgeLists {
    /// Makes an empty cache that may take `budget` bytes.
    pub fn new(meta: &Meta, budget: usize) -> Self {
        Self { policy: CachePolicy::new(EDGES, meta, budget), ..Self::default() }
    }

    pub fn set_budget(&mut self, budget: usize) {
        self.policy.budget = budget;
    }

    /// Makes these lists available to `get` and `set`.
    pub async fn load(&mut self, rows: &Rows, owners: Vec<EdgeListId<'_>>) -> Result<()> {
        if self.policy.whole {
            return Ok(());
        }
        let mut missing: Vec<Vec<u8>> =
            owners.into_iter().map(prefix).filter(|prefix| !self.cached.contains_key(prefix)).collect();
        missing.sort_unstable();
        missing.dedup();
        if missing.is_empty() {
            return Ok(());
        }
        self.policy.whole = self.policy.prefers_whole(missing.len() * SCAN_COST, self.policy.stored.rows * LIST_BYTES);
        let found = if self.policy.whole { read(rows, &[EDGES]).await? } else { read_sorted(rows, &missing).await? };
        for (owner, list) in found.into_iter().chain(missing.into_iter().map(|owner| (owner, EdgeList::new()))) {
            // A list that is cached already may have been edited, so it is not replaced.
            self.cached.entry(owner).or_insert_with(|| {
                list.iter().for_each(|(key, value)| self.cached_size.replace(key.len(), 0, value.len()));
                list
            });
        }
        Ok(())
    }

    /// Returns a list. It panics unless `load` has made the list available.
    pub fn get(&self, owner: EdgeListId) -> &EdgeList {
        self.cached.get(&prefix(owner)).unwrap_or_else(|| {
            assert!(self.policy.whole, "list {owner:?} was not loaded");
            &EMPTY
        })
    }

    /// Sets an edge in the cache and in the batch; an empty value removes it. This cache must be dropped unless the
    /// batch is committed.
    pub fn set(&mut self, owner: EdgeListId, key: &[u8], value: &[u8], batch: &mut Batch) {
        let prefix = prefix(owner);
        assert!(self.policy.whole || self.cached.contains_key(&prefix), "list {owner:?} was not loaded");
        batch.set(&[&prefix, key], value);
        let list = self.cached.entry(prefix).or_default();
        let old = if value.is_empty() { list.remove(key) } else { list.insert(key.into(), value.into()) };
        for size in [&mut self.policy.stored, &mut self.cached_size] {
            size.replace(key.len(), old.as_ref().map_or(0, |old| old.len()), value.len());
        }
    }

    /// Ends a commit: saves the table's size in `meta`, and then calls `close`.
    pub fn record(&mut self, meta: &mut Meta) {
        self.policy.record(EDGES, meta);
        self.close();
    }

    /// Lets go of the cache if it has outgrown its budget.
    pub fn close(&mut self) {
        if self.cached_size.in_memory() + self.cached.len() * LIST_BYTES > self.policy.budget {
            (self.cached, self.cached_size, self.policy.whole) = (Map::default(), Size::default(), false);
        }
    }
}
