//! The operator's commands, on a data folder.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use fonds::embedded_index::EmbeddedIndex;
use fonds_rules::document::DocumentStatus;
use fonds_shared::index::Index;
use fonds_shared::messaging::Built;
use fonds_tests::model::{Model, Rules};
use serde_json::json;

use crate::support::*;

fn example() -> Fonds {
    Fonds::new().with_example()
}

#[test]
fn status_counts_by_source_and_names_rejects() {
    let fonds = example();
    fonds.exits(3, &["load"], r#"{"id":"x","order":-1}"#);
    let status = fonds.json(&["status"]);
    assert_eq!(status["sources"]["library"], json!({"visible": 5, "supplement": 0, "suppressed": 0, "deleted": 1}));
    assert_eq!([&status["finished"], &status["documents"], &status["rejected"]], [&json!(true), &json!(18), &json!(1)]);
    assert!(fonds.text(&["status"]).contains("record x, field order"));
    assert_eq!(fonds.json(&["redrive"])["redriven"], json!({}));
}

#[tokio::test]
async fn verify_finds_and_mends_what_was_done_behind_its_back() {
    let fonds = example();
    let sound = fonds.export();
    let index = EmbeddedIndex::new(fonds.data().join("index"));
    let generation = index.published().await.unwrap().unwrap();
    let meddling = [
        Built::bare("lib/1003", DocumentStatus::Deleted),
        Built::removal("lib/1004"),
        Built::bare("stranger", DocumentStatus::Visible),
    ];
    index.write(&generation, chrono::Utc::now().timestamp_micros() as u64, &meddling).await.unwrap();
    index.refresh(&generation).await.unwrap();

    let found = json_lines(&fonds.exits(1, &["verify", "--json"], "").0).remove(0);
    assert_eq!(
        [&found["different"], &found["missing"], &found["extra"]],
        [&json!(["lib/1003"]), &json!(["lib/1004"]), &json!(["stranger"])]
    );
    assert_eq!(fonds.json(&["verify", "--repair"])["repaired"], 3);
    assert_eq!(fonds.export(), sound);

    fonds.text(&["verify", in_repository("examples/catalogue.jsonl").to_str().unwrap()]);
    let found = json_lines(
        &fonds.exits(1, &["verify", "--json", "-"], &lines_of(&[json!({"id": "new"}), json!({"id": "lib/1003"})])).0,
    )
    .remove(0);
    assert_eq!([&found["not_loaded"], &found["loaded_differently"]], [&json!(["new"]), &json!(["lib/1003"])]);
}

#[test]
fn explain_gives_the_chain_the_fields_and_the_place() {
    let fonds = example();
    let why = fonds.json(&["explain", "scan/77"]);
    assert_eq!(why["chain"], json!(["scan/77", "shelf:MS 88", "lib/1001", "arc/MQ/2/1"]));
    assert_eq!(
        [&why["fields"]["data.subjects"], &why["fields"]["other_titles"]],
        [&json!(["arc/MQ/2/1", "lib/1001"]), &json!(["lib/1001"])]
    );
    let text = fonds.text(&["explain", "scan/77"]);
    assert!(text.contains("archive comes first in `precedence`") && text.contains("at the path MQ/2"), "{text}");
    assert!(fonds.text(&["explain", "arc/MQ/3/1"]).contains("lies beneath arc/MQ/3"));
    assert_eq!(fonds.json(&["explain", "isbn:0000000019"])["work"], "lib/1002");
}

#[test]
fn check_finds_each_kind_of_problem() {
    let fonds = Fonds::new();
    let mut records = vec![
        json!({"id": "=orphan", "path": "X/1"}),
        json!({"id": "loop", "parent": "loop"}),
        json!({"id": "twin", "path": "X/1", "parent": "loop", "links": ["ghost", "issn:1"]}),
        json!({"id": "m1", "title": "Tides"}),
        json!({"id": "m2", "title": "Cookery", "links": ["m1"]}),
        json!({"id": "m3", "title": "Charts", "links": ["m4"]}),
        json!({"id": "m4", "title": "CHARTS: a survey"}),
    ];
    records.extend((0..1001).map(|n| json!({"id": n, "links": ["junk:1"]})));
    assert_eq!(fonds.load(&records)["warnings"], 2);
    fonds.text(&["block", "nobody"]);
    let mut found: Vec<String> = fonds
        .lines(&["check"])
        .iter()
        .map(|problem| format!("{}: {}", problem["kind"].as_str().unwrap(), problem["id"].as_str().unwrap()))
        .collect();
    found.sort();
    let expected = [
        "block that matches nothing: nobody",
        "cycle: loop",
        "invalid key: twin",
        "link to an absent record: twin",
        "merged titles differ: m1",
        "missing parent: =orphan",
        "oversize group: junk:1",
        "shared path: twin",
    ];
    assert_eq!(found, expected);
    assert!(fonds.text(&["check", "--csv"]).contains("missing parent,'=orphan,"));
}

#[test]
fn a_blocked_title_is_nowhere_and_unblock_restores_exactly() {
    let fonds = example();
    let before = fonds.export();
    assert_eq!(
        fonds.json(&["block", "arc/MQ/2", "--dry-run"])["dry_run"]["suppressed"],
        json!(["arc/MQ/2", "arc/MQ/2/1", "arc/MQ/2/2"])
    );
    assert_eq!(fonds.export(), before);
    assert_eq!(fonds.json(&["block", "arc/MQ/2", "--reason", "donor"])["works_hidden"], 3);
    let fonds = fonds.with_example();
    let index = fonds.text(&["export"]);
    assert!(!index.contains("Notebooks and") && !index.contains("Skerry"));
    assert_eq!(fonds.json(&["blocks", "arc/MQ/2"])["reason"], "donor");
    fonds.text(&["unblock", "arc/MQ/2"]);
    assert_eq!(fonds.export(), before);
    assert!(fonds.exits(1, &["unblock", "arc/MQ/2"], "").1.contains("no such block"));

    fonds.text(&["block", "--record", "web/31"]);
    assert_eq!([&fonds.export()["web/31"]["status"], &fonds.export()["lib/1002"]["status"]], ["deleted", "visible"]);
    fonds.text(&["unblock", "--record", "web/31"]);
    assert_eq!(
        fonds.json(&["block", "web/31", "lib/1002"])["route"],
        json!(["lib/1002", "isbn:9780000000019", "web/31"])
    );
    assert!(fonds.json(&["block", "ISBN:0-00-000001-9", "web/31"])["route"].is_null());
    assert_eq!(fonds.export()["web/31"]["status"], "visible");
    fonds.text(&["link", "web/31", "lib/1003"]);
    assert_eq!(fonds.export()["web/31"]["redirect"], "lib/1003");
    for other in ["lib/1003", "isbn:9780000000019", "lib/1002"] {
        fonds.text(&["unblock", "web/31", other]);
    }
    assert_eq!((fonds.export(), fonds.lines(&["blocks"]).len()), (before, 0));
}

#[test]
fn blocks_are_imported_from_a_spreadsheet() {
    let fonds = example();
    fonds.write(
        "blocks.csv",
        "\u{feff}Takedowns\r\n\r\nID;Other;Kind;Reason\r\nlib/1004;;;\"asked; twice\"\r\n;;;\r\nweb/31;;rekord;\r\n",
    );
    let (_, error) = fonds.exits(3, &["blocks", "--import", "blocks.csv", "--rejects", "bad.csv"], "");
    assert!(error.contains("blocks.csv, line 6: the kind \"rekord\""), "{error}");
    fonds.write("bad.csv", std::fs::read_to_string(fonds.path("bad.csv")).unwrap().replace("rekord", "record"));
    fonds.text(&["blocks", "--import", "bad.csv"]);
    assert_eq!([&fonds.export()["lib/1004"]["status"], &fonds.export()["web/31"]["status"]], ["suppressed", "deleted"]);
}

fn reindexes(fonds: Fonds) {
    let mut records: Vec<_> =
        (0..3000).map(|n| json!({"id": n.to_string(), "title": "Constant", "parent": (n / 9).to_string()})).collect();
    fonds.load(&records);
    let first = fonds.json(&["status"])["published"].clone();
    let (done, edits) =
        (AtomicBool::new(false), (0..4).map(|n| json!({"id": n.to_string(), "title": "Edited"})).collect::<Vec<_>>());
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Relaxed) {
                assert_eq!(fonds.found(&["constant"]).len(), 20);
            }
        });
        let editing = scope.spawn(|| edits[..3].chunks(1).for_each(|edit| drop(fonds.load(edit))));
        let reindexed = std::panic::catch_unwind(|| fonds.json(&["reindex"]));
        let edited = editing.join();
        done.store(true, Relaxed);
        assert!(edited.is_ok() && reindexed.unwrap()["documents_written"] == 3000);
    });
    assert_ne!(fonds.json(&["status"])["published"], first);
    fonds.load(&edits[3..]);
    records.extend(edits);
    let expected = Model::of(&arriving(1, records), &Rules::default()).documents();
    assert!(fonds.export() == expected);
    assert_eq!(fonds.json(&["reindex", "--rollback"])["published"], first);
    assert!(fonds.export() == expected);
    assert_eq!(fonds.json(&["reindex", "--finish"])["generations"], json!([first]));

    match &fonds.index {
        Some(index) => drop(reqwest::blocking::Client::new().delete(format!("{index}-*")).send().unwrap()),
        None => std::fs::remove_dir_all(fonds.data().join("index")).unwrap(),
    }
    assert!(fonds.exits(1, &["load"], "").1.contains("`fonds reindex` builds it again"));
    assert_eq!(fonds.json(&["reindex", "--verify-all"])["checked"], 3000);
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
    let before = fonds.export();
    let mut reindex = fonds.start(&["reindex"]);
    let generations = || std::fs::read_dir(fonds.data().join("store/indices")).unwrap().count();
    while generations() < 2 {
        std::thread::yield_now();
    }
    std::thread::sleep(std::time::Duration::from_millis(100));
    reindex.kill().unwrap();
    reindex.wait().unwrap();
    assert_eq!(fonds.json(&["reindex"])["generations"].as_array().unwrap().len(), 2);
    assert!(fonds.export() == before);
}

#[test]
fn a_dry_run_lists_effects_and_changes_nothing() {
    let fonds = example();
    let before = fonds.text(&["backup", "-"]);
    let records = [
        json!({"id": "z", "links": ["lib/1003"]}),
        json!({"id": "lib/1005", "status": "deleted"}),
        json!({"id": "arc/MQ/3", "source": "archive", "path": "MQ/3"}),
    ];
    let effects = &json_lines(&fonds.exits(0, &["load", "--dry-run", "--json"], &lines_of(&records)).0)[0]["dry_run"];
    assert_eq!(
        [&effects["merged"], &effects["deleted"], &effects["newly_public"]],
        [&json!([["z", "lib/1003"]]), &json!(["lib/1005"]), &json!(["arc/MQ/3", "arc/MQ/3/1"])]
    );
    assert_eq!(fonds.text(&["backup", "-"]), before);
    assert_eq!(fonds.load(&records)["documents_written"], effects["documents_changed"]);

    let empty = Fonds::new();
    assert!(empty.exits(0, &["load", "--dry-run"], r#"{"id":"a"}"#).0.contains("Would become public: 1"));
    assert!(!empty.data().exists());
}

#[test]
fn a_shadow_follows_under_its_own_rules_and_diff_shows_how_it_differs() {
    let (primary, shadow) = (example(), Fonds::new());
    let (primary_data, config) =
        (primary.path("fonds-data"), shadow.write("other.toml", "precedence = ['online', 'archive']"));
    shadow.text(&["shadow", &primary_data, "--config", &config]);
    primary.load(&[json!({"id": "new"})]);
    primary.text(&["block", "lib/1004"]);
    assert_eq!(shadow.json(&["shadow", &primary_data])["parts"], 2);

    shadow.write("primary.jsonl", primary.text(&["export"]) + r#"{"id":"only"}"#);
    let diff = shadow.json(&["diff", "primary.jsonl", "fonds-data", "--ignore", "data,title"]);
    assert_eq!(
        [&diff["same"], &diff["different"], &diff["only_in_a"]["examples"]],
        [&json!(17), &json!(2), &json!(["only"])]
    );
    assert_eq!(diff["fields"]["redirect"]["count"], 2);
    assert!(diff["fields"]["title"].is_null() && diff["fields"]["data.urls"].is_null());
}

#[test]
fn a_backup_restores_the_same_documents_and_replay_brings_it_up_to_date() {
    let (fonds, copy) = (example(), Fonds::new());
    fonds.load(&[
        json!({"id": "gone", "source": "s"}),
        json!({"id": "kept", "source": "s", "version": 5, "links": ["isbn:1"]}),
    ]);
    fonds.exits(0, &["load", "--replace", "--force"], r#"{"id":"kept","source":"s","version":1}"#);
    fonds.text(&["block", "lib/1004", "--reason", "why"]);
    let backup = fonds.path("backup.jsonl.gz");
    fonds.text(&["backup", &backup]);
    copy.text(&["restore", &backup]);
    let after_the_header = |fonds: &Fonds| fonds.text(&["backup", "-"]).split_once('\n').unwrap().1.to_owned();
    assert_eq!((copy.export(), after_the_header(&copy)), (fonds.export(), after_the_header(&fonds)));
    assert_eq!(copy.load(&[json!({"id": "kept", "version": 4})])["stale"], 1);

    let since = chrono::Utc::now().to_rfc3339();
    fonds.load(&[json!({"id": "a", "source": "s"}), json!({"id": "b", "source": "t"}), json!({"id": "c"})]);
    fonds.text(&["unblock", "lib/1004"]);
    for (filter, read) in [(["--id", "a"], 1), (["--source", "t"], 1), (["--since", &since], 3)] {
        assert_eq!(copy.json(&[&["replay", "--from", &fonds.path("fonds-data")][..], &filter].concat())["read"], read);
    }
    assert_eq!(copy.export(), fonds.export());
    assert_eq!(fonds.json(&["replay"])["documents_written"], 0);

    let whole = fonds.text(&["backup", "-"]);
    assert!(
        Fonds::new()
            .exits(1, &["restore", "-"], &whole[..whole.trim_end().rfind('\n').unwrap()])
            .1
            .contains("is incomplete")
    );
}

#[test]
fn reindex_mends_damage_and_builds_afresh_after_a_rollback_and_dry_runs_still_work() {
    let fonds = example();
    let sound = fonds.export();
    for file in files(&fonds.data().join("index"))
        .iter()
        .filter(|file| file.extension().is_some_and(|extension| extension == "store"))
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
fn no_takedown_fails_or_publishes_in_silence() {
    assert!(Fonds::new().exits(1, &["block", "isbn:9780000000019"], "").1.contains("would not hold"));
    let fonds = example();
    fonds.text(&["block", "web/31", "isbn:9780000000019"]);
    assert_eq!(fonds.json(&["block", "isbn:9780000000019"])["works_hidden"], 1);
    assert!(fonds.text(&["block", "--record", "arc/MQ/3"]).contains("is now public"));
    for (rows, cause) in [
        ("id,reason\nlib/1003,\"open\nlib/1004,x\n", "several lines"),
        ("id\nlib/1003,lib/1004\n", "under no heading"),
        ("id,othr\nlib/1003,lib/1004\nlib/1005,checked\n", "line 2: the column"),
    ] {
        assert!(fonds.exits(3, &["blocks", "--import", "-"], rows).1.contains(cause));
    }
    assert_eq!(
        [&fonds.export()["lib/1003"]["status"], &fonds.export()["lib/1005"]["status"]],
        ["visible", "suppressed"]
    );
}

#[test]
fn verify_counts_what_it_could_not_read_and_a_replay_is_not_replayed() {
    let fonds = example();
    assert!(fonds.exits(3, &["verify", "-"], "{").0.contains("not checked: 1"));
    assert_eq!([fonds.json(&["replay"])["read"].clone(), fonds.json(&["replay"])["read"].clone()], [18, 18]);
}

#[test]
fn tidy_clears_deleted_content_from_every_segment_of_the_index() {
    let fonds = Fonds::new();
    // No two share four letters, so compression leaves each as it is.
    let secrets = ["QZJXKVW", "WPFYGBM", "HUDNRTC"];
    for (number, secret) in secrets.iter().enumerate() {
        fonds.load(&[json!({"id": format!("gone{number}"), "title": secret}), json!({"id": format!("kept{number}")})]);
    }
    fonds.load(&[0, 1, 2].map(|number| json!({"id": format!("gone{number}"), "status": "deleted"})));
    let on_disk = || {
        let bytes: Vec<u8> =
            files(&fonds.data().join("index")).iter().flat_map(|file| std::fs::read(file).unwrap()).collect();
        secrets.map(|secret| String::from_utf8_lossy(&bytes).contains(secret))
    };
    let documents = fonds.export();
    assert_eq!(on_disk(), [true; 3]);
    fonds.text(&["tidy"]);
    assert_eq!(on_disk(), [false; 3]);
    assert_eq!(fonds.export(), documents);
}
