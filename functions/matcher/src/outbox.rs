//! Hands the changes that commits have released to the batcher. Each commit stores them in the state's outbox.

use anyhow::{Context, Result};
use bytes::Bytes;
use fonds_common::messaging::{Changed, Lane, MessageHeader, QueueId, Release, wire};
use fonds_common::{Services, Stage};
use fonds_model::Map;
use fonds_state::{Meta, Rows};

/// Sends what was released after commit `since`, takedowns first. `at_hand` has the lists of changes that the last
/// commit wrote, and any others are read from the state.
pub async fn hand_on(
    services: &Services,
    rows: &Rows,
    meta: &Meta,
    since: u64,
    mut at_hand: Map<String, Bytes>,
) -> Result<()> {
    for urgent in [true, false] {
        let due = || meta.outbox.iter().filter(|entry| entry.commit > since && entry.urgent == urgent);
        let stored = due().flat_map(|entry| &entry.held).filter(|name| !at_hand.contains_key(*name));
        let stored: Vec<&str> = stored.map(String::as_str).collect();
        at_hand.extend(rows.held_changes(stored).await?);
        let mut releases = Vec::new();
        for entry in due() {
            let mut changed = Changed::default();
            for name in &entry.held {
                changed.absorb(wire::decode(&at_hand[name]).context("a list of changes in the state is damaged")?);
            }
            let header =
                MessageHeader { min_commit: entry.commit, receipt_ids: entry.receipt_id.iter().cloned().collect() };
            releases.push(wire::encode(&Release { header, changed, urgent }));
        }
        if !releases.is_empty() {
            services.messenger.deliver(QueueId(Stage::Batcher, Lane::urgent_if(urgent)), releases).await?;
        }
    }
    Ok(())
}
