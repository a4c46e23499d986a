//! Works out which works near the change are hidden, and carries that down across gaps.
//!
//! A document's builder finds a hidden ancestor by walking up to the root. So only a root needs to know
//! what lies above its gap, and only works that lead to gaps are visited here.

use anyhow::Result;
use fonds_shared::state::{Anchor, Child, Level, Node, Owner};
use fonds_shared::{Map, Set};

use super::Round;

/// A `Level`, borrowed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Vertex<'a> {
    Work(&'a str),
    Gap(&'a Anchor),
}

impl<'a> From<&'a Level> for Vertex<'a> {
    fn from(level: &'a Level) -> Self {
        match level {
            Level::Work(id) => Self::Work(id),
            Level::Gap(anchor) => Self::Gap(anchor),
        }
    }
}

/// The sources and all that lies beneath them. Each edge is a level and one directly beneath it.
fn spread<'a>(mut sources: Vec<Vertex<'a>>, edges: impl Iterator<Item = (Vertex<'a>, Vertex<'a>)>) -> Set<Vertex<'a>> {
    let (mut hidden, mut beneath) = (Set::default(), Map::<Vertex, Vec<Vertex>>::default());
    if !sources.is_empty() {
        edges.for_each(|(upper, lower)| beneath.entry(upper).or_default().push(lower));
    }
    while let Some(vertex) = sources.pop() {
        if hidden.insert(vertex) {
            sources.extend(beneath.get(&vertex).into_iter().flatten());
        }
    }
    hidden
}

/// The hidden ones among some works that include all their own ancestors.
fn hidden_among<'a>(nodes: impl Iterator<Item = (&'a String, &'a Node)> + Clone) -> Set<String> {
    let sources = nodes.clone().filter(|(_, node)| node.hides()).map(|(id, _)| Vertex::Work(id)).collect();
    let edges = nodes.filter_map(|(id, node)| Some((Vertex::Work(node.parent()?), Vertex::Work(id))));
    let works = spread(sources, edges).into_iter();
    works.filter_map(|vertex| if let Vertex::Work(id) = vertex { Some(id.to_owned()) } else { None }).collect()
}

impl Round<'_> {
    /// The nodes that may have changed, with all their ancestors.
    pub(super) fn region(&self) -> impl Iterator<Item = (&String, &Node)> + Clone {
        self.nodes_before.keys().filter_map(|id| Some((id, self.tables.nodes.get(id).as_ref()?)))
    }

    /// Returns the hidden works of the region. `rebuilt` are the gaps whose levels above have changed.
    pub(super) async fn settle_hiding(&mut self, rebuilt: Set<Anchor>) -> Result<Set<String>> {
        let hidden_before = hidden_among(self.nodes_before.iter().filter_map(|(id, node)| Some((id, node.as_ref()?))));
        self.hold_orphans(&hidden_before).await?;
        self.inherit_from_gaps().await?;
        let hidden = hidden_among(self.region());

        // Nothing beneath a level can have changed unless that level was hidden, or seems to be now.
        let is_doubtful = |&(id, node): &(&String, &Node)| {
            let is_as_it_was = |former: &Node| {
                (former.parent(), &former.anchor) == (node.parent(), &node.anchor)
                    && (former.has_heirs, former.suppressed, former.held, former.hidden_across_gap)
                        == (node.has_heirs, node.suppressed, node.held, node.hidden_across_gap)
            };
            node.has_heirs
                && (hidden.contains(id) || hidden_before.contains(id))
                && !self.nodes_before[id].as_ref().is_some_and(is_as_it_was)
        };
        let mut starts: Vec<Level> = self.region().filter(is_doubtful).map(|(id, _)| Level::Work(id.clone())).collect();
        for anchor in rebuilt {
            let gap = self.gap(&anchor).expect("it has just been stored");
            let seems_hidden = |level: &Level| match level {
                Level::Work(id) => hidden.contains(id),
                Level::Gap(anchor) => self.gap(anchor).is_some_and(|gap| gap.hidden),
            };
            if gap.hidden || gap.above.iter().any(seems_hidden) {
                starts.push(Level::Gap(anchor));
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

    /// Tells each root of the region whether its gap is hidden.
    async fn inherit_from_gaps(&mut self) -> Result<()> {
        let anchors: Vec<Anchor> = self.region().filter_map(|(_, node)| node.absent_parent().cloned()).collect();
        self.load_gaps(&anchors).await?;
        let inherits =
            |node: &Node| node.absent_parent().and_then(|anchor| self.gap(anchor)).is_some_and(|gap| gap.hidden);
        let wrong = self.region().filter(|(_, node)| node.hidden_across_gap != inherits(node));
        for id in wrong.map(|(id, _)| id.clone()).collect::<Vec<_>>() {
            self.revise_node(&id).iter_mut().for_each(|node| node.hidden_across_gap ^= true);
        }
        Ok(())
    }

    /// Returns the gaps at or beneath these levels. It adds to the region the works on the way, those that
    /// wait at the gaps, and all that lies above any of them.
    async fn gather_heirs(&mut self, mut frontier: Vec<Level>) -> Result<Set<Anchor>> {
        let (mut reached, mut gaps, mut works) = (Set::default(), Set::default(), Vec::new());
        while !frontier.is_empty() {
            frontier.retain(|level| reached.insert(level.clone()));
            let waiting = frontier.iter().filter_map(|level| match level {
                Level::Gap(anchor) => Some(Owner::Waiting(anchor)),
                Level::Work(_) => None,
            });
            self.tables.lists.load(self.rows, frontier.iter().map(Owner::Heirs).chain(waiting).collect()).await?;
            let mut next = Vec::new();
            for level in frontier {
                for heir in self.tables.lists.get(Owner::Heirs(&level)).keys() {
                    next.push(postcard::from_bytes(heir)?);
                }
                let Level::Gap(anchor) = level else { continue };
                let roots = self.tables.lists.get(Owner::Waiting(&anchor)).values();
                let roots: Vec<String> =
                    roots.map(|edge| Ok(Child::decode(edge)?.id.to_owned())).collect::<Result<_>>()?;
                gaps.insert(anchor);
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
        for level in gaps.iter().filter_map(|anchor| self.gap(anchor)).flat_map(|gap| &gap.above) {
            match level {
                Level::Work(id) => works.push(id.clone()),
                Level::Gap(anchor) => others.push(anchor.clone()),
            }
        }
        self.load_gaps(&others).await?;
        self.add_with_ancestors(works).await?;
        Ok(gaps)
    }

    /// Works these gaps out afresh, so that a circle of them cannot keep itself hidden.
    fn settle_gaps(&mut self, gaps: &Set<Anchor>) {
        let (mut sources, mut edges) = (Vec::new(), Vec::new());
        for (id, node) in self.region() {
            let gap = node.absent_parent().filter(|anchor| gaps.contains(*anchor));
            if node.suppressed || node.held || (node.hidden_across_gap && gap.is_none()) {
                sources.push(Vertex::Work(id));
            }
            edges.extend(
                node.parent().map(Vertex::Work).or(gap.map(Vertex::Gap)).map(|upper| (upper, Vertex::Work(id))),
            );
        }
        for anchor in gaps {
            for level in self.gap(anchor).into_iter().flat_map(|gap| &gap.above) {
                edges.push((level.into(), Vertex::Gap(anchor)));
                if let Level::Gap(upper) = level
                    && !gaps.contains(upper)
                    && self.gap(upper).is_some_and(|gap| gap.hidden)
                {
                    sources.push(level.into());
                }
            }
        }
        let hidden = spread(sources, edges.into_iter());
        let outcomes: Vec<bool> = gaps.iter().map(|anchor| hidden.contains(&Vertex::Gap(anchor))).collect();
        for (anchor, is_hidden) in gaps.iter().zip(outcomes) {
            self.tables.gaps.edit(&anchor.key()).iter_mut().for_each(|gap| gap.hidden = is_hidden);
        }
    }
}
