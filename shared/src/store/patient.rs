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
    ObjectStore, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result, UploadPart,
};
use slatedb_common::retry::NonRetryable;

use super::Store;
use crate::patience::{Patience, Retryable};

/// Larger objects are read in pieces of this size, so that no connection has to stay healthy for long.
const PIECE_BYTES: u64 = 8 << 20;
/// A listing is timed as if it were a download of this size.
const LISTING_BYTES: usize = 1 << 20;
const PAGE_TIME: Duration = Duration::from_secs(20);

#[derive(Clone, Debug)]
pub struct Patient {
    inner: Store,
    patience: Patience,
}

impl Retryable for Error {
    fn is_transient(&self) -> bool {
        matches!(self, Error::Generic { .. })
    }

    fn timed_out(after: Duration) -> Self {
        Error::Generic { store: "object store", source: format!("no answer after {after:.1?}").into() }
    }
}

impl Patient {
    pub fn wrap(inner: Store, patience: Patience) -> Store {
        Arc::new(Self { inner, patience })
    }

    /// What still fails is marked final: SlateDB would otherwise retry an upload for ever.
    async fn call<T, F: Future<Output = Result<T>>>(&self, bytes: usize, attempt: impl Fn() -> F) -> Result<T> {
        self.patience.call(bytes, attempt).await.map_err(|error| match error {
            Error::Generic { store, source } => Error::Generic { store, source: Box::new(NonRetryable(source)) },
            Error::PermissionDenied { path, source } => {
                Error::PermissionDenied { path, source: Box::new(NonRetryable(source)) }
            }
            other => other,
        })
    }

    /// Reads the body too, unless it is a whole large object.
    async fn fetch(&self, location: &Path, options: &GetOptions) -> Result<(GetResult, Option<Bytes>)> {
        let expected = match &options.range {
            Some(GetRange::Bounded(range)) => range.end - range.start,
            _ => 0,
        };
        let attempt = || async {
            let result = self.inner.get_opts(location, options.clone()).await?;
            let shell = GetResult {
                payload: GetResultPayload::Stream(stream::empty().boxed()),
                meta: result.meta.clone(),
                range: result.range.clone(),
                attributes: result.attributes.clone(),
                extensions: Default::default(),
            };
            let body = match options.range {
                _ if options.head => Some(Bytes::new()),
                None if result.meta.size > PIECE_BYTES => None,
                _ => Some(result.bytes().await?),
            };
            Ok((shell, body))
        };
        self.call(expected as usize, attempt).await
    }

    fn pieces(&self, meta: &ObjectMeta, version: Option<String>) -> BoxStream<'static, Result<Bytes>> {
        let (store, meta) = (self.clone(), meta.clone());
        let pieces = stream::iter((0..meta.size).step_by(PIECE_BYTES as usize)).map(move |start| {
            let range = Some((start..meta.size.min(start + PIECE_BYTES)).into());
            let options =
                GetOptions { range, if_match: meta.e_tag.clone(), version: version.clone(), ..Default::default() };
            let (store, location) = (store.clone(), meta.location.clone());
            async move { Ok(store.fetch(&location, &options).await?.1.unwrap_or_default()) }
        });
        pieces.buffered(3).boxed()
    }
}

impl std::fmt::Display for Patient {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.inner.fmt(f)
    }
}

#[async_trait]
impl ObjectStore for Patient {
    async fn put_opts(&self, location: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        self.call(payload.content_length(), || self.inner.put_opts(location, payload.clone(), options.clone())).await
    }

    async fn put_multipart_opts(&self, location: &Path, _: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        Ok(Box::new(GatheredUpload { store: self.clone(), location: location.clone(), parts: Vec::new() }))
    }

    async fn get_opts(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        let (mut result, body) = self.fetch(location, &options).await?;
        result.payload = body.map_or_else(
            || GetResultPayload::Stream(self.pieces(&result.meta, options.version)),
            super::layer::payload_of,
        );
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
                store.call(paths.len() * 10_000, attempt).await?;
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
                Ok((objects.try_next().await?, objects))
            };
            let (first, rest) = store.call(LISTING_BYTES, first_page).await?;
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
        self.call(LISTING_BYTES, || self.inner.list_with_delimiter(prefix)).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.call(0, || self.inner.copy_opts(from, to, options.clone())).await
    }
}

/// Sends a multipart upload as one request, which can be retried whole and leaves nothing
/// behind when a function is killed. The largest object, a sorted table, is 64 MiB or one commit.
#[derive(Debug)]
struct GatheredUpload {
    store: Patient,
    location: Path,
    parts: Vec<Bytes>,
}

#[async_trait]
impl MultipartUpload for GatheredUpload {
    fn put_part(&mut self, data: PutPayload) -> UploadPart {
        self.parts.extend(data);
        Box::pin(std::future::ready(Ok(())))
    }

    async fn complete(&mut self) -> Result<PutResult> {
        self.store.put_opts(&self.location, self.parts.iter().cloned().collect(), PutOptions::default()).await
    }

    async fn abort(&mut self) -> Result<()> {
        self.parts.clear();
        Ok(())
    }
}
