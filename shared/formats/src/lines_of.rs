//! Reads a text file by lines, gzipped or not. It is for Fonds's own outputs, such as backups, and lists of blocks.

use std::io::{BufRead, BufReader, Read};

use anyhow::Result;

/// The lines of a text file.
pub type Lines = std::io::Lines<Box<dyn BufRead + Send>>;

/// Opens `input` as lines of text, unpacking gzip and dropping any byte-order mark.
pub fn lines_of(input: impl Read + Send + 'static) -> Result<Lines> {
    let mut input = BufReader::new(input);
    let gzipped = input.fill_buf()?.starts_with(&[0x1f, 0x8b]);
    let bytes: Box<dyn Read + Send> =
        if gzipped { Box::new(flate2::bufread::MultiGzDecoder::new(input)) } else { Box::new(input) };
    let decoded = encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).utf8_passthru(true).build(bytes);
    let text: Box<dyn BufRead + Send> = Box::new(BufReader::with_capacity(1 << 16, decoded));
    Ok(text.lines())
}
