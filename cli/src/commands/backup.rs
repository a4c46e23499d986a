//! `fonds backup` and `fonds restore`: write a catalogue to a file, and load it again. `docs/formats.md` describes the
//! file.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use fonds_catalogue::backup::{BackupReader, write};
use fonds_catalogue::words::counted;
use fonds_common::files::draft_of;
use fonds_formats::Config;
use serde_json::json;

use super::changes::wrote;
use super::{Common, input};
use crate::local::{Access, Location};
use crate::terminal::remark;

/// The arguments of `fonds backup`.
#[derive(clap::Args)]
pub struct Backup {
    /// Gzipped if its name ends in .gz; - is standard output
    file: PathBuf,
}

/// The arguments of `fonds restore`.
#[derive(clap::Args)]
pub struct Restore {
    /// A file from `fonds backup`; - is standard input
    file: PathBuf,
}

impl Backup {
    pub async fn run(self, common: &Common) -> Result<()> {
        let catalogue = common.open(Access::Read).await?;
        if self.file == Path::new("-") {
            return Ok(write(&catalogue, std::io::stdout()).await.map(drop)?);
        }
        let mut draft = draft_of(&self.file)?;
        // A backup holds suppressed records too, so only its owner may read it.
        #[cfg(unix)]
        draft.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
        let records = if self.file.extension().is_some_and(|extension| extension == "gz") {
            let mut zipped = flate2::write::GzEncoder::new(&mut draft, flate2::Compression::new(2));
            let records = write(&catalogue, &mut zipped).await?;
            zipped.finish()?;
            records
        } else {
            write(&catalogue, &mut draft).await?
        };
        draft.commit().with_context(|| format!("cannot write {}", self.file.display()))?;
        let line = format!("Wrote {} to {}.", counted(records, "record"), self.file.display());
        common.print(&json!({"records": records, "file": self.file}), &line)
    }
}

impl Restore {
    pub async fn run(self, common: &Common) -> Result<()> {
        let backup = BackupReader::new(input::name_of(&self.file), input::open(&self.file)?)?;
        let location = Location { first_config: Some(backup.config.clone()), ..common.location.clone() };
        let catalogue = location.open(Access::Load).await?;
        if Config::parse(&backup.config).is_ok_and(|config| config.merge != catalogue.config.merge) {
            remark("The backup was made under other merge rules than this catalogue's, so documents may differ.");
        }
        let restored = backup.restore(&catalogue).await?;
        catalogue.close().await?;
        let records = counted(restored.records, "record");
        common.print(&restored, &format!("Restored {records}. {}", wrote(restored.documents_written)))
    }
}
