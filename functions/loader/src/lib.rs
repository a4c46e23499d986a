//! The loader: reads records from objects and messages, validates and stamps them, and packs them for the matcher. It
//! rejects bad input here, so that none can hold up the matcher's FIFO queue.

mod fetcher;
mod notification;
mod object;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use async_trait::async_trait;
use bytes::Bytes;
use fonds_common::messaging::wire::{self, Unreadable};
use fonds_common::rejects::{self, NO_LOAD, Reject};
use fonds_common::store::Store;
use fonds_common::{EventBuffer, Handler, Incoming, Invocation, Metric, PART_RECORDS, Packer, Services, Stage};
use fonds_formats::{Item, Origin};
use fonds_intake::{InputFile, Intake, Options, Reading};
use fonds_model::{Micros, load_id};
use fonds_state::State;

use notification::Object;

pub use fetcher::Fetcher;

/// How many of a batch's small files are read straight away. The rest go to the loader's queue for files.
const SMALL_FILES_AT_ONCE: usize = 4;
/// A batch with more takedowns than this is part of a load, and they wait their turn.
const MOST_URGENT_MESSAGES: usize = 100;

/// Opens a bucket by name.
pub type Buckets = Arc<dyn Fn(&str) -> Store + Send + Sync>;

/// Where the loader finds its input, and how it reads and packs it.
pub struct Settings {
    pub readers: fonds_formats::Settings,
    /// The key prefix of input files. The folder that follows it in a key names the records' source.
    pub input_prefix: String,
    pub fetcher: Option<Fetcher>,
    /// The most records in one part.
    pub part_records: usize,
    /// Whether this pipeline is a shadow, whose input is another pipeline's journal. Only a shadow accepts journal
    /// parts, because they may lift blocks.
    pub is_shadow: bool,
    /// Whether a record or finding aid replaces whatever has its id, however unlike it that is.
    pub force_ids: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            readers: Default::default(),
            input_prefix: String::new(),
            fetcher: None,
            part_records: PART_RECORDS,
            is_shadow: false,
            force_ids: false,
        }
    }
}

/// What a message on one of the loader's queues asks it to load.
pub enum Message {
    /// The objects that an S3 notification says were created.
    Objects(Vec<Object>),
    /// An object that an earlier invocation has left for this one.
    Deferred(Object),
    /// Records in the message's own body, with the time when it was first sent.
    Records(Bytes, Micros),
    /// The id of a record to fetch, with the time when the message was first sent.
    Id(String, Micros),
}

/// The stage that turns uploaded files and queued messages into parts for the matcher.
pub struct Loader {
    services: Services,
    state: State,
    buckets: Buckets,
    settings: Arc<Settings>,
}

impl Loader {
    pub fn new(services: Services, buckets: Buckets, settings: Settings) -> Self {
        let state = State::new(services.store.clone(), services.clock.clone(), Duration::ZERO);
        Self { services, state, buckets, settings: Arc::new(settings) }
    }

    /// Makes the intake for one file or message, of which `skip` items have been sent already.
    fn intake(&self, skip: u64) -> Intake {
        Intake::new(
            self.state.clone(),
            self.services.store.clone(),
            Options { force: self.settings.force_ids, lead: 0, skip },
        )
    }

    /// Packs the records of many messages together. Takedowns get parts of their own, which can go ahead of the rest.
    async fn load_messages(&self, messages: &[Message], invocation: &Invocation) -> Result<()> {
        let ids: Vec<String> = messages
            .iter()
            .filter_map(|message| if let Message::Id(id, _) = message { Some(id.clone()) } else { None })
            .collect();
        let fetched = match &self.settings.fetcher {
            Some(fetcher) if !ids.is_empty() => fetcher.fetch(ids).await?,
            _ => Default::default(),
        };
        let mut read = Vec::new();
        for message in messages {
            let (name, content, time) = match message {
                Message::Objects(_) | Message::Deferred(_) => continue,
                Message::Records(content, time) => ("a message".to_owned(), Some(content), *time),
                Message::Id(id, time) => (format!("the record notified as {id}"), fetched.get(id), *time),
            };
            let Some(content) = content else {
                self.reject(&name, &[], "no record with this id was found in FONDS_FETCH_FROM".to_owned(), invocation)
                    .await?;
                continue;
            };
            let mut items = Vec::new();
            let outcome = fonds_formats::read(
                &content[..],
                Origin { name: &name, source: None },
                &self.settings.readers,
                &mut |item| {
                    items.push(item);
                    Ok(())
                },
            );
            if let Err(error) = outcome {
                self.reject(&name, content, format!("{error:#}"), invocation).await?;
            }
            // The message is numbered by a hash of its content, since a redriven message has a new id.
            read.push((name, xxhash_rust::xxh3::xxh3_64(content), time, items));
        }
        let (mut takedowns, mut others): (Vec<_>, Vec<_>) =
            read.into_iter().partition(|(.., items)| only_takes_down(items));
        if takedowns.len() > MOST_URGENT_MESSAGES {
            others.append(&mut takedowns);
        }
        for (messages, urgent) in [(takedowns, true), (others, false)] {
            let load = load_id(self.services.clock.now(), fastrand::u64(..));
            let mut packer = Packer::unnumbered(load, self.settings.part_records, urgent);
            for (name, number, time, items) in messages {
                let (file, mut intake) = (Arc::new(InputFile { name, number, time }), self.intake(0));
                for reading in items.into_iter().map(Reading::Item).chain([Reading::End(None)]) {
                    intake.push(&file, reading)?;
                }
                while let Some(packed) = intake.next_part(&mut packer).await? {
                    packed.submit(&self.services, invocation).await?;
                }
            }
            packer.finish().submit(&self.services, invocation).await?;
        }
        Ok(())
    }

    async fn reject(&self, name: &str, content: &[u8], cause: String, invocation: &Invocation) -> Result<()> {
        let text = String::from_utf8_lossy(content).into_owned();
        invocation.metrics.add(Metric::Rejected, 1);
        rejects::keep(&self.services.store, NO_LOAD, &[Reject { text, ..Reject::of_file(name, cause) }]).await
    }
}

/// Whether a message has deletions and suppressions, and no other record.
fn only_takes_down(items: &[Item]) -> bool {
    let status = |item: &Item| match item {
        Item::Record { record, .. } => Some(record.head.status),
        Item::Invalid { text, .. } => fonds_model::native::status_of(text),
        Item::Bad { .. } | Item::WholeSet(_) => None,
    };
    let mut statuses = items.iter().filter_map(status).peekable();
    statuses.peek().is_some() && statuses.all(|status| status.is_takedown())
}

#[async_trait]
impl Handler for Loader {
    type Message = Message;
    const STAGE: Stage = Stage::Loader;

    async fn open(&self, Incoming { body, first_sent }: Incoming) -> Result<Message> {
        if wire::is_ours(&body) {
            return Ok(Message::Deferred(wire::decode(&body)?));
        }
        if let Some(objects) = notification::created_objects(&body) {
            return Ok(Message::Objects(objects));
        }
        match (fonds_formats::notified_id(&String::from_utf8_lossy(&body)), &self.settings.fetcher) {
            (Some(id), Some(_)) => Ok(Message::Id(id, first_sent)),
            (Some(_), None) => {
                bail!(Unreadable::because("it is not a record; to fetch records by id, set FONDS_FETCH_FROM"))
            }
            (None, _) => Ok(Message::Records(body, first_sent)),
        }
    }

    fn runs_alone(&self, message: &Message) -> bool {
        matches!(message, Message::Deferred(_))
    }

    async fn handle(&self, messages: &[Message], invocation: &Invocation) -> Result<()> {
        self.load_messages(messages, invocation).await?;
        let (mut now, mut later) = (Vec::new(), Vec::new());
        for message in messages {
            match message {
                Message::Deferred(object) => now.push(object),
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
            self.defer(later).await?;
        }
        for object in now {
            match self.load_object(object, invocation).await {
                // The file is tried again on the queue for files, so that it does not hold up the rest of its batch.
                Err(_) if object.size.is_some() => self.defer([object]).await?,
                outcome => outcome?,
            }
        }
        Ok(())
    }

    async fn write_trail(&self, events: &EventBuffer) {
        fonds_trail::write(&self.services.store, events).await
    }

    async fn salvage(&self, message: Message, cause: &str, invocation: &Invocation) -> Result<Vec<Message>> {
        let cause = format!("it made the loader panic: {cause}");
        match message {
            Message::Records(content, _) => self.reject("a message", &content, cause, invocation).await?,
            Message::Id(id, _) => self.reject("a message", id.as_bytes(), cause, invocation).await?,
            Message::Objects(_) | Message::Deferred(_) => bail!(cause),
        }
        Ok(Vec::new())
    }
}
