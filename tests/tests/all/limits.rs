//! Legal records whose documents would be very large.

use fonds_tests::model::{Model, Rules};
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_document_past_the_limit_shows_as_failed_until_it_fits_and_the_rest_are_whole() {
    let fonds = Fonds::new();
    let child =
        |n: usize| json!({"id": format!("c{n}"), "parent": "parent", "title": format!("{n}{}", ".".repeat(32_000))});
    let mut records: Vec<Value> = (0..530).map(child).chain([json!({"id": "parent"})]).collect();
    let (_, error) = fonds.exits(3, &["load"], &lines_of(&records));
    assert!(error.contains("record parent: its document would be over 16 MiB"), "{error}");
    let mut expected = Model::of(&arriving(1, records.clone()), &Rules::default()).documents();
    expected.insert("parent".to_owned(), json!({"id": "parent", "status": "failed"}));
    assert!(fonds.export() == expected);
    fonds.text(&["verify"]);

    let deletions: Vec<Value> = (0..30).map(|n| json!({"id": format!("c{n}"), "status": "deleted"})).collect();
    fonds.load(&deletions);
    records.extend(deletions);
    assert!(fonds.export() == Model::of(&arriving(1, records), &Rules::default()).documents());
}

#[test]
fn a_work_whose_members_have_too_much_data_shows_as_failed_and_can_be_blocked() {
    let fonds = Fonds::new();
    let member =
        |n: usize| json!({"id": format!("m{n:02}"), "links": ["key:1"], "data": {"text": ".".repeat(4_000_000)}});
    fonds.exits(3, &["load"], &lines_of(&(0..17).map(member).collect::<Vec<_>>()));
    assert_eq!(fonds.json(&["show", "m01"]), json!({"id": "m00", "status": "failed"}));
    fonds.text(&["block", "m05"]);
    assert_eq!(fonds.json(&["show", "m01"]), json!({"id": "m00", "status": "suppressed"}));
}
