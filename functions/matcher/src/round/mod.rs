//! One round of changes, worked through to the documents that it alters.
//!
//! Each step reads only what lies near the change: records and their links, then groups,
//! supplements and successors, works, parents, gaps, counts, sibling lists and what is hidden.

mod counts;
mod followers;
mod gaps;
mod groups;
mod hiding;
mod holds;
mod parents;
mod records;
mod siblings;
mod versions;
mod works;

use std::collections::BTreeMap;

use anyhow::Result;
use bytes::Bytes;
use fonds_rules::config::MergeConfig;
use fonds_rules::record::Status;
use fonds_shared::messaging::Changed;
use fonds_shared::rejects::Reject;
use fonds_shared::state::{Anchor, Belongs, Entry, Meta, Node, Rows};
use fonds_shared::{Map, Set, sort_distinct};

use crate::tables::Tables;
pub use holds::Delivery;

pub struct Round<'a> {
    rows: &'a Rows,
    tables: &'a mut Tables,
    config: &'a MergeConfig,
    /// How many records wait for each unfinished load.
    waiting: &'a mut BTreeMap<String, u64>,
    delivery: Delivery<'a>,
    /// The records that were changed, as they were.
    touched: Map<String, records::Former>,
    /// Every name whose standing may have changed, as it was.
    before: Map<String, Standing>,
    /// Every node that may have changed, as it was.
    nodes_before: Map<String, Option<Node>>,
    /// The records whose works this round has blocked.
    blocked: Vec<String>,
    /// The works that had a suppressed member.
    suppressed_before: Set<String>,
    /// The names and paths whose holders have changed.
    reheld: Set<Anchor>,
    /// The paths that have gained their first holder or lost their last.
    filled_or_emptied: Vec<String>,
    /// The bodies that this round replaces.
    bodies: Map<String, Bytes>,
    changed: Changed,
    /// Works whose documents have changed unless they lie beneath a suppressed work.
    changed_if_public: Set<String>,
    warnings: Vec<Reject>,
}

/// What a name means to the rest of the catalogue.
#[derive(PartialEq)]
struct Standing {
    status: Option<Status>,
    belongs: Belongs,
    joins: bool,
    is_deleted: bool,
    /// This round has stored a new version of its record, or brought it back into its set.
    arrived: bool,
}

impl Standing {
    fn of(entry: &Entry) -> Self {
        let is_deleted = entry.record.as_ref().is_some_and(|record| record.is_deleted);
        Self {
            status: entry.status(),
            belongs: entry.belongs.clone(),
            joins: entry.joins(),
            is_deleted,
            arrived: false,
        }
    }

    fn group<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        self.belongs.group(name, self.status)
    }
}

impl<'a> Round<'a> {
    pub fn new(rows: &'a Rows, tables: &'a mut Tables, meta: &'a mut Meta, delivery: Delivery<'a>) -> Self {
        Self {
            rows,
            tables,
            config: &meta.config,
            waiting: &mut meta.waiting,
            delivery,
            touched: Map::default(),
            before: Map::default(),
            nodes_before: Map::default(),
            blocked: Vec::new(),
            suppressed_before: Set::default(),
            reheld: Set::default(),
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

    /// Notes a name's standing, the first time in the round, and returns its entry to be changed.
    fn revise(&mut self, name: &str) -> &mut Entry {
        let entry = self.tables.entries.edit(name);
        if !self.before.contains_key(name) {
            self.before.insert(name.to_owned(), Standing::of(entry));
        }
        entry
    }

    fn revise_node(&mut self, id: &str) -> &mut Option<Node> {
        let node = self.tables.nodes.edit(id);
        if !self.nodes_before.contains_key(id) {
            self.nodes_before.insert(id.to_owned(), node.clone());
        }
        node
    }

    /// Returns the changed documents, and warnings for the operator.
    pub async fn finish(mut self) -> Result<(Changed, Vec<Reject>)> {
        self.register().await?;
        self.regroup().await?;
        self.attach_followers().await?;
        let placements = self.rebuild_works().await?;
        self.tables.share_out();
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
