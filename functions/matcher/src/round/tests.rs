//! The matcher's rules, one round at a time, on a state in memory.

use std::sync::Arc;
use std::time::Duration;

use fonds_common::SystemClock;
use fonds_model::time::DAY;
use fonds_model::{Arrival, OperatorDecision, Step, Subject, Verdict, native};
use fonds_state::{State, Writer};

use super::*;

const NOW: i64 = 20_000 * DAY;

struct Rounds {
    writer: Writer,
    meta: Meta,
    time: i64,
    current_load: CurrentLoad<'static>,
    /// What became of the last round's records, with the field that any reject names.
    steps: Vec<(Step, Option<String>)>,
    beneath: Vec<String>,
}

impl Rounds {
    async fn new() -> Self {
        let state =
            State::new(Arc::new(object_store::memory::InMemory::new()), Arc::new(SystemClock), Duration::from_secs(60));
        let config = MergeConfig { precedence: vec!["best".to_owned()], ..MergeConfig::default() };
        let (writer, meta) = (state.writer().await.unwrap(), Meta { config, ..Meta::default() });
        Self { writer, meta, time: NOW, current_load: CurrentLoad::default(), steps: Vec::new(), beneath: Vec::new() }
    }

    /// Runs a round with empty caches, and returns the ids of the changed documents.
    /// Records are JSON with single quotes.
    async fn run(&mut self, records: &[&str], decision: Option<(Subject, Verdict)>) -> String {
        self.time += 1;
        let arrival = Arrival { time: self.time, ..Arrival::default() };
        let records: Vec<_> =
            records.iter().map(|text| native::parse(&text.replace('\'', "\"")).unwrap().record).collect();
        let mut tables = Tables::new(&self.meta, 1 << 20);
        tables
            .entries
            .fetch(&self.writer.rows, records.iter().map(|record| record.id.as_str()).collect())
            .await
            .unwrap();
        let mut round = Round::new(&self.writer.rows, &mut tables, &mut self.meta, self.current_load);
        self.steps.clear();
        for mut record in records {
            record.arrival = arrival;
            let (step, reject) = round.admit(&record, self.time).unwrap();
            self.steps.push((step, reject.and_then(|reject| reject.field)));
        }
        let decision = decision.map(|(subject, verdict)| OperatorDecision { arrival, verdict, subject, reason: None });
        round.apply_decisions(decision.as_slice(), self.time).await.unwrap();
        let (changed, _) = round.finish().await.unwrap();
        self.writer.write(tables.flush(&mut self.meta)).await.unwrap();
        self.beneath = changed.beneath.into_iter().map(|(id, _)| id).collect();
        changed.ids.join(" ")
    }

    async fn send(&mut self, records: &[&str]) -> String {
        self.run(records, None).await
    }

    async fn members(&self, target: &str) -> String {
        Vec::from_iter(self.writer.rows.members(target).await.unwrap().into_keys()).join(" ")
    }

    async fn node(&self, work: &str) -> Node {
        self.writer.rows.node(work).await.unwrap()
    }
}

#[tokio::test]
async fn only_a_newer_and_different_version_changes_a_document() {
    let mut rounds = Rounds::new().await;
    for (record, step, field, changed) in [
        ("{'id':'a','version':2,'title':'Two'}", Step::Merged, None, "a"),
        ("{'id':'a','version':1,'title':'One'}", Step::Stale, None, ""),
        ("{'id':'a','version':3,'title':'Two'}", Step::Unchanged, None, ""),
        ("{'id':'a','status':'deleted'}", Step::Rejected, Some("version"), ""),
        ("{'id':'a','version':3,'title':'Three'}", Step::Merged, None, "a"),
    ] {
        assert_eq!(rounds.send(&[record]).await, changed, "{record}");
        assert_eq!(rounds.steps, [(step, field.map(str::to_owned))], "{record}");
    }
}

#[tokio::test]
async fn members_rank_by_source_and_then_id_with_supplements_last() {
    let mut rounds = Rounds::new().await;
    let supplement = "{'id':'a','status':'supplement','source':'best','links':['k']}";
    rounds.send(&[supplement, "{'id':'c','links':['k']}", "{'id':'b','links':['k']}"]).await;
    assert_eq!(rounds.members("b").await, "b c a");
    assert_eq!(rounds.send(&["{'id':'d','source':'best','links':['k']}"]).await, "a b c d");
    assert_eq!(rounds.members("d").await, "d b c a");
}

#[tokio::test]
async fn citations_join_only_through_a_name_that_is_linked_to() {
    let mut rounds = Rounds::new().await;
    rounds.send(&["{'id':'a','cites':['k']}", "{'id':'b','cites':['k']}"]).await;
    assert_eq!(rounds.members("a").await, "a");
    rounds.send(&["{'id':'c','links':['k']}"]).await;
    assert_eq!(rounds.members("a").await, "a b c");
    assert_eq!(rounds.run(&[], Some((Subject::pair("c".into(), "k".into()), Verdict::Blocked))).await, "a b c");
    assert_eq!(rounds.members("a").await, "a");
}

#[tokio::test]
async fn a_change_that_a_higher_member_hides_changes_no_document() {
    let mut rounds = Rounds::new().await;
    rounds.send(&["{'id':'a','year':1900}", "{'id':'b','links':['a'],'year':1901}"]).await;
    assert_eq!(rounds.send(&["{'id':'b','links':['a'],'year':1902}"]).await, "");
    assert_eq!(rounds.send(&["{'id':'b','links':['a'],'place':'Hull'}"]).await, "a");
}

#[tokio::test]
async fn a_new_title_changes_only_the_parent_and_the_two_neighbours() {
    let mut rounds = Rounds::new().await;
    let children: Vec<String> = (1..=5).map(|number| format!("{{'id':'c{number}','path':'P/{number}'}}")).collect();
    rounds.send(&Vec::from_iter(children.iter().map(String::as_str).chain(["{'id':'p','path':'P'}"]))).await;
    assert_eq!(rounds.send(&["{'id':'c3','path':'P/3','title':'New'}"]).await, "c2 c3 c4 p");
    assert_eq!(rounds.send(&["{'id':'c3','path':'P/3','title':'New','note':'x'}"]).await, "c3");
}

#[tokio::test]
async fn the_smallest_id_of_a_cycle_becomes_its_root_until_the_cycle_breaks() {
    let mut rounds = Rounds::new().await;
    rounds.send(&["{'id':'b','parent':'c'}", "{'id':'c','parent':'a'}", "{'id':'a','parent':'b'}"]).await;
    let root = rounds.node("a").await;
    assert_eq!((root.parent(), root.descendant_count), (None, 2));
    rounds.send(&["{'id':'c'}"]).await;
    assert_eq!((rounds.node("a").await.parent(), rounds.node("c").await.descendant_count), (Some("b"), 2));
}

#[tokio::test]
async fn a_block_reaches_across_a_missing_level_and_outlives_a_deletion() {
    let mut rounds = Rounds::new().await;
    rounds.send(&["{'id':'top','path':'A'}", "{'id':'child','path':'A/X'}", "{'id':'file','path':'A/B/1'}"]).await;
    let decision = |verdict| Some((Subject::Work("top".into()), verdict));
    assert_eq!(rounds.run(&[], decision(Verdict::Blocked)).await, "file top");
    assert!(rounds.beneath.contains(&"top".to_owned()) && rounds.node("file").await.hides());
    rounds.send(&["{'id':'top','status':'deleted'}"]).await;
    assert!(rounds.node("file").await.hides());
    rounds.run(&[], decision(Verdict::Lifted)).await;
    assert!(!rounds.node("file").await.hides());
}

#[tokio::test]
async fn an_unfinished_load_holds_a_new_work_until_its_parent_comes() {
    let mut rounds = Rounds::new().await;
    rounds.current_load = CurrentLoad { load: "load", is_unfinished: true };
    rounds.send(&["{'id':'file','parent':'series'}"]).await;
    assert!(rounds.node("file").await.held);
    assert_eq!(rounds.writer.rows.waiting_for("load", "", 9).await.unwrap(), ["file"]);
    assert_eq!(rounds.send(&["{'id':'series'}"]).await, "file series");
    assert!(!rounds.node("file").await.held && rounds.meta.waiting.is_empty());
}
