//! Adds each supplement near the change to its one group.

use anyhow::Result;
use fonds_rules::record::Status;
use fonds_shared::sort_distinct;
use fonds_shared::state::Belongs;

use super::Round;

impl Round<'_> {
    pub(super) async fn attach_supplements(&mut self) -> Result<()> {
        let regrouped = self.before.iter().filter(|(name, before)| before.group(name) != self.entry(name).group(name));
        let regrouped: Vec<String> = regrouped.map(|(name, _)| name.clone()).collect();
        let mut nearby = self.pointed_to(&regrouped);
        nearby.extend(regrouped.iter().flat_map(|name| &self.entry(name).supplements).cloned());
        self.load(&nearby).await?;

        let is_supplement = |id: &&String| self.entry(id).status() == Some(Status::Supplement);
        let mut supplements: Vec<String> =
            nearby.iter().chain(self.before.keys()).filter(is_supplement).cloned().collect();
        sort_distinct(&mut supplements);
        let mut hosts = self.pointed_to(&supplements);
        hosts.extend(supplements.iter().filter_map(|id| self.smallest_linker(id)).cloned());
        self.load(&hosts).await?;

        for id in &supplements {
            let group = |name: &str| self.entry(name).group(name).map(str::to_owned);
            let own_choice = self.entry(id).ties(id).into_iter().find_map(|(name, _)| group(&name));
            let target = own_choice.or_else(|| group(self.smallest_linker(id)?));
            self.revise(id).belongs = Belongs::new(id, target.as_deref());
        }
        Ok(())
    }

    fn smallest_linker(&self, id: &str) -> Option<&String> {
        let entry = self.entry(id);
        let citer = entry.cited_by.first().filter(|_| entry.is_vouched_for());
        entry.linked_by.first().into_iter().chain(citer).min()
    }
}
