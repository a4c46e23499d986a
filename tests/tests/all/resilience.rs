//! Outages, poison, deadlines, slow calls and erasure, on the simulated stack.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use fonds_common::messaging::{Bulk, Job};
use fonds_common::store::{self, RetryingStore, Store};
use fonds_common::{Handler, Incoming, Invocation, RetryPolicy, Stage};
use fonds_tests::intercept::{Hook, Intercepted, Request, Service};
use fonds_tests::model::{Event, Model, Rules};
use fonds_tests::simulation::faults::Life;
use fonds_tests::simulation::simulated;
use fonds_tests::simulation::world::World;
use futures::future::BoxFuture;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::support::{arriving, by_id, calm_world, json_lines, lines_of, rejects_of, submit};

async fn upload(world: &World, time: i64, records: &[Value]) -> Vec<Event> {
    let key = format!("input-{time}");
    store::write(&world.calm().store, &key, lines_of(records)).await.unwrap();
    world.cloud.notify(&key, time);
    arriving(time, records.to_vec())
}

fn family(title: &str, size: usize) -> Vec<Value> {
    (0..size).map(|n| json!({"id": format!("r{n}"), "title": title, "parent": format!("r{}", n / 3)})).collect()
}

async fn rejected_ids(world: &World) -> Vec<String> {
    rejects_of(world).await.into_iter().filter_map(|reject| reject.id).collect()
}

#[test]
fn a_six_hour_outage_dead_letters_nothing_and_all_catches_up() {
    for down in [vec![Service::Index], vec![Service::StoreRead, Service::StoreWrite]] {
        simulated(0, async {
            let world = calm_world();
            world.start(&[]);
            let mut events = Vec::new();
            // Spaced so that the outage finds work at every stage.
            for time in 1..=8 {
                events.extend(upload(&world, time, &family(&time.to_string(), 9)).await);
                sleep(Duration::from_secs(2)).await;
            }
            world.faults.weather().down = down;
            events.extend(upload(&world, 9, &family("Last", 9)).await);
            sleep(Duration::from_secs(6 * 3600)).await;
            assert!(!world.cloud.is_quiet());
            world.faults.weather().down.clear();
            world.quiet().await.unwrap();
            assert_eq!(world.dead_letters(), 0);
            world.check(&events, &Rules::default()).await.unwrap();
        });
    }
}

/// A stage that panics whenever it is given the record `r4`.
struct Allergic<H: Handler>(H, fn(&H::Message) -> bool);

#[async_trait]
impl<H: Handler> Handler for Allergic<H> {
    type Message = H::Message;
    const STAGE: Stage = H::STAGE;

    async fn open(&self, incoming: Incoming) -> Result<H::Message> {
        self.0.open(incoming).await
    }

    fn runs_alone(&self, message: &H::Message) -> bool {
        self.0.runs_alone(message)
    }

    async fn handle(&self, messages: &[H::Message], invocation: &Invocation) -> Result<()> {
        assert!(!messages.iter().any(self.1), "allergic");
        self.0.handle(messages, invocation).await
    }

    async fn salvage(&self, message: H::Message, cause: &str, invocation: &Invocation) -> Result<Vec<H::Message>> {
        self.0.salvage(message, cause, invocation).await
    }
}

#[test]
fn a_record_that_panics_the_matcher_is_set_aside_and_the_rest_go_through() {
    use fonds_matcher::Message::{Fragment, Part};
    simulated(0, async {
        let world = calm_world();
        world.start(&[Stage::Matcher, Stage::Loader]);
        world.run(|_, services, _| World::loader(services, 7));
        world.run(|world, services, _| Allergic(world.matcher(services, 1 << 20), |message| matches!(message, Part(part) | Fragment(part) if part.records.iter().any(|record| record.id == "r4"))));
        let mut events = upload(&world, 1, &family("Title", 20)).await;
        world.quiet().await.unwrap();
        events.remove(4);
        world.check(&events, &Rules::default()).await.unwrap();
        assert_eq!(rejected_ids(&world).await, ["r4"]);
    });
}

#[test]
fn a_document_that_cannot_be_built_or_written_shows_as_failed() {
    for culprit in [Some(Stage::RelationEmbedder), Some(Stage::Ingestor), None] {
        simulated(0, async {
            let world = calm_world();
            world.start(culprit.as_slice());
            match culprit {
                Some(Stage::RelationEmbedder) => world.run(|_, services, _| {
                    Allergic(fonds_relation_embedder::Embedder::new(services, 0), |job: &Job| {
                        job.ids.contains(&"r4".to_owned())
                    })
                }),
                Some(_) => world.run(|world, services, life| {
                    Allergic(world.ingestor(services, life), |bulk: &Bulk| {
                        bulk.documents.iter().any(|built| built.json.starts_with(br#"{"id":"r4","status":"visible""#))
                    })
                }),
                None => {
                    upload(&world, 1, &family("Old", 20)).await;
                    world.quiet().await.unwrap();
                    world.index.contents().refuses.insert(r#"{"id":"r4","status":"visible""#);
                }
            }
            let events = upload(&world, 2, &family("New", 20)).await;
            world.quiet().await.unwrap();
            let mut expected = Model::of(&events, &Rules::default()).documents();
            expected.insert("r4".to_owned(), json!({"id": "r4", "status": "failed"}));
            assert_eq!(by_id(json_lines(&world.index.documents().join("\n"))), expected);
            assert_eq!(rejected_ids(&world).await, ["r4"]);
        });
    }
}

/// A stage that is always about to run out of time.
struct Hurried<H>(H);

#[async_trait]
impl<H: Handler> Handler for Hurried<H> {
    type Message = H::Message;
    const STAGE: Stage = H::STAGE;

    async fn open(&self, incoming: Incoming) -> Result<H::Message> {
        self.0.open(incoming).await
    }

    async fn handle(&self, messages: &[H::Message], _: &Invocation) -> Result<()> {
        let invocation = Invocation::new(Duration::ZERO, Arc::default());
        sleep(Duration::from_millis(1)).await;
        self.0.handle(messages, &invocation).await
    }
}

#[test]
fn stages_with_no_time_to_spare_hand_on_what_is_left() {
    simulated(0, async {
        let world = calm_world();
        world.start(&[Stage::Loader, Stage::Batcher, Stage::RelationEmbedder]);
        world.run(|_, services, _| Hurried(World::loader(services, 50)));
        world.run(|_, services, _| Hurried(fonds_batcher::Batcher::new(services, 0)));
        world.run(|_, services, _| Hurried(fonds_relation_embedder::Embedder::new(services, 0)));
        let delivered = |stage| {
            let queues = world.cloud.queues.iter().filter(|(id, _)| id.0 == stage);
            queues.map(|(_, queue)| queue.messages().delivered.len()).sum::<usize>()
        };

        let mut events = upload(&world, 1, &family("Title", 420)).await;
        world.quiet().await.unwrap();
        assert_eq!(delivered(Stage::Loader), 1 + 9, "the notification, then one invocation a part");
        let before = delivered(Stage::Batcher);
        events.extend(upload(&world, 2, &[json!({"id": "r0", "status": "suppressed"})]).await);
        world.quiet().await.unwrap();
        assert!(delivered(Stage::Batcher) >= before + 5, "one level of the tree an invocation");
        world.check(&events, &Rules::default()).await.unwrap();

        // More bytes than the embedder builds at a time.
        let before = delivered(Stage::RelationEmbedder);
        let heavy =
            arriving(3, (0..12).map(|n| json!({"id": format!("heavy{n}"), "data": {"text": "x".repeat(3 << 20)}})));
        submit(&world.calm(), &heavy, true).await;
        world.quiet().await.unwrap();
        assert_eq!(delivered(Stage::RelationEmbedder), before + 2);
        events.extend(heavy);
        world.check(&events, &Rules::default()).await.unwrap();
    });
}

#[test]
fn edits_and_withdrawals_do_not_wait_for_a_load_and_a_stalled_load_is_released() {
    simulated(0, async {
        let world = calm_world();
        world.start(&[]);
        let statuses = || {
            json_lines(&world.index.documents().join("\n"))
                .iter()
                .map(|document| format!("{} {}", document["id"], document["status"]).replace('"', ""))
                .collect::<Vec<_>>()
        };
        upload(&world, 1, &[json!({"id": "old"})]).await;
        world.quiet().await.unwrap();
        submit(&world.calm(), &arriving(2, [json!({"id": "held"}), json!({"id": "old", "status": "deleted"})]), false)
            .await;
        world.cloud.send(Stage::Loader, r#"{"id": "edit"}"#);
        world.quiet().await.unwrap();
        assert_eq!(statuses(), ["edit visible", "old deleted"]);
        sleep(Duration::from_secs(900)).await;
        world.cloud.send(Stage::Housekeeper, "scheduled");
        world.quiet().await.unwrap();
        assert_eq!(statuses(), ["edit visible", "held visible", "old deleted"]);
    });
}

#[derive(Clone, Debug)]
struct Stalling;

#[async_trait]
impl Hook for Stalling {
    async fn pass<T: Send + 'static>(&self, _: Request, effect: BoxFuture<'static, T>) -> Option<T> {
        sleep(Duration::from_millis(if fastrand::u8(..100) == 0 { 10_000 } else { 25 })).await;
        Some(effect.await)
    }
}

/// In simulated time, so it does not depend on the machine.
#[test]
fn when_one_call_in_a_hundred_stalls_the_slowest_in_a_thousand_stays_under_a_second() {
    simulated(0, async {
        let bare: Store = Arc::new(Intercepted { objects: calm_world().cloud.objects, hook: Stalling });
        let slowest = async |store: Store| {
            let mut times = Vec::new();
            for _ in 0..20_000 {
                let started = Instant::now();
                store::write(&store, "key", "value").await.unwrap();
                times.push(started.elapsed());
            }
            times.sort();
            times[times.len() * 999 / 1000]
        };
        let (without, with) = (slowest(bare.clone()).await, slowest(RetryingStore::wrap(bare, RetryPolicy::AWS)).await);
        println!("p99.9 is {without:?} without retries, and {with:?} with");
        assert!(without >= Duration::from_secs(10) && with < Duration::from_secs(1));
    });
}

#[test]
fn a_deleted_records_content_is_gone_from_the_store_after_eight_days() {
    // Random, so that compression leaves it as it is.
    let [title, data] = [1, 2].map(|seed| {
        let mut rng = fastrand::Rng::with_seed(seed);
        (0..24).map(|_| rng.alphanumeric()).collect::<String>()
    });
    let holders = async |store: &Store| {
        let mut folders = std::collections::BTreeSet::new();
        for object in store::list(store, "").await.unwrap() {
            let stored = store::read(store, object.location.as_ref()).await.unwrap();
            let bytes = if fonds_common::messaging::wire::is_ours(&stored) {
                zstd::decode_all(&stored[8..]).unwrap()
            } else {
                stored.to_vec()
            };
            if [&title, &data].iter().any(|secret| memchr::memmem::find(&bytes, secret.as_bytes()).is_some()) {
                folders.insert(object.location.parts().next().unwrap().as_ref().to_owned());
            }
        }
        folders.into_iter().collect::<Vec<_>>()
    };
    simulated(0, async {
        let world = calm_world();
        world.start(&[Stage::Housekeeper]);
        world.run(|_, services, _| fonds_housekeeper::Housekeeper::new(services, Default::default()));
        let store = world.cloud.services(&Life::new(world.faults.clone())).store;
        let noise: String = (0..200_000).map(|_| fastrand::alphanumeric()).collect();
        let records = [
            json!({"id": "a", "title": title, "parent": "b", "data": {"note": data, "noise": noise}}),
            json!({"id": "b"}),
            json!({"id": "c", "links": ["a"]}),
        ];
        submit(&world.calm(), &arriving(1, records), true).await;
        world.cloud.send(Stage::Housekeeper, "scheduled");
        world.quiet().await.unwrap();
        world.cloud.send(Stage::Loader, &json!({"id": "a", "status": "deleted", "title": title}).to_string());
        world.quiet().await.unwrap();
        assert_eq!(holders(&store).await, ["journal", "payloads", "state"]);
        for _ in 0..8 * 12 + 2 {
            sleep(Duration::from_secs(2 * 3600)).await;
            world.cloud.send(Stage::Housekeeper, "scheduled");
        }
        world.quiet().await.unwrap();
        assert_eq!(holders(&store).await, [""; 0]);
    });
}
