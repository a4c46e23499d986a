//! Splits JSON arrays, wrapped lists and indented JSON into one-line records, without parsing them.

use std::io::BufRead;

use anyhow::{bail, ensure};

use super::wrapper;
use crate::input::{Input, RecordBuffer};
use crate::{Context, Emit};

pub fn read(input: Input, context: Context, emit: Emit) -> anyhow::Result<()> {
    let emit = &mut |line, record: &RecordBuffer| emit(super::item(line, record, context));
    let mut splitter = Splitter { line: 1, has_wrappers: wrapper::starts(&input.head), ..Splitter::default() };
    let mut input = input.buffered();
    while let buffer @ [_, ..] = input.fill_buf()? {
        let length = buffer.len();
        splitter.feed(buffer, emit)?;
        input.consume(length);
    }
    splitter.finish(emit)
}

/// Receives the number of a record's first line, and its text.
type EmitText<'a> = &'a mut dyn FnMut(u64, &RecordBuffer) -> anyhow::Result<()>;

/// Follows brackets and strings to find where each record ends, and drops the blanks between tokens.
#[derive(Default)]
struct Splitter {
    record: RecordBuffer,
    line: u64,
    first_line: u64,
    /// Brackets open within the record.
    depth: u64,
    in_array: bool,
    in_string: bool,
    previous: u8,
    /// Whether the file starts with an object that wraps its records. More pages like it may follow.
    has_wrappers: bool,
    /// While a wrapper's list is read, the wrapper's own text so far.
    wrapper: Option<RecordBuffer>,
    /// Whether `record` is a wrapper whose list has been taken out.
    is_unwrapped: bool,
}

impl Splitter {
    fn feed(&mut self, mut bytes: &[u8], emit: EmitText) -> anyhow::Result<()> {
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
                self.outside_string(*byte, emit)?;
            }
            self.previous = if escaped { b'"' } else { *byte };
            bytes = rest;
        }
        Ok(())
    }

    fn outside_string(&mut self, byte: u8, emit: EmitText) -> anyhow::Result<()> {
        match (byte, self.depth) {
            (b'\n', _) => self.line += u64::from(self.previous != b'\r'),
            (b'\r', _) => self.line += 1,
            (b' ' | b'\t' | 0x1a, _) => {}
            (b',', 0) => self.flush(emit)?,
            (b'[', 0) if !self.in_array => self.in_array = true,
            (b']', 0) if self.in_array => {
                self.in_array = false;
                self.flush(emit)?;
                if let Some(wrapper) = self.wrapper.take() {
                    (self.record, self.depth, self.is_unwrapped) = (wrapper, 1, true);
                    self.record.extend(b"[]");
                }
            }
            (b'[', 1) if self.has_wrappers && !self.in_array && wrapper::is_at_list(&self.record.bytes) => {
                self.wrapper = Some(std::mem::take(&mut self.record));
                (self.depth, self.in_array, self.is_unwrapped) = (0, true, false);
            }
            (b']' | b'}', 0) => bail!("line {}: a bracket closes that was not opened; mend the JSON there", self.line),
            (b']' | b'}', _) => {
                self.push(byte);
                self.depth -= 1;
                if self.depth == 0 {
                    self.flush(emit)?;
                }
            }
            (b'[' | b'{', depth) => {
                if depth == 0 {
                    self.flush(emit)?;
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
            // Keep one blank between words, or the mistake `1 2` would become the number 12.
            Some(last) if self.previous.is_ascii_whitespace() && is_word(last) && is_word(&byte) => {
                self.record.extend(b" ");
            }
            Some(_) => {}
        }
        self.record.extend(&[byte]);
    }

    fn flush(&mut self, emit: EmitText) -> anyhow::Result<()> {
        if std::mem::take(&mut self.is_unwrapped) {
            ensure!(
                wrapper::starts(&self.record.bytes),
                "line {}: the object that ends here was read as a list of records, but has an id or a title of its \
                 own, or is not valid JSON; check what was loaded, and unwrap it with jq",
                self.line
            );
            // It is then rejected, with the way to unwrap that list.
            if wrapper::has_another_list(&self.record.bytes) {
                emit(self.line, &self.record)?;
            }
        } else if !self.record.bytes.is_empty() {
            emit(self.first_line, &self.record)?;
        }
        self.record.clear();
        Ok(())
    }

    fn finish(mut self, emit: EmitText) -> anyhow::Result<()> {
        let line = if self.record.bytes.is_empty() { self.line } else { self.first_line };
        ensure!(
            !self.in_array && !self.in_string && self.depth == 0,
            "line {line}: the JSON from here on is never closed; the file is cut short, or lacks a bracket"
        );
        self.flush(emit)
    }
}
