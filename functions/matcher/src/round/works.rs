//! Rebuilds each affected work from its members, and finds whether its document's own fields have changed.

use anyhow::Result;
use bytes::Bytes;
use fonds_model::MemberLabels;
use fonds_model::limits::MEMBERS_DATA_BYTES;
use fonds_model::{Map, Membership, ParentReference, StoredRecord, Work, merge};

use super::Round;

/// What the hierarchy needs to know of a work that was rebuilt.
pub(super) struct Placement {
    pub id: String,
    pub former_paths: Vec<String>,
    /// The work's reference to its parent, and the key that sorts it among its siblings.
    pub place: Option<(ParentReference, Vec<u8>)>,
    pub had_node: bool,
    /// Whether a member waits for an unfinished load to bring its parent.
    pub held: bool,
}

impl Round<'_> {
    pub(super) async fn rebuild_works(&mut self) -> Result<Vec<Placement>> {
        // This maps each affected work to the records that may have joined it.
        let mut affected: Map<String, Vec<String>> = Map::default();
        for (id, before) in &self.before {
            let entry = self.tables.entries.get(id);
            let Some(record) = &entry.record else { continue };
            let was_loose_like_this =
                before.membership != Membership::NoWork || before.status == Some(record.counts_as);
            let is_new_document = match (before.is_deleted, record.is_deleted) {
                (true, true) => false,
                (false, false) => {
                    before.status.is_none() || before.membership != entry.membership || !was_loose_like_this
                }
                _ => true,
            };
            if is_new_document {
                self.changed.ids.push(id.clone());
            }
            if let Some(former) = before.membership.target(id).filter(|_| before.membership != entry.membership) {
                affected.entry(former.to_owned()).or_default();
            }
            if let Some(target) = entry.membership.target(id) {
                affected.entry(target.to_owned()).or_default().extend((target != id).then(|| id.clone()));
            }
        }
        self.prefetch(affected.keys().map(String::as_str).collect()).await?;
        for (id, others) in &mut affected {
            others.extend_from_slice(self.entry(id).work.as_ref().map_or(&[], Work::others));
        }
        self.prefetch(affected.values().flatten().map(String::as_str).collect()).await?;

        let (mut placements, mut doubtful) = (Vec::new(), Vec::new());
        for (id, mut others) in affected {
            others.retain(|other| self.entry(other).membership.target(other) == Some(&id));
            others.sort_by_cached_key(|other| (self.entry(other).rank(self.config), other.clone()));
            others.dedup();
            let is_held = |id: &String| self.stored(id).awaits_its_parent();
            let held = self.entry(&id).membership == Membership::Target && others.iter().chain([&id]).any(is_held);
            let work_of = || {
                let members: Vec<&StoredRecord> = [&id].into_iter().chain(&others).map(|id| self.stored(id)).collect();
                (Work::of(&id, others, &members, self.config), MemberLabels::of(&members))
            };
            let (rebuilt, labels) = (self.entry(&id).membership == Membership::Target).then(work_of).unzip();
            let ((mut work, place), labels) = (rebuilt.unzip(), labels.flatten());
            let entry = self.tables.entries.edit(&id);
            let has_same_labels = entry.member_labels == labels;
            entry.member_labels = labels;
            let former = entry.work.take();
            let was_suppressed = former.as_ref().is_some_and(|former| former.suppressed);
            self.suppressed_before.extend(was_suppressed.then(|| id.clone()));
            if let (Some(former), Some(work)) = (&former, &mut work) {
                work.has_node = former.has_node;
                if former.suppressed != work.suppressed {
                    self.changed.ids.push(id.clone());
                } else if !work.suppressed && !has_same_labels {
                    self.changed_if_public.insert(id.clone());
                } else if work.suppressed
                    || (former.fields_hash, former.data_hash) == (work.fields_hash, work.data_hash)
                {
                    // Its document is as it was.
                } else if former.fields_hash == work.fields_hash && work.merged.is_some() {
                    doubtful.push((id.clone(), former.others().to_vec(), former.others_data_bytes()));
                } else {
                    self.changed_if_public.insert(id.clone());
                }
            }
            let (former_paths, had_node) = former.map(|former| (former.paths, former.has_node)).unwrap_or_default();
            let place = place.flatten();
            let (paths, suppressed) = work.as_ref().map_or((&[][..], false), |work| (&work.paths, work.suppressed));
            let paths_changed = former_paths != paths || (!paths.is_empty() && (was_suppressed || suppressed));
            if had_node || place.is_some() || held || paths_changed {
                placements.push(Placement { id, former_paths, place, had_node, held });
            }
            entry.work = work;
        }
        self.compare_merged_data(doubtful).await?;
        Ok(placements)
    }

    pub(super) fn stored(&self, id: &str) -> &StoredRecord {
        self.entry(id).record.as_ref().expect("a member is a record")
    }

    /// Finds which of these works' merged `data` has really changed. Their members' `data` or ranks changed, but a
    /// higher-ranking member may override the difference. This is the one place where the matcher reads bodies. Each
    /// work comes with its former other members, in rank order, and the bytes of `data` that they had.
    async fn compare_merged_data(&mut self, works: Vec<(String, Vec<String>, u64)>) -> Result<()> {
        let (mut some, mut bytes) = (Vec::new(), 0);
        for (id, former_others, former_bytes) in works {
            let most = self.entry(&id).members_data_bytes() + former_bytes;
            // Near the limit, its document may have begun or ceased to be too large.
            if most > MEMBERS_DATA_BYTES / 2 {
                self.changed_if_public.insert(id);
                continue;
            }
            some.push((id, former_others));
            bytes += most;
            if some.len() == 2000 || bytes > MEMBERS_DATA_BYTES {
                self.compare_bodies(&std::mem::take(&mut some)).await?;
                bytes = 0;
            }
        }
        self.compare_bodies(&some).await
    }

    async fn compare_bodies(&mut self, works: &[(String, Vec<String>)]) -> Result<()> {
        let members = works.iter().flat_map(|(id, others)| others.iter().chain([id]));
        let committed = self.rows.bodies(members.map(String::as_str).collect()).await?;
        let former = |id: &String| self.tables.bodies.get(id).unwrap_or(&committed[id]);
        let merged = |bodies: Vec<&Bytes>| -> Result<String> {
            let texts: Vec<&str> =
                bodies.into_iter().map(|body| std::str::from_utf8(body)).collect::<Result<_, _>>()?;
            Ok(merge::data(&texts, self.config)?)
        };
        for (id, former_others) in works {
            let others = self.tables.entries.get(id).work.as_ref().map_or(&[][..], Work::others);
            let before = [id].into_iter().chain(former_others).map(former);
            let after = [id].into_iter().chain(others).map(|id| self.bodies.get(id).unwrap_or(former(id)));
            if merged(before.collect())? != merged(after.collect())? {
                self.changed_if_public.insert(id.clone());
            }
        }
        Ok(())
    }
}
