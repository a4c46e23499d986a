//! A cache of one table of the state.
//!
//! Rows are fetched as they are asked for, until that has cost more than reading the whole table would. The table is
//! then read whole, if it fits. So one edit reads little, and a large load reads the table only once.

use std::borrow::Borrow;
use std::hash::{Hash, Hasher};

use anyhow::Result;
use fonds_model::Map;

use super::{Batch, Meta, Rows};
use crate::cache_policy::CachePolicy;
use crate::meta::Size;
use crate::rows::GET_COST;
use crate::schema::Row;

/// A row's name and value in one allocation, because millions of rows are cached.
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

/// A decoded row that is in use.
struct Open<T> {
    row: T,
    edited: bool,
}

/// A cache of one table, through which the matcher edits its rows.
#[derive(Default)]
pub struct Table<T> {
    policy: CachePolicy,
    cached: foldhash::HashSet<Packed>,
    cached_bytes: usize,
    /// The rows in use, decoded.
    open: Map<String, Open<T>>,
    encoded: Vec<u8>,
}

impl<T: Row> Table<T> {
    /// Makes an empty cache that may take `budget` bytes.
    pub fn new(meta: &Meta, budget: usize) -> Self {
        Self { policy: CachePolicy::new(T::TABLE, meta, budget), ..Self::default() }
    }

    pub fn cached_bytes(&self) -> usize {
        self.cached_bytes
    }

    pub fn set_budget(&mut self, budget: usize) {
        self.policy.budget = budget;
    }

    /// Caches these rows, so that a later `load` of them does not wait.
    pub async fn fetch(&mut self, rows: &Rows, mut missing: Vec<&str>) -> Result<()> {
        if self.policy.whole {
            return Ok(());
        }
        missing.retain(|name| !self.cached.contains(name.as_bytes()));
        if missing.is_empty() {
            return Ok(());
        }
        if self.policy.prefers_whole(missing.len() * GET_COST, 0) {
            // Rows that are cached already may have been edited, so they replace the scanned ones.
            let known = std::mem::take(&mut self.cached);
            self.cached.reserve(self.policy.stored.rows);
            self.cached_bytes = 0;
            let mut scan = rows.scan(&[T::TABLE], &[]).await?;
            while let Some((key, value)) = scan.next().await? {
                self.cache(Packed::new(&key[1..], &value));
            }
            known.into_iter().for_each(|packed| drop(self.cache(packed)));
            self.policy.whole = true;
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

    /// Like `load` for one row, but never reads the state. Returns false if the row has not been fetched.
    pub fn open_cached(&mut self, name: &str) -> Result<bool> {
        if !self.open.contains_key(name) {
            let row = match self.cached.get(name.as_bytes()) {
                Some(packed) => T::decode(packed.split().1)?,
                None if self.policy.whole => T::default(),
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

    /// Calls `look` on a fetched row, without keeping the row decoded.
    pub fn peek<V>(&self, name: &str, look: impl FnOnce(&T) -> V) -> Result<V> {
        Ok(match self.open.get(name) {
            Some(open) => look(&open.row),
            None => look(&T::decode(self.cached.get(name.as_bytes()).map_or(&[], |packed| packed.split().1))?),
        })
    }

    /// Returns a row. It panics unless `load` has made the row available.
    pub fn get(&self, name: &str) -> &T {
        &self.open.get(name).unwrap_or_else(|| panic!("row {name:?} was not loaded")).row
    }

    /// Like `get`, and marks the row to be written by `flush`.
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
                self.policy.stored.replace(name.len(), old.len(), self.encoded.len());
                batch.set(&[&[T::TABLE], name.as_bytes()], &self.encoded);
            }
        }
    }

    /// Like `flush` for one row, done while the row is still in the processor's cache. A long row stays in use, so that
    /// it is not decoded again and again.
    pub fn put_away(&mut self, name: &str, batch: &mut Batch) {
        if self.cached.get(name.as_bytes()).is_none_or(|packed| packed.0.len() <= LONG_ROW_BYTES)
            && let Some(open) = self.open.swap_remove(name)
        {
            self.stage(name, &open, batch);
        }
    }

    /// Adds the edits to a batch, and saves the table's size in `meta`. This cache must be dropped unless that batch is
    /// committed.
    pub fn flush(&mut self, batch: &mut Batch, meta: &mut Meta) {
        let mut open = std::mem::take(&mut self.open);
        open.drain(..).for_each(|(name, open)| self.stage(&name, &open, batch));
        self.open = open;
        self.policy.record(T::TABLE, meta);
        self.close();
    }

    /// Lets go of the rows in use, and of the cache if it has outgrown its budget.
    pub fn close(&mut self) {
        self.open.clear();
        if self.cached_bytes > self.policy.budget {
            (self.cached, self.cached_bytes, self.policy.whole) = (Default::default(), 0, false);
        }
    }
}
