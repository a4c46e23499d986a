//! Begins the upgrade of a state that is in stored format 1.

use anyhow::Result;
use fonds_model::{Micros, OperatorDecision, RecordSet, SetWatermark, Stamp};
use fonds_state::{Load, Meta, SweepTask};

use super::Commit;

impl Commit<'_> {
    /// Marks the state as being in the current format, and starts the sweep that brings its records up to date.
    pub(super) async fn upgrade(&mut self) -> Result<()> {
        self.meta.format = Meta::FORMAT;
        let (mut latest, mut aids) = (0, Vec::new());
        let mut decisions = self.rows.all::<Option<OperatorDecision>>().await?;
        while let Some((_, Some(decision))) = decisions.next().await? {
            latest = decision.arrival.time.max(latest);
        }
        let mut watermarks = self.rows.all::<SetWatermark>().await?;
        while let Some((_, SetWatermark { whole_load: Some((set, began)), .. })) = watermarks.next().await? {
            latest = began.max(latest);
            if let RecordSet::FindingAid(id) = set {
                aids.push((id, began));
            }
        }
        self.meta.timeline.note(latest, self.now);
        let editions = self.editions_in_format_1(aids).await?;
        self.sweep_everything("upgrade", SweepTask::Upgrade, Load { editions, ..Load::default() }).await
    }

    /// Recovers each finding aid's edition, since format 1 kept only when it was last loaded whole. The edition is
    /// taken from the collection's own record, unless that record has arrived since.
    async fn editions_in_format_1(&mut self, aids: Vec<(String, Micros)>) -> Result<Vec<(String, Stamp)>> {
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
