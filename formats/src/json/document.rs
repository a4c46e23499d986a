//! JSON arrays and indented JSON, cut into one-line records without being parsed.

use std::io::BufRead;

use anyhow::{bail, ensure};
use fonds_rules::limits::RECORD_BYTES;

use crate::input::Bounded;
use crate::{Context, Emit};

pub fn read(mut input: impl BufRead, context: Context, emit: Emit) -> anyhow::Result<()> {
    let mut cutter = Cutter {
        record: Bounded::new(RECORD_BYTES),
        context,
        emit,
        line: 1,
        first_line: 1,
        depth: 0,
        in_array: false,
        in_string: false,
        previous: b' ',
    };
    loop {
        let buffer = input.fill_buf()?;
        if buffer.is_empty() {
            return cutter.finish();
        }
        let length = buffer.len();
        cutter.feed(buffer)?;
        input.consume(length);
    }
}

struct Cutter<'a> {
    record: Bounded,
    context: Context<'a>,
    emit: Emit<'a>,
    line: u64,
    first_line: u64,
    /// Brackets open within the record.
    depth: u64,
    in_array: bool,
    in_string: bool,
    previous: u8,
}

impl Cutter<'_> {
    fn feed(&mut self, mut bytes: &[u8]) -> anyhow::Result<()> {
        while let [byte, rest @ ..] = bytes {
            let escaped = self.in_string && self.previous == b'\\';
            if self.in_string && !escaped && !b"\"\\\n\r".contains(byte) {
                let plain = bytes.iter().position(|byte| matches!(byte, b'"' | b'\\' | b'\n' | b'\r'));
                let (plain, rest) = bytes.split_at(plain.unwrap_or(bytes.len()));
                self.record.extend(plain);
                bytes = rest;
                continue;
            }
            if self.in_string {
                let line = self.line;
                ensure!(!b"\n\r".contains(byte), "line {line}: a quotation mark is not closed; mend the JSON there");
                self.record.extend(&[*byte]);
                self.in_string = escaped || *byte != b'"';
            } else {
                self.outside_string(*byte)?;
            }
            self.previous = if escaped { b'"' } else { *byte };
            bytes = rest;
        }
        Ok(())
    }

    fn outside_string(&mut self, byte: u8) -> anyhow::Result<()> {
        match (byte, self.depth) {
            (b'\n', _) => self.line += u64::from(self.previous != b'\r'),
            (b'\r', _) => self.line += 1,
            (b' ' | b'\t' | 0x1a, _) => {}
            (b',', 0) => self.flush()?,
            (b'[', 0) if !self.in_array => self.in_array = true,
            (b']', 0) if self.in_array => {
                self.in_array = false;
                self.flush()?;
            }
            (b']' | b'}', 0) => bail!("line {}: a bracket closes that was not opened; mend the JSON there", self.line),
            (b']' | b'}', _) => {
                self.push(byte);
                self.depth -= 1;
                if self.depth == 0 {
                    self.flush()?;
                }
            }
            (b'[' | b'{', depth) => {
                if depth == 0 {
                    self.flush()?;
                }
                self.push(byte);
                self.depth += 1;
            }
            _ => {
                self.in_string = byte == b'"';
                self.push(byte);
            }
        }
        Ok(())
    }

    fn push(&mut self, byte: u8) {
        let is_word = |byte: &u8| !b"{}[],:\"".contains(byte);
        match self.record.bytes.last() {
            None => self.first_line = self.line,
            // Or the mistake `1 2` would become the number 12.
            Some(last) if self.previous.is_ascii_whitespace() && is_word(last) && is_word(&byte) => {
                self.record.extend(b" ");
            }
            Some(_) => {}
        }
        self.record.extend(&[byte]);
    }

    fn flush(&mut self) -> anyhow::Result<()> {
        if !self.record.bytes.is_empty() {
            (self.emit)(super::item(self.first_line, &self.record, self.context))?;
            self.record.clear();
        }
        Ok(())
    }

    fn finish(mut self) -> anyhow::Result<()> {
        let line = if self.record.bytes.is_empty() { self.line } else { self.first_line };
        ensure!(
            !self.in_array && !self.in_string && self.depth == 0,
            "line {line}: the JSON from here on is never closed; the file is cut short, or lacks a bracket"
        );
        self.flush()
    }
}
