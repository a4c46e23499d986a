//! Keeps each work's node in step with the work, and finds the parent that it refers to.
//!
//! A node's anchor is its `ParentReference`: the name or path at which it looks for its parent.

use anyhow::Result;
use fonds_model::{Map, Node, ParentReference, Set, WorksAtPath};
use fonds_state::labels::{self, LongLabels};
use fonds_state::{Child, EdgeListId};

use super::Round;
use super::works::Placement;

impl Round<'_> {
    pub(super) async fn find_parents(&mut self, placements: Vec<Placement>) -> Result<()> {
        // Each anchor that now names another work, with the work that it named.
        let mut renamed = self.move_paths(&placements).await?;
        for (name, before) in &self.before {
            let entry = self.entry(name);
            if entry.awaited && before.group(name) != entry.group(name) {
                renamed.push((ParentReference::Name(name.clone()), before.group(name).map(str::to_owned)));
            }
        }
        self.holders_changed.extend(renamed.iter().map(|(reference, _)| reference.clone()));
        let mut unsettled = self.renew_nodes(placements).await?;
        unsettled.extend(self.placed_by(&renamed).await?);
        self.tables.nodes.load(self.rows, unsettled.iter().map(String::as_str).collect()).await?;
        self.resolve(unsettled).await
    }

    /// Changes the `WorksAtPath` of a path that is already loaded, and notes if the path gains its first holder or
    /// loses its last.
    pub(super) fn edit_path<T>(&mut self, key: &str, change: impl FnOnce(&mut WorksAtPath) -> T) {
        let holders = self.tables.paths.edit(key);
        let was_occupied = holders.is_occupied();
        change(holders);
        self.filled_or_emptied.extend((holders.is_occupied() != was_occupied).then(|| key.to_owned()));
    }

    /// Lists each rebuilt work at its present paths. Returns each awaited path that now has another holder, with its
    /// former one.
    async fn move_paths(&mut self, placements: &[Placement]) -> Result<Vec<(ParentReference, Option<String>)>> {
        let mut moves = Vec::new();
        for Placement { id, former_paths, .. } in placements {
            let work = self.entry(id).work.as_ref();
            let (paths, suppressed) = work.map_or((&[][..], false), |work| (&work.paths, work.suppressed));
            if former_paths != paths || suppressed || self.suppressed_before.contains(id) {
                moves.push((id, former_paths, paths.to_vec(), suppressed));
            }
        }
        let keys = || moves.iter().flat_map(|(_, old, new, _)| old.iter().chain(new)).map(String::as_str);
        self.tables.paths.load(self.rows, keys().collect()).await?;

        let awaited = keys().map(|key| (key, self.tables.paths.get(key))).filter(|(_, holders)| holders.awaited);
        let former: Map<&str, Option<String>> =
            awaited.map(|(key, holders)| (key, holders.holder().cloned())).collect();
        for (id, old, new, suppressed) in &moves {
            for key in old.iter().filter(|key| !new.contains(key)) {
                self.edit_path(key, |holders| (holders.works.remove(*id), holders.suppressed.remove(*id)));
            }
            for key in new {
                self.edit_path(key, |holders| {
                    holders.works.insert((*id).clone());
                    if *suppressed { holders.suppressed.insert((*id).clone()) } else { holders.suppressed.remove(*id) }
                });
            }
        }
        let renamed = former.into_iter().filter(|(key, first)| self.tables.paths.get(key).holder() != first.as_ref());
        Ok(renamed.map(|(key, first)| (ParentReference::Path(key.to_owned()), first)).collect())
    }

    /// Brings the nodes of the rebuilt works up to date. Returns the works whose anchor changed.
    async fn renew_nodes(&mut self, mut placements: Vec<Placement>) -> Result<Vec<String>> {
        placements.retain(|placed| placed.had_node || placed.place.is_some() || placed.held);
        self.tables.nodes.load(self.rows, placements.iter().map(|placed| placed.id.as_str()).collect()).await?;
        let mut changed_references = Vec::new();
        for Placement { id, place, held, .. } in placements {
            let (reference, sibling_key) = place.unzip();
            let Some(node) = self.renew_node(&id) else { continue };
            (node.sibling_key, node.held) = (sibling_key.unwrap_or_default(), held);
            if node.reference != reference {
                node.reference = reference;
                changed_references.push(id);
            }
        }
        Ok(changed_references)
    }

    /// Creates or updates a work's node, or removes the node if the work no longer exists.
    fn renew_node(&mut self, id: &str) -> Option<&mut Node> {
        let entry = self.tables.entries.edit(id);
        let suppressed = entry.work.as_mut().is_some_and(|work| {
            work.has_node = true;
            work.suppressed
        });
        let whole = entry.labels().map(|labels| [labels.titles.first().map(String::as_str), labels.kind]);
        let short = whole.map(|labels| labels.map(|label| label.map(labels::shorten)));
        let former = self.tables.nodes.get(id).as_ref().map(|node| [node.title.as_deref(), node.kind.as_deref()]);
        let now = short.as_ref().map(|[title, kind]| [title.as_deref(), kind.as_deref()]);
        let is_long = |short: &Option<_>| short.is_some_and(|short| labels::bytes_left_out(short) > 0);
        if former != now && (is_long(&former) || is_long(&now)) {
            let [title, kind] = whole.filter(|_| is_long(&now)).unwrap_or_default().map(|text| text.map(str::to_owned));
            self.tables.batch.set_long_labels(id, &LongLabels { title, kind });
        }
        let node = self.revise_node(id);
        *node = short.map(|[title, kind]| Node { title, kind, suppressed, ..node.take().unwrap_or_default() });
        node.as_mut()
    }

    /// Returns the works that may have one of these anchors: those beneath its former holder, or waiting for one.
    async fn placed_by(&mut self, renamed: &[(ParentReference, Option<String>)]) -> Result<Vec<String>> {
        let mut owners = Set::default();
        for (reference, former) in renamed {
            match former {
                Some(work) => owners.extend([EdgeListId::Children(work), EdgeListId::Unlisted(work)]),
                None => owners.extend([EdgeListId::Waiting(reference)]),
            }
        }
        self.tables.lists.load(self.rows, owners.iter().copied().collect()).await?;
        let edges = owners.into_iter().flat_map(|owner| self.tables.lists.get(owner).values());
        edges.map(|edge| Ok(Child::decode(edge)?.id.to_owned())).collect()
    }

    /// Loads the entries and paths that say which works hold these anchors.
    pub(super) async fn load_references(&mut self, references: impl Iterator<Item = &ParentReference>) -> Result<()> {
        let (mut names, mut paths) = (Vec::new(), Vec::new());
        for reference in references {
            match reference {
                ParentReference::Name(name) => names.push(name.as_str()),
                ParentReference::Path(key) => paths.push(key.as_str()),
            }
        }
        self.prefetch(names).await?;
        self.tables.paths.load(self.rows, paths).await
    }

    /// The work that an anchor names.
    pub(super) fn holder<'s>(&'s self, reference: &'s ParentReference) -> Option<&'s str> {
        match reference {
            ParentReference::Name(name) => self.entry(name).group(name),
            ParentReference::Path(key) => self.tables.paths.get(key).holder().map(String::as_str),
        }
    }

    /// Marks a name or path as awaited, so that later rounds notice when its holder changes.
    pub(super) fn await_holder(&mut self, reference: &ParentReference) {
        match reference {
            ParentReference::Name(name) => self.tables.entries.edit(name).awaited = true,
            ParentReference::Path(key) => self.tables.paths.edit(key).awaited = true,
        }
    }

    /// Sets the parent of each of these works to the work that its anchor now names.
    async fn resolve(&mut self, ids: Vec<String>) -> Result<()> {
        let referring = ids.into_iter().filter_map(|id| {
            self.tables.nodes.get(&id).as_ref().map(|node| node.reference.clone()).map(|reference| (id, reference))
        });
        let referring: Vec<(String, Option<ParentReference>)> = referring.collect();
        self.load_references(referring.iter().flat_map(|(_, reference)| reference)).await?;

        let mut parents = Set::default();
        for (id, reference) in &referring {
            let parent = reference.as_ref().and_then(|reference| {
                self.await_holder(reference);
                self.holder(reference).map(str::to_owned)
            });
            parents.extend(parent.clone());
            if let Some(node) = self.revise_node(id) {
                node.named_parent = parent;
            }
        }
        self.give_nodes(parents).await
    }

    /// Creates a node for each of these parents that has none. A work with no place of its own gets a node only when
    /// something first lies beneath it.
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
