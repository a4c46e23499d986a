//! Keeps hidden what an unfinished load has brought, where the rest of that load might hide it.
//!
//! An ordinary load holds back each new work whose parent is absent. A restore holds back all that it changes.

use anyhow::Result;
use fonds_model::{Record, Set, Status, Step, Work, is_restore, placing_member};

use super::Round;

/// The load that a round's records belong to, which decides whether any are held back.
#[derive(Clone, Copy, Default)]
pub struct CurrentLoad<'a> {
    pub load: &'a str,
    /// Whether some of the load's parts are still to come.
    pub is_unfinished: bool,
}

impl Round<'_> {
    /// Changes the loads that a record waits for, and keeps their lists and counts in step.
    fn hold(&mut self, id: &str, change: impl FnOnce(&mut Vec<String>)) {
        let Some(record) = &mut self.tables.entries.edit(id).record else { return };
        let old = record.held_by.clone();
        change(&mut record.held_by);
        record.held_by.sort_unstable();
        record.held_by.dedup();
        for load in old.iter().filter(|load| !record.held_by.contains(load)) {
            self.tables.batch.set_waiting(load, id, false);
            self.waiting.entry(load.clone()).and_modify(|count| *count -= 1);
        }
        for load in record.held_by.iter().filter(|load| !old.contains(load)) {
            self.tables.batch.set_waiting(load, id, true);
            *self.waiting.entry(load.clone()).or_default() += 1;
        }
    }

    /// Stops a record waiting for ordinary loads. It still waits for any restore.
    pub(super) fn end_wait_for_parent(&mut self, id: &str) {
        self.hold(id, |loads| loads.retain(|load| is_restore(load)));
    }

    /// Updates the loads that a record waits for, now that a version of it has arrived. `is_later` says whether this
    /// version arrived after every earlier sending of the record.
    pub(super) fn hold_on_arrival(&mut self, record: &Record, step: Step, is_later: bool) {
        let CurrentLoad { load, is_unfinished } = self.current_load;
        let (id, restoring) = (&record.id, is_restore(load));
        let status = record.head.status;
        let carried = || record.held_by.iter().filter(|load| is_restore(load) || status.is_live()).cloned();
        let own = || is_unfinished.then(|| load.to_owned());
        if !self.stored(id).held_by.is_empty() {
            if restoring && step != Step::Stale {
                // The backup or journal that the record comes from says which loads it waits for.
                self.touch(id);
                self.hold(id, |loads| *loads = carried().chain(own()).collect());
            } else if is_later && !restoring && !(step == Step::Stale && self.stored(id).is_being_restored()) {
                self.touch(id);
                self.hold(id, |loads| if is_unfinished { loads.extend(own()) } else { loads.clear() });
            }
        }
        if step == Step::Merged && status != Status::Deleted && (restoring || !record.held_by.is_empty()) {
            self.hold(id, |loads| loads.extend(carried().chain(own().filter(|_| restoring))));
        }
    }

    /// Ends the wait of these records for a load that has finished. An ordinary load has sent them afresh, so they stop
    /// waiting for other loads too. A restore has only copied them, so they keep any other wait.
    pub async fn end_waits(&mut self, finished: &str, ids: &[String]) -> Result<()> {
        self.reconsider(ids).await?;
        for id in ids {
            self.hold(id, |loads| loads.retain(|load| is_restore(finished) && load != finished));
        }
        Ok(())
    }

    /// Holds back each root that this load has brought without its parent, or has taken the parent from, unless it was
    /// public already. Ends the hold on each work whose parent has arrived.
    pub(super) async fn hold_orphans(&mut self, hidden_before: &Set<String>) -> Result<()> {
        let CurrentLoad { load, is_unfinished } = self.current_load;
        let holds_orphans = is_unfinished && !is_restore(load);
        let doubtful = self.region().filter(|(_, node)| node.held || (holds_orphans && node.absent_parent().is_some()));
        let works: Vec<String> = doubtful.map(|(id, _)| id.clone()).collect();
        self.load(&works).await?;
        let others = |round: &Self, id: &str| round.entry(id).work.as_ref().map_or(&[][..], Work::others).to_vec();
        self.load(&works.iter().flat_map(|id| others(self, id)).collect::<Vec<_>>()).await?;

        for id in works {
            let members: Vec<String> = [id.clone()].into_iter().chain(others(self, &id)).collect();
            let placer = placing_member(&Vec::from_iter(members.iter().map(|member| self.stored(member))));
            if self.tables.nodes.get(&id).as_ref().is_none_or(|node| node.absent_parent().is_none()) {
                members.iter().for_each(|member| self.end_wait_for_parent(member));
            } else if let Some(placer) = placer.map(|position| &members[position])
                && holds_orphans
                && self.is_new_orphan(&id, placer, hidden_before)
            {
                self.hold(placer, |loads| loads.push(load.to_owned()));
            }
            let held = members.iter().any(|member| self.stored(member).awaits_its_parent());
            self.revise_node(&id).iter_mut().for_each(|node| node.held = held);
        }
        Ok(())
    }

    /// Whether this round has brought a root's placing member, which was in no public work, or has taken the parent
    /// from a root that was hidden.
    fn is_new_orphan(&self, work: &str, placer: &str, hidden_before: &Set<String>) -> bool {
        let is_public = |work: &str| !hidden_before.contains(work) && !self.suppressed_before.contains(work);
        let is_new = match self.before.get(placer).filter(|before| before.arrived) {
            Some(before) => !before.group(placer).is_some_and(is_public),
            None => {
                let had_parent = self.nodes_before[work].as_ref().is_some_and(|node| node.parent().is_some());
                had_parent && !is_public(work)
            }
        };
        is_new && !self.stored(placer).is_deleted
    }
}
