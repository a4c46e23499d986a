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
            let edition = old.edition.into_iter().chain(edition).max_by(Stamp::compare);
            let floor = Floor { whole_load: Some((set.clone(), began)), edition };
            if floor != old {
                *self.tables.floors.edit(key) = floor;
                self.start_sweep(name, SweepTask::CloseSet(set));
            }
        }
        Ok(())
    }

    /// Format 1 kept only when each finding aid was last loaded whole. Its collection's record has the edition,
    /// unless that has arrived since.
    pub(super) async fn editions_in_format_1(&mut self, aids: Vec<(String, Micros)>) -> Result<Vec<(String, Stamp)>> {
        self.tables.entries.fetch(self.rows, aids.iter().map(|(id, _)| id.as_str()).collect()).await?;
        let mut editions = Vec::new();
        for (id, began) in aids {
            let record = self.tables.entries.peek(&id, |entry| entry.record.clone())?;
            let root = record.filter(|root| root.head.set.as_ref() == Some(&id) && root.stamp.arrival.time <= began);
            editions.extend(root.map(|root| (id, root.head.edition(root.stamp))));
        }
        Ok(editions)
    }
}
