//! Works out each affected work from its members, and whether its document's own fields changed.

use anyhow::Result;
use bytes::Bytes;
use fonds_rules::limits::{DOCUMENT_BYTES, MEMBERS_DATA_BYTES};
use fonds_rules::record::Status;
use fonds_rules::{merge, order};
use fonds_shared::state::{Anchor, BODIES, Belongs, Face, Merged, Shelf, Stored, Work};
use fonds_shared::{Map, Set};
use serde::Serialize;

use super::Round;

/// What the hierarchy needs to know of a work that was rebuilt.
pub(super) struct Placement {
    pub id: String,
    pub former_shelves: Vec<String>,
    /// Its anchor and sibling key.
    pub place: Option<(Anchor, Vec<u8>)>,
    pub had_node: bool,
    /// A member waits for an unfinished load to bring its parent.
    pub held: bool,
}

pub(super) fn hash(value: &impl Serialize) -> [u8; 8] {
    let bytes = postcard::to_extend(value, Vec::with_capacity(256)).expect("text and numbers serialise");
    xxhash_rust::xxh3::xxh3_64(&bytes).to_le_bytes()
}

impl Round<'_> {
    pub(super) async fn rebuild_works(&mut self) -> Result<Vec<Placement>> {
        // Each affected work, with those that may have joined it.
        let mut affected: Map<String, Vec<String>> = Map::default();
        for (id, before) in &self.before {
            let entry = self.tables.entries.get(id);
            let Some(record) = &entry.record else { continue };
            let was_loose_like_this = before.belongs != Belongs::Nowhere || before.status == Some(record.counts_as);
            let is_new_document = match (before.is_deleted, record.is_deleted) {
                (true, true) => false,
                (false, false) => before.status.is_none() || before.belongs != entry.belongs || !was_loose_like_this,
                _ => true,
            };
            if is_new_document {
                self.changed.ids.push(id.clone());
            }
            if let Some(former) = before.belongs.target(id).filter(|_| before.belongs != entry.belongs) {
                affected.entry(former.to_owned()).or_default();
            }
            if let Some(target) = entry.belongs.target(id) {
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
            others.retain(|other| self.entry(other).belongs.target(other) == Some(&id));
            others.sort_by_cached_key(|other| {
                let (rank, id) = self.rank(other);
                (rank, id.to_owned())
            });
            others.dedup();
            let is_held = |id: &String| self.stored(id).awaits_its_parent();
            let held = self.entry(&id).belongs == Belongs::Itself && others.iter().chain([&id]).any(is_held);
            let (mut work, place) =
                (self.entry(&id).belongs == Belongs::Itself).then(|| self.work_of(&id, others)).unzip();
            let entry = self.tables.entries.edit(&id);
            let former = entry.work.take();
            let was_suppressed = former.as_ref().is_some_and(|former| former.suppressed);
            self.suppressed_before.extend(was_suppressed.then(|| id.clone()));
            if let (Some(former), Some(work)) = (&former, &mut work) {
                work.has_node = former.has_node;
                if former.suppressed != work.suppressed {
                    self.changed.ids.push(id.clone());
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
            let (former_shelves, had_node) = former.map(|former| (former.shelves, former.has_node)).unwrap_or_default();
            let place = place.flatten();
            let (shelves, suppressed) = work.as_ref().map_or((&[][..], false), |work| (&work.shelves, work.suppressed));
            let reshelved = former_shelves != shelves || (!shelves.is_empty() && (was_suppressed || suppressed));
            if had_node || place.is_some() || held || reshelved {
                placements.push(Placement { id, former_shelves, place, had_node, held });
            }
            entry.work = work;
        }
        self.compare_merged_data(doubtful).await?;
        Ok(placements)
    }

    pub(super) fn stored(&self, id: &str) -> &Stored {
        self.entry(id).record.as_ref().expect("a member is a record")
    }

    fn work_of(&self, id: &str, others: Vec<String>) -> (Work, Option<(Anchor, Vec<u8>)>) {
        let members: Vec<&Stored> =
            [id].into_iter().chain(others.iter().map(String::as_str)).map(|id| self.stored(id)).collect();
        let heads = || members.iter().map(|member| member.live_head());
        let live = || members.iter().filter(|member| member.counts_as.is_live()).map(|member| member.live_head());

        let placer = live().find(|head| head.has_place());
        let place = placer.and_then(|head| {
            let anchor = Anchor::of(head, self.config)?;
            let last_segment = head.path.as_ref().and_then(|path| path.rsplit('/').next());
            Some((anchor, order::sibling_key(head.order.as_deref().or(last_segment).unwrap_or(id), id)))
        });
        let mut shelves: Vec<String> = live().filter_map(|head| Shelf::key_of(head, self.config)).collect();
        shelves.sort_unstable();
        shelves.dedup();

        let mut seen = Set::default();
        let titles =
            heads().filter_map(|head| head.title.as_ref()).filter(|title| others.is_empty() || seen.insert(*title));
        // Once they are too many for a document, the rest can make no difference.
        let mut room = Some(DOCUMENT_BYTES);
        let fits = |title: &&String| room.inspect(|left| room = left.checked_sub(title.len())).is_some();
        let titles: Vec<String> = titles.take_while(fits).cloned().collect();
        let kind = heads().find_map(|head| head.kind.as_deref());
        let path = placer.and_then(|head| head.path.as_deref());
        let mut merged_ids: Vec<&String> = others.iter().collect();
        merged_ids.sort_unstable();
        let rules = (!others.is_empty()).then_some(&self.config.merge);
        let fields_hash = hash(&(&members[0].head.source, Face { titles: &titles, kind, path }, merged_ids, rules));

        let work = Work {
            suppressed: members.iter().any(|member| member.counts_as == Status::Suppressed),
            has_node: false,
            shelves,
            fields_hash,
            data_hash: hash(&heads().map(|head| head.data_hash).collect::<Vec<_>>()),
            merged: (!others.is_empty()).then(|| {
                let others_data_bytes = members[1..].iter().map(|member| u64::from(member.data_bytes)).sum();
                let live_titles =
                    live().filter_map(|head| head.title.as_ref()).collect::<Set<_>>().len().min(titles.len());
                Box::new(Merged {
                    others,
                    titles,
                    live_titles,
                    kind: kind.map(str::to_owned),
                    path: path.map(str::to_owned),
                    others_data_bytes,
                })
            }),
        };
        (work, place)
    }

    /// The members' `data` or their ranks changed, but a higher member may hide the difference.
    /// This is the one place where the matcher reads bodies. Each work comes with its former ranking,
    /// and the bytes of `data` that those others had.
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
        let committed = self.rows.get_named(BODIES, members.map(String::as_str).collect()).await?;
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
