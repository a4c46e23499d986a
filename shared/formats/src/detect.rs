//! Tells a file's format from its first bytes.

use anyhow::bail;
use serde::de::IgnoredAny;

use crate::{archive, json};

/// The kinds of file that have a reader.
pub enum Format {
    JsonLines,
    /// An array of records, an object around one, or records that span lines.
    JsonDocument,
    Xml,
    Marc,
    Table,
    Tar,
    Zip,
}

const LINES_CONSULTED: usize = 50;

/// The first bytes of formats that have no reader, each with what the file is and what to do about it.
const UNREADABLE: [(&[u8], &str); 10] = [
    (b"\xd0\xcf\x11\xe0", "an Excel or Word file; save it as CSV UTF-8"),
    (b"%PDF-", "a PDF; export the records as EAD, MARC, CSV or JSON"),
    (b"PAR1\x15", "a Parquet file; export it as CSV (in DMS, set DataFormat to csv)"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd; unpack it, or use gzip"),
    (b"BZh9", "compressed with bzip2; unpack it, or use gzip"),
    (b"\xfd7zXZ", "compressed with xz; unpack it, or use gzip"),
    (b"7z\xbc\xaf", "a 7-Zip archive; unpack it, or use zip or tar"),
    (b"Rar!\x1a", "a RAR archive; unpack it, or use zip or tar"),
    (b"\x1f\x8b", "gzipped twice; unpack it once"),
    (b"=LDR ", "MARC as mnemonic text; compile it to .mrc or MARCXML"),
];

pub fn format(head: &[u8]) -> anyhow::Result<Format> {
    if archive::tar::starts(head) {
        return Ok(Format::Tar);
    }
    if archive::zip::starts(head) {
        return Ok(Format::Zip);
    }
    if json::wrapper::starts(head) {
        return Ok(Format::JsonDocument);
    }
    if let Some((_, what)) = UNREADABLE.iter().find(|(magic, _)| head.starts_with(magic)) {
        bail!("the file is {what}");
    }
    let lines = head.split(|&byte| matches!(byte, b'\n' | b'\r')).filter(|line| !line.trim_ascii().is_empty());
    let lines: Vec<&[u8]> = lines.take(LINES_CONSULTED).collect();
    // The majority of the lines decides, so that a damaged first line does not hide the format.
    let objects = || lines.iter().filter(|line| is_object(line));
    if lines.first().is_none_or(|first| is_object(first)) || objects().count() * 2 >= lines.len() {
        return Ok(Format::JsonLines);
    }
    let start = head.trim_ascii_start();
    let is_json_so_far = || serde_json::from_slice::<IgnoredAny>(head).err().is_none_or(|error| error.is_eof());
    Ok(match start {
        [b'<', ..] => Format::Xml,
        // These are MARC's field terminator, subfield mark and record terminator, which text never contains.
        _ if head.contains(&0x1e) && (head.contains(&0x1f) || head.contains(&0x1d)) => Format::Marc,
        [b'[', rest @ ..] if matches!(rest.trim_ascii_start(), [] | [b'{' | b']', ..]) => Format::JsonDocument,
        _ if objects().any(|line| line[0] == b'{') => Format::JsonLines,
        [b'{', ..] if lines[1..].iter().all(|line| line[0] == b'{') => Format::JsonLines,
        [b'{', ..] => Format::JsonDocument,
        [b'[', ..] if is_json_so_far() => Format::JsonDocument,
        _ if lines.iter().take(5).any(|line| matches!(*line, b"[" | b"{")) => {
            bail!("the file has other text before its JSON; remove the lines above the first bracket")
        }
        _ if lines.len() == 1 && !start.iter().any(|byte| b",;\t|\r\n".contains(byte)) => Format::JsonLines,
        _ => Format::Table,
    })
}

fn is_object(line: &[u8]) -> bool {
    line.trim_ascii_start().starts_with(b"{") && serde_json::from_slice::<IgnoredAny>(line).is_ok()
}
