//! Loads one S3 object, across as many invocations as it takes.

use std::io::Read;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, anyhow};
use bytes::Bytes;
use fonds_common::messaging::{Lane, QueueId, wire};
use fonds_common::{Invocation, PackedPart, Packer, Provenance, Stage};
use fonds_formats::Origin;
use fonds_model::load_id;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use object_store::GetOptions;
use object_store::path::Path;
use tokio_util::io::{StreamReader, SyncIoBridge};
use xxhash_rust::xxh3::xxh3_64;

use crate::notification::Object;
use crate::{Loader, Settings};

/// An object up to this size is read in place; a larger one streams through a thread.
pub(crate) const SMALL_BYTES: u64 = 64 << 10;
/// No journal part is this large, so a larger object is never taken for one.
const PART_BYTES: u64 = 64 << 20;

/// Everything needed to turn an object's bytes into packed parts.
struct Reading {
    packer: Packer,
    /// How many items earlier invocations have already packed.
    skip: u64,
    name: String,
    source: Option<String>,
    time: i64,
    settings: Arc<Settings>,
    /// The download's error, if it failed. That is not the file's fault, so the file is retried and not rejected.
    broken: Arc<Mutex<Option<String>>>,
}

impl Reading {
    /// Emits each packed part with whether it is the last.
    fn run(mut self, input: impl Read, emit: &mut dyn FnMut((PackedPart, bool)) -> Result<()>) -> Result<()> {
        let from = Provenance { name: &self.name, file: xxh3_64(self.name.as_bytes()), time: self.time };
        let origin = Origin { name: &self.name, source: self.source.as_deref() };
        let read = std::panic::AssertUnwindSafe(|| {
            fonds_formats::read(input, origin, &self.settings.readers, &mut |item| match self.skip.checked_sub(1) {
                Some(fewer) => {
                    self.skip = fewer;
                    Ok(())
                }
                None => self.packer.take(item, from).map_or(Ok(()), |packed| emit((packed, false))),
            })
        });
        let outcome =
            std::panic::catch_unwind(read).unwrap_or_else(|_| Err(anyhow!("reading it made the loader panic")));
        if let Some(cause) = self.broken.lock().expect("no holder panics").take() {
            return Err(anyhow!(cause));
        }
        self.packer.end_file(&self.name, outcome.err());
        emit((self.packer.finish(), true))
    }

    fn in_place(self, content: &[u8]) -> Result<BoxStream<'static, Result<(PackedPart, bool)>>> {
        let mut packed_parts = Vec::new();
        self.run(content, &mut |packed| {
            packed_parts.push(Ok(packed));
            Ok(())
        })?;
        Ok(stream::iter(packed_parts).boxed())
    }

    fn streaming(
        self,
        content: BoxStream<'static, object_store::Result<Bytes>>,
    ) -> BoxStream<'static, Result<(PackedPart, bool)>> {
        let broken = self.broken.clone();
        let content =
            content.inspect_err(move |error| *broken.lock().expect("no holder panics") = Some(error.to_string()));
        let input = SyncIoBridge::new(StreamReader::new(content.map_err(std::io::Error::other)));
        let (sender, mut receiver) = tokio::sync::mpsc::channel(2);
        tokio::task::spawn_blocking(move || {
            let outcome = self
                .run(input, &mut |packed| sender.blocking_send(Ok(packed)).map_err(|_| anyhow!("no longer wanted")));
            // The receiver has gone if the invocation has left the rest of the object to a later one.
            if let Err(error) = outcome {
                let _ = sender.blocking_send(Err(error));
            }
        });
        stream::poll_fn(move |context| receiver.poll_recv(context)).boxed()
    }
}

impl Loader {
    /// Sends objects, or the rest of them, to the loader's queue for files, where they hold up no other messages.
    pub(crate) async fn defer(&self, objects: impl IntoIterator<Item = &Object>) -> Result<()> {
        let messages = objects.into_iter().map(wire::encode).collect();
        self.services.messenger.deliver(QueueId(Stage::Loader, Lane::Files), messages).await
    }

    /// Reads an object and submits its parts. If time runs short, the rest is left to another invocation.
    pub(crate) async fn load_object(&self, object: &Object, invocation: &Invocation) -> Result<()> {
        let name = format!("s3://{}/{}", object.bucket, object.key);
        let Ok(path) = Path::parse(&object.key) else {
            let cause = "its key has an empty folder name, `..` or a control character; upload it under another";
            return self.reject(&name, &[], cause.to_owned(), invocation).await;
        };
        let options =
            GetOptions { if_match: object.e_tag.clone(), version: object.version.clone(), ..GetOptions::default() };
        let result = match (self.buckets)(&object.bucket).get_opts(&path, options).await {
            Err(object_store::Error::Precondition { .. }) => {
                let cause = "it was overwritten before all of it could be read; upload the earlier file again under a \
                             key of its own, and turn on the bucket's versioning";
                return self.reject(&name, &[], cause.to_owned(), invocation).await;
            }
            Err(object_store::Error::NotFound { .. }) => {
                let cause = "it was removed before it could be read; upload it again";
                return self.reject(&name, &[], cause.to_owned(), invocation).await;
            }
            result => result.with_context(|| format!("cannot read {name}"))?,
        };
        let meta = result.meta.clone();
        let time = object.time.unwrap_or(meta.last_modified.timestamp_micros());
        let load = load_id(time, xxh3_64(format!("{name} {time} {:?}", meta.e_tag).as_bytes()));

        let mut content = result.into_stream();
        let start = content.try_next().await?.unwrap_or_default();
        let is_journal = wire::is_ours(&start) && meta.size <= PART_BYTES;
        let content = stream::iter([Ok(start)]).chain(content).boxed();
        let whole = async |content: BoxStream<'static, object_store::Result<Bytes>>| {
            content.try_collect::<Vec<_>>().await.map(|pieces| pieces.concat())
        };
        if is_journal && !self.settings.is_shadow {
            let cause =
                "it is part of a Fonds journal, which only a shadow takes; `fonds replay --from` sends one again";
            return self.reject(&name, &[], cause.to_owned(), invocation).await;
        }
        if is_journal {
            return PackedPart::forwarding(&whole(content).await?, path.filename().unwrap_or_default())?
                .submit(&self.services, invocation)
                .await;
        }

        let folders =
            object.key.strip_prefix(&self.settings.input_prefix).unwrap_or(&object.key).trim_start_matches('/');
        let reading = Reading {
            packer: Packer::new(load, self.settings.part_records, object.position).for_loader(),
            skip: object.position.items,
            source: folders.split_once('/').map(|(first, _)| first.to_owned()),
            name,
            time,
            settings: self.settings.clone(),
            broken: Arc::default(),
        };
        let mut packed_parts = if meta.size <= SMALL_BYTES {
            reading.in_place(&whole(content).await?)?
        } else {
            reading.streaming(content)
        };
        loop {
            let (packed, last) = packed_parts.try_next().await?.context("the reader stopped early")?;
            let position = packed.position;
            packed.submit(&self.services, invocation).await?;
            if last {
                return Ok(());
            }
            fonds_trail::write_if_long(&self.services.store, &invocation.trail).await;
            if invocation.is_late() {
                let rest = Object { time: Some(time), e_tag: meta.e_tag, position, ..object.clone() };
                return self.defer([&rest]).await;
            }
        }
    }
}
