//! Hands released changes to the batcher.
//!
//! The outbox is part of each commit. How much of it has been handed on is one small object
//! beside the state, which saves a second commit; if that object falls behind, work is only repeated.

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use fonds_shared::messaging::{Changed, Lane, QueueId, Release, Waybill, wire};
use fonds_shared::stage::Stage;
use fonds_shared::state::{HELD, Meta, Rows};
use fonds_shared::store::{self, Store, folder};
use fonds_shared::{Map, Services};

fn marker() -> String {
    format!("{}/handed-on", folder::OUTBOX)
}

/// Records that the changes of this commit and of all before it have been handed on.
pub async fn mark_handed_on(store: &Store, commit: u64) -> Result<()> {
    store::write(store, &marker(), wire::pack(&wire::encode(&commit))?).await
}

pub async fn handed_on(store: &Store) -> Result<u64> {
    let Some(bytes) = store::read_if_there(store, &marker()).await? else { return Ok(0) };
    wire::decode(&bytes).with_context(|| format!("{} is damaged; delete it", marker()))
}

/// A state that has lost its newest files would look like an older, sound one.
pub fn ensure_not_behind(number: u64, handed_on: u64) -> Result<()> {
    ensure!(
        handed_on <= number,
        "the state ends at commit {number}, yet commit {handed_on} was made: files are missing, and it must be restored from a backup"
    );
    Ok(())
}

/// Sends what was released after commit `since`, takedowns first. `at_hand` has the lists that the last commit wrote.
pub async fn hand_on(
    services: &Services,
    rows: &Rows,
    meta: &Meta,
    since: u64,
    mut at_hand: Map<String, Bytes>,
) -> Result<()> {
    for urgent in [true, false] {
        let due = || meta.outbox.iter().filter(|dispatch| dispatch.commit > since && dispatch.urgent == urgent);
        let stored = due().flat_map(|dispatch| &dispatch.held).filter(|name| !at_hand.contains_key(*name));
        let stored: Vec<&str> = stored.map(String::as_str).collect();
        at_hand.extend(rows.get_named(HELD, stored).await?);
        let mut releases = Vec::new();
        for dispatch in due() {
            let mut changed = Changed::default();
            for name in &dispatch.held {
                changed.absorb(wire::decode(&at_hand[name]).context("a list of changes in the state is damaged")?);
            }
            let waybill = Waybill { least: dispatch.commit, tickets: dispatch.ticket.iter().cloned().collect() };
            releases.push(wire::encode(&Release { waybill, changed, urgent }));
        }
        if !releases.is_empty() {
            services.post.deliver(QueueId(Stage::Batcher, Lane::urgent_if(urgent)), releases).await?;
        }
    }
    Ok(())
}
