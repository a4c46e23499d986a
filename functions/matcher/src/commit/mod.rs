//! One commit: applies parts, keeps count of loads, and decides which changes wait and which go out.

mod parts;
mod sets;

use std::collections::BTreeMap;

use anyhow::Result;
use bytes::Bytes;
use fonds_rules::time::{DAY, Micros};
use fonds_shared::Map;
use fonds_shared::index::Generation;
use fonds_shared::messaging::{Changed, RecordSet, Ruling, wire};
use fonds_shared::metrics::Metric;
use fonds_shared::receipts::Ticket;
use fonds_shared::rejects::{Reject, UPGRADE};
use fonds_shared::stage::Invocation;
use fonds_shared::state::{Batch, Dispatch, Floor, HELD, Load, Meta, Row, Rows, Sweep, SweepTask};
use fonds_shared::trail::{Events, Step};

use crate::round::{Delivery, Round};
use crate::tables::Tables;
use crate::{Settings, sweep};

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

    /// Does what comes before any part: a slice of a sweep if `ticked`, an upgrade and a new configuration.
    pub async fn prepare(&mut self, ticked: bool, settings: &Settings) -> Result<()> {
        // First, because a sweep reads only what is committed.
        if ticked {
            self.sweep().await?;
        }
        if self.meta.format < Meta::FORMAT {
            self.upgrade().await?;
        }
        if let Some(config) = settings.config.as_ref().filter(|&config| *config != self.meta.config) {
            self.meta.config = config.clone();
            if self.before.number > 0 {
                self.sweep_everything("configuration", SweepTask::Reconfigure, Load::default()).await?;
            }
        }
        Ok(())
    }

    /// Deals with the loads that have stalled, and those that ended long ago.
    pub async fn look_over_loads(&mut self, settings: &Settings) -> Result<()> {
        self.tables.loads.load(self.rows, self.before.open_loads.iter().map(String::as_str).collect()).await?;
        self.release_stalled(settings.stall.as_micros() as u64);
        self.forget_old_loads().await
    }

    async fn upgrade(&mut self) -> Result<()> {
        self.meta.format = Meta::FORMAT;
        let (mut latest, mut aids) = (0, Vec::new());
        let mut rulings = self.rows.scan(&[<Option<Ruling>>::TABLE], &[]).await?;
        while let Some((_, Some(ruling))) = rulings.next_row::<Option<Ruling>>().await? {
            latest = ruling.arrival.time.max(latest);
        }
        let mut floors = self.rows.scan(&[Floor::TABLE], &[]).await?;
        while let Some((_, Floor { whole_load: Some((set, began)), .. })) = floors.next_row().await? {
            latest = began.max(latest);
            if let RecordSet::FindingAid(id) = set {
                aids.push((id, began));
            }
        }
        self.meta.timeline.note(latest, self.now);
        let editions = self.editions_in_format_1(aids).await?;
        self.sweep_everything("upgrade", SweepTask::Upgrade, Load { editions, ..Load::default() }).await
    }

    /// Opens a load that has no parts, to carry the changes of a sweep.
    async fn open_own_load(&mut self, name: &str, load: Load) -> Result<()> {
        self.tables.loads.load(self.rows, vec![name]).await?;
        *self.tables.loads.edit(name) = Load { part_count: Some(0), last_progress: self.now, ..load };
        self.meta.open_loads.insert(name.to_owned());
        Ok(())
    }

    async fn sweep_everything(&mut self, reason: &str, task: SweepTask, load: Load) -> Result<()> {
        let name = format!("{reason}-{}", self.number);
        self.open_own_load(&name, load).await?;
        self.close_sets(&name).await?;
        self.start_sweep(&name, task);
        Ok(())
    }

    /// A takedown's sweep goes ahead of the others.
    fn start_sweep(&mut self, name: &str, task: SweepTask) {
        let sweep =
            Sweep { load: name.to_owned(), task, from: String::new(), urgent: self.tables.loads.get(name).urgent };
        if sweep.urgent { self.meta.sweeps.push_front(sweep) } else { self.meta.sweeps.push_back(sweep) }
    }

    async fn sweep(&mut self) -> Result<()> {
        let Some(name) = self.meta.sweeps.front().map(|sweep| sweep.load.clone()) else { return Ok(()) };
        self.tables.loads.load(self.rows, vec![&name]).await?;
        let slice = sweep::next_slice(self.rows, &mut self.meta.sweeps).await?;
        self.meta.timeline.note(slice.latest, self.now);
        self.reject(UPGRADE, slice.warnings);
        let mut round = Round::new(self.rows, self.tables, &mut self.meta, Delivery::default());
        round.reconsider(&slice.affected).await?;
        for (finished, ids) in &slice.released {
            round.release(finished, ids).await?;
        }
        let (changed, _) = round.finish().await?;
        self.tables.loads.edit(&name).last_progress = self.now;
        self.hold(&name, changed);
        self.release_if_due(&name);
        Ok(())
    }

    fn reject(&mut self, load: &str, rejects: impl IntoIterator<Item = Reject>) {
        for reject in rejects {
            self.rejects.entry(load.to_owned()).or_default().push(reject);
        }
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

    fn dispatch(&mut self, load: Option<&str>, held: Vec<String>, urgent: bool) {
        let ticket = load.map(|name| {
            let load = self.tables.loads.edit(name);
            load.releases += 1;
            Ticket::new(name, load.releases - 1)
        });
        self.meta.outbox.push(Dispatch { commit: self.number, ticket, held, urgent });
    }

    fn release_now(&mut self, load: Option<&str>, changed: Changed, urgent: bool) {
        if !changed.is_empty() {
            let held = vec![self.keep(&changed)];
            self.dispatch(load, held, urgent);
        }
    }

    fn release_held(&mut self, name: &str) {
        let load = self.tables.loads.edit(name);
        load.held_ids = 0;
        let (held, urgent) = (std::mem::take(&mut load.held), load.urgent);
        self.dispatch(Some(name), held, urgent);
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

    fn release_stalled(&mut self, stall: u64) {
        for name in self.before.open_loads.clone() {
            // The clock may have gone back since.
            let quiet = self.now.abs_diff(self.tables.loads.get(&name).last_progress);
            if quiet > stall && !self.is_sweeping(&name) && self.meta.open_loads.remove(&name) {
                tracing::warn!(load = name, "a load has stalled; releasing what it has brought so far");
                self.release_held(&name);
            }
        }
    }

    async fn forget_old_loads(&mut self) -> Result<()> {
        if (0..DAY).contains(&(self.now - self.meta.tidied)) {
            return Ok(());
        }
        self.meta.tidied = self.now;
        let mut old = Vec::new();
        let mut scan = self.rows.scan(&[Load::TABLE], &[]).await?;
        while let Some((name, load)) = scan.next_row::<Load>().await? {
            let is_needed = self.meta.open_loads.contains(&name) || self.meta.waiting.contains_key(&name);
            if self.now - load.last_progress > LOADS_KEPT_FOR && !is_needed {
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
