//! Reads a backup of any stored format, and sends it to a catalogue.

use std::io::Read;

use anyhow::Context;
use fonds_common::messaging::{Instruction, Part};
use fonds_formats::{Lines, lines_of};
use fonds_model::{
    LiveVersion, Map, Micros, RESTORE, Record, RecordSet, Set, Status, Subject, Verdict, block_without_a_place,
};
use serde::Serialize;

use super::line::{FORMAT, Line};
use crate::Catalogue;
use crate::error::{Error, ErrorKind, Result, fail};
use crate::resend::Resend;
use crate::words::counted;

/// What a restore has done.
#[derive(Default, Serialize)]
pub struct Restored {
    pub records: u64,
    pub documents_written: u64,
}

/// A backup whose header has been read, so that its configuration is known before a catalogue is opened for it.
pub struct BackupReader {
    name: String,
    format: u32,
    /// The text of the configuration that the backup was made under.
    pub config: String,
    committed: Option<Micros>,
    lines: Lines,
}

impl BackupReader {
    /// Reads the header of a backup, gzipped or not. `name` is what messages call the backup.
    pub fn new(name: String, content: impl Read + Send + 'static) -> Result<Self> {
        let mut lines = lines_of(content).with_context(|| format!("cannot read {name}"))?;
        let first = lines.next().and_then(|line| serde_json::from_str(&line.ok()?).ok());
        let Some(Line::FondsBackup { format, config, committed }) = first else {
            fail!(Invalid, "{name} is not a Fonds backup; `fonds load` takes records")
        };
        if format > FORMAT {
            fail!(Invalid, "{name} has format {format}, written by a newer release; upgrade Fonds");
        }
        Ok(Self { name, format, config, committed, lines })
    }

    /// Sends the backup to a catalogue, and waits until it is searchable. Each record keeps its stamps, so a restore
    /// may be repeated, and never undoes a newer change.
    pub async fn restore(self, catalogue: &Catalogue) -> Result<Restored> {
        const WAY_OUT: &str = "what it has changed stays hidden until you restore from a sound copy";
        let mut resend = Resend::begin(catalogue, RESTORE, format!("a restore of {}", self.name)).await?;
        let (meter, mut blocked) = ((catalogue.meter)("Records restored", None), Set::default());
        let (mut count, mut block_count, mut old_aids) = (0, 0, Map::default());
        // A time that a wrong clock put in the future says nothing of when the backup was made.
        let (now, mut latest) = (catalogue.services.clock.now(), 0);
        let mut note = |time: Micros| latest = if time <= now { time.max(latest) } else { latest };
        self.committed.into_iter().for_each(&mut note);
        let mut lines = (2..).zip(self.lines);
        while let Some((number, text)) = lines.next() {
            let damaged = |error: anyhow::Error| {
                let place = format!("{}, line {number} is damaged, so the restore is incomplete; {WAY_OUT}", self.name);
                Error::new(ErrorKind::Invalid, error.context(place))
            };
            let text = text.map_err(|error| damaged(error.into()))?;
            match serde_json::from_str(&text).map_err(|error| damaged(error.into()))? {
                Line::Block(decision) => {
                    if let (1, Subject::Work(id), Verdict::Blocked) = (self.format, &decision.subject, decision.verdict)
                    {
                        blocked.insert(id.clone());
                    }
                    block_count += 1;
                    note(decision.arrival.time);
                    resend.add_decision(decision).await?
                }
                Line::WholeSet { set, began } => {
                    if let (1, RecordSet::FindingAid(id)) = (self.format, &set) {
                        old_aids.insert(id.clone(), began);
                    }
                    resend.writer.add(text.len(), |part| part.sets.push((set, began))).await?
                }
                Line::Edition { finding_aid, stamp } => {
                    resend.writer.add(text.len(), |part| part.editions.push((finding_aid, stamp))).await?
                }
                Line::Record(line) => {
                    let record = line.record().map_err(damaged)?;
                    let mut last_live = line.last_live.map(|live| live.record()).transpose().map_err(damaged)?;
                    if record.head.status == Status::Deleted && blocked.contains(&record.id) {
                        let LiveVersion { stamp, head } = LiveVersion::standing_in_for(&record.head);
                        last_live = Some(Record::from_parts(&record.id, stamp, head));
                        (catalogue.warn)(&block_without_a_place(&record.id));
                    }
                    count += 1;
                    note(record.arrival.time);
                    // Format 1 kept no editions. The stamp of a finding aid's top record gives its edition, unless that
                    // record has arrived again since.
                    let has_edition = record.head.set.as_ref() == Some(&record.id)
                        && old_aids.get(&record.id).is_some_and(|&began| record.arrival.time <= began);
                    if count % 10_000 == 0 {
                        meter(count);
                    }
                    let add = |part: &mut Part| {
                        part.editions
                            .extend(has_edition.then(|| (record.id.clone(), record.head.edition(record.stamp()))));
                        part.later_arrivals.extend(line.seen.map(|time| (record.id.clone(), time)));
                        part.records.extend([record].into_iter().chain(last_live));
                    };
                    resend.writer.add(text.len(), add).await?;
                }
                Line::End { records, blocks }
                    if records == count && blocks.is_none_or(|blocks| blocks == block_count) =>
                {
                    drop(meter);
                    // Gzip checks its checksum only at the end of the file.
                    lines.try_for_each(|(_, rest)| rest.map(drop)).map_err(|error| damaged(error.into()))?;
                    let outcome = resend.finish(vec![Instruction::RestoredUntil(latest)]).await?;
                    return Ok(Restored { records: count, documents_written: outcome.documents_written });
                }
                Line::End { .. } | Line::FondsBackup { .. } => break,
            }
        }
        let (name, records) = (self.name, counted(count, "record"));
        fail!(Invalid, "{name} is incomplete: it ends, or its count disagrees, after {records}; {WAY_OUT}")
    }
}
