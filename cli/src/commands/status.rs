//! `fonds status`, which counts records and says what is waiting, and `fonds abandon`, which gives up an interrupted
//! load.

use anyhow::Result;
use fonds_catalogue::status::status;
use fonds_catalogue::words::counted;
use fonds_model::Status as RecordStatus;

use super::{Common, closing_if_refused};
use crate::local::Access;
use crate::say;
use crate::terminal::print_json;

pub fn describe_unfinished(load: &str, description: &str) -> String {
    format!(
        "Load {load} has not finished ({description}). If it is no longer running, run it again, or run `fonds abandon {load}`."
    )
}

pub async fn abandon(common: &Common, load: &str) -> Result<()> {
    let catalogue = common.open(Access::Change).await?;
    closing_if_refused(&catalogue, catalogue.abandon(load).await).await?;
    catalogue.close().await?;
    let line = format!("Load {load} is abandoned. Any record that it keeps hidden stays so until it is sent again.");
    common.print(&serde_json::json!({"abandoned": load}), &line)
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
        let published = status.published.as_deref().unwrap_or("none");
        say!("Writing to the generations {}; readers see {published}.", status.generations.join(" and "));
    }
    for (load, parts) in &status.open_loads {
        say!("Load {load} is in progress, with {} in.", counted(*parts as u64, "part"));
    }
    for (load, description) in &status.unfinished_loads {
        say!("{}", describe_unfinished(load, description));
    }
    if status.upgrading {
        say!("This release's rules for hiding are not yet applied to what an earlier one stored; run `fonds tidy`.");
    }
    if status.reindex_brings_fields {
        say!(
            "The index was made with other search fields than it would have now; `fonds reindex` brings the new fields."
        );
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
        say!("{} lately. The latest:", counted(status.rejected, "reject"));
        for reject in &status.latest_rejects {
            say!("  {reject}");
        }
    }
    let unfinished = "Not finished. If nothing is waiting, `fonds verify` says what differs.";
    say!("{}", if status.finished { "Finished: nothing is waiting." } else { unfinished });
    Ok(())
}
