//! The data folder: the embedded state and index, and what it remembers between commands.

use std::fs::{self, File, TryLockError};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use fonds_common::files::read_if_there;
use fonds_model::Generation;

use crate::terminal::remark;

/// Stands for the embedded index where an address is expected.
pub const EMBEDDED: &str = "embedded";

/// A data folder, which knows where each of its files is.
#[derive(Clone)]
pub struct Folder(pub PathBuf);

impl Folder {
    pub fn store(&self) -> PathBuf {
        self.0.join("store")
    }

    pub fn index(&self) -> PathBuf {
        self.0.join("index")
    }

    pub fn config(&self) -> PathBuf {
        self.0.join("config.toml")
    }

    /// A file that exists while a command writes, so that the next command can tell if that one did not finish.
    pub fn unfinished(&self) -> PathBuf {
        self.0.join("unfinished")
    }

    /// The file that has the address of the index that this folder feeds.
    pub fn index_address(&self) -> PathBuf {
        self.0.join("index-address")
    }

    pub fn create(&self) -> Result<()> {
        fs::create_dir_all(self.store()).with_context(|| format!("cannot make the data folder {}", self.0.display()))
    }

    /// The address of the index that has been written to, if any has.
    pub fn written_index(&self) -> Result<Option<String>> {
        let written = self.store().join(fonds_common::store::folder::INDICES).try_exists()?;
        Ok(read_if_there(&self.index_address())?.filter(|_| written))
    }

    /// Deletes every embedded generation but these. One that is no longer written would keep deleted content.
    pub fn remove_indices_except(&self, kept: &[Generation]) -> Result<()> {
        if !self.index().is_dir() {
            return Ok(());
        }
        if kept.is_empty() {
            return Ok(fs::remove_dir_all(self.index())?);
        }
        for entry in fs::read_dir(self.index())? {
            let entry = entry?;
            if entry.file_type()?.is_dir() && !kept.iter().any(|generation| entry.file_name() == *generation.0) {
                fs::remove_dir_all(entry.path())?;
            }
        }
        Ok(())
    }

    /// Takes the lock that makes this the only command that writes. Returns `None` if another command has it and `wait`
    /// is false.
    pub fn lock(&self, wait: bool) -> Result<Option<File>> {
        let path = self.0.join("lock");
        let file = File::create(&path).with_context(|| format!("cannot write {}", path.display()))?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) if !wait => return Ok(None),
            Err(TryLockError::WouldBlock) => {
                remark(&format!("Waiting for another fonds command that is writing to {}.", self.0.display()));
                file.lock()?;
            }
            Err(TryLockError::Error(error)) => bail!("cannot lock {}: {error}", path.display()),
        }
        Ok(Some(file))
    }
}
