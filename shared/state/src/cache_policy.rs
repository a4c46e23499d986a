//! Decides when a cache reads its whole table, in place of single rows.

use crate::meta::{Meta, Size};

/// Weighs what single reads have cost against reading the table whole. Costs are measured in rows scanned.
#[derive(Default)]
pub(super) struct CachePolicy {
    /// The size of the whole table in the state.
    pub stored: Size,
    /// Whether the cache holds the whole table.
    pub whole: bool,
    /// How many bytes the cache may take.
    pub budget: usize,
    /// What reads of single rows have cost so far.
    pub spent: usize,
}

impl CachePolicy {
    /// The fixed cost of going to the store once.
    const ROUND_TRIP: usize = 2000;

    pub fn new(table: u8, meta: &Meta, budget: usize) -> Self {
        let stored = meta.sizes.get(&char::from(table)).copied().unwrap_or_default();
        Self { stored, whole: stored.rows == 0, budget, spent: 0 }
    }

    /// Adds the `cost` of a read, and returns whether it is now better to read the whole table. `overhead` is what the
    /// whole table may take in memory besides its rows.
    pub fn prefers_whole(&mut self, cost: usize, overhead: usize) -> bool {
        self.spent += Self::ROUND_TRIP + cost;
        self.spent > self.stored.rows && self.stored.in_memory() + overhead <= self.budget
    }

    /// Ends a commit: saves the table's size in `meta`, and forgets what was spent if that was little.
    pub fn record(&mut self, table: u8, meta: &mut Meta) {
        meta.sizes.insert(char::from(table), self.stored);
        // A large commit is likely one of a load's many, so its cost counts towards the next.
        if self.spent < self.stored.rows / 10 {
            self.spent = 0;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rows::GET_COST;

    #[test]
    fn a_load_comes_to_read_a_large_table_whole_and_a_trickle_never_does() {
        let reads_whole = |rows_a_commit: usize| {
            let stored = Size { rows: 4_000_000, bytes: 0 };
            let mut policy = CachePolicy { stored, budget: usize::MAX, ..CachePolicy::default() };
            (0..1000).position(|_| {
                let whole = policy.prefers_whole(rows_a_commit * GET_COST, 0);
                policy.record(b'e', &mut Meta::default());
                whole
            })
        };
        assert_eq!([reads_whole(100_000), reads_whole(100)], [Some(1), None]);
    }
}
