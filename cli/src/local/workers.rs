//! The stages after the loader, run in this process over queues in memory.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use async_trait::async_trait;
use bytes::Bytes;
use fonds_batcher::Batcher;
use fonds_catalogue::{READER_CACHE_BYTES, SNAPSHOT_LIFETIME};
use fonds_common::environment::cores;
use fonds_common::messaging::{Messenger, QueueId};
use fonds_common::{
    Handler, Incoming, Invocation, Metrics, NO_DEADLINE, Services, Stage, catch_panic, handle_isolating,
};
use fonds_housekeeper::Housekeeper;
use fonds_index::Index;
use fonds_ingestor::Ingestor;
use fonds_matcher::Matcher;
use fonds_model::search::SearchSettings;
use fonds_relation_embedder::Embedder;
use fonds_state::{CompactionDepth, State};
use tokio::sync::{OwnedMutexGuard, mpsc, watch};
use tokio::task::JoinSet;

/// The matcher waits for this many parts, and takes twice as many if it is behind.
const MATCHER_BATCH: usize = 4;
/// Enough to keep the index busy while the embedder reads its next job.
const WAITING_BULKS: usize = 6;
const MATCHER_CACHE_BYTES: usize = 800 << 20;

type OneHousekeeper = Arc<tokio::sync::Mutex<Housekeeper>>;
type Inbox = Arc<tokio::sync::Mutex<mpsc::Receiver<Vec<Bytes>>>>;

#[derive(Default)]
struct Activity {
    batches: usize,
    failure: Option<String>,
}

/// The stages' queues, in memory. The ingestor's is short, so that a fast stage waits for a slow index.
pub struct MemoryMessenger {
    senders: BTreeMap<Stage, mpsc::Sender<Vec<Bytes>>>,
    inboxes: BTreeMap<Stage, Inbox>,
    /// The matcher's messages that wait for a full batch, or for `drain`.
    waiting: Mutex<Vec<Bytes>>,
    activity: watch::Sender<Activity>,
}

impl Default for MemoryMessenger {
    fn default() -> Self {
        let (mut senders, mut inboxes) = (BTreeMap::new(), BTreeMap::new());
        for stage in Stage::ALL {
            // A stage that sends to itself must never find its own queue full.
            let (sender, receiver) = mpsc::channel(if stage == Stage::Ingestor { WAITING_BULKS } else { 1 << 20 });
            senders.insert(stage, sender);
            inboxes.insert(stage, Arc::new(receiver.into()));
        }
        Self { senders, inboxes, waiting: Mutex::default(), activity: watch::Sender::default() }
    }
}

impl MemoryMessenger {
    async fn enqueue(&self, to: Stage, batch: Vec<Bytes>) -> Result<()> {
        self.activity.send_modify(|activity| activity.batches += 1);
        self.senders[&to].send(batch).await.context("the pipeline has stopped")
    }

    fn check(&self) -> Result<()> {
        self.activity.borrow().failure.clone().map_or(Ok(()), |failure| Err(anyhow!(failure)))
    }

    /// Gives the matcher the waiting messages as one batch, if there are `at_least` so many. Returns whether it did.
    async fn release(&self, at_least: usize) -> Result<bool> {
        let batch = {
            let mut waiting = self.waiting.lock().expect("no holder panics");
            if waiting.len() < at_least {
                return Ok(false);
            }
            std::mem::take(&mut *waiting)
        };
        self.enqueue(Stage::Matcher, batch).await.map(|()| true)
    }
}

#[async_trait]
impl Messenger for MemoryMessenger {
    async fn deliver(&self, QueueId(to, _): QueueId, messages: Vec<Bytes>) -> Result<()> {
        self.check()?;
        for message in messages {
            if to == Stage::Matcher {
                self.waiting.lock().expect("no holder panics").push(message);
                self.release(MATCHER_BATCH).await?;
            } else {
                self.enqueue(to, vec![message]).await?;
            }
        }
        Ok(())
    }

    /// Does nothing: one command writes at a time, so there is no other load to overtake.
    async fn prioritise(&self, _: &str) -> Result<()> {
        Ok(())
    }
}

/// The tasks that run the stages in this process. Dropping this stops them.
pub struct Workers {
    messenger: Arc<MemoryMessenger>,
    pub matcher: Arc<Matcher>,
    pub housekeeper: OneHousekeeper,
    _tasks: JoinSet<()>,
}

/// What each worker shares.
#[derive(Clone)]
struct WorkerContext {
    messenger: Arc<MemoryMessenger>,
    metrics: Arc<Metrics>,
}

/// Messages taken from a queue, with the lock on it. The next worker gets none until these are decoded, so a short
/// batch does not overtake a long one.
struct Taken {
    messages: Vec<Bytes>,
    turn: OwnedMutexGuard<mpsc::Receiver<Vec<Bytes>>>,
}

impl WorkerContext {
    /// Does a stage's work, on up to `most` batches at a time. After one failure nothing more is
    /// done: the outbox keeps it all for the next command.
    async fn serve<F: Future<Output = Result<()>>>(&self, stage: Stage, most: usize, work: impl Fn(Taken) -> F) {
        loop {
            let (mut turn, mut batches) = (self.messenger.inboxes[&stage].clone().lock_owned().await, Vec::new());
            let count = turn.recv_many(&mut batches, most).await;
            let taken = Taken { messages: batches.into_iter().flatten().collect(), turn };
            let outcome = if self.messenger.check().is_ok() {
                catch_panic(work(taken)).await.unwrap_or_else(|panic| Err(anyhow!(panic)))
            } else {
                Ok(())
            };
            self.messenger.activity.send_modify(|activity| {
                activity.batches -= count;
                activity.failure = activity.failure.take().or(outcome.err().map(|error| format!("{error:#}")));
            });
        }
    }

    async fn run<H: Handler>(&self, handler: &H, Taken { messages, turn }: Taken) -> Result<()> {
        let (started, invocation) = (std::time::Instant::now(), Invocation::new(NO_DEADLINE, self.metrics.clone()));
        let opening = messages.into_iter().map(|body| handler.open(Incoming { body, first_sent: 0 }));
        let messages = futures::future::try_join_all(opening).await?;
        drop(turn);
        handle_isolating(handler, messages, &invocation).await?;
        handler.write_trail(&invocation.trail).await;
        tracing::debug!(stage = %H::STAGE, seconds = started.elapsed().as_secs_f32(), "handled a batch");
        Ok(())
    }

    async fn work<H: Handler>(self, handler: Arc<H>) {
        let most = if H::STAGE == Stage::Matcher { 2 } else { 1 };
        self.serve(H::STAGE, most, |taken| self.run(&*handler, taken)).await;
    }

    /// Runs the housekeeper for compaction only. Its other tasks wait for the end of the command.
    async fn compact_on_request(self, housekeeper: OneHousekeeper) {
        let compact = |_| async { housekeeper.lock().await.compact(CompactionDepth::Recent).await };
        self.serve(Stage::Housekeeper, usize::MAX, compact).await;
    }
}

impl Workers {
    /// Starts every stage's workers. `services.messenger` must be `messenger`.
    pub fn start(
        messenger: Arc<MemoryMessenger>,
        services: &Services,
        state: &State,
        index: Arc<dyn Index>,
        matcher: fonds_matcher::Settings,
        search: &SearchSettings,
        metrics: Arc<Metrics>,
    ) -> Self {
        // Only one load runs at a time, so one that is open at a tick has been abandoned.
        let settings = fonds_matcher::Settings {
            stall: Duration::ZERO,
            cache_bytes: MATCHER_CACHE_BYTES,
            snapshot_lifetime: SNAPSHOT_LIFETIME,
            embedded: true,
            ..matcher
        };
        let compact_from = settings.compact_after;
        let matcher = Arc::new(Matcher::with_state(state.clone(), services.clone(), settings));
        let settings = fonds_housekeeper::Settings {
            snapshot_lifetime: SNAPSHOT_LIFETIME,
            compact_from,
            on_disk: true,
            ..Default::default()
        };
        let housekeeper = OneHousekeeper::new(Housekeeper::new(services.clone(), settings).into());
        let context = WorkerContext { messenger: messenger.clone(), metrics };

        let mut tasks = JoinSet::new();
        // The matcher has two workers: one works a commit out while the other makes the last durable.
        for _ in 0..2 {
            tasks.spawn(context.clone().work(matcher.clone()));
        }
        tasks.spawn(context.clone().compact_on_request(housekeeper.clone()));
        tasks.spawn(
            context.clone().work(Batcher::with_state(state.clone(), services.clone(), READER_CACHE_BYTES).into()),
        );
        for _ in 0..(cores() / 4).clamp(1, 3) {
            tasks.spawn(
                context.clone().work(Embedder::with_state(state.clone(), services.clone(), READER_CACHE_BYTES).into()),
            );
        }
        for _ in 0..2 {
            tasks.spawn(
                context
                    .clone()
                    .work(Ingestor::new(services.clone(), index.clone(), None).with_settings(search.clone()).into()),
            );
        }
        Self { messenger, matcher, housekeeper, _tasks: tasks }
    }

    /// Returns when nothing is left in any queue.
    pub async fn drain(&self) -> Result<()> {
        self.messenger.release(1).await?;
        loop {
            self.messenger.activity.subscribe().wait_for(|activity| activity.batches == 0).await?;
            self.messenger.check()?;
            if !self.messenger.release(1).await? {
                return Ok(());
            }
        }
    }
}
