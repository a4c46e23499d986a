//! Merges row groups, each sorted by id, to give every record's events in order of id.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::sync::Arc;

use anyhow::Result;
use fonds_common::store::Store;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use super::Occasion;
use super::reader::{RowGroup, Rows};

const READ_AHEAD: usize = 8;

/// The next unmerged row of a decoded row group. Cursors sort by id.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Cursor {
    id: Vec<u8>,
    /// The group's position in [`Merge::opened`].
    group: usize,
    row: usize,
}

/// Sorts a record's events by time, and drops the duplicates that two files hold during a fold.
pub fn sort_and_dedup(history: &mut Vec<Arc<Occasion>>) {
    history.sort_unstable();
    history.dedup();
}

/// Steps through the records in many row groups, in order of id. A group is held in memory only while the
/// current id is within its range.
pub struct Merge {
    /// The first id of each group that has not been opened yet, in descending order.
    unopened: Vec<Vec<u8>>,
    /// The rows of those groups, in ascending order.
    decoded: BoxStream<'static, Result<Rows>>,
    /// The groups that have been opened. Each is emptied once its last row is merged.
    opened: Vec<Rows>,
    /// One for each group that still has rows to merge. The top has the least id.
    cursors: BinaryHeap<Reverse<Cursor>>,
    from: Vec<u8>,
    until: Option<Vec<u8>>,
    /// The current record's id.
    pub id: Vec<u8>,
    /// The current record's events, oldest first.
    pub history: Vec<Arc<Occasion>>,
}

impl Merge {
    /// Merges the ids from `from` up to, but not including, `until`.
    pub fn new(store: &Store, groups: &[Arc<RowGroup>], from: Vec<u8>, until: Option<Vec<u8>>) -> Self {
        let wanted =
            |group: &&Arc<RowGroup>| group.last_id >= from && until.as_ref().is_none_or(|end| group.first_id < *end);
        let mut groups: Vec<Arc<RowGroup>> = groups.iter().filter(wanted).cloned().collect();
        groups.sort_by(|a, b| a.first_id.cmp(&b.first_id));
        let unopened = groups.iter().rev().map(|group| group.first_id.clone()).collect();
        let read = |group: Arc<RowGroup>| {
            let store = store.clone();
            async move { group.read(&store, None).await }
        };
        let decoded = stream::iter(groups.into_iter().map(read).collect::<Vec<_>>()).buffered(READ_AHEAD).boxed();
        let (opened, cursors) = (Vec::new(), BinaryHeap::new());
        Self { unopened, decoded, opened, cursors, from, until, id: Vec::new(), history: Vec::new() }
    }

    /// Sets `id` and `history` to those of the next record. Returns false if there is none.
    pub async fn advance(&mut self) -> Result<bool> {
        while self.unopened.pop_if(|first| self.cursors.peek().is_none_or(|least| *first <= least.0.id)).is_some() {
            let rows = self.decoded.try_next().await?.unwrap_or_default();
            let row = rows.seek(&self.from);
            let Some(id) = rows.id(row) else { continue };
            self.cursors.push(Reverse(Cursor { id: id.to_vec(), group: self.opened.len(), row }));
            self.opened.push(rows);
        }
        let Some(Reverse(least)) = self.cursors.peek() else { return Ok(false) };
        self.id.clone_from(&least.id);
        self.history.clear();
        while let Some(mut least) = self.cursors.peek_mut().filter(|least| least.0.id == self.id) {
            let Reverse(Cursor { id, group, row }) = &mut *least;
            let events = self.opened[*group].with_same_id(*row);
            self.history.extend_from_slice(events);
            *row += events.len();
            match self.opened[*group].id(*row) {
                Some(next) => next.clone_into(id),
                None => self.opened[PeekMut::pop(least).0.group] = Rows::default(),
            }
        }
        sort_and_dedup(&mut self.history);
        Ok(self.until.as_ref().is_none_or(|end| self.id < *end))
    }
}
