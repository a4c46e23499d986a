//! Stores how far a harvest has got in a small JSON file, so that the next can resume.

use std::fs;
use std::path::Path;

use anyhow::Context;
use fonds_common::files::{read_if_there, write_atomically};
use serde::{Deserialize, Serialize};

use super::Selection;

/// What a harvest asks for, and where it should go on from.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Checkpoint {
    #[serde(flatten)]
    pub selection: Selection,
    /// When the last finished harvest began.
    pub from: Option<String>,
    /// When the unfinished harvest began.
    pub began: Option<String>,
    /// The resumption token for the unfinished harvest's next page.
    pub token: Option<String>,
}

impl Checkpoint {
    pub fn load(path: &Path) -> anyhow::Result<Option<Self>> {
        let failure =
            || format!("cannot read the checkpoint {}; delete it to harvest everything again", path.display());
        let text = read_if_there(path).with_context(failure)?;
        text.map_or(Ok(None), |text| serde_json::from_str(&text)).with_context(failure)
    }

    /// Replaces the file in one step, so that a crash leaves the old checkpoint or the new.
    pub fn store(&self, path: &Path) -> anyhow::Result<()> {
        let write = || {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            write_atomically(path, &serde_json::to_string_pretty(self)?)
        };
        write().with_context(|| {
            format!("cannot write the checkpoint {}; check that its folder is writable", path.display())
        })
    }
}
