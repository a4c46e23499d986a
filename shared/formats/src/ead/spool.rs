//! Holds a finding aid's units between the two passes: in memory while they are few, then in a temporary file.

use std::collections::{HashMap, HashSet};
use std::io::{BufReader, BufWriter, Read, Seek, Write};

use anyhow::{Context, ensure};
use tempfile::SpooledTempFile;
use xxhash_rust::xxh3::xxh3_64;

use super::unit::{Description, Unit};

pub const MEMORY_BYTES: usize = 16 << 20;
/// The most units in a finding aid. Each keeps a few bytes in memory, to tell which ids are unique.
const UNITS: u64 = 10_000_000;
const NO_ROOM: &str = "cannot hold the finding aid in the temporary folder; make room there, or set TMPDIR";

/// What was read of units after they were written to the spool, by their numbers.
#[derive(Default)]
struct Amendments {
    descriptions: HashMap<u64, Description>,
    bytes: usize,
    /// The internal units that have components. The mark that makes one internal may follow its components.
    internal: HashSet<u64>,
}

/// Temporary storage for a finding aid's units, in document order.
pub struct Spool {
    file: BufWriter<SpooledTempFile>,
    units: u64,
    /// A hash of every component's id and unitid.
    names: Vec<u64>,
    amendments: Amendments,
}

impl Spool {
    pub fn new() -> Self {
        let file = BufWriter::with_capacity(1 << 16, SpooledTempFile::new(MEMORY_BYTES));
        Self { file, units: 0, names: Vec::new(), amendments: Amendments::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.units == 0
    }

    /// Writes a unit, and returns its number.
    pub fn push(&mut self, unit: &Unit) -> anyhow::Result<u64> {
        ensure!(self.units < UNITS, "line {}: the finding aid has over {UNITS} components; split it", unit.line);
        if unit.depth > 0 {
            let reference = Some(unit.reference()).filter(|&reference| reference != unit.id);
            let names = [unit.id.as_str()].into_iter().chain(reference).filter(|name| !name.is_empty());
            self.names.extend(names.map(|name| xxh3_64(name.as_bytes())));
        }
        let bytes = postcard::to_vec(unit)?;
        self.file.write_all(&bytes.len().to_ne_bytes()).and_then(|()| self.file.write_all(&bytes)).context(NO_ROOM)?;
        self.units += 1;
        Ok(self.units - 1)
    }

    /// Adds to an earlier unit the description that followed its components.
    pub fn amend(&mut self, number: u64, late: Unit) -> anyhow::Result<()> {
        self.amendments.bytes += late.description.memory();
        ensure!(
            self.amendments.bytes <= MEMORY_BYTES && !late.description.is_too_large(),
            "line {}: too much description comes after its components; move it before them",
            late.line
        );
        self.amendments.internal.extend(late.is_internal.then_some(number));
        if late.description.memory() > 0 {
            self.amendments.descriptions.insert(number, late.description);
        }
        Ok(())
    }

    /// The hashes of the names that several components have. Nothing may be written after this.
    pub fn repeated_names(&mut self) -> HashSet<u64> {
        let mut names = std::mem::take(&mut self.names);
        names.sort_unstable();
        names.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| pair[0]).collect()
    }

    /// Reads the units from the start, in document order. Nothing may be written after this.
    pub fn units(&mut self) -> anyhow::Result<impl Iterator<Item = anyhow::Result<Unit>>> {
        self.file.flush().context(NO_ROOM)?;
        let mut file = BufReader::new(self.file.get_mut());
        file.rewind()?;
        let (amendments, mut bytes) = (&self.amendments, Vec::new());
        let read_unit = move |number| {
            let mut length = [0; size_of::<usize>()];
            file.read_exact(&mut length)?;
            bytes.resize(usize::from_ne_bytes(length), 0);
            file.read_exact(&mut bytes)?;
            let mut unit: Unit = postcard::from_bytes(&bytes)?;
            if let Some(late) = amendments.descriptions.get(&number) {
                unit.description.append(late.clone());
            }
            unit.is_internal |= amendments.internal.contains(&number);
            Ok(unit)
        };
        Ok((0..self.units).map(read_unit))
    }
}
