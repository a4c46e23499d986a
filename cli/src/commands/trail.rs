//! `fonds trail`: prints what each stage did with one record, and when.

use anyhow::{Result, ensure};
use fonds_model::time;

use super::Common;
use crate::local::Access;
use crate::say;
use crate::terminal::print_json;
use crate::wording::{moment, timed};

/// The arguments of `fonds trail`.
#[derive(clap::Args)]
pub struct Trail {
    /// A record's id
    id: String,
}

impl Trail {
    pub async fn run(self, common: &Common) -> Result<()> {
        let history = fonds_trail::history(&common.open(Access::Read).await?.services.store, &self.id).await?;
        ensure!(
            !history.is_empty(),
            "no trail has the id {:?}: it was never read, or its events have expired; `fonds search WORDS` finds ids",
            self.id
        );
        for (event, after) in timed(&history) {
            let load = Some(&*event.load).filter(|load| !load.is_empty());
            let commit = Some(event.commit).filter(|&commit| commit > 0);
            let source = Some(&*event.source).filter(|source| !source.is_empty());
            if common.json {
                print_json(&serde_json::json!({
                    "id": self.id, "time": time::format(event.time), "step": event.step,
                    "load": load, "commit": commit, "source": source,
                }))?;
                continue;
            }
            let details = [
                load.map(|load| format!("load {load}")),
                commit.map(|commit| format!("commit {commit}")),
                source.map(|source| format!("source {source}")),
            ];
            let details = details.into_iter().flatten().collect::<Vec<_>>().join(", ");
            say!("{}  {:9} {:>10}  {details}", moment(event.time), event.step.name(), after.unwrap_or_default());
        }
        Ok(())
    }
}
