//! Closes the sets that a complete load holds whole, so that the records which it lacks count as deleted.

use anyhow::Result;
use fonds_model::{Micros, RecordSet, SetWatermark, Stamp};
use fonds_state::SweepTask;

use super::Commit;

impl Commit<'_> {
    /// Raises the watermarks of the load's sets, and starts a sweep for what each no longer holds.
    pub(super) async fn close_sets(&mut self, name: &str) -> Result<()> {
        let load = self.tables.loads.edit(name);
        let (sets, editions) = (std::mem::take(&mut load.sets), std::mem::take(&mut load.editions));
        let sets = sets.into_iter().map(|(set, began)| (set, began, None));
        let editions = editions.into_iter().map(|(id, stamp)| (RecordSet::FindingAid(id), Micros::MIN, Some(stamp)));
        let closed: Vec<(RecordSet, Micros, Option<Stamp>)> = sets.chain(editions).collect();
        let keys: Vec<String> = closed.iter().map(|(set, ..)| set.key()).collect();
        self.tables.watermarks.load(self.rows, keys.iter().map(String::as_str).collect()).await?;

        for ((set, began, edition), key) in closed.into_iter().zip(&keys) {
            let old = self.tables.watermarks.get(key).clone();
            let began = old.whole_load.as_ref().map_or(began, |(_, earlier)| began.max(*earlier));
            let edition = old.edition.into_iter().chain(edition).max_by(Stamp::compare);
            let watermark = SetWatermark { whole_load: Some((set.clone(), began)), edition };
            if watermark != old {
                *self.tables.watermarks.edit(key) = watermark;
                self.start_sweep(name, SweepTask::CloseSet(set));
            }
        }
        Ok(())
    }
}
