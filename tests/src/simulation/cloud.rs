//! The queues and the bucket of one stack, in this process.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fonds_common::lambda::Adapter;
use fonds_common::messaging::QueueId;
use fonds_common::messaging::queue::{Outgoing, QueueMessenger};
use fonds_common::store::{RetryingStore, Store};
use fonds_common::{Clock, Handler, RetryPolicy, Services, Stage};
use fonds_model::{Micros, time};
use serde_json::json;
use tokio::time::Instant;

use super::queue::{MemoryQueue, Mischief, QueueClient};
use crate::intercept::{Intercepted, Objects};

/// Starts in 2030 and follows Tokio's clock, so it stands still when that is paused.
#[derive(Debug)]
pub struct TokioClock(pub Instant);

impl Clock for TokioClock {
    fn now(&self) -> Micros {
        1_900_000_000_000_000 + self.0.elapsed().as_micros() as Micros
    }
}

/// A clock that can be set wrong.
#[derive(Debug)]
pub struct SettableClock {
    right: Arc<dyn Clock>,
    error: AtomicI64,
}

impl SettableClock {
    pub fn new(right: Arc<dyn Clock>) -> Arc<Self> {
        Arc::new(Self { right, error: AtomicI64::new(0) })
    }

    pub fn set_ahead(&self, by: Micros) {
        self.error.store(by, Relaxed);
    }
}

impl Clock for SettableClock {
    fn now(&self) -> Micros {
        self.right.now() + self.error.load(Relaxed)
    }
}

#[derive(Clone)]
pub struct Cloud {
    pub objects: Objects,
    pub queues: BTreeMap<QueueId, Arc<MemoryQueue>>,
    /// The functions' clock. The queues and the bucket always have the right time.
    pub clock: Arc<SettableClock>,
}

impl Cloud {
    pub fn new(store: Store, clock: Arc<dyn Clock>) -> Self {
        let queues = QueueId::all().map(|id| (id, Arc::new(MemoryQueue::new(id, clock.clone())))).collect();
        Self {
            clock: SettableClock::new(clock.clone()),
            objects: Objects { store, clock, written: Arc::default() },
            queues,
        }
    }

    pub fn queue(&self, id: impl Into<QueueId>) -> &Arc<MemoryQueue> {
        &self.queues[&id.into()]
    }

    pub fn services<K: Mischief>(&self, hook: &K) -> Services {
        let store = RetryingStore::wrap(
            Arc::new(Intercepted { objects: self.objects.clone(), hook: hook.clone() }),
            RetryPolicy::AWS,
        );
        let queues = self
            .queues
            .iter()
            .map(|(&id, queue)| (id, Arc::new(QueueClient { queue: queue.clone(), hook: hook.clone() }) as _))
            .collect();
        Services {
            messenger: Arc::new(QueueMessenger { queues, store: store.clone() }),
            store,
            clock: self.clock.clone(),
        }
    }

    /// A function, as it is after a cold start.
    pub fn function<H: Handler, K: Mischief>(&self, hook: &K, build: impl FnOnce(Services) -> H) -> Adapter<H> {
        let services = self.services(hook);
        let own = self.queues.iter().filter(|(id, _)| id.0 == H::STAGE);
        let own_queues =
            own.map(|(id, queue)| (id.1, Arc::new(QueueClient { queue: queue.clone(), hook: hook.clone() }) as _));
        Adapter { handler: build(services.clone()), services, own_queues: own_queues.collect() }
    }

    pub fn send(&self, stage: Stage, body: &str) {
        self.queue(stage).push(Outgoing::new(body.to_owned()), Duration::ZERO);
    }

    /// Tells the loader of an object, without its size.
    pub fn notify(&self, key: &str, time: Micros) {
        self.notify_of(json!({"key": key}), time);
    }

    /// Tells the loader of an object, as S3 would.
    pub fn notify_of(&self, object: serde_json::Value, time: Micros) {
        let event = json!({"eventName": "ObjectCreated:Put", "eventTime": time::format(time), "s3": {"bucket": {"name": "input"}, "object": object}});
        self.send(Stage::Loader, &json!({"Records": [event]}).to_string());
    }

    pub fn is_quiet(&self) -> bool {
        self.queues.values().all(|queue| queue.is_empty())
    }
}
