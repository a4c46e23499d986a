//! Keeps each work's node in step with the work, and finds the parent that its anchor names.

use anyhow::Result;
use fonds_shared::state::{Anchor, Child, Node, Owner};
use fonds_shared::{Map, Set};

use super::Round;
use super::works::Placement;

impl Round<'_> {
    pub(super) async fn find_parents(&mut self, placements: Vec<Placement>) -> Result<()> {
        // Each anchor that now names another work, with the work that it named.
        let mut renamed = self.reshelve(&placements).await?;
        for (name, before) in &self.before {
            let entry = self.entry(name);
            if entry.awaited && before.group(name) != entry.group(name) {
                renamed.push((Anchor::Name(name.clone()), before.group(name).map(str::to_owned)));
            }
        }
        let mut unsettled = self.renew_nodes(placements).await?;
        unsettled.extend(self.hanging_from(&renamed).await?);
        self.tables.nodes.load(self.rows, unsettled.iter().map(String::as_str).collect()).await?;
        self.resolve(unsettled).await
    }

    async fn reshelve(&mut self, placements: &[Placement]) -> Result<Vec<(Anchor, Option<String>)>> {
        let entries = &self.tables.entries;
        let shelves_now = |id| entries.get(id).work.as_ref().map_or(&[][..], |work| &work.shelves);
        let moves = placements.iter().map(|placed| (&placed.id, &placed.former_shelves[..], shelves_now(&placed.id)));
        let moves: Vec<_> = moves.filter(|(_, old, new)| old != new).collect();
        let keys = || moves.iter().flat_map(|(_, old, new)| old.iter().chain(*new)).map(String::as_str);
        let shelves = &mut self.tables.shelves;
        shelves.load(self.rows, keys().collect()).await?;

        let awaited = keys().filter(|key| shelves.get(key).awaited);
        let former: Map<&str, Option<String>> =
            awaited.map(|key| (key, shelves.get(key).works.first().cloned())).collect();
        for &(id, old, new) in &moves {
            for key in old {
                shelves.edit(key).works.remove(id);
            }
            for key in new {
                shelves.edit(key).works.insert(id.clone());
            }
        }
        let renamed = former.into_iter().filter(|(key, first)| shelves.get(key).works.first() != first.as_ref());
        Ok(renamed.map(|(key, first)| (Anchor::Path(key.to_owned()), first)).collect())
    }

    /// Returns the works whose anchor changed.
    async fn renew_nodes(&mut self, mut placements: Vec<Placement>) -> Result<Vec<String>> {
        placements.retain(|placed| placed.had_node || placed.place.is_some());
        self.tables.nodes.load(self.rows, placements.iter().map(|placed| placed.id.as_str()).collect()).await?;
        let mut reanchored = Vec::new();
        for Placement { id, place, .. } in placements {
            let (anchor, sibling_key) = place.unzip();
            let Some(node) = self.renew_node(&id) else { continue };
            node.sibling_key = sibling_key.unwrap_or_default();
            if node.anchor != anchor {
                node.anchor = anchor;
                reanchored.push(id);
            }
        }
        Ok(reanchored)
    }

    /// Gives a work a node that shows it as it is, or removes the node of one that is no more.
    fn renew_node(&mut self, id: &str) -> Option<&mut Node> {
        let entry = self.tables.entries.edit(id);
        let label = entry.face().map(|face| (face.titles.first().cloned(), face.kind.map(str::to_owned)));
        let suppressed = entry.work.as_mut().is_some_and(|work| {
            work.has_node = true;
            work.suppressed
        });
        let node = self.revise_node(id);
        *node = label.map(|(title, kind)| Node { title, kind, suppressed, ..node.take().unwrap_or_default() });
        node.as_mut()
    }

    /// The works that these anchors may have placed.
    async fn hanging_from(&mut self, renamed: &[(Anchor, Option<String>)]) -> Result<Vec<String>> {
        let mut owners = Set::default();
        for (anchor, former) in renamed {
            match former {
                Some(work) => owners.extend([Owner::Children(work), Owner::Unlisted(work)]),
                None => owners.extend([Owner::Waiting(anchor)]),
            }
        }
        self.tables.lists.load(self.rows, owners.iter().copied().collect()).await?;
        let edges = owners.into_iter().flat_map(|owner| self.tables.lists.get(owner).values());
        edges.map(|edge| Ok(Child::decode(edge)?.id.to_owned())).collect()
    }

    async fn resolve(&mut self, ids: Vec<String>) -> Result<()> {
        let anchored = ids.into_iter().filter_map(|id| {
            self.tables.nodes.get(&id).as_ref().map(|node| node.anchor.clone()).map(|anchor| (id, anchor))
        });
        let anchored: Vec<(String, Option<Anchor>)> = anchored.collect();
        let (mut names, mut paths) = (Vec::new(), Vec::new());
        for anchor in anchored.iter().flat_map(|(_, anchor)| anchor) {
            match anchor {
                Anchor::Name(name) => names.push(name.as_str()),
                Anchor::Path(key) => paths.push(key.as_str()),
            }
        }
        self.prefetch(names).await?;
        self.tables.shelves.load(self.rows, paths).await?;

        let mut parents = Set::default();
        for (id, anchor) in &anchored {
            let parent = anchor.as_ref().and_then(|anchor| match anchor {
                Anchor::Name(name) => {
                    let entry = self.tables.entries.edit(name);
                    entry.awaited = true;
                    entry.group(name).map(str::to_owned)
                }
                Anchor::Path(key) => {
                    let shelf = self.tables.shelves.edit(key);
                    shelf.awaited = true;
                    shelf.works.first().cloned()
                }
            });
            parents.extend(parent.clone());
            if let Some(node) = self.revise_node(id) {
                node.named_parent = parent;
            }
        }

        // A work with no place of its own gets a node with its first child.
        self.tables.nodes.load(self.rows, parents.iter().map(String::as_str).collect()).await?;
        let rootless: Vec<String> = parents.into_iter().filter(|id| self.tables.nodes.get(id).is_none()).collect();
        self.load(&rootless).await?;
        for id in &rootless {
            self.renew_node(id);
        }
        Ok(())
    }
}
