//! Which messages of a batch are reported as failed.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, bail};
use async_trait::async_trait;
use fonds_common::messaging::wire::Unreadable;
use fonds_common::{Handler, Incoming, Invocation, Stage, rejects};
use fonds_tests::simulation::faults::Life;
use fonds_tests::simulation::simulated;
use serde_json::json;

use crate::support::calm_world;

/// Does what each message says.
#[derive(Default)]
struct Obedient<const FIFO: bool>(Mutex<Vec<String>>);

#[async_trait]
impl<const FIFO: bool> Handler for Obedient<FIFO> {
    type Message = String;
    const STAGE: Stage = if FIFO { Stage::Matcher } else { Stage::Ingestor };

    async fn open(&self, incoming: Incoming) -> Result<String> {
        match &incoming.body[..] {
            b"unreadable" => bail!(Unreadable::because("as told")),
            b"unopened" => bail!("as told"),
            body => Ok(String::from_utf8(body.to_vec())?),
        }
    }

    fn runs_alone(&self, _: &String) -> bool {
        !FIFO
    }

    async fn handle(&self, messages: &[String], _: &Invocation) -> Result<()> {
        match messages[0].as_str() {
            "fails" => bail!("as told"),
            "panics" => panic!("as told"),
            "hangs" => std::future::pending().await,
            _ => self.0.lock().unwrap().extend_from_slice(messages),
        }
        Ok(())
    }
}

/// Returns the numbers of the failed messages, what was handled, and the bodies that were kept as rejects.
fn outcome<const FIFO: bool>(bodies: &[&str]) -> [Vec<String>; 3] {
    simulated(0, async {
        let world = calm_world();
        let function = world.cloud.function(&Life::new(world.faults.clone()), |_| Obedient::<FIFO>::default());
        let queue = world.cloud.queue(Obedient::<FIFO>::STAGE);
        bodies.iter().for_each(|body| world.cloud.send(Obedient::<FIFO>::STAGE, body));
        let event = queue.receive(10, Duration::from_secs(3600)).unwrap();
        let response = function.run(event.clone(), &Invocation::new(Duration::from_secs(60), Arc::default())).await;
        queue.settle(&event, &response);
        assert!(
            queue.next_due().unwrap() <= tokio::time::Instant::now() + Duration::from_secs(2),
            "failed messages come back soon"
        );
        let mut kept = Vec::new();
        let keep = |reject: rejects::Reject| {
            kept.push(reject.text);
            Ok(())
        };
        rejects::each(&world.calm().store, None, keep).await.unwrap();
        [
            response.batch_item_failures.into_iter().map(|failure| failure.item_identifier).collect(),
            function.handler.0.into_inner().unwrap(),
            kept,
        ]
    })
}

#[test]
fn exactly_the_undone_messages_fail() {
    let enveloped =
        json!({"Type": "Notification", "TopicArn": "t", "Message": "b", "Timestamp": "2024-01-01T00:00:00Z"})
            .to_string();
    let [failed, handled, kept] =
        outcome::<false>(&["a", "unreadable", "fails", "unopened", "panics", &enveloped, "hangs", "c"]);
    assert_eq!(failed, ["3", "4", "5", "7", "8"]);
    assert_eq!(handled, ["a", "b"]);
    assert_eq!(kept, ["unreadable"]);
}

#[test]
fn on_a_fifo_queue_all_after_a_failure_fail_untouched() {
    let [failed, handled, _] = outcome::<true>(&["a", "unreadable", "b", "unopened", "c"]);
    assert_eq!(failed, ["4", "5"]);
    assert_eq!(handled, ["a", "b"]);
}
