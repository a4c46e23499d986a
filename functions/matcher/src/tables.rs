//! The matcher's cached view of the state.

use bytes::Bytes;
use fonds_shared::Map;
use fonds_shared::messaging::Ruling;
use fonds_shared::state::{Batch, Census, Entry, Floor, Gap, Lists, Load, Meta, Node, Shelf, Table};

pub struct Tables {
    cache_bytes: usize,
    pub entries: Table<Entry>,
    pub nodes: Table<Option<Node>>,
    pub shelves: Table<Shelf>,
    pub gaps: Table<Option<Gap>>,
    pub lists: Lists,
    pub floors: Table<Floor>,
    pub rulings: Table<Option<Ruling>>,
    pub census: Table<Census>,
    pub loads: Table<Load>,
    /// Those that this commit writes. Others are never cached.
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
            shelves: Table::new(meta, 0),
            gaps: Table::new(meta, 0),
            lists: Lists::new(meta, 0),
            floors: Table::new(meta, share(1)),
            rulings: Table::new(meta, share(1)),
            census: Table::new(meta, share(1)),
            loads: Table::new(meta, share(1)),
            bodies: Map::default(),
            batch: Batch::default(),
        };
        tables.share_out();
        tables
    }

    /// The hierarchy may have what the entries leave.
    pub fn share_out(&mut self) {
        let share = |percent: usize| self.cache_bytes.saturating_sub(self.entries.cached_bytes()) / 100 * percent;
        self.nodes.set_budget(share(30));
        self.shelves.set_budget(share(15));
        self.gaps.set_budget(share(5));
        self.lists.set_budget(share(50));
    }

    /// Ends a commit.
    pub fn flush(&mut self, meta: &mut Meta) -> Batch {
        let mut batch = std::mem::take(&mut self.batch);
        self.entries.flush(&mut batch, meta);
        self.share_out();
        self.nodes.flush(&mut batch, meta);
        self.shelves.flush(&mut batch, meta);
        self.gaps.flush(&mut batch, meta);
        self.lists.record(meta);
        self.floors.flush(&mut batch, meta);
        self.rulings.flush(&mut batch, meta);
        self.census.flush(&mut batch, meta);
        self.loads.flush(&mut batch, meta);
        self.bodies = Map::default();
        batch
    }
}
