//! Deleted content leaves no copy behind.

use std::io::Write;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::support::*;

fn holds(folder: &Path, secret: &str) -> bool {
    files(folder).iter().any(|file| String::from_utf8_lossy(&std::fs::read(file).unwrap()).contains(secret))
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
    let on_disk = || secrets.map(|secret| holds(&fonds.data().join("index"), secret));
    let documents = fonds.export();
    assert_eq!(on_disk(), [true; 3]);
    fonds.text(&["tidy"]);
    assert_eq!(on_disk(), [false; 3]);
    assert_eq!(fonds.export(), documents);
}

#[test]
fn half_written_files_and_generations_that_are_no_longer_written_are_deleted() {
    let fonds = Fonds::new().with_example();
    let leftovers = ["store/journal/load/000000#1", "store/state/compacted/table.sst#2", "index/earlier-1/segment"];
    leftovers.iter().for_each(|name| drop(fonds.write(&format!("fonds-data/{name}"), "QZJXKVW")));
    fonds.write("fonds-data/unfinished", "");
    fonds.text(&["status"]);
    assert!(!holds(&fonds.data().join("store"), "QZJXKVW"));
    fonds.text(&["tidy"]);
    assert!(!holds(&fonds.data(), "QZJXKVW"));
    fonds.text(&["verify"]);
}

#[test]
#[ignore = "needs OpenSearch"]
fn a_move_to_a_cluster_leaves_no_embedded_index_behind() {
    let mut fonds = Fonds::new();
    fonds.load(&[json!({"id": "a", "title": "QZJXKVW"})]);
    assert!(holds(&fonds.data().join("index"), "QZJXKVW"));
    fonds.index = Some(new_remote_index());
    fonds.text(&["reindex"]);
    fonds.load(&[json!({"id": "a", "status": "deleted"})]);
    let cluster = fonds.index.take();
    assert!(fonds.exits(0, &["reindex", "--index", "embedded"], "").1.contains("No change or takedown will reach"));
    assert!(!holds(&fonds.data().join("index"), "QZJXKVW") && fonds.export().len() == 1);
    fonds.index = cluster;
}

#[test]
#[cfg(target_os = "linux")]
fn an_interrupted_backup_shadow_or_dry_run_leaves_no_copy() {
    let fonds = Fonds::new();
    fonds.load(&(0..20_000).map(|n| json!({"id": n, "title": "QZJXKVW"})).collect::<Vec<_>>());
    let scratch = fonds.folder.path().join("scratch");
    std::fs::create_dir(&scratch).unwrap();
    let start = |arguments: &[&str]| {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", "TMPDIR=scratch exec \"$@\"", "sh"]).arg(Fonds::program());
        let command = fonds.prepare(shell, arguments);
        let has_opened_one = || {
            let open = std::fs::read_dir(format!("/proc/{}/fd", command.id())).unwrap().flatten();
            open.filter_map(|file| std::fs::read_link(file.path()).ok()).any(|target| target.starts_with(&scratch))
        };
        while !has_opened_one() {
            std::thread::yield_now();
        }
        command
    };
    for arguments in [&["backup", "scratch/backup.jsonl"][..], &["--data", "trial", "shadow", "fonds-data"]] {
        assert!(fonds.kill_when(start(arguments), || true));
        assert_eq!(files(&scratch).len(), 0, "{arguments:?}");
    }
    for signal in ["INT", "KILL"] {
        let mut dry_run = start(&["load", "--dry-run", "-"]);
        dry_run.stdin.as_mut().unwrap().write_all(&[b'\n'; 1 << 18]).unwrap();
        fonds.signal(&dry_run, signal);
        let _input = dry_run.stdin.take();
        assert!(!dry_run.wait().unwrap().success());
        assert_eq!(scratch.read_dir().unwrap().count(), usize::from(signal == "KILL"));
    }
    assert!(start(&["block", "1", "--dry-run"]).wait().unwrap().success());
    assert_eq!(scratch.read_dir().unwrap().count(), 0);
}
