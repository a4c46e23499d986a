//! Reads a zip archive. Only the directory at its end says what it holds, so it is first copied to a temporary file.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};

use anyhow::{Context, Result, anyhow, ensure};
use tempfile::SpooledTempFile;
use zip::read::{ArchiveOffset, Config};
use zip::{CompressionMethod, ZipArchive};

use super::allowance::Allowance;
use super::{NO_FILES, Visit, is_skipped};
use crate::budget::Budget;
use crate::input::Input;

/// An archive up to this size stays in memory.
const MEMORY_BYTES: usize = 4 << 20;
const DIRECTORY_BYTES: u64 = 32 << 20;
/// The members that show a zip to be a document of Microsoft Office, OpenDocument or Apple's iWork.
const DOCUMENT_PARTS: [&str; 3] = ["[Content_Types].xml", "META-INF/manifest.xml", "Index/Document.iwa"];

/// Whether a file starts with a zip's first member, or with the end of an empty zip.
pub fn starts(head: &[u8]) -> bool {
    head.starts_with(b"PK\x03\x04") || head.starts_with(b"PK\x05\x06")
}

/// Visits each member, in the order of the archive's directory.
pub fn read(input: Input, visit: Visit) -> Result<()> {
    let (budget, left) = (input.budget, Cell::new(DIRECTORY_BYTES));
    let file = Allowance { inner: BufReader::new(copy_of(input)?), left: &left };
    // If the library looked for the start, it could take a zip inside one that is cut short for the whole.
    let mut archive = ZipArchive::with_config(Config { archive_offset: ArchiveOffset::Known(0) }, file)
        .map_err(|error| anyhow!("the zip archive is damaged or cut short; copy it again ({error})"))?;
    left.set(u64::MAX);
    ensure!(
        DOCUMENT_PARTS.iter().all(|part| archive.index_for_name(part).is_none()),
        "the file is a workbook or a document, such as .xlsx or .docx; save the sheet as CSV UTF-8"
    );
    // The library keeps only one member of each name.
    ensure!(!archive.has_duplicate_names(), "the zip archive has two files with one name; pack it again");
    budget.add_entries(archive.len() as u64)?;
    let mut has_files = false;
    for index in 0..archive.len() {
        let entry = archive.by_index_data(index)?;
        let path = entry.name().map_or_else(|_| String::from_utf8_lossy(entry.name_raw()).into_owned(), Into::into);
        if entry.is_symlink() || is_skipped(&path) {
            continue;
        }
        has_files = true;
        match check(&mut archive, index, budget) {
            Ok(()) => visit(&path, Ok(&mut archive.by_index(index)?))?,
            Err(error) => visit(&path, Err(error))?,
        }
    }
    ensure!(has_files, NO_FILES);
    Ok(())
}

fn copy_of(input: Input) -> Result<SpooledTempFile> {
    const NO_ROOM: &str = "cannot hold the zip archive in the temporary folder; set TMPDIR, or send it as .tar.gz";
    let (mut input, mut copy) = (input.buffered(), SpooledTempFile::new(MEMORY_BYTES));
    while let bytes @ [_, ..] = input.fill_buf()? {
        let length = bytes.len();
        copy.write_all(bytes).context(NO_ROOM)?;
        input.consume(length);
    }
    Ok(copy)
}

/// Unpacks a member once to test its checksum, which would otherwise fail only after its records had been given.
fn check(archive: &mut ZipArchive<impl Read + Seek>, index: usize, budget: &Budget) -> Result<()> {
    let entry = archive.by_index_data(index)?;
    ensure!(!entry.encrypted(), "it is encrypted; pack it again with no password");
    ensure!(
        matches!(
            entry.compression(),
            CompressionMethod::Stored | CompressionMethod::Deflated | CompressionMethod::Deflate64
        ),
        "it is compressed by a method other than Deflate; pack it again with that"
    );
    let unpacked = archive.by_index(index).map_err(io::Error::from);
    let outcome = unpacked.and_then(|content| io::copy(&mut budget.unpacked(content), &mut io::sink()));
    outcome.map(drop).map_err(|error| anyhow!("it is damaged; copy the archive again ({error})"))
}
