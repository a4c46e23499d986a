//! Answers "is this load searchable yet?".
//!
//! Each release of a load's changes carries a receipt id. A stage that splits work splits the receipt id,
//! and the ingestor files the pieces. A retry may split differently, so pieces name their attempt:
//! a receipt id is settled when all the pieces of any one attempt are.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use fonds_model::{Piece, ReceiptId};
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use crate::store::{self, Store, folder};

/// Splits receipt ids when a stage turns one message into several, so that each new message carries a piece.
pub struct ReceiptSplitter {
    receipt_ids: Vec<ReceiptId>,
    attempt: u32,
    given: u32,
}

impl ReceiptSplitter {
    pub fn new(receipt_ids: Vec<ReceiptId>) -> Self {
        Self { receipt_ids, attempt: fastrand::u32(..), given: 0 }
    }

    /// Returns the next piece of each receipt id. The final call must set `last`.
    pub fn piece(&mut self, last: bool) -> Vec<ReceiptId> {
        let piece = Piece { attempt: self.attempt, number: self.given, last };
        self.given += 1;
        let mut pieces = self.receipt_ids.clone();
        pieces.iter_mut().for_each(|receipt_id| receipt_id.splits.push(piece));
        pieces
    }
}

/// What the ingestor stores after a bulk: the receipt ids that it has done, and how many documents it sent.
#[derive(Serialize, Deserialize)]
struct Receipt {
    #[serde(rename = "tickets")]
    receipt_ids: Vec<ReceiptId>,
    written: u64,
}

/// Records that the work under these receipt ids is in the index.
pub async fn file(store: &Store, receipt_ids: &[ReceiptId], written: u64) -> Result<()> {
    let mut by_load: BTreeMap<String, Vec<ReceiptId>> = BTreeMap::new();
    for receipt_id in receipt_ids {
        by_load.entry(receipt_id.load.clone()).or_default().push(receipt_id.clone());
    }
    let writes = stream::iter(by_load).map(|(load, receipt_ids)| async move {
        let key = format!("{}/{load}/{}", folder::RECEIPTS, crate::random_name());
        store::write(store, &key, serde_json::to_vec(&Receipt { receipt_ids, written })?).await
    });
    writes.buffered(32).try_collect().await
}

/// What has been filed for one receipt id: either the id itself, or pieces from attempts to split it.
#[derive(Default)]
struct Tally {
    filed: bool,
    attempts: BTreeMap<u32, Attempt>,
}

#[derive(Default)]
struct Attempt {
    /// How many pieces there are. It is unknown until the last piece has been seen.
    count: Option<usize>,
    pieces: BTreeMap<u32, Tally>,
}

impl Tally {
    fn is_settled(&self) -> bool {
        let settled = |attempt: &Attempt| {
            attempt.count == Some(attempt.pieces.len()) && attempt.pieces.values().all(Tally::is_settled)
        };
        self.filed || self.attempts.values().any(settled)
    }
}

/// Collects the receipts of one load as they are filed, to tell when all of it is in the index.
#[derive(Default)]
pub struct LoadReceipts {
    read: BTreeSet<String>,
    releases: BTreeMap<u32, Tally>,
    /// How many documents the receipts say were sent to the index, counting repeats.
    pub written: u64,
}

impl LoadReceipts {
    /// Reads the receipts that have been filed since the last call.
    pub async fn catch_up(&mut self, store: &Store, load: &str) -> Result<()> {
        let listed = store::list(store, &format!("{}/{load}", folder::RECEIPTS)).await?;
        let unread: Vec<String> =
            listed.into_iter().map(|object| object.location.into()).filter(|key| !self.read.contains(key)).collect();
        let mut fetches = stream::iter(unread)
            .map(|key| async { store::read(store, &key).await.map(|bytes| (key, bytes)) })
            .buffered(16);
        while let Some((key, bytes)) = fetches.try_next().await? {
            let receipt: Receipt = serde_json::from_slice(&bytes).with_context(|| format!("{key} is damaged"))?;
            self.written += receipt.written;
            receipt.receipt_ids.iter().for_each(|receipt_id| self.enter(receipt_id));
            self.read.insert(key);
        }
        Ok(())
    }

    fn enter(&mut self, receipt_id: &ReceiptId) {
        let mut tally = self.releases.entry(receipt_id.release).or_default();
        for piece in &receipt_id.splits {
            let attempt = tally.attempts.entry(piece.attempt).or_default();
            attempt.count = attempt.count.or(piece.last.then_some(piece.number as usize + 1));
            tally = attempt.pieces.entry(piece.number).or_default();
        }
        tally.filed = true;
    }

    /// Whether the load's first `releases` releases are all wholly in the index.
    pub fn covers(&self, releases: u32) -> bool {
        (0..releases).all(|release| self.releases.get(&release).is_some_and(Tally::is_settled))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn halves_of_two_attempts_make_no_whole() {
        let whole = vec![ReceiptId::new("load", 0)];
        let (mut first, mut second) = (ReceiptSplitter::new(whole.clone()), ReceiptSplitter::new(whole));
        let (a, b, _, d) = (first.piece(false), first.piece(true), second.piece(false), second.piece(true));
        let mut receipts = LoadReceipts::default();
        receipts.enter(&a[0]);
        receipts.enter(&d[0]);
        assert!(!receipts.covers(1));
        receipts.enter(&ReceiptSplitter::new(b).piece(true)[0]);
        assert!(receipts.covers(1) && !receipts.covers(2));
    }
}
