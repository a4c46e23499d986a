//! Reads and replaces small files on local disk.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result};
use atomic_write_file::AtomicWriteFile;

pub fn read_if_there(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        text => text.map(Some).with_context(|| format!("cannot read {}", path.display())),
    }
}

/// Opens a file that replaces `path` atomically when it is committed. Where the system allows, the file has no name
/// until then, so an interrupted command leaves nothing behind.
pub fn draft_of(path: &Path) -> Result<AtomicWriteFile> {
    AtomicWriteFile::open(path).with_context(|| format!("cannot write {}", path.display()))
}

pub fn write_atomically(path: &Path, text: &str) -> Result<()> {
    let mut draft = draft_of(path)?;
    let written = draft.write_all(text.as_bytes()).and_then(|()| draft.commit());
    written.with_context(|| format!("cannot write {}", path.display()))
}
