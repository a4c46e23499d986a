//! Works a set of changes to records through to the documents that they alter.
//!
//! Each step reads only what lies near the change: records and their links, then groups, supplements and successors,
//! works, parents, gaps, counts, sibling lists and what is hidden.

mod counts;
mod followers;
mod gaps;
mod groups;
mod hiding;
mod holds;
mod parents;
mod records;
mod siblings;
#[cfg(test)]
mod tests;
mod versions;
mod works;

use std::collections::BTreeMap;

use anyhow::Result;
use bytes::Bytes;
use fonds_common::messaging::Changed;
use fonds_common::rejects::Reject;
use fonds_model::{Entry, Map, Membership, MergeConfig, Node, ParentReference, Set, Status, sort_distinct};
use fonds_state::{Meta, Rows};

use crate::tables::Tables;

pub use holds::CurrentLoad;

/// One pass of the matcher's rules. Records and decisions are given to it, and `finish` then works out their effects. A
/// commit may have several rounds.
pub struct Round<'a> {
    rows: &'a Rows,
    tables: &'a mut Tables,
    config: &'a MergeConfig,
    /// How many records wait for each unfinished load.
    waiting: &'a mut BTreeMap<String, u64>,
    current_load: CurrentLoad<'a>,
    /// The records that were changed, each with what it had registered before the round.
    touched: Map<String, records::Contribution>,
    /// Every name whose status or group may have changed, as it was before the round.
    before: Map<String, NameState>,
    /// Every node that may have changed, as it was before the round.
    nodes_before: Map<String, Option<Node>>,
    /// The records whose works this round has blocked.
    blocked: Vec<String>,
    /// The rebuilt works that had a suppressed member before the round.
    suppressed_before: Set<String>,
    /// The names and paths whose holders have changed.
    holders_changed: Set<ParentReference>,
    /// The paths that have gained their first holder or lost their last.
    filled_or_emptied: Vec<String>,
    /// The new `data` of each record whose `data` this round replaces.
    bodies: Map<String, Bytes>,
    changed: Changed,
    /// Works whose documents have changed unless they lie beneath a suppressed work.
    changed_if_public: Set<String>,
    warnings: Vec<Reject>,
}

/// The facts about a name that affect other records, noted so that a change in them can be seen.
#[derive(PartialEq)]
struct NameState {
    status: Option<Status>,
    membership: Membership,
    joins: bool,
    is_deleted: bool,
    /// Whether this round has stored a new version of the name's record, or brought it back into its set.
    arrived: bool,
}

impl NameState {
    fn of(entry: &Entry) -> Self {
        let is_deleted = entry.record.as_ref().is_some_and(|record| record.is_deleted);
        let (status, membership) = (entry.status(), entry.membership.clone());
        Self { status, membership, joins: entry.joins(), is_deleted, arrived: false }
    }

    fn group<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        self.membership.group(name, self.status)
    }
}

impl<'a> Round<'a> {
    pub fn new(rows: &'a Rows, tables: &'a mut Tables, meta: &'a mut Meta, current_load: CurrentLoad<'a>) -> Self {
        Self {
            rows,
            tables,
            config: &meta.config,
            waiting: &mut meta.waiting,
            current_load,
            touched: Map::default(),
            before: Map::default(),
            nodes_before: Map::default(),
            blocked: Vec::new(),
            suppressed_before: Set::default(),
            holders_changed: Set::default(),
            filled_or_emptied: Vec::new(),
            bodies: Map::default(),
            changed: Changed::default(),
            changed_if_public: Set::default(),
            warnings: Vec::new(),
        }
    }

    async fn prefetch(&mut self, names: Vec<&str>) -> Result<()> {
        self.tables.entries.load(self.rows, names).await
    }

    async fn load(&mut self, names: &[String]) -> Result<()> {
        self.prefetch(names.iter().map(String::as_str).collect()).await
    }

    fn entry(&self, name: &str) -> &Entry {
        self.tables.entries.get(name)
    }

    /// Returns a name's entry to be changed. The first call in the round notes its state in `before`.
    fn revise(&mut self, name: &str) -> &mut Entry {
        let entry = self.tables.entries.edit(name);
        if !self.before.contains_key(name) {
            self.before.insert(name.to_owned(), NameState::of(entry));
        }
        entry
    }

    /// Returns a work's node to be changed. The first call in the round copies it to `nodes_before`.
    fn revise_node(&mut self, id: &str) -> &mut Option<Node> {
        let node = self.tables.nodes.edit(id);
        if !self.nodes_before.contains_key(id) {
            self.nodes_before.insert(id.to_owned(), node.clone());
        }
        node
    }

    /// Works out the effects of all that the round was given. Returns the changed documents, and warnings for the
    /// operator.
    pub async fn finish(mut self) -> Result<(Changed, Vec<Reject>)> {
        self.register().await?;
        self.regroup().await?;
        self.attach_followers().await?;
        let placements = self.rebuild_works().await?;
        self.tables.divide_cache();
        self.find_parents(placements).await?;
        let rebuilt_gaps = self.bridge_gaps().await?;
        self.recount().await?;
        let relisted = self.relist().await?;
        let hidden = self.settle_hiding(rebuilt_gaps).await?;
        self.mark_changed_nodes(&hidden);
        self.mark_blocked_works();
        let shown = relisted.into_iter().filter(|(parent, _)| !hidden.contains(parent));
        self.changed_if_public.extend(shown.flat_map(|(_, ids)| ids));

        self.waiting.retain(|_, count| *count > 0);
        self.tables.bodies.extend(self.bodies);
        let mut changed = self.changed;
        changed.ids.extend(self.changed_if_public.into_iter().filter(|id| !hidden.contains(id)));
        sort_distinct(&mut changed.ids);
        Ok((changed, self.warnings))
    }
}
