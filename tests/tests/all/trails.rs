//! Trail files, their folding, and what `fonds trail` and `fonds report` make of them.

use std::collections::BTreeSet;
use std::sync::Arc;

use fonds_common::store::{self, Store};
use fonds_common::{EventBuffer, Events};
use fonds_model::Step;
use fonds_model::time::{DAY, Micros, SECOND};
use fonds_trail::report::{Cohort, Grouping, Selection, report};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::RowAccessor;
use serde_json::{Value, json};

use crate::support::{Fonds, files, in_repository, lines_of};

const NOON: Micros = 20_000 * DAY + DAY / 2;

fn memory() -> Store {
    Arc::new(object_store::memory::InMemory::new())
}

fn events(step: Step, time: Micros, load: &str, commit: u64, ids: &[&str]) -> Events {
    let source = if step == Step::Read { "archive" } else { "" }.to_owned();
    Events { step, time, load: load.to_owned(), commit, source, ids: ids.iter().map(|&id| id.to_owned()).collect() }
}

/// Writes the events as one invocation would.
async fn write(store: &Store, events: impl IntoIterator<Item = Events>) {
    let trail = EventBuffer::default();
    events.into_iter().for_each(|events| trail.add(events));
    fonds_trail::write(store, &trail).await;
}

async fn keys(store: &Store) -> Vec<String> {
    store::list(store, "trails").await.unwrap().iter().map(|file| file.location.to_string()).collect()
}

type Row = (String, Micros, String, String, i64, String);

/// Every row of every file, read without the trail module.
async fn rows(store: &Store) -> Vec<Row> {
    let mut rows = Vec::new();
    for key in keys(store).await {
        let file = SerializedFileReader::new(store::read(store, &key).await.unwrap()).unwrap();
        rows.extend(file.get_row_iter(None).unwrap().map(Result::unwrap).map(|row| {
            let text = |column| row.get_string(column).unwrap().clone();
            (text(0), row.get_timestamp_micros(1).unwrap(), text(2), text(3), row.get_long(4).unwrap(), text(5))
        }));
    }
    rows
}

async fn cohort(store: &Store, selection: Selection) -> Cohort {
    report(store, &Selection { ids: 10, ..selection }).await.unwrap().all
}

async fn funnel(store: &Store, selection: Selection) -> Vec<u64> {
    cohort(store, selection).await.funnel.iter().map(|reached| reached.count).collect()
}

#[tokio::test]
async fn another_reader_finds_every_event_in_order_before_and_after_a_fold() {
    let (store, mut rng, mut expected) = (memory(), fastrand::Rng::with_seed(1), BTreeSet::new());
    let mut ids: Vec<String> = (0..30_000).map(|number| format!("é/{}", number * 7919 % 30_011)).collect();
    ids.extend(["x".repeat(512), "x".repeat(511), "x".to_owned(), "x\0".to_owned(), "\u{10ffff}".to_owned()]);
    // Files of one row, of a few, of many distinct times, and of more than one row group.
    for (occasions, each) in [(1, 1), (1, 2), (1, 514), (300, 70), (3, 20_000)] {
        let mut written = Vec::new();
        for _ in 0..occasions {
            let chosen: Vec<&str> = ids.iter().rev().skip(rng.usize(..3) * 3000).take(each).map(|id| &**id).collect();
            let step = Step::ALL[rng.usize(..7)];
            let made = events(step, NOON + rng.i64(0..SECOND), &format!("load {}", rng.u8(..9)), rng.u64(..9), &chosen);
            expected.extend(made.ids.iter().map(|id| -> Row {
                (id.clone(), made.time, step.name().into(), made.load.clone(), made.commit as i64, made.source.clone())
            }));
            written.push(made);
        }
        write(&store, written).await;
    }
    let expected: Vec<Row> = expected.into_iter().collect();
    let mut unfolded = rows(&store).await;
    unfolded.sort();
    assert!(unfolded == expected);
    for files in [5, 1] {
        assert_eq!(keys(&store).await.len(), files);
        for id in ids.iter().rev().step_by(4001).chain(&ids[30_000..]).map(|id| &**id).chain(["é/1x", ""]) {
            let found: Vec<Micros> =
                fonds_trail::history(&store, id).await.unwrap().iter().map(|event| event.time).collect();
            assert_eq!(found, expected.iter().filter(|row| row.0 == id).map(|row| row.1).collect::<Vec<_>>(), "{id}");
        }
        fonds_trail::tidy(&store, NOON, 90, true).await.unwrap();
    }
    assert!(rows(&store).await == expected);
}

#[tokio::test]
async fn a_fold_waits_until_it_is_worthwhile_and_old_days_expire() {
    let store = memory();
    for number in 0..64 {
        fonds_trail::tidy(&store, NOON, 90, false).await.unwrap();
        assert_eq!(keys(&store).await.len(), number);
        write(&store, [events(Step::Read, NOON, &number.to_string(), 0, &["a"])]).await;
    }
    fonds_trail::tidy(&store, NOON, 90, false).await.unwrap();
    assert_eq!(keys(&store).await.len(), 1);

    // An invocation that runs past midnight.
    write(&store, [NOON, NOON + DAY].map(|time| events(Step::Read, time, "late", 0, &["b"]))).await;
    fonds_trail::tidy(&store, NOON + DAY, 90, false).await.unwrap();
    let days: Vec<String> = keys(&store).await.iter().map(|key| key[..25].to_owned()).collect();
    assert_eq!(days, ["trails/day=2024-10-04/fol", "trails/day=2024-10-05/new"]);
    assert_eq!(rows(&store).await.len(), 66);

    fonds_trail::tidy(&store, NOON + 91 * DAY, 90, false).await.unwrap();
    assert_eq!(rows(&store).await.iter().map(|row| row.1).collect::<Vec<_>>(), [NOON + DAY]);
}

#[tokio::test]
async fn a_fold_that_died_before_deleting_its_input_counts_nothing_twice() {
    let store = memory();
    write(&store, [events(Step::Read, NOON, "one", 0, &["a", "b"])]).await;
    write(&store, [events(Step::Merged, NOON + 1, "one", 1, &["a"])]).await;
    let mut input = Vec::new();
    for key in keys(&store).await {
        input.push((store::read(&store, &key).await.unwrap(), key));
    }
    fonds_trail::tidy(&store, NOON, 90, true).await.unwrap();
    for (bytes, key) in input {
        store::write(&store, &key, bytes).await.unwrap();
    }
    assert_eq!(rows(&store).await.len(), 6);
    assert_eq!(fonds_trail::history(&store, "a").await.unwrap().len(), 2);
    assert_eq!(funnel(&store, Selection::default()).await, [2, 1, 0, 0]);
    fonds_trail::tidy(&store, NOON, 90, true).await.unwrap();
    assert_eq!(rows(&store).await.len(), 3);
}

/// Each request takes a moment of paused time, and the fold starts at every moment of the reading.
#[tokio::test(start_paused = true)]
async fn a_reader_misses_nothing_while_a_fold_runs() {
    use object_store::throttle::{ThrottleConfig, ThrottledStore};
    let moment = std::time::Duration::from_millis(2);
    let slow = ThrottleConfig { wait_list_per_call: moment, wait_get_per_call: moment, ..Default::default() };
    for delay in 0..12 {
        let store = memory();
        for number in 0..40 {
            write(&store, [events(Step::Read, NOON + number, "one", 0, &["a"])]).await;
        }
        let slowed: Store = Arc::new(ThrottledStore::new(store.clone(), slow));
        let fold = async {
            tokio::time::sleep(moment / 2 * delay).await;
            fonds_trail::tidy(&store, NOON, 90, true).await
        };
        let (history, ()) = tokio::try_join!(fonds_trail::history(&slowed, "a"), fold).unwrap();
        assert_eq!(history.len(), 40, "after {delay}");
    }
}

#[tokio::test]
async fn a_damaged_file_is_named_and_never_panics_a_reader() {
    let store = memory();
    write(&store, [events(Step::Read, NOON, "one", 0, &["a", "ab"]), events(Step::Stale, NOON + 1, "one", 1, &["a"])])
        .await;
    let key = keys(&store).await.remove(0);
    let whole = store::read(&store, &key).await.unwrap();
    let footer_length = u32::from_le_bytes(whole[whole.len() - 8..][..4].try_into().unwrap());
    let pages = 4..whole.len() - 8 - footer_length as usize;
    for place in 0..whole.len() {
        let mut damaged = whole.to_vec();
        damaged[place] ^= 1 << (place % 8);
        store::write(&store, &key, damaged).await.unwrap();
        match fonds_trail::history(&store, "a").await {
            Ok(_) => assert!(!pages.contains(&place), "damage to byte {place} went unnoticed"),
            Err(error) => assert!(error.to_string().contains(&key), "{error:#}"),
        }
    }
}

#[tokio::test]
async fn trails_of_earlier_releases_are_read_and_folded_with_new_ones() {
    for format in 1..=2 {
        let (store, folder) = (memory(), in_repository(&format!("tests/stored/format-{format}/data/store")));
        for file in files(&folder.join("trails")) {
            let key = file.strip_prefix(&folder).unwrap().to_str().unwrap();
            store::write(&store, key, std::fs::read(&file).unwrap()).await.unwrap();
        }
        let time = rows(&store).await[0].1;
        write(&store, [events(Step::Read, time, "new", 0, &["arc/MQ", "new"])]).await;
        let expected: BTreeSet<Row> = rows(&store).await.into_iter().collect();
        let ids: BTreeSet<&String> = expected.iter().map(|row| &row.0).collect();
        for _ in ["as written", "folded"] {
            let mut found = BTreeSet::new();
            for &id in &ids {
                found.extend(fonds_trail::history(&store, id).await.unwrap().iter().map(|event| -> Row {
                    let (step, load, source) = (event.step.name(), &*event.load, &*event.source);
                    (id.clone(), event.time, step.into(), load.into(), event.commit as i64, source.into())
                }));
            }
            assert_eq!(found, expected);
            fonds_trail::tidy(&store, time, 90, true).await.unwrap();
        }
        assert_eq!((keys(&store).await.len(), rows(&store).await.len()), (1, expected.len()));
    }
}

#[tokio::test]
async fn the_funnel_joins_by_commit_and_counts_a_retry_once() {
    use Step::*;
    let (store, at) = (memory(), |seconds| NOON + seconds * SECOND);
    let all = ["done", "batched", "quiet", "overtaken", "unwritten", "stale", "waiting"];
    let story = [
        events(Read, at(0), "one", 0, &all),
        events(Read, at(1), "one", 0, &all),
        events(Merged, at(2), "one", 10, &all[..5]),
        events(Stale, at(2), "one", 10, &["stale"]),
        events(Unchanged, at(3), "one", 10, &["done"]),
        // Built before the change, and written after it.
        events(Indexed, at(3), "", 9, &["unwritten", "quiet"]),
        events(Embedded, at(4), "one", 10, &["done", "unwritten", "relative"]),
        events(Embedded, at(4), "", 11, &["batched"]),
        events(Indexed, at(8), "one", 10, &["done", "relative"]),
        events(Indexed, at(9), "one", 10, &["done"]),
        events(Indexed, at(16), "", 11, &["batched"]),
        events(Read, at(20), "two", 0, &["overtaken"]),
        events(Merged, at(21), "two", 20, &["overtaken"]),
        events(Embedded, at(22), "two", 20, &["overtaken"]),
        events(Indexed, at(23), "two", 20, &["overtaken"]),
        // A day later, for a relative's change.
        events(Embedded, NOON + DAY, "three", 30, &["quiet"]),
        events(Indexed, NOON + DAY, "three", 30, &["quiet"]),
    ];
    for events in story {
        write(&store, [events]).await;
    }
    let of_load = |load: &str| Selection { load: Some(load.to_owned()), ..Selection::default() };
    let first = serde_json::to_value(cohort(&store, of_load("one")).await).unwrap();
    assert_eq!(funnel(&store, of_load("one")).await, [7, 5, 3, 2]);
    assert_eq!(
        first["stopped"],
        json!([
            {"step": "read", "count": 1, "ids": ["waiting"]},
            {"step": "stale", "count": 1, "ids": ["stale"]},
            {"step": "merged", "count": 2, "ids": ["overtaken", "quiet"]},
            {"step": "embedded", "count": 1, "ids": ["unwritten"]},
        ])
    );
    let longest = |stage: &Value| stage["max_micros"].as_i64().unwrap() / SECOND;
    assert_eq!(first["latencies"].as_array().unwrap().iter().map(longest).collect::<Vec<_>>(), [2, 2, 12, 16]);

    assert_eq!(funnel(&store, Selection { since: Some(at(1)), ..Selection::default() }).await, [1; 4]);
    assert_eq!(funnel(&store, Selection { until: Some(at(20)), ..Selection::default() }).await, [7, 5, 3, 2]);
    assert_eq!(funnel(&store, Selection { source: Some("other".into()), ..Selection::default() }).await, [0; 4]);
    for (by, names) in [(Grouping::Load, &["one", "two"][..]), (Grouping::Hour, &["2024-10-04T12:00:00Z"])] {
        let found = report(&store, &Selection { by: Some(by), ..Selection::default() }).await.unwrap();
        assert_eq!(found.cohorts.keys().collect::<Vec<_>>(), names);
        assert_eq!(found.all.funnel[0].count, 8);
    }
}

#[tokio::test]
async fn percentiles_are_within_one_percent() {
    let arrival = |number: i64| {
        let id = number.to_string();
        [events(Step::Read, NOON, "one", 0, &[&id]), events(Step::Merged, NOON + number * 1237, "one", 1, &[&id])]
    };
    // Small cohorts are kept as lists during the scan, and large ones as histograms.
    for count in [100, 5000] {
        let store = memory();
        write(&store, (1..=count as i64).flat_map(arrival)).await;
        let found = cohort(&store, Selection::default()).await.latencies.remove(0);
        assert_eq!((found.count, found.max_micros), (count, count * 1237));
        for (found, percent) in [(found.p50_micros, 50), (found.p90_micros, 90), (found.p99_micros, 99)] {
            let exact = count * percent / 100 * 1237;
            assert!((exact * 99 / 100..=exact).contains(&found), "p{percent} of {count} is {found}");
        }
    }
}

#[test]
fn the_commands_follow_records_through_real_loads() {
    let fonds = Fonds::new();
    let record = |id, version| json!({"id": id, "version": version, "source": "archive", "path": id});
    fonds.load(&[record("a", 2), record("b", 2)]);
    let second = [record("a", 1), record("b", 2), record("a/1", 1), json!({"id": "bad", "status": "lost"})];
    fonds.exits(3, &["load", "-"], &lines_of(&second));
    for _ in ["as written", "folded"] {
        let steps = |id| Value::from_iter(fonds.lines(&["trail", id]).iter().map(|event| event["step"].clone()));
        assert_eq!(
            steps("a"),
            json!(["read", "merged", "embedded", "indexed", "read", "stale", "embedded", "indexed"])
        );
        assert_eq!(steps("bad"), json!(["read", "rejected"]));
        let load = fonds.json(&["trail", "bad"])["load"].clone();
        let found = fonds.json(&["report", "--load", load.as_str().unwrap(), "--by", "source"]);
        let stopped = |step, id| json!({"step": step, "count": 1, "ids": [id]});
        assert_eq!(
            found["all"]["stopped"],
            json!([stopped("rejected", "bad"), stopped("stale", "a"), stopped("unchanged", "b")])
        );
        assert_eq!(found["cohorts"]["archive"]["funnel"][3], json!({"step": "indexed", "count": 1}));
        fonds.text(&["tidy"]);
    }
    assert_eq!(fonds.text(&["report"]).matches("stopped at").count(), 3);
    assert!(fonds.exits(1, &["trail", "never"], "").1.contains("no trail has the id"));
}

#[test]
fn trouble_with_trails_fails_no_load() {
    let fonds = Fonds::new();
    fonds.load(&[json!({"id": "a"})]);
    let trails = fonds.data().join("store/trails");
    let damaged = ["new-1-0.parquet", "new-2-0.parquet"].map(|name| format!("fonds-data/store/trails/day=DAY/{name}"));
    let yesterday = (chrono::Utc::now() - chrono::Days::new(1)).date_naive().to_string();
    damaged.iter().for_each(|name| drop(fonds.write(&name.replace("DAY", &yesterday), "not Parquet")));
    assert_eq!(fonds.load(&[json!({"id": "b"})])["documents_written"], 1);
    assert!(fonds.exits(1, &["report"], "").1.contains("new-1-0.parquet"));

    assert!(!files(&trails).is_empty());
    std::fs::remove_dir_all(&trails).unwrap();
    std::fs::write(&trails, "a file where the folder should be").unwrap();
    assert_eq!(fonds.load(&[json!({"id": "c"})])["documents_written"], 1);
}
