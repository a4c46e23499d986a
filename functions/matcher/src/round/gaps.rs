//! Keeps the gaps: the names and paths at which a parent is absent, each with the levels above it.
//!
//! Each gap records one step only, so a long chain of deleted records costs no more than its length.

use anyhow::Result;
use fonds_shared::state::{Anchor, Entry, Gap, Level, Node, Owner, Shelf, Tie};
use fonds_shared::{Map, Set};

use super::Round;

/// Why a gap is looked at.
#[derive(Clone, Copy, PartialEq)]
enum Cause {
    /// What holds it has changed, or a work has begun to wait for it.
    Changed,
    /// Another gap leads to it, so it needs a row.
    Reached,
}

impl Round<'_> {
    /// Brings the gaps near the change up to date. Returns those whose levels above have changed.
    pub(super) async fn bridge_gaps(&mut self) -> Result<Set<Anchor>> {
        let mut changed = std::mem::take(&mut self.reheld);
        changed.extend(self.missing_paths_affected().await?);
        let waiting = self.nodes_before.keys().filter_map(|id| self.tables.nodes.get(id).as_ref()?.absent_parent());
        changed.extend(waiting.cloned());

        let (mut rebuilt, mut holders) = (Set::default(), Set::default());
        let (mut anchors, mut cause) = (Vec::from_iter(changed), Cause::Changed);
        while !anchors.is_empty() {
            self.load_gaps(&anchors).await?;
            anchors.retain(|anchor| cause == Cause::Changed || self.gap(anchor).is_none());
            let (mut edits, mut paths) = (Vec::new(), Vec::new());
            for (anchor, above) in self.levels_above(anchors).await? {
                let old = self.gap(&anchor).map(|gap| &gap.above);
                if old.is_none() && cause == Cause::Changed && !self.needs_a_row(&anchor, &above) {
                    continue;
                }
                if let Anchor::Path(key) = &anchor {
                    paths.push(key.clone());
                }
                if old != Some(&above) {
                    edits.push((anchor, above));
                }
            }
            self.list_missing(&paths).await?;
            let mut reached = Set::default();
            for level in edits.iter().flat_map(|(_, above)| above) {
                match level {
                    Level::Work(id) => holders.insert(id.clone()),
                    Level::Gap(anchor) => reached.insert(anchor.clone()),
                };
            }
            rebuilt.extend(edits.iter().map(|(anchor, _)| anchor.clone()));
            self.store_gaps(edits).await?;
            (anchors, cause) = (Vec::from_iter(reached), Cause::Reached);
        }
        self.give_nodes(holders.clone()).await?;
        for id in &holders {
            self.revise_node(id).get_or_insert_with(Node::default).has_heirs = true;
        }
        Ok(rebuilt)
    }

    pub(super) async fn load_gaps(&mut self, anchors: &[Anchor]) -> Result<()> {
        let keys: Vec<String> = anchors.iter().map(Anchor::key).collect();
        self.tables.gaps.load(self.rows, keys.iter().map(String::as_str).collect()).await
    }

    pub(super) fn gap(&self, anchor: &Anchor) -> Option<&Gap> {
        self.tables.gaps.get(&anchor.key()).as_ref()
    }

    /// Most absent names lead nowhere, and most parents are present. Neither needs a gap of its own.
    fn needs_a_row(&self, anchor: &Anchor, above: &[Level]) -> bool {
        match (anchor, above) {
            (_, [Level::Work(_)]) => false,
            (Anchor::Name(_), above) => !above.is_empty(),
            (Anchor::Path(key), _) => self.tables.shelves.get(key).awaited,
        }
    }

    /// The missing paths beneath one that has been filled or emptied, whose nearest holder may have changed.
    async fn missing_paths_affected(&mut self) -> Result<Vec<Anchor>> {
        let keys = std::mem::take(&mut self.filled_or_emptied);
        let owners: Set<Owner> = keys.iter().map(|key| Owner::MissingPaths(Shelf::top_key(key))).collect();
        self.tables.lists.load(self.rows, owners.into_iter().collect()).await?;
        let mut affected = Vec::new();
        for key in &keys {
            let missing = self.tables.lists.get(Owner::MissingPaths(Shelf::top_key(key)));
            if missing.is_empty() {
                continue;
            }
            // A slash is followed by a zero in byte order.
            let [start, end]: [Box<[u8]>; 2] = [b'/', b'0'].map(|next| [key.as_bytes(), &[next]].concat().into());
            for (beneath, _) in missing.range(start..end) {
                affected.push(Anchor::Path(String::from_utf8(beneath.to_vec())?));
            }
        }
        Ok(affected)
    }

    /// What lies directly above each of these, as the names and paths are now held.
    async fn levels_above(&mut self, anchors: Vec<Anchor>) -> Result<Vec<(Anchor, Vec<Level>)>> {
        self.load_anchors(anchors.iter()).await?;
        let (mut deleted, mut missing) = (Vec::new(), Vec::new());
        for anchor in anchors.iter().filter(|anchor| self.holder(anchor).is_none()) {
            match anchor {
                Anchor::Name(name) => deleted.extend(self.entry(name).followers.iter().cloned()),
                Anchor::Path(key) if !self.tables.shelves.get(key).is_held() => missing.push(key.as_str()),
                Anchor::Path(key) => deleted.extend(self.tables.shelves.get(key).deleted.iter().cloned()),
            }
        }
        self.load(&deleted).await?;
        let nearest = self.nearest_held(missing).await?;

        let place_of = |id: &String| {
            let record = self.entry(id).record.as_ref().filter(|record| record.leaves_a_gap())?;
            Anchor::of(record.live_head(), self.config).map(Level::Gap)
        };
        let above = |anchor: &Anchor| -> Vec<Level> {
            let mut levels: Vec<Level> = match (self.holder(anchor), anchor) {
                (Some(work), _) => vec![Level::Work(work.to_owned())],
                (None, Anchor::Name(name)) => {
                    let linkers = self.entry(name).followers.iter().filter(|id| links_to(self.entry(id), id, name));
                    linkers.chain([name]).filter_map(place_of).collect()
                }
                (None, Anchor::Path(key)) => match nearest.get(key) {
                    Some(held) => vec![Level::Gap(Anchor::Path(held.clone()))],
                    None => self.tables.shelves.get(key).deleted.iter().filter_map(place_of).collect(),
                },
            };
            levels.sort_unstable();
            levels.dedup();
            levels
        };
        Ok(anchors.iter().map(|anchor| (anchor.clone(), above(anchor))).collect())
    }

    /// The nearest shorter path that anything holds, for each of these that has one.
    async fn nearest_held(&mut self, keys: Vec<&str>) -> Result<Map<String, String>> {
        let (mut nearest, mut climbing) = (Map::default(), Vec::from_iter(keys.into_iter().map(|key| (key, key))));
        while !climbing.is_empty() {
            let higher: Vec<(&str, &str)> =
                climbing.drain(..).filter_map(|(start, key)| Some((start, Shelf::key_above(key)?))).collect();
            self.tables.shelves.fetch(self.rows, higher.iter().map(|(_, key)| *key).collect()).await?;
            for (start, key) in higher {
                if self.tables.shelves.peek(key, Shelf::is_held)? {
                    nearest.insert(start.to_owned(), key.to_owned());
                } else {
                    climbing.push((start, key));
                }
            }
        }
        Ok(nearest)
    }

    /// Gives these gaps their levels above, and lists each where a change to those will find it.
    async fn store_gaps(&mut self, edits: Vec<(Anchor, Vec<Level>)>) -> Result<()> {
        let mut heirs = Vec::new();
        for (anchor, above) in edits {
            self.await_holder(&anchor);
            let gap = self.tables.gaps.edit(&anchor.key()).get_or_insert_default();
            let old = std::mem::replace(&mut gap.above, above.clone());
            let moves = old.into_iter().map(|level| (level, false)).chain(above.into_iter().map(|level| (level, true)));
            heirs.extend(moves.map(|(level, listed)| (level, Level::Gap(anchor.clone()), listed)));
        }
        self.set_heirs(heirs).await
    }

    /// Lists those of these paths that nothing holds, and takes the others off the list.
    async fn list_missing(&mut self, paths: &[String]) -> Result<()> {
        let owners = paths.iter().map(|key| Owner::MissingPaths(Shelf::top_key(key)));
        self.tables.lists.load(self.rows, owners.clone().collect()).await?;
        for (key, owner) in paths.iter().zip(owners) {
            let is_missing = !self.tables.shelves.get(key).is_held();
            if is_missing != self.tables.lists.get(owner).contains_key(key.as_bytes()) {
                let value: &[u8] = if is_missing { &[1] } else { &[] };
                self.tables.lists.set(owner, key.as_bytes(), value, &mut self.tables.batch);
            }
        }
        Ok(())
    }

    /// Each change is a level, one of its heirs, and whether that is to be listed.
    pub(super) async fn set_heirs(&mut self, changes: Vec<(Level, Level, bool)>) -> Result<()> {
        self.tables.lists.load(self.rows, changes.iter().map(|(level, ..)| Owner::Heirs(level)).collect()).await?;
        for (level, heir, listed) in &changes {
            let value: &[u8] = if *listed { &[1] } else { &[] };
            self.tables.lists.set(Owner::Heirs(level), &postcard::to_stdvec(heir)?, value, &mut self.tables.batch);
        }
        Ok(())
    }
}

fn links_to(entry: &Entry, id: &str, name: &str) -> bool {
    entry.ties(id).iter().any(|(other, tie)| *tie == Tie::Link && other == name)
}
