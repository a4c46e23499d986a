//! Reads raw keys from a writer or a snapshot. The `reads` module builds the typed reads on these.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use anyhow::{Context, Result};
use bytes::Bytes;
use fonds_model::{Map, sort_distinct};
use futures::future::BoxFuture;
use futures::{StreamExt, TryStreamExt, stream};
use slatedb::config::ScanOptions;
use slatedb::{Db, DbIterator, DbReader};

use crate::schema::key_of;

/// About how many rows can be scanned in the time that it takes to fetch one.
pub const GET_COST: usize = 30;

/// The first key after all that start with `prefix`.
fn past(prefix: &[u8]) -> Vec<u8> {
    let last = prefix.iter().rposition(|&byte| byte < u8::MAX).expect("a table's letter comes first");
    [&prefix[..last], &[prefix[last] + 1]].concat()
}

/// An open SlateDB, either the writer's or a snapshot's.
pub(super) enum Handle {
    Writer(Db),
    Reader(Box<DbReader>),
}

impl Handle {
    fn get<'a>(&'a self, key: &'a [u8]) -> BoxFuture<'a, Result<Option<Bytes>>> {
        Box::pin(async move {
            match self {
                Self::Writer(db) => db.get(key).await,
                Self::Reader(reader) => reader.get(key).await,
            }
            .context(UNREADABLE)
        })
    }

    fn scan(&self, range: Range<Vec<u8>>) -> BoxFuture<'_, Result<DbIterator>> {
        Box::pin(async move {
            let options = ScanOptions { read_ahead_bytes: 1 << 20, max_fetch_tasks: 2, ..ScanOptions::default() };
            match self {
                Self::Writer(db) => db.scan_with_options(range, &options).await,
                Self::Reader(reader) => reader.scan_with_options(range, &options).await,
            }
            .context(UNREADABLE)
        })
    }
}

/// Reads the state's rows, from a writer or from a snapshot.
#[derive(Clone)]
pub struct Rows {
    pub(super) handle: Arc<Handle>,
    /// The snapshot that this state is laid over, which answers for the keys that `handle` lacks.
    pub(super) base: Option<Arc<Handle>>,
}

pub(crate) const UNREADABLE: &str = "cannot read the state";

impl Rows {
    pub(crate) async fn get(&self, key: &[u8]) -> Result<Option<Bytes>> {
        match (self.handle.get(key).await?, &self.base) {
            (None, Some(base)) => base.get(key).await,
            (value, _) => Ok(value.filter(|value| !value.is_empty())),
        }
    }

    /// Scans the rows whose keys start with `prefix`, from the key `from` on.
    pub(crate) async fn scan(&self, prefix: &[u8], from: &[u8]) -> Result<Scan> {
        self.scan_between(prefix.max(from).to_vec(), past(prefix)).await
    }

    async fn scan_between(&self, start: Vec<u8>, end: Vec<u8>) -> Result<Scan> {
        let base = match &self.base {
            Some(base) => Some(Beneath { rows: base.scan(start.clone()..end.clone()).await?, next: [None, None] }),
            None => None,
        };
        Ok(Scan { rows: self.handle.scan(start..end).await?, base })
    }

    /// Reads the rows of sorted, distinct prefixes by scanning, for as long as they lie close enough together for that
    /// to pay. It calls `visit` with each row that `matches` a prefix, and that prefix's position.
    ///
    /// Returns how many prefixes it has finished, counting the one at which `visit` breaks off. `cost` is how many rows
    /// could be scanned in the time that it takes to fetch one prefix by itself.
    pub(super) async fn scan_while_close(
        &self,
        prefixes: &[Vec<u8>],
        cost: usize,
        matches: fn(&[u8], &[u8]) -> bool,
        mut visit: impl FnMut(usize, &[u8], &[u8]) -> ControlFlow<()>,
    ) -> Result<usize> {
        // Opening a scan reads ahead in every table, which costs about this many rows.
        const OPENING: usize = 10_000;
        let mut done = 0;
        while (prefixes.len() - done) * cost >= OPENING {
            let mut scan = self.scan_between(prefixes[done].clone(), past(&prefixes[prefixes.len() - 1])).await?;
            let (first, mut skipped, mut gap) = (done, 0, 0);
            while skipped < (done - first) * cost + OPENING / 5 && gap < OPENING / 2 {
                let Some((key, value)) = scan.next().await? else { return Ok(prefixes.len()) };
                let passed =
                    prefixes[done..].iter().take_while(|prefix| prefix[..] < key[..] && !matches(&key, prefix)).count();
                (done, gap) = (done + passed, if passed > 0 { 0 } else { gap });
                match prefixes.get(done) {
                    None => return Ok(done),
                    Some(prefix) if matches(&key, prefix) => {
                        if visit(done, &key, &value).is_break() {
                            return Ok(done + 1);
                        }
                    }
                    Some(_) => (skipped, gap) = (skipped + 1, gap + 1),
                }
            }
            // A scan that paid for itself has only met a gap, so another is opened. One that did not shows that the
            // prefixes lie far apart.
            if (done - first) * cost < OPENING {
                break;
            }
        }
        Ok(done)
    }

    /// Reads the values of a leading run of these sorted, distinct keys. It stops after the value that takes their size
    /// past `most_bytes`. A key with no row gives an empty value.
    pub(crate) async fn get_sorted(&self, keys: &[Vec<u8>], most_bytes: usize) -> Result<Vec<Bytes>> {
        let (mut values, mut bytes) = (vec![Bytes::new(); keys.len()], 0);
        let keep = |position: usize, _: &[u8], value: &[u8]| {
            // Copied, since a slice would keep its whole block in memory.
            values[position] = Bytes::copy_from_slice(value);
            bytes += value.len();
            if bytes > most_bytes { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let scanned = self.scan_while_close(keys, GET_COST, <[u8]>::eq, keep).await?;
        values.truncate(scanned);
        if let Some(room) = most_bytes.checked_sub(bytes) {
            values.extend(self.get_scattered(&keys[scanned..], room).await?);
        }
        Ok(values)
    }

    /// Like `get_sorted`, for keys that are known to lie far apart.
    pub(crate) async fn get_scattered(&self, keys: &[Vec<u8>], most_bytes: usize) -> Result<Vec<Bytes>> {
        let mut fetches = stream::iter(0..keys.len()).map(|position| self.get(&keys[position])).buffered(128);
        let (mut values, mut bytes) = (Vec::with_capacity(keys.len()), 0);
        while bytes <= most_bytes
            && let Some(value) = fetches.try_next().await?
        {
            let value = value.unwrap_or_default();
            bytes += value.len();
            values.push(Bytes::copy_from_slice(&value));
        }
        Ok(values)
    }

    /// The raw rows of a table under these names, which may come in any order.
    pub(crate) async fn get_named(&self, table: u8, mut names: Vec<&str>) -> Result<Map<String, Bytes>> {
        sort_distinct(&mut names);
        let keys: Vec<Vec<u8>> = names.iter().map(|name| key_of(table, name)).collect();
        let values = self.get_sorted(&keys, usize::MAX).await?;
        Ok(names.into_iter().map(str::to_owned).zip(values).collect())
    }
}

/// Gives raw rows in key order, merged with those of the base if the state is laid over one.
pub struct Scan {
    rows: DbIterator,
    base: Option<Beneath>,
}

/// The scan of the base that a state is laid over.
struct Beneath {
    rows: DbIterator,
    /// The rows that have been read but not yet given: one from the state itself, and one from the base.
    next: [Option<(Bytes, Bytes)>; 2],
}

fn next_of(rows: &mut DbIterator) -> BoxFuture<'_, Result<Option<(Bytes, Bytes)>>> {
    Box::pin(async move { Ok(rows.next().await.context(UNREADABLE)?.map(|row| (row.key, row.value))) })
}

impl Scan {
    pub(crate) async fn next(&mut self) -> Result<Option<(Bytes, Bytes)>> {
        let Some(Beneath { rows: base, next }) = &mut self.base else { return next_of(&mut self.rows).await };
        loop {
            for (next, rows) in next.iter_mut().zip([&mut self.rows, &mut *base]) {
                if next.is_none() {
                    *next = next_of(rows).await?;
                }
            }
            let Some(key) = next.iter().flatten().map(|(key, _)| key.clone()).min() else { return Ok(None) };
            let [above, beneath] = next.each_mut().map(|next| next.take_if(|(own, _)| *own == key));
            if let Some(row) = above.or(beneath).filter(|(_, value)| !value.is_empty()) {
                return Ok(Some(row));
            }
        }
    }
}
