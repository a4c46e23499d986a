//! One round of changes, worked through to the documents that it alters.
//!
//! Each step reads only what lies near the change: records and their links, then groups,
//! supplements, works, parents, counts and sibling lists.

mod counts;
mod groups;
mod parents;
mod records;
mod siblings;
mod supplements;
mod works;

use anyhow::Result;
use bytes::Bytes;
use fonds_rules::config::MergeConfig;
use fonds_rules::record::Status;
use fonds_shared::messaging::Changed;
use fonds_shared::rejects::Reject;
use fonds_shared::state::{Belongs, Entry, Node, Rows};
use fonds_shared::{Map, Set, sort_distinct};

use crate::tables::Tables;

pub struct Round<'a> {
    rows: &'a Rows,
    tables: &'a mut Tables,
    config: &'a MergeConfig,
    /// The records that were changed, as they were.
    touched: Map<String, records::Former>,
    /// Every name whose standing may have changed, as it was.
    before: Map<String, Standing>,
    /// Every node that may have changed, as it was.
    nodes_before: Map<String, Option<Node>>,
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
}

impl Standing {
    fn of(entry: &Entry) -> Self {
        Self { status: entry.status(), belongs: entry.belongs.clone(), joins: entry.joins() }
    }

    fn group<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        self.belongs.group(name, self.status)
    }
}

impl<'a> Round<'a> {
    pub fn new(rows: &'a Rows, tables: &'a mut Tables, config: &'a MergeConfig) -> Self {
        Self {
            rows,
            tables,
            config,
            touched: Map::default(),
            before: Map::default(),
            nodes_before: Map::default(),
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
        self.attach_supplements().await?;
        let placements = self.rebuild_works().await?;
        self.tables.share_out();
        self.find_parents(placements).await?;
        let hidden = self.recount().await?;
        self.relist(&hidden).await?;

        self.tables.bodies.extend(self.bodies);
        let mut changed = self.changed;
        changed.ids.extend(self.changed_if_public.into_iter().filter(|id| !hidden.contains(id)));
        sort_distinct(&mut changed.ids);
        Ok((changed, self.warnings))
    }
}
