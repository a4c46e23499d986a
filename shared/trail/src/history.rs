//! Looks up one record's events in all the trail files.

use std::sync::Arc;

use anyhow::Result;
use fonds_common::store::Store;
use fonds_model::Micros;
use futures::{StreamExt, TryStreamExt, stream};

use super::reader::RowGroup;
use super::{Occasion, layout, merge};

const GROUPS_AT_ONCE: usize = 16;

async fn events_in(store: Store, group: Arc<RowGroup>, id: Vec<u8>) -> Result<Vec<Arc<Occasion>>> {
    let rows = group.read(&store, Some(&id)).await?;
    Ok(rows.with_same_id(rows.seek(&id)).to_vec())
}

/// A record's events, oldest first. Reads every footer, but only the row groups whose range of ids includes `id`.
pub async fn history(store: &Store, id: &str) -> Result<Vec<Arc<Occasion>>> {
    let id = id.as_bytes();
    let search = |mut groups: Vec<Arc<RowGroup>>| {
        groups.retain(|group| &group.first_id[..] <= id && id <= &group.last_id[..]);
        let searches: Vec<_> = groups.into_iter().map(|group| events_in(store.clone(), group, id.to_vec())).collect();
        stream::iter(searches).buffered(GROUPS_AT_ONCE).try_concat()
    };
    let mut history = layout::with_row_groups(store, Micros::MIN, search).await?;
    merge::sort_and_dedup(&mut history);
    Ok(history)
}
