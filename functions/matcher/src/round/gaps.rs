//! Maintains the gaps: the names and paths at which a parent is absent, each with the levels above it.
//!
//! Each gap records one step only, so a long chain of deleted records costs no more than its length. A level's heirs
//! are the levels directly beneath it that are gaps or lead to one. They are listed so that a change in what is hidden
//! can be carried down.

use anyhow::Result;
use fonds_model::{Entry, Gap, Level, LinkKind, Map, Node, ParentReference, Set, WorksAtPath};
use fonds_state::EdgeListId;

use super::Round;

/// Why a gap is looked at.
#[derive(Clone, Copy, PartialEq)]
enum Cause {
    /// What holds the name or path has changed, or a work has begun to wait for it.
    Changed,
    /// Another gap leads to it, so it needs a row.
    Reached,
}

impl Round<'_> {
    /// Brings the gaps near the change up to date. Returns those whose levels above have changed.
    pub(super) async fn bridge_gaps(&mut self) -> Result<Set<ParentReference>> {
        let mut changed = std::mem::take(&mut self.holders_changed);
        changed.extend(self.missing_paths_affected().await?);
        let waiting = self.nodes_before.keys().filter_map(|id| self.tables.nodes.get(id).as_ref()?.absent_parent());
        changed.extend(waiting.cloned());

        let (mut rebuilt, mut holders) = (Set::default(), Set::default());
        let (mut references, mut cause) = (Vec::from_iter(changed), Cause::Changed);
        while !references.is_empty() {
            self.load_gaps(&references).await?;
            references.retain(|reference| cause == Cause::Changed || self.gap(reference).is_none());
            let (mut edits, mut paths) = (Vec::new(), Vec::new());
            for (reference, above) in self.levels_above(references).await? {
                let old = self.gap(&reference).map(|gap| &gap.above);
                if old.is_none() && cause == Cause::Changed && !self.needs_a_row(&reference, &above) {
                    continue;
                }
                if let ParentReference::Path(key) = &reference {
                    paths.push(key.clone());
                }
                if old != Some(&above) {
                    edits.push((reference, above));
                }
            }
            self.list_missing(&paths).await?;
            let mut reached = Set::default();
            for level in edits.iter().flat_map(|(_, above)| above) {
                match level {
                    Level::Work(id) => holders.insert(id.clone()),
                    Level::Gap(reference) => reached.insert(reference.clone()),
                };
            }
            rebuilt.extend(edits.iter().map(|(reference, _)| reference.clone()));
            self.store_gaps(edits).await?;
            (references, cause) = (Vec::from_iter(reached), Cause::Reached);
        }
        self.give_nodes(holders.clone()).await?;
        for id in &holders {
            self.revise_node(id).get_or_insert_with(Node::default).has_heirs = true;
        }
        Ok(rebuilt)
    }

    pub(super) async fn load_gaps(&mut self, references: &[ParentReference]) -> Result<()> {
        let keys: Vec<String> = references.iter().map(ParentReference::key).collect();
        self.tables.gaps.load(self.rows, keys.iter().map(String::as_str).collect()).await
    }

    pub(super) fn gap(&self, reference: &ParentReference) -> Option<&Gap> {
        self.tables.gaps.get(&reference.key()).as_ref()
    }

    /// Whether a gap must be stored for this name or path. Usually it need not be, since most parents are present and
    /// most absent names lead nowhere.
    fn needs_a_row(&self, reference: &ParentReference, above: &[Level]) -> bool {
        match (reference, above) {
            (_, [Level::Work(_)]) => false,
            (ParentReference::Name(_), above) => !above.is_empty(),
            (ParentReference::Path(key), _) => self.tables.paths.get(key).awaited,
        }
    }

    /// The missing paths beneath one that has been filled or emptied, whose nearest holder may have changed.
    async fn missing_paths_affected(&mut self) -> Result<Vec<ParentReference>> {
        let keys = std::mem::take(&mut self.filled_or_emptied);
        let owners: Set<EdgeListId> =
            keys.iter().map(|key| EdgeListId::MissingPaths(WorksAtPath::top_key(key))).collect();
        self.tables.lists.load(self.rows, owners.into_iter().collect()).await?;
        let mut affected = Vec::new();
        for key in &keys {
            let missing = self.tables.lists.get(EdgeListId::MissingPaths(WorksAtPath::top_key(key)));
            if missing.is_empty() {
                continue;
            }
            // `0` follows `/` in byte order, so this range is every path beneath the key.
            let [start, end]: [Box<[u8]>; 2] = (*b"/0").map(|next| [key.as_bytes(), &[next]].concat().into());
            for (beneath, _) in missing.range(start..end) {
                affected.push(ParentReference::Path(String::from_utf8(beneath.to_vec())?));
            }
        }
        Ok(affected)
    }

    /// Finds the levels directly above each of these names and paths, from what now holds them.
    async fn levels_above(&mut self, references: Vec<ParentReference>) -> Result<Vec<(ParentReference, Vec<Level>)>> {
        self.load_references(references.iter()).await?;
        let (mut deleted, mut missing) = (Vec::new(), Vec::new());
        for reference in references.iter().filter(|reference| self.holder(reference).is_none()) {
            match reference {
                ParentReference::Name(name) => deleted.extend(self.entry(name).followers.iter().cloned()),
                ParentReference::Path(key) if !self.tables.paths.get(key).is_occupied() => missing.push(key.as_str()),
                ParentReference::Path(key) => deleted.extend(self.tables.paths.get(key).deleted.iter().cloned()),
            }
        }
        self.load(&deleted).await?;
        let nearest = self.nearest_occupied(missing).await?;

        let place_of = |id: &String| {
            let record = self.entry(id).record.as_ref().filter(|record| record.leaves_a_gap())?;
            ParentReference::of(record.live_head(), self.config).map(Level::Gap)
        };
        let above = |reference: &ParentReference| -> Vec<Level> {
            let mut levels: Vec<Level> = match (self.holder(reference), reference) {
                (Some(work), _) => vec![Level::Work(work.to_owned())],
                (None, ParentReference::Name(name)) => {
                    let linkers = self.entry(name).followers.iter().filter(|id| links_to(self.entry(id), id, name));
                    linkers.chain([name]).filter_map(place_of).collect()
                }
                (None, ParentReference::Path(key)) => match nearest.get(key) {
                    Some(held) => vec![Level::Gap(ParentReference::Path(held.clone()))],
                    None => self.tables.paths.get(key).deleted.iter().filter_map(place_of).collect(),
                },
            };
            levels.sort_unstable();
            levels.dedup();
            levels
        };
        Ok(references.iter().map(|reference| (reference.clone(), above(reference))).collect())
    }

    /// Finds, for each of these paths, the nearest shorter path that a work or a deleted record holds, if any.
    async fn nearest_occupied(&mut self, keys: Vec<&str>) -> Result<Map<String, String>> {
        let (mut nearest, mut climbing) = (Map::default(), Vec::from_iter(keys.into_iter().map(|key| (key, key))));
        while !climbing.is_empty() {
            let higher: Vec<(&str, &str)> =
                climbing.drain(..).filter_map(|(start, key)| Some((start, WorksAtPath::key_above(key)?))).collect();
            self.tables.paths.fetch(self.rows, higher.iter().map(|(_, key)| *key).collect()).await?;
            for (start, key) in higher {
                if self.tables.paths.peek(key, WorksAtPath::is_occupied)? {
                    nearest.insert(start.to_owned(), key.to_owned());
                } else {
                    climbing.push((start, key));
                }
            }
        }
        Ok(nearest)
    }

    /// Stores each gap's levels above, and lists the gap as their heir so that a change to them finds it.
    async fn store_gaps(&mut self, edits: Vec<(ParentReference, Vec<Level>)>) -> Result<()> {
        let mut heirs = Vec::new();
        for (reference, above) in edits {
            self.await_holder(&reference);
            let gap = self.tables.gaps.edit(&reference.key()).get_or_insert_default();
            let old = std::mem::replace(&mut gap.above, above.clone());
            let moves = old.into_iter().map(|level| (level, false)).chain(above.into_iter().map(|level| (level, true)));
            heirs.extend(moves.map(|(level, listed)| (level, Level::Gap(reference.clone()), listed)));
        }
        self.set_heirs(heirs).await
    }

    /// Adds to the list of missing paths those of these that nothing holds, and takes the others off it.
    async fn list_missing(&mut self, paths: &[String]) -> Result<()> {
        let owners = paths.iter().map(|key| EdgeListId::MissingPaths(WorksAtPath::top_key(key)));
        self.tables.lists.load(self.rows, owners.clone().collect()).await?;
        for (key, owner) in paths.iter().zip(owners) {
            let is_missing = !self.tables.paths.get(key).is_occupied();
            if is_missing != self.tables.lists.get(owner).contains_key(key.as_bytes()) {
                let value: &[u8] = if is_missing { &[1] } else { &[] };
                self.tables.lists.set(owner, key.as_bytes(), value, &mut self.tables.batch);
            }
        }
        Ok(())
    }

    /// Updates the lists of heirs. Each change is a level, one of its heirs, and whether to list or remove that heir.
    pub(super) async fn set_heirs(&mut self, changes: Vec<(Level, Level, bool)>) -> Result<()> {
        self.tables.lists.load(self.rows, changes.iter().map(|(level, ..)| EdgeListId::Heirs(level)).collect()).await?;
        for (level, heir, listed) in &changes {
            let value: &[u8] = if *listed { &[1] } else { &[] };
            self.tables.lists.set(EdgeListId::Heirs(level), &postcard::to_vec(heir)?, value, &mut self.tables.batch);
        }
        Ok(())
    }
}

fn links_to(entry: &Entry, id: &str, name: &str) -> bool {
    entry.pointers(id).iter().any(|(other, kind)| *kind == LinkKind::Link && other == name)
}
