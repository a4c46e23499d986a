//! Keeps each work's list of children up to date, and finds the parents and siblings whose documents show a change in
//! it.

use anyhow::Result;
use fonds_model::limits::LISTED_CHILDREN;
use fonds_model::{Map, Node, Set};
use fonds_state::{Child, EdgeList, EdgeListId, adjacent};

use super::Round;

/// A work's item in a list: its parent's listed or unlisted children, or the works that wait for an absent parent.
#[derive(PartialEq)]
struct Edge<'a> {
    owner: EdgeListId<'a>,
    key: &'a [u8],
    value: Vec<u8>,
}

impl<'a> Edge<'a> {
    fn of(id: &'a str, node: &'a Option<Node>) -> Option<Self> {
        let node = node.as_ref()?;
        let bare = |owner| Self { owner, key: id.as_bytes(), value: Child { id, ..Child::default() }.encode() };
        Some(match (node.listed_under(), &node.named_parent) {
            (Some(parent), _) => {
                let child = Child::of(id, node);
                Self { owner: EdgeListId::Children(parent), key: &node.sibling_key, value: child.encode() }
            }
            (None, Some(parent)) => bare(EdgeListId::Unlisted(parent)),
            (None, None) => bare(EdgeListId::Waiting(node.reference.as_ref()?)),
        })
    }
}

/// A child's edge in one list, before and after.
#[derive(Default)]
struct Shift<'a> {
    old: Option<Edge<'a>>,
    new: Option<Edge<'a>>,
}

impl Shift<'_> {
    fn keys(&self) -> impl Iterator<Item = &[u8]> {
        self.old.iter().chain(&self.new).map(|edge| edge.key)
    }
}

impl Round<'_> {
    /// Moves the region's works between lists. Returns each parent whose children have changed, with the documents that
    /// show the change if that parent is public.
    pub(super) async fn relist(&mut self) -> Result<Vec<(String, Vec<String>)>> {
        let mut lists: Map<EdgeListId, Map<&str, Shift>> = Map::default();
        for (id, former) in &self.nodes_before {
            let (old, new) = (Edge::of(id, former), Edge::of(id, self.tables.nodes.get(id)));
            if old != new {
                if let Some(old) = old {
                    let owner = old.owner;
                    lists.entry(owner).or_default().entry(id).or_default().old = Some(old);
                }
                if let Some(new) = new {
                    let owner = new.owner;
                    lists.entry(owner).or_default().entry(id).or_default().new = Some(new);
                }
            }
        }
        self.tables.lists.load(self.rows, lists.keys().copied().collect()).await?;

        let mut relisted = Vec::new();
        for (owner, shifts) in lists {
            let parent = match owner {
                EdgeListId::Children(id) if self.tables.nodes.get(id).as_ref().is_some_and(|node| !node.suppressed) => {
                    Some(id)
                }
                _ => None,
            };
            let watch = parent.map(|_| NeighboursBefore::before(self.tables.lists.get(owner), &shifts)).transpose()?;
            for old in shifts.values().flat_map(|shift| &shift.old) {
                self.tables.lists.set(owner, old.key, &[], &mut self.tables.batch);
            }
            for new in shifts.values().flat_map(|shift| &shift.new) {
                self.tables.lists.set(owner, new.key, &new.value, &mut self.tables.batch);
            }
            if let Some((parent, watch)) = parent.zip(watch) {
                relisted.push((parent.to_owned(), watch.after(parent, self.tables.lists.get(owner), &shifts)?));
            }
        }
        Ok(relisted)
    }
}

/// The neighbours that the works around some shifts had beforehand, kept to compare with those that they have after.
struct NeighboursBefore {
    /// For each work's id, its key after the shifts and its neighbours before them.
    watched: Map<String, (Vec<u8>, Vec<u8>)>,
    /// The key of the last child that the parent's document lists, if it has more children than it lists.
    last_listed: Option<Vec<u8>>,
}

/// The `previous` and `next` of the child at `key`, in a form fit only for comparing.
fn neighbours(list: &EdgeList, key: &[u8]) -> Result<Vec<u8>> {
    let [previous, next] = adjacent(list, key)
        .map(|edge| edge.map(|(_, value)| Child::decode(value).map(|child| Child { child_count: 0, ..child })));
    Ok(postcard::to_vec(&(previous.transpose()?, next.transpose()?))?)
}

impl NeighboursBefore {
    fn before(list: &EdgeList, shifts: &Map<&str, Shift>) -> Result<Self> {
        let mut watched = Map::default();
        for (&id, shift) in shifts {
            if let (Some(old), Some(new)) = (&shift.old, &shift.new) {
                watched.insert(id.to_owned(), (new.key.to_vec(), neighbours(list, old.key)?));
            }
            for (key, value) in shift.keys().flat_map(|key| adjacent(list, key)).flatten() {
                let neighbour = Child::decode(value)?.id;
                if !shifts.contains_key(neighbour) && !watched.contains_key(neighbour) {
                    watched.insert(neighbour.to_owned(), (key.to_vec(), neighbours(list, key)?));
                }
            }
        }
        let last_listed = (list.len() > LISTED_CHILDREN).then(|| list.keys().nth(LISTED_CHILDREN - 1)).flatten();
        Ok(Self { watched, last_listed: last_listed.map(|key| key.to_vec()) })
    }

    /// Compares the list as it now is, and returns the ids of the documents that have changed.
    fn after(self, parent: &str, list: &EdgeList, shifts: &Map<&str, Shift>) -> Result<Vec<String>> {
        let mut changed = Set::default();
        for (id, (key, before)) in self.watched {
            if neighbours(list, &key)? != before {
                changed.insert(id);
            }
        }
        let shows = |(&id, shift): (&&str, &Shift)| {
            let listed = shift.keys().any(|key| self.last_listed.as_deref().is_none_or(|last| key <= last));
            let [old, new] = [&shift.old, &shift.new].map(|edge| edge.as_ref().map(|edge| &edge.value));
            listed && (old != new || changed.contains(id))
        };
        let parent = shifts.iter().any(shows).then(|| parent.to_owned());
        Ok(changed.into_iter().chain(parent).collect())
    }
}
