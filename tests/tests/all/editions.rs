//! A component keeps its id, and its block, from one edition of its finding aid to the next.

use fonds_common::store;
use fonds_tests::simulation::faults::Faults;
use fonds_tests::simulation::simulated;
use fonds_tests::simulation::world::World;
use serde_json::json;

use crate::support::{Fonds, component, documents_of, fault, finding_aid, ids_by_title, json_lines, rejects_of};

fn titles(fonds: &Fonds) -> Vec<String> {
    ids_by_title(fonds.export()).into_keys().collect()
}

fn load(fonds: &Fonds, status: i32, components: &[String]) -> (serde_json::Value, String) {
    let (out, error) = fonds.exits(status, &["load", "-", "--json"], &finding_aid("Clinic", components.to_vec()));
    (json_lines(&out).remove(0), error)
}

#[test]
fn a_retitled_series_keeps_its_ids_and_its_block_in_a_load_a_dry_run_a_verify_and_a_restore() {
    let (fonds, second) = (Fonds::new(), fault("ead-retitled-2.xml"));
    fonds.text(&["load", &fault("ead-retitled-1.xml")]);
    let first = ids_by_title(fonds.export());
    fonds.text(&["block", &first["Case files"]]);
    assert_eq!(fonds.json(&["load", "--dry-run", &second])["dry_run"]["newly_public"], json!([]));
    fonds.text(&["backup", "backup"]);
    assert_eq!(fonds.json(&["load", &second])["removed"], 0);
    assert_eq!((titles(&fonds), fonds.export().len()), (vec!["Clinic records".to_owned()], 3));
    fonds.text(&["verify", &second]);
    assert!(!fonds.text(&["convert", &second]).contains(&first["Case files"]));

    fonds.text(&["unblock", &first["Case files"]]);
    assert_eq!(ids_by_title(fonds.export())["Patient case files"], first["Case files"]);
    let restored = Fonds::new();
    restored.text(&["restore", &fonds.path("backup")]);
    restored.text(&["replay", "--from", &fonds.path("fonds-data")]);
    assert_eq!(restored.export(), fonds.export());
}

#[test]
fn a_block_stays_with_its_component_when_ids_are_counted_out_again() {
    let fonds = Fonds::new();
    fonds.text(&["load", &fault("ead-renumbered-1.xml")]);
    fonds.text(&["block", "ead/regen/d1e20"]);
    for _ in 0..2 {
        fonds.text(&["load", &fault("ead-renumbered-2.xml")]);
        assert_eq!(titles(&fonds), ["Agendas", "Annual reports", "Varn Clinic records"]);
        assert_eq!((&*ids_by_title(fonds.export())["Annual reports"], fonds.export().len()), ("ead/regen/d1e40", 4));
    }
}

#[test]
fn an_exporters_key_outlives_a_backup_and_is_not_published() {
    let keyed = |title, key| {
        format!("<c><did><unittitle>{title}</unittitle><unitid type='aspace_uri'>/objects/{key}</unitid></did></c>")
    };
    let (fonds, restored) = (Fonds::new(), Fonds::new());
    load(&fonds, 0, &[keyed("Agendas", 1), keyed("Register", 2)]);
    restored.exits(0, &["restore", "-"], &fonds.text(&["backup", "-"]));
    load(&restored, 0, &[keyed("Admissions", 2).replace("/objects", "/moved/objects"), keyed("Agendas", 1)]);
    assert_eq!(ids_by_title(restored.export())["Admissions"], ids_by_title(fonds.export())["Register"]);
    assert!(!restored.text(&["export"]).contains("objects"));
}

#[test]
fn two_editions_in_one_load_share_their_ids() {
    let fonds = Fonds::new();
    fonds.text(&["load", &fault("ead-retitled-1.xml"), &fault("ead-retitled-2.xml")]);
    assert_eq!((fonds.export().len(), &*titles(&fonds)[1]), (3, "Patient case files"));
}

#[test]
fn what_could_be_a_hidden_component_is_blocked_and_named_once() {
    for is_hidden_by_a_twin in [false, true] {
        let fonds = Fonds::new();
        load(&fonds, 0, &[component("Agendas", ""), component("Register", "")]);
        let register = &ids_by_title(fonds.export())["Register"];
        if is_hidden_by_a_twin {
            fonds.load(&[json!({"id": "a twin", "status": "suppressed", "links": [register]})]);
        } else {
            fonds.text(&["block", register]);
        }
        let second = [component("Admissions", &component("One patient", "")), component("Agendas", "")];
        let (summary, error) = load(&fonds, 3, &second);
        assert_eq!((titles(&fonds), &summary["removed"]), (vec!["Agendas".to_owned(), "Clinic".to_owned()], &json!(1)));
        assert!(error.contains("\"Admissions\" is now blocked") && error.contains(register), "{error}");

        for blocked in summary["blocked"].as_array().unwrap() {
            fonds.text(&["unblock", blocked.as_str().unwrap()]);
        }
        assert_eq!(load(&fonds, 0, &second).0["documents_written"], 0);
        assert_eq!(titles(&fonds).len(), 4);
    }
}

#[test]
fn the_files_of_a_blocked_series_stay_hidden_when_its_new_record_is_rejected() {
    let fonds = Fonds::new();
    let files = component("Register", "") + &component("Letters", "");
    load(&fonds, 0, &[component("Case files", &files)]);
    fonds.text(&["block", &ids_by_title(fonds.export())["Case files"]]);
    load(&fonds, 3, &[component(&"Too long. ".repeat(4000), &files)]);
    assert_eq!((titles(&fonds), fonds.export().len()), (vec!["Clinic".to_owned()], 4));
}

#[test]
fn a_finding_aid_too_large_to_hold_in_memory_arrives_whole() {
    let fonds = Fonds::new();
    let note = |number: usize| format!("<odd><p>{}</p></odd>", format!("{number:04}").repeat(250_000));
    load(&fonds, 0, &Vec::from_iter((0..36).map(|number| component(&format!("File {number}"), &note(number)))));
    let documents = fonds.export();
    for number in [0, 34, 35] {
        let id = &ids_by_title(documents.clone())[&format!("File {number}")];
        assert!(documents[id]["data"]["notes"][0] == format!("{number:04}").repeat(250_000));
    }
}

/// Each edition retitles the series and adds a file, so only carried ids give one document for each component.
#[test]
fn loaders_side_by_side_agree_on_ids_under_every_fault() {
    for seed in 0..12 {
        simulated(seed, async {
            let world = World::new(Faults::new(seed, (seed % 3) as f64), None);
            let (store, titles) = (world.calm().store, ["Case files", "Patients", "Wards", "Medical notes"]);
            for (edition, title) in titles.into_iter().enumerate() {
                let files =
                    ["Register", "Letters", "Plans", "Diet book", "X-rays", "Visitors", "Rules"][..edition + 4].iter();
                let series = component(title, &files.map(|title| component(title, "")).collect::<String>());
                let key = format!("edition-{edition}.xml");
                store::write(&store, &key, finding_aid("Clinic", [series])).await.unwrap();
                world.cloud.notify(&key, edition as i64 + 1);
            }
            world.start(&[]);
            world.quiet().await.unwrap();
            let documents = documents_of(&world.index);
            let series = &documents[&ids_by_title(documents.clone())["Medical notes"]];
            assert_eq!((documents.len(), &series["relations"]["child_count"]), (9, &json!(7)), "seed {seed}");
            assert_eq!((rejects_of(&world).await, world.dead_letters()), (vec![], 0), "seed {seed}");
        });
    }
}
