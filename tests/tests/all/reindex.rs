//! Building, switching and losing generations of the index.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;

use fonds_tests::model::{Model, Rules};
use serde_json::{Value, json};

use crate::support::*;

fn folder_of(fonds: &Fonds, generation: &Value) -> PathBuf {
    fonds.data().join("index").join(generation.as_str().unwrap())
}

fn reindexes(fonds: Fonds) {
    let mut records: Vec<_> =
        (0..6000).map(|n| json!({"id": n.to_string(), "title": "Constant", "parent": (n / 9).to_string()})).collect();
    fonds.load(&records);
    let first = fonds.json(&["status"])["published"].clone();
    let edits: Vec<Value> = (0..4).map(|n| json!({"id": n.to_string(), "title": "Edited"})).collect();
    let file = fonds.write("edits.jsonl", lines_of(&edits[..3]));

    // The rebuild is stopped where it is, so that the search and the edit surely come in the middle of it.
    let reindex = fonds.start(&["reindex", "--json"]);
    while fonds.count_files("store/indices") < 2 {
        std::thread::yield_now();
    }
    fonds.signal(&reindex, "STOP");
    assert_eq!((&fonds.json(&["status"])["published"], fonds.found(&["constant"]).len()), (&first, 20));
    let (mut editing, mut said) = (fonds.start(&["load", &file]), String::new());
    BufReader::new(editing.stderr.as_mut().unwrap()).read_line(&mut said).unwrap();
    fonds.signal(&reindex, "CONT");
    assert!(said.contains("Waiting for another fonds command") && editing.wait().unwrap().success(), "{said}");
    let reindexed: Value = serde_json::from_slice(&reindex.wait_with_output().unwrap().stdout).unwrap();
    assert!(reindexed["documents_written"] == 6000 && reindexed["published"] != first, "{reindexed}");

    fonds.load(&edits[3..]);
    records.extend(edits);
    let expected = Model::of(&arriving(1, records), &Rules::default()).documents();
    assert!(fonds.export() == expected);
    assert_eq!(fonds.json(&["reindex", "--rollback"])["published"], first);
    assert!(fonds.export() == expected);
    assert_eq!(fonds.json(&["reindex", "--finish"])["generations"], json!([first]));

    match &fonds.index {
        Some(index) => drop(fonds_tests::http::send(fonds_tests::http::client().delete(format!("{index}-*"))).unwrap()),
        None => std::fs::remove_dir_all(fonds.data().join("index")).unwrap(),
    }
    assert!(fonds.exits(1, &["load"], "").1.contains("`fonds reindex` builds it again"));
    assert_eq!(fonds.json(&["reindex", "--verify-all"])["checked"], 6000);
    assert!(fonds.export() == expected);
}

#[test]
fn reindex_switches_rolls_back_and_replaces_a_lost_index_embedded() {
    reindexes(Fonds::new());
}

#[test]
#[ignore = "needs OpenSearch"]
fn reindex_switches_rolls_back_and_replaces_a_lost_index_on_opensearch() {
    reindexes(Fonds::on_opensearch());
}

#[test]
fn a_killed_reindex_resumes() {
    let fonds = Fonds::new();
    fonds.load(&(0..5000).map(|n| json!({"id": n, "parent": n / 9})).collect::<Vec<_>>());
    let (before, first) = (fonds.export(), fonds.json(&["status"])["published"].clone());
    // The new generation's writer is opened only once the state holds the order to build it.
    let is_building = || {
        let locks = walkdir::WalkDir::new(fonds.data().join("index")).into_iter().flatten();
        locks.filter(|file| file.file_name() == ".tantivy-writer.lock").count() == 2
    };
    assert!(fonds.kill_when(fonds.start(&["reindex"]), is_building));
    let status = fonds.json(&["status"]);
    assert_eq!((&status["published"], status["generations"].as_array().unwrap().len()), (&first, 2));
    let resumed = fonds.json(&["reindex"]);
    assert_eq!([&resumed["generations"], &resumed["published"]], [&status["generations"], &status["generations"][1]]);
    assert!(fonds.export() == before);
}

#[test]
fn reindex_mends_damage_and_builds_afresh_after_a_rollback_and_dry_runs_still_work() {
    let fonds = Fonds::new().with_example();
    let sound = fonds.export();
    for file in
        files(&fonds.data().join("index")).iter().filter(|file| file.extension().is_some_and(|end| end == "store"))
    {
        std::fs::remove_file(file).unwrap();
    }
    fonds.exits(1, &["export"], "");
    fonds.text(&["reindex"]);
    let rejected = fonds.json(&["reindex"])["published"].clone();
    assert_eq!(fonds.json(&["block", "arc/MQ/2", "--dry-run"])["works_hidden"], 3);
    fonds.text(&["reindex", "--rollback"]);
    assert!(!fonds.json(&["reindex"])["generations"].as_array().unwrap().contains(&rejected));
    assert_eq!(fonds.export(), sound);
}

#[test]
fn a_block_goes_past_a_lost_old_generation_and_a_rollback_to_that_is_refused_or_mended() {
    let fonds = Fonds::new().with_example();
    let generations = fonds.json(&["reindex"])["generations"].clone();
    let (old, aside) = (folder_of(&fonds, &generations[0]), fonds.path("aside"));
    std::fs::rename(&old, &aside).unwrap();
    assert_eq!(fonds.json(&["block", "arc/MQ/2"])["works_hidden"], 3);
    let blocked = fonds.index_as_it_is();
    assert_eq!(blocked["arc/MQ/2/2"]["status"], "suppressed");
    assert!(fonds.exits(1, &["reindex", "--rollback"], "").1.contains("is gone"));

    std::fs::rename(&aside, &old).unwrap();
    assert_eq!(fonds.json(&["reindex", "--rollback"])["published"], generations[0]);
    assert_eq!(fonds.index_as_it_is(), blocked);
}

#[test]
fn a_rollback_finishes_a_block_that_was_on_its_way_and_can_leave_a_lost_generation() {
    let fonds = Fonds::new().with_example();
    let generations = fonds.json(&["reindex"])["generations"].clone();
    std::fs::remove_dir_all(folder_of(&fonds, &generations[1])).unwrap();
    assert!(fonds.exits(1, &["block", "lib/1004"], "").1.contains("is missing"));
    assert_eq!(fonds.json(&["reindex", "--rollback"])["published"], generations[0]);
    assert_eq!(fonds.index_as_it_is()["lib/1004"]["status"], "suppressed");
}

#[test]
fn a_move_that_fails_leaves_the_folder_at_its_index() {
    let fonds = Fonds::new().with_example();
    let refusing = serve(axum::Router::new().fallback(async || axum::http::StatusCode::FORBIDDEN));
    fonds.exits(1, &["reindex", "--index", &format!("{refusing}/works")], "");
    fonds.text(&["block", "lib/1004"]);
    assert_eq!(fonds.index_as_it_is()["lib/1004"]["status"], "suppressed");
    assert_eq!(fonds.json(&["status"])["finished"], true);
}
