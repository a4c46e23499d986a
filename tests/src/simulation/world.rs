//! The real handlers, run as Lambda would run them, and as it does on a bad day.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::Duration;

use anyhow::{Result, ensure};
use fonds_common::messaging::QueueId;
use fonds_common::outbox_mark::mark_handed_on;
use fonds_common::{Handler, Invocation, Services, Stage};
use fonds_model::MergeConfig;
use fonds_state::State;
use object_store::memory::InMemory;
use tokio::time::{Instant, sleep, sleep_until};

use super::cloud::{Cloud, TokioClock};
use super::faults::{Faults, FaultyIndex, Life};
use super::overlapping::Overlapping;
use crate::memory_index::MemoryIndex;

const TIMEOUT: Duration = Duration::from_secs(60);
const VISIBILITY: Duration = Duration::from_secs(90);
/// Shorter than a reader keeps its snapshot, so that snapshots expire under readers.
pub const SNAPSHOT_LIFETIME: Duration = Duration::from_secs(100);

/// Takes away one of the things that the promise rests on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sabotage {
    /// A matcher takes all earlier commits to have been handed on.
    NoOutbox,
    /// The index keeps whatever lands last.
    NoExternalVersion,
    /// The matcher's messages are acknowledged as soon as it starts to write.
    NoWaitForDurability,
}

#[derive(Clone)]
pub struct World {
    pub cloud: Cloud,
    pub faults: Faults,
    pub index: Arc<MemoryIndex>,
    /// What a matcher that starts now is configured with.
    pub config: Arc<Mutex<MergeConfig>>,
    sabotage: Option<Sabotage>,
}

/// Drops `work` at its `polls`th await, of those at which `counts` holds.
pub async fn killed_after<T>(mut polls: usize, counts: impl Fn() -> bool, work: impl Future<Output = T>) -> Option<T> {
    let mut work = std::pin::pin!(work);
    std::future::poll_fn(|context| match work.as_mut().poll(context) {
        Poll::Pending if !counts() => Poll::Pending,
        Poll::Pending if polls == 0 => Poll::Ready(None),
        poll => {
            polls = polls.saturating_sub(1);
            poll.map(Some)
        }
    })
    .await
}

impl World {
    /// Needs a runtime whose clock is paused.
    pub fn new(faults: Faults, sabotage: Option<Sabotage>) -> Self {
        let cloud = Cloud::new(Arc::new(InMemory::new()), Arc::new(TokioClock(Instant::now())));
        let index = Arc::new(MemoryIndex::default());
        index.contents().ignores_versions = sabotage == Some(Sabotage::NoExternalVersion);
        Self { cloud, faults, index, config: Arc::default(), sabotage }
    }

    /// Services on which nothing goes wrong.
    pub fn calm(&self) -> Services {
        self.cloud.services(&Life::new(Faults::new(0, 0.0)))
    }

    /// The state, read without faults.
    pub fn state(&self) -> State {
        let services = self.calm();
        State::new(services.store, services.clock, Duration::from_secs(3600))
    }

    pub fn loader(services: Services, part_records: usize) -> fonds_loader::Loader {
        let store = services.store.clone();
        fonds_loader::Loader::new(
            services,
            Arc::new(move |_| store.clone()),
            fonds_loader::Settings { part_records, ..Default::default() },
        )
    }

    pub fn matcher(&self, services: Services, cache_bytes: usize) -> fonds_matcher::Matcher {
        let config = Some(self.config.lock().unwrap().clone());
        let settings = fonds_matcher::Settings {
            config,
            cache_bytes,
            snapshot_lifetime: SNAPSHOT_LIFETIME,
            stall: Duration::from_secs(120),
            compact_after: 6,
            records_between_looks: [3, 20_000][self.faults.below(2)],
            ..Default::default()
        };
        fonds_matcher::Matcher::new(services, settings)
    }

    pub fn ingestor(&self, services: Services, life: &Life) -> fonds_ingestor::Ingestor {
        fonds_ingestor::Ingestor::new(
            services,
            Arc::new(FaultyIndex { index: self.index.clone(), life: life.clone() }),
            None,
        )
    }

    /// Starts every stage but those named.
    pub fn start(&self, except: &[Stage]) {
        // Without a cache every row is fetched by itself, which is another path through the code.
        let cache_bytes = [0, 1 << 20][self.faults.below(2)];
        let (part_records, erasure_days) = (1 + self.faults.below(6), [0, 7][self.faults.below(2)]);
        let overlapping = self.faults.below(3) == 1;
        let log =
            fonds_housekeeper::Settings { snapshot_lifetime: SNAPSHOT_LIFETIME, erasure_days, ..Default::default() };
        for stage in Stage::ALL.into_iter().filter(|stage| !except.contains(stage)) {
            let log = log.clone();
            match stage {
                Stage::Loader => self.run(move |_, services, _| Self::loader(services, part_records)),
                Stage::Matcher if overlapping => {
                    self.run(move |world, services, _| Overlapping(world.matcher(services, cache_bytes)))
                }
                Stage::Matcher => self.run(move |world, services, _| world.matcher(services, cache_bytes)),
                Stage::Batcher => self.run(move |_, services, _| fonds_batcher::Batcher::new(services, cache_bytes)),
                Stage::RelationEmbedder => {
                    self.run(move |_, services, _| fonds_relation_embedder::Embedder::new(services, cache_bytes))
                }
                Stage::Ingestor => self.run(|world, services, life| world.ingestor(services, life)),
                Stage::Housekeeper => {
                    self.run(move |_, services, _| fonds_housekeeper::Housekeeper::new(services, log.clone()))
                }
            }
        }
    }

    /// Runs a stage, two functions at a time on each of its queues.
    pub fn run<H: Handler + 'static>(
        &self,
        build: impl Fn(&World, Services, &Life) -> H + Clone + Send + Sync + 'static,
    ) {
        for id in QueueId::all().filter(|id| id.0 == H::STAGE).flat_map(|id| [id; 2]) {
            tokio::spawn(self.clone().poll(id, build.clone()));
        }
    }

    async fn poll<H: Handler>(self, id: QueueId, build: impl Fn(&World, Services, &Life) -> H) {
        let (faults, queue) = (&self.faults, self.cloud.queue(id));
        let mut warm = None;
        loop {
            let arrived = queue.arrived.notified();
            let due = queue.next_due().unwrap_or_else(|| Instant::now() + Duration::from_secs(86_400));
            tokio::select! {
                biased;
                () = sleep_until(due) => {}
                () = arrived => continue,
            }
            sleep(faults.up_to(1500)).await;
            let overdue = faults.strikes("a function wakes beside its successor", 4.0);
            let Some(event) =
                queue.receive(1 + faults.below(10), if overdue { faults.up_to(1000) } else { VISIBILITY })
            else {
                continue;
            };

            let config = self.config.lock().unwrap().clone();
            let no_outbox = H::STAGE == Stage::Matcher && self.sabotage == Some(Sabotage::NoOutbox);
            let (life, function, _) =
                warm.take().filter(|(_, _, known)| *known == config && !no_outbox).unwrap_or_else(|| {
                    let life = Life::new(faults.clone());
                    (life.clone(), self.cloud.function(&life, |services| build(&self, services, &life)), config.clone())
                });
            if no_outbox && let Ok(Some(snapshot)) = self.state().snapshot().await {
                mark_handed_on(&self.calm().store, snapshot.meta.number).await.unwrap();
            }
            life.committing.store(false, Relaxed);
            life.freeze.lock().unwrap().0 = overdue.then(|| faults.below(20));
            let allowed = if faults.strikes("a function has little time", 4.0) { faults.up_to(1000) } else { TIMEOUT };
            // Few awaits lie between a commit and its handing on, so chance alone seldom finds them.
            let in_a_commit = H::STAGE == Stage::Matcher && faults.strikes("the matcher is killed as it commits", 4.0);
            let counts = || !in_a_commit || life.committing.load(Relaxed);
            let polls = if in_a_commit {
                faults.below(4)
            } else if faults.strikes("a function is killed", 6.0) {
                faults.below([10, 40, 100][faults.below(3)])
            } else {
                usize::MAX
            };
            let started = Instant::now();
            let response =
                killed_after(polls, counts, function.run(event.clone(), &Invocation::new(allowed, Arc::default())))
                    .await;
            assert!(started.elapsed() <= allowed + Duration::from_millis(1), "the {} ran into its timeout", H::STAGE);

            if H::STAGE == Stage::Matcher
                && self.sabotage == Some(Sabotage::NoWaitForDurability)
                && life.committing.load(Relaxed)
            {
                let committed = self.state().snapshot().await.ok().flatten().map(|snapshot| snapshot.meta.number);
                let began = fonds_common::Clock::now(&*self.cloud.clock) - started.elapsed().as_micros() as i64;
                if committed < Some(began as u64) {
                    queue.settle(&event, &Default::default());
                }
            }
            match response {
                Some(response) => {
                    if !faults.strikes("an acknowledgement is lost", 3.0) {
                        queue.settle(&event, &response);
                    }
                    warm = Some((life, function, config));
                }
                None => life.dead.store(true, Relaxed),
            }
        }
    }

    /// Waits until every queue is empty. A message can be unlucky many times over, so after two hours the
    /// faults stop until then.
    pub async fn quiet(&self) -> Result<()> {
        let (started, rate) = (Instant::now(), self.faults.weather().rate);
        while !self.cloud.is_quiet() {
            let stuck: Vec<_> =
                self.cloud.queues.iter().filter(|(_, queue)| !queue.is_empty()).map(|(id, _)| id.to_string()).collect();
            ensure!(started.elapsed().as_secs() < 4 * 3600, "after four hours, messages still wait at {stuck:?}");
            if started.elapsed().as_secs() > 2 * 3600 {
                self.faults.weather().rate = 0.0;
            }
            sleep(Duration::from_secs(5)).await;
        }
        self.faults.weather().rate = rate;
        Ok(())
    }

    pub fn dead_letters(&self) -> usize {
        self.cloud.queues.values().map(|queue| queue.messages().dead.len()).sum()
    }
}
