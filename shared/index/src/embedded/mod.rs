//! The index on local disk: one Tantivy index for each generation.

mod directory;
mod engine;
mod facets;
mod fields;
mod format_1;
mod ranking;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use fonds_common::environment::cores;
use fonds_common::files::{read_if_there, write_atomically};
use fonds_model::search::SearchSettings;
use fonds_model::{BuiltDocument, Generation, Map};
use futures::StreamExt;
use futures::stream::{self, BoxStream};

use tantivy::directory::{Directory, MmapDirectory};
use tantivy::indexer::{LogMergePolicy, NoMergePolicy};
use tantivy::{DocAddress, IndexReader, IndexWriter, ReloadPolicy, Searcher, Term};

use crate::{Damaged, Hit, Hits, Index, MissingIndex, Query, Schema, Written, search};
use directory::LockOptionalDirectory;
use engine::TantivyEngine;
use facets::FacetHashes;
use fields::{Fields, tantivy_schema};

const WRITER_BYTES: usize = 128 << 20;
/// The most documents that are written between commits. It bounds the versions that are held in memory.
const MOST_UNCOMMITTED: usize = 500_000;
/// A segment of more documents than this is not merged. A merge maps its segments into memory whole, and the eight of a
/// full load are gigabytes.
const LARGEST_MERGED: usize = 100_000;
/// Tantivy queues 10,000 documents whatever their size, and a commit empties that queue. So a commit is made whenever
/// the bytes by which documents exceed `LARGE_BYTES` have added up to `MOST_LARGE_BYTES`.
const LARGE_BYTES: usize = 8 << 10;
const MOST_LARGE_BYTES: usize = 96 << 20;
const PAGE_DOCUMENTS: usize = 2000;
const PAGE_BYTES: usize = 32 << 20;

/// An index in a folder on local disk, which needs no server. What is written is durable only after `refresh`.
pub struct EmbeddedIndex {
    folder: PathBuf,
    open: Mutex<BTreeMap<Generation, Arc<Opened>>>,
}

/// One generation's open Tantivy index.
struct Opened {
    index: tantivy::Index,
    reader: IndexReader,
    fields: Arc<Fields>,
    hashes: FacetHashes,
    /// The list of segments that the reader last loaded, as it is on disk.
    loaded: Mutex<Vec<u8>>,
    writing: Mutex<Option<Writing>>,
}

/// An open writer, with the version of each document that it has not committed yet.
struct Writing {
    writer: IndexWriter,
    uncommitted: Map<String, u64>,
    large_bytes: usize,
}

impl Opened {
    /// Another process may have written since the last call. Opening the segments again takes milliseconds, so that is done
    /// only if their list has changed.
    fn searcher(&self) -> Result<Searcher> {
        let mut loaded = self.loaded.lock().expect("no holder panics");
        let listed = self.index.directory().atomic_read("meta.json".as_ref()).context(Damaged)?;
        if *loaded != listed {
            self.reader.reload().context(Damaged)?;
            self.hashes.keep_only(&self.reader.searcher());
            *loaded = listed;
        }
        Ok(self.reader.searcher())
    }

    fn with_writer<T>(&self, work: impl FnOnce(&mut Writing) -> Result<T>) -> Result<T> {
        let mut writing = self.writing.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        work(match &mut *writing {
            Some(writing) => writing,
            none => {
                let threads = (cores() / 2).clamp(1, 4);
                let writer = self.index.writer_with_num_threads(threads, WRITER_BYTES)?;
                // A commit that was killed leaves files whose names the next one may need.
                writer.garbage_collect_files().wait()?;
                let mut policy = LogMergePolicy::default();
                policy.set_max_docs_before_merge(LARGEST_MERGED);
                writer.set_merge_policy(Box::new(policy));
                none.insert(Writing { writer, uncommitted: Map::default(), large_bytes: 0 })
            }
        })
    }

    fn commit(&self, writing: &mut Writing) -> Result<()> {
        writing.writer.commit().context("cannot write the embedded index")?;
        (writing.uncommitted, writing.large_bytes) = (Map::default(), 0);
        Ok(self.reader.reload()?)
    }

    fn write(&self, writing: &mut Writing, version: u64, documents: &[BuiltDocument]) -> Result<()> {
        let searcher = self.searcher()?;
        let columns = searcher.segment_readers().iter().map(|segment| segment.fast_fields().u64("version"));
        let versions: Vec<_> = columns.collect::<Result<_, _>>()?;
        for built in documents {
            let held = match writing.uncommitted.get(&built.id) {
                Some(&held) => Some(held),
                None => self
                    .fields
                    .find(&searcher, &built.id)?
                    .and_then(|at| versions[at.segment_ord as usize].first(at.doc_id)),
            };
            if held >= Some(version) {
                continue;
            }
            let document = built.status.map(|_| self.fields.document(built, version)).transpose()?;
            if held.is_some() {
                writing.writer.delete_term(Term::from_field_text(self.fields.id, &built.id));
            }
            if let Some(document) = document {
                writing.writer.add_document(document).context("cannot write the embedded index")?;
            }
            writing.uncommitted.insert(built.id.clone(), version);
            writing.large_bytes += built.json.len().saturating_sub(LARGE_BYTES);
        }
        if writing.uncommitted.len() > MOST_UNCOMMITTED || writing.large_bytes > MOST_LARGE_BYTES {
            self.commit(writing)
        } else {
            Ok(())
        }
    }
}

impl EmbeddedIndex {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, open: Mutex::default() }
    }

    fn folder_of(&self, generation: &Generation) -> PathBuf {
        self.folder.join(&generation.0)
    }

    async fn opened(&self, generation: Option<&Generation>) -> Result<Arc<Opened>> {
        let missing = || MissingIndex(format!("in {}", self.folder.display()));
        let generation = match generation {
            Some(generation) => generation.clone(),
            None => self.published().await?.ok_or_else(missing)?,
        };
        if !self.exists(&generation).await? {
            bail!(missing());
        }
        let mut open = self.open.lock().expect("no holder panics");
        if let Some(opened) = open.get(&generation) {
            return Ok(opened.clone());
        }
        let directory = LockOptionalDirectory(MmapDirectory::open(self.folder_of(&generation)).context(Damaged)?);
        let index = tantivy::Index::open(directory).context(Damaged)?;
        index.tokenizers().register("folded", format_1::analyzer());
        let reader = index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into().context(Damaged)?;
        let fields = Fields::of(&index.schema()).context(Damaged)?.into();
        let (hashes, loaded, writing) = Default::default();
        Ok(open
            .entry(generation)
            .or_insert(Arc::new(Opened { index, reader, fields, hashes, loaded, writing }))
            .clone())
    }

    async fn searcher(&self, generation: Option<&Generation>) -> Result<(Searcher, Arc<Fields>)> {
        let opened = self.opened(generation).await?;
        Ok((opened.searcher()?, opened.fields.clone()))
    }
}

#[async_trait]
impl Index for EmbeddedIndex {
    async fn create(&self, generation: &Generation, settings: &SearchSettings) -> Result<()> {
        if !self.exists(generation).await? {
            std::fs::create_dir_all(self.folder_of(generation))?;
            tantivy::Index::create_in_dir(self.folder_of(generation), tantivy_schema(&Schema::new(settings)))?;
        }
        Ok(())
    }

    async fn exists(&self, generation: &Generation) -> Result<bool> {
        Ok(self.folder_of(generation).join("meta.json").try_exists()?)
    }

    async fn publish(&self, generation: &Generation) -> Result<()> {
        write_atomically(&self.folder.join("published"), &generation.0)
    }

    async fn published(&self) -> Result<Option<Generation>> {
        Ok(read_if_there(&self.folder.join("published"))?.map(Generation))
    }

    async fn remove(&self, generation: &Generation) -> Result<()> {
        self.open.lock().expect("no holder panics").remove(generation);
        let folder = self.folder_of(generation);
        if folder.try_exists()? {
            std::fs::remove_dir_all(folder)?;
        }
        Ok(())
    }

    async fn write(&self, generation: &Generation, version: u64, documents: &[BuiltDocument]) -> Result<Vec<Written>> {
        let opened = self.opened(Some(generation)).await?;
        opened.with_writer(|writing| opened.write(writing, version, documents))?;
        Ok(vec![Written::Done; documents.len()])
    }

    async fn refresh(&self, generation: &Generation) -> Result<()> {
        let opened = self.opened(Some(generation)).await?;
        let writing = opened.writing.lock().unwrap_or_else(std::sync::PoisonError::into_inner).take();
        if let Some(mut writing) = writing {
            if !writing.uncommitted.is_empty() {
                opened.commit(&mut writing)?;
            }
            writing.writer.wait_merging_threads()?;
        }
        Ok(())
    }

    async fn expunge(&self, generation: &Generation) -> Result<()> {
        // Waits for merges that are under way.
        self.refresh(generation).await?;
        let opened = self.opened(Some(generation)).await?;
        opened.with_writer(|writing| {
            // One at a time, to bound memory, and with no other merge to take one away meanwhile.
            writing.writer.set_merge_policy(Box::new(NoMergePolicy));
            for segment in opened.index.searchable_segment_metas()?.iter().filter(|segment| segment.has_deletes()) {
                writing.writer.merge(&[segment.id()]).wait()?;
            }
            opened.reader.reload()?;
            Ok(writing.writer.garbage_collect_files().wait().map(drop)?)
        })?;
        self.refresh(generation).await
    }

    async fn get(&self, generation: Option<&Generation>, ids: &[String]) -> Result<Vec<Hit>> {
        let (searcher, fields) = self.searcher(generation).await?;
        fields.hits(&searcher, ids)
    }

    async fn count(&self, generation: Option<&Generation>) -> Result<u64> {
        Ok(self.searcher(generation).await?.0.num_docs())
    }

    async fn sample(&self, generation: &Generation, most: usize) -> Result<Vec<String>> {
        let (searcher, fields) = self.searcher(Some(generation)).await?;
        let segments = searcher.segment_readers().iter().zip(0..);
        let all = segments
            .flat_map(|(segment, ordinal)| segment.doc_ids_alive().map(move |doc| DocAddress::new(ordinal, doc)));
        let picked = all.step_by((searcher.num_docs() as usize / most).max(1)).take(most);
        picked.map(|address| Ok(fields.hit(&searcher, address)?.id)).collect()
    }

    fn scan<'a>(&'a self, generation: Option<&'a Generation>) -> BoxStream<'a, Result<Vec<Hit>>> {
        let pages = async move {
            let (searcher, fields) = self.searcher(generation).await?;
            // A scan reads everything anyway, so it verifies the checksums first.
            let damaged = self.opened(generation).await?.index.validate_checksum().context(Damaged)?;
            anyhow::ensure!(damaged.is_empty(), Damaged);
            let segments = searcher.segment_readers().to_vec().into_iter().zip(0..);
            let mut addresses = segments.flat_map(|(segment, ordinal)| {
                (0..segment.max_doc())
                    .filter(move |&doc| !segment.is_deleted(doc))
                    .map(move |doc| DocAddress::new(ordinal, doc))
            });
            let mut next_page = move || {
                let (mut page, mut bytes) = (Vec::new(), 0);
                while page.len() < PAGE_DOCUMENTS
                    && bytes < PAGE_BYTES
                    && let Some(address) = addresses.next()
                {
                    let hit = fields.hit(&searcher, address)?;
                    bytes += hit.json.len();
                    page.push(hit);
                }
                Ok((!page.is_empty()).then_some(page))
            };
            anyhow::Ok(stream::iter(std::iter::from_fn(move || next_page().transpose())))
        };
        futures::TryStreamExt::try_flatten(stream::once(pages)).boxed()
    }

    async fn schema(&self) -> Result<Schema> {
        Ok(self.opened(None).await?.fields.schema.clone())
    }

    async fn search(&self, query: &Query) -> Result<Hits> {
        let opened = self.opened(None).await?;
        let engine = TantivyEngine { searcher: opened.searcher()?, fields: &opened.fields, hashes: &opened.hashes };
        search::run(&engine, &opened.fields.schema, query).await
    }
}
