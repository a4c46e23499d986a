//! The typed reads through which stages and operations see the state.

use std::collections::BTreeMap;
use std::marker::PhantomData;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use fonds_model::{Entry, Gap, Level, Map, Node, Set};

use crate::counts::StatusCounts;
use crate::meta::{Meta, upgrade_meta};
use crate::rows::{Rows, Scan, UNREADABLE};
use crate::schema::{BODIES, HELD, META, Row, key_of, waiting_key};

impl Rows {
    /// The state's summary, or `None` if nothing has been committed.
    pub async fn meta(&self) -> Result<Option<Meta>> {
        let Some(bytes) = self.get(META).await? else { return Ok(None) };
        let mut meta: serde_json::Value = serde_json::from_slice(&bytes).context(UNREADABLE)?;
        let format = meta["format"].as_u64().context(UNREADABLE)?;
        ensure!(
            format <= Meta::FORMAT.into(),
            "the state has format {format}, written by a newer release; upgrade Fonds"
        );
        if format == 1 {
            upgrade_meta(&mut meta);
        }
        Ok(Some(serde_json::from_value(meta).context(UNREADABLE)?))
    }

    /// One row, or the default if there is none.
    pub async fn row<T: Row>(&self, name: &str) -> Result<T> {
        T::decode(&self.get(&key_of(T::TABLE, name)).await?.unwrap_or_default())
    }

    /// The rows under these names, which may come in any order. A name with no row has the default.
    pub async fn many<T: Row>(&self, names: Vec<&str>) -> Result<Map<String, T>> {
        self.get_named(T::TABLE, names).await?.into_iter().map(|(name, row)| Ok((name, T::decode(&row)?))).collect()
    }

    /// Every row of a table, in order of name.
    pub async fn all<T: Row>(&self) -> Result<RowScan<T>> {
        self.starting_with("", "").await
    }

    /// The rows whose names start with `prefix`, from the name `from` on.
    pub async fn starting_with<T: Row>(&self, prefix: &str, from: &str) -> Result<RowScan<T>> {
        let scan = self.scan(&key_of(T::TABLE, prefix), &key_of(T::TABLE, from)).await?;
        Ok(RowScan { scan, last_bytes: 0, rows: PhantomData })
    }

    /// Reads the entries of a leading run of these sorted, distinct names. It stops after the entry that takes their
    /// stored size past `most_bytes`.
    pub async fn first_entries(&self, names: &[String], most_bytes: usize) -> Result<Vec<Entry>> {
        let keys: Vec<Vec<u8>> = names.iter().map(|name| key_of(Entry::TABLE, name)).collect();
        self.get_sorted(&keys, most_bytes).await?.iter().map(|row| Entry::decode(row)).collect()
    }

    /// The `data` of these records, by id. The value is empty for a record that has none.
    pub async fn bodies(&self, ids: Vec<&str>) -> Result<Map<String, Bytes>> {
        self.get_named(BODIES, ids).await
    }

    /// The `data` of every record whose id starts with `prefix` and that has any, in order of id.
    pub async fn bodies_starting_with(&self, prefix: &str) -> Result<BodyScan> {
        self.scan(&key_of(BODIES, prefix), &[]).await.map(BodyScan)
    }

    /// The lists of changed documents that are held under these names, as the matcher encoded them.
    pub async fn held_changes(&self, names: Vec<&str>) -> Result<Map<String, Bytes>> {
        self.get_named(HELD, names).await
    }

    /// The ids of up to `most` records that wait for an unfinished load, from the id `from` on.
    pub async fn waiting_for(&self, load: &str, from: &str, most: usize) -> Result<Vec<String>> {
        let (prefix, mut ids) = (waiting_key(load, ""), Vec::new());
        let mut scan = self.scan(&prefix, &waiting_key(load, from)).await?;
        while ids.len() < most
            && let Some((key, _)) = scan.next().await?
        {
            ids.push(String::from_utf8(key[prefix.len()..].to_vec())?);
        }
        Ok(ids)
    }

    /// The entries of a work's members in rank order, the target first.
    pub async fn members(&self, target: &str) -> Result<Map<String, Entry>> {
        let work = self.row::<Entry>(target).await?.work.unwrap_or_default();
        let ids: Vec<&str> = [target].into_iter().chain(work.others().iter().map(String::as_str)).collect();
        let mut entries = self.many::<Entry>(ids.clone()).await?;
        Ok(ids.into_iter().filter_map(|id| entries.swap_remove_entry(id)).collect())
    }

    /// A work's node in the hierarchy, or the default if the work takes no part in one.
    pub async fn node(&self, work: &str) -> Result<Node> {
        Ok(self.row::<Option<Node>>(work).await?.unwrap_or_default())
    }

    /// The works at and above a level, the nearest first. The way up crosses the gaps that are hidden.
    pub async fn works_at_and_above(&self, start: Option<Level>) -> Result<Map<String, Node>> {
        let (mut levels, mut works) = (Set::from_iter(start), Map::default());
        for position in 0.. {
            match levels.get_index(position).cloned() {
                None => break,
                Some(Level::Gap(reference)) => {
                    levels.extend(self.row::<Option<Gap>>(&reference.key()).await?.unwrap_or_default().above)
                }
                Some(Level::Work(id)) => {
                    let node = self.node(&id).await?;
                    levels.extend(node.level_above());
                    works.insert(id, node);
                }
            }
        }
        Ok(works)
    }

    /// How many records each source has. Records with no source are under the empty name.
    pub async fn counts_by_source(&self) -> Result<BTreeMap<String, StatusCounts>> {
        let (mut scan, mut sources) = (self.all().await?, BTreeMap::new());
        while let Some((source, counts)) = scan.next().await? {
            sources.insert(source, counts);
        }
        Ok(sources)
    }

    /// How many records there are, the deleted ones included.
    pub async fn record_count(&self) -> Result<u64> {
        Ok(self.counts_by_source().await?.values().flat_map(|counts| counts.0).sum())
    }
}

/// Gives the rows of one table in order of name.
pub struct RowScan<T> {
    scan: Scan,
    /// The stored size of the last row that it gave.
    pub last_bytes: usize,
    rows: PhantomData<T>,
}

impl<T: Row> RowScan<T> {
    pub async fn next(&mut self) -> Result<Option<(String, T)>> {
        let Some((key, value)) = self.scan.next().await? else { return Ok(None) };
        self.last_bytes = value.len();
        Ok(Some((String::from_utf8(key[1..].to_vec())?, T::decode(&value)?)))
    }
}

impl RowScan<Entry> {
    /// The ids of up to `most` more records. Shared keys are passed over, and nothing is decoded.
    pub async fn next_ids(&mut self, most: usize) -> Result<Vec<String>> {
        let mut ids = Vec::new();
        while ids.len() < most
            && let Some((key, value)) = self.scan.next().await?
        {
            // An entry's first byte is zero if it has no record.
            if value[0] != 0 {
                ids.push(String::from_utf8(key[1..].to_vec())?);
            }
        }
        Ok(ids)
    }
}

/// Gives records' `data` in step with a scan of their entries.
pub struct BodyScan(Scan);

impl BodyScan {
    /// The next `data`, which must be that of this record.
    pub async fn next(&mut self, id: &str) -> Result<String> {
        let body = self.0.next().await?.filter(|(key, _)| key[1..] == *id.as_bytes());
        Ok(String::from_utf8(body.with_context(|| format!("the state lacks the data of {id}"))?.1.to_vec())?)
    }
}
