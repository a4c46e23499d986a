//! The data folder after a kill, a full disk or damage.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

fn records(title: &str) -> Vec<Value> {
    (0..1500).map(|n| json!({"id": n, "title": format!("{title} {n}"), "parent": n / 7, "data": {"noise": format!("{:x}", fastrand::Rng::with_seed(n).u128(..))}})).collect()
}

fn expected(title: &str) -> Documents {
    let fonds = Fonds::new();
    fonds.load(&records(title));
    fonds.export()
}

#[test]
fn after_a_kill_at_any_moment_the_next_command_finishes_the_work() {
    let (fonds, outcomes) = (Fonds::new(), ["Even", "Odd"].map(expected));
    let files = ["Even", "Odd"].map(|title| fonds.write(title, lines_of(&records(title))));
    fonds.text(&["load", &files[1]]);
    let (mut held, mut lost, mut finished_later) = (1, 0, 0);
    // Each kill comes a few files further into the load, until one comes too late.
    for changes in (1..).step_by(2) {
        let (mut count, mut left) = (fonds.count_files(""), changes);
        let has_got_there = || {
            let now = fonds.count_files("");
            left -= usize::from(std::mem::replace(&mut count, now) != now);
            left == 0
        };
        let killed = fonds.kill_when(fonds.start(&["load", &files[1 - held]]), has_got_there);
        let (left_behind, documents) = (fonds.index_as_it_is(), fonds.export());
        let now =
            outcomes.iter().position(|outcome| *outcome == documents).expect("the load is there whole, or not at all");
        lost += usize::from(std::mem::replace(&mut held, now) == now);
        finished_later += usize::from(left_behind != documents);
        fonds.text(&["verify"]);
        if !killed {
            break;
        }
    }
    assert!(lost > 0 && finished_later > 0, "{lost} kills came before the commit, and {finished_later} after it");
}

#[test]
fn a_disk_that_fills_up_loses_nothing() {
    let (after, mut failures) = (expected("After"), 0);
    // A limit on the size of a file stands in for the full disk: each stops another write first.
    for blocks in [0, 20, 100, 200, 400] {
        let fonds = Fonds::new();
        fonds.load(&records("Before"));
        let file = fonds.write("after.jsonl", lines_of(&records("After")));
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", &format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$@\""), "sh"]).arg(Fonds::program());
        let output = fonds.prepare(shell, &["load", &file]).wait_with_output().unwrap();
        assert!(matches!(output.status.code(), Some(0 | 1)), "{output:?}");
        failures += usize::from(!output.status.success());
        fonds.text(&["verify"]);
        fonds.text(&["load", &file]);
        assert!(fonds.export() == after);
    }
    assert!(failures >= 3);
}

#[test]
fn damage_to_the_state_is_an_error_and_never_a_wrong_answer() {
    let fonds = Fonds::new().with_example();
    fonds.text(&["block", "lib/1004"]);
    let (sound, mut errors) = (fonds.text(&["backup", "-"]), 0);
    for path in files(&fonds.data().join("store/state")) {
        let bytes = std::fs::read(&path).unwrap();
        let flipped = (0..bytes.len())
            .step_by(bytes.len() / 6 + 1)
            .map(|at| [&bytes[..at], &[bytes[at] ^ 0x10], &bytes[at + 1..]].concat());
        for damaged in flipped.chain([bytes[..bytes.len() / 2].to_vec(), Vec::new()]).map(Some).chain([None]) {
            damaged.map_or_else(|| std::fs::remove_file(&path), |damaged| std::fs::write(&path, damaged)).unwrap();
            let output = fonds.run(&["backup", "-"], "");
            errors += usize::from(output.status.code() == Some(1));
            assert!(
                output.status.code() == Some(1) || output.stdout == sound.as_bytes(),
                "{}: {output:?}",
                path.display()
            );
        }
        std::fs::write(&path, bytes).unwrap();
    }
    assert!(errors > 10);
}

#[test]
fn a_state_that_has_lost_its_last_commits_is_refused() {
    let fonds = Fonds::new().with_example();
    let manifests = || files(&fonds.data().join("store/state/manifest"));
    let earlier = manifests();
    fonds.text(&["block", "lib/1004"]);
    manifests().into_iter().filter(|path| !earlier.contains(path)).for_each(|path| std::fs::remove_file(path).unwrap());
    for command in [&["load"][..], &["blocks"], &["backup", "-"]] {
        assert!(fonds.exits(1, command, "").1.contains("restored from a backup"));
    }
}

#[test]
fn readers_work_where_nothing_can_be_written_and_work_is_unfinished() {
    let fonds = Fonds::new().with_example();
    fonds.write("fonds-data/unfinished", "");
    let readers: [&[&str]; 5] = [&["search", "lenses"], &["show", "lib/1004"], &["export"], &["status"], &["check"]];
    for reader in readers {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", "trap '' XFSZ; ulimit -f 0; exec \"$@\"", "sh"]).arg(Fonds::program());
        let output = fonds.prepare(shell, reader).wait_with_output().unwrap();
        assert!(
            output.status.success() && String::from_utf8_lossy(&output.stderr).contains("may be out of date"),
            "{output:?}"
        );
    }
    // Permissions do not bind root, so a folder in the place of each lock file stands in for a read-only one.
    for lock in files(&fonds.data()).iter().filter(|file| file.to_string_lossy().ends_with("lock")) {
        std::fs::remove_file(lock).unwrap();
        std::fs::create_dir(lock).unwrap();
    }
    for reader in readers {
        assert!(!fonds.text(reader).is_empty());
    }
    assert_eq!(fonds.json(&["status"])["finished"], false);
}

#[test]
fn readers_leave_alone_the_unfinished_work_that_has_just_killed_one() {
    let fonds = Fonds::new().with_example();
    fonds.write("fonds-data/unfinished", "a reader is finishing this");
    assert!(fonds.exits(0, &["search", "lenses"], "").1.contains("`fonds redrive` tries again"));
    fonds.text(&["redrive"]);
    assert_eq!(fonds.exits(0, &["search", "lenses"], "").1, "");
}

#[test]
fn the_files_of_an_index_commit_that_was_killed_do_not_stop_the_next() {
    let fonds = Fonds::new().with_example();
    let list = files(&fonds.data().join("index")).into_iter().find(|file| file.ends_with("meta.json")).unwrap();
    let before = std::fs::read(&list).unwrap();
    fonds.load(&[json!({"id": "lib/0999"})]);
    std::fs::write(&list, before).unwrap();
    assert_eq!(fonds.json(&["verify", "--repair"])["repaired"], 1);
}
