//! Random histories, in any order and batch size, against the model.

use fonds_catalogue::backup;
use fonds_common::Packer;
use fonds_model::DocumentStatus;
use fonds_tests::history::{self, Histories};
use fonds_tests::model::{Change, Decision, Event, Model, Rules, Target};
use serde_json::json;

use crate::support::{InMemory, arriving, documents_of, visible};

fn seeds(count: u64) -> std::ops::Range<u64> {
    0..count * std::env::var("FONDS_TEST_EFFORT").map_or(1, |times| times.parse().unwrap())
}

/// The last events of a history, one a line.
fn describe(events: &[Event]) -> String {
    let line = |((time, _), change): &Event| match change {
        Change::Record(sent) => {
            let mut record = serde_json::to_value(sent).unwrap();
            record.as_object_mut().unwrap().retain(|_, value| !value.is_null() && *value != json!([]));
            format!("\n{time} {record} {:?}", sent.set)
        }
        other => format!("\n{time} {other:?}"),
    };
    events[events.len().saturating_sub(70)..].iter().map(line).collect()
}

async fn holds(seed: u64, mut histories: Histories, mut delivered: Vec<Event>, length: usize) {
    let mut rules = histories.rules();
    let mut pipeline = InMemory::new(&rules);
    pipeline.load(&delivered).await;
    let mut events: Vec<Event> = (0..length).map(|_| histories.event()).collect();
    let rng = &mut histories.rng.fork();
    if rng.bool() {
        let repeats: Vec<Event> = (0..length / 4).map(|_| events[rng.usize(..length)].clone()).collect();
        events.extend(repeats);
        rng.shuffle(&mut events);
    }
    let most = [1, 3, 12][rng.usize(..3)];
    while !events.is_empty() {
        let batch: Vec<Event> = events.drain(..rng.usize(1..=most).min(events.len())).collect();
        let reconfigured = rng.u8(..40) == 0;
        if reconfigured {
            rules = histories.rules();
        }
        if reconfigured || rng.u8(..8) == 0 {
            pipeline.restart(&rules);
        }
        pipeline.load(&batch).await;
        delivered.extend(batch.clone());
        let checked = Model::of(&delivered, &rules).check(pipeline.index.documents());
        checked.unwrap_or_else(|error| panic!("seed {seed}, after {}\n{error}", describe(&delivered)));

        // A sweep is a commit of its own, and may undo what the commit before it did.
        let swept = reconfigured
            || batch.iter().any(|(_, change)| matches!(change, Change::Edition(..) | Change::WholeSource(_)));
        let rewritten = std::mem::take(&mut pipeline.index.contents().rewritten);
        let needless = rewritten.iter().find(|built| !swept && built.status != Some(DocumentStatus::Suppressed));
        assert!(needless.is_none(), "seed {seed}: {needless:?} was written unchanged after {}", describe(&delivered));
    }
}

#[tokio::test]
async fn the_index_is_the_models_after_every_batch_and_nothing_public_is_rewritten() {
    for seed in seeds(150) {
        holds(seed, Histories::new(seed), Vec::new(), 50).await;
    }
}

#[tokio::test]
async fn groups_cross_the_size_limit_both_ways() {
    for seed in seeds(8) {
        let mut histories = Histories::new(seed);
        let crowd = histories.crowd();
        holds(seed, histories, crowd, 30).await;
    }
}

/// Enough parts for the command's two matcher workers to overlap.
#[tokio::test(flavor = "multi_thread")]
async fn a_load_of_many_parts_is_applied_in_order() {
    let pipeline = InMemory::new(&Rules::default());
    let events = arriving(1, (0..900).map(|n| json!({"id": format!("r{}", n % 30), "version": n, "title": n.to_string(), "parent": format!("r{}", n % 7), "links": [format!("key{}", n % 50)]})));
    let mut writer = pipeline.catalogue.new_load().await.unwrap();
    writer.packer = Packer::new(writer.load.clone(), 1, Default::default());
    for event in &events {
        writer.add(0, |part| history::add_to(part, event)).await.unwrap();
    }
    let outcome = writer.finish().await.unwrap();
    assert_eq!((outcome.outcomes.changed, outcome.outcomes.stale, outcome.documents_written), (900, 0, 30));
    Model::of(&events, &Rules::default()).check(pipeline.index.documents()).unwrap();
}

/// A random tree, placed by paths and by parents, of which some levels were never sent.
fn tree(rng: &mut fastrand::Rng) -> Vec<serde_json::Value> {
    let (mut paths, mut records) = (vec!["R".to_owned()], Vec::new());
    for number in 0..rng.usize(4..20) {
        let parent = (number > 0).then(|| rng.usize(number.saturating_sub(4)..number));
        paths.extend(parent.map(|parent| format!("{}/{number}", paths[parent])));
        let mut record = json!({"id": format!("r{number}"), "links": [format!("key:{number}")], "path": paths[number]});
        if let Some(parent) = parent.filter(|_| rng.bool()) {
            record["parent"] = format!("{}{parent}", ["r", "key:"][rng.usize(..2)]).into();
        }
        record["status"] = if rng.u8(..6) == 0 { "suppressed" } else { "visible" }.into();
        records.extend((rng.u8(..8) > 0).then_some(record));
    }
    records
}

#[tokio::test]
async fn in_a_tree_with_no_twins_no_deletion_makes_a_hidden_work_visible() {
    let mut hidden_by_others = 0;
    for seed in seeds(60) {
        let (rng, pipeline) = (&mut fastrand::Rng::with_seed(seed), InMemory::new(&Rules::default()));
        let mut records = tree(rng);
        let mut events = arriving(1, records.clone());
        let blocked = Target::Work(format!("r{}", rng.u8(..8)));
        events.push(((2, 1), Change::Decide(blocked, Decision::Block)));
        pipeline.load(&events).await;
        let mut shown = visible(documents_of(&pipeline.index));
        hidden_by_others += records.iter().filter(|record| record["status"] == "visible").count() - shown.len();
        rng.shuffle(&mut records);
        for (some, time) in records.chunks(rng.usize(1..4)).zip(3..) {
            pipeline
                .load(&arriving(time, some.iter().map(|record| json!({"id": record["id"], "status": "deleted"}))))
                .await;
            let now = visible(documents_of(&pipeline.index));
            assert!(now.iter().all(|id| shown.contains(id)), "seed {seed}: {now:?} after {shown:?}");
            shown = now;
        }
    }
    assert!(hidden_by_others > 100, "{hidden_by_others}");
}

#[tokio::test]
async fn a_backup_restores_to_the_same_documents_which_then_change_alike() {
    for seed in seeds(60) {
        let mut histories = Histories::new(seed);
        let rules = histories.rules();
        let (original, mut copy, mut file) = (InMemory::new(&rules), InMemory::new(&rules), Vec::new());
        for _ in 0..3 {
            original.load(&(0..15).map(|_| histories.event()).collect::<Vec<_>>()).await;
        }
        backup::write(&original.catalogue, &mut file).await.unwrap();
        copy.catalogue.part_records = histories.rng.usize(1..20);
        let opened = backup::BackupReader::new("a backup".to_owned(), std::io::Cursor::new(file)).unwrap();
        opened.restore(&copy.catalogue).await.unwrap();
        for _ in 0..3 {
            assert_eq!(documents_of(&copy.index), documents_of(&original.index), "seed {seed}");
            let events: Vec<Event> = (0..4).map(|_| histories.event()).collect();
            original.load(&events).await;
            copy.load(&events).await;
        }
    }
}
