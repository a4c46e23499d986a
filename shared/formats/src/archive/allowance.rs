//! Bounds an archive's names and directory, which the libraries hold in memory whatever their size.

use std::cell::Cell;
use std::io::{self, Read, Seek, SeekFrom};

/// A reader that fails once it has given as many bytes as `left` allows.
pub struct Allowance<'a, R> {
    pub inner: R,
    pub left: &'a Cell<u64>,
}

impl<R: Read> Read for Allowance<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.left.get() == 0 {
            return Err(io::Error::other("its list of names is too long"));
        }
        self.inner.read(buffer).inspect(|&read| self.left.update(|left| left.saturating_sub(read as u64)))
    }
}

impl<R: Seek> Seek for Allowance<'_, R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.inner.seek(to)
    }

    fn stream_position(&mut self) -> io::Result<u64> {
        self.inner.stream_position()
    }
}
