//! `fonds reindex`: builds a new generation of the index, goes back to the one before, or deletes the spare ones.

use anyhow::{Result, ensure};
use fonds_catalogue::reindex::{finish, rebuild, roll_back};
use fonds_catalogue::words::counted;
use serde_json::json;

use super::Common;
use crate::local::{Access, catch_up_and_report};

/// The arguments of `fonds reindex`.
#[derive(clap::Args)]
#[group(multiple = false)]
pub struct Reindex {
    /// Compare every document before switching, not only their number and a sample
    #[arg(long)]
    verify_all: bool,
    /// Point readers at the generation before, which is still being written
    #[arg(long)]
    rollback: bool,
    /// Stop writing the generations that readers do not see, and delete them
    #[arg(long)]
    finish: bool,
}

impl Reindex {
    pub async fn run(self, common: &Common) -> Result<()> {
        let catalogue = common.open(Access::Rebuild).await?;
        ensure!(
            !catalogue.pipeline.is_moving() || !(self.rollback || self.finish),
            "this folder feeds another index; leave out --index, or move to that one with `fonds reindex` alone"
        );
        let upgrading = catalogue.is_upgrading().await?;
        let (mut written, mut checked) = (0, 0);
        let message = if self.rollback {
            let earlier;
            (earlier, checked) = roll_back(&catalogue).await?;
            format!("Readers see generation {earlier} again. `fonds reindex --finish` deletes the newer one.")
        } else if self.finish {
            format!("Deleted {}.", counted(finish(&catalogue).await? as u64, "generation"))
        } else {
            let rebuilt = rebuild(&catalogue, self.verify_all).await?;
            (written, checked) = (rebuilt.written, rebuilt.checked);
            let way_back = if rebuilt.kept_the_last {
                " The one before is still written: `fonds reindex --rollback` returns to it, and `fonds reindex --finish` deletes it."
            } else {
                ""
            };
            let (documents, generation) = (counted(written, "document"), rebuilt.generation);
            format!("Wrote {documents} and compared {checked}. Readers now see generation {generation}.{way_back}")
        };
        catch_up_and_report(&catalogue, upgrading).await?;
        let (generations, published) =
            (catalogue.snapshot().await?.meta.generations, catalogue.index.published().await?);
        catalogue.close().await?;
        let result = json!({"published": published, "generations": generations, "documents_written": written, "checked": checked});
        common.print(&result, &message)
    }
}
