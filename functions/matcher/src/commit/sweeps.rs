//! Queues sweeps, and advances the first in the queue by one slice.

use anyhow::Result;
use fonds_common::rejects::UPGRADE;
use fonds_state::{Load, Sweep, SweepTask};

use super::Commit;
use crate::round::{CurrentLoad, Round};
use crate::sweep;

impl Commit<'_> {
    /// Starts a sweep of every record, in a load of its own that is named after `reason`.
    pub(super) async fn sweep_everything(&mut self, reason: &str, task: SweepTask, load: Load) -> Result<()> {
        let name = format!("{reason}-{}", self.number);
        self.open_own_load(&name, load).await?;
        self.close_sets(&name).await?;
        self.start_sweep(&name, task);
        Ok(())
    }

    /// Queues a sweep as part of the load `name`. A takedown's sweep goes ahead of the others.
    pub(super) fn start_sweep(&mut self, name: &str, task: SweepTask) {
        let sweep =
            Sweep { load: name.to_owned(), task, from: String::new(), urgent: self.tables.loads.get(name).urgent };
        if sweep.urgent { self.meta.sweeps.push_front(sweep) } else { self.meta.sweeps.push_back(sweep) }
    }

    /// Takes the next slice of the queued sweeps through a round.
    pub(super) async fn sweep(&mut self) -> Result<()> {
        let Some(name) = self.meta.sweeps.front().map(|sweep| sweep.load.clone()) else { return Ok(()) };
        self.tables.loads.load(self.rows, vec![&name]).await?;
        let slice = sweep::next_slice(self.rows, &mut self.meta.sweeps).await?;
        self.meta.timeline.note(slice.latest, self.now);
        self.reject(UPGRADE, slice.warnings);
        let mut round = Round::new(self.rows, self.tables, &mut self.meta, CurrentLoad::default());
        round.reconsider(&slice.affected).await?;
        for (finished, ids) in &slice.released {
            round.end_waits(finished, ids).await?;
        }
        let (changed, _) = round.finish().await?;
        self.tables.loads.edit(&name).last_progress = self.now;
        self.hold(&name, changed);
        self.release_if_due(&name);
        Ok(())
    }
}
