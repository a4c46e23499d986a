//! Lets a takedown overtake other work on the matcher's one FIFO queue.
//!
//! The takedown is queued like any part, and an empty object in the store also points to it. The matcher looks for
//! pointers between the steps of its work. Applying a part twice changes nothing, so a pointer that is lost or repeated
//! costs only time.

use anyhow::Result;

use super::{Part, wire};
use crate::store::{self, Store, folder};

/// The most pointers that are taken at a time, so that a flood of takedowns cannot stop a load.
const MOST_TAKEN: usize = 20;

pub(super) async fn point_to(store: &Store, part: &str) -> Result<()> {
    store::write(store, &part.replacen(folder::JOURNAL, folder::URGENT, 1), "").await
}

/// Removes the oldest pointers, and returns their parts.
pub async fn take(store: &Store) -> Result<Vec<Part>> {
    let mut pointers = store::list(store, folder::URGENT).await?;
    pointers.truncate(MOST_TAKEN);
    if pointers.is_empty() {
        return Ok(Vec::new());
    }
    let keys: Vec<String> =
        pointers.iter().map(|pointer| pointer.location.as_ref().replacen(folder::URGENT, folder::JOURNAL, 1)).collect();
    let reading = futures::future::try_join_all(keys.iter().map(|key| store::read_if_there(store, key)));
    let (parts, deleted) = futures::join!(reading, store::delete(store, pointers));
    deleted?;
    parts?.iter().flatten().map(|part| wire::decode(part)).collect()
}
