//! Clocks that go back, and stamps from clocks that were ahead. The simulation steps clocks too.

use std::time::Duration;

use fonds_common::{Stage, store};
use fonds_model::time::{DAY, SECOND};
use fonds_tests::simulation::simulated;
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn the_state_takes_changes_and_still_collects_after_the_clock_has_gone_back() {
    for (before, after) in [(0, -90 * SECOND), (365 * DAY, 0)] {
        simulated(0, async {
            let world = calm_world();
            world.start(&[]);
            let tidy = async || {
                world.cloud.send(Stage::Housekeeper, "scheduled");
                world.quiet().await.unwrap();
            };
            world.cloud.clock.set_ahead(before);
            world.cloud.send(Stage::Loader, r#"{"id":"a"}"#);
            tidy().await;
            world.cloud.clock.set_ahead(after);
            let started = tokio::time::Instant::now();
            world.cloud.send(Stage::Loader, r#"{"id":"a","status":"deleted"}"#);
            world.quiet().await.unwrap();
            assert!(visible(documents_of(&world.index)).is_empty() && started.elapsed() < Duration::from_secs(30));

            for number in 0..20 {
                world.cloud.send(Stage::Loader, &json!({"id": number}).to_string());
                tokio::time::sleep(Duration::from_secs(200)).await;
                tidy().await;
            }
            assert!(store::list(&world.calm().store, "state/compacted").await.unwrap().len() < 15);
        });
    }
}

#[test]
fn what_follows_a_restore_of_stamps_from_a_fast_clock_outranks_them() {
    let (fonds, copy) = (Fonds::new(), Fonds::new());
    fonds.load(&["blocked", "dated", "deleted", "dropped", "kept"].map(|id| json!({"id": id, "source": "s"})));
    fonds.text(&["block", "blocked"]);
    fonds.text(&["unblock", "blocked"]);
    let mut lines = json_lines(&fonds.text(&["backup", "-"]));
    for line in &mut lines {
        if let Some(time) = line.as_object_mut().unwrap().values_mut().next().unwrap().pointer_mut("/arrival/time") {
            *time = Value::from(time.as_i64().unwrap() + DAY);
        }
    }
    let backup = lines_of(&lines);
    copy.exits(0, &["restore", "-"], &backup);
    assert_eq!(copy.json(&["block", "blocked"])["works_hidden"], 1);
    let earlier = (chrono::Utc::now() - chrono::TimeDelta::minutes(10)).to_rfc3339();
    copy.load(&[
        json!({"id": "deleted", "status": "deleted"}),
        json!({"id": "dated", "status": "deleted", "modified": earlier}),
    ]);
    copy.exits(0, &["load", "--replace", "--force"], r#"{"id":"kept","source":"s"}"#);
    assert_eq!(copy.visible(), ["kept"]);
    copy.exits(0, &["restore", "-"], &backup);
    copy.text(&["replay"]);
    assert_eq!(copy.visible(), ["kept"]);

    // They do not undo the takedowns that were there before them either.
    fonds.text(&["block", "blocked"]);
    fonds.load(&[json!({"id": "deleted", "status": "deleted"}), json!({"id": "dated", "status": "suppressed"})]);
    assert!(fonds.exits(0, &["restore", "-"], &backup).1.contains("blocked stays taken down"));
    fonds.exits(0, &["restore", "-"], &backup);
    assert_eq!(fonds.visible(), ["dropped", "kept"]);
    fonds.text(&["unblock", "blocked"]);
    fonds.load(&[json!({"id": "deleted"})]);
    assert_eq!(fonds.visible(), ["blocked", "deleted", "dropped", "kept"]);
}
