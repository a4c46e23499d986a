//! Applies operators' decisions, settles the status that each record counts as, and keeps each name's lists of the
//! records that point to it.

use std::collections::BTreeSet;

use anyhow::Result;
use fonds_common::messaging::Reach;
use fonds_model::{
    Entry, LinkKind, Micros, OperatorDecision, ParentReference, RecordSet, Set, Status, Subject, Verdict, WorksAtPath,
    is_restore,
};

use super::Round;

/// What a record contributes to other rows: the status counts, and the lists of the names that it points to. It is
/// noted before a change, so that the old contribution can be taken out.
pub(super) struct Contribution {
    counted: Option<(String, Status)>,
    pointers: Vec<(String, Role)>,
    counts_as_deleted: bool,
}

/// Which of a name's lists a record that points to it belongs in.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Linker,
    Citer,
    Follower,
}

impl Role {
    fn list(self, entry: &mut Entry) -> &mut BTreeSet<String> {
        match self {
            Self::Linker => &mut entry.linked_by,
            Self::Citer => &mut entry.cited_by,
            Self::Follower => &mut entry.followers,
        }
    }
}

impl Contribution {
    fn of(id: &str, entry: &Entry) -> Self {
        let role = |kind| match kind {
            _ if !entry.is_live() => Role::Follower,
            LinkKind::Link => Role::Linker,
            LinkKind::Cite => Role::Citer,
        };
        let record = entry.record.as_ref();
        Self {
            counted: record.map(|record| (record.head.source.clone().unwrap_or_default(), record.shown_as())),
            counts_as_deleted: entry.status() == Some(Status::Deleted),
            pointers: entry.pointers(id).into_iter().map(|(name, kind)| (name.into_owned(), role(kind))).collect(),
        }
    }
}

impl Round<'_> {
    /// Notes what a record had registered, the first time in the round, and returns its entry to be changed.
    pub(super) fn touch(&mut self, id: &str) -> &mut Entry {
        if !self.touched.contains_key(id) {
            self.touched.insert(id.to_owned(), Contribution::of(id, self.entry(id)));
        }
        self.revise(id)
    }

    /// Stores each operator's decision that is newer than the stored one on its subject, and puts it in force.
    pub async fn apply_decisions(&mut self, decisions: &[OperatorDecision], now: Micros) -> Result<()> {
        let keys: Vec<String> = decisions.iter().map(|decision| decision.subject.key()).collect();
        self.tables.decisions.load(self.rows, keys.iter().map(String::as_str).collect()).await?;
        self.prefetch(decisions.iter().flat_map(|decision| decision.subject.names()).collect()).await?;
        for (decision, key) in decisions.iter().zip(&keys) {
            if self.tables.decisions.get(key).as_ref() >= Some(decision) {
                continue;
            }
            let decision = &self.block_to_keep(decision, key, now).unwrap_or_else(|| decision.clone());
            *self.tables.decisions.edit(key) = Some(decision.clone());
            if let (Subject::Work(id), Verdict::Blocked) = (&decision.subject, decision.verdict) {
                self.blocked.push(id.clone());
            }
            for name in decision.subject.names() {
                let in_force = &mut self.touch(name).decisions;
                in_force.retain(|(_, subject, _)| *subject != decision.subject);
                if decision.verdict != Verdict::Lifted {
                    in_force.push((decision.arrival, decision.subject.clone(), decision.verdict));
                    in_force.sort();
                }
            }
        }
        Ok(())
    }

    /// Keeps a block in force when a restore or a replay brings a lifting that a wrong clock dated in the future, and
    /// that may really be the older of the two. Returns the stored block, stamped just after the lifting.
    fn block_to_keep(&mut self, lifting: &OperatorDecision, key: &str, now: Micros) -> Option<OperatorDecision> {
        let block = self.tables.decisions.get(key).clone().filter(|stored| stored.verdict == Verdict::Blocked)?;
        let is_doubtful = is_restore(self.current_load.load)
            && lifting.verdict != Verdict::Blocked
            && lifting.arrival.time > now
            && (block.arrival.time <= now || block.arrival == block.arrival.just_after());
        is_doubtful.then(|| {
            self.warn_of_future_stamp(&block.subject.names().join(" and "));
            OperatorDecision { arrival: lifting.arrival.just_after(), ..block }
        })
    }

    /// Marks each newly blocked work as changed, even if it was hidden already. Otherwise a public version that is
    /// still on its way to the index could land after the block has been reported as done.
    pub(super) fn mark_blocked_works(&mut self) {
        for id in &self.blocked {
            let entry = self.tables.entries.get(id);
            let Some(work) = entry.group(id).filter(|_| entry.status() == Some(Status::Suppressed)) else { continue };
            let target = self.tables.entries.get(work);
            self.changed.ids.extend(target.record.iter().filter(|record| !record.is_deleted).map(|_| work.to_owned()));
            if self.nodes_before.contains_key(work)
                && self.tables.nodes.get(work).as_ref().is_some_and(|node| node.child_count > 0)
            {
                self.changed.beneath.push((work.to_owned(), Reach::ALL));
            }
        }
    }

    /// Makes the round apply its rules to these records again, though they have not changed.
    pub async fn reconsider(&mut self, ids: &[String]) -> Result<()> {
        self.load(ids).await?;
        for id in ids {
            self.touch(id);
        }
        Ok(())
    }

    /// Settles what each touched record counts as, and brings the lists of its names up to date.
    pub(super) async fn register(&mut self) -> Result<()> {
        let touched = std::mem::take(&mut self.touched);
        let (mut sets, mut sources) = (Set::default(), Set::default());
        for (id, former) in &touched {
            let Some(record) = &self.tables.entries.get(id).record else { continue };
            sets.extend(record.sets(id));
            sources.insert(record.head.source.as_deref().unwrap_or_default());
            sources.extend(former.counted.as_ref().map(|(source, _)| source.as_str()));
        }
        let watermark_keys: Vec<String> = sets.iter().map(RecordSet::key).collect();
        self.tables.watermarks.load(self.rows, watermark_keys.iter().map(String::as_str).collect()).await?;
        self.tables.counts.load(self.rows, sources.into_iter().collect()).await?;
        let any_watermark = watermark_keys.iter().any(|key| self.tables.watermarks.get(key).whole_load.is_some());

        let (mut relinked, mut moved) = (Vec::new(), Vec::new());
        for (id, former) in touched {
            let entry = self.tables.entries.edit(&id);
            let Some(record) = &entry.record else { continue };
            entry.settle(
                any_watermark
                    && record.sets(&id).any(|set| record.is_dropped_by(self.tables.watermarks.get(&set.key()))),
            );
            let now = Contribution::of(&id, entry);
            for (counted, change) in [(&former.counted, -1), (&now.counted, 1)] {
                if let Some((source, status)) = counted {
                    let count = &mut self.tables.counts.edit(source).0[*status as usize];
                    *count = count.wrapping_add_signed(change);
                }
            }
            let is_awaited = entry.awaited;
            let record = entry.record.as_mut().expect("it has just been settled");
            let deleted_at =
                record.leaves_a_gap().then(|| WorksAtPath::key_of(record.live_head(), self.config)).flatten();
            if deleted_at.is_some() || record.deleted_at.is_some() {
                moved.push((id.clone(), std::mem::replace(&mut record.deleted_at, deleted_at.clone()), deleted_at));
            }
            if !now.counts_as_deleted {
                self.changed.ids.extend(record.successor.take().map(|_| id.clone()));
            } else if record.awaits_its_parent() {
                self.end_wait_for_parent(&id);
            }
            // A deleted record's place may have changed, which bears on the gap at each of its names.
            let bears_on_gaps = former.counts_as_deleted || now.counts_as_deleted;
            if bears_on_gaps && is_awaited {
                self.holders_changed.insert(ParentReference::Name(id.clone()));
            }
            if former.pointers != now.pointers || (bears_on_gaps && !now.pointers.is_empty()) {
                relinked.push((id, former.pointers, now.pointers, bears_on_gaps));
            }
        }
        self.list_deleted_at_paths(moved).await?;
        self.prefetch(
            relinked.iter().flat_map(|(_, old, new, _)| old.iter().chain(new)).map(|(name, _)| name.as_str()).collect(),
        )
        .await?;
        for (id, old, new, bears_on_gaps) in relinked {
            for (name, _) in old.iter().chain(&new) {
                if bears_on_gaps && self.entry(name).awaited {
                    self.holders_changed.insert(ParentReference::Name(name.clone()));
                }
            }
            for (name, role) in old {
                role.list(self.revise(&name)).remove(&id);
            }
            for (name, role) in new {
                role.list(self.revise(&name)).insert(id.clone());
            }
        }
        Ok(())
    }

    /// Moves each of these deleted records from the path at which it was listed to its present one.
    async fn list_deleted_at_paths(&mut self, moved: Vec<(String, Option<String>, Option<String>)>) -> Result<()> {
        let keys = moved.iter().flat_map(|(_, old, new)| old.iter().chain(new));
        self.tables.paths.load(self.rows, keys.map(String::as_str).collect()).await?;
        for (id, old, new) in moved {
            if let Some(key) = old {
                self.edit_path(&key, |holders| holders.deleted.remove(&id));
                self.holders_changed.insert(ParentReference::Path(key));
            }
            if let Some(key) = new {
                self.edit_path(&key, |holders| holders.deleted.insert(id));
                self.holders_changed.insert(ParentReference::Path(key));
            }
        }
        Ok(())
    }
}
