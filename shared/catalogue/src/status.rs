//! Counts what a catalogue holds, and says whether anything is still on its way to the index.

use std::collections::BTreeMap;

use fonds_common::rejects::{self, Reject};
use fonds_index::{MissingIndex, Schema};
use fonds_model::Status as RecordStatus;
use fonds_state::Load;
use serde::Serialize;

use crate::Catalogue;
use crate::error::Result;

/// What a catalogue holds, and what is waiting.
#[derive(Default, Serialize)]
pub struct Status {
    /// Nothing is on its way to the index, and the index has as many documents as the state has records.
    pub finished: bool,
    /// The state is in an earlier stored format, or its upgrade from one is unfinished.
    pub upgrading: bool,
    pub records: u64,
    /// How many documents the index has; `None` if there is no index.
    pub documents: Option<u64>,
    /// Counts of records by source, then by the status that they count as.
    pub sources: BTreeMap<String, BTreeMap<&'static str, u64>>,
    /// The loads whose changes the matcher is holding back, each with how many of its parts have arrived.
    pub open_loads: BTreeMap<String, usize>,
    /// Loads that are running or were interrupted, with what each was loading and keeps hidden.
    pub unfinished_loads: BTreeMap<String, String>,
    /// How many messages wait in each queue.
    pub waiting: BTreeMap<String, u64>,
    pub dead_letters: BTreeMap<String, u64>,
    /// How many rejects are stored. They are kept for as long as the journal.
    pub rejected: u64,
    pub latest_rejects: Vec<String>,
    /// The generations of the index that are being written, oldest first.
    pub generations: Vec<String>,
    /// The generation that readers see.
    pub published: Option<String>,
    /// That generation lacks search fields or facets that a new one would have.
    pub reindex_brings_fields: bool,
}

pub async fn status(catalogue: &Catalogue) -> Result<Status> {
    let mut status = Status { unfinished_loads: catalogue.unfinished_loads().await?, ..Status::default() };
    status.upgrading = catalogue.is_upgrading().await?;
    [status.waiting, status.dead_letters] = catalogue.pipeline.queue_lengths().await?;
    if let Some(snapshot) = catalogue.state.snapshot().await? {
        for (source, counts) in snapshot.rows.counts_by_source().await? {
            status.records += counts.0.iter().sum::<u64>();
            status
                .sources
                .insert(source, RecordStatus::ALL.map(RecordStatus::name).into_iter().zip(counts.0).collect());
        }
        for name in &snapshot.meta.open_loads {
            status.open_loads.insert(name.clone(), snapshot.rows.row::<Load>(name).await?.parts.len());
        }
        status.generations = snapshot.meta.generations.iter().map(ToString::to_string).collect();
    }
    status.documents = match catalogue.index.count(None).await {
        Err(error) if error.is::<MissingIndex>() => None,
        count => Some(count?),
    };
    status.published = catalogue.index.published().await?.map(|generation| generation.0);
    if status.documents.is_some() {
        status.reindex_brings_fields = catalogue.index.schema().await? != Schema::new(&catalogue.config.search);
    }
    let note = |reject: Reject| {
        if !reject.warning {
            status.rejected += 1;
            status.latest_rejects.push(reject.to_string());
            status.latest_rejects.drain(..status.latest_rejects.len().saturating_sub(5));
        }
        Ok(())
    };
    rejects::each(&catalogue.services.store, None, note).await?;
    let queued =
        status.waiting.iter().chain(&status.dead_letters).any(|(queue, &count)| count > 0 && queue != "housekeeper");
    let is_loading = catalogue.is_behind || !status.open_loads.is_empty() || !status.unfinished_loads.is_empty();
    status.finished = !queued && !status.upgrading && !is_loading && status.documents.unwrap_or(0) == status.records;
    Ok(status)
}
