//! Holds what has been read until its ids are settled, and says what is then to be done with each item.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::sync::Arc;

use anyhow::{Context, Result};
use fonds_common::rejects::Reject;
use fonds_common::{PackedPart, Packer, Provenance};
use fonds_model::{Arrival, Item, Micros, OperatorDecision, Record, line};

/// Beyond this many bytes of held records, their `data` waits in a temporary file.
const MEMORY_BYTES: usize = 32 << 20;
const NO_ROOM: &str = "cannot hold the finding aid in the temporary folder; make room there, or set TMPDIR";

/// A file or message that is being read. Its fields are those of a `Provenance`.
pub struct InputFile {
    pub name: String,
    pub number: u64,
    pub time: Micros,
}

impl InputFile {
    pub fn provenance(&self) -> Provenance<'_> {
        Provenance { name: &self.name, file: self.number, time: self.time }
    }

    pub(crate) fn arrival(&self, line: u64) -> Arrival {
        Arrival { time: self.time, file: self.number, line }
    }
}

/// What reading a file gives: each of its items, and then its end.
pub enum Reading {
    Item(Item),
    /// The end of the file, with the error if it could not be read that far.
    End(Option<anyhow::Error>),
}

/// An item or a file's end, with what the intake has decided about it.
pub struct Settled {
    pub file: Arc<InputFile>,
    pub reading: Reading,
    /// The item is not to be loaded. It, or the first item of its finding aid, has a reject that says why.
    pub is_refused: bool,
    pub rejects: Vec<Reject>,
    /// A block on a component that could be a blocked one. It goes in the same part as the component.
    pub block: Option<Box<OperatorDecision>>,
    /// The stored records that a refused item would have replaced. They count as sent, so `--replace` keeps them.
    pub kept: Vec<String>,
    /// How many bytes of its record's `data` are in the temporary file.
    bytes_on_disk: usize,
}

impl Settled {
    pub(crate) fn new(file: Arc<InputFile>, reading: Reading) -> Self {
        Self { file, reading, is_refused: false, rejects: Vec::new(), block: None, kept: Vec::new(), bytes_on_disk: 0 }
    }

    /// Its record, if it has one, with the record's line.
    pub(crate) fn record(&mut self) -> Option<(&mut Record, u64)> {
        match &mut self.reading {
            Reading::Item(Item::Record { record, line, .. }) => Some((record, *line)),
            _ => None,
        }
    }

    /// The name of the file that its record is in, which may be a member of an archive.
    pub(crate) fn file_name(&self) -> String {
        let member = if let Reading::Item(Item::Record { member, .. }) = &self.reading { member } else { &None };
        self.file.provenance().name_of(member.as_deref())
    }

    /// Adds a reject about its record's id, and refuses it unless that is only a warning.
    pub(crate) fn report(&mut self, reject: Reject) {
        let file = self.file.clone();
        let (record, line) = self.record().expect("only a record has an id");
        let (id, position) = (Some(record.id.clone()), Some((file.number, line::within(line))));
        self.is_refused |= !reject.warning;
        self.rejects.push(Reject { file: Some(self.file_name()), id, position, ..reject });
    }

    /// Hands it to the packer. Returns the part if that is now full.
    pub fn pack(self, packer: &mut Packer) -> Option<PackedPart> {
        packer.attach(self.rejects, |part| {
            part.decisions.extend(self.block.map(|block| *block));
            part.later_arrivals.extend(self.kept.into_iter().map(|id| (id, self.file.time)));
        });
        match self.reading {
            Reading::Item(item) if self.is_refused => packer.pass_over(&item),
            Reading::Item(item) => packer.take(item, self.file.provenance()),
            Reading::End(error) => {
                packer.end_file(&self.file.name, error);
                None
            }
        }
    }
}

/// The items that wait, in the order in which they were read. They are all taken out before more are put in.
#[derive(Default)]
pub(crate) struct Held {
    pub items: VecDeque<Settled>,
    pub bytes: usize,
    overflow: Option<File>,
    /// How much of the temporary file has been read back.
    offset: u64,
}

impl Held {
    /// `may_be_many` says that the item is part of a finding aid, which is held whole however large it is.
    pub fn push(&mut self, mut item: Settled, may_be_many: bool) -> Result<()> {
        if let Reading::Item(read) = &item.reading {
            self.bytes += read.bytes();
        }
        if let Some((record, _)) = item.record().filter(|_| may_be_many && self.bytes > MEMORY_BYTES) {
            let file = match &mut self.overflow {
                Some(file) => file,
                none => none.insert(tempfile::tempfile().context(NO_ROOM)?),
            };
            let data = std::mem::take(&mut record.data);
            file.write_all(data.as_bytes()).context(NO_ROOM)?;
            item.bytes_on_disk = data.len();
        }
        self.items.push_back(item);
        Ok(())
    }

    pub fn pop(&mut self) -> Result<Option<Settled>> {
        let Some(mut item) = self.items.pop_front() else { return Ok(None) };
        if let (length @ 1.., Some(file), Some((record, _))) = (item.bytes_on_disk, &mut self.overflow, item.record()) {
            file.seek(SeekFrom::Start(self.offset))?;
            record.data.reserve_exact(length);
            self.offset += file.take(length as u64).read_to_string(&mut record.data)? as u64;
        }
        if self.items.is_empty() {
            (self.bytes, self.overflow, self.offset) = (0, None, 0);
        }
        Ok(Some(item))
    }
}
