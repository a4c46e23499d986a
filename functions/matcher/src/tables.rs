//! The matcher's cached view of the state.

use bytes::Bytes;
use fonds_model::{Entry, Gap, Map, Node, OperatorDecision, SetWatermark, WorksAtPath};
use fonds_state::{Batch, EdgeLists, Load, Meta, StatusCounts, Table};

/// The tables that a commit reads and edits, and the batch that collects its edits.
#[derive(Default)]
pub struct Tables {
    cache_bytes: usize,
    pub entries: Table<Entry>,
    pub nodes: Table<Option<Node>>,
    pub paths: Table<WorksAtPath>,
    pub gaps: Table<Option<Gap>>,
    pub lists: EdgeLists,
    pub watermarks: Table<SetWatermark>,
    pub decisions: Table<Option<OperatorDecision>>,
    pub counts: Table<StatusCounts>,
    pub loads: Table<Load>,
    /// The `data` that this commit has written, by record id. No other bodies are cached.
    pub bodies: Map<String, Bytes>,
    pub batch: Batch,
}

impl Tables {
    pub fn new(meta: &Meta, cache_bytes: usize) -> Self {
        let share = |percent: usize| cache_bytes / 100 * percent;
        let mut tables = Self {
            cache_bytes,
            entries: Table::new(meta, share(80)),
            nodes: Table::new(meta, 0),
            paths: Table::new(meta, 0),
            gaps: Table::new(meta, 0),
            lists: EdgeLists::new(meta, 0),
            watermarks: Table::new(meta, share(1)),
            decisions: Table::new(meta, share(1)),
            counts: Table::new(meta, share(1)),
            loads: Table::new(meta, share(1)),
            ..Self::default()
        };
        tables.divide_cache();
        tables
    }

    /// Shares among the hierarchy's tables whatever part of the cache the entries do not use.
    pub fn divide_cache(&mut self) {
        let share = |percent: usize| self.cache_bytes.saturating_sub(self.entries.cached_bytes()) / 100 * percent;
        self.nodes.set_budget(share(30));
        self.paths.set_budget(share(15));
        self.gaps.set_budget(share(5));
        self.lists.set_budget(share(50));
    }

    /// Ends a commit by moving every table's edits into one batch, which it returns.
    pub fn flush(&mut self, meta: &mut Meta) -> Batch {
        let mut batch = std::mem::take(&mut self.batch);
        self.entries.flush(&mut batch, meta);
        self.divide_cache();
        self.nodes.flush(&mut batch, meta);
        self.paths.flush(&mut batch, meta);
        self.gaps.flush(&mut batch, meta);
        self.lists.record(meta);
        self.watermarks.flush(&mut batch, meta);
        self.decisions.flush(&mut batch, meta);
        self.counts.flush(&mut batch, meta);
        self.loads.flush(&mut batch, meta);
        self.bodies = Map::default();
        batch
    }
}
