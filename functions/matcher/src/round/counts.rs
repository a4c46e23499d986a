//! Breaks cycles and corrects the counts of children and descendants.
//!
//! It visits only the round's region: the changed nodes, and their old and new ancestors.

use anyhow::Result;
use fonds_common::messaging::Reach;
use fonds_model::{Level, Map, Node, Set, sort_distinct};

use super::Round;

/// A working copy of one node of the region, with its parent given as a position in the region.
struct RegionNode {
    parent: Option<usize>,
    suppressed: bool,
    cut: bool,
    child_count: u64,
    descendant_count: u64,
    has_heirs: bool,
}

impl Round<'_> {
    /// Cuts any cycles in the region, and corrects its nodes' counts and lists of heirs.
    pub(super) async fn recount(&mut self) -> Result<()> {
        self.gather_ancestors().await?;
        let ids: Vec<&String> = self.nodes_before.keys().filter(|id| self.tables.nodes.get(id).is_some()).collect();
        let positions: Map<&str, usize> = ids.iter().map(|id| id.as_str()).zip(0..).collect();
        let mut region: Vec<RegionNode> = (ids.iter().filter_map(|id| self.tables.nodes.get(id).as_ref()))
            .map(|node| RegionNode {
                parent: node.named_parent.as_ref().map(|parent| positions[parent.as_str()]),
                suppressed: node.suppressed,
                cut: false,
                child_count: node.child_count,
                descendant_count: node.descendant_count,
                has_heirs: node.has_heirs,
            })
            .collect();

        // Take out what the region's nodes gave their old parents; then add it back from the bottom up.
        for former in self.nodes_before.values().flatten() {
            if let Some(&parent) = former.listed_under().and_then(|parent| positions.get(parent)) {
                region[parent].child_count -= 1;
                region[parent].descendant_count -= 1 + former.descendant_count;
            }
        }
        let bottom_up = cut_cycles(&mut region, &ids);
        for &position in &bottom_up {
            let RegionNode { parent, suppressed, cut, descendant_count, has_heirs, .. } = region[position];
            let Some(parent) = parent.filter(|_| !cut) else { continue };
            region[parent].has_heirs |= has_heirs;
            if !suppressed {
                region[parent].child_count += 1;
                region[parent].descendant_count += 1 + descendant_count;
            }
        }
        for (id, member) in ids.into_iter().zip(region) {
            let node = self.tables.nodes.edit(id).as_mut().expect("the region has only nodes that exist");
            (node.cut, node.child_count, node.descendant_count, node.has_heirs) =
                (member.cut, member.child_count, member.descendant_count, member.has_heirs);
        }

        let mut heirs = Vec::new();
        for (id, former) in &self.nodes_before {
            let [old, new] = [former, self.tables.nodes.get(id)]
                .map(|node| node.as_ref().filter(|node| node.has_heirs).and_then(Node::parent));
            for (parent, listed) in [(old, false), (new, true)].into_iter().filter(|_| old != new) {
                heirs.extend(parent.map(|parent| (Level::Work(parent.to_owned()), Level::Work(id.clone()), listed)));
            }
        }
        self.set_heirs(heirs).await
    }

    /// Marks as changed the documents that show how the region's nodes have changed.
    pub(super) fn mark_changed_nodes(&mut self, hidden: &Set<String>) {
        for (id, former) in &self.nodes_before {
            let Some(node) = self.tables.nodes.get(id) else { continue };
            let unplaced = Node { suppressed: node.suppressed, ..Node::default() };
            let former = former.as_ref().unwrap_or(&unplaced);
            // A move is marked even between two hidden places: an earlier "everything beneath"
            // that is still on its way would no longer find this branch.
            let moved = former.parent() != node.parent() && !node.suppressed;
            let shown_or_hidden = former.hides() != node.hides();
            let renamed = (&former.title, &former.kind) != (&node.title, &node.kind);
            let reach = match () {
                () if moved || shown_or_hidden => Some(Reach::ALL),
                () if renamed && !hidden.contains(id) => Some(Reach::ANCESTOR_LISTS),
                () => None,
            };
            // Children that the work has only just gained are marked by their own move.
            let beneath = reach.filter(|_| former.child_count > 0 && node.child_count > 0);
            self.changed.beneath.extend(beneath.map(|reach| (id.clone(), reach)));
            let recounted = (former.child_count, former.descendant_count) != (node.child_count, node.descendant_count);
            let reordered = node.parent().is_some() && former.sibling_key != node.sibling_key;
            if moved || (shown_or_hidden && !node.suppressed) {
                self.changed.ids.push(id.clone());
            } else if recounted || reordered {
                self.changed_if_public.insert(id.clone());
            }
        }
    }

    async fn gather_ancestors(&mut self) -> Result<()> {
        let former_parents = self.nodes_before.values().flatten().filter_map(|node| node.named_parent.as_ref());
        let parents =
            self.nodes_before.keys().filter_map(|id| self.tables.nodes.get(id).as_ref()?.named_parent.as_ref());
        self.add_with_ancestors(former_parents.chain(parents).cloned().collect()).await
    }

    /// Adds works to the region, which then holds all their ancestors too.
    pub(super) async fn add_with_ancestors(&mut self, mut frontier: Vec<String>) -> Result<()> {
        while !frontier.is_empty() {
            frontier.retain(|id| !self.nodes_before.contains_key(id));
            sort_distinct(&mut frontier);
            self.tables.nodes.load(self.rows, frontier.iter().map(String::as_str).collect()).await?;
            frontier = frontier.iter().filter_map(|id| self.revise_node(id).as_ref()?.named_parent.clone()).collect();
        }
        Ok(())
    }
}

/// Cuts the smallest id of each cycle from its parent. Returns the positions, children before parents.
fn cut_cycles(region: &mut [RegionNode], ids: &[&String]) -> Vec<usize> {
    let mut waiting = vec![0_usize; region.len()];
    region.iter().filter_map(|member| member.parent).for_each(|parent| waiting[parent] += 1);
    let mut order: Vec<usize> = (0..region.len()).filter(|&position| waiting[position] == 0).collect();
    let mut next = 0;
    while let Some(&position) = order.get(next) {
        next += 1;
        if let Some(parent) = region[position].parent {
            waiting[parent] -= 1;
            if waiting[parent] == 0 {
                order.push(parent);
            }
        }
    }
    // Any node that still waits for a child is on a cycle.
    for start in 0..region.len() {
        if waiting[start] > 0 {
            let upwards = std::iter::successors(Some(start), |&position| {
                region[position].parent.filter(|&parent| parent != start)
            });
            let mut cycle: Vec<usize> = upwards.collect();
            let smallest = (0..cycle.len()).min_by_key(|&step| ids[cycle[step]]).expect("a cycle has a member");
            region[cycle[smallest]].cut = true;
            cycle.rotate_left(smallest + 1);
            cycle.iter().for_each(|&position| waiting[position] = 0);
            order.extend(cycle);
        }
    }
    order
}
