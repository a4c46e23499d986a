//! One commit: applies parts, keeps count of loads, and decides which changes wait and which go out.

use std::collections::BTreeMap;

use anyhow::Result;
use bytes::Bytes;
use fonds_rules::config::MergeConfig;
use fonds_rules::record::{Record, Status};
use fonds_rules::time::{DAY, Micros};
use fonds_shared::index::Generation;
use fonds_shared::messaging::{Changed, Order, Part, Sequence, wire};
use fonds_shared::metrics::Metric;
use fonds_shared::receipts::Ticket;
use fonds_shared::rejects::Reject;
use fonds_shared::stage::Invocation;
use fonds_shared::state::{Batch, Dispatch, Entry, Floor, HELD, Load, Meta, Row, Rows, Sweep};
use fonds_shared::trail::{Events, Step};
use fonds_shared::{Map, Set};

use crate::round::Round;
use crate::tables::Tables;
use crate::{Message, Settings, sweep};

/// A load's changes go out early at this size, which bounds the batcher's memory.
const MOST_HELD_IDS: u64 = 5_000_000;
/// Longer than a part can wait in a queue and its dead-letter queue.
const LOADS_KEPT_FOR: Micros = 30 * DAY;

pub struct Commit<'a> {
    rows: &'a Rows,
    tables: &'a mut Tables,
    before: Meta,
    meta: Meta,
    number: u64,
    now: Micros,
    held: Map<String, Bytes>,
    rejects: BTreeMap<String, Vec<Reject>>,
    report: Report,
}

pub struct Outcome {
    /// None if nothing changed.
    pub batch: Option<Batch>,
    pub meta: Meta,
    pub held: Map<String, Bytes>,
    pub rejects: BTreeMap<String, Vec<Reject>>,
    pub report: Report,
}

/// How much of some parts is applied. What takes something out of public view does not wait for
/// the rest of its load.
#[derive(Clone, Copy)]
enum Share<'a> {
    All,
    /// These records, and the operator's decisions.
    Urgent(&'a Set<&'a str>),
    /// All but these records and those decisions.
    Rest(&'a Set<&'a str>),
}

impl Share<'_> {
    fn has(self, id: &str) -> bool {
        match self {
            Self::All => true,
            Self::Urgent(withdrawn) => withdrawn.contains(id),
            Self::Rest(withdrawn) => !withdrawn.contains(id),
        }
    }

    fn has_decisions(self) -> bool {
        !matches!(self, Self::Rest(_))
    }
}

fn records_of<'p>(parts: &[&'p Part]) -> impl Iterator<Item = &'p Record> {
    parts.iter().flat_map(|part| &part.records)
}

/// Takes a share of a part into a round. Returns its ids, by what became of them.
async fn admit(
    round: &mut Round<'_>,
    part: &Part,
    share: Share<'_>,
    rejects: &mut BTreeMap<String, Vec<Reject>>,
) -> Result<BTreeMap<Step, Vec<String>>> {
    let mut steps: BTreeMap<Step, Vec<String>> = BTreeMap::new();
    for record in part.records.iter().filter(|record| share.has(&record.id)) {
        let step = round.admit(record)?;
        if step == Step::Rejected {
            let cause = "missing, while the stored record has one, so this would be ignored; give it a higher version";
            let reject = Reject::of_record(record, Some("version"), cause.to_owned());
            rejects.entry(part.load.clone()).or_default().push(reject);
        }
        steps.entry(step).or_default().push(record.id.clone());
    }
    round.see(part.sightings.iter().filter(|(id, _)| share.has(id)).collect()).await?;
    if share.has_decisions() {
        round.rule(&part.rulings).await?;
    }
    Ok(steps)
}

/// What became of each record, by load.
#[derive(Default)]
pub struct Report(Vec<(String, Step, Vec<String>)>);

impl Report {
    pub fn publish(self, invocation: &Invocation, time: Micros, commit: u64) {
        for (load, step, ids) in self.0 {
            let metric = match step {
                Step::Stale => Metric::Stale,
                Step::Unchanged => Metric::Unchanged,
                Step::Rejected => Metric::Rejected,
                _ => Metric::Records,
            };
            invocation.metrics.add(metric, ids.len() as u64);
            invocation.trail.add(Events { step, time, load, commit, source: String::new(), ids });
        }
    }
}

impl<'a> Commit<'a> {
    pub fn begin(rows: &'a Rows, tables: &'a mut Tables, before: Meta, now: Micros) -> Self {
        // Following the time, so that a restored state cannot go back.
        let number = (before.number + 1).max(now as u64);
        let mut meta = before.clone();
        if before.number == 0 {
            meta = Meta { format: Meta::FORMAT, generations: vec![Generation::first()], tidied: now, ..meta };
        }
        Self {
            rows,
            tables,
            before,
            meta,
            number,
            now,
            held: Map::default(),
            rejects: BTreeMap::new(),
            report: Report::default(),
        }
    }

    pub async fn apply(&mut self, messages: &[Message], settings: &Settings) -> Result<()> {
        let mut loads: BTreeMap<Option<&str>, Vec<(&Part, bool)>> = BTreeMap::new();
        for message in messages {
            if let Message::Part(part) | Message::Fragment(part) = message {
                let load = (part.sequence != Sequence::Alone).then_some(part.load.as_str());
                loads.entry(load).or_default().push((part, matches!(message, Message::Part(_))));
            }
        }
        let ticked = messages.iter().any(|message| matches!(message, Message::Tick));
        let sweeping = self.meta.sweeps.iter().map(|sweep| sweep.load.as_str());
        let open = self.meta.open_loads.iter().map(String::as_str).filter(|_| ticked);
        let named: Vec<&str> = loads.keys().flatten().copied().chain(sweeping).chain(open).collect();
        self.tables.loads.load(self.rows, named).await?;

        // First, because a sweep reads only what is committed.
        if ticked {
            self.sweep().await?;
        }
        if let Some(config) = settings.config.as_ref().filter(|&config| *config != self.meta.config) {
            self.reconfigure(config).await?;
        }
        for (load, parts) in loads {
            match load {
                Some(load) => self.apply_load(load, parts).await?,
                None => {
                    let parts: Vec<&Part> = parts.into_iter().map(|(part, _)| part).collect();
                    let changed = self.apply_parts(&parts, Share::All).await?;
                    self.release_now(None, changed);
                }
            }
        }
        if ticked {
            self.release_stalled(settings.stall.as_micros() as Micros);
            self.forget_old_loads().await?;
        }
        Ok(())
    }

    async fn apply_load(&mut self, name: &str, mut parts: Vec<(&Part, bool)>) -> Result<()> {
        let load = self.tables.loads.edit(name);
        parts.retain(|&(part, whole)| {
            let Sequence::Numbered { number, last } = part.sequence else { return false };
            if whole && last {
                load.part_count = Some(number + 1);
            }
            !load.finished && if whole { load.parts.insert(number) } else { !load.parts.contains(&number) }
        });
        let parts: Vec<&Part> = parts.into_iter().map(|(part, _)| part).collect();
        if parts.is_empty() {
            return Ok(());
        }
        load.last_progress = self.now;
        load.sets.extend(parts.iter().flat_map(|part| part.sets.clone()));
        let all_in = load.has_all_parts();
        self.meta.open_loads.insert(name.to_owned());

        let changed = if all_in {
            self.apply_parts(&parts, Share::All).await?
        } else {
            let withdrawn = self.withdrawals(&parts).await?;
            let changed = self.apply_parts(&parts, Share::Urgent(&withdrawn)).await?;
            self.release_now(Some(name), changed);
            self.apply_parts(&parts, Share::Rest(&withdrawn)).await?
        };
        self.hold(name, changed);
        if all_in {
            self.close_sets(name).await?;
        }
        self.release_if_due(name);
        Ok(())
    }

    /// The ids that these parts take out of public view.
    async fn withdrawals<'p>(&mut self, parts: &[&'p Part]) -> Result<Set<&'p str>> {
        let mut withdrawn = Set::default();
        self.fetch_entries(parts).await?;
        for record in
            records_of(parts).filter(|record| matches!(record.head.status, Status::Suppressed | Status::Deleted))
        {
            if self.tables.entries.peek(&record.id, Entry::status)?.unwrap_or(Status::Deleted) != record.head.status {
                withdrawn.insert(record.id.as_str());
            }
        }
        Ok(withdrawn)
    }

    async fn fetch_entries(&mut self, parts: &[&Part]) -> Result<()> {
        self.tables.entries.fetch(self.rows, records_of(parts).map(|record| record.id.as_str()).collect()).await
    }

    /// One round, over a share of these parts.
    async fn apply_parts(&mut self, parts: &[&Part], share: Share<'_>) -> Result<Changed> {
        self.fetch_entries(parts).await?;
        let mut round = Round::new(self.rows, self.tables, &self.meta.config);
        let mut outcomes = Vec::new();
        for part in parts {
            outcomes.push((part, admit(&mut round, part, share, &mut self.rejects).await?));
        }
        let (mut changed, warnings) = round.finish().await?;
        if let Some(part) = parts.first().filter(|_| !warnings.is_empty()) {
            self.rejects.entry(part.load.clone()).or_default().extend(warnings);
        }
        for (part, steps) in outcomes {
            for (step, ids) in steps {
                if part.sequence != Sequence::Alone {
                    self.tables.loads.edit(&part.load).outcomes.add(step, ids.len() as u64);
                }
                self.report.0.push((part.load.clone(), step, ids));
            }
            for order in part.orders.iter().filter(|_| share.has_decisions()) {
                self.obey(order, &mut changed);
            }
        }
        Ok(changed)
    }

    fn obey(&mut self, order: &Order, changed: &mut Changed) {
        let generations = &mut self.meta.generations;
        match order {
            Order::Repair(ids) => changed.ids.extend_from_slice(ids),
            Order::Build(generation) => {
                if !generations.contains(generation) {
                    generations.push(generation.clone());
                }
                changed.everything.push((generation.clone(), String::new()));
            }
            Order::Retire(generation) if generations.len() > 1 => generations.retain(|other| other != generation),
            Order::Retire(_) => {}
        }
    }

    /// The load is all in, so what its sets no longer hold can go.
    async fn close_sets(&mut self, name: &str) -> Result<()> {
        let sets = std::mem::take(&mut self.tables.loads.edit(name).sets);
        let keys: Vec<String> = sets.iter().map(|(set, _)| Floor::key(set)).collect();
        self.tables.floors.load(self.rows, keys.iter().map(String::as_str).collect()).await?;
        for ((set, began), key) in sets.into_iter().zip(&keys) {
            let floor = &mut self.tables.floors.edit(key).0;
            if floor.as_ref().is_none_or(|(_, earlier)| *earlier < began) {
                *floor = Some((set.clone(), began));
                self.meta.sweeps.push_back(Sweep { load: name.to_owned(), set: Some(set), from: String::new() });
            }
        }
        Ok(())
    }

    async fn reconfigure(&mut self, config: &MergeConfig) -> Result<()> {
        self.meta.config = config.clone();
        if self.before.number > 0 {
            let name = format!("configuration-{}", self.number);
            self.tables.loads.load(self.rows, vec![&name]).await?;
            *self.tables.loads.edit(&name) = Load { part_count: Some(0), last_progress: self.now, ..Load::default() };
            self.meta.open_loads.insert(name.clone());
            self.meta.sweeps.push_back(Sweep { load: name, set: None, from: String::new() });
        }
        Ok(())
    }

    async fn sweep(&mut self) -> Result<()> {
        let Some(name) = self.meta.sweeps.front().map(|sweep| sweep.load.clone()) else { return Ok(()) };
        let ids = sweep::next_slice(self.rows, &mut self.meta.sweeps).await?;
        let mut round = Round::new(self.rows, self.tables, &self.meta.config);
        round.reconsider(&ids).await?;
        let (changed, _) = round.finish().await?;
        self.tables.loads.edit(&name).last_progress = self.now;
        self.hold(&name, changed);
        self.release_if_due(&name);
        Ok(())
    }

    fn keep(&mut self, changed: &Changed) -> String {
        let name = format!("{}-{}", self.number, self.held.len());
        self.held.insert(name.clone(), self.tables.batch.set(&[&[HELD], name.as_bytes()], &wire::encode(changed)));
        name
    }

    fn hold(&mut self, name: &str, changed: Changed) {
        if !changed.is_empty() {
            let held = self.keep(&changed);
            let load = self.tables.loads.edit(name);
            load.held.push(held);
            load.held_ids += changed.ids.len() as u64;
        }
    }

    fn dispatch(&mut self, load: Option<&str>, held: Vec<String>) {
        let ticket = load.map(|name| {
            let load = self.tables.loads.edit(name);
            load.releases += 1;
            Ticket::new(name, load.releases - 1)
        });
        self.meta.outbox.push(Dispatch { commit: self.number, ticket, held });
    }

    fn release_now(&mut self, load: Option<&str>, changed: Changed) {
        if !changed.is_empty() {
            let held = vec![self.keep(&changed)];
            self.dispatch(load, held);
        }
    }

    fn release_held(&mut self, name: &str) {
        let load = self.tables.loads.edit(name);
        load.held_ids = 0;
        let held = std::mem::take(&mut load.held);
        self.dispatch(Some(name), held);
    }

    fn is_sweeping(&self, name: &str) -> bool {
        self.meta.sweeps.iter().any(|sweep| sweep.load == name)
    }

    fn release_if_due(&mut self, name: &str) {
        let sweeping = self.is_sweeping(name);
        let load = self.tables.loads.edit(name);
        load.finished = load.has_all_parts() && !sweeping;
        if load.finished {
            load.parts.clear();
            self.meta.open_loads.remove(name);
        }
        if load.finished || load.held_ids > MOST_HELD_IDS {
            self.release_held(name);
        }
    }

    fn release_stalled(&mut self, stall: Micros) {
        for name in self.before.open_loads.clone() {
            let quiet = self.now - self.tables.loads.get(&name).last_progress;
            if quiet > stall && !self.is_sweeping(&name) && self.meta.open_loads.remove(&name) {
                tracing::warn!(load = name, "a load has stalled; releasing what it has brought so far");
                self.release_held(&name);
            }
        }
    }

    async fn forget_old_loads(&mut self) -> Result<()> {
        if self.now - self.meta.tidied < DAY {
            return Ok(());
        }
        self.meta.tidied = self.now;
        let mut old = Vec::new();
        let mut scan = self.rows.scan(&[Load::TABLE], &[]).await?;
        while let Some((name, load)) = scan.next_row::<Load>().await? {
            if self.now - load.last_progress > LOADS_KEPT_FOR && !self.meta.open_loads.contains(&name) {
                old.push(name);
            }
        }
        self.tables.loads.load(self.rows, old.iter().map(String::as_str).collect()).await?;
        old.iter().for_each(|name| *self.tables.loads.edit(name) = Load::default());
        Ok(())
    }

    /// The outbox forgets the commits up to `settled`.
    pub fn finish(mut self, settled: u64) -> Outcome {
        let mut batch = self.tables.flush(&mut self.meta);
        let changed = !batch.is_empty() || self.meta != self.before;
        if changed {
            let done = self.meta.outbox.extract_if(.., |dispatch| dispatch.commit <= settled);
            for name in done.flat_map(|dispatch| dispatch.held) {
                batch.set(&[&[HELD], name.as_bytes()], &[]);
            }
            self.meta.number = self.number;
            batch.set(&[Meta::KEY], &serde_json::to_vec(&self.meta).expect("its maps have text keys"));
        }
        Outcome {
            batch: changed.then_some(batch),
            meta: self.meta,
            held: self.held,
            rejects: self.rejects,
            report: self.report,
        }
    }
}
