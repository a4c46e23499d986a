//! The operator's commands, on a data folder.

use fonds_index::{EmbeddedIndex, Index};
use fonds_model::{BuiltDocument, DocumentStatus};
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
        BuiltDocument::bare("lib/1003", DocumentStatus::Deleted),
        BuiltDocument::removal("lib/1004"),
        BuiltDocument::bare("stranger", DocumentStatus::Visible),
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
    assert_eq!(fonds.json(&["block", "web/31", "lib/1002"])["keys"], json!(["isbn:9780000000019"]));
    fonds.text(&["unblock", "web/31", "lib/1002"]);
    assert!(fonds.json(&["block", "ISBN:0-00-000001-9", "web/31"])["route"].is_null());
    assert_eq!(fonds.export()["web/31"]["status"], "visible");
    fonds.text(&["link", "web/31", "lib/1003"]);
    assert_eq!(fonds.export()["web/31"]["redirect"], "lib/1003");
    for other in ["lib/1003", "isbn:9780000000019"] {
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
