//! What can go wrong with a request.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use fonds_index::{Hit, Hits, Index, Query, Schema, Written};
use fonds_model::search::SearchSettings;
use fonds_model::{BuiltDocument, Generation};
use futures::FutureExt;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use tokio::time::{Instant, sleep, sleep_until};

use super::queue::Mischief;
use crate::intercept::{Hook, Request, Service};
use crate::memory_index::MemoryIndex;

#[derive(Debug)]
pub struct Weather {
    pub rng: fastrand::Rng,
    /// The chance of each kind of fault, on each occasion.
    pub rate: f64,
    pub down: Vec<Service>,
    /// How often each kind has struck.
    pub struck: BTreeMap<&'static str, u64>,
    pub requests: u64,
}

#[derive(Clone, Debug)]
pub struct Faults(Arc<Mutex<Weather>>);

impl Faults {
    pub fn new(seed: u64, rate: f64) -> Self {
        Self(Arc::new(
            Weather {
                rng: fastrand::Rng::with_seed(seed),
                rate,
                down: Vec::new(),
                struck: BTreeMap::new(),
                requests: 0,
            }
            .into(),
        ))
    }

    pub fn weather(&self) -> MutexGuard<'_, Weather> {
        self.0.lock().unwrap()
    }

    /// `weight` scales the rate, for occasions that come seldom.
    pub fn strikes(&self, fault: &'static str, weight: f64) -> bool {
        let mut weather = self.weather();
        let strikes = weather.rng.f64() < (weather.rate * weight).min(0.3);
        if strikes {
            *weather.struck.entry(fault).or_default() += 1;
        }
        strikes
    }

    /// Notes that something has happened which chance had already decided.
    pub fn count(&self, event: &'static str) {
        *self.weather().struck.entry(event).or_default() += 1;
    }

    pub fn below(&self, limit: usize) -> usize {
        self.weather().rng.usize(..limit)
    }

    pub fn up_to(&self, millis: usize) -> Duration {
        Duration::from_millis(1 + self.below(millis) as u64)
    }
}

/// One function's process.
#[derive(Clone, Debug)]
pub struct Life {
    pub faults: Faults,
    pub dead: Arc<AtomicBool>,
    /// It has begun to write a commit.
    pub committing: Arc<AtomicBool>,
    /// After how many more requests it freezes, or until when it is frozen.
    pub freeze: Arc<Mutex<(Option<usize>, Instant)>>,
}

impl Life {
    pub fn new(faults: Faults) -> Self {
        Self {
            faults,
            dead: Arc::default(),
            committing: Arc::default(),
            freeze: Arc::new((None, Instant::now()).into()),
        }
    }

    fn thaws_at(&self) -> Instant {
        let (countdown, until) = &mut *self.freeze.lock().unwrap();
        if *countdown == Some(0) {
            *until = Instant::now() + self.faults.up_to(15_000);
        }
        *countdown = countdown.and_then(|left| left.checked_sub(1));
        *until
    }
}

#[async_trait]
impl Hook for Life {
    async fn pass<T: Send + 'static>(&self, request: Request, effect: BoxFuture<'static, T>) -> Option<T> {
        let faults = &self.faults;
        sleep_until(self.thaws_at()).await;
        // What a killed process had running in the background never runs again.
        if self.dead.load(Relaxed) {
            std::future::pending::<()>().await;
        }
        faults.weather().requests += 1;
        if request.service == Service::StoreWrite && request.key.starts_with("state/compacted") {
            self.committing.store(true, Relaxed);
        }
        let mut delay = faults.up_to(40);
        let weight = if request.service == Service::Index { 4.0 } else { 1.0 };
        let down = faults.weather().down.contains(&request.service);
        if down || faults.strikes("a request fails", weight) {
            sleep(delay).await;
            return None;
        }
        if faults.strikes("a request lands late", weight) {
            delay = faults.up_to(if request.service == Service::Index { 600_000 } else { 20_000 });
        }
        // A task of its own, since a request that has been sent lands whatever becomes of its sender.
        let outcome = tokio::spawn(sleep(delay).then(|()| effect)).await.unwrap();
        (!faults.strikes("an answer is lost", weight)).then_some(outcome)
    }
}

impl Mischief for Life {
    fn copies(&self) -> Vec<Duration> {
        let faults = &self.faults;
        let copies = if faults.strikes("an entry of a batch fails", 3.0) {
            0
        } else {
            1 + usize::from(faults.strikes("a message is duplicated", 3.0))
        };
        (0..copies)
            .map(|_| if faults.strikes("a message is delayed", 6.0) { faults.up_to(300_000) } else { Duration::ZERO })
            .collect()
    }
}

/// The ingestor's way to the index.
pub struct FaultyIndex {
    pub index: Arc<MemoryIndex>,
    pub life: Life,
}

impl FaultyIndex {
    async fn pass<T: Send + 'static, F>(
        &self,
        generation: &Generation,
        effect: impl FnOnce(Arc<MemoryIndex>, Generation) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let request = Request { service: Service::Index, key: String::new(), bytes: 0 };
        self.life
            .pass(request, effect(self.index.clone(), generation.clone()).boxed())
            .await
            .context("an injected failure")?
    }
}

#[async_trait]
impl Index for FaultyIndex {
    async fn create(&self, generation: &Generation, _: &SearchSettings) -> Result<()> {
        self.pass(
            generation,
            |index, generation| async move { index.create(&generation, &SearchSettings::default()).await },
        )
        .await
    }

    async fn exists(&self, generation: &Generation) -> Result<bool> {
        self.pass(generation, |index, generation| async move { index.exists(&generation).await }).await
    }

    async fn publish(&self, generation: &Generation) -> Result<()> {
        self.pass(generation, |index, generation| async move { index.publish(&generation).await }).await
    }

    async fn write(&self, generation: &Generation, version: u64, documents: &[BuiltDocument]) -> Result<Vec<Written>> {
        let busy: Vec<bool> =
            documents.iter().map(|_| self.life.faults.strikes("an item of a bulk fails", 3.0)).collect();
        let taken: Vec<BuiltDocument> =
            documents.iter().zip(&busy).filter(|(_, busy)| !**busy).map(|(built, _)| built.clone()).collect();
        let mut outcomes = self
            .pass(generation, |index, generation| async move { index.write(&generation, version, &taken).await })
            .await?
            .into_iter();
        Ok(busy
            .into_iter()
            .map(|busy| if busy { Written::Busy("injected".to_owned()) } else { outcomes.next().unwrap() })
            .collect())
    }

    async fn published(&self) -> Result<Option<Generation>> {
        self.index.published().await
    }

    async fn remove(&self, generation: &Generation) -> Result<()> {
        self.index.remove(generation).await
    }

    async fn refresh(&self, generation: &Generation) -> Result<()> {
        self.index.refresh(generation).await
    }

    async fn get(&self, generation: Option<&Generation>, ids: &[String]) -> Result<Vec<Hit>> {
        self.index.get(generation, ids).await
    }

    async fn count(&self, generation: Option<&Generation>) -> Result<u64> {
        self.index.count(generation).await
    }

    async fn sample(&self, generation: &Generation, most: usize) -> Result<Vec<String>> {
        self.index.sample(generation, most).await
    }

    fn scan<'a>(&'a self, generation: Option<&'a Generation>) -> BoxStream<'a, Result<Vec<Hit>>> {
        self.index.scan(generation)
    }

    async fn schema(&self) -> Result<Schema> {
        self.index.schema().await
    }

    async fn search(&self, query: &Query) -> Result<Hits> {
        self.index.search(query).await
    }
}
