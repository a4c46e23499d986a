//! The stages after the loader, run in this process over queues in memory.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use async_trait::async_trait;
use bytes::Bytes;
use fonds_batcher::Batcher;
use fonds_housekeeper::Housekeeper;
use fonds_ingestor::Ingestor;
use fonds_matcher::Matcher;
use fonds_relation_embedder::Embedder;
use fonds_shared::Services;
use fonds_shared::index::Index;
use fonds_shared::messaging::{Post, QueueId};
use fonds_shared::metrics::Metrics;
use fonds_shared::stage::{Handler, Incoming, Invocation, Stage, catch_panic, handle_isolating};
use fonds_shared::state::{Depth, State};
use fonds_shared::store::Store;
use tokio::sync::{OwnedMutexGuard, mpsc, watch};
use tokio::task::JoinSet;

/// No deadline applies here.
pub const UNHURRIED: Duration = Duration::from_secs(365 * 86_400);
/// Long enough for a reader in another process to finish.
pub const SNAPSHOT_LIFETIME: Duration = Duration::from_secs(900);
/// The matcher waits for this many parts, and takes twice as many if it is behind.
const MATCHER_BATCH: usize = 4;
/// Enough to keep the index busy while the embedder reads its next job.
const WAITING_BULKS: usize = 6;
const MATCHER_CACHE_BYTES: usize = 800 << 20;
pub const READER_CACHE_BYTES: usize = 360 << 20;

type OneHousekeeper = Arc<tokio::sync::Mutex<Housekeeper>>;
type Inbox = Arc<tokio::sync::Mutex<mpsc::Receiver<Vec<Bytes>>>>;

#[derive(Default)]
struct Activity {
    batches: usize,
    failure: Option<String>,
}

/// The queues. They are short, so a fast stage waits for a slow one.
pub struct MemoryPost {
    senders: BTreeMap<Stage, mpsc::Sender<Vec<Bytes>>>,
    inboxes: BTreeMap<Stage, Inbox>,
    /// The matcher's messages that wait for a full batch, or for `drain`.
    waiting: Mutex<Vec<Bytes>>,
    activity: watch::Sender<Activity>,
}

impl Default for MemoryPost {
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

impl MemoryPost {
    async fn enqueue(&self, to: Stage, batch: Vec<Bytes>) -> Result<()> {
        self.activity.send_modify(|activity| activity.batches += 1);
        self.senders[&to].send(batch).await.context("the pipeline has stopped")
    }

    fn check(&self) -> Result<()> {
        self.activity.borrow().failure.clone().map_or(Ok(()), |failure| Err(anyhow!(failure)))
    }

    /// Gives the matcher what waits, if there is enough. Returns whether there was.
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
impl Post for MemoryPost {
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

    /// One command writes at a time, so there is no other load to pass.
    async fn hurry(&self, _: &str) -> Result<()> {
        Ok(())
    }
}

pub struct Workers {
    post: Arc<MemoryPost>,
    pub matcher: Arc<Matcher>,
    pub housekeeper: OneHousekeeper,
    _tasks: JoinSet<()>,
}

/// What each worker shares.
#[derive(Clone)]
struct Crew {
    post: Arc<MemoryPost>,
    store: Store,
    metrics: Arc<Metrics>,
}

/// Messages off a queue. The next worker gets none until these are decoded, so a short batch does not
/// overtake a long one.
struct Taken {
    messages: Vec<Bytes>,
    turn: OwnedMutexGuard<mpsc::Receiver<Vec<Bytes>>>,
}

impl Crew {
    /// Does a stage's work, on up to `most` batches at a time. After one failure nothing more is
    /// done: the outbox keeps it all for the next command.
    async fn serve<F: Future<Output = Result<()>>>(&self, stage: Stage, most: usize, work: impl Fn(Taken) -> F) {
        loop {
            let (mut turn, mut batches) = (self.post.inboxes[&stage].clone().lock_owned().await, Vec::new());
            let count = turn.recv_many(&mut batches, most).await;
            let taken = Taken { messages: batches.into_iter().flatten().collect(), turn };
            let outcome = if self.post.check().is_ok() {
                catch_panic(work(taken)).await.unwrap_or_else(|panic| Err(anyhow!(panic)))
            } else {
                Ok(())
            };
            self.post.activity.send_modify(|activity| {
                activity.batches -= count;
                activity.failure = activity.failure.take().or(outcome.err().map(|error| format!("{error:#}")));
            });
        }
    }

    async fn run<H: Handler>(&self, handler: &H, Taken { messages, turn }: Taken) -> Result<()> {
        let (started, invocation) = (std::time::Instant::now(), Invocation::new(UNHURRIED, self.metrics.clone()));
        let opening = messages.into_iter().map(|body| handler.open(Incoming { body, first_sent: 0 }));
        let messages = futures::future::try_join_all(opening).await?;
        drop(turn);
        handle_isolating(handler, messages, &invocation).await?;
        invocation.trail.write(&self.store).await;
        tracing::debug!(stage = %H::STAGE, seconds = started.elapsed().as_secs_f32(), "handled a batch");
        Ok(())
    }

    async fn work<H: Handler>(self, handler: Arc<H>) {
        let most = if H::STAGE == Stage::Matcher { 2 } else { 1 };
        self.serve(H::STAGE, most, |taken| self.run(&*handler, taken)).await;
    }

    /// It only compacts: its other chores wait for the end of the command.
    async fn keep_house(self, housekeeper: OneHousekeeper) {
        let compact = |_| async { housekeeper.lock().await.compact(Depth::Recent).await };
        self.serve(Stage::Housekeeper, usize::MAX, compact).await;
    }
}

impl Workers {
    /// `services.post` must be `post`.
    pub fn start(
        post: Arc<MemoryPost>,
        services: &Services,
        state: &State,
        index: Arc<dyn Index>,
        matcher: fonds_matcher::Settings,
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
        let matcher = Arc::new(Matcher::over(state.clone(), services.clone(), settings));
        let settings = fonds_housekeeper::Settings {
            snapshot_lifetime: SNAPSHOT_LIFETIME,
            compact_from,
            on_disk: true,
            ..Default::default()
        };
        let housekeeper = OneHousekeeper::new(Housekeeper::new(services.clone(), settings).into());
        let crew = Crew { post: post.clone(), store: services.store.clone(), metrics };

        let mut tasks = JoinSet::new();
        // One works a commit out while the other makes the last durable.
        for _ in 0..2 {
            tasks.spawn(crew.clone().work(matcher.clone()));
        }
        tasks.spawn(crew.clone().keep_house(housekeeper.clone()));
        tasks.spawn(crew.clone().work(Batcher::over(state.clone(), services.clone(), READER_CACHE_BYTES).into()));
        for _ in 0..(crate::cores() / 4).clamp(1, 3) {
            tasks.spawn(crew.clone().work(Embedder::over(state.clone(), services.clone(), READER_CACHE_BYTES).into()));
        }
        for _ in 0..2 {
            tasks.spawn(crew.clone().work(Ingestor::new(services.clone(), index.clone(), None).into()));
        }
        Self { post, matcher, housekeeper, _tasks: tasks }
    }

    /// Returns when nothing is left in any queue.
    pub async fn drain(&self) -> Result<()> {
        self.post.release(1).await?;
        loop {
            self.post.activity.subscribe().wait_for(|activity| activity.batches == 0).await?;
            self.post.check()?;
            if !self.post.release(1).await? {
                return Ok(());
            }
        }
    }
}
