//! Loading and looking, as a user does.

use std::io::{BufRead, BufReader, Write};

use serde_json::json;

use crate::support::*;

#[test]
fn a_bad_line_is_named_and_can_be_mended() {
    let fonds = Fonds::new();
    fonds.write(
        "in.jsonl",
        "{\"id\":\"a\"}\n{\"id\":\"b\",\"status\":\"hiden\"}\n\n{oops\n{\"id\":\"c\",\"links\":[\"isbn:1\"]}\n",
    );
    let (out, error) = fonds.exits(3, &["load", "in.jsonl", "--json"], "");
    let summary = json_lines(&out).remove(0);
    assert_eq!([&summary["read"], &summary["rejected"], &summary["warnings"]], [4, 2, 1]);
    assert!(error.contains("in.jsonl, line 2, record b, field status: \"hiden\" is not one of"), "{error}");
    assert!(error.contains("line 4: not valid JSON") && error.contains("not a valid ISBN"), "{error}");
    assert_eq!(fonds.export().len(), 2);

    let rejects = summary["rejects_file"].as_str().unwrap();
    let mended = std::fs::read_to_string(fonds.path(rejects))
        .unwrap()
        .replace("hiden", "visible")
        .replace("{oops", "{\"id\":\"d\"}");
    fonds.write(rejects, mended);
    assert!(fonds.exits(1, &["load", rejects, "--rejects", rejects], "").1.contains("is being read"));
    fonds.text(&["load", rejects]);
    assert_eq!(fonds.export().len(), 4);
}

#[test]
fn a_bare_deletion_of_a_versioned_record_is_rejected() {
    let fonds = Fonds::new();
    fonds.load(&[json!({"id": "a", "version": 2})]);
    assert_eq!(fonds.load(&[json!({"id": "a", "version": 1})])["stale"], 1);
    let (_, error) = fonds.exits(3, &["load"], r#"{"id":"a","status":"deleted"}"#);
    assert!(error.contains("standard input, line 1, record a, field version"), "{error}");
    assert_eq!(fonds.export()["a"]["status"], "visible");
}

#[test]
fn folders_load_in_name_order_gzipped_or_not() {
    let fonds = Fonds::new();
    let mut zipped = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    zipped.write_all(br#"{"id":"a","title":"Later"}"#).unwrap();
    fonds.write("in/1.jsonl", r#"{"id":"a","title":"Earlier"}"#);
    fonds.write("in/more/2.gz", zipped.finish().unwrap());
    fonds.write("in/.DS_Store", [0, 1, 2]);
    assert!(fonds.exits(1, &["load", "in", "absent.jsonl"], "").1.contains("absent.jsonl"));
    assert!(!fonds.data().exists());
    for _ in 0..2 {
        assert_eq!(fonds.json(&["load", "."])["read"], 2);
    }
    assert_eq!(fonds.export()["a"]["title"], "Later");
}

#[test]
fn a_second_load_waits_for_the_first() {
    let fonds = Fonds::new();
    let mut first = fonds.start(&["load", "-"]);
    while !fonds.data().join("unfinished").exists() {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    let mut second = fonds.start(&["load", &fonds.write("b.jsonl", r#"{"id":"b"}"#)]);
    let mut said = String::new();
    BufReader::new(second.stderr.as_mut().unwrap()).read_line(&mut said).unwrap();
    assert!(said.contains("Waiting for another fonds command"), "{said}");
    first.stdin.take().unwrap().write_all(br#"{"id":"a"}"#).unwrap();
    assert!(first.wait().unwrap().success() && second.wait().unwrap().success());
    assert_eq!(fonds.export().len(), 2);
}

#[test]
fn the_configuration_is_remembered_and_a_new_one_applied() {
    let fonds = Fonds::new();
    fonds.exits(0, &["load", "--config", &fonds.write("b.toml", "precedence = ['b']")], "");
    fonds.load(&[json!({"id": "1", "source": "a", "links": ["2"]}), json!({"id": "2", "source": "b"})]);
    assert_eq!(fonds.export()["1"]["redirect"], "2");
    fonds.exits(0, &["load", "--config", &fonds.write("a.toml", "precedence = ['a']")], "");
    assert_eq!(fonds.export()["2"]["redirect"], "1");
}

fn searches(fonds: Fonds) {
    let fonds = fonds.with_example();
    let odd = r#"{"id":"odd/\"1\"","title":"Cafe\u0301 \u001b[31m","data":{"a.b":1,"a":{"b":[true,{"c":"Zürich"}]},"":"ΟΔΟΣ","n":12345678901234567890.10,"dates":{"from":1907},"helper":{"text":"y"}}}"#;
    fonds.exits(0, &["load"], odd);
    assert!(fonds.text(&["export"]).contains(r#""helper":{"text":"y"},"n":12345678901234567890.10}}"#));
    for words in ["ZURICH", "οδος", "café", "cafe zürich", "odd/\"1\""] {
        assert_eq!(fonds.found(&[words]), ["odd/\"1\""], "{words}");
    }
    assert!(!fonds.text(&["search", "cafe"]).contains('\u{1b}'));
    assert_eq!(fonds.found(&["emile"]), ["arc/MQ/1/1"]);
    assert_eq!(fonds.found(&["acoustics"]), ["arc/MQ/2/1"]);
    assert_eq!(fonds.found(&["lenses"])[0], "lib/1004");
    assert!(
        fonds.found(&["doctor"]).is_empty()
            && fonds.found(&["title:* OR ("]).is_empty()
            && fonds.found(&["*"]).is_empty()
    );
    assert_eq!(fonds.found(&["lenses", "--source", "library"]), ["lib/1004"]);
    assert_eq!(fonds.found(&["lenses", "--type", "item"]), ["arc/MQ/2/2"]);
    assert_eq!(fonds.found(&["lenses", "--ancestor", "arc/MQ"]).len(), 2);
    assert_eq!(fonds.found(&["--parent", "arc/MQ/1"]), ["arc/MQ/1/1", "arc/MQ/1/2", "arc/MQ/1/10"]);

    assert_eq!(fonds.json(&["show", "scan/77"])["id"], "arc/MQ/2/1");
    assert_eq!(fonds.json(&["show", "arc/MQ/3/1"]), json!({"id": "arc/MQ/3/1", "status": "suppressed"}));
    assert!(fonds.exits(1, &["show", "nobody"], "").1.contains("no record has the id"));
    let tree = fonds.text(&["tree", "arc/MQ/1"]);
    assert!(
        tree.starts_with("Papers of") && tree.ends_with("    └── Postcards from keepers (file) [arc/MQ/1/10]\n"),
        "{tree}"
    );
    if let Some(index) = &fonds.index {
        let reply =
            fonds_tests::http::send(fonds_tests::http::client().get(format!("{index}-visible/_count"))).unwrap();
        let count: serde_json::Value = serde_json::from_str(&reply.text).unwrap();
        assert_eq!(count["count"], fonds.export().values().filter(|document| document["status"] == "visible").count());
    }
}

#[test]
fn searches_embedded() {
    searches(Fonds::new());
}

#[test]
#[ignore = "needs OpenSearch"]
fn searches_on_opensearch() {
    searches(Fonds::on_opensearch());
}

#[test]
#[ignore = "needs OpenSearch"]
fn an_index_is_fed_by_one_folder_and_a_folder_feeds_one_index() {
    let first = Fonds::on_opensearch().with_example();
    let second = Fonds { index: first.index.clone(), folder: tempfile::tempdir().unwrap() };
    assert_eq!(second.export(), first.export());
    assert!(second.exits(1, &["load"], r#"{"id":"a"}"#).1.contains("fed by another Fonds state"));

    let mut moved = Fonds::new().with_example();
    moved.index = Some(new_remote_index());
    assert!(moved.exits(1, &["load"], "").1.contains("fonds reindex"));
    moved.text(&["reindex"]);
    assert_eq!(moved.export(), first.export());
}

#[test]
#[ignore = "needs OpenSearch"]
fn a_document_that_the_index_refuses_shows_as_failed() {
    let fonds = Fonds::on_opensearch();
    fonds.load(&[json!({"id": "a", "title": "Old"})]);
    let mapping = json!({"properties": {"other_titles": {"type": "text", "analyzer": "folded", "fields": {"number": {"type": "long"}}}}});
    let request = fonds_tests::http::client().put(format!("{}/_mapping", fonds.index.as_ref().unwrap())).json(&mapping);
    assert_eq!(fonds_tests::http::send(request).unwrap().status, 200);
    let (_, error) = fonds.exits(
        3,
        &["load"],
        &lines_of(&[json!({"id": "b", "title": "Other", "links": ["a"]}), json!({"id": "c"})]),
    );
    assert!(error.contains("record a: the index refused"), "{error}");
    let documents = fonds.export();
    assert_eq!(
        [&documents["a"], &documents["c"]],
        [&json!({"id": "a", "status": "failed"}), &json!({"id": "c", "status": "visible"})]
    );
}

#[test]
fn replace_deletes_what_a_dump_lacks_within_reason() {
    let fonds = Fonds::new();
    let dump = |count| lines_of(&(0..count).map(|n| json!({"id": n, "source": "s"})).collect::<Vec<_>>());
    let deleted = || fonds.export().values().filter(|document| document["status"] == "deleted").count();
    fonds.exits(0, &["load"], &(dump(20) + r#"{"id":"other","source":"t"}"#));
    assert!(fonds.exits(1, &["load", "--replace"], &dump(17)).1.contains("over a tenth"));
    assert!(fonds.exits(1, &["load", "--replace"], &(dump(19) + "{")).1.contains("a rejected record"));
    assert!(fonds.exits(0, &["load", "--replace", "--dry-run"], &dump(18)).0.contains("Would be deleted: 2"));
    assert_eq!(deleted(), 0);
    fonds.exits(0, &["load", "--replace"], &dump(18));
    assert_eq!(deleted(), 2);
    fonds.exits(0, &["load", "--replace", "--force"], &dump(5));
    assert_eq!(deleted(), 15);
    fonds.exits(0, &["load"], &dump(20));
    assert_eq!(deleted(), 0);
}

#[test]
fn a_finding_aid_loaded_again_loses_what_it_no_longer_has() {
    let fonds = Fonds::new();
    let aid = |name: &str, titles: &[&str]| {
        let components: String =
            titles.iter().map(|title| format!("<c><did><unittitle>{title}</unittitle></did></c>")).collect();
        format!(
            "<ead><eadheader><eadid>{name}</eadid></eadheader><archdesc><did><unittitle>Papers</unittitle></did><dsc>{components}</dsc></archdesc></ead>"
        )
    };
    fonds.exits(0, &["load", "--source", "x"], &aid("ms1", &["Kept", "Dropped"]));
    fonds.exits(0, &["load", "--source", "x"], &aid("ms10", &["Dropped"]));
    let shorter = aid("ms1", &["Kept"]);
    fonds.exits(1, &["load", "--source", "x"], &shorter[..shorter.len() - 20]);
    assert_eq!(fonds.found(&["dropped"]).len(), 2);
    fonds.exits(0, &["load", "--source", "x"], &shorter);
    assert!(matches!(&fonds.found(&["dropped"])[..], [id] if id.starts_with("x/ms10/")));
    assert_eq!(json_lines(&fonds.exits(0, &["convert", "--source", "x"], &shorter).0)[1]["parent"], "x/ms1");
}

#[test]
fn a_rejected_row_is_whole_once_mended_or_is_left_to_be_mended_in_its_table() {
    let fonds = Fonds::new();
    let (_, error) = fonds.exits(
        3,
        &["load", "--rejects", "bad.jsonl"],
        "id,status,title\na,private,Log\nb,,Quay, north\nc,,Chart\n",
    );
    assert!(error.contains("Mend it in that file"), "{error}");
    fonds
        .write("bad.jsonl", std::fs::read_to_string(fonds.path("bad.jsonl")).unwrap().replace("suppressed", "visible"));
    assert_eq!(fonds.json(&["load", "bad.jsonl"])["read"], 1);
    assert_eq!(fonds.export()["a"]["title"], "Log");
}
