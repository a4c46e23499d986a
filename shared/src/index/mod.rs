//! The search index.
//!
//! An index has generations. Readers see the published one; the state lists those to be written.

mod bulk;
mod mapping;
mod remote;

use anyhow::Result;
use async_trait::async_trait;
use futures::stream::BoxStream;
use serde::{Deserialize, Serialize};

pub use bulk::bulk_lines;
pub use remote::{CredentialSource, Credentials, RemoteIndex};

use crate::messaging::Built;
use crate::store::{self, Store, folder};

/// The name of one generation: its state's random id, then a number. So no two states write one index.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Generation(pub String);

impl Generation {
    pub fn first() -> Self {
        Self(format!("{}-1", &crate::random_name()[..8]))
    }

    pub fn state_id(&self) -> &str {
        self.0.split_once('-').map_or(&self.0, |(state, _)| state)
    }

    pub fn successor(&self, number: u64) -> Self {
        Self(format!("{}-{number}", self.state_id()))
    }

    fn marker(&self) -> String {
        format!("{}/{self}", folder::INDICES)
    }

    /// None until it has been created. The marker tells a lost index from one not yet made.
    pub async fn standing(&self, store: &Store) -> Result<Option<Standing>> {
        Ok(store::read_if_there(store, &self.marker())
            .await?
            .map(|bytes| serde_json::from_slice(&bytes))
            .transpose()?)
    }

    /// Notes that a write to it has been left undone.
    pub async fn note_missed_write(&self, store: &Store) -> Result<()> {
        store::write(store, &format!("{}.missed", self.marker()), "").await
    }

    pub async fn has_missed_a_write(&self, store: &Store) -> Result<bool> {
        Ok(store::read_if_there(store, &format!("{}.missed", self.marker())).await?.is_some())
    }

    pub async fn mark(&self, store: &Store, standing: Standing) -> Result<()> {
        store::write(store, &self.marker(), serde_json::to_vec(&standing)?).await
    }
}

impl std::fmt::Display for Generation {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    Created,
    /// Still written after a newer one was published. It may miss a write, which is then noted.
    Replaced,
    /// Still written, but never to be published again.
    RolledBack,
    Retired,
}

/// What became of one document.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Written {
    /// The index holds this version or a later one.
    Done,
    /// It never will take this document.
    Refused(String),
    /// It may take it later.
    Busy(String),
}

#[derive(Debug, thiserror::Error)]
#[error("the index {0} is missing; `fonds reindex` builds it again from the state")]
pub struct MissingIndex(pub String);

#[derive(Debug, thiserror::Error)]
#[error("the embedded index is damaged; `fonds reindex` builds it again")]
pub struct Damaged;

/// A search among visible works. Without words, a parent's children come in order.
#[derive(Clone, Debug, Default)]
pub struct Query {
    pub words: String,
    pub source: Option<String>,
    pub kind: Option<String>,
    pub ancestor: Option<String>,
    pub parent: Option<String>,
    pub offset: usize,
    pub limit: usize,
}

/// A document as the index returns it, without helper fields.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hit {
    pub id: String,
    pub json: String,
}

#[derive(Clone, Debug, Default)]
pub struct Hits {
    pub total: u64,
    pub hits: Vec<Hit>,
}

/// Where a method takes an optional generation, None means the published one.
#[async_trait]
pub trait Index: Send + Sync {
    /// Makes a generation, unless it is there.
    async fn create(&self, generation: &Generation) -> Result<()>;
    async fn exists(&self, generation: &Generation) -> Result<bool>;
    /// Points readers at a generation, atomically.
    async fn publish(&self, generation: &Generation) -> Result<()>;
    async fn published(&self) -> Result<Option<Generation>>;
    async fn remove(&self, generation: &Generation) -> Result<()>;

    /// Writes each document unless the index holds a version as high. Fails with `MissingIndex`
    /// if the generation is not there.
    async fn write(&self, generation: &Generation, version: u64, documents: &[Built]) -> Result<Vec<Written>>;
    /// Makes what has been written visible to readers.
    async fn refresh(&self, generation: &Generation) -> Result<()>;
    /// Erases superseded content from disk. A cluster does that in its own time.
    async fn expunge(&self, _generation: &Generation) -> Result<()> {
        Ok(())
    }

    /// Those of the ids that it has.
    async fn get(&self, generation: Option<&Generation>, ids: &[String]) -> Result<Vec<Hit>>;
    async fn count(&self, generation: Option<&Generation>) -> Result<u64>;
    /// The ids of up to `most` documents, from all over it.
    async fn sample(&self, generation: &Generation, most: usize) -> Result<Vec<String>>;
    /// Every document, in pages, in no particular order.
    fn scan<'a>(&'a self, generation: Option<&'a Generation>) -> BoxStream<'a, Result<Vec<Hit>>>;
    async fn search(&self, query: &Query) -> Result<Hits>;
}

/// The text of a document's `data`, with its JSON escapes.
pub fn data_words(document: &Built) -> String {
    let mut words = String::with_capacity(document.data.len());
    fonds_rules::json::push_words(&mut words, &String::from_utf8_lossy(&document.json[document.data.clone()]));
    words
}

/// A sibling key as text that sorts the same way.
pub fn order_text(key: &[u8]) -> String {
    key.iter().flat_map(|byte| [byte >> 4, byte & 15]).map(|digit| char::from(b'a' + digit)).collect()
}
