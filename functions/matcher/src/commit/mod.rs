//! One commit of the matcher, from the state as it was to the batch of rows that changes it.

mod loads;
mod parts;
mod sets;
mod sweeps;
mod upgrade;

use std::collections::BTreeMap;

use anyhow::Result;
use bytes::Bytes;
use fonds_common::rejects::Reject;
use fonds_common::{Events, Invocation, Metric, random_name};
use fonds_model::{Generation, Map, Micros, Step};
use fonds_state::{Batch, Load, Meta, Rows, SweepTask};

use crate::Settings;
use crate::tables::Tables;

/// A commit that is being worked out in memory. `finish` turns it into one atomic batch of writes.
pub struct Commit<'a> {
    rows: &'a Rows,
    tables: &'a mut Tables,
    /// The state's metadata as the previous commit left it. `meta` is the copy that this commit edits.
    before: Meta,
    meta: Meta,
    number: u64,
    now: Micros,
    output: Output,
}

/// What a commit produces besides the rows that it changes.
#[derive(Default)]
pub struct Output {
    /// The encoded lists of changed documents that the commit has stored, by name.
    pub held: Map<String, Bytes>,
    /// The rejects and warnings of each load.
    pub rejects: BTreeMap<String, Vec<Reject>>,
    pub report: Report,
}

/// What became of each record, by load, for the metrics and the trail.
#[derive(Default)]
pub struct Report(Vec<(String, Step, Vec<String>)>);

impl Report {
    /// Adds the outcomes to the invocation's metrics and trail.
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
        // Commit numbers follow the clock, so that those of a restored state are not lower than ones already used.
        let number = (before.number + 1).max(now as u64);
        let mut meta = before.clone();
        if before.number == 0 {
            let generations = vec![Generation::first(&random_name())];
            meta = Meta { format: Meta::FORMAT, generations, tidied: now, ..meta };
        }
        Self { rows, tables, before, meta, number, now, output: Output::default() }
    }

    /// Does the work that comes before any part: a slice of a sweep if the batch has a `Tick`, then any upgrade of the
    /// stored format, then any change of configuration.
    pub async fn prepare(&mut self, ticked: bool, settings: &Settings) -> Result<()> {
        // The sweep goes first, because it reads only what is committed.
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

    fn reject(&mut self, load: &str, rejects: impl IntoIterator<Item = Reject>) {
        for reject in rejects {
            self.output.rejects.entry(load.to_owned()).or_default().push(reject);
        }
    }

    /// Returns the batch to write, unless nothing has changed. The outbox forgets the commits up to `settled`.
    pub fn finish(mut self, settled: u64) -> (Option<Batch>, Meta, Output) {
        let mut batch = self.tables.flush(&mut self.meta);
        let changed = !batch.is_empty() || self.meta != self.before;
        if changed {
            let done = self.meta.outbox.extract_if(.., |entry| entry.commit <= settled);
            for name in done.flat_map(|entry| entry.held) {
                batch.set_held_changes(&name, &[]);
            }
            self.meta.number = self.number;
            batch.set_meta(&self.meta);
        }
        (changed.then_some(batch), self.meta, self.output)
    }
}
