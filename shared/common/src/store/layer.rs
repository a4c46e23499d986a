//! Wraps a store to change its reads or writes, without implementing all of `ObjectStore` again.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{
    Attributes, CopyOptions, Error, GetOptions, GetResult, GetResultPayload, ListResult, MultipartUpload, ObjectMeta,
    ObjectStore, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result, UploadPart,
};

use super::Store;

/// The reads and writes that a `Layered` store changes.
#[async_trait]
pub trait Layer: Clone + std::fmt::Debug + Send + Sync + 'static {
    /// Answers a read, from `inner` or otherwise.
    async fn get(&self, inner: &Store, location: &Path, options: GetOptions) -> Result<GetResult>;

    /// Returns the bytes to store in place of `payload`.
    fn before_put(&self, _location: &Path, payload: PutPayload) -> PutPayload {
        payload
    }

    /// Returns the error to give the caller in place of one that a call has met.
    fn on_error(error: Error) -> Error {
        error
    }
}

/// A store whose gets and puts go through a `Layer`. It sends a multipart upload as one put.
#[derive(Clone, Debug)]
pub struct Layered<L>(pub L, pub Store);

/// Makes the answer to a read from bytes in memory, which are those of the object from `start` on.
pub fn answer_with(content: Bytes, start: u64, meta: ObjectMeta, attributes: Attributes) -> GetResult {
    let (range, payload) = (start..start + content.len() as u64, stream::iter([Ok(content)]).boxed());
    GetResult { payload: GetResultPayload::Stream(payload), meta, range, attributes, extensions: Default::default() }
}

impl<L> std::fmt::Display for Layered<L> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.1.fmt(f)
    }
}

#[async_trait]
impl<L: Layer> ObjectStore for Layered<L> {
    async fn put_opts(&self, location: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        self.1.put_opts(location, self.0.before_put(location, payload), options).await.map_err(L::on_error)
    }

    async fn get_opts(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        self.0.get(&self.1, location, options).await.map_err(L::on_error)
    }

    async fn put_multipart_opts(&self, location: &Path, _: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        Ok(Box::new(GatheredUpload { store: Arc::new(self.clone()), location: location.clone(), parts: Vec::new() }))
    }

    fn delete_stream(&self, locations: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        self.1.delete_stream(locations).map_err(L::on_error).boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.1.list(prefix).map_err(L::on_error).boxed()
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.1.list_with_delimiter(prefix).await.map_err(L::on_error)
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.1.copy_opts(from, to, options).await.map_err(L::on_error)
    }
}

/// Sends a multipart upload as one request, which can be retried whole and leaves nothing
/// behind when a function is killed. The largest object, a sorted table, is 64 MiB or one commit.
#[derive(Debug)]
struct GatheredUpload {
    store: Store,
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
