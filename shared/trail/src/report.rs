//! Sums up the trails in one scan: how many arrivals reached each step, where the others stopped, and how
//! long each stage took. An *arrival* is one record in one load.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use fonds_common::store::Store;
use fonds_model::Step;
use fonds_model::time::{self, DAY, Micros, SECOND};
use serde::Serialize;

use super::arrival::{Arrival, arrivals};
use super::durations::Durations;
use super::layout;
use super::merge::Merge;
use super::reader::RowGroup;

const FUNNEL: [Step; 4] = [Step::Read, Step::Merged, Step::Embedded, Step::Indexed];
const STAGES: [&str; 4] = ["read to merged", "merged to embedded", "embedded to indexed", "read to indexed"];

/// What to divide a report's arrivals into cohorts by. Days and hours are those in which they were read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grouping {
    Source,
    Load,
    Day,
    Hour,
}

/// Which arrivals to report on, and how to group them. `since` and `until` apply to when they were read.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub source: Option<String>,
    pub load: Option<String>,
    pub since: Option<Micros>,
    pub until: Option<Micros>,
    pub by: Option<Grouping>,
    /// How many ids to list for each step at which arrivals stopped.
    pub ids: usize,
}

/// The figures for all the selected arrivals together, and for each cohort of them.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub all: Cohort,
    /// Empty unless a grouping was chosen.
    pub cohorts: BTreeMap<String, Cohort>,
}

/// The figures for one set of arrivals, such as those of one load or one day.
#[derive(Clone, Debug, Serialize)]
pub struct Cohort {
    /// How many arrivals were read, merged, embedded and indexed, in that order.
    pub funnel: Vec<Reached>,
    /// One entry for each step at which an arrival stopped without being indexed.
    pub stopped: Vec<Stopped>,
    /// One entry for each stage that at least one arrival completed.
    pub latencies: Vec<Latency>,
}

/// How many arrivals got at least as far as a step.
#[derive(Clone, Debug, Serialize)]
pub struct Reached {
    pub step: Step,
    pub count: u64,
}

/// The arrivals whose last event was a given step before `indexed`.
#[derive(Clone, Debug, Serialize)]
pub struct Stopped {
    pub step: Step,
    pub count: u64,
    /// The first of their ids in byte order, up to [`Selection::ids`] of them.
    pub ids: Vec<String>,
}

/// How long arrivals took from one step to another. Percentiles are at most 1% under the true value.
#[derive(Clone, Debug, Serialize)]
pub struct Latency {
    pub stage: &'static str,
    pub count: u64,
    pub p50_micros: u64,
    pub p90_micros: u64,
    pub p99_micros: u64,
    pub max_micros: u64,
}

/// The running totals from which a [`Cohort`] is made.
#[derive(Clone, Default)]
struct Tally {
    /// For each step, how many arrivals ended there, and the first of their ids.
    ended: [(u64, Vec<String>); Step::ALL.len()],
    stages: [Durations; STAGES.len()],
}

impl Tally {
    fn add(&mut self, id: &[u8], arrival: &Arrival, most_ids: usize) {
        let last = arrival.last().step;
        let (count, ids) = &mut self.ended[last as usize];
        *count += 1;
        if last != Step::Indexed && ids.len() < most_ids && ids.last().is_none_or(|named| named.as_bytes() != id) {
            ids.push(String::from_utf8_lossy(id).into_owned());
        }
        let (read, merged, embedded, indexed) = (arrival.read(), arrival.merged(), arrival.embedded, arrival.indexed);
        let spans = [read.zip(merged), merged.zip(embedded), embedded.zip(indexed), read.zip(indexed)];
        for (stage, span) in self.stages.iter_mut().zip(spans) {
            span.into_iter().for_each(|(from, to)| stage.add(to.time - from.time));
        }
    }

    fn add_all(&mut self, other: &Self, most_ids: usize) {
        for ((count, ids), (other_count, other_ids)) in self.ended.iter_mut().zip(&other.ended) {
            *count += other_count;
            ids.extend_from_slice(other_ids);
            ids.sort();
            ids.dedup();
            ids.truncate(most_ids);
        }
        self.stages.iter_mut().zip(&other.stages).for_each(|(stage, other)| stage.add_all(other));
    }

    fn cohort(self) -> Cohort {
        let reached =
            |step: Step| Reached { step, count: self.ended[step as usize..].iter().map(|(count, _)| count).sum() };
        let funnel = FUNNEL.map(reached).into();
        let stopped = Step::ALL.into_iter().zip(self.ended).map(|(step, (count, ids))| Stopped { step, count, ids });
        let latency = |(stage, mut durations): (&'static str, Durations)| {
            let (max_micros, histogram) = (durations.longest, durations.histogram());
            // Rounded down, so that no percentile exceeds the maximum.
            let [p50_micros, p90_micros, p99_micros] =
                [0.5, 0.9, 0.99].map(|quantile| histogram.lowest_equivalent(histogram.value_at_quantile(quantile)));
            Latency { stage, count: histogram.len(), p50_micros, p90_micros, p99_micros, max_micros }
        };
        Cohort {
            funnel,
            stopped: stopped.filter(|stopped| stopped.count > 0 && stopped.step != Step::Indexed).collect(),
            latencies: STAGES.into_iter().zip(self.stages).map(latency).filter(|stage| stage.count > 0).collect(),
        }
    }
}

/// Identifies a cohort during the scan, so that no name has to be formatted for each arrival.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum CohortKey {
    All,
    Named(Arc<str>),
    Began(Micros),
}

impl Selection {
    /// The cohort that an arrival belongs to, or `None` if it is not selected.
    fn cohort_of(&self, arrival: &Arrival) -> Option<CohortKey> {
        const HOUR: Micros = 3600 * SECOND;
        let first = arrival.first;
        let chosen = self.source.as_deref().is_none_or(|source| source == &*first.source)
            && self.load.as_deref().is_none_or(|load| load == &*first.load)
            && self.since.is_none_or(|since| since <= first.time)
            && self.until.is_none_or(|until| first.time < until);
        chosen.then(|| match self.by {
            None => CohortKey::All,
            Some(Grouping::Source) => CohortKey::Named(first.source.clone()),
            Some(Grouping::Load) => CohortKey::Named(first.load.clone()),
            Some(Grouping::Day) => CohortKey::Began(layout::day_of(first.time)),
            Some(Grouping::Hour) => CohortKey::Began(first.time - first.time.rem_euclid(HOUR)),
        })
    }
}

async fn tally(mut merge: Merge, selection: Selection) -> Result<BTreeMap<CohortKey, Tally>> {
    let mut tallies: BTreeMap<CohortKey, Tally> = BTreeMap::new();
    while merge.advance().await? {
        for arrival in arrivals(&merge.history) {
            if let Some(key) = selection.cohort_of(&arrival) {
                tallies.entry(key).or_default().add(&merge.id, &arrival, selection.ids);
            }
        }
    }
    Ok(tallies)
}

/// Divides the ids into one range for each core, with about equally many events. Returns each range's start.
fn range_starts(groups: &[Arc<RowGroup>]) -> Vec<Vec<u8>> {
    let ends = groups.iter().flat_map(|group| [&group.first_id, &group.last_id].map(|id| (id, group.row_count())));
    let mut ends: Vec<_> = ends.collect();
    ends.sort();
    let cores = std::thread::available_parallelism().map_or(1, usize::from).min(8);
    let share = ends.iter().map(|(_, rows)| rows).sum::<usize>() / cores + 1;
    let (mut starts, mut passed) = (vec![Vec::new()], 0);
    for (id, rows) in ends {
        passed += rows;
        starts.extend((passed >= share * starts.len()).then(|| id.clone()));
    }
    starts
}

/// Reports on the selected arrivals, scanning the trail files on up to eight cores.
pub async fn report(store: &Store, selection: &Selection) -> Result<Report> {
    let scan = |groups: Vec<Arc<RowGroup>>| async move {
        let (starts, mut tasks) = (range_starts(&groups), tokio::task::JoinSet::new());
        for (number, from) in starts.iter().enumerate() {
            let merge = Merge::new(store, &groups, from.clone(), starts.get(number + 1).cloned());
            tasks.spawn(tally(merge, selection.clone()));
        }
        tasks.join_all().await.into_iter().collect::<Result<Vec<_>>>()
    };
    // The scan starts a day early. Otherwise an arrival read just before `since` would have no `read` event,
    // and would be selected by the time of a later one.
    let shares = layout::with_row_groups(store, selection.since.map_or(Micros::MIN, |since| since - DAY), scan).await?;
    let (mut all, mut cohorts) = (Tally::default(), BTreeMap::<String, Tally>::new());
    for (key, tally) in shares.into_iter().flatten() {
        all.add_all(&tally, selection.ids);
        let name = match key {
            CohortKey::All => continue,
            CohortKey::Named(name) => name.to_string(),
            CohortKey::Began(time) => time::format(time),
        };
        cohorts.entry(name).or_default().add_all(&tally, selection.ids);
    }
    Ok(Report { all: all.cohort(), cohorts: cohorts.into_iter().map(|(name, tally)| (name, tally.cohort())).collect() })
}
