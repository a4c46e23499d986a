//! Adds a checksum to SlateDB's manifests. Its tables have their own; a manifest has none, and
//! one changed byte there could hide a table's keys.

use async_trait::async_trait;
use bytes::Bytes;
use fonds_common::store::Store;
use fonds_common::store::layer::{Layer, answer_with};
use object_store::path::Path;
use object_store::{Error, GetOptions, GetResult, PutPayload, Result};
use slatedb_common::retry::NonRetryable;
use xxhash_rust::xxh3::xxh3_64;

/// The layer between SlateDB and the store, which adds a checksum on each write of a manifest and checks it on reads.
#[derive(Clone, Debug)]
pub struct Checksums;

fn is_checked(location: &Path) -> bool {
    matches!(location.extension(), Some("manifest" | "compactions"))
}

#[async_trait]
impl Layer for Checksums {
    /// Marks an error as not to be retried, since the store beneath has already retried. Without this mark, SlateDB
    /// would retry an upload for ever.
    fn on_error(error: Error) -> Error {
        match error {
            Error::Generic { store, source } => Error::Generic { store, source: Box::new(NonRetryable(source)) },
            Error::PermissionDenied { path, source } => {
                Error::PermissionDenied { path, source: Box::new(NonRetryable(source)) }
            }
            other => other,
        }
    }

    fn before_put(&self, location: &Path, payload: PutPayload) -> PutPayload {
        if !is_checked(location) {
            return payload;
        }
        let content = Bytes::from(payload);
        [&content[..], &xxh3_64(&content).to_le_bytes()].concat().into()
    }

    async fn get(&self, inner: &Store, location: &Path, options: GetOptions) -> Result<GetResult> {
        if options.head || !is_checked(location) {
            return inner.get_opts(location, options).await;
        }
        let result = inner.get_opts(location, options).await?;
        let (meta, attributes) = (result.meta.clone(), result.attributes.clone());
        let mut content = result.bytes().await?;
        let checksum = content.split_off(content.len().saturating_sub(8));
        if checksum[..] != xxh3_64(&content).to_le_bytes() {
            let cause = format!("{location} is damaged; restore the state from a backup");
            return Err(Error::Generic { store: "state", source: cause.into() });
        }
        Ok(answer_with(content, 0, meta, attributes))
    }
}
