//! Two different things never share an id in silence.

use std::sync::Arc;

use fonds_common::{Stage, store};
use fonds_tests::simulation::simulated;
use serde_json::json;

use crate::support::{Fonds, calm_world, component, documents_of, fault, finding_aid, ids_by_title, rejects_of};

const BOOKS: [&str; 6] = ["Kelp farming", "Organ music", "Tide tables", "Beekeeping", "Lighthouses", "Salt marshes"];
const OTHERS: [&str; 6] = ["Glass", "Volcanoes", "Chess", "Weaving", "Railways", "Poetry"];

/// MARC records numbered from 0. A title of `-` makes a deletion.
fn marc(titles: &[&str]) -> String {
    let record = |(number, title): (usize, &&str)| {
        let status = if *title == "-" { 'd' } else { 'n' };
        format!(
            "<record><leader>00000{status}am a2200000 a 4500</leader><controlfield tag='001'>{number}</controlfield>\
             <datafield tag='245' ind1='0' ind2='0'><subfield code='a'>{title}</subfield></datafield></record>\n"
        )
    };
    format!(
        "<collection xmlns='http://www.loc.gov/MARC21/slim'>{}</collection>",
        String::from_iter(titles.iter().enumerate().map(record))
    )
}

fn titles(fonds: &Fonds) -> Vec<String> {
    ids_by_title(fonds.export()).into_keys().collect()
}

#[test]
fn a_second_finding_aid_under_one_id_is_refused_in_one_load_or_two_unless_forced() {
    let [first, second] = ["ead-same-eadid-1.xml", "ead-same-eadid-2.xml"].map(fault);
    let (together, apart) = (Fonds::new(), Fonds::new());
    let error = together.exits(3, &["load", &first, &second], "").1;
    assert!(error.contains(&first) && error.contains(&second) && error.contains("--force"), "{error}");
    apart.text(&["load", &first]);
    let error = apart.exits(3, &["load", "--replace", "--source", "ead", &second], "").1;
    assert!(error.contains("Pellam Brewery ledgers") && error.contains(&second), "{error}");
    for fonds in [&together, &apart] {
        assert_eq!(
            (titles(fonds), fonds.export().len()),
            (vec!["Malt book".into(), "Pellam Brewery ledgers".into()], 2)
        );
    }
    assert_eq!(apart.json(&["load", "--force", &second])["removed"], 1);
    assert_eq!(titles(&apart), ["Concert bills", "Ostrey Choir papers"]);
}

#[test]
fn a_finding_aid_that_is_renamed_or_processed_again_is_not_refused() {
    let fonds = Fonds::new();
    for (title, files) in [("Orrel papers", BOOKS), ("Tamsin Varn collection", BOOKS), ("Tamsin Varn papers", OTHERS)] {
        fonds.exits(0, &["load", "-"], &finding_aid(title, files.map(|title| component(title, ""))));
    }
    assert_eq!(titles(&fonds).len(), 7);
}

#[test]
fn finding_aids_that_share_a_surname_or_a_common_title_are_different_but_a_suppression_still_counts() {
    let aid = |title: &str, reference: &str, files: [&str; 2]| {
        finding_aid(title, files.map(|title| component(title, ""))).replacen(
            "</did>",
            &format!("<unitid>{reference}</unitid></did>"),
            1,
        )
    };
    for [(a, a_reference), (b, b_reference)] in
        [[("John Smith papers", ""), ("Mary Smith papers", "")], [("Photographs", "MS 1"), ("Photographs", "MS 2")]]
    {
        let fonds = Fonds::new();
        fonds.exits(0, &["load", "-"], &aid(a, a_reference, ["Dairy", "Letters"]));
        fonds.exits(0, &["load", "-"], &aid(a, a_reference, ["Dairy notes", "Letters"]));
        let other = aid(b, b_reference, ["Dairy notes 2", "Cards"]).replacen("<c>", "<c audience='internal'>", 1);
        assert!(fonds.exits(3, &["load", "-"], &other).1.contains("replaces the stored one"));
        assert_eq!(fonds.visible().len(), 2);
        assert!(titles(&fonds).contains(&"Letters".to_owned()));
    }
}

#[test]
fn the_second_of_two_things_with_one_id_in_a_file_is_rejected() {
    for (name, kept, places) in
        [("marc-same-001.xml", "Beekeeping", ["line 3", "line 9"]), ("same-id.csv", "Orrel", ["line 2", "line 3"])]
    {
        let fonds = Fonds::new();
        let error = fonds.exits(3, &["load", "--source", "s", "--replace", &fault(name)], "").1;
        assert!(places.iter().chain(&["--force"]).all(|words| error.contains(words)), "{error}");
        assert!(fonds.text(&["export"]).contains(kept));
        fonds.text(&["load", "--source", "s", "--force", &fault(name)]);
        assert!(!fonds.text(&["export"]).contains(kept));
    }
}

#[test]
fn updates_changes_and_takedowns_still_win() {
    for (files, title) in [
        (vec![marc(&["Kelp farmin"]), marc(&["Kelp farming : a manual"])], Some("Kelp farming : a manual")),
        (vec![marc(&["Kelp farming"]), marc(&["-"]), marc(&["Chess"])], Some("Chess")),
        (vec!["{\"id\":\"a\",\"title\":\"Kelp\"}\n{\"id\":\"a\",\"title\":\"Chess\"}".into()], Some("Chess")),
        (vec!["id,title,version\n7,Kelp,1\n7,Chess,2".into()], Some("Chess")),
        (vec!["Op,id,title\nI,7,Kelp\nU,7,Chess".into()], Some("Chess")),
        (vec!["id,title\n7,Kelp\n7,Kelp".into()], Some("Kelp")),
        (vec!["id,title\n7,Kelp".into(), "id,title\n7,Kelp farming".into()], Some("Kelp farming")),
        (vec!["id,title,status\n7,Kelp,visible\n7,Chess,suppressed".into()], None),
    ] {
        let fonds = Fonds::new();
        files.iter().zip(0..).for_each(|(text, number)| drop(fonds.write(&format!("in/{number}"), text)));
        fonds.text(&["load", "in"]);
        assert_eq!(titles(&fonds), Vec::from_iter(title), "{files:?}");
    }
}

#[test]
fn another_librarys_file_under_the_same_source_replaces_nothing_but_its_deletions_count() {
    let fonds = Fonds::new();
    fonds.exits(0, &["load", "-"], &marc(&[&BOOKS[..], &["Ferries"]].concat()));
    let other = marc(&[&OTHERS[..], &["-", "Knots"]].concat());
    let (out, error) = fonds.exits(3, &["load", "-", "--replace", "--json"], &other);
    assert!(
        out.contains("\"rejected\":6") && error.contains("\"Kelp farming\"") && error.contains("--source"),
        "{error}"
    );
    assert_eq!(
        titles(&fonds),
        ["Beekeeping", "Kelp farming", "Knots", "Lighthouses", "Organ music", "Salt marshes", "Tide tables"]
    );

    // The refusal stands when the load is run again, and when each record is a file of its own.
    fonds.exits(3, &["load", "-"], &other);
    for (number, title) in OTHERS.into_iter().enumerate() {
        fonds.write(&format!("in/{number}"), marc(&[title]).replace(">0<", &format!(">{number}<")));
    }
    fonds.exits(3, &["load", "in"], "");

    // One record that is described afresh is an update.
    fonds.exits(0, &["load", "-"], &marc(&["Glass"]));
    fonds.exits(0, &["load", "-", "--force"], &other);
    assert_eq!(fonds.json(&["show", "marc/5"])["title"], json!("Poetry"));
}

#[test]
fn the_loader_refuses_the_same_unless_it_is_set_to_force() {
    for force_ids in [false, true] {
        simulated(0, async {
            let world = calm_world();
            world.start(&[Stage::Loader]);
            world.run(move |_, services, _| {
                let (store, settings) =
                    (services.store.clone(), fonds_loader::Settings { force_ids, ..Default::default() });
                fonds_loader::Loader::new(services, Arc::new(move |_| store.clone()), settings)
            });
            for (time, books, title) in [(1, BOOKS, "Brewery"), (2, OTHERS, "Choir")] {
                for (name, text) in [("marc", marc(&books)), ("ead", finding_aid(title, []))] {
                    store::write(&world.calm().store, &format!("{name}-{time}"), text).await.unwrap();
                    world.cloud.notify(&format!("{name}-{time}"), time);
                }
                world.quiet().await.unwrap();
            }
            let titles = ids_by_title(documents_of(&world.index));
            assert_eq!(["Glass", "Choir"].map(|title| titles.contains_key(title)), [force_ids; 2]);
            assert_eq!(rejects_of(&world).await.len(), if force_ids { 0 } else { 7 });
        });
    }
}
