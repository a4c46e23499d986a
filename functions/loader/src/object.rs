//! Loads one S3 object, across as many invocations as it takes.

use fonds_intake::{InputFile, Reading};
use std::io::Read;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, anyhow};
use bytes::Bytes;
use fonds_common::messaging::{Lane, QueueId, wire};
use fonds_common::{Invocation, PackedPart, Packer, Stage};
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

/// The reader hands over this many items at a time, or fewer if they have `CHUNK_BYTES`.
const CHUNK_ITEMS: usize = 500;
const CHUNK_BYTES: usize = 1 << 20;

type Chunks = BoxStream<'static, Result<Vec<Reading>>>;

/// Everything needed to turn an object's bytes into items.
struct ObjectReader {
    name: String,
    source: Option<String>,
    settings: Arc<Settings>,
    /// The download's error, if it failed. That is not the file's fault, so the file is retried and not rejected.
    broken: Arc<Mutex<Option<String>>>,
}

impl ObjectReader {
    /// Emits the object's items in chunks. The last chunk ends with the file's end.
    fn run(self, input: impl Read, emit: &mut dyn FnMut(Vec<Reading>) -> Result<()>) -> Result<()> {
        let origin = Origin { name: &self.name, source: self.source.as_deref() };
        let (mut chunk, mut chunk_bytes) = (Vec::new(), 0);
        let read = std::panic::AssertUnwindSafe(|| {
            fonds_formats::read(input, origin, &self.settings.readers, &mut |item| {
                chunk_bytes += item.bytes();
                chunk.push(Reading::Item(item));
                if chunk.len() < CHUNK_ITEMS && chunk_bytes < CHUNK_BYTES {
                    return Ok(());
                }
                chunk_bytes = 0;
                emit(std::mem::take(&mut chunk))
            })
        });
        let outcome =
            std::panic::catch_unwind(read).unwrap_or_else(|_| Err(anyhow!("reading it made the loader panic")));
        if let Some(cause) = self.broken.lock().expect("no holder panics").take() {
            return Err(anyhow!(cause));
        }
        chunk.push(Reading::End(outcome.err()));
        emit(chunk)
    }

    fn in_place(self, content: &[u8]) -> Result<Chunks> {
        let mut chunks = Vec::new();
        self.run(content, &mut |chunk| {
            chunks.push(Ok(chunk));
            Ok(())
        })?;
        Ok(stream::iter(chunks).boxed())
    }

    fn streaming(self, content: BoxStream<'static, object_store::Result<Bytes>>) -> Chunks {
        let broken = self.broken.clone();
        let content =
            content.inspect_err(move |error| *broken.lock().expect("no holder panics") = Some(error.to_string()));
        let input = SyncIoBridge::new(StreamReader::new(content.map_err(std::io::Error::other)));
        // The reader may run about two parts ahead, so that it is busy while a part is being submitted.
        let (sender, mut receiver) = tokio::sync::mpsc::channel(32);
        tokio::task::spawn_blocking(move || {
            let outcome =
                self.run(input, &mut |chunk| sender.blocking_send(Ok(chunk)).map_err(|_| anyhow!("no longer wanted")));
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
        let file = Arc::new(InputFile { name: name.clone(), number: xxh3_64(name.as_bytes()), time });
        let source = folders.split_once('/').map(|(first, _)| first.to_owned());
        let reader = ObjectReader { name, source, settings: self.settings.clone(), broken: Arc::default() };
        let mut chunks =
            if meta.size <= SMALL_BYTES { reader.in_place(&whole(content).await?)? } else { reader.streaming(content) };
        let mut packer = Packer::new(load, self.settings.part_records, object.position).for_loader();
        let mut intake = self.intake(object.position.items);
        loop {
            for reading in chunks.try_next().await?.context("the reader stopped early")? {
                let is_end = matches!(reading, Reading::End(_));
                let is_due = intake.push(&file, reading)? || is_end;
                while is_due && let Some(packed) = intake.next_part(&mut packer).await? {
                    let position = packed.position;
                    packed.submit(&self.services, invocation).await?;
                    fonds_trail::write_if_long(&self.services.store, &invocation.trail).await;
                    if invocation.is_late() {
                        let rest = Object { time: Some(time), e_tag: meta.e_tag, position, ..object.clone() };
                        return self.defer([&rest]).await;
                    }
                }
                if is_end {
                    return packer.finish().submit(&self.services, invocation).await;
                }
            }
        }
    }
}
