//! The loader: reads records from objects and messages, validates and stamps them, and packs them
//! for the matcher. Nothing bad gets past it to the FIFO queue.

mod fetcher;
mod notification;
mod object;
mod packer;

use std::sync::Arc;

use anyhow::{Result, bail};
use async_trait::async_trait;
use bytes::Bytes;
use fonds_formats::{Item, Origin};
use fonds_rules::time::Micros;
use fonds_shared::Services;
use fonds_shared::messaging::wire::{self, Unreadable};
use fonds_shared::rejects::{self, NO_LOAD, Reject};
use fonds_shared::stage::{Handler, Incoming, Invocation, Stage};
use fonds_shared::store::Store;

pub use fetcher::Fetcher;
use notification::Object;
pub use packer::{PART_RECORDS, Packer, Parcel, Progress, Provenance, began_by, load_id, located};

/// Of a batch's small files, this many are read at once. The rest go to the queue for files.
const SMALL_FILES_AT_ONCE: usize = 4;
/// A batch with more takedowns than this is part of a load, and they wait their turn.
const MOST_URGENT_MESSAGES: usize = 100;

/// Opens a bucket by name.
pub type Buckets = Arc<dyn Fn(&str) -> Store + Send + Sync>;

pub struct Settings {
    pub readers: fonds_formats::Settings,
    /// What follows this in a key, up to a slash, names the source.
    pub input_prefix: String,
    pub fetcher: Option<Fetcher>,
    pub part_records: usize,
    /// Its input is another pipeline's journal, whose parts may lift blocks.
    pub is_shadow: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            readers: Default::default(),
            input_prefix: String::new(),
            fetcher: None,
            part_records: PART_RECORDS,
            is_shadow: false,
        }
    }
}

pub enum Message {
    /// As S3 has notified them.
    Objects(Vec<Object>),
    /// An object that an earlier invocation has left for this one.
    PutOff(Object),
    Records(Bytes, Micros),
    Id(String, Micros),
}

pub struct Loader {
    services: Services,
    buckets: Buckets,
    readers: Arc<fonds_formats::Settings>,
    input_prefix: String,
    fetcher: Option<Fetcher>,
    part_records: usize,
    is_shadow: bool,
}

impl Loader {
    pub fn new(services: Services, buckets: Buckets, settings: Settings) -> Self {
        let Settings { readers, input_prefix, fetcher, part_records, is_shadow } = settings;
        Self { services, buckets, readers: Arc::new(readers), input_prefix, fetcher, part_records, is_shadow }
    }

    /// Packs the records of many messages together, and those that only take something down apart.
    async fn load_messages(&self, messages: &[Message], invocation: &Invocation) -> Result<()> {
        let ids: Vec<String> = messages
            .iter()
            .filter_map(|message| if let Message::Id(id, _) = message { Some(id.clone()) } else { None })
            .collect();
        let fetched = match &self.fetcher {
            Some(fetcher) if !ids.is_empty() => fetcher.fetch(ids).await?,
            _ => Default::default(),
        };
        let mut read = Vec::new();
        for message in messages {
            let (name, content, time) = match message {
                Message::Objects(_) | Message::PutOff(_) => continue,
                Message::Records(content, time) => ("a message".to_owned(), Some(content), *time),
                Message::Id(id, time) => (format!("the record notified as {id}"), fetched.get(id), *time),
            };
            let Some(content) = content else {
                self.reject(&name, &[], "it is not where FONDS_FETCH_FROM points".to_owned(), invocation).await?;
                continue;
            };
            let mut items = Vec::new();
            let outcome =
                fonds_formats::read(&content[..], Origin { name: &name, source: None }, &self.readers, &mut |item| {
                    items.push(item);
                    Ok(())
                });
            if let Err(error) = outcome {
                self.reject(&name, content, format!("{error:#}"), invocation).await?;
            }
            // By content, since a redriven message has a new id.
            read.push((name, xxhash_rust::xxh3::xxh3_64(content), time, items));
        }
        let (mut takedowns, mut others): (Vec<_>, Vec<_>) =
            read.into_iter().partition(|(.., items)| only_takes_down(items));
        if takedowns.len() > MOST_URGENT_MESSAGES {
            others.append(&mut takedowns);
        }
        for (messages, urgent) in [(takedowns, true), (others, false)] {
            let load = load_id(self.services.clock.now(), fastrand::u64(..));
            let mut packer = Packer::unnumbered(load, self.part_records, urgent);
            for (name, file, time, items) in messages {
                for item in items {
                    if let Some(parcel) = packer.take(item, Provenance { name: &name, file, time }) {
                        parcel.submit(&self.services, invocation).await?;
                    }
                }
                packer.end_file(&name, None);
            }
            packer.finish().submit(&self.services, invocation).await?;
        }
        Ok(())
    }

    async fn reject(&self, name: &str, content: &[u8], cause: String, invocation: &Invocation) -> Result<()> {
        let text = String::from_utf8_lossy(content).into_owned();
        invocation.metrics.add(fonds_shared::metrics::Metric::Rejected, 1);
        rejects::keep(
            &self.services.store,
            NO_LOAD,
            &[Reject { file: Some(name.to_owned()), cause, text, ..Reject::default() }],
        )
        .await
    }
}

/// Whether a message has deletions and suppressions, and no other record.
fn only_takes_down(items: &[Item]) -> bool {
    let records = items.iter().filter_map(|item| if let Item::Record { json, .. } = item { Some(json) } else { None });
    let mut statuses = records.filter_map(|json| fonds_rules::native::status_of(json)).peekable();
    statuses.peek().is_some() && statuses.all(|status| status.is_takedown())
}

#[async_trait]
impl Handler for Loader {
    type Message = Message;
    const STAGE: Stage = Stage::Loader;

    async fn open(&self, Incoming { body, first_sent }: Incoming) -> Result<Message> {
        if wire::is_ours(&body) {
            return Ok(Message::PutOff(wire::decode(&body)?));
        }
        if let Some(objects) = notification::created_objects(&body) {
            return Ok(Message::Objects(objects));
        }
        match (fonds_formats::notified_id(&String::from_utf8_lossy(&body)), &self.fetcher) {
            (Some(id), Some(_)) => Ok(Message::Id(id, first_sent)),
            (Some(_), None) => {
                bail!(Unreadable::because("it is no record, and if it is an id, FONDS_FETCH_FROM is not set"))
            }
            (None, _) => Ok(Message::Records(body, first_sent)),
        }
    }

    fn runs_alone(&self, message: &Message) -> bool {
        matches!(message, Message::PutOff(_))
    }

    async fn handle(&self, messages: &[Message], invocation: &Invocation) -> Result<()> {
        self.load_messages(messages, invocation).await?;
        let (mut now, mut later) = (Vec::new(), Vec::new());
        for message in messages {
            match message {
                Message::PutOff(object) => now.push(object),
                Message::Objects(objects) => {
                    for object in objects {
                        let is_small = object.size.is_some_and(|size| size <= object::SMALL_BYTES);
                        if is_small && now.len() < SMALL_FILES_AT_ONCE { &mut now } else { &mut later }.push(object);
                    }
                }
                Message::Records(..) | Message::Id(..) => {}
            }
        }
        if !later.is_empty() {
            self.put_off(later).await?;
        }
        for object in now {
            match self.load_object(object, invocation).await {
                // So that one file that cannot be read does not hold up the rest of its batch.
                Err(_) if object.size.is_some() => self.put_off([object]).await?,
                outcome => outcome?,
            }
        }
        Ok(())
    }

    async fn salvage(&self, message: Message, cause: &str, invocation: &Invocation) -> Result<Vec<Message>> {
        let cause = format!("it made the loader panic: {cause}");
        match message {
            Message::Records(content, _) => self.reject("a message", &content, cause, invocation).await?,
            Message::Id(id, _) => self.reject("a message", id.as_bytes(), cause, invocation).await?,
            Message::Objects(_) | Message::PutOff(_) => bail!(cause),
        }
        Ok(Vec::new())
    }
}
