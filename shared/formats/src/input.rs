//! Opens a file for reading: unpacks gzip within limits, converts text to UTF-8, and lets a reader look at the first
//! bytes before it starts.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use fonds_model::limits::RECORD_BYTES;

use crate::budget::Budget;

const HEAD_BYTES: u64 = 256 << 10;
const BUFFER_BYTES: usize = 64 << 10;

/// A buffered reader over all of an [`Input`].
pub type Buffered<'a> = BufReader<Box<dyn Read + 'a>>;

/// An unpacked file whose first bytes can be inspected without being consumed.
pub struct Input<'a> {
    /// The first bytes, from which the format and the encoding are detected.
    pub head: Vec<u8>,
    rest: Box<dyn Read + 'a>,
    /// Whether the file had a byte-order mark, which overrides any declared encoding.
    marked: bool,
    pub budget: &'a Budget,
}

impl<'a> Input<'a> {
    fn peek(mut rest: Box<dyn Read + 'a>, bytes: u64, budget: &'a Budget) -> io::Result<Self> {
        let mut head = Vec::new();
        rest.by_ref().take(bytes).read_to_end(&mut head)?;
        Ok(Self { head, rest, marked: false, budget })
    }

    fn whole(self) -> impl Read + 'a {
        Cursor::new(self.head).chain(self.rest)
    }

    /// Converts the file from `encoding` to UTF-8, unless a byte-order mark has already decided its encoding.
    pub fn decoded(self, encoding: Option<&'static Encoding>) -> io::Result<Self> {
        if self.marked || encoding.is_none_or(|encoding| encoding == UTF_8) {
            return Ok(self);
        }
        self.transcoded(encoding)
    }

    fn transcoded(self, encoding: Option<&'static Encoding>) -> io::Result<Self> {
        let budget = self.budget;
        let text =
            DecodeReaderBytesBuilder::new().encoding(encoding).utf8_passthru(true).strip_bom(true).build(self.whole());
        // The buffer is needed: asked for under four bytes at the end of a file, the decoder drops part of a character.
        Self::peek(Box::new(BufReader::new(text)), HEAD_BYTES, budget)
    }

    pub fn buffered(self) -> Buffered<'a> {
        BufReader::with_capacity(BUFFER_BYTES, Box::new(self.whole()))
    }
}

/// Opens a file, gzipped or not. Text with a byte-order mark becomes UTF-8, and all other bytes are left as they are.
pub fn open<'a>(file: impl Read + 'a, budget: &'a Budget) -> io::Result<Input<'a>> {
    let file = Input::peek(Box::new(file), 2, budget)?;
    let unpacked: Box<dyn Read> = if file.head == [0x1f, 0x8b] {
        Box::new(budget.unpacked(Gunzip(MultiGzDecoder::new(file.whole()))))
    } else {
        Box::new(file.whole())
    };
    let unpacked = Input::peek(unpacked, 3, budget)?;
    let marked = Encoding::for_bom(&unpacked.head).is_some();
    Ok(Input { marked, ..unpacked.transcoded(None)? })
}

/// A gzip decoder whose errors say what to do.
struct Gunzip<R>(MultiGzDecoder<R>);

impl<R: Read> Read for Gunzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| match error.kind() {
            io::ErrorKind::InvalidInput | io::ErrorKind::UnexpectedEof => {
                io::Error::new(error.kind(), format!("the gzip data is damaged or cut short ({error}); copy it again"))
            }
            _ => error,
        })
    }
}

/// A buffer for one record's bytes. Past `RECORD_BYTES` it keeps only their start, and sets `overflowed`.
#[derive(Default)]
pub struct RecordBuffer {
    pub bytes: Vec<u8>,
    pub overflowed: bool,
}

impl RecordBuffer {
    pub fn extend(&mut self, bytes: &[u8]) {
        let room = RECORD_BYTES - self.bytes.len();
        self.overflowed |= bytes.len() > room;
        self.bytes.extend_from_slice(&bytes[..bytes.len().min(room)]);
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.overflowed = false;
    }

    /// Replaces the contents with the input up to the next byte that `find` locates. Returns that byte without
    /// consuming it, or `None` if the input ended first.
    pub fn read_until(
        &mut self,
        input: &mut impl BufRead,
        find: impl Fn(&[u8]) -> Option<usize>,
    ) -> io::Result<Option<u8>> {
        self.clear();
        loop {
            let buffer = input.fill_buf()?;
            let found = find(buffer);
            let (length, end) = (found.unwrap_or(buffer.len()), found.map(|at| buffer[at]));
            self.extend(&buffer[..length]);
            input.consume(length);
            if end.is_some() || length == 0 {
                return Ok(end);
            }
        }
    }
}

/// Counts lines that end in LF, CRLF or CR, even if a CRLF is split between two calls.
pub struct LineCounter {
    pub line: u64,
    after_return: bool,
}

impl LineCounter {
    pub fn new() -> Self {
        Self { line: 1, after_return: false }
    }

    pub fn pass(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.line += u64::from(byte == b'\r' || (byte == b'\n' && !self.after_return));
            self.after_return = byte == b'\r';
        }
    }
}
