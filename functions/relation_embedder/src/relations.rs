//! A work's ancestors, children and neighbours, read from a snapshot.

use anyhow::{Context, Result};
use fonds_rules::document::{Relations, Relative};
use fonds_rules::limits::{LISTED_ANCESTORS, LISTED_CHILDREN};
use fonds_shared::state::{Child, Lists, Meta, Node, Owner, Rows, Table, adjacent};
use fonds_shared::{Map, Set};
use serde_json::value::RawValue;

pub struct Hierarchy {
    nodes: Table<Option<Node>>,
    lists: Lists,
    /// Those of the works that were last loaded, and their positions by id.
    ancestors: Vec<Ancestor>,
    positions: Map<String, usize>,
}

struct Ancestor {
    json: Box<RawValue>,
    parent: Option<usize>,
    /// It is suppressed, or lies beneath a work that is.
    hidden: bool,
}

/// What the hierarchy adds to a work's document.
#[derive(Default)]
pub struct Place<'a> {
    pub relations: Option<Relations<&'a RawValue>>,
    /// Its parent's id, and what sorts it among its siblings.
    pub among_siblings: Option<(String, Vec<u8>)>,
}

fn relative(child: Child, with_count: bool) -> Relative {
    Relative {
        id: child.id.to_owned(),
        title: child.title.map(str::to_owned),
        kind: child.kind.map(str::to_owned),
        child_count: with_count.then_some(child.child_count),
    }
}

impl Hierarchy {
    pub fn new(meta: &Meta, cache_bytes: usize) -> Self {
        Self {
            nodes: Table::new(meta, cache_bytes / 3),
            lists: Lists::new(meta, cache_bytes / 3 * 2),
            ancestors: Vec::new(),
            positions: Map::default(),
        }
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
        for id in reached {
            self.add_ancestor(id)?;
        }
        let mut owners = Vec::new();
        for id in works {
            let Some(node) = self.nodes.get(id) else { continue };
            owners.extend(node.parent().into_iter().chain((node.child_count > 0).then_some(id)).map(Owner::Children));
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
            let child = Child { id, title: node.title.as_deref(), kind: node.kind.as_deref(), child_count: 0 };
            let json = serde_json::value::to_raw_value(&relative(child, false))?;
            let hidden = node.suppressed || parent.is_some_and(|parent| self.ancestors[parent].hidden);
            self.positions.insert(id.to_owned(), self.ancestors.len());
            self.ancestors.push(Ancestor { json, parent: parent.replace(self.ancestors.len()), hidden });
        }
        Ok(())
    }

    pub fn close(&mut self) {
        self.nodes.close();
        self.lists.close();
        self.ancestors.clear();
        self.positions.clear();
    }

    /// None if the work lies beneath a suppressed one.
    pub fn place(&self, id: &str) -> Result<Option<Place<'_>>> {
        let node = node(&self.nodes, id)?;
        let parent = node.parent().map(|parent| &self.ancestors[self.positions[parent]]);
        if parent.is_some_and(|parent| parent.hidden) {
            return Ok(None);
        }
        let upwards = std::iter::successors(parent, |ancestor| Some(&self.ancestors[ancestor.parent?]));
        let mut ancestors: Vec<&RawValue> = upwards.take(LISTED_ANCESTORS).map(|ancestor| &*ancestor.json).collect();
        ancestors.reverse();
        let mut children = Vec::new();
        if node.child_count > 0 {
            for edge in self.lists.get(Owner::Children(id)).values().take(LISTED_CHILDREN) {
                children.push(relative(Child::decode(edge)?, true));
            }
        }
        let siblings = node.parent().map(|parent| self.lists.get(Owner::Children(parent)));
        let [previous, next] = siblings
            .map_or([None; 2], |siblings| adjacent(siblings, &node.sibling_key))
            .map(|edge| edge.map(|(_, value)| Child::decode(value).map(|child| relative(child, false))).transpose());
        let Node { child_count, descendant_count, .. } = *node;
        let relations =
            Relations { ancestors, children, child_count, descendant_count, previous: previous?, next: next? };
        Ok(Some(Place {
            relations: (parent.is_some() || child_count > 0).then_some(relations),
            among_siblings: node.parent().map(|parent| (parent.to_owned(), node.sibling_key.clone())),
        }))
    }
}

fn node<'a>(nodes: &'a Table<Option<Node>>, id: &str) -> Result<&'a Node> {
    nodes.get(id).as_ref().with_context(|| format!("the state has no node for {id:?}"))
}
