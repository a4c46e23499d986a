//! Reads a tar archive as a stream. The library takes one that is cut short for a whole one, so that is checked here.

use std::cell::Cell;
use std::io::{self, Read};

use anyhow::{Context, Result, ensure};
use tar::{Archive, EntryType, Header};

use super::allowance::Allowance;
use super::{NO_FILES, Visit, is_skipped};
use crate::input::Input;

const BLOCK_BYTES: usize = 512;
/// The most that may stand between two members: a long name, extended attributes and padding.
const HEADER_BYTES: u64 = 4 << 20;
const DAMAGED: &str = "the tar archive is damaged or cut short; copy it again";

/// Whether a file starts with a tar header. The oldest form has no mark, and is known only by its checksum.
pub fn starts(head: &[u8]) -> bool {
    let Some(block) = head.get(..BLOCK_BYTES).filter(|block| block.contains(&0)) else { return false };
    let header = Header::from_byte_slice(block);
    let mut summed = header.clone();
    summed.set_cksum();
    header.as_ustar().is_some() || header.as_gnu().is_some() || header.cksum().ok() == summed.cksum().ok()
}

/// Visits each member, in the order in which they are stored.
pub fn read(input: Input, visit: Visit) -> Result<()> {
    let (budget, left) = (input.budget, Cell::new(HEADER_BYTES));
    let mut archive = Archive::new(Allowance { inner: input.buffered(), left: &left });
    // Reading on past the end mark finds archives that were joined, and reaches gzip's checksum.
    archive.set_ignore_zeros(true);
    let mut has_files = false;
    for entry in archive.entries()? {
        let entry = entry
            .map_err(|error| anyhow::anyhow!("{DAMAGED} ({:.200})", error.to_string().escape_debug().to_string()))?;
        left.set(u64::MAX);
        budget.add_entries(1)?;
        let (path, kind) = (String::from_utf8_lossy(&entry.path_bytes()).into_owned(), entry.header().entry_type());
        let size = entry.size();
        // A sparse file's holes are not stored, so it grows as a compressed one does.
        let inner: Box<dyn Read> =
            if kind.is_gnu_sparse() { Box::new(budget.unpacked(entry)) } else { Box::new(entry) };
        let mut content = Content { inner, left: size, failure: None };
        if matches!(kind, EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse) && !is_skipped(&path) {
            has_files = true;
            visit(&path, Ok(&mut content))?;
        }
        io::copy(&mut content, &mut io::sink()).with_context(|| format!("the archive stops in {path:.200}"))?;
        left.set(HEADER_BYTES);
    }
    // A member's padding is less than a block, so any more than that was the end mark.
    ensure!(HEADER_BYTES - left.get() >= BLOCK_BYTES as u64, "{DAMAGED} (it has no end mark)");
    ensure!(has_files, NO_FILES);
    Ok(())
}

/// A member's content. It fails if it ends early, and goes on failing, so that the archive fails with it.
struct Content<R> {
    inner: R,
    left: u64,
    failure: Option<String>,
}

impl<R: Read> Read for Content<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let failure =
            match self.failure.take().map_or_else(|| self.inner.read(buffer), |cause| Err(io::Error::other(cause))) {
                Ok(0) if self.left > 0 && !buffer.is_empty() => io::Error::other(DAMAGED),
                Ok(read) => {
                    self.left = self.left.saturating_sub(read as u64);
                    return Ok(read);
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => return Err(error),
                Err(error) => error,
            };
        self.failure = Some(failure.to_string());
        Err(failure)
    }
}
