//! The hierarchy's edges, keyed by (owner, child) and cached a list at a time, like a `Table`.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};

use super::table::{Size, Thrift};
use super::{Batch, Meta, Owner, Rows};
use crate::Map;

pub type List = BTreeMap<Box<[u8]>, Box<[u8]>>;

const TABLE: u8 = b'c';
const SCAN_COST: usize = 200;
/// What even a list of one edge takes in memory: a node of its tree, and its place in the cache.
const LIST_BYTES: usize = 480;
static EMPTY: List = List::new();

pub struct Lists {
    thrift: Thrift,
    /// By the prefix of their keys.
    cached: Map<Vec<u8>, List>,
    cached_size: Size,
}

/// The edges before and after a key, which need not be in the list.
pub fn adjacent<'l>(list: &'l List, key: &[u8]) -> [Option<(&'l [u8], &'l [u8])>; 2] {
    let previous = list.range::<[u8], _>((Unbounded, Excluded(key))).next_back();
    let next = list.range::<[u8], _>((Excluded(key), Unbounded)).next();
    [previous, next].map(|edge| edge.map(|(key, value)| (&key[..], &value[..])))
}

/// Ends an owner's name in a key. It occurs in no UTF-8 text.
const END: u8 = u8::MAX;

fn prefix(owner: Owner) -> Vec<u8> {
    let (kind, name) = owner.parts();
    [&[TABLE, kind], name.as_bytes(), &[END]].concat()
}

type Found = Vec<(Vec<u8>, List)>;

/// Adds an edge to the lists read so far, which come in key order.
fn add(lists: &mut Found, key: &[u8], value: &[u8]) {
    let (owner, item) = key.split_at(key.iter().position(|&byte| byte == END).map_or(0, |end| end + 1));
    if lists.last().is_none_or(|(last, _)| last != owner) {
        lists.push((owner.to_vec(), List::new()));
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

impl Lists {
    pub fn new(meta: &Meta, budget: usize) -> Self {
        Self { thrift: Thrift::new(TABLE, meta, budget), cached: Map::default(), cached_size: Size::default() }
    }

    pub fn set_budget(&mut self, budget: usize) {
        self.thrift.budget = budget;
    }

    /// Makes these lists available to `get` and `set`.
    pub async fn load(&mut self, rows: &Rows, owners: Vec<Owner<'_>>) -> Result<()> {
        if self.thrift.whole {
            return Ok(());
        }
        let mut missing: Vec<Vec<u8>> =
            owners.into_iter().map(prefix).filter(|prefix| !self.cached.contains_key(prefix)).collect();
        missing.sort_unstable();
        missing.dedup();
        if missing.is_empty() {
            return Ok(());
        }
        self.thrift.whole = self.thrift.prefers_whole(missing.len() * SCAN_COST, self.thrift.stored.rows * LIST_BYTES);
        let found = if self.thrift.whole { read(rows, &[TABLE]).await? } else { read_sorted(rows, &missing).await? };
        for (owner, list) in found.into_iter().chain(missing.into_iter().map(|owner| (owner, List::new()))) {
            // One that is cached already may have been edited.
            self.cached.entry(owner).or_insert_with(|| {
                list.iter().for_each(|(key, value)| self.cached_size.replace(key.len(), 0, value.len()));
                list
            });
        }
        Ok(())
    }

    pub fn get(&self, owner: Owner) -> &List {
        self.cached.get(&prefix(owner)).unwrap_or_else(|| {
            assert!(self.thrift.whole, "list {owner:?} was not loaded");
            &EMPTY
        })
    }

    /// An empty value removes the item. The lists must be dropped unless the batch is committed.
    pub fn set(&mut self, owner: Owner, key: &[u8], value: &[u8], batch: &mut Batch) {
        let prefix = prefix(owner);
        assert!(self.thrift.whole || self.cached.contains_key(&prefix), "list {owner:?} was not loaded");
        batch.set(&[&prefix, key], value);
        let list = self.cached.entry(prefix).or_default();
        let old = if value.is_empty() { list.remove(key) } else { list.insert(key.into(), value.into()) };
        for size in [&mut self.thrift.stored, &mut self.cached_size] {
            size.replace(key.len(), old.as_ref().map_or(0, |old| old.len()), value.len());
        }
    }

    /// Ends a commit.
    pub fn record(&mut self, meta: &mut Meta) {
        self.thrift.record(TABLE, meta);
        self.close();
    }

    /// Lets go of the cache if it has outgrown its budget.
    pub fn close(&mut self) {
        if self.cached_size.in_memory() + self.cached.len() * LIST_BYTES > self.thrift.budget {
            (self.cached, self.cached_size, self.thrift.whole) = (Map::default(), Size::default(), false);
        }
    }
}
