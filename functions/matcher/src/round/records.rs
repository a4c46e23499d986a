//! Takes in records and rulings, and keeps each name's list of who points to it.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use anyhow::Result;
use fonds_rules::record::{Record, Stamp, Status};
use fonds_rules::time::Micros;
use fonds_shared::Set;
use fonds_shared::messaging::{Ruling, Subject, Verdict};
use fonds_shared::state::{BODIES, Entry, Floor, Stored, Tie};
use fonds_shared::trail::Step;

use super::Round;

/// What a record had registered elsewhere before the round.
pub(super) struct Former {
    counted: Option<(String, Status)>,
    ties: Vec<(String, Role)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Linker,
    Citer,
    Supplement,
}

impl Role {
    fn list(self, entry: &mut Entry) -> &mut BTreeSet<String> {
        match self {
            Self::Linker => &mut entry.linked_by,
            Self::Citer => &mut entry.cited_by,
            Self::Supplement => &mut entry.supplements,
        }
    }
}

impl Former {
    fn of(id: &str, entry: &Entry) -> Self {
        let role = |tie| match tie {
            _ if !entry.is_live() => Role::Supplement,
            Tie::Link => Role::Linker,
            Tie::Cite => Role::Citer,
        };
        Self {
            counted: entry
                .record
                .as_ref()
                .map(|record| (record.head.source.clone().unwrap_or_default(), record.counts_as)),
            ties: entry.ties(id).into_iter().map(|(name, tie)| (name.into_owned(), role(tie))).collect(),
        }
    }
}

impl Round<'_> {
    fn touch(&mut self, id: &str) -> &mut Entry {
        if !self.touched.contains_key(id) {
            self.touched.insert(id.to_owned(), Former::of(id, self.entry(id)));
        }
        self.revise(id)
    }

    /// Keeps the record if it is the newest. Its entry must have been fetched.
    pub fn admit(&mut self, record: &Record) -> Result<Step> {
        let (id, stamp) = (&record.id, record.stamp());
        self.tables.entries.open_cached(id)?;
        let stored = self.entry(id).record.as_ref();
        let last_seen = stored.map_or(Micros::MIN, Stored::last_seen).max(stamp.arrival.time);
        let step = stored.map_or(Step::Merged, |stored| judge(record, stored));
        if step == Step::Merged {
            if stored.and_then(|stored| stored.head.data_hash) != record.head.data_hash {
                let body = self.tables.batch.set(&[&[BODIES], id.as_bytes()], record.data.as_bytes());
                self.bodies.insert(id.clone(), body);
            }
            // What it counts as is settled in `register`.
            let (head, data_bytes) = (record.head.clone(), record.data.len() as u32);
            self.touch(id).record =
                Some(Stored { stamp, seen_later: None, head, data_bytes, counts_as: record.head.status });
        }
        self.restamp(id, (step == Step::Unchanged).then_some(stamp), last_seen);
        if step != Step::Merged && !self.before.contains_key(id) {
            self.tables.entries.put_away(id, &mut self.tables.batch);
        }
        Ok(step)
    }

    fn restamp(&mut self, id: &str, stamp: Option<Stamp>, last_seen: Micros) {
        let Some(stored) = &mut self.tables.entries.edit(id).record else { return };
        stored.stamp = stamp.unwrap_or(stored.stamp);
        stored.seen_later = (last_seen > stored.stamp.arrival.time).then_some(last_seen);
        // Arriving again may bring it back into a set that had dropped it.
        if stored.counts_as != stored.head.status {
            self.touch(id);
        }
    }

    pub async fn see(&mut self, sightings: Vec<&(String, Micros)>) -> Result<()> {
        self.prefetch(sightings.iter().map(|(id, _)| id.as_str()).collect()).await?;
        for (id, time) in sightings {
            let last_seen = self.entry(id).record.as_ref().map_or(*time, Stored::last_seen);
            self.restamp(id, None, last_seen.max(*time));
        }
        Ok(())
    }

    pub async fn rule(&mut self, rulings: &[Ruling]) -> Result<()> {
        let keys: Vec<String> = rulings.iter().map(|ruling| ruling.subject.key()).collect();
        self.tables.rulings.load(self.rows, keys.iter().map(String::as_str).collect()).await?;
        self.prefetch(rulings.iter().flat_map(|ruling| ruling.subject.names()).collect()).await?;
        for (ruling, key) in rulings.iter().zip(&keys) {
            if self.tables.rulings.get(key).as_ref() >= Some(ruling) {
                continue;
            }
            *self.tables.rulings.edit(key) = Some(ruling.clone());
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
            sets.extend(record.sets());
            sources.insert(record.head.source.as_deref().unwrap_or_default());
            sources.extend(former.counted.as_ref().map(|(source, _)| source.as_str()));
        }
        let floor_keys: Vec<String> = sets.iter().map(Floor::key).collect();
        self.tables.floors.load(self.rows, floor_keys.iter().map(String::as_str).collect()).await?;
        self.tables.census.load(self.rows, sources.into_iter().collect()).await?;
        let any_floor = floor_keys.iter().any(|key| self.tables.floors.get(key).0.is_some());

        let mut relinked = Vec::new();
        for (id, former) in touched {
            let entry = self.tables.entries.edit(&id);
            let Some(record) = &mut entry.record else { continue };
            let floor = |set| self.tables.floors.get(&Floor::key(&set)).0.as_ref().map(|(_, began)| *began);
            let dropped = any_floor && record.sets().filter_map(floor).any(|began| record.is_absent_since(began));
            let block = entry
                .rulings
                .iter()
                .rev()
                .map(|(_, subject, _)| subject)
                .find(|subject| !matches!(subject, Subject::Pair(..)));
            record.counts_as = match block {
                Some(Subject::Work(_)) if record.head.status != Status::Supplement => Status::Suppressed,
                Some(_) => Status::Deleted,
                None if dropped => Status::Deleted,
                None => record.head.status,
            };
            let now = Former::of(&id, entry);
            for (counted, change) in [(&former.counted, -1), (&now.counted, 1)] {
                if let Some((source, status)) = counted {
                    let count = &mut self.tables.census.edit(source).0[*status as usize];
                    *count = count.wrapping_add_signed(change);
                }
            }
            if former.ties != now.ties {
                relinked.push((id, former.ties, now.ties));
            }
        }
        self.prefetch(
            relinked.iter().flat_map(|(_, old, new)| old.iter().chain(new)).map(|(name, _)| name.as_str()).collect(),
        )
        .await?;
        for (id, old, new) in relinked {
            for (name, role) in old {
                role.list(self.revise(&name)).remove(&id);
            }
            for (name, role) in new {
                role.list(self.revise(&name)).insert(id.clone());
            }
        }
        Ok(())
    }
}

fn judge(record: &Record, stored: &Stored) -> Step {
    let stamp = record.stamp();
    match stamp.rank().cmp(&stored.stamp.rank()).then_with(|| record.head.cmp(&stored.head)) {
        Ordering::Less
            if stamp.version.is_none()
                && (Stamp { version: stored.stamp.version, ..stamp }).rank() > stored.stamp.rank() =>
        {
            Step::Rejected
        }
        Ordering::Less => Step::Stale,
        _ if record.head == stored.head => Step::Unchanged,
        _ => Step::Merged,
    }
}
