//! Keeps each work's node in step with the work, and finds the parent that its anchor names.

use anyhow::Result;
use fonds_shared::state::labels::{self, LongLabels};
use fonds_shared::state::{Anchor, Child, Node, Owner, Row, Shelf};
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
        self.reheld.extend(renamed.iter().map(|(anchor, _)| anchor.clone()));
        let mut unsettled = self.renew_nodes(placements).await?;
        unsettled.extend(self.hanging_from(&renamed).await?);
        self.tables.nodes.load(self.rows, unsettled.iter().map(String::as_str).collect()).await?;
        self.resolve(unsettled).await
    }

    /// Changes a loaded shelf, and notes it if that makes its path held or leaves it missing.
    pub(super) fn edit_shelf<T>(&mut self, key: &str, change: impl FnOnce(&mut Shelf) -> T) {
        let shelf = self.tables.shelves.edit(key);
        let was_held = shelf.is_held();
        change(shelf);
        self.filled_or_emptied.extend((shelf.is_held() != was_held).then(|| key.to_owned()));
    }

    /// Returns each awaited path that now has another holder, with its former one.
    async fn reshelve(&mut self, placements: &[Placement]) -> Result<Vec<(Anchor, Option<String>)>> {
        let mut moves = Vec::new();
        for Placement { id, former_shelves, .. } in placements {
            let work = self.entry(id).work.as_ref();
            let (shelves, suppressed) = work.map_or((&[][..], false), |work| (&work.shelves, work.suppressed));
            if former_shelves != shelves || suppressed || self.suppressed_before.contains(id) {
                moves.push((id, former_shelves, shelves.to_vec(), suppressed));
            }
        }
        let keys = || moves.iter().flat_map(|(_, old, new, _)| old.iter().chain(new)).map(String::as_str);
        self.tables.shelves.load(self.rows, keys().collect()).await?;

        let awaited = keys().map(|key| (key, self.tables.shelves.get(key))).filter(|(_, shelf)| shelf.awaited);
        let former: Map<&str, Option<String>> = awaited.map(|(key, shelf)| (key, shelf.holder().cloned())).collect();
        for (id, old, new, suppressed) in &moves {
            for key in old.iter().filter(|key| !new.contains(key)) {
                self.edit_shelf(key, |shelf| (shelf.works.remove(*id), shelf.suppressed.remove(*id)));
            }
            for key in new {
                self.edit_shelf(key, |shelf| {
                    shelf.works.insert((*id).clone());
                    if *suppressed { shelf.suppressed.insert((*id).clone()) } else { shelf.suppressed.remove(*id) }
                });
            }
        }
        let renamed = former.into_iter().filter(|(key, first)| self.tables.shelves.get(key).holder() != first.as_ref());
        Ok(renamed.map(|(key, first)| (Anchor::Path(key.to_owned()), first)).collect())
    }

    /// Returns the works whose anchor changed.
    async fn renew_nodes(&mut self, mut placements: Vec<Placement>) -> Result<Vec<String>> {
        placements.retain(|placed| placed.had_node || placed.place.is_some() || placed.held);
        self.tables.nodes.load(self.rows, placements.iter().map(|placed| placed.id.as_str()).collect()).await?;
        let mut reanchored = Vec::new();
        for Placement { id, place, held, .. } in placements {
            let (anchor, sibling_key) = place.unzip();
            let Some(node) = self.renew_node(&id) else { continue };
            (node.sibling_key, node.held) = (sibling_key.unwrap_or_default(), held);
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
        let suppressed = entry.work.as_mut().is_some_and(|work| {
            work.has_node = true;
            work.suppressed
        });
        let whole = entry.face().map(|face| [face.titles.first().map(String::as_str), face.kind]);
        let short = whole.map(|labels| labels.map(|label| label.map(labels::shorten)));
        let former = self.tables.nodes.get(id).as_ref().map(|node| [node.title.as_deref(), node.kind.as_deref()]);
        let now = short.as_ref().map(|[title, kind]| [title.as_deref(), kind.as_deref()]);
        let is_long = |short: &Option<_>| short.is_some_and(|short| labels::bytes_left_out(short) > 0);
        if former != now && (is_long(&former) || is_long(&now)) {
            let [title, kind] = whole.filter(|_| is_long(&now)).unwrap_or_default().map(|text| text.map(str::to_owned));
            self.tables
                .batch
                .set(&[&[LongLabels::TABLE], id.as_bytes()], &LongLabels { title, kind }.encode(Vec::new()));
        }
        let node = self.revise_node(id);
        *node = short.map(|[title, kind]| Node { title, kind, suppressed, ..node.take().unwrap_or_default() });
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

    /// Loads the entries and shelves that say who holds these.
    pub(super) async fn load_anchors(&mut self, anchors: impl Iterator<Item = &Anchor>) -> Result<()> {
        let (mut names, mut paths) = (Vec::new(), Vec::new());
        for anchor in anchors {
            match anchor {
                Anchor::Name(name) => names.push(name.as_str()),
                Anchor::Path(key) => paths.push(key.as_str()),
            }
        }
        self.prefetch(names).await?;
        self.tables.shelves.load(self.rows, paths).await
    }

    /// The work that an anchor names.
    pub(super) fn holder<'s>(&'s self, anchor: &'s Anchor) -> Option<&'s str> {
        match anchor {
            Anchor::Name(name) => self.entry(name).group(name),
            Anchor::Path(key) => self.tables.shelves.get(key).holder().map(String::as_str),
        }
    }

    /// Asks to be told when another work, or none, holds this.
    pub(super) fn await_holder(&mut self, anchor: &Anchor) {
        match anchor {
            Anchor::Name(name) => self.tables.entries.edit(name).awaited = true,
            Anchor::Path(key) => self.tables.shelves.edit(key).awaited = true,
        }
    }

    async fn resolve(&mut self, ids: Vec<String>) -> Result<()> {
        let anchored = ids.into_iter().filter_map(|id| {
            self.tables.nodes.get(&id).as_ref().map(|node| node.anchor.clone()).map(|anchor| (id, anchor))
        });
        let anchored: Vec<(String, Option<Anchor>)> = anchored.collect();
        self.load_anchors(anchored.iter().flat_map(|(_, anchor)| anchor)).await?;

        let mut parents = Set::default();
        for (id, anchor) in &anchored {
            let parent = anchor.as_ref().and_then(|anchor| {
                self.await_holder(anchor);
                self.holder(anchor).map(str::to_owned)
            });
            parents.extend(parent.clone());
            if let Some(node) = self.revise_node(id) {
                node.named_parent = parent;
            }
        }
        self.give_nodes(parents).await
    }

    /// A work with no place of its own gets a node when something first lies beneath it.
    pub(super) async fn give_nodes(&mut self, parents: Set<String>) -> Result<()> {
        self.tables.nodes.load(self.rows, parents.iter().map(String::as_str).collect()).await?;
        let rootless: Vec<String> = parents.into_iter().filter(|id| self.tables.nodes.get(id).is_none()).collect();
        self.load(&rootless).await?;
        for id in &rootless {
            self.renew_node(id);
        }
        Ok(())
    }
}
