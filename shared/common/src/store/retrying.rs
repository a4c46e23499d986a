//! Gives every call to a store a timeout and retries.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetRange, GetResult, GetResultPayload, ListResult, MultipartUpload, ObjectMeta,
    ObjectStore, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};

use super::Store;
use super::layer::answer_with;
use crate::retry::{RetryPolicy, Retryable};

/// Larger objects are read in pieces of this size, so that no connection has to stay healthy for long.
const PIECE_BYTES: u64 = 8 << 20;
/// A listing is timed as if it were a download of this size.
const LISTING_BYTES: usize = 1 << 20;
/// How long each page of a listing after the first may take.
const PAGE_TIME: Duration = Duration::from_secs(20);

/// A store that makes each call to another under a `RetryPolicy`, and reads large objects in pieces.
#[derive(Clone, Debug)]
pub struct RetryingStore {
    inner: Store,
    policy: RetryPolicy,
}

impl Retryable for Error {
    fn is_transient(&self) -> bool {
        matches!(self, Error::Generic { .. })
    }

    fn timed_out(after: Duration) -> Self {
        Error::Generic { store: "object store", source: format!("no answer after {after:.1?}").into() }
    }
}

fn is_in_pieces(options: &GetOptions, meta: &ObjectMeta) -> bool {
    !options.head && options.range.is_none() && meta.size > PIECE_BYTES
}

impl RetryingStore {
    pub fn wrap(inner: Store, policy: RetryPolicy) -> Store {
        Arc::new(Self { inner, policy })
    }

    /// Gets an object with its body in memory. If all of a large object is asked for, the body is left empty.
    async fn fetch(&self, location: &Path, options: &GetOptions) -> Result<GetResult> {
        let expected = match &options.range {
            Some(GetRange::Bounded(range)) => range.end - range.start,
            _ => 0,
        };
        let attempt = || async {
            let result = self.inner.get_opts(location, options.clone()).await?;
            let (meta, range, attributes) = (result.meta.clone(), result.range.clone(), result.attributes.clone());
            let body = if options.head || is_in_pieces(options, &meta) { Bytes::new() } else { result.bytes().await? };
            Ok(GetResult { range, ..answer_with(body, 0, meta, attributes) })
        };
        self.policy.call(expected as usize, attempt).await
    }

    /// Streams a large object as ranges, each retried by itself. Fails if the object changes meanwhile.
    fn pieces(&self, meta: &ObjectMeta, version: Option<String>) -> BoxStream<'static, Result<Bytes>> {
        let (store, meta) = (self.clone(), meta.clone());
        let pieces = stream::iter((0..meta.size).step_by(PIECE_BYTES as usize)).map(move |start| {
            let range = Some((start..meta.size.min(start + PIECE_BYTES)).into());
            let options =
                GetOptions { range, if_match: meta.e_tag.clone(), version: version.clone(), ..Default::default() };
            let (store, location) = (store.clone(), meta.location.clone());
            async move { store.fetch(&location, &options).await?.bytes().await }
        });
        pieces.buffered(3).boxed()
    }
}

impl std::fmt::Display for RetryingStore {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.inner.fmt(f)
    }
}

#[async_trait]
impl ObjectStore for RetryingStore {
    async fn put_opts(&self, location: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        self.policy
            .call(payload.content_length(), || self.inner.put_opts(location, payload.clone(), options.clone()))
            .await
    }

    async fn put_multipart_opts(
        &self,
        location: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.inner.put_multipart_opts(location, options).await
    }

    async fn get_opts(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        let mut result = self.fetch(location, &options).await?;
        if is_in_pieces(&options, &result.meta) {
            result.payload = GetResultPayload::Stream(self.pieces(&result.meta, options.version));
        }
        Ok(result)
    }

    fn delete_stream(&self, locations: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        let store = self.clone();
        let batches = locations.try_chunks(1000).map_err(|error| error.1).and_then(move |paths| {
            let store = store.clone();
            async move {
                let attempt = || async {
                    let deleted = store.inner.delete_stream(stream::iter(paths.clone()).map(Ok).boxed());
                    let failed =
                        deleted.filter(|result| std::future::ready(!matches!(result, Err(Error::NotFound { .. }))));
                    failed.try_collect::<Vec<Path>>().await
                };
                store.policy.call(paths.len() * 10_000, attempt).await?;
                Ok(stream::iter(paths).map(Ok))
            }
        });
        batches.try_flatten().boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let (store, prefix) = (self.clone(), prefix.cloned());
        let listing = async move {
            let first_page = || async {
                let mut objects = store.inner.list(prefix.as_ref());
                Ok::<_, Error>((objects.try_next().await?, objects))
            };
            let (first, rest) = store.policy.call(LISTING_BYTES, first_page).await?;
            // Later pages are timed but not retried: the caller's own retry starts afresh.
            let rest = stream::try_unfold(first.is_some().then_some(rest), |rest| async {
                let Some(mut rest) = rest else { return Ok(None) };
                let next = tokio::time::timeout(PAGE_TIME, rest.try_next())
                    .await
                    .map_err(|_| Error::timed_out(PAGE_TIME))??;
                Ok(next.map(|object| (object, Some(rest))))
            });
            Ok::<_, Error>(stream::iter(first).map(Ok).chain(rest))
        };
        stream::once(listing).try_flatten().boxed()
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.policy.call(LISTING_BYTES, || self.inner.list_with_delimiter(prefix)).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.policy.call(0, || self.inner.copy_opts(from, to, options.clone())).await
    }
}
