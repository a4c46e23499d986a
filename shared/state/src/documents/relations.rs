//! A work's ancestors, children and neighbours, read from a snapshot.

use anyhow::{Context, Result};
use fonds_model::limits::{LISTED_ANCESTORS, LISTED_CHILDREN};
use fonds_model::{Map, Node, Relations, Relative, Set, hidden_among};
use serde_json::value::RawValue;

use crate::edges::{Child, EdgeListId};
use crate::labels::{self, LongLabels};
use crate::lists::{EdgeLists, adjacent};
use crate::meta::Meta;
use crate::rows::Rows;
use crate::table::Table;

/// The part of the hierarchy that one batch of documents needs.
#[derive(Default)]
pub struct Hierarchy {
    nodes: Table<Option<Node>>,
    lists: EdgeLists,
    /// The ancestors of the works that were last loaded.
    ancestors: Vec<Ancestor>,
    /// The position of each work in `ancestors`, by id.
    positions: Map<String, usize>,
    /// The ids of the hidden works, among those that were last loaded and their ancestors.
    hidden: Set<String>,
    /// The whole titles and types that have been fetched, for relatives whose title or type is long.
    long_labels: Map<String, LongLabels>,
}

/// An ancestor, encoded once for all the documents that list it.
struct Ancestor {
    json: Box<RawValue>,
    parent: Option<usize>,

    /// How many bytes of its title and type are not in `json` yet.
    bytes_left_out: usize,
}

/// What the hierarchy adds to a work's document.
#[derive(Default)]
pub struct Place<'a> {
    pub relations: Option<Relations<&'a RawValue>>,
    /// The id of the work's parent, and the key that sorts the work among its siblings.
    pub among_siblings: Option<(String, Vec<u8>)>,
    /// The relatives whose long labels have not been fetched, with how many bytes each lacks. Unless this
    /// is empty, `relations` has stand-ins for those labels.
    pub left_out: Vec<(&'a str, usize)>,
}

fn bytes_left_out(child: Child) -> usize {
    labels::bytes_left_out([child.title, child.kind])
}

fn relative(child: Child, whole: Option<&LongLabels>, with_count: bool) -> Relative {
    let (title, kind) =
        whole.map_or((child.title, child.kind), |whole| (whole.title.as_deref(), whole.kind.as_deref()));
    Relative {
        id: child.id.to_owned(),
        title: title.map(str::to_owned),
        kind: kind.map(str::to_owned),
        child_count: with_count.then_some(child.child_count),
    }
}

impl Hierarchy {
    pub fn new(meta: &Meta, cache_bytes: usize) -> Self {
        let (nodes, lists) = (Table::new(meta, cache_bytes / 3), EdgeLists::new(meta, cache_bytes / 3 * 2));
        Self { nodes, lists, ..Self::default() }
    }

    /// Reads what these works' documents need: all their ancestors, their children and their siblings.
    pub async fn load(&mut self, rows: &Rows, works: Vec<&str>) -> Result<()> {
        let mut reached: Set<String> = Set::default();
        let mut frontier: Vec<String> = works.iter().map(|&id| id.to_owned()).collect();
        while !frontier.is_empty() {
            self.nodes.load(rows, frontier.iter().map(String::as_str).collect()).await?;
            let parents = frontier.iter().filter_map(|id| self.nodes.get(id).as_ref()?.parent());
            frontier = parents
                .filter(|&parent| !reached.contains(parent) && reached.insert(parent.to_owned()))
                .map(str::to_owned)
                .collect();
        }
        let loaded = works.iter().copied().chain(reached.iter().map(String::as_str));
        self.hidden = hidden_among(loaded.filter_map(|id| Some((id, self.nodes.get(id).as_ref()?))));
        for id in reached {
            self.add_ancestor(id)?;
        }
        let mut owners = Vec::new();
        for id in works {
            let Some(node) = self.nodes.get(id) else { continue };
            owners.extend(
                node.parent().into_iter().chain((node.child_count > 0).then_some(id)).map(EdgeListId::Children),
            );
        }
        self.lists.load(rows, owners).await
    }

    /// Adds a work and whichever of its own ancestors are missing, from the top down.
    fn add_ancestor(&mut self, id: String) -> Result<()> {
        let (mut missing, mut above) = (Vec::new(), Some(id.as_str()));
        while let Some(id) = above.filter(|&id| !self.positions.contains_key(id)) {
            let node = node(&self.nodes, id)?;
            missing.push((id, node));
            above = node.parent();
        }
        let mut parent = above.map(|id| self.positions[id]);
        for (id, node) in missing.into_iter().rev() {
            let json = serde_json::value::to_raw_value(&relative(Child::of(id, node), None, false))?;

            let bytes_left_out = bytes_left_out(Child::of(id, node));
            self.positions.insert(id.to_owned(), self.ancestors.len());
            self.ancestors.push(Ancestor { json, parent: parent.replace(self.ancestors.len()), bytes_left_out });
        }
        Ok(())
    }

    /// Fetches the whole titles and types of these relatives.
    pub async fn load_long_labels(&mut self, rows: &Rows, ids: Vec<&str>) -> Result<()> {
        for (id, whole) in rows.many::<LongLabels>(ids).await? {
            if let Some(&position) = self.positions.get(&id) {
                let relative = relative(Child::of(&id, node(&self.nodes, &id)?), Some(&whole), false);
                let ancestor = &mut self.ancestors[position];
                (ancestor.json, ancestor.bytes_left_out) = (serde_json::value::to_raw_value(&relative)?, 0);
            }
            self.long_labels.insert(id, whole);
        }
        Ok(())
    }

    /// Lets go of what was loaded for one batch. The caches stay, unless they have outgrown their budgets.
    pub fn close(&mut self) {
        self.nodes.close();
        self.lists.close();
        self.ancestors.clear();
        self.positions.clear();
        self.long_labels.clear();
    }

    /// Returns what the hierarchy adds to a loaded work's document, or `None` if the work is hidden.
    pub fn place(&self, id: &str) -> Result<Option<Place<'_>>> {
        let node = node(&self.nodes, id)?;
        let parent = node.parent().map(|parent| self.positions[parent]);
        if self.hidden.contains(id) {
            return Ok(None);
        }
        let (mut ancestors, mut left_out) = (Vec::new(), Vec::new());
        for position in
            std::iter::successors(parent, |&position| self.ancestors[position].parent).take(LISTED_ANCESTORS)
        {
            let ancestor = &self.ancestors[position];
            ancestors.push(&*ancestor.json);
            if let Some((id, _)) = self.positions.get_index(position).filter(|_| ancestor.bytes_left_out > 0) {
                left_out.push((id.as_str(), ancestor.bytes_left_out));
            }
        }
        ancestors.reverse();
        let mut listed = |edge, with_count| {
            let child = Child::decode(edge)?;
            let (bytes, whole) = (bytes_left_out(child), self.long_labels.get(child.id));
            left_out.extend((bytes > 0 && whole.is_none()).then_some((child.id, bytes)));
            anyhow::Ok(relative(child, whole, with_count))
        };
        let mut children = Vec::new();
        if node.child_count > 0 {
            for edge in self.lists.get(EdgeListId::Children(id)).values().take(LISTED_CHILDREN) {
                children.push(listed(edge, true)?);
            }
        }
        let siblings = node.parent().map(|parent| self.lists.get(EdgeListId::Children(parent)));
        let [previous, next] = siblings
            .map_or([None; 2], |siblings| adjacent(siblings, &node.sibling_key))
            .map(|edge| edge.map(|(_, value)| listed(value, false)).transpose());
        let Node { child_count, descendant_count, .. } = *node;
        let relations =
            Relations { ancestors, children, child_count, descendant_count, previous: previous?, next: next? };
        Ok(Some(Place {
            relations: (parent.is_some() || child_count > 0).then_some(relations),
            among_siblings: node.parent().map(|parent| (parent.to_owned(), node.sibling_key.clone())),
            left_out,
        }))
    }
}

fn node<'a>(nodes: &'a Table<Option<Node>>, id: &str) -> Result<&'a Node> {
    nodes.get(id).as_ref().with_context(|| format!("the state has no node for {id:?}"))
}
