//! `fonds redrive`.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use fonds_shared::messaging::queue::send_all;

use super::Common;
use crate::catalogue::Access;
use crate::say;
use crate::terminal::{counted, print_json};

/// SQS's own redrive would give a message a new time, and an old record could then outrank a
/// newer one. This keeps the time of first sending.
pub async fn run(common: &Common) -> Result<()> {
    // In a data folder nothing is ever set aside: opening it finishes whatever was left.
    let catalogue = common.open(Access::Change).await?;
    let mut moved: BTreeMap<&str, u64> = BTreeMap::new();
    for (stack, (stage, dead_letters)) in
        catalogue.stack().into_iter().flat_map(|stack| stack.dead_letters.iter().map(move |queue| (stack, queue)))
    {
        // No more than were there, in case they fail and come straight back.
        let waiting = dead_letters.length().await?;
        while moved.get(stage.0.name()).copied().unwrap_or(0) < waiting {
            let received =
                dead_letters.receive().await.with_context(|| format!("cannot read the {stage}'s dead letters"))?;
            if received.is_empty() {
                break;
            }
            let messages: Vec<_> = received.iter().map(|letter| letter.message.clone()).collect();
            send_all(stack.queues[stage].as_ref(), &messages)
                .await
                .with_context(|| format!("cannot send to the {stage} queue"))?;
            futures::future::try_join_all(received.iter().map(|letter| dead_letters.delete(&letter.receipt))).await?;
            *moved.entry(stage.0.name()).or_default() += received.len() as u64;
        }
    }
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
