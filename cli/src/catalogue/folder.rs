//! The data folder: the embedded state and index, and what it remembers between commands.

use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use atomic_write_file::AtomicWriteFile;
use fonds_shared::index::Generation;

use crate::terminal::remark;

/// Stands for the embedded index where an address is expected.
pub const EMBEDDED: &str = "embedded";

#[derive(Clone)]
pub struct Folder(pub PathBuf);

pub fn read_if_there(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        text => text.map(Some).with_context(|| format!("cannot read {}", path.display())),
    }
}

/// A file that replaces `path`, whole, when it is committed. Until then it has no name where the system
/// allows that, so an interrupted command leaves no copy of it.
pub fn draft_of(path: &Path) -> Result<AtomicWriteFile> {
    AtomicWriteFile::open(path).with_context(|| format!("cannot write {}", path.display()))
}

pub fn write_atomically(path: &Path, text: &str) -> Result<()> {
    let mut draft = draft_of(path)?;
    let written = draft.write_all(text.as_bytes()).and_then(|()| draft.commit());
    written.with_context(|| format!("cannot write {}", path.display()))
}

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

    /// There while a command writes, so the next can tell that it did not finish.
    pub fn unfinished(&self) -> PathBuf {
        self.0.join("unfinished")
    }

    pub fn index_address(&self) -> PathBuf {
        self.0.join("index-address")
    }

    pub fn create(&self) -> Result<()> {
        fs::create_dir_all(self.store()).with_context(|| format!("cannot make the data folder {}", self.0.display()))
    }

    /// The index that has been written to, if any has.
    pub fn fed_index(&self) -> Result<Option<String>> {
        let written = self.store().join(fonds_shared::store::folder::INDICES).try_exists()?;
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

    /// Makes this the only command that writes. Returns None if another is and `wait` is false.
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
