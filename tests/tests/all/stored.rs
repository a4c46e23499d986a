//! What earlier releases stored still opens. The folders of `tests/stored` were written by those
//! releases, and are never changed.

use std::time::Duration;

use fonds_common::{Stage, store};
use fonds_state::Meta;
use fonds_tests::simulation::faults::Faults;
use fonds_tests::simulation::simulated;
use fonds_tests::simulation::world::World;
use object_store::ObjectStoreExt;
use serde_json::json;

use crate::support::*;

fn copy_folder(format: &std::path::Path, to: &Fonds) {
    for file in files(&format.join("data")) {
        let name = file.strip_prefix(format.join("data")).unwrap();
        to.write(&format!("fonds-data/{}", name.display()), std::fs::read(&file).unwrap());
    }
}

#[test]
fn every_stored_data_folder_and_backup_opens_whole() {
    for format in 1..=Meta::FORMAT {
        let format = in_repository(&format!("tests/stored/format-{format}"));
        let expected = by_id(json_lines(&std::fs::read_to_string(format.join("documents.jsonl")).unwrap()));
        let (opened, restored) = (Fonds::new(), Fonds::new());
        copy_folder(&format, &opened);
        restored.text(&["restore", format.join("backup.jsonl").to_str().unwrap()]);
        // An upgrade writes merged works again, with the sources and types of their members.
        let upgrade_writes = opened.json(&["replay"])["documents_written"].as_u64().unwrap();
        let merged = expected.values().filter(|work| work.get("merged").is_some()).count() as u64;
        assert!(upgrade_writes <= if format.ends_with("format-1") { merged } else { 0 });
        let replayed = opened.json(&["replay"]);
        assert!(replayed["read"].as_u64() >= Some(expected.len() as u64) && replayed["documents_written"] == 0);
        assert!(opened.text(&["trail", "arc/MQ"]).contains("indexed"));

        for fonds in [opened, restored] {
            assert_eq!(fonds.export(), expected);
            fonds.text(&["verify"]);
            assert_eq!(fonds.found(&["acoustics"]), ["arc/MQ/2/1"]);
            assert_eq!(fonds.json(&["blocks", "lib/1004"])["reason"], "asked for");
            assert_eq!(fonds.load(&[json!({"id": "versioned", "version": 4})])["stale"], 1);
            assert_eq!(fonds.load(&[json!({"id": "absent-parent"})])["documents_written"], 2);
        }
    }
}

/// A stack as format 1 left it, with takedowns waiting at every stage, half a load in and a sweep to come.
async fn stack_in_format_1(world: &World) -> Documents {
    let folder = in_repository("tests/stored/format-1-stack");
    let lines = |name| json_lines(&std::fs::read_to_string(folder.join(name)).unwrap());
    // A message names the input file by its ETag. The store in memory counts its writes to make one.
    let (input, content) = ("input/file.jsonl", std::fs::read(folder.join("bucket/input/file.jsonl")).unwrap());
    while world.calm().store.put(&input.into(), content.clone().into()).await.unwrap().e_tag.unwrap() != "\"60\"" {}
    for file in files(&folder.join("bucket")).into_iter().filter(|file| !file.ends_with(input)) {
        let key = file.strip_prefix(folder.join("bucket")).unwrap().to_str().unwrap();
        store::write(&world.calm().store, key, std::fs::read(&file).unwrap()).await.unwrap();
    }
    for message in lines("messages.jsonl") {
        let stage = Stage::ALL.into_iter().find(|stage| message["stage"] == stage.to_string()).unwrap();
        world.cloud.send(stage, message["body"].as_str().unwrap());
    }
    let generation = &world.state().snapshot().await.unwrap().unwrap().meta.generations[0];
    world.index.fill(generation, &lines("documents.jsonl")).await;
    by_id(lines("documents.jsonl"))
}

#[test]
fn a_format_1_stack_upgrades_with_its_messages_under_any_fault_and_publishes_nothing_new() {
    for seed in 0..30 {
        simulated(seed, async {
            let world = World::new(Faults::new(seed, 0.03), None);
            let before = stack_in_format_1(&world).await;
            let hidden = before.iter().filter(|(_, document)| document["status"] != "visible");
            world.index.contents().taken_down = hidden.map(|(id, _)| id.clone()).collect();
            world.start(&[]);
            world.quiet().await.unwrap();
            tokio::time::sleep(Duration::from_secs(700)).await;
            world.check_takedowns().unwrap();

            let documents = documents_of(&world.index);
            assert_eq!(
                visible(documents.clone()),
                ["beneath-long", "heir", "holder-a", "long", "new-1", "new-2"],
                "seed {seed}"
            );
            assert_eq!(documents["beneath-long"], before["beneath-long"]);
            assert_eq!([&documents["gone"]["successor"], &documents["series"]["status"]], ["heir", "deleted"]);
            let mut listed: Vec<String> =
                rejects_of(&world).await.into_iter().map(|warning| warning.id.unwrap()).collect();
            listed.sort();
            listed.dedup();
            assert_eq!(listed, ["bare", "series"]);
        });
    }
}

#[test]
fn a_finding_aid_from_format_1_keeps_its_edition() {
    let (opened, restored, format) = (Fonds::new(), Fonds::new(), in_repository("tests/stored/format-1"));
    copy_folder(&format, &opened);
    assert_eq!(opened.json(&["status"])["finished"], false);
    opened.text(&["tidy"]);
    restored.text(&["restore", format.join("backup.jsonl").to_str().unwrap()]);
    for fonds in [opened, restored] {
        let lines = json_lines(&fonds.text(&["backup", "-"]));
        let editions: Vec<_> = lines.iter().filter_map(|line| line.get("edition")).collect();
        let collection = lines.iter().find(|line| line["record"]["native"]["id"] == "aids/ms1").unwrap();
        assert_eq!((editions.len(), &editions[0]["stamp"]["arrival"]), (1, &collection["record"]["arrival"]));
    }
}

#[test]
fn a_format_1_folder_and_backup_list_the_blocks_on_deletions_and_keep_hiding_by_them() {
    let (fonds, restored) = (Fonds::new(), Fonds::new());
    let bucket = in_repository("tests/stored/format-1-stack/bucket");
    for file in files(&bucket.join("state")) {
        fonds.write(
            &format!("fonds-data/store/{}", file.strip_prefix(&bucket).unwrap().display()),
            std::fs::read(&file).unwrap(),
        );
    }
    let backup = std::fs::read_to_string(in_repository("tests/stored/format-1-stack/backup.jsonl")).unwrap();
    for (fonds, said) in
        [(&fonds, fonds.exits(0, &["reindex"], "").1), (&restored, restored.exits(0, &["restore", "-"], &backup).1)]
    {
        assert!(
            said.contains("series is blocked and deleted") && said.contains("bare is blocked and deleted"),
            "{said}"
        );
        assert!(fonds.text(&["check"]).contains("block on a deleted record: 2"));
        fonds.load(&[json!({"id": "series", "status": "deleted"})]);
        let documents = fonds.export();
        for id in ["file", "twin", "child", "across-a-gap", "beneath-dropped", "shared"] {
            assert_eq!(documents[id]["status"], "suppressed", "{id}");
        }
    }
}

#[test]
fn an_embedded_index_from_format_1_goes_on_working() {
    let fonds = Fonds::new();
    copy_folder(&in_repository("tests/stored/format-1"), &fonds);
    crate::search::is_written_and_searched_until_a_reindex(&fonds);
}
