//! Works out which works near the change are hidden, and carries that down across gaps.
//!
//! A document's builder finds a hidden ancestor by walking up to the root. So only a root needs to know
//! what lies above its gap, and only works that lead to gaps are visited here.

use anyhow::Result;
use fonds_model::{Level, Node, ParentReference, Set, Vertex, hidden_among, spread};
use fonds_state::{Child, EdgeListId};

use super::Round;

impl Round<'_> {
    /// The round's region: the nodes that may have changed, with all their ancestors.
    pub(super) fn region(&self) -> impl Iterator<Item = (&String, &Node)> + Clone {
        self.nodes_before.keys().filter_map(|id| Some((id, self.tables.nodes.get(id).as_ref()?)))
    }

    /// Returns the hidden works of the region. `rebuilt` are the gaps whose levels above have changed.
    pub(super) async fn settle_hiding(&mut self, rebuilt: Set<ParentReference>) -> Result<Set<String>> {
        let hidden_before = hidden_among(self.nodes_before.iter().filter_map(|(id, node)| Some((id, node.as_ref()?))));
        self.hold_orphans(&hidden_before).await?;
        self.inherit_from_gaps().await?;
        let hidden = hidden_among(self.region());

        // Nothing beneath a level can have changed unless that level was hidden, or seems to be now.
        let is_doubtful = |&(id, node): &(&String, &Node)| {
            let is_as_it_was = |former: &Node| {
                (former.parent(), &former.reference) == (node.parent(), &node.reference)
                    && (former.has_heirs, former.suppressed, former.held, former.hidden_across_gap)
                        == (node.has_heirs, node.suppressed, node.held, node.hidden_across_gap)
            };
            node.has_heirs
                && (hidden.contains(id) || hidden_before.contains(id))
                && !self.nodes_before[id].as_ref().is_some_and(is_as_it_was)
        };
        let mut starts: Vec<Level> = self.region().filter(is_doubtful).map(|(id, _)| Level::Work(id.clone())).collect();
        for reference in rebuilt {
            let gap = self.gap(&reference).expect("it has just been stored");
            let seems_hidden = |level: &Level| match level {
                Level::Work(id) => hidden.contains(id),
                Level::Gap(reference) => self.gap(reference).is_some_and(|gap| gap.hidden),
            };
            if gap.hidden || gap.above.iter().any(seems_hidden) {
                starts.push(Level::Gap(reference));
            }
        }
        if starts.is_empty() {
            return Ok(hidden);
        }
        let gaps = self.gather_heirs(starts).await?;
        self.settle_gaps(&gaps);
        self.inherit_from_gaps().await?;
        Ok(hidden_among(self.region()))
    }

    /// Sets `hidden_across_gap` on each root of the region, according to whether its gap is hidden.
    async fn inherit_from_gaps(&mut self) -> Result<()> {
        let references: Vec<ParentReference> =
            self.region().filter_map(|(_, node)| node.absent_parent().cloned()).collect();
        self.load_gaps(&references).await?;
        let inherits =
            |node: &Node| node.absent_parent().and_then(|reference| self.gap(reference)).is_some_and(|gap| gap.hidden);
        let wrong = self.region().filter(|(_, node)| node.hidden_across_gap != inherits(node));
        for id in wrong.map(|(id, _)| id.clone()).collect::<Vec<_>>() {
            self.revise_node(&id).iter_mut().for_each(|node| node.hidden_across_gap ^= true);
        }
        Ok(())
    }

    /// Returns the gaps at or beneath these levels. It adds to the region the works on the way, those that
    /// wait at the gaps, and all that lies above any of them.
    async fn gather_heirs(&mut self, mut frontier: Vec<Level>) -> Result<Set<ParentReference>> {
        let (mut reached, mut gaps, mut works) = (Set::default(), Set::default(), Vec::new());
        while !frontier.is_empty() {
            frontier.retain(|level| reached.insert(level.clone()));
            let waiting = frontier.iter().filter_map(|level| match level {
                Level::Gap(reference) => Some(EdgeListId::Waiting(reference)),
                Level::Work(_) => None,
            });
            self.tables.lists.load(self.rows, frontier.iter().map(EdgeListId::Heirs).chain(waiting).collect()).await?;
            let mut next = Vec::new();
            for level in frontier {
                for heir in self.tables.lists.get(EdgeListId::Heirs(&level)).keys() {
                    next.push(postcard::from_bytes(heir)?);
                }
                let Level::Gap(reference) = level else { continue };
                let roots = self.tables.lists.get(EdgeListId::Waiting(&reference)).values();
                let roots: Vec<String> =
                    roots.map(|edge| Ok(Child::decode(edge)?.id.to_owned())).collect::<Result<_>>()?;
                gaps.insert(reference);
                works.extend(roots);
            }
            self.tables.nodes.load(self.rows, works.iter().map(String::as_str).collect()).await?;
            for id in works.drain(..) {
                if self.revise_node(&id).as_ref().is_some_and(|node| node.has_heirs) {
                    next.push(Level::Work(id));
                }
            }
            frontier = next;
        }
        self.load_gaps(&Vec::from_iter(gaps.iter().cloned())).await?;
        let (mut works, mut others) = (Vec::new(), Vec::new());
        for level in gaps.iter().filter_map(|reference| self.gap(reference)).flat_map(|gap| &gap.above) {
            match level {
                Level::Work(id) => works.push(id.clone()),
                Level::Gap(reference) => others.push(reference.clone()),
            }
        }
        self.load_gaps(&others).await?;
        self.add_with_ancestors(works).await?;
        Ok(gaps)
    }

    /// Works out from scratch which of these gaps are hidden, so that a cycle of gaps cannot keep itself hidden.
    fn settle_gaps(&mut self, gaps: &Set<ParentReference>) {
        let (mut sources, mut edges) = (Vec::new(), Vec::new());
        for (id, node) in self.region() {
            let gap = node.absent_parent().filter(|reference| gaps.contains(*reference));
            if node.starts_hiding() || (node.hidden_across_gap && gap.is_none()) {
                sources.push(Vertex::Work(id));
            }
            edges.extend(
                node.parent().map(Vertex::Work).or(gap.map(Vertex::Gap)).map(|upper| (upper, Vertex::Work(id))),
            );
        }
        for reference in gaps {
            for level in self.gap(reference).into_iter().flat_map(|gap| &gap.above) {
                edges.push((level.into(), Vertex::Gap(reference)));
                if let Level::Gap(upper) = level
                    && !gaps.contains(upper)
                    && self.gap(upper).is_some_and(|gap| gap.hidden)
                {
                    sources.push(level.into());
                }
            }
        }
        let hidden = spread(sources, edges.into_iter());
        let outcomes: Vec<bool> = gaps.iter().map(|reference| hidden.contains(&Vertex::Gap(reference))).collect();
        for (reference, is_hidden) in gaps.iter().zip(outcomes) {
            self.tables.gaps.edit(&reference.key()).iter_mut().for_each(|gap| gap.hidden = is_hidden);
        }
    }
}
