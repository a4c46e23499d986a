//! Inherited suppression: whatever lies beneath a hidden work, or across a gap from one, is hidden too.

use crate::collections::{Map, Set};
use crate::hierarchy::{Level, Node, ParentReference};

/// A borrowed `Level`: a work or a gap in the graph along which hiding spreads.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Vertex<'a> {
    Work(&'a str),
    Gap(&'a ParentReference),
}

impl<'a> From<&'a Level> for Vertex<'a> {
    fn from(level: &'a Level) -> Self {
        match level {
            Level::Work(id) => Self::Work(id),
            Level::Gap(reference) => Self::Gap(reference),
        }
    }
}

/// Returns the `sources`, which are hidden, and everything that lies beneath them. Each edge is a pair of a level and
/// one directly beneath it.
pub fn spread<'a>(
    mut sources: Vec<Vertex<'a>>,
    edges: impl Iterator<Item = (Vertex<'a>, Vertex<'a>)>,
) -> Set<Vertex<'a>> {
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

/// Returns the ids of those of these works that are hidden. `nodes` must include all the ancestors of each work.
pub fn hidden_among<'a, Id: AsRef<str> + ?Sized + 'a>(
    nodes: impl Iterator<Item = (&'a Id, &'a Node)> + Clone,
) -> Set<String> {
    let sources = nodes.clone().filter(|(_, node)| node.hides()).map(|(id, _)| Vertex::Work(id.as_ref())).collect();
    let edges = nodes.filter_map(|(id, node)| Some((Vertex::Work(node.parent()?), Vertex::Work(id.as_ref()))));
    let works = spread(sources, edges).into_iter();
    works.filter_map(|vertex| if let Vertex::Work(id) = vertex { Some(id.to_owned()) } else { None }).collect()
}
