//! The loader: reads records from objects and messages, validates and stamps them, and packs them
//! for the matcher. Nothing bad gets past it to the FIFO queue.

mod fetcher;
mod notification;
mod object;
mod packer;

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use async_trait::async_trait;
use bytes::Bytes;
use fonds_formats::Origin;
use fonds_rules::time::Micros;
use fonds_shared::Services;
use fonds_shared::messaging::wire::{self, Unreadable};
use fonds_shared::rejects::{self, NO_LOAD, Reject};
use fonds_shared::stage::{Handler, Incoming, Invocation, Stage};
use fonds_shared::store::Store;

pub use fetcher::Fetcher;
use notification::Object;
pub use packer::{PART_RECORDS, Packer, Parcel, Progress, Provenance, load_id, located};

/// Opens a bucket by name.
pub type Buckets = Arc<dyn Fn(&str) -> Store + Send + Sync>;

pub struct Settings {
    pub readers: fonds_formats::Settings,
    /// What follows this in a key, up to a slash, names the source.
    pub input_prefix: String,
    pub fetcher: Option<Fetcher>,
    pub part_records: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self { readers: Default::default(), input_prefix: String::new(), fetcher: None, part_records: PART_RECORDS }
    }
}

pub enum Message {
    Objects(Vec<Object>),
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
}

impl Loader {
    pub fn new(services: Services, buckets: Buckets, settings: Settings) -> Self {
        let Settings { readers, input_prefix, fetcher, part_records } = settings;
        Self { services, buckets, readers: Arc::new(readers), input_prefix, fetcher, part_records }
    }

    /// Packs the records of many messages together.
    async fn load_messages(&self, messages: &[Message], invocation: &Invocation) -> Result<()> {
        let ids: Vec<String> = messages
            .iter()
            .filter_map(|message| if let Message::Id(id, _) = message { Some(id.clone()) } else { None })
            .collect();
        let fetched = match &self.fetcher {
            Some(fetcher) if !ids.is_empty() => fetcher.fetch(ids).await?,
            _ => Default::default(),
        };
        let load = load_id(self.services.clock.now(), fastrand::u64(..));
        let mut packer = Packer::unnumbered(load, self.part_records);
        for message in messages {
            let (name, content, time) = match message {
                Message::Objects(_) => continue,
                Message::Records(content, time) => ("a message".to_owned(), Some(content), *time),
                Message::Id(id, time) => (format!("the record notified as {id}"), fetched.get(id), *time),
            };
            let Some(content) = content else {
                packer.end_file(&name, Some(anyhow!("it is not where FONDS_FETCH_FROM points")));
                continue;
            };
            // By content, since a redriven message has a new id.
            let from = Provenance { name: &name, file: xxhash_rust::xxh3::xxh3_64(content), time };
            let mut parcels = Vec::new();
            let outcome =
                fonds_formats::read(&content[..], Origin { name: &name, source: None }, &self.readers, &mut |item| {
                    parcels.extend(packer.take(item, from));
                    Ok(())
                });
            if let Err(error) = outcome {
                self.reject(&name, content, format!("{error:#}"), invocation).await?;
            }
            for parcel in parcels {
                parcel.submit(&self.services, invocation).await?;
            }
        }
        packer.finish().submit(&self.services, invocation).await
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

#[async_trait]
impl Handler for Loader {
    type Message = Message;
    const STAGE: Stage = Stage::Loader;

    async fn open(&self, Incoming { body, first_sent }: Incoming) -> Result<Message> {
        if wire::is_ours(&body) {
            return Ok(Message::Objects(vec![wire::decode(&body)?]));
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
        matches!(message, Message::Objects(_))
    }

    async fn handle(&self, messages: &[Message], invocation: &Invocation) -> Result<()> {
        for message in messages {
            let Message::Objects(objects) = message else { continue };
            for (position, object) in objects.iter().enumerate() {
                if position > 0 && invocation.is_late() {
                    self.services.post.send(Stage::Loader, object).await?;
                } else {
                    self.load_object(object, invocation).await?;
                }
            }
        }
        self.load_messages(messages, invocation).await
    }

    async fn salvage(&self, message: Message, cause: &str, invocation: &Invocation) -> Result<Vec<Message>> {
        let cause = format!("it made the loader panic: {cause}");
        match message {
            Message::Records(content, _) => self.reject("a message", &content, cause, invocation).await?,
            Message::Id(id, _) => self.reject("a message", id.as_bytes(), cause, invocation).await?,
            Message::Objects(_) => bail!(cause),
        }
        Ok(Vec::new())
    }
}
