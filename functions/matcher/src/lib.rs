//! The matcher: the only writer of the state.
//!
//! It applies a batch of messages as one atomic, numbered commit, which also lists the documents that have changed. It
//! sends that list to the batcher once the commit is durable, and deletes it only after it has been sent.

mod commit;
mod outbox;
mod round;
mod sweep;
mod tables;

use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use async_trait::async_trait;
use fonds_common::messaging::{Part, Request, urgent, wire};
use fonds_common::outbox_mark::{ensure_not_behind, handed_on, mark_handed_on};
use fonds_common::rejects::{self, Reject};
use fonds_common::store::{self, Store};
use fonds_common::{EventBuffer, Handler, Incoming, Invocation, Metric, Services, Stage};
use fonds_model::MergeConfig;
use fonds_state::{Meta, State, Writer};
use tokio::sync::Mutex;

use commit::{Commit, Output};
use tables::Tables;

/// The percentage of its function's memory that the matcher may use to cache the state.
pub const CACHE_PERCENT: usize = 35;

/// The matcher's merge rules, limits and timings.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The merge rules to apply. With `None`, those already in the state are kept.
    pub config: Option<MergeConfig>,
    pub cache_bytes: usize,
    pub snapshot_lifetime: Duration,
    /// If a load gets no new part for this long, the changes that it has made so far are released.
    pub stall: Duration,
    /// The housekeeper is woken when this many commits await compaction, or half as many during a load.
    pub compact_after: usize,
    /// The matcher looks for waiting takedowns each time that it has worked through this many records.
    pub records_between_looks: usize,
    /// Whether the matcher shares a process with the later stages. The queues are then not durable, so their owner
    /// calls `settle` once they have drained. The matcher also empties its cache between loads, to leave the memory to
    /// those stages.
    pub embedded: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            config: None,
            cache_bytes: 1200 << 20,
            snapshot_lifetime: Duration::from_secs(3600),
            stall: Duration::from_secs(900),
            compact_after: 16,
            records_between_looks: 20_000,
            embedded: false,
        }
    }
}

/// A `Request` to the matcher, with its part read from the journal.
pub enum Message {
    Part(Box<Part>),
    /// Some of a part's records, split off after a panic. They do not count as the part having arrived.
    Fragment(Box<Part>),
    Tick,
}

impl Message {
    fn part(&self) -> Option<&Part> {
        match self {
            Self::Part(part) | Self::Fragment(part) => Some(part),
            Self::Tick => None,
        }
    }
}

/// How far one commit has got through a batch.
struct Committed {
    /// How many of the batch's messages it applied.
    messages: usize,
    /// Whether the next sweep in the queue is a takedown's.
    urgent_sweep: bool,
}

/// The cached state, as the last commit left it. It is valid only while no other writer has committed.
struct CachedState {
    number: u64,
    tables: Tables,
    /// The writer, which lives while that commit is being made durable. The next commit may then be worked out on top
    /// of it.
    writer: Weak<Writer>,
}

/// How far commits have got. A commit holds the lock on this from just before its write until it ends.
#[derive(Default)]
struct Progress {
    /// The last commit that this process knows to be durable.
    durable: u64,
    /// The last commit whose changes are on the batcher's queue.
    handed_on: u64,
    /// The last commit whose changes would survive this process's death, and so may leave the outbox.
    settled: u64,
}

impl Progress {
    fn resume_from(&mut self, mark: u64) {
        (self.handed_on, self.settled) = (mark, mark);
    }

    async fn settle(&mut self, store: &Store) -> Result<()> {
        if self.settled < self.handed_on {
            mark_handed_on(store, self.handed_on).await?;
            self.settled = self.handed_on;
        }
        Ok(())
    }
}

/// What a commit starts from.
struct Opened {
    writer: Arc<Writer>,
    stored: Meta,
    tables: Tables,
}

/// The stage that applies parts to the state, and tells the batcher which documents have changed.
pub struct Matcher {
    services: Services,
    settings: Settings,
    state: State,
    /// This is always locked before `progress`.
    memory: Mutex<Option<CachedState>>,
    progress: Mutex<Progress>,
}

impl Matcher {
    pub fn new(services: Services, settings: Settings) -> Self {
        let state = State::new(services.store.clone(), services.clock.clone(), settings.snapshot_lifetime);
        Self::with_state(state, services, settings)
    }

    /// Makes a matcher that writes to a `State` which the caller already has.
    pub fn with_state(state: State, services: Services, settings: Settings) -> Self {
        Self { services, settings, state, memory: Mutex::default(), progress: Mutex::default() }
    }

    /// Records that every change handed on so far is in the index, so that the outbox may forget it.
    pub async fn settle(&self) -> Result<()> {
        self.progress.lock().await.settle(&self.services.store).await
    }

    async fn wake(&self, stage: Stage) -> Result<()> {
        self.services.messenger.send(stage, &Request::Tick).await
    }

    /// Opens the state once it has room for a commit. If commits have outrun compaction, this wakes the housekeeper. A
    /// Lambda function then fails, so that its batch is retried, while an embedded matcher waits.
    async fn open_with_room(&self, mut remembered: Option<CachedState>, urgent: bool) -> Result<Opened> {
        loop {
            let opened = self.open_state(remembered).await?;
            if !opened.writer.is_full(urgent) {
                return Ok(opened);
            }
            self.wake(Stage::Housekeeper).await?;
            ensure!(
                self.settings.embedded,
                "the state must be compacted before it takes more; the housekeeper has been woken"
            );
            remembered = Some(CachedState { number: opened.stored.number, tables: opened.tables, writer: Weak::new() });
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }

    /// Shares the writer of a commit that is under way, or else opens a new writer. The cache is kept if it is still
    /// valid.
    async fn open_state(&self, mut remembered: Option<CachedState>) -> Result<Opened> {
        if let Some(writer) = remembered.as_ref().and_then(|memory| memory.writer.upgrade())
            && let Some(CachedState { tables, .. }) = remembered.take()
        {
            return Ok(Opened { stored: writer.rows.meta().await?.unwrap_or_default(), writer, tables });
        }
        let store = &self.services.store;
        let mut progress = self.progress.lock().await;
        remembered.take_if(|memory| memory.number != progress.durable);
        if remembered.is_none() {
            progress.resume_from(handed_on(store).await?);
        }
        let writer = self.state.writer().await?;
        let stored = writer.rows.meta().await?.unwrap_or_default();
        ensure_not_behind(stored.number, progress.handed_on)?;
        progress.durable = stored.number;
        // Another writer may have committed, and handed on more, since this one last did.
        if remembered.take_if(|memory| memory.number != stored.number).is_some() {
            progress.resume_from(handed_on(store).await?.min(stored.number));
        }
        let tables = remembered.map_or_else(|| Tables::new(&stored, self.settings.cache_bytes), |memory| memory.tables);
        Ok(Opened { writer: writer.into(), stored, tables })
    }

    /// Fetches the takedowns that wait in the queue behind other work. An embedded matcher has no such queue.
    async fn takedowns(&self) -> Vec<Message> {
        let taken = if self.settings.embedded { Ok(Vec::new()) } else { urgent::take(&self.services.store).await };
        let parts = taken.inspect_err(
            |error| tracing::warn!(%error, "cannot prioritise takedowns; they will be applied in queue order"),
        );
        parts.into_iter().flatten().map(|part| Message::Part(part.into())).collect()
    }

    /// Makes one commit of all the messages, unless a takedown cuts it short or needs a sweep.
    async fn commit_all(&self, mut messages: &[Message], invocation: &Invocation) -> Result<()> {
        loop {
            let urgent = messages.iter().all(|message| message.part().is_some_and(|part| part.urgent));
            let mut committed = self.commit(messages, urgent, invocation).await?;
            messages = &messages[committed.messages..];
            while committed.urgent_sweep && !invocation.is_late() {
                committed = self.commit(&[Message::Tick], true, invocation).await?;
            }
            if messages.is_empty() {
                return Ok(());
            }
        }
    }

    /// Applies messages a few at a time, and stops early to commit any takedown that has come meanwhile.
    /// Returns how many of them it has applied.
    async fn work_out(&self, commit: &mut Commit<'_>, messages: &[Message]) -> Result<usize> {
        let ticked = messages.iter().any(|message| matches!(message, Message::Tick));
        commit.prepare(ticked, &self.settings).await?;
        let (mut taken, mut is_long) = (0, ticked);
        while taken < messages.len() {
            let mut records = 0;
            let is_room = |message: &&Message| {
                let is_room = self.settings.embedded || records < self.settings.records_between_looks;
                records += message.part().map_or(0, |part| part.records.len());
                is_room
            };
            let count = messages[taken..].iter().take_while(is_room).count();
            commit.apply(&messages[taken..taken + count]).await?;
            taken += count;
            is_long |= records >= self.settings.records_between_looks;
            let takedowns = if is_long { self.takedowns().await } else { Vec::new() };
            if !takedowns.is_empty() {
                commit.apply(&takedowns).await?;
                break;
            }
        }
        if ticked {
            commit.look_over_loads(&self.settings).await?;
        }
        Ok(taken)
    }

    /// Makes one commit, and sends the changes that it releases to the batcher.
    async fn commit(&self, messages: &[Message], urgent: bool, invocation: &Invocation) -> Result<Committed> {
        let mut memory = self.memory.lock().await;
        // The cache is put back only after the write, since a failed commit leaves edits in it that never happened.
        let Opened { writer, stored, mut tables } = self.open_with_room(memory.take(), urgent).await?;
        let mut commit = Commit::begin(&writer.rows, &mut tables, stored, self.services.clock.now());
        let taken = self.work_out(&mut commit, messages).await?;

        let mut progress = self.progress.lock().await;
        let (batch, meta, Output { held, rejects, report }) = commit.finish(progress.settled);
        // Rejects are stored before the commit, since a retry would skip a part that is already committed.
        for (load, rejects) in &rejects {
            rejects::keep(&self.services.store, load, rejects).await?;
        }
        let committed = batch.is_some();
        if let Some(batch) = batch {
            writer.write(batch).await?;
        }
        if self.settings.embedded && meta.open_loads.is_empty() {
            tables = Tables::new(&meta, self.settings.cache_bytes);
        }
        *memory = Some(CachedState { number: meta.number, tables, writer: Arc::downgrade(&writer) });
        drop(memory);

        let due = meta.outbox.iter().any(|entry| entry.commit > progress.handed_on);
        // A snapshot may be needed though nothing was written: an earlier writer may have died between its write and
        // its snapshot.
        if due || progress.durable != meta.number {
            writer.make_snapshot().await?;
        }
        progress.durable = meta.number;
        report.publish(invocation, self.services.clock.now(), meta.number);
        if due {
            outbox::hand_on(&self.services, &writer.rows, &meta, progress.handed_on, held).await?;
            progress.handed_on = meta.number;
        }
        if !self.settings.embedded {
            progress.settle(&self.services.store).await?;
        }
        if !meta.sweeps.is_empty() {
            self.wake(Stage::Matcher).await?;
        }
        // During a load compaction is worth more, since every document is about to be read.
        let threshold = self.settings.compact_after / if meta.open_loads.is_empty() { 1 } else { 2 };
        if committed && writer.uncompacted().is_multiple_of(threshold) {
            self.wake(Stage::Housekeeper).await?;
        }
        Ok(Committed { messages: taken, urgent_sweep: meta.sweeps.front().is_some_and(|sweep| sweep.urgent) })
    }
}

#[async_trait]
impl Handler for Matcher {
    type Message = Message;
    const STAGE: Stage = Stage::Matcher;

    async fn open(&self, incoming: Incoming) -> Result<Message> {
        Ok(match wire::decode(&incoming.body)? {
            Request::Part(key) => {
                Message::Part(wire::decode::<Part>(&store::read(&self.services.store, &key).await?)?.into())
            }
            Request::Tick => Message::Tick,
        })
    }

    async fn do_urgent_work(&self, invocation: &Invocation) -> Result<()> {
        let takedowns = self.takedowns().await;
        if takedowns.is_empty() { Ok(()) } else { self.commit_all(&takedowns, invocation).await }
    }

    /// Two calls may overlap: one works its commit out while the other's is made durable.
    async fn handle(&self, messages: &[Message], invocation: &Invocation) -> Result<()> {
        self.commit_all(messages, invocation).await
    }

    async fn write_trail(&self, events: &EventBuffer) {
        fonds_trail::write(&self.services.store, events).await
    }

    async fn salvage(&self, message: Message, cause: &str, invocation: &Invocation) -> Result<Vec<Message>> {
        let (mut part, rebuild): (_, fn(_) -> _) = match message {
            Message::Part(part) if !part.records.is_empty() => (part, Message::Part),
            Message::Fragment(part) if !part.records.is_empty() => (part, Message::Fragment),
            _ => bail!("the matcher panicked, and no record is to blame: {cause}"),
        };
        let earlier: Vec<_> = part.records.drain(..part.records.len().div_ceil(2)).collect();
        if let ([record], []) = (&earlier[..], &part.records[..]) {
            let reject = Reject::of_record(record, None, format!("it made the matcher panic: {cause}"));
            rejects::keep(&self.services.store, &part.load, &[reject]).await?;
            invocation.metrics.add(Metric::Rejected, 1);
            return Ok(vec![rebuild(part)]);
        }
        let (load, sequence, from_loader) = (part.load.clone(), part.sequence, part.from_loader);
        let fragment = Part { load, sequence, records: earlier, from_loader, ..Part::default() };
        Ok(vec![Message::Fragment(fragment.into()), rebuild(part)])
    }
}
