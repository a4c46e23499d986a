//! The matcher's commits where the command's way of running it differs from a function's.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use fonds_common::messaging::{Part, Sequence};
use fonds_common::{Handler, Invocation, Services, Stage};
use fonds_matcher::{Matcher, Message, Settings};
use fonds_tests::history;
use fonds_tests::intercept::{Hook, Request};
use fonds_tests::model::{Event, Rules};
use fonds_tests::simulation::queue::Mischief;
use fonds_tests::simulation::simulated;
use futures::future::BoxFuture;
use serde_json::json;
use tokio::time::sleep;

use crate::support::{arriving, calm_world};

fn embedded_matcher(services: Services) -> Matcher {
    Matcher::new(services, Settings { embedded: true, ..Default::default() })
}

fn part_of(event: &Event, sequence: Sequence) -> [Message; 1] {
    let mut part = Part { sequence, ..Part::default() };
    history::add_to(&mut part, event);
    [Message::Part(part.into())]
}

#[derive(Clone, Debug)]
struct RefusingTables;

#[async_trait]
impl Hook for RefusingTables {
    async fn pass<T: Send + 'static>(&self, request: Request, effect: BoxFuture<'static, T>) -> Option<T> {
        sleep(Duration::from_millis(25)).await;
        if request.key.starts_with("state/compacted") { None } else { Some(effect.await) }
    }
}

impl Mischief for RefusingTables {}

#[test]
fn a_repeated_part_is_not_acknowledged_on_the_strength_of_a_commit_that_then_fails() {
    simulated(0, async {
        let world = calm_world();
        let matcher = world.matcher(world.cloud.services(&RefusingTables), 1 << 20);
        let messages = part_of(&arriving(1, [json!({"id": "a"})])[0], Sequence::Numbered { number: 0, last: false });
        let invocation = Invocation::new(Duration::from_secs(60), Arc::default());
        let call = || matcher.handle(&messages, &invocation);
        let (first, second) = tokio::join!(call(), call());
        assert!(first.is_err() && second.is_err(), "{first:?} {second:?}");
    });
}

#[test]
fn the_commands_matcher_waits_for_compaction_where_a_function_gives_up() {
    simulated(0, async {
        let world = calm_world();
        let invocation = Invocation::new(Duration::from_secs(3600), Arc::default());
        let edit = |number: i64| part_of(&arriving(number, [json!({"id": number.to_string()})])[0], Sequence::Alone);
        let function = world.matcher(world.calm(), 1 << 20);
        for number in 0..63 {
            function.handle(&edit(number), &invocation).await.unwrap();
        }
        assert!(function.handle(&edit(63), &invocation).await.unwrap_err().to_string().contains("must be compacted"));

        let embedded = embedded_matcher(world.calm());
        let last = edit(63);
        let mut waiting = std::pin::pin!(embedded.handle(&last, &invocation));
        assert!(tokio::time::timeout(Duration::from_secs(5), &mut waiting).await.is_err());
        world.run(|_, services, _| fonds_housekeeper::Housekeeper::new(services, Default::default()));
        tokio::time::timeout(Duration::from_secs(600), waiting).await.unwrap().unwrap();
    });
}

#[test]
fn what_the_command_had_only_queued_when_it_died_is_indexed_by_the_next() {
    simulated(0, async {
        let world = calm_world();
        let invocation = Invocation::new(Duration::from_secs(3600), Arc::default());
        // Its queues are its own, and go with it.
        let doomed = embedded_matcher(Services { messenger: calm_world().calm().messenger, ..world.calm() });
        let events = arriving(1, [json!({"id": "a", "status": "suppressed"}), json!({"id": "b"}), json!({"id": "c"})]);
        for event in &events {
            doomed.handle(&part_of(event, Sequence::Alone), &invocation).await.unwrap();
        }
        world.start(&[]);
        world.cloud.send(Stage::Housekeeper, "scheduled");
        world.quiet().await.unwrap();
        world.check(&events, &Rules::default()).await.unwrap();
    });
}
