use fonds_formats::{Settings, notified_id};
use fonds_model::limits::RECORD_BYTES;
use serde_json::{Value, json};

use crate::support::*;

const LINES: &str = "{\"id\":\"a\",\"title\":\"Café \\\"[{\\\\\"}\n{\"id\":\"b\",\"n\":[1,2.50]}\n";

#[test]
fn every_way_of_saving_gives_the_same_records() {
    let expected = read(LINES).clean();
    assert_eq!(expected[0]["title"], "Café \"[{\\");
    let (first, second) = LINES.trim().split_once('\n').unwrap();
    let indented: Vec<String> = expected.iter().map(|record| format!("{record:#}")).collect();
    for saved in [
        format!("\u{feff}\n{first}\r\n \r\n\u{feff}{second}").into_bytes(),
        LINES.replace('\n', "\r").into_bytes(),
        utf16(LINES),
        gzip(&utf16(LINES)),
        [gzip(format!("{first}\n").as_bytes()), gzip(second.as_bytes())].concat(),
        format!("[{first},{second}]").into_bytes(),
        format!("[\n{first},\n{second}\n]\n").into_bytes(),
        format!("{:#}", Value::from(expected.clone())).into_bytes(),
        indented.join("\n").into_bytes(),
        format!("{{\"records\":[{first},{second}]}}").into_bytes(),
        format!("{:#}", json!({"errors": [], "results": expected, "total": {"records": [2]}})).into_bytes(),
        format!("{{\"works\":[{first}]}}\n{{\"works\":[]}}\n{{\"works\":[{second}],\"next\":null}}\n").into_bytes(),
    ] {
        assert_eq!(read(&saved).clean(), expected, "{}", saved.escape_ascii());
    }
}

#[test]
fn a_bad_first_line_loses_nothing_else() {
    let long = format!("{{\"id\":\"{}\"}}", "x".repeat(RECORD_BYTES));
    let garbage = "x".repeat(RECORD_BYTES + 1);
    for bad in [
        &b"{\"id\":"[..],
        b"{",
        b"[",
        b"<html>",
        b"id,title",
        b"{\"id\":\"\xff\"}",
        long.as_bytes(),
        garbage.as_bytes(),
    ] {
        let output = read([bad, b"\n", LINES.as_bytes()].concat());
        assert_eq!((output.ids(), output.reject_lines()), (vec!["a", "b"], vec![1]));
        assert!(output.rejects[0].2.len() < 1000);
    }
}

#[test]
fn a_damaged_array_keeps_what_came_before_and_says_where() {
    let output = read("[\n {\"id\": \"a\"},\n {\"id\": \"b\", \"n\": 1 2},\n {\"id\": \"c\",\n");
    assert_eq!((output.ids(), output.reject_lines()), (vec!["a"], vec![3]));
    output.complains("line 4");
}

#[test]
fn a_wrapped_list_is_streamed_and_must_be_closed() {
    let record = format!("{{\"id\":\"a\",\"records\":[{{\"id\":\"part\"}}],\"x\":\"{}\"}}", "x".repeat(1 << 20));
    let list = [record.as_str(); 5].join(",");
    assert_eq!(read(format!("{{\"records\":[{list}]}}")).ids(), ["a"; 5]);
    read(format!("{{\"records\":[{list}]")).complains("never closed");
    read(format!("{{\"records\":[{list}],\"id\":\"b\"}}")).complains("an id or a title of its own");
    read(format!("{{\"rows\":[{list}]}}")).complains("jq -c '.rows[]'");
}

#[test]
fn another_wrapper_is_refused_as_one_and_a_record_is_never_unwrapped() {
    for (text, cause) in [
        (r#"{"items":[{"id":"a"}]}"#, "wraps a list of records; unwrap it with jq -c '.items[]'"),
        (r#"{"response":{"n":1,"the docs":[{"id":"a"}]}}"#, r#"'.response."the docs"[]'"#),
        (r#"{"bibs":[{"leader":"00000nam a2200000 a 4500","fields":[]}]}"#, "'.bibs[]'"),
        (r#"{"works":[{"id":"a"}],"title":"No id"}"#, "missing"),
        (r#"{"id":"job1","records":[{"id":"a","status":"suppressed"}]}"#, "jq -c '.records[]'"),
        (r#"{"records":[],"deleted":[{"id":"b","status":"deleted"}]}"#, "jq -c '.deleted[]'"),
    ] {
        let output = read(text);
        output.complains(cause);
        assert!(output.records.is_empty());
    }
    assert_eq!(read(r#"{"works":[{"id":"part"}],"id":"a"}"#).ids(), ["a"]);
}

#[test]
fn a_source_is_given_only_to_records_with_none() {
    let lines = "{\"id\":\"a\"}\n{\"id\":\"b\",\"Source\":\"own\"}\n{\"source\":null,\"id\":\"c\"} ";
    let output = read_as(lines.as_bytes(), "file", Some("given"), &Settings::default());
    assert_eq!(output.ids(), ["a", "b", "c"]);
    assert_eq!(output.records.iter().map(|record| &record["source"]).collect::<Vec<_>>(), ["given", "own", "given"]);
}

#[test]
fn a_gzip_bomb_and_a_cut_gzip_are_refused() {
    read(gzip(&[b' '; 4 << 20]).repeat(1000)).complains("400 times its size");
    read(&gzip(LINES.as_bytes())[..30]).complains("cut short");
    read(b"\xfd7zXZ\0rest").complains("xz");
}

#[test]
fn only_a_lone_id_is_a_notification() {
    assert_eq!(notified_id(" c4zj63fx\n").as_deref(), Some("c4zj63fx"));
    assert_eq!(notified_id("\"a b\"").as_deref(), Some("a b"));
    for body in ["", "{\"id\":\"a\"}", "[1]", "<ead/>", "id,title", "not an id", "\"open", &"x".repeat(513)] {
        assert_eq!(notified_id(body), None, "{body}");
    }
}

pub fn wellcome_work(kind: &str, system: &str, more: Value) -> String {
    let mut work = json!({
        "type": kind,
        "version": 3,
        "state": {
            "canonicalId": "w1",
            "sourceIdentifier": {"identifierType": {"id": system}, "value": "b1"},
            "mergeCandidates": [{"id": {"canonicalId": "w2"}}],
        },
        "data": {
            "title": "Dreams",
            "collectionPath": {"path": "top/middle"},
            "items": [{"locations": [{"url": "https://example.org/1"}, {"shelfmark": "Bay 3"}]}],
        },
    });
    work.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    work.to_string()
}

#[test]
fn wellcome_work_types_become_statuses() {
    let record = |kind, system, more| read(wellcome_work(kind, system, more)).clean().remove(0);
    let visible = json!({
        "id": "wellcome/w1", "version": 3, "source": "calm", "title": "Dreams", "links": ["wellcome/w2"],
        "path": "top/middle", "data": {"identifiers": ["b1"], "urls": ["https://example.org/1"]},
    });
    assert_eq!(record("Visible", "calm-record-id", json!({})), visible);
    let scan = record("Invisible", "mets", json!({"invisibilityReasons": [{"type": "MetsWorksAreNotVisible"}]}));
    assert_eq!((&scan["status"], &scan["data"]["urls"]), (&json!("supplement"), &visible["data"]["urls"]));
    let uncleared = record("Invisible", "miro", json!({"invisibilityReasons": [{"type": "CopyrightNotCleared"}]}));
    assert!(uncleared["data"].is_null() && uncleared["title"].is_null());
    let redirected = record("Redirected", "miro", json!({"redirectTarget": {"canonicalId": "w9"}}));
    assert_eq!((&redirected["status"], &redirected["links"][0]), (&json!("supplement"), &json!("wellcome/w9")));
    assert_eq!(record("Deleted", "miro", json!({}))["status"], "deleted");
}

#[test]
fn a_partial_sierra_path_finds_its_parent() {
    let child = json!({"data": {"collectionPath": {"path": "middle/leaf"}}});
    let works = [json!({}), child].map(|more| wellcome_work("Visible", "sierra-system-number", more));
    let records = read(works.join("\n")).clean();
    assert_eq!(records[1]["parent"], "wellcome/path:middle");
    assert_eq!(records[0]["links"][1], records[1]["parent"]);
}

#[test]
fn a_snapshot_work_is_told_from_a_native_record() {
    let wholes = json!([{"id": "top", "totalDescendentParts": 9}, {"id": "near", "totalDescendentParts": 2}]);
    let work = json!({"id": "w1", "type": "Work", "alternativeTitles": [], "partOf": wholes});
    assert_eq!(
        read(work.to_string()).clean(),
        [json!({"id": "wellcome/w1", "source": "wellcome", "parent": "wellcome/near"})]
    );
    assert_eq!(read(r#"{"id":"n","alternativeTitles":[],"state":{"canonicalId":"x"}}"#).ids(), ["n"]);
}
