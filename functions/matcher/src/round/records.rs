//! Takes in rulings, settles what each record counts as, and keeps each name's list of who points to it.

use std::collections::BTreeSet;

use anyhow::Result;
use fonds_rules::record::Status;
use fonds_rules::time::Micros;
use fonds_shared::Set;
use fonds_shared::messaging::{Reach, Ruling, Subject, Verdict, is_restore};
use fonds_shared::state::{Anchor, Entry, Floor, Shelf, Tie};

use super::Round;

/// What a record had registered elsewhere before the round.
pub(super) struct Former {
    counted: Option<(String, Status)>,
    ties: Vec<(String, Role)>,
    counts_as_deleted: bool,
}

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

impl Former {
    fn of(id: &str, entry: &Entry) -> Self {
        let role = |tie| match tie {
            _ if !entry.is_live() => Role::Follower,
            Tie::Link => Role::Linker,
            Tie::Cite => Role::Citer,
        };
        Self {
            counted: entry
                .record
                .as_ref()
                .map(|record| (record.head.source.clone().unwrap_or_default(), record.shown_as())),
            counts_as_deleted: entry.status() == Some(Status::Deleted),
            ties: entry.ties(id).into_iter().map(|(name, tie)| (name.into_owned(), role(tie))).collect(),
        }
    }
}

impl Round<'_> {
    /// Notes what a record had registered, the first time in the round, and returns its entry to be changed.
    pub(super) fn touch(&mut self, id: &str) -> &mut Entry {
        if !self.touched.contains_key(id) {
            self.touched.insert(id.to_owned(), Former::of(id, self.entry(id)));
        }
        self.revise(id)
    }

    pub async fn rule(&mut self, rulings: &[Ruling], now: Micros) -> Result<()> {
        let keys: Vec<String> = rulings.iter().map(|ruling| ruling.subject.key()).collect();
        self.tables.rulings.load(self.rows, keys.iter().map(String::as_str).collect()).await?;
        self.prefetch(rulings.iter().flat_map(|ruling| ruling.subject.names()).collect()).await?;
        for (ruling, key) in rulings.iter().zip(&keys) {
            if self.tables.rulings.get(key).as_ref() >= Some(ruling) {
                continue;
            }
            let ruling = &self.block_to_keep(ruling, key, now).unwrap_or_else(|| ruling.clone());
            *self.tables.rulings.edit(key) = Some(ruling.clone());
            if let (Subject::Work(id), Verdict::Blocked) = (&ruling.subject, ruling.verdict) {
                self.blocked.push(id.clone());
            }
            for name in ruling.subject.names() {
                let in_force = &mut self.touch(name).rulings;
                in_force.retain(|(_, subject, _)| *subject != ruling.subject);
                if ruling.verdict != Verdict::Lifted {
                    in_force.push((ruling.arrival, ruling.subject.clone(), ruling.verdict));
                    in_force.sort();
                }
            }
        }
        Ok(())
    }

    /// A lifting that a wrong clock dated in the future may truly be older than the stored block. If it is being
    /// restored or replayed, this returns that block, moved to just after it.
    fn block_to_keep(&mut self, lifting: &Ruling, key: &str, now: Micros) -> Option<Ruling> {
        let block = self.tables.rulings.get(key).clone().filter(|stored| stored.verdict == Verdict::Blocked)?;
        let is_doubtful = is_restore(self.delivery.load)
            && lifting.verdict != Verdict::Blocked
            && lifting.arrival.time > now
            && (block.arrival.time <= now || block.arrival == block.arrival.just_after());
        is_doubtful.then(|| {
            self.warn_of_future_stamp(&block.subject.names().join(" and "));
            Ruling { arrival: lifting.arrival.just_after(), ..block }
        })
    }

    /// A blocked work is written even if it was hidden already. Otherwise a public version that is still on
    /// its way to the index could land after the block has been reported as done.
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

    /// Works these records out afresh, though they have not changed.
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
        let floor_keys: Vec<String> = sets.iter().map(Floor::key).collect();
        self.tables.floors.load(self.rows, floor_keys.iter().map(String::as_str).collect()).await?;
        self.tables.census.load(self.rows, sources.into_iter().collect()).await?;
        let any_floor = floor_keys.iter().any(|key| self.tables.floors.get(key).whole_load.is_some());

        let (mut relinked, mut moved) = (Vec::new(), Vec::new());
        for (id, former) in touched {
            let entry = self.tables.entries.edit(&id);
            let Some(record) = &entry.record else { continue };
            entry.settle(
                any_floor && record.sets(&id).any(|set| self.tables.floors.get(&Floor::key(&set)).drops(record)),
            );
            let now = Former::of(&id, entry);
            for (counted, change) in [(&former.counted, -1), (&now.counted, 1)] {
                if let Some((source, status)) = counted {
                    let count = &mut self.tables.census.edit(source).0[*status as usize];
                    *count = count.wrapping_add_signed(change);
                }
            }
            let is_awaited = entry.awaited;
            let record = entry.record.as_mut().expect("it has just been settled");
            let deleted_at = record.leaves_a_gap().then(|| Shelf::key_of(record.live_head(), self.config)).flatten();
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
                self.reheld.insert(Anchor::Name(id.clone()));
            }
            if former.ties != now.ties || (bears_on_gaps && !now.ties.is_empty()) {
                relinked.push((id, former.ties, now.ties, bears_on_gaps));
            }
        }
        self.shelve_deleted(moved).await?;
        self.prefetch(
            relinked.iter().flat_map(|(_, old, new, _)| old.iter().chain(new)).map(|(name, _)| name.as_str()).collect(),
        )
        .await?;
        for (id, old, new, bears_on_gaps) in relinked {
            for (name, _) in old.iter().chain(&new) {
                if bears_on_gaps && self.entry(name).awaited {
                    self.reheld.insert(Anchor::Name(name.clone()));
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
    async fn shelve_deleted(&mut self, moved: Vec<(String, Option<String>, Option<String>)>) -> Result<()> {
        let keys = moved.iter().flat_map(|(_, old, new)| old.iter().chain(new));
        self.tables.shelves.load(self.rows, keys.map(String::as_str).collect()).await?;
        for (id, old, new) in moved {
            if let Some(key) = old {
                self.edit_shelf(&key, |shelf| shelf.deleted.remove(&id));
                self.reheld.insert(Anchor::Path(key));
            }
            if let Some(key) = new {
                self.edit_shelf(&key, |shelf| shelf.deleted.insert(id));
                self.reheld.insert(Anchor::Path(key));
            }
        }
        Ok(())
    }
}
