//! Loads that stop halfway.

use std::io::Write;

use fonds_tests::model::{Change, Rules};
use fonds_tests::simulation::operator::{Chore, Operator};
use fonds_tests::simulation::simulated;
use serde_json::json;

use crate::support::*;

#[test]
fn a_new_work_whose_parent_is_absent_stays_hidden_until_a_load_that_holds_it_finishes() {
    simulated(0, async {
        let world = calm_world();
        world.start(&[]);
        let shown = |world: &fonds_tests::simulation::world::World| visible(documents_of(&world.index));
        let mut events = arriving(1, [json!({"id": "old", "parent": "absent"})]);
        submit(&world.calm(), &events, true).await;
        let records = [
            json!({"id": "old", "parent": "absent", "title": "Already public"}),
            json!({"id": "by-name", "parent": "absent"}),
            json!({"id": "beneath", "parent": "by-name"}),
            json!({"id": "by-path", "path": "A/1"}),
            json!({"id": "root", "path": "B"}),
        ];
        events.extend(arriving(2, records.clone()));
        submit(&world.calm(), &events[1..], false).await;
        wait_out_stalled_loads(&world).await;
        assert_eq!(shown(&world), ["old", "root"]);

        // Neither a repeat of what that load brought nor a restore ends the wait.
        submit(&world.calm(), &events[1..], true).await;
        world.quiet().await.unwrap();
        let (backup, copy) = (Operator::new(&world).back_up().await.unwrap(), calm_world());
        copy.start(&[]);
        for world in [&world, &copy] {
            Operator::new(world).run(Chore::Restore(backup.clone()), usize::MAX).await.unwrap().unwrap();
            assert_eq!(shown(world), ["old", "root"]);
            submit(&world.calm(), &arriving(3, [json!({"id": "parent", "path": "A"})]), true).await;
            submit(&world.calm(), &arriving(4, records[1..2].to_vec()), true).await;
            world.quiet().await.unwrap();
            assert_eq!(shown(world), ["beneath", "by-name", "by-path", "old", "parent", "root"]);
        }
        events.extend(arriving(3, [json!({"id": "parent", "path": "A"})]));
        fonds_tests::model::Model::of(&events, &Rules::default()).check(copy.index.documents()).unwrap();
    });
}

#[test]
fn an_unfinished_load_publishes_no_work_that_it_brings_back_or_takes_the_parent_from() {
    simulated(0, async {
        let world = calm_world();
        world.start(&[]);
        let (child, series) = (
            json!({"id": "child", "source": "s", "parent": "parent"}),
            |path| json!({"id": "series", "path": path, "status": "suppressed"}),
        );
        let first = [child.clone(), series("A/1"), json!({"id": "file", "path": "A/1/1"}), json!({"id": "free"})];
        submit(&world.calm(), &arriving(1, first), true).await;
        submit(&world.calm(), &[((2, 1), Change::WholeSource("s".to_owned()))], true).await;
        world.quiet().await.unwrap();
        submit(&world.calm(), &arriving(3, [child, series("A/2")]), false).await;
        wait_out_stalled_loads(&world).await;
        assert_eq!(visible(documents_of(&world.index)), ["free"]);
    });
}

#[test]
fn a_killed_load_publishes_no_child_of_a_parent_that_was_still_to_come_nor_does_its_replay() {
    let (fonds, copy) = (Fonds::new(), Fonds::new());
    let filler = (0..40_000).map(|n| json!({"id": n, "status": "deleted"}));
    let start = lines_of(
        &[json!({"id": "child", "parent": "closed"}), json!({"id": "free"})]
            .into_iter()
            .chain(filler)
            .collect::<Vec<_>>(),
    );
    let mut load = fonds.start(&["load", "-"]);
    load.stdin.as_mut().unwrap().write_all(start.as_bytes()).unwrap();
    // The readers take their input in blocks, so blank lines push the last records through.
    load.stdin.as_mut().unwrap().write_all(&[b'\n'; 1 << 18]).unwrap();
    assert!(fonds.kill_when(load, || fonds.count_files("store/trails") > 0));
    assert_eq!(fonds.visible(), ["free"]);
    assert!(fonds.text(&["status"]).contains("keeps 1 record hidden until sent again, such as child"));
    assert!(fonds.text(&["explain", "child"]).contains("waits for an unfinished load"));
    copy.exits(0, &["load"], "");
    fonds.text(&["replay"]);
    copy.text(&["replay", "--from", &fonds.path("fonds-data")]);
    assert_eq!([fonds.visible(), copy.visible()], [["free"]; 2]);
    fonds.exits(0, &["load"], &start);
    assert_eq!((fonds.visible().len(), &fonds.json(&["status"])["finished"]), (2, &json!(true)));
}

#[test]
fn status_is_not_finished_while_a_load_reads_or_after_it_is_killed() {
    let fonds = Fonds::new().with_example();
    let is_finished = || fonds.json(&["status"])["finished"] == true;
    let mut load = fonds.start(&["load", "-"]);
    load.stdin.as_mut().unwrap().write_all(b"{\"id\":\"lib/1004\",\"status\":\"deleted\"}\n").unwrap();
    while fonds.count_files("store/loads") == 0 {
        std::thread::yield_now();
    }
    assert!(!is_finished());
    let has_marked =
        || files(&fonds.data().join("store/loads")).iter().all(|mark| !mark.to_string_lossy().contains('#'));
    assert!(fonds.kill_when(load, has_marked));
    fonds.text(&["block", "lib/1003"]);
    fonds.text(&["load", &fonds.write("another.jsonl", r#"{"id":"another"}"#)]);
    assert!(!is_finished() && fonds.text(&["status"]).contains("has not finished (standard input)"));
    fonds.load(&[json!({"id": "lib/1004", "status": "deleted"})]);
    assert!(is_finished());
}
