//! One table of the state, cached.
//!
//! Rows are fetched as they are asked for, until that has cost more than reading the whole table
//! would; then it is read whole, if it fits. So one edit reads little, and a load asks only once.

use std::borrow::Borrow;
use std::hash::{Hash, Hasher};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Batch, GET_COST, Meta, Rows};
use crate::Map;

/// A stored value. The default stands for a row that is not there.
pub trait Row: Default + PartialEq + Serialize + DeserializeOwned + Send + Sync {
    /// The first byte of its keys.
    const TABLE: u8;

    fn decode(bytes: &[u8]) -> Result<Self> {
        if bytes.is_empty() {
            Ok(Self::default())
        } else {
            crate::decode_with_defaults(bytes).context("a row of the state is damaged")
        }
    }

    /// Reuses the buffer.
    fn encode(&self, mut buffer: Vec<u8>) -> Vec<u8> {
        buffer.clear();
        if *self == Self::default() {
            buffer
        } else {
            postcard::to_extend(self, buffer).expect("rows hold nothing that postcard refuses")
        }
    }
}

pub fn key_of(table: u8, name: &str) -> Vec<u8> {
    [&[table], name.as_bytes()].concat()
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Size {
    pub rows: usize,
    pub bytes: usize,
}

impl Size {
    pub(super) fn replace(&mut self, key: usize, old: usize, new: usize) {
        let weight = |value| if value == 0 { 0 } else { key + value };
        self.rows = self.rows + usize::from(new > 0) - usize::from(old > 0);
        self.bytes = self.bytes + weight(new) - weight(old);
    }

    pub(super) fn in_memory(self) -> usize {
        self.bytes + self.rows * 48
    }
}

/// Decides when to read a table whole. Costs are in rows scanned.
#[derive(Default)]
pub(super) struct Thrift {
    pub stored: Size,
    pub whole: bool,
    pub budget: usize,
    pub spent: usize,
}

impl Thrift {
    const ROUND_TRIP: usize = 2000;

    pub fn new(table: u8, meta: &Meta, budget: usize) -> Self {
        let stored = meta.sizes.get(&char::from(table)).copied().unwrap_or_default();
        Self { stored, whole: stored.rows == 0, budget, spent: 0 }
    }

    /// `overhead` is what the whole table may take in memory besides its rows.
    pub fn prefers_whole(&mut self, cost: usize, overhead: usize) -> bool {
        self.spent += Self::ROUND_TRIP + cost;
        self.spent > self.stored.rows && self.stored.in_memory() + overhead <= self.budget
    }

    pub fn record(&mut self, table: u8, meta: &mut Meta) {
        meta.sizes.insert(char::from(table), self.stored);
        // A large commit is likely one of a load's many, so its cost counts towards the next.
        if self.spent < self.stored.rows / 10 {
            self.spent = 0;
        }
    }
}

/// A name and its value in one allocation: millions of these are held.
struct Packed(Box<[u8]>);

impl Packed {
    fn new(name: &[u8], value: &[u8]) -> Self {
        Self([&(name.len() as u16).to_le_bytes(), name, value].concat().into())
    }

    fn split(&self) -> (&[u8], &[u8]) {
        self.0[2..].split_at(u16::from_le_bytes([self.0[0], self.0[1]]).into())
    }
}

impl Borrow<[u8]> for Packed {
    fn borrow(&self) -> &[u8] {
        self.split().0
    }
}

impl Hash for Packed {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.split().0.hash(hasher);
    }
}

impl PartialEq for Packed {
    fn eq(&self, other: &Self) -> bool {
        self.split().0 == other.split().0
    }
}

impl Eq for Packed {}

const LONG_ROW_BYTES: usize = 16 << 10;

struct Open<T> {
    row: T,
    edited: bool,
}

pub struct Table<T> {
    thrift: Thrift,
    cached: foldhash::HashSet<Packed>,
    cached_bytes: usize,
    /// The rows in use, decoded.
    open: Map<String, Open<T>>,
    encoded: Vec<u8>,
}

impl<T: Row> Table<T> {
    /// `budget` is how many bytes it may cache.
    pub fn new(meta: &Meta, budget: usize) -> Self {
        Self {
            thrift: Thrift::new(T::TABLE, meta, budget),
            cached: Default::default(),
            cached_bytes: 0,
            open: Map::default(),
            encoded: Vec::new(),
        }
    }

    pub fn cached_bytes(&self) -> usize {
        self.cached_bytes
    }

    pub fn set_budget(&mut self, budget: usize) {
        self.thrift.budget = budget;
    }

    /// Caches these rows, so that a later `load` of them does not wait.
    pub async fn fetch(&mut self, rows: &Rows, mut missing: Vec<&str>) -> Result<()> {
        if self.thrift.whole {
            return Ok(());
        }
        missing.retain(|name| !self.cached.contains(name.as_bytes()));
        if missing.is_empty() {
            return Ok(());
        }
        if self.thrift.prefers_whole(missing.len() * GET_COST, 0) {
            // What is cached already may have been edited.
            let known = std::mem::take(&mut self.cached);
            self.cached.reserve(self.thrift.stored.rows);
            self.cached_bytes = 0;
            let mut scan = rows.scan(&[T::TABLE], &[]).await?;
            while let Some((key, value)) = scan.next().await? {
                self.cache(Packed::new(&key[1..], &value));
            }
            known.into_iter().for_each(|packed| drop(self.cache(packed)));
            self.thrift.whole = true;
        } else {
            for (name, value) in rows.get_named(T::TABLE, missing).await? {
                self.cache(Packed::new(name.as_bytes(), &value));
            }
        }
        Ok(())
    }

    /// Makes these rows available to `get` and `edit`.
    pub async fn load(&mut self, rows: &Rows, names: Vec<&str>) -> Result<()> {
        let mut missing = Vec::new();
        for name in names {
            if !self.open_cached(name)? {
                missing.push(name);
            }
        }
        self.fetch(rows, missing.clone()).await?;
        missing.into_iter().try_for_each(|name| self.open_cached(name).map(drop))
    }

    /// Like `load`, without waiting. Returns false if the row has not been fetched.
    pub fn open_cached(&mut self, name: &str) -> Result<bool> {
        if !self.open.contains_key(name) {
            let row = match self.cached.get(name.as_bytes()) {
                Some(packed) => T::decode(packed.split().1)?,
                None if self.thrift.whole => T::default(),
                None => return Ok(false),
            };
            self.open.insert(name.to_owned(), Open { row, edited: false });
        }
        Ok(true)
    }

    fn cache(&mut self, packed: Packed) -> Option<Packed> {
        let weight = |packed: &Packed| Size { rows: 1, bytes: packed.0.len() }.in_memory();
        self.cached_bytes += weight(&packed);
        self.cached.replace(packed).inspect(|old| self.cached_bytes -= weight(old))
    }

    /// Looks at a fetched row without taking it into use.
    pub fn peek<V>(&self, name: &str, look: impl FnOnce(&T) -> V) -> Result<V> {
        Ok(match self.open.get(name) {
            Some(open) => look(&open.row),
            None => look(&T::decode(self.cached.get(name.as_bytes()).map_or(&[], |packed| packed.split().1))?),
        })
    }

    pub fn get(&self, name: &str) -> &T {
        &self.open.get(name).unwrap_or_else(|| panic!("row {name:?} was not loaded")).row
    }

    pub fn edit(&mut self, name: &str) -> &mut T {
        let open = self.open.get_mut(name).unwrap_or_else(|| panic!("row {name:?} was not loaded"));
        open.edited = true;
        &mut open.row
    }

    /// Adds a row's edits to the cache, and to a batch.
    fn stage(&mut self, name: &str, open: &Open<T>, batch: &mut Batch) {
        if open.edited {
            self.encoded = open.row.encode(std::mem::take(&mut self.encoded));
            let old = self.cache(Packed::new(name.as_bytes(), &self.encoded));
            let old = old.as_ref().map_or(&[][..], |old| old.split().1);
            if old != self.encoded {
                self.thrift.stored.replace(name.len(), old.len(), self.encoded.len());
                batch.set(&[&[T::TABLE], name.as_bytes()], &self.encoded);
            }
        }
    }

    /// Like `flush` for one row, while the processor still has it at hand. A long one stays in use,
    /// so that it is not decoded again and again.
    pub fn put_away(&mut self, name: &str, batch: &mut Batch) {
        if self.cached.get(name.as_bytes()).is_none_or(|packed| packed.0.len() <= LONG_ROW_BYTES)
            && let Some(open) = self.open.swap_remove(name)
        {
            self.stage(name, &open, batch);
        }
    }

    /// Adds the edits to a batch. The table must be dropped unless that batch is committed.
    pub fn flush(&mut self, batch: &mut Batch, meta: &mut Meta) {
        let mut open = std::mem::take(&mut self.open);
        open.drain(..).for_each(|(name, open)| self.stage(&name, &open, batch));
        self.open = open;
        self.thrift.record(T::TABLE, meta);
        self.close();
    }

    /// Lets go of the rows in use, and of the cache if it has outgrown its budget.
    pub fn close(&mut self) {
        self.open.clear();
        if self.cached_bytes > self.thrift.budget {
            (self.cached, self.cached_bytes, self.thrift.whole) = (Default::default(), 0, false);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_load_comes_to_read_a_large_table_whole_and_a_trickle_never_does() {
        let reads_whole = |rows_a_commit: usize| {
            let stored = Size { rows: 4_000_000, bytes: 0 };
            let mut thrift = Thrift { stored, budget: usize::MAX, ..Thrift::default() };
            (0..1000).position(|_| {
                let whole = thrift.prefers_whole(rows_a_commit * GET_COST, 0);
                thrift.record(b'e', &mut Meta::default());
                whole
            })
        };
        assert_eq!([reads_whole(100_000), reads_whole(100)], [Some(1), None]);
    }
}
