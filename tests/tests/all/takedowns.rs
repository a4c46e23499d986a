//! What has been taken down stays down, through the command and on the simulated stack.

use std::time::Duration;

use fonds_common::messaging::{Lane, QueueId, Request, wire};
use fonds_common::{Stage, store};
use fonds_index::{EmbeddedIndex, Index};
use fonds_model::{BuiltDocument, DocumentStatus};
use fonds_tests::model::{Change, Decision, Target};
use fonds_tests::simulation::simulated;
use object_store::ObjectStoreExt;
use serde_json::json;

use crate::support::*;

#[test]
fn a_blocked_series_goes_on_hiding_once_deleted_and_check_says_how_to_free_it() {
    let fonds = Fonds::new();
    fonds.load(&[
        json!({"id": "the series", "path": "A/1", "links": ["shelf:1"]}),
        json!({"id": "file", "path": "A/1/a"}),
        json!({"id": "item", "path": "A/1/a/i"}),
        json!({"id": "far", "path": "A/1/never sent/a"}),
        json!({"id": "twin", "links": ["shelf:1"]}),
        json!({"id": "closed", "status": "suppressed", "parent": "the series"}),
        json!({"id": "doubly", "parent": "closed"}),
    ]);
    fonds.text(&["block", "the series"]);
    fonds.load(&[json!({"id": "the series", "status": "deleted"})]);
    assert_eq!((fonds.visible(), &fonds.export()["the series"]["status"]), (vec![], &json!("deleted")));
    assert!(fonds.text(&["explain", "the series"]).contains("goes on hiding"));
    assert!(fonds.text(&["explain", "far"]).contains("lies beneath twin"));

    let problems = fonds.lines(&["check"]);
    let hidden: Vec<_> =
        problems.iter().filter(|problem| problem["kind"] == "hidden only by a deleted record").collect();
    assert_eq!(hidden.iter().map(|problem| &problem["id"]).collect::<Vec<_>>(), ["twin", "far", "file"]);
    assert_eq!(
        hidden[2]["detail"],
        "to publish it and 1 work beneath it, run `fonds block --record 'the series'`; lift that block if the record comes back"
    );
    fonds.text(&["block", "--record", "the series"]);
    assert_eq!(fonds.visible(), ["far", "file", "item", "twin"]);
}

fn oai_page(records: &[String]) -> String {
    format!("<OAI-PMH><ListRecords>{}</ListRecords></OAI-PMH>", records.concat())
}

fn edition(date: &str, components: &[&str]) -> String {
    let components: String =
        components.iter().map(|id| format!("<c id='{id}'><did><unittitle>{id}</unittitle></did></c>")).collect();
    format!(
        "<record><header><identifier>aid</identifier><datestamp>{date}</datestamp></header><metadata><ead><archdesc>\
         <did><unittitle>Papers</unittitle></did><dsc>{components}</dsc></archdesc></ead></metadata></record>"
    )
}

fn deletion(date: &str) -> String {
    format!(
        "<record><header status='deleted'><identifier>aid</identifier><datestamp>{date}</datestamp></header></record>"
    )
}

#[test]
fn an_older_edition_of_a_finding_aid_brings_nothing_back() {
    let (first, second) = (edition("2020-01-01", &["a", "b"]), edition("2021-01-01", &["a"]));
    let histories: [(&[&[&String]], &[&str]); 5] = [
        (&[&[&first, &deletion("2022-01-01")], &[&first]], &[]),
        (&[&[&deletion("2022-01-01"), &first]], &[]),
        (&[&[&first, &deletion("2020-01-01")]], &[]),
        (&[&[&second], &[&first]], &["oai/aid", "oai/aid/a"]),
        (&[&[&first, &deletion("2020-06-01")], &[&second, &first]], &["oai/aid", "oai/aid/a"]),
    ];
    for (number, (pages, expected)) in histories.into_iter().enumerate() {
        let fonds = Fonds::new();
        for page in pages {
            fonds.exits(0, &["load"], &oai_page(&page.iter().map(|record| record.to_string()).collect::<Vec<_>>()));
        }
        assert_eq!(fonds.visible(), expected, "history {number}");
    }
}

#[test]
fn a_finding_aids_deletion_in_a_message_takes_its_components() {
    simulated(0, async {
        let world = calm_world();
        world.start(&[]);
        for (record, shown) in [(edition("2020-01-01", &["a", "b"]), 3), (deletion("2021-01-01"), 0)] {
            world.cloud.send(Stage::Loader, &oai_page(&[record]));
            world.quiet().await.unwrap();
            assert_eq!(visible(documents_of(&world.index)).len(), shown);
        }
    });
}

#[test]
fn a_takedown_that_loses_to_a_date_in_the_near_future_is_rejected() {
    let fonds = Fonds::new();
    fonds.load(&[json!({"id": "a", "modified": (chrono::Utc::now() + chrono::TimeDelta::hours(5)).to_rfc3339()})]);
    assert_eq!(fonds.load(&[json!({"id": "a", "title": "Only stale"})])["stale"], 1);
    for status in ["deleted", "suppressed"] {
        let (_, error) = fonds.exits(3, &["load"], &json!({"id": "a", "status": status}).to_string());
        assert!(error.contains("field modified") && error.contains("in the future"), "{error}");
    }
}

#[tokio::test]
async fn block_says_hidden_only_once_the_index_hides_it() {
    let fonds = Fonds::new().with_example();
    let index = EmbeddedIndex::new(fonds.data().join("index"));
    let generation = index.published().await.unwrap().unwrap();
    index.write(&generation, u64::MAX / 2, &[BuiltDocument::bare("lib/1004", DocumentStatus::Visible)]).await.unwrap();
    index.refresh(&generation).await.unwrap();
    for (arguments, input) in [(&["block", "lib/1004"][..], ""), (&["blocks", "--import", "-"], "id\nlib/1004\n")] {
        let (said, error) = fonds.exits(1, arguments, input);
        assert!(said.is_empty() && error.contains("the index still shows lib/1004"), "{said}{error}");
    }
}

#[test]
fn a_second_full_load_of_a_table_is_refused_until_it_is_dated_and_can_close_the_table() {
    let fonds = Fonds::new();
    let mapping = |table: &str, more: &str| {
        format!(
            "[[tables]]\ntable = '{table}'\nsource = 's'\ncolumns = ['ID', 'TITLE']\nid = 'ID'\ntitle = 'TITLE'\n{more}\n"
        )
    };
    let config = fonds.write("first.toml", mapping("bibs", "") + &mapping("items", ""));
    fonds.write("dms/bibs/LOAD00000001.csv", "1,First\n2,Other\n");
    fonds.write("dms/bibs/20240201-093000000.csv", "U,1,Changed\n");
    fonds.write("dms/items/LOAD00000001.csv", "1,Item\n");
    for _ in 0..2 {
        let summary = fonds.json(&["load", "--config", &config, "dms"]);
        assert_eq!([&summary["rejected"], &summary["warnings"]], [0, 0]);
    }

    let second = fonds.write("again/bibs/LOAD00000001.csv", "1,Second\n");
    assert!(fonds.exits(3, &["load", &second], "").1.contains("set `loaded_at`"));
    let config =
        fonds.write("second.toml", mapping("bibs", "loaded_at = '2024-06-01T00:00:00Z'") + &mapping("items", ""));
    let replace = |table| ["load", "--config", &config, &second, "--replace", "--force", "--table", table];
    assert!(fonds.exits(1, &replace("items"), "").1.contains("check --table"));
    assert_eq!(fonds.json(&replace("BIBS"))["removed"], 1);
    assert_eq!(fonds.visible(), ["s/bibs/1", "s/items/1"]);
    assert_eq!(fonds.export()["s/bibs/1"]["title"], "Second");
}

#[test]
fn a_full_load_whose_suppression_loses_to_an_earlier_change_is_refused() {
    let fonds = Fonds::new();
    let mapping = "[[tables]]\ntable = 'bibs'\ncolumns = ['ID', 'STATUS']\nid = 'ID'\nstatus = 'STATUS'";
    let full = fonds.write("dms/bibs/LOAD00000001.csv", "1,suppressed\n");
    fonds.write("dms/bibs/20240201-093000000.csv", "U,1,visible\n");
    fonds.text(&["load", "--config", &fonds.write("fonds.toml", mapping), "dms"]);
    assert!(fonds.exits(3, &["load", &full], "").1.contains("set `loaded_at`"));
}

#[test]
fn a_file_that_is_overwritten_before_it_is_read_is_rejected() {
    simulated(0, async {
        let world = calm_world();
        let store = world.calm().store;
        for (time, line) in [(1, r#"{"id":"a","status":"deleted"}"#), (2, r#"{"id":"b"}"#)] {
            let written = store.put(&"file".into(), line.into()).await.unwrap();
            world.cloud.notify_of(json!({"key": "file", "eTag": written.e_tag, "size": line.len()}), time);
        }
        world.start(&[]);
        world.quiet().await.unwrap();
        assert_eq!(visible(documents_of(&world.index)), ["b"]);
        assert!(matches!(&rejects_of(&world).await[..], [reject] if reject.cause.contains("overwritten")));
    });
}

#[test]
fn only_a_shadow_takes_a_journal_part_as_input() {
    for is_shadow in [false, true] {
        simulated(0, async {
            let (world, other) = (calm_world(), calm_world());
            let decide = |time, decision| ((time, 1), Change::Decide(Target::Work("a".to_owned()), decision));
            submit(&world.calm(), &[arriving(1, [json!({"id": "a"})]).remove(0), decide(2, Decision::Block)], true)
                .await;
            submit(&other.calm(), &[decide(3, Decision::Lift)], true).await;
            for part in store::list(&other.calm().store, "journal").await.unwrap() {
                let key = format!("input/{}", part.location.filename().unwrap());
                let content = store::read(&other.calm().store, part.location.as_ref()).await.unwrap();
                store::write(&world.calm().store, &key, content).await.unwrap();
                world.cloud.notify(&key, 3);
            }
            world.start(&[Stage::Loader]);
            world.run(move |_, services, _| {
                let (store, settings) =
                    (services.store.clone(), fonds_loader::Settings { is_shadow, ..Default::default() });
                fonds_loader::Loader::new(services, std::sync::Arc::new(move |_| store.clone()), settings)
            });
            world.quiet().await.unwrap();
            assert_eq!(visible(documents_of(&world.index)).len(), usize::from(is_shadow));
            assert_eq!(rejects_of(&world).await.is_empty(), is_shadow);
        });
    }
}

#[test]
fn a_message_of_our_own_that_does_not_decode_is_never_acknowledged() {
    simulated(0, async {
        let world = calm_world();
        let services = world.calm();
        store::write(&services.store, "journal/load/0", wire::pack(&wire::encode(&"no part")).unwrap()).await.unwrap();
        services.messenger.send(Stage::Matcher, &Request::Part("journal/load/0".to_owned())).await.unwrap();
        let stages = [Stage::Loader, Stage::Batcher, Stage::RelationEmbedder, Stage::Ingestor];
        for stage in stages {
            services.messenger.send(stage, &[u64::MAX]).await.unwrap();
        }
        world.start(&[]);
        tokio::time::sleep(Duration::from_secs(24 * 3600)).await;
        assert_eq!((world.dead_letters(), rejects_of(&world).await), (stages.len() + 1, vec![]));
    });
}

#[test]
fn takedowns_on_their_own_pass_the_loads_that_wait_at_every_stage() {
    simulated(0, async {
        let world = calm_world();
        world.start(&[]);
        world.cloud.send(Stage::Loader, &lines_of(&["blocked", "deleted", "edited"].map(|id| json!({"id": id}))));
        world.cloud.send(Stage::Loader, &oai_page(&[edition("2020-01-01", &["a"])]));
        world.quiet().await.unwrap();

        // Neither the main queues after the matcher nor the queue for files will give up a message.
        let later = [Stage::Batcher, Stage::RelationEmbedder, Stage::Ingestor].map(QueueId::from);
        for id in later.into_iter().chain([QueueId(Stage::Loader, Lane::Files)]) {
            world.cloud.queue(id).pause();
        }
        let (matcher, now) = (world.cloud.queue(Stage::Matcher), world.calm().clock.now());
        world.calm().messenger.deliver(Stage::Matcher.into(), vec![wire::encode(&Request::Tick); 2000]).await.unwrap();
        world.cloud.send(Stage::Loader, r#"{"id":"edited","title":"Later"}"#);
        world.cloud.send(Stage::Loader, r#"{"id":"deleted","status":"deleted"}"#);
        world.cloud.send(Stage::Loader, &oai_page(&[deletion("2021-01-01")]));
        let block = ((now, 1), Change::Decide(Target::Work("blocked".to_owned()), Decision::Block));
        fonds_tests::simulation::operator::Operator::new(&world).send(&[block]).await.unwrap();
        while visible(documents_of(&world.index)) != ["edited"] {
            assert!(!matcher.is_empty(), "{:?}", documents_of(&world.index));
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        assert!(!matcher.is_empty() && documents_of(&world.index)["edited"]["title"].is_null());
    });
}
