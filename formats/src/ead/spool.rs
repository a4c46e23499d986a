//! Holds a finding aid's units between the two passes: in memory while they are few, then in a temporary file.

use std::collections::{HashMap, HashSet};
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};

use anyhow::{Context, ensure};
use tempfile::SpooledTempFile;
use xxhash_rust::xxh3::xxh3_64;

use super::describe::Unit;

const MEMORY_BYTES: usize = 16 << 20;
/// Each unit leaves a few bytes in memory, to tell which ids are unique.
const UNITS: u64 = 10_000_000;
const NO_ROOM: &str = "cannot hold the finding aid in the temporary folder; make room there, or set TMPDIR";

type Amendments = HashMap<u64, Vec<(String, String)>>;

pub struct Spool {
    file: BufWriter<SpooledTempFile>,
    units: u64,
    /// A hash of every component's id and unitid.
    names: Vec<u64>,
    amendments: Amendments,
    amendment_bytes: usize,
    /// The units with components that are internal, which may show only after those.
    internal: HashSet<u64>,
}

impl Spool {
    pub fn new() -> Self {
        let file = BufWriter::with_capacity(1 << 16, SpooledTempFile::new(MEMORY_BYTES));
        Self {
            file,
            units: 0,
            names: Vec::new(),
            amendments: HashMap::new(),
            amendment_bytes: 0,
            internal: HashSet::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.units == 0
    }

    /// Returns the unit's number.
    pub fn push(&mut self, unit: &Unit) -> anyhow::Result<u64> {
        ensure!(self.units < UNITS, "line {}: the finding aid has over {UNITS} components; split it", unit.line);
        if unit.depth > 0 {
            let reference = Some(unit.reference()).filter(|&reference| reference != unit.id);
            let names = [unit.id.as_str()].into_iter().chain(reference).filter(|name| !name.is_empty());
            self.names.extend(names.map(|name| xxh3_64(name.as_bytes())));
        }
        let bytes = postcard::to_stdvec(unit)?;
        self.file.write_all(&bytes.len().to_ne_bytes()).and_then(|()| self.file.write_all(&bytes)).context(NO_ROOM)?;
        self.units += 1;
        Ok(self.units - 1)
    }

    /// Adds what came after a unit's components.
    pub fn amend(&mut self, number: u64, late: Unit) -> anyhow::Result<()> {
        self.amendment_bytes += late.fields.iter().map(|(_, value)| value.len() + 128).sum::<usize>();
        ensure!(
            self.amendment_bytes <= MEMORY_BYTES && (late.fields.is_empty() || !late.is_too_large()),
            "line {}: too much description comes after its components; move it before them",
            late.line
        );
        self.internal.extend(late.is_internal.then_some(number));
        if !late.fields.is_empty() {
            self.amendments.insert(number, late.fields);
        }
        Ok(())
    }

    pub fn finish(mut self) -> anyhow::Result<Spooled> {
        let mut file = self.file.into_inner().map_err(io::IntoInnerError::into_error).context(NO_ROOM)?;
        file.rewind()?;
        self.names.sort_unstable();
        let repeated = self.names.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| pair[0]).collect();
        Ok(Spooled {
            file: BufReader::new(file),
            numbers: 0..self.units,
            repeated,
            amendments: self.amendments,
            internal: self.internal,
        })
    }
}

pub struct Spooled {
    file: BufReader<SpooledTempFile>,
    numbers: std::ops::Range<u64>,
    repeated: HashSet<u64>,
    amendments: Amendments,
    internal: HashSet<u64>,
}

impl Spooled {
    pub fn is_unique(&self, name: &str) -> bool {
        !self.repeated.contains(&xxh3_64(name.as_bytes()))
    }

    /// The units in document order.
    pub fn next_unit(&mut self) -> anyhow::Result<Option<Unit>> {
        let Some(number) = self.numbers.next() else { return Ok(None) };
        let mut length = [0; size_of::<usize>()];
        self.file.read_exact(&mut length)?;
        let mut bytes = vec![0; usize::from_ne_bytes(length)];
        self.file.read_exact(&mut bytes)?;
        let mut unit: Unit = postcard::from_bytes(&bytes)?;
        unit.fields.extend(self.amendments.remove(&number).unwrap_or_default());
        unit.is_internal |= self.internal.contains(&number);
        Ok(Some(unit))
    }
}
