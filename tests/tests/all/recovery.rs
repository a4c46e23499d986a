//! Backups, restores and replays.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_backup_restores_the_same_documents_and_replay_brings_it_up_to_date() {
    let (fonds, copy) = (Fonds::new().with_example(), Fonds::new());
    fonds.load(&[
        json!({"id": "gone", "source": "s"}),
        json!({"id": "kept", "source": "s", "version": 5, "links": ["isbn:1"]}),
        json!({"id": "last", "modified": "9999-12-31T23:59:59-05:00", "status": "suppressed", "parent": "oclc:*"}),
        json!({"id": "last", "status": "deleted"}),
        json!({"id": "first", "modified": "0000-01-01T00:00:00+05:00"}),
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
}

/// A backup of five parts, in which what hides the first records comes last.
fn long_backup() -> (Fonds, String) {
    let fonds = Fonds::new();
    let filler = (0..42_000).map(|n| json!({"id": format!("m{n}"), "status": "deleted"}));
    let hidden = [
        json!({"id": "a-child", "parent": "z-parent"}),
        json!({"id": "a-dropped", "source": "s"}),
        json!({"id": "a-public"}),
        json!({"id": "a-twin"}),
        json!({"id": "z-parent", "status": "suppressed", "links": ["a-twin"]}),
    ];
    fonds.load(&filler.chain(hidden).collect::<Vec<_>>());
    fonds.exits(0, &["load", "--replace", "--force"], r#"{"id":"kept","source":"s"}"#);
    let backup = fonds.text(&["backup", "-"]);
    (fonds, backup)
}

#[test]
fn a_restore_that_is_killed_or_cut_short_publishes_nothing_and_does_not_verify() {
    let (fonds, backup) = long_backup();
    let (start, copy) = (&backup[..backup.find("m9990").unwrap()], Fonds::new());
    let mut restore = copy.start(&["restore", "-"]);
    restore.stdin.as_mut().unwrap().write_all(start.as_bytes()).unwrap();
    assert!(copy.kill_when(restore, || copy.count_files("store/trails") > 0));
    let is_unfinished = || {
        assert!(copy.export().len() >= 40_000 && copy.visible().is_empty());
        assert!(copy.exits(1, &["verify"], "").0.contains("has not finished"));
        assert_eq!(copy.json(&["status"])["finished"], false);
    };
    is_unfinished();
    assert!(copy.exits(1, &["restore", "-"], start).1.contains("the restore is incomplete"));
    is_unfinished();
    assert!(
        copy.exits(1, &["restore", "-"], &backup[..backup.trim_end().rfind('\n').unwrap()]).1.contains("is incomplete")
    );
    copy.text(&["replay"]);
    assert!(copy.exits(1, &["load"], r#"{"id":"a-child"}"#).1.contains("a restore has not finished"));
    is_unfinished();

    copy.exits(0, &["restore", "-"], &backup);
    assert!(copy.export() == fonds.export());
    assert_eq!(
        (copy.visible(), &copy.json(&["status"])["finished"]),
        (vec!["a-public".into(), "kept".into()], &json!(true))
    );
}

#[test]
fn a_backup_with_a_lost_block_or_a_wrong_checksum_is_refused_and_its_restore_can_be_abandoned() {
    let (fonds, copy) = (Fonds::new().with_example(), Fonds::new());
    fonds.text(&["block", "lib/1004"]);
    let mut lines = json_lines(&fonds.text(&["backup", "-"]));
    lines.retain(|line| line.get("block").is_none());
    assert!(copy.exits(1, &["restore", "-"], &lines_of(&lines)).1.contains("count disagrees"));
    fonds.text(&["backup", &fonds.path("backup.gz")]);
    let mut zipped = std::fs::read(fonds.path("backup.gz")).unwrap();
    let checksum = zipped.len() - 8;
    zipped[checksum] ^= 1;
    copy.exits(1, &["restore", &fonds.write("backup.gz", zipped)], "");
    for load in copy.json(&["status"])["unfinished_loads"].as_object().unwrap().keys() {
        copy.exits(1, &["load"], r#"{"id":"a"}"#);
        copy.text(&["abandon", load]);
    }
    copy.load(&[json!({"id": "a"})]);
    assert_eq!(copy.visible(), ["a"]);
}

/// A catalogue that has taken things down since its backup, and a copy restored from that backup.
fn behind() -> (Fonds, Fonds) {
    let (fonds, copy) = (Fonds::new(), Fonds::new());
    let record = |id: &str| json!({"id": id, "source": "s"});
    fonds.load(&["blocked", "deleted", "dropped", "kept"].map(record));
    copy.exits(0, &["restore", "-"], &fonds.text(&["backup", "-"]));
    fonds.text(&["block", "blocked"]);
    fonds.load(&[
        json!({"id": "deleted", "status": "deleted"}),
        json!({"id": "parent", "source": "t", "status": "suppressed"}),
    ]);
    let dump: [Value; 3] =
        [record("blocked"), record("kept"), json!({"id": "child", "source": "s", "parent": "parent"})];
    fonds.exits(0, &["load", "--replace", "--force"], &lines_of(&dump));
    (fonds, copy)
}

#[test]
fn a_narrowed_replay_loses_no_takedown() {
    for filter in [["--source", "s"], ["--source", "other"], ["--id", "child"]] {
        let (fonds, copy) = behind();
        copy.text(&[&["replay", "--from", &fonds.path("fonds-data")][..], &filter].concat());
        assert_eq!(copy.visible(), ["kept"], "{filter:?}");
    }
}

#[test]
fn what_another_journal_brought_is_replayed_from_this_one_too() {
    let (fonds, copy) = behind();
    copy.text(&["replay", "--from", &fonds.path("fonds-data")]);
    for folder in ["store/state", "store/outbox", "store/indices", "index"] {
        std::fs::remove_dir_all(copy.data().join(folder)).unwrap();
    }
    copy.text(&["replay"]);
    assert_eq!(copy.visible(), ["kept"]);
}

#[test]
fn a_replay_is_refused_if_the_journal_does_not_reach_the_backup() {
    let oldest_first = |fonds: &Fonds| {
        let mut parts = files(&fonds.data().join("store/journal"));
        parts.sort_by_key(|part| part.metadata().unwrap().modified().unwrap());
        parts
    };
    let expire = |fonds: &Fonds, loads: usize| {
        let old = std::time::SystemTime::now() - std::time::Duration::from_secs(8 * 86_400);
        oldest_first(fonds)[..loads]
            .iter()
            .for_each(|part| std::fs::File::open(part).unwrap().set_modified(old).unwrap());
        fonds.text(&["tidy"]);
    };
    let (fonds, copy) = behind();
    let replay = ["replay", "--from", &fonds.path("fonds-data")];
    expire(&fonds, 1);
    let block = oldest_first(&fonds).remove(0);
    let part = std::fs::read(&block).unwrap();
    std::fs::remove_file(&block).unwrap();
    assert!(copy.exits(1, &replay, "").1.contains("does not reach back"));
    assert_eq!(copy.visible().len(), 4);

    // What expired before the backup is not needed.
    std::fs::write(&block, part).unwrap();
    copy.text(&replay);
    assert_eq!(copy.export(), fonds.export());

    // With the state lost too, the receipts and the journal's own dates can tell.
    let (fonds, copy) = behind();
    let replay = ["replay", "--from", &fonds.path("fonds-data"), "--force"];
    std::fs::remove_file(&oldest_first(&fonds)[1]).unwrap();
    std::fs::remove_dir_all(fonds.data().join("store/state")).unwrap();
    assert!(copy.exits(1, &replay[..3], "").1.contains("it lacks load"));
    std::fs::remove_file(&oldest_first(&fonds)[0]).unwrap();
    assert!(copy.exits(1, &replay[..3], "").1.contains("it begins at"));
    assert!(copy.exits(0, &replay, "").1.contains("takedowns may be lost"));
}
