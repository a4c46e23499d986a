//! A store whose every request passes through a hook, to be delayed, counted or broken.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use fonds_common::Clock;
use fonds_common::store::Store;
use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetRange, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Service {
    StoreRead,
    /// Puts, lists and deletes, which are priced alike.
    StoreWrite,
    Queue,
    Index,
}

pub struct Request {
    pub service: Service,
    pub key: String,
    pub bytes: u64,
}

#[async_trait]
pub trait Hook: std::fmt::Debug + Clone + Send + Sync + 'static {
    /// None stands for a failure, before or after the effect.
    async fn pass<T: Send + 'static>(&self, request: Request, effect: BoxFuture<'static, T>) -> Option<T>;
}

/// The objects, with the times at which a simulated clock saw them written.
#[derive(Clone, Debug)]
pub struct Objects {
    pub store: Store,
    pub clock: Arc<dyn Clock>,
    pub written: Arc<Mutex<HashMap<Path, DateTime<Utc>>>>,
}

impl Objects {
    fn restamp(&self, meta: &mut ObjectMeta) {
        meta.last_modified = self.written.lock().unwrap().get(&meta.location).copied().unwrap_or(meta.last_modified);
    }
}

#[derive(Clone, Debug)]
pub struct Intercepted<H> {
    pub objects: Objects,
    pub hook: H,
}

impl<H: Hook> Intercepted<H> {
    async fn pass<T: Send + 'static, F>(
        &self,
        service: Service,
        key: &Path,
        bytes: u64,
        effect: impl FnOnce(Objects) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let outcome = self
            .hook
            .pass(Request { service, key: key.to_string(), bytes }, effect(self.objects.clone()).boxed())
            .await;
        outcome.unwrap_or_else(|| Err(Error::Generic { store: "intercepted", source: "an injected failure".into() }))
    }
}

impl<H> std::fmt::Display for Intercepted<H> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an intercepted store")
    }
}

fn unused<T>() -> Result<T> {
    Err(Error::NotSupported { source: "Fonds does not use this".into() })
}

#[async_trait]
impl<H: Hook> ObjectStore for Intercepted<H> {
    async fn put_opts(&self, location: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        let path = location.clone();
        self.pass(Service::StoreWrite, location, payload.content_length() as u64, |objects| async move {
            let result = objects.store.put_opts(&path, payload, options).await?;
            objects.written.lock().unwrap().insert(path, DateTime::from_timestamp_micros(objects.clock.now()).unwrap());
            Ok(result)
        })
        .await
    }

    async fn get_opts(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        let path = location.clone();
        let bytes = match &options.range {
            Some(GetRange::Bounded(range)) => range.end - range.start,
            // An object of over 8 MiB is fetched again in ranges, and this body is never read.
            None if !options.head => object_store::ObjectStoreExt::head(&self.objects.store, location)
                .await
                .ok()
                .map(|meta| meta.size)
                .filter(|size| *size <= 8 << 20)
                .unwrap_or(0),
            _ => 0,
        };
        self.pass(Service::StoreRead, location, bytes, |objects| async move {
            let mut result = objects.store.get_opts(&path, options).await?;
            objects.restamp(&mut result.meta);
            Ok(result)
        })
        .await
    }

    fn delete_stream(&self, locations: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        let this = self.clone();
        let deleted = async move {
            let paths: Vec<Result<Path>> = locations.collect().await;
            let effect =
                |objects: Objects| objects.store.delete_stream(stream::iter(paths).boxed()).collect::<Vec<_>>().map(Ok);
            this.pass(Service::StoreWrite, &Path::default(), 0, effect).await.map(stream::iter)
        };
        stream::once(deleted).try_flatten().boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let (this, prefix) = (self.clone(), prefix.cloned());
        let listed = async move {
            let effect = |objects: Objects| async move {
                let mut listing: Vec<ObjectMeta> = objects.store.list(prefix.as_ref()).try_collect().await?;
                listing.iter_mut().for_each(|meta| objects.restamp(meta));
                Ok(stream::iter(listing).map(Ok))
            };
            this.pass(Service::StoreWrite, &Path::default(), 0, effect).await
        };
        stream::once(listed).try_flatten().boxed()
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        let prefix = prefix.cloned();
        self.pass(Service::StoreWrite, &Path::default(), 0, |objects| async move {
            let mut listing = objects.store.list_with_delimiter(prefix.as_ref()).await?;
            listing.objects.iter_mut().for_each(|meta| objects.restamp(meta));
            Ok(listing)
        })
        .await
    }

    async fn put_multipart_opts(&self, _: &Path, _: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        unused()
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> Result<()> {
        unused()
    }
}
