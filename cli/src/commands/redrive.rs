//! `fonds redrive`: returns dead letters to their queues.

use anyhow::Result;
use fonds_catalogue::words::counted;

use super::Common;
use crate::local::Access;
use crate::say;
use crate::terminal::print_json;

pub async fn run(common: &Common) -> Result<()> {
    // A data folder has no dead letters: opening it finishes whatever was left.
    let catalogue = common.open(Access::Change).await?;
    let moved = catalogue.pipeline.redrive().await?;
    catalogue.close().await?;
    if common.json {
        return print_json(&serde_json::json!({"redriven": moved}));
    }
    for (stage, count) in &moved {
        say!("Returned {} to the {stage}.", counted(*count, "message"));
    }
    if moved.is_empty() {
        say!("There are no dead letters.");
    }
    Ok(())
}
