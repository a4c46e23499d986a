//! Finds the group that each follower near the change belongs with. A follower is a supplement, which is added to that
//! group, or a deleted record, which names the group's work as its successor.

use anyhow::Result;
use fonds_model::{Membership, Status, sort_distinct};

use super::Round;

impl Round<'_> {
    pub(super) async fn attach_followers(&mut self) -> Result<()> {
        let regrouped = self.before.iter().filter(|(name, before)| before.group(name) != self.entry(name).group(name));
        let regrouped: Vec<String> = regrouped.map(|(name, _)| name.clone()).collect();
        let mut nearby = self.pointed_to(&regrouped);
        nearby.extend(regrouped.iter().flat_map(|name| &self.entry(name).followers).cloned());
        self.load(&nearby).await?;

        let mut followers: Vec<String> =
            nearby.iter().chain(self.before.keys()).filter(|id| self.may_follow(id)).cloned().collect();
        sort_distinct(&mut followers);
        let mut hosts = self.pointed_to(&followers);
        hosts.extend(followers.iter().filter_map(|id| self.entry(id).smallest_linker()).cloned());
        self.load(&hosts).await?;

        for id in followers {
            let group = |name: &str| self.entry(name).group(name).map(str::to_owned);
            let own_choice = self.entry(&id).pointers(&id).into_iter().find_map(|(name, _)| group(&name));
            let target = own_choice.or_else(|| group(self.entry(&id).smallest_linker()?));
            let entry = self.revise(&id);
            match entry.record.as_mut().filter(|record| record.counts_as == Status::Deleted) {
                Some(record) if record.successor == target => {}
                Some(record) => {
                    record.successor = target;
                    self.changed.ids.push(id);
                }
                None => entry.membership = Membership::new(&id, target.as_deref()),
            }
        }
        Ok(())
    }

    /// Whether a record is a supplement, or is deleted and has or could have a successor. Most deleted records have
    /// nothing to follow, and this passes over them.
    fn may_follow(&self, id: &str) -> bool {
        let entry = self.entry(id);
        entry.record.as_ref().is_some_and(|record| match record.counts_as {
            Status::Deleted => {
                record.successor.is_some() || !entry.linked_by.is_empty() || !entry.pointers(id).is_empty()
            }
            status => status == Status::Supplement,
        })
    }
}
