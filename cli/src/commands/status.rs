//! `fonds status`.

use std::collections::BTreeMap;

use anyhow::Result;
use fonds_rules::record::Status as RecordStatus;
use fonds_shared::index::MissingIndex;
use fonds_shared::rejects::{self, Reject};
use fonds_shared::state::{Census, Load, Row, Rows};
use serde::Serialize;

use super::Common;
use super::rejects_file::describe;
use crate::catalogue::{Access, Catalogue, Stack};
use crate::say;
use crate::terminal::{counted, print_json};

#[derive(Default, Serialize)]
pub struct Status {
    pub finished: bool,
    /// The state is in an earlier format, or on its way from one.
    pub upgrading: bool,
    pub records: u64,
    /// None if the index is missing.
    pub documents: Option<u64>,
    /// By source, then by what the records count as.
    pub sources: BTreeMap<String, BTreeMap<&'static str, u64>>,
    /// Loads whose changes are held, with how many of their parts are in.
    pub open_loads: BTreeMap<String, usize>,
    /// Loads that are running or were interrupted, with what each was loading and keeps hidden.
    pub unfinished_loads: BTreeMap<String, String>,
    /// Messages, by queue.
    pub waiting: BTreeMap<String, u64>,
    pub dead_letters: BTreeMap<String, u64>,
    /// Within the journal's time.
    pub rejected: u64,
    pub latest_rejects: Vec<String>,
    pub generations: Vec<String>,
    pub published: Option<String>,
}

pub async fn census(rows: &Rows) -> Result<BTreeMap<String, Census>> {
    let mut sources = BTreeMap::new();
    let mut scan = rows.scan(&[Census::TABLE], &[]).await?;
    while let Some((source, census)) = scan.next_row().await? {
        sources.insert(source, census);
    }
    Ok(sources)
}

pub async fn record_count(rows: &Rows) -> Result<u64> {
    Ok(census(rows).await?.values().flat_map(|census| census.0).sum())
}

pub async fn status(catalogue: &Catalogue) -> Result<Status> {
    let mut status = Status { unfinished_loads: catalogue.unfinished_loads().await?, ..Status::default() };
    status.upgrading = catalogue.is_upgrading().await?;
    if let Some(stack) = catalogue.stack() {
        (status.waiting, status.dead_letters) =
            futures::try_join!(Stack::lengths(&stack.queues), Stack::lengths(&stack.dead_letters))?;
    }
    if let Some(snapshot) = catalogue.state.snapshot().await? {
        for (source, census) in census(&snapshot.rows).await? {
            status.records += census.0.iter().sum::<u64>();
            status
                .sources
                .insert(source, RecordStatus::ALL.map(RecordStatus::name).into_iter().zip(census.0).collect());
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
    let note = |reject: Reject| {
        if !reject.warning {
            status.rejected += 1;
            status.latest_rejects.push(describe(&reject));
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

pub fn describe_unfinished(load: &str, description: &str) -> String {
    format!(
        "Load {load} has not finished ({description}). If it is no longer running, run it again, or run `fonds abandon {load}`."
    )
}

pub async fn abandon(common: &Common, load: &str) -> Result<()> {
    let catalogue = common.open(Access::Change).await?;
    let abandoned = catalogue.abandon(load).await;
    catalogue.close().await?;
    abandoned?;
    if common.json {
        return print_json(&serde_json::json!({"abandoned": load}));
    }
    say!("Load {load} is abandoned. Any record that it keeps hidden stays so until it is sent again.");
    Ok(())
}

pub async fn run(common: &Common) -> Result<()> {
    let catalogue = common.open(Access::Read).await?;
    let status = status(&catalogue).await?;
    if common.json {
        return print_json(&status);
    }
    let width = status.sources.keys().map(|source| source.chars().count()).max().unwrap_or(0).max(11);
    let statuses = RecordStatus::ALL.map(RecordStatus::name);
    say!("{:width$}{}", "source", statuses.map(|name| format!("{name:>12}")).concat());
    for (source, counts) in &status.sources {
        let source = if source.is_empty() { "(no source)" } else { source };
        say!(
            "{source:width$}{}",
            statuses.map(|name| format!("{:>12}", indicatif::HumanCount(counts[name]).to_string())).concat()
        );
    }
    say!("");
    match status.documents {
        Some(documents) => {
            say!("{} in the state, {} in the index.", counted(status.records, "record"), counted(documents, "document"))
        }
        None => say!("{} in the state. There is no index.", counted(status.records, "record")),
    }
    if status.generations.len() > 1 {
        say!(
            "Writing to the generations {}; readers see {}.",
            status.generations.join(" and "),
            status.published.as_deref().unwrap_or("none")
        );
    }
    for (load, parts) in &status.open_loads {
        say!("Load {load} is in progress, with {} in.", counted(*parts as u64, "part"));
    }
    for (load, description) in &status.unfinished_loads {
        say!("{}", describe_unfinished(load, description));
    }
    if status.upgrading {
        say!("Today's rules for hiding are not yet applied to what an earlier release stored; `fonds tidy` does that.");
    }
    if catalogue.is_behind {
        say!("Another command is writing to this folder, or has left work unfinished.");
    }
    for (counts, what) in [(&status.waiting, "waiting"), (&status.dead_letters, "dead (see `fonds redrive`)")] {
        for (stage, &count) in counts.iter().filter(|(_, count)| **count > 0) {
            say!("At the {stage}: {} {what}.", counted(count, "message"));
        }
    }
    if status.rejected > 0 {
        say!("{} within the journal's time, the last of them:", counted(status.rejected, "reject"));
        for reject in &status.latest_rejects {
            say!("  {reject}");
        }
    }
    say!(
        "{}",
        if status.finished {
            "Finished: nothing is waiting."
        } else {
            "Not finished. If nothing is waiting, `fonds verify` says what differs."
        }
    );
    Ok(())
}
