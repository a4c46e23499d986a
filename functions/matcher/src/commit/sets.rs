//! Closes the sets of a load that is all in.

use anyhow::Result;
use fonds_rules::stamp::Stamp;
use fonds_rules::time::Micros;
use fonds_shared::messaging::RecordSet;
use fonds_shared::state::{Floor, SweepTask};

use super::Commit;

impl Commit<'_> {
    /// Raises the floors of the load's sets, and starts a sweep for what each no longer holds.
    pub(super) async fn close_sets(&mut self, name: &str) -> Result<()> {
        let load = self.tables.loads.edit(name);
        let (sets, editions) = (std::mem::take(&mut load.sets), std::mem::take(&mut load.editions));
        let sets = sets.into_iter().map(|(set, began)| (set, began, None));
        let editions = editions.into_iter().map(|(id, stamp)| (RecordSet::FindingAid(id), Micros::MIN, Some(stamp)));
        let closed: Vec<(RecordSet, Micros, Option<Stamp>)> = sets.chain(editions).collect();
        let keys: Vec<String> = closed.iter().map(|(set, ..)| Floor::key(set)).collect();
        self.tables.floors.load(self.rows, keys.iter().map(String::as_str).collect()).await?;

        for ((set, began, edition), key) in closed.into_iter().zip(&keys) {
            let old = self.tables.floors.get(key).clone();
            let began = old.whole_load.as_ref().map_or(began, |(_, earlier)| began.max(*earlier));
            let inherited = if edition.is_some() { self.edition_in_format_1(&old).await? } else { None };
            let edition = [old.edition, inherited, edition].into_iter().flatten().max_by(Stamp::compare);
            let floor = Floor { whole_load: Some((set.clone(), began)), edition };
            if floor != old {
                *self.tables.floors.edit(key) = floor;
                self.start_sweep(name, SweepTask::CloseSet(set));
            }
        }
        Ok(())
    }

    /// Format 1 kept only when a finding aid was last loaded whole. Its collection's record has the edition,
    /// unless that has arrived since.
    async fn edition_in_format_1(&mut self, floor: &Floor) -> Result<Option<Stamp>> {
        let (Some((RecordSet::FindingAid(id), began)), None) = (&floor.whole_load, floor.edition) else {
            return Ok(None);
        };
        self.tables.entries.fetch(self.rows, vec![id]).await?;
        let stamp = self.tables.entries.peek(id, |entry| entry.record.as_ref().map(|record| record.stamp))?;
        Ok(stamp.filter(|stamp| stamp.arrival.time <= *began))
    }
}
