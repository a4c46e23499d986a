//! Holds a load's changes until it is all in, releases them, and deals with loads that have stalled or ended.

use anyhow::Result;
use fonds_common::messaging::{Changed, wire};
use fonds_model::ReceiptId;
use fonds_model::time::{DAY, Micros};
use fonds_state::{Load, OutboxEntry};

use super::Commit;
use crate::Settings;

/// A load's changes are released early once they have more ids than this, which bounds the batcher's memory.
const MOST_HELD_IDS: u64 = 5_000_000;

/// How long a load is remembered. It is longer than a part can wait in a queue and its dead-letter queue.
const LOADS_KEPT_FOR: Micros = 30 * DAY;

impl Commit<'_> {
    /// Releases the changes of loads that have stalled, and forgets the loads that ended long ago.
    pub async fn look_over_loads(&mut self, settings: &Settings) -> Result<()> {
        self.tables.loads.load(self.rows, self.before.open_loads.iter().map(String::as_str).collect()).await?;
        self.release_stalled(settings.stall.as_micros() as u64);
        self.forget_old_loads().await
    }

    /// Opens a load that has no parts, to carry the changes of a sweep.
    pub(super) async fn open_own_load(&mut self, name: &str, load: Load) -> Result<()> {
        self.tables.loads.load(self.rows, vec![name]).await?;
        *self.tables.loads.edit(name) = Load { part_count: Some(0), last_progress: self.now, ..load };
        self.meta.open_loads.insert(name.to_owned());
        Ok(())
    }

    /// Stores a list of changes in the state, and returns its name.
    fn keep(&mut self, changed: &Changed) -> String {
        let name = format!("{}-{}", self.number, self.output.held.len());
        self.output.held.insert(name.clone(), self.tables.batch.set_held_changes(&name, &wire::encode(changed)));
        name
    }

    /// Keeps changes back until the load `name` releases them.
    pub(super) fn hold(&mut self, name: &str, changed: Changed) {
        if !changed.is_empty() {
            let held = self.keep(&changed);
            let load = self.tables.loads.edit(name);
            load.held.push(held);
            load.held_ids += changed.ids.len() as u64;
        }
    }

    /// Puts stored lists of changes in the outbox as one release, with a receipt id if they belong to a load.
    fn add_to_outbox(&mut self, load: Option<&str>, held: Vec<String>, urgent: bool) {
        let receipt_id = load.map(|name| {
            let load = self.tables.loads.edit(name);
            load.releases += 1;
            ReceiptId::new(name, load.releases - 1)
        });
        self.meta.outbox.push(OutboxEntry { commit: self.number, receipt_id, held, urgent });
    }

    pub(super) fn release_now(&mut self, load: Option<&str>, changed: Changed, urgent: bool) {
        if !changed.is_empty() {
            let held = vec![self.keep(&changed)];
            self.add_to_outbox(load, held, urgent);
        }
    }

    fn release_held(&mut self, name: &str) {
        let load = self.tables.loads.edit(name);
        load.held_ids = 0;
        let (held, urgent) = (std::mem::take(&mut load.held), load.urgent);
        self.add_to_outbox(Some(name), held, urgent);
    }

    fn is_sweeping(&self, name: &str) -> bool {
        self.meta.sweeps.iter().any(|sweep| sweep.load == name)
    }

    /// Releases a load's held changes if the load has finished, or holds too many.
    pub(super) fn release_if_due(&mut self, name: &str) {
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
            // The difference is absolute, because the clock may have been set back.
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
        let mut scan = self.rows.all::<Load>().await?;
        while let Some((name, load)) = scan.next().await? {
            let is_needed = self.meta.open_loads.contains(&name) || self.meta.waiting.contains_key(&name);
            if self.now - load.last_progress > LOADS_KEPT_FOR && !is_needed {
                old.push(name);
            }
        }
        self.tables.loads.load(self.rows, old.iter().map(String::as_str).collect()).await?;
        old.iter().for_each(|name| *self.tables.loads.edit(name) = Load::default());
        Ok(())
    }
}
