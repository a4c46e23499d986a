//! The search index: one interface, with an implementation on local disk and one on Elasticsearch or OpenSearch.
//!
//! An index has generations, each a complete build of it. Readers see the published one, and the state lists those that
//! are written to.

#[cfg(feature = "cluster")]
mod cluster;
#[cfg(feature = "embedded")]
mod embedded;
pub mod markers;
mod query;
mod schema;
#[cfg_attr(not(any(feature = "cluster", feature = "embedded")), expect(dead_code, reason = "no engine runs it"))]
mod search;

use anyhow::Result;
use async_trait::async_trait;
use fonds_model::search::SearchSettings;
use fonds_model::{BuiltDocument, Generation};
use futures::stream::BoxStream;

#[cfg(feature = "cluster")]
pub use cluster::{RemoteIndex, bulk_lines};
#[cfg(feature = "embedded")]
pub use embedded::EmbeddedIndex;
pub use query::*;
pub use schema::Schema;
pub use search::{DEEPEST, Highlighter};

/// The outcome of writing one document to the index.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Written {
    /// The index holds this version or a later one.
    Done,
    /// The index will never take this document, for the reason given.
    Refused(String),
    /// The index did not take the document, for the reason given, but may take it later.
    Busy(String),
}

/// The error for an index or a generation that does not exist. The text says where it was looked for.
#[derive(Debug, thiserror::Error)]
#[error("the index {0} is missing; `fonds reindex` builds it again from the state")]
pub struct MissingIndex(pub String);

/// The error for an embedded index whose files cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("the embedded index is damaged; `fonds reindex` builds it again")]
pub struct Damaged;

/// Stores and searches documents, and manages the generations that hold them.
///
/// Where a method takes an optional generation, `None` means the published one.
#[async_trait]
pub trait Index: Send + Sync {
    /// Makes a generation, unless it is there.
    async fn create(&self, generation: &Generation, settings: &SearchSettings) -> Result<()>;
    async fn exists(&self, generation: &Generation) -> Result<bool>;
    /// Points readers at a generation, atomically.
    async fn publish(&self, generation: &Generation) -> Result<()>;
    /// Returns the generation that readers see, if any has been published.
    async fn published(&self) -> Result<Option<Generation>>;
    async fn remove(&self, generation: &Generation) -> Result<()>;

    /// Writes each document unless the index holds a version as high. Fails with `MissingIndex`
    /// if the generation is not there.
    async fn write(&self, generation: &Generation, version: u64, documents: &[BuiltDocument]) -> Result<Vec<Written>>;
    /// Makes what has been written visible to readers.
    async fn refresh(&self, generation: &Generation) -> Result<()>;
    /// Erases superseded content from disk. A cluster does that in its own time.
    async fn expunge(&self, _generation: &Generation) -> Result<()> {
        Ok(())
    }

    /// Returns the documents that have these ids. An id that the index lacks is left out.
    async fn get(&self, generation: Option<&Generation>, ids: &[String]) -> Result<Vec<Hit>>;
    async fn count(&self, generation: Option<&Generation>) -> Result<u64>;
    /// Returns the ids of up to `most` documents, picked from all over the generation.
    async fn sample(&self, generation: &Generation, most: usize) -> Result<Vec<String>>;
    /// Every document, in pages, in no particular order.
    fn scan<'a>(&'a self, generation: Option<&'a Generation>) -> BoxStream<'a, Result<Vec<Hit>>>;
    /// The fields of the published generation.
    async fn schema(&self) -> Result<Schema>;

    /// Fails with `InvalidQuery` if the search cannot be run as it is asked.
    async fn search(&self, query: &Query) -> Result<Hits>;
}

/// Encodes a sibling key as text that sorts in the same order.
pub fn order_text(key: &[u8]) -> String {
    key.iter().flat_map(|byte| [byte >> 4, byte & 15]).map(|digit| char::from(b'a' + digit)).collect()
}
