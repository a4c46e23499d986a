//! The rows of a CSV or TSV file, each in bounded memory.

use std::io::{self, BufRead, Chain};

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};
use fonds_model::native::Fault;

use crate::input::{LineCounter, RecordBuffer};

/// The most cells in a row, which is as many as a spreadsheet can have.
const COLUMNS: usize = 16_384;

/// One row of a table, and the line on which it starts.
pub struct Row {
    pub line: u64,
    /// Trimmed, with every line end as LF.
    pub cells: Vec<String>,
    /// Why the cells cannot be trusted.
    pub fault: Option<Fault>,
    pub end: End,
}

/// What ends a row.
#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Line,
    /// The file ends, with no line end.
    File,
    /// The file ends inside a quotation.
    Quotation,
}

/// Reads a table one row at a time.
pub struct Rows<R> {
    /// The file, and then one more line end. Only an open quotation can keep a row going past that.
    input: Chain<R, &'static [u8]>,
    parser: Reader,
    lines: LineCounter,
    /// The row's cells end to end, and where each ends.
    bytes: RecordBuffer,
    ends: Vec<usize>,
}

impl<R: BufRead> Rows<R> {
    pub fn new(input: R, separator: u8) -> Self {
        let parser = ReaderBuilder::new().delimiter(separator).build();
        let input = io::Read::chain(input, &b"\n"[..]);
        Self { input, parser, lines: LineCounter::new(), bytes: RecordBuffer::default(), ends: Vec::new() }
    }

    /// The next row that is not empty.
    pub fn next_row(&mut self) -> io::Result<Option<Row>> {
        while let Some(row) = self.any_row()? {
            if row.fault.is_some() || row.cells.iter().any(|cell| !matches!(cell.as_str(), "" | "\u{1a}")) {
                return Ok(Some(row));
            }
        }
        Ok(None)
    }

    fn any_row(&mut self) -> io::Result<Option<Row>> {
        self.bytes.clear();
        self.ends.clear();
        let mut output = [0; 1024];
        let (mut first_line, mut quotes, mut spans_lines) = (None, 0, false);
        loop {
            let input = self.input.fill_buf()?;
            let (result, read, written) = self.parser.read_field(input, &mut output);
            let is_past_end = input.is_empty();
            let blank = input[..read].iter().take_while(|byte| b"\r\n".contains(byte)).count();
            self.lines.pass(&input[..blank]);
            if blank < read {
                first_line.get_or_insert(self.lines.line);
            }
            self.lines.pass(&input[blank..read]);
            quotes += input[..read].iter().filter(|&&byte| byte == b'"').count();
            spans_lines |= output[..written].iter().any(|byte| b"\r\n".contains(byte));
            self.input.consume(read);
            self.bytes.extend(&output[..written]);
            match result {
                ReadFieldResult::End => return Ok(None),
                ReadFieldResult::InputEmpty | ReadFieldResult::OutputFull => {}
                ReadFieldResult::Field { record_end } => {
                    if self.ends.len() < COLUMNS {
                        self.ends.push(self.bytes.bytes.len());
                    } else {
                        self.bytes.overflowed = true;
                    }
                    if record_end {
                        // The library lets a stray quotation mark swallow the rows after it.
                        let is_unclosed = spans_lines && quotes % 2 == 1;
                        let end = match self.input.get_ref() {
                            _ if is_past_end => End::Quotation,
                            (_, []) => End::File,
                            _ => End::Line,
                        };
                        return Ok(Some(self.row(first_line.unwrap_or(self.lines.line), is_unclosed, end)));
                    }
                }
            }
        }
    }

    fn row(&self, line: u64, is_unclosed: bool, end: End) -> Row {
        let starts = [0].into_iter().chain(self.ends.iter().copied());
        let raw_cells = starts.zip(&self.ends).map(|(start, &end)| &self.bytes.bytes[start..end]);
        let fault = if end == End::Quotation {
            let cause = "a quotation mark is not closed before the file ends";
            Some(Fault::new(format!(
                "{cause}; if the file is cut short, copy it again, or else close or double the mark"
            )))
        } else if is_unclosed {
            let cause = "a quotation mark is not closed, so the rows from here to line";
            Some(Fault::new(format!("{cause} {} were read as one; close or double it", self.lines.line)))
        } else if self.bytes.overflowed {
            Some(Fault::too_large())
        } else {
            let cause = "not valid UTF-8; save the file as CSV UTF-8, or set encoding = \"windows-1252\" under [csv]";
            raw_cells.clone().any(|cell| str::from_utf8(cell).is_err()).then(|| Fault::new(cause))
        };
        let cell = |bytes| match String::from_utf8_lossy(bytes).trim() {
            text if text.contains('\r') => text.replace("\r\n", "\n").replace('\r', "\n"),
            text => text.to_owned(),
        };
        Row { line, cells: raw_cells.map(cell).collect(), fault, end }
    }
}
