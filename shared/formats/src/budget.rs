//! Limits how much one input may grow as it is read. All the members of an archive share one budget.

use std::cell::Cell;
use std::io::{self, Read};

const UNPACKED_BYTES: u64 = 256 << 30;
/// The most that a file may grow when unpacked. Catalogues compress 5 to 50 times, and gzip's best, on one repeated
/// byte, is about 1,000.
const UNPACKED_RATIO: u64 = 400;
const RATIO_APPLIES_FROM: u64 = 64 << 20;
const ENTRIES: u64 = 200_000;

/// What has been read of one input, and what has been made of it.
#[derive(Default)]
pub struct Budget {
    /// How much of the input has been read, before any unpacking.
    pub file_bytes: Cell<u64>,
    /// How much text the entities that its XML declares have added.
    pub entity_bytes: Cell<u64>,
    unpacked_bytes: Cell<u64>,
    entries: Cell<u64>,
}

impl Budget {
    /// Wraps the input itself, to count its bytes.
    pub fn packed(&self, inner: impl Read) -> impl Read {
        Counted { inner, count: &self.file_bytes, budget: self }
    }

    /// Wraps a decompressor, which then fails once the input has grown too much.
    pub fn unpacked(&self, inner: impl Read) -> impl Read {
        Counted { inner, count: &self.unpacked_bytes, budget: self }
    }

    /// Counts entries of an archive, whether they are read or skipped.
    pub fn add_entries(&self, count: u64) -> io::Result<()> {
        self.entries.update(|entries| entries + count);
        self.check()
    }

    /// Fails if the input has passed a limit.
    pub fn check(&self) -> io::Result<()> {
        let unpacked = self.unpacked_bytes.get();
        let excess = if unpacked > UNPACKED_BYTES {
            format!("{} GiB; split it", UNPACKED_BYTES >> 30)
        } else if unpacked > RATIO_APPLIES_FROM.max(self.file_bytes.get() * UNPACKED_RATIO) {
            format!("{UNPACKED_RATIO} times its size; if it really is a catalogue, unpack it first")
        } else if self.entries.get() > ENTRIES {
            format!("{ENTRIES} files and folders; split it, or unpack it first")
        } else {
            return Ok(());
        };
        Err(io::Error::new(io::ErrorKind::InvalidData, format!("the file unpacks to more than {excess}")))
    }
}

/// A reader that adds the bytes that pass through it to one of a budget's counts.
struct Counted<'a, R> {
    inner: R,
    count: &'a Cell<u64>,
    budget: &'a Budget,
}

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.inner.read(buffer)?;
        self.count.update(|count| count + read as u64);
        self.budget.check().map(|()| read)
    }
}
