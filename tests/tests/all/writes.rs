//! Only what changed is written, and documents keep to their bounds.

use fonds_tests::model::{Model, Rules};
use serde_json::{Value, json};

use crate::support::*;

fn leaf(number: usize, version: u64) -> Value {
    json!({"id": format!("leaf{number}"), "version": version, "path": format!("A/{number}"), "title": format!("Leaf {number}"), "data": {"n": number}})
}

fn archive(leaves: usize, version: u64) -> Vec<Value> {
    (0..leaves)
        .map(|number| leaf(number, version))
        .chain([json!({"id": "root", "version": version, "path": "A"})])
        .collect()
}

fn with(mut record: Value, field: &str, value: Value) -> Value {
    record[field] = value;
    record
}

#[test]
fn an_edit_among_3583_siblings_writes_one_document_or_four() {
    let fonds = Fonds::new();
    assert_eq!(fonds.load(&archive(3583, 1))["documents_written"], 3584);
    for version in [1, 2] {
        let again = fonds.load(&archive(3583, version));
        assert_eq!((&again["unchanged"], &again["documents_written"]), (&json!(3584), &json!(0)));
    }
    let edited = with(leaf(100, 3), "data", json!({"n": "changed"}));
    assert_eq!(fonds.load(std::slice::from_ref(&edited))["documents_written"], 1);
    assert_eq!(fonds.load(&[with(edited, "title", json!("Renamed"))])["documents_written"], 4);
    assert_eq!(fonds.export()["leaf101"]["relations"]["previous"]["title"], "Renamed");
}

#[test]
fn a_load_of_many_commits_writes_each_document_once() {
    let fonds = Fonds::new();
    // Twelve parts, so more than one commit, with children in the first and their parents and twins in the second.
    let children = (0..2000).map(|n| json!({"id": format!("c{n}"), "parent": format!("p{}", n % 20)}));
    let filler = (0..110_000).map(|n| json!({"id": n, "status": "deleted"}));
    let parents = (0..20).flat_map(|n| {
        [
            json!({"id": format!("p{n}"), "parent": "p0", "title": "Parent"}),
            json!({"id": format!("t{n}"), "links": [format!("c{n}")]}),
        ]
    });
    let summary = fonds.load(&children.chain(filler).chain(parents).collect::<Vec<_>>());
    assert_eq!(summary["documents_written"], summary["read"]);
}

#[tokio::test]
async fn only_the_first_10000_children_are_listed() {
    let rules = Rules::default();
    let pipeline = InMemory::new(&rules);
    let mut events = arriving(1, archive(10_010, 1));
    pipeline.load(&events).await;
    for (number, written) in [(10_005, 3), (9_999, 4)] {
        let edit = arriving(2, [with(leaf(number, 2), "title", json!("Renamed"))]);
        assert_eq!(pipeline.load(&edit).await, written);
        events.extend(edit);
    }
    Model::of(&events, &rules).check(pipeline.index.documents()).unwrap();
}

#[tokio::test]
async fn a_title_reaches_100_levels_down_and_suppression_all_of_them() {
    let rules = Rules::default();
    let pipeline = InMemory::new(&rules);
    let mut events =
        arriving(1, (0..150_i32).rev().map(|n| json!({"id": format!("n{n}"), "parent": format!("n{}", n - 1)})));
    pipeline.load(&events).await;
    for (time, root, written) in
        [(2, json!({"id": "n0", "title": "Root"}), 101), (3, json!({"id": "n0", "status": "suppressed"}), 150)]
    {
        events.extend(arriving(time, [root]));
        assert_eq!(pipeline.load(&events[events.len() - 1..]).await, written);
        Model::of(&events, &rules).check(pipeline.index.documents()).unwrap();
    }
}

/// Reading with no cache mixes scans, fresh scans after gaps, and single fetches.
#[test]
fn a_catalogue_too_large_to_cache_gives_the_same_documents() {
    use fonds_common::Stage;
    use fonds_tests::simulation::simulated;
    simulated(0, async {
        let world = calm_world();
        world.run(|world, services, _| world.matcher(services, 0));
        world.run(|_, services, _| fonds_batcher::Batcher::new(services, 0));
        world.run(|_, services, _| fonds_relation_embedder::Embedder::new(services, 0));
        world.start(&[Stage::Matcher, Stage::Batcher, Stage::RelationEmbedder]);
        let record = |n: usize, title: &str| json!({"id": format!("{n:05}"), "title": title, "parent": format!("{:05}", n / 2), "data": {"n": n}});
        let all = (0..16_000).map(|n| record(n, "First")).collect::<Vec<_>>();
        let clusters = (2000..2350).chain(15_000..15_350).chain([15_999]).map(|n| record(n, "Second")).collect();
        let mut events = Vec::new();
        for (time, records) in [(1, all), (2, clusters)] {
            let load = arriving(time, records);
            submit(&world.calm(), &load, true).await;
            world.quiet().await.unwrap();
            events.extend(load);
        }
        world.check(&events, &Rules::default()).await.unwrap();
    });
}
