//! An S3 bucket as an `ObjectStore`, so that SlateDB and the stages share one client.

use async_trait::async_trait;
use aws_sdk_s3::config::http::HttpResponse;
use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_s3::primitives::DateTime;
use aws_sdk_s3::types::{Delete, ObjectIdentifier};
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{
    Attribute, CopyOptions, Error, GetOptions, GetRange, GetResult, GetResultPayload, ListResult, MultipartUpload,
    ObjectMeta, ObjectStore, PutMode, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};

/// One S3 bucket. It makes each request once, so `Aws::bucket` wraps it in a `RetryingStore`.
#[derive(Clone, Debug)]
pub struct Bucket {
    pub client: aws_sdk_s3::Client,
    pub name: String,
}

impl std::fmt::Display for Bucket {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "s3://{}", self.name)
    }
}

fn generic(source: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    Error::Generic { store: "S3", source: source.into() }
}

fn meta(location: Path, modified: Option<&DateTime>, size: Option<i64>, e_tag: Option<&str>) -> ObjectMeta {
    let last_modified = modified.and_then(|time| chrono::DateTime::from_timestamp(time.secs(), time.subsec_nanos()));
    ObjectMeta {
        location,
        last_modified: last_modified.unwrap_or_default(),
        size: size.unwrap_or(0) as u64,
        e_tag: e_tag.map(str::to_owned),
        version: None,
    }
}

impl Bucket {
    /// Converts an SDK error. `Generic` is the only kind that is retried, so any other failure that
    /// has no kind of its own becomes `PermissionDenied`.
    fn error<E>(&self, key: &str, error: SdkError<E, HttpResponse>) -> Error
    where
        E: ProvideErrorMetadata + std::error::Error + Send + Sync + 'static,
    {
        let status = error.raw_response().map(|response| response.status().as_u16());
        let no_bucket = error.code() == Some("NoSuchBucket");
        let (path, source) = (format!("{self}/{key}"), Box::new(super::call_error(error)));
        match status {
            Some(404) if !no_bucket => Error::NotFound { path, source },
            Some(304) => Error::NotModified { path, source },
            Some(412) => Error::Precondition { path, source },
            _ if source.transient => generic(format!("{path}: {source}")),
            _ => Error::PermissionDenied { path, source },
        }
    }

    fn unused(&self, operation: &str) -> Error {
        Error::NotImplemented { operation: operation.to_owned(), implementer: self.to_string() }
    }

    fn pages(&self, prefix: Option<&Path>, delimiter: Option<&str>) -> BoxStream<'static, Result<ListResult>> {
        let prefix =
            prefix.filter(|prefix| !prefix.as_ref().is_empty()).map(|prefix| format!("{prefix}/")).unwrap_or_default();
        let request = self.client.list_objects_v2().bucket(&self.name).prefix(&prefix);
        let (bucket, mut pages) =
            (self.clone(), request.set_delimiter(delimiter.map(str::to_owned)).into_paginator().send());
        let pages = stream::poll_fn(move |context| pages.poll_next(context)).map(move |page| {
            let page = page.map_err(|error| bucket.error(&prefix, error))?;
            let folders = page.common_prefixes().iter().filter_map(|folder| folder.prefix()).map(Path::parse);
            let objects = page.contents().iter().map(|object| {
                let location = Path::parse(object.key().unwrap_or_default())?;
                Ok(meta(location, object.last_modified(), object.size(), object.e_tag()))
            });
            let (common_prefixes, objects) = (folders.collect::<Result<_, _>>()?, objects.collect::<Result<_>>()?);
            Ok(ListResult { common_prefixes, objects, extensions: Default::default() })
        });
        pages.boxed()
    }

    async fn delete_batch(&self, paths: &[Path]) -> Result<()> {
        let objects =
            paths.iter().map(|path| ObjectIdentifier::builder().key(path.as_ref()).build()).collect::<Result<_, _>>();
        let delete =
            Delete::builder().set_objects(Some(objects.map_err(generic)?)).quiet(true).build().map_err(generic)?;
        let response = self.client.delete_objects().bucket(&self.name).delete(delete).send().await;
        let response = response.map_err(|error| self.error("", error))?;
        let Some(error) = response.errors().first() else { return Ok(()) };
        let (key, code) = (error.key().unwrap_or_default(), error.code().unwrap_or_default());
        Err(generic(format!("cannot delete {key}: {code}")))
    }
}

#[async_trait]
impl ObjectStore for Bucket {
    async fn put_opts(&self, location: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        let mut request =
            self.client.put_object().bucket(&self.name).key(location.as_ref()).body(Bytes::from(payload).into());
        // When a retried conditional write finds the object there, SlateDB reads this metadata to learn
        // whether its own first attempt wrote it, or another writer did.
        for (attribute, value) in &options.attributes {
            if let Attribute::Metadata(key) = attribute {
                request = request.metadata(key.as_ref(), value.as_ref());
            }
        }
        request = match &options.mode {
            PutMode::Overwrite => request,
            PutMode::Create => request.if_none_match("*"),
            PutMode::Update(version) => request.set_if_match(version.e_tag.clone()),
        };
        match (request.send().await.map_err(|error| self.error(location.as_ref(), error)), options.mode) {
            (Ok(response), _) => Ok(PutResult { e_tag: response.e_tag, version: None, extensions: Default::default() }),
            (Err(Error::Precondition { path, source }), PutMode::Create) => Err(Error::AlreadyExists { path, source }),
            (Err(Error::NotFound { path, source }), PutMode::Update(_)) => Err(Error::Precondition { path, source }),
            (Err(error), _) => Err(error),
        }
    }

    async fn put_multipart_opts(&self, _: &Path, _: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        Err(self.unused("multipart upload, which `Layered` gathers into one request"))
    }

    async fn get_opts(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        let key = location.as_ref();
        let (meta, metadata, range, body) = if options.head {
            let request = self.client.head_object().bucket(&self.name).key(key);
            let head = request.send().await.map_err(|error| self.error(key, error))?;
            let meta = meta(location.clone(), head.last_modified(), head.content_length, head.e_tag());
            (meta, head.metadata, 0..0, stream::empty().boxed())
        } else {
            let request = self.client.get_object().bucket(&self.name).key(key).set_version_id(options.version);
            let request = request.set_range(options.range.as_ref().map(GetRange::to_string));
            let request = request.set_if_match(options.if_match).set_if_none_match(options.if_none_match);
            let object = request.send().await.map_err(|error| self.error(key, error))?;
            let whole = object
                .content_range()
                .and_then(|range| range.rsplit_once('/')?.1.parse().ok())
                .or(object.content_length);
            let meta = meta(location.clone(), object.last_modified(), whole, object.e_tag());
            let range = options.range.map_or(Ok(0..meta.size), |range| range.as_range(meta.size)).map_err(generic)?;
            let body = stream::try_unfold(object.body, |mut body| async {
                Ok(body.try_next().await.map_err(generic)?.map(|bytes| (bytes, body)))
            });
            (meta, object.metadata, range, body.boxed())
        };
        let attributes =
            metadata.into_iter().flatten().map(|(key, value)| (Attribute::Metadata(key.into()), value)).collect();
        let payload = GetResultPayload::Stream(body);
        Ok(GetResult { payload, meta, range, attributes, extensions: Default::default() })
    }

    fn delete_stream(&self, locations: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        let bucket = self.clone();
        let batches = locations.try_chunks(1000).map_err(|error| error.1).and_then(move |paths| {
            let bucket = bucket.clone();
            async move { bucket.delete_batch(&paths).await.map(|()| stream::iter(paths).map(Ok)) }
        });
        batches.try_flatten().boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.pages(prefix, None).map_ok(|page| stream::iter(page.objects).map(Ok)).try_flatten().boxed()
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        let pages: Vec<ListResult> = self.pages(prefix, Some("/")).try_collect().await?;
        let common_prefixes = pages.iter().flat_map(|page| page.common_prefixes.clone()).collect();
        let objects = pages.into_iter().flat_map(|page| page.objects).collect();
        Ok(ListResult { common_prefixes, objects, extensions: Default::default() })
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> Result<()> {
        Err(self.unused("copy"))
    }
}
