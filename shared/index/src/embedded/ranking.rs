//! Picks the first works of an order from each segment of the embedded index.
//!
//! Within a segment, texts are compared by their rank in its dictionary. Only those of the few best are read.

use std::collections::BinaryHeap;
use std::sync::Mutex;

use anyhow::Result;
use tantivy::columnar::{Column, StrColumn, TermOrdHit};
use tantivy::{DocAddress, DocId, Score, SegmentReader};

use super::fields::{PLACE, SORT_TITLE, TITLE_LENGTH, YEAR_FROM};
use crate::search::engine::{NO_YEAR, Order, Position};

/// The columns by which one segment's works are put in one order.
pub struct SegmentRanking {
    ordinal: u32,
    order: Order,
    numbers: Option<Column<i64>>,
    texts: Option<StrColumn>,
}

impl SegmentRanking {
    pub fn new(segment: &SegmentReader, ordinal: u32, order: Order) -> Result<Self> {
        let numbers = segment.fast_fields().column_opt(if order == Order::Score { TITLE_LENGTH } else { YEAR_FROM })?;
        let texts = segment.fast_fields().str(if order == Order::Siblings { PLACE } else { SORT_TITLE })?;
        Ok(Self { ordinal, order, numbers, texts })
    }

    fn numbers(&self, doc: DocId, score: Score) -> [i64; 2] {
        let number = || self.numbers.as_ref().and_then(|column| column.first(doc));
        match self.order {
            Order::Score => [-(score as i64), number().unwrap_or(0)],
            Order::Oldest => [number().unwrap_or(NO_YEAR), 0],
            Order::Newest => [number().map_or(NO_YEAR, |year| -year), 0],
            Order::Title | Order::Siblings | Order::Hierarchy => [0, 0],
        }
    }

    /// Updates `best`, the first `wanted` works after a position, with these works of the segment.
    pub fn add_best(
        &self,
        docs: &[DocId],
        scores: &[Score],
        after: Option<&Position>,
        wanted: usize,
        best: &Mutex<Vec<(Position, DocAddress)>>,
    ) -> Result<()> {
        let Some(texts) = self.texts.as_ref().filter(|_| wanted > 0) else { return Ok(()) };
        // The first key of this segment that comes after a position.
        let key_after = |Position(numbers, text): &Position| {
            anyhow::Ok(match texts.dictionary().term_ord_or_next(text)? {
                TermOrdHit::Exact(rank) => (*numbers, rank + 1),
                TermOrdHit::Next(rank) => (*numbers, rank),
            })
        };
        let least = after.map(key_after).transpose()?.unwrap_or(([i64::MIN; 2], 0));
        let last = best.lock().expect("no holder panics").get(wanted - 1).map(|(last, _)| last.clone());
        let mut beyond = last.as_ref().map(key_after).transpose()?.unwrap_or(([i64::MAX; 2], 0));
        let mut kept = BinaryHeap::new();
        for (at, &doc) in docs.iter().enumerate() {
            let score = scores.get(at).copied().unwrap_or(0.0);
            if self.order == Order::Score && -(score as i64) > beyond.0[0] {
                continue;
            }
            let numbers = self.numbers(doc, score);
            if numbers > beyond.0 {
                continue;
            }
            let key = (numbers, texts.ords().first(doc).unwrap_or(0));
            if (least..beyond).contains(&key) {
                kept.push((key, doc));
                if kept.len() > wanted {
                    beyond = kept.pop().map_or(beyond, |(key, _)| key);
                }
            }
        }
        let mut kept = kept.into_vec();
        kept.sort_unstable_by_key(|&((_, rank), _)| rank);
        let (ranks, mut kept) = (Vec::from_iter(kept.iter().map(|&((_, rank), _)| rank)), kept.into_iter());
        let mut best = best.lock().expect("no holder panics");
        texts.dictionary().sorted_ords_to_term_cb(&ranks, |text| {
            let text = String::from_utf8_lossy(text).into_owned();
            best.extend(
                kept.next().map(|((numbers, _), doc)| (Position(numbers, text), DocAddress::new(self.ordinal, doc))),
            );
        })?;
        best.sort_unstable();
        best.truncate(wanted);
        Ok(())
    }
}
