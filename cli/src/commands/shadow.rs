//! `fonds shadow`: brings this catalogue up to date with another, under its own configuration.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use fonds_catalogue::words::counted;

use super::Common;
use super::changes::wrote;
use crate::local::{Access, Location};

/// The arguments of `fonds shadow`.
#[derive(clap::Args)]
pub struct Shadow {
    /// The catalogue to follow: its data folder or stack file
    primary: PathBuf,
}

impl Shadow {
    pub async fn run(self, common: &Common) -> Result<()> {
        let primary = Location::at(&self.primary).open(Access::Read).await?;
        let own = common.location.stack.as_ref().unwrap_or(&common.location.data);
        ensure!(
            own.canonicalize().ok() != self.primary.canonicalize().ok(),
            "a catalogue cannot shadow itself; name a new folder with --data"
        );
        let location = Location { first_config: Some(primary.config_text.clone()), ..common.location.clone() };
        let shadow = location.open(Access::Load).await?;
        let followed = fonds_catalogue::shadow::follow(&shadow, &primary, self.primary.display().to_string()).await?;
        shadow.close().await?;
        let (records, parts) = (counted(followed.restored, "record"), counted(followed.parts as u64, "part"));
        let (primary, wrote) = (self.primary.display(), wrote(followed.documents_written));
        common.print(
            &followed,
            &format!("Up to date with {primary}: copied {records} and {parts} of its journal. {wrote}"),
        )
    }
}
