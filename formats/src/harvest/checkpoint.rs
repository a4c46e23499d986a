//! How far a harvest has got, as a small JSON file.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use anyhow::Context;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::Selection;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Checkpoint {
    #[serde(flatten)]
    pub selection: Selection,
    /// When the last finished harvest began.
    pub from: Option<String>,
    /// When the unfinished harvest began, and its next page.
    pub began: Option<String>,
    pub token: Option<String>,
}

impl Checkpoint {
    pub fn load(path: &Path) -> anyhow::Result<Option<Self>> {
        let failure =
            || format!("cannot read the checkpoint {}; delete it to harvest everything again", path.display());
        match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            bytes => serde_json::from_slice(&bytes.with_context(failure)?).with_context(failure),
        }
    }

    /// Replaces the file in one step, so that a crash leaves the old checkpoint or the new.
    pub fn store(&self, path: &Path) -> anyhow::Result<()> {
        let write = || -> io::Result<()> {
            let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
            fs::create_dir_all(folder)?;
            let file = NamedTempFile::new_in(folder)?;
            serde_json::to_writer_pretty(&file, self)?;
            file.as_file().sync_all()?;
            file.persist(path)?;
            Ok(())
        };
        write().with_context(|| {
            format!("cannot write the checkpoint {}; check that its folder is writable", path.display())
        })
    }
}
