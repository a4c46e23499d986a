//! Writes a catalogue's records and decisions as portable JSON Lines, and restores them.

mod line;
mod restore;

use std::io::{BufWriter, Write};

use fonds_model::{Entry, Micros, OperatorDecision, Record, SetWatermark};

use crate::Catalogue;
use crate::error::Result;
use line::{FORMAT, Line, RecordLine};

pub use restore::{BackupReader, Restored};

/// Writes a backup of the state's newest snapshot, and returns how many records it has.
pub async fn write(catalogue: &Catalogue, out: impl Write) -> Result<u64> {
    let mut out = BufWriter::with_capacity(1 << 16, out);
    let mut put = |line: Line| anyhow::Ok(writeln!(out, "{}", serde_json::to_string(&line)?)?);
    let snapshot = catalogue.snapshot().await?;
    let (rows, committed) = (snapshot.rows, Some((snapshot.meta.number as Micros).min(catalogue.services.clock.now())));
    let meter = (catalogue.meter)("Backing up", Some(rows.record_count().await?));
    put(Line::FondsBackup { format: FORMAT, config: catalogue.config_text.clone(), committed })?;
    let mut scan = rows.all::<Option<OperatorDecision>>().await?;
    let mut blocks = 0;
    while let Some((_, Some(decision))) = scan.next().await? {
        blocks += 1;
        put(Line::Block(decision))?;
    }
    let mut scan = rows.all::<SetWatermark>().await?;
    while let Some((_, SetWatermark { whole_load: Some((set, began)), edition })) = scan.next().await? {
        if let Some(stamp) = edition {
            put(Line::Edition { finding_aid: set.id_prefix().to_owned(), stamp })?;
        }
        if began > Micros::MIN {
            put(Line::WholeSet { set, began })?;
        }
    }
    let (mut entries, mut bodies) = (rows.all::<Entry>().await?, rows.bodies_starting_with("").await?);
    let mut records = 0;
    while let Some((id, entry)) = entries.next().await? {
        let Some(stored) = entry.record else { continue };
        let mut record = Record {
            held_by: stored.held_by,
            exporter_key: stored.exporter_key,
            parent_is_host: stored.parent_is_host,
            ..Record::from_parts(&id, stored.stamp, stored.head)
        };
        if stored.data_bytes > 0 {
            record.data = bodies.next(&id).await?;
        }
        let last_live = stored.last_live.map(|live| {
            RecordLine::of(Record {
                parent_is_host: stored.parent_is_host,
                ..Record::from_parts(&id, live.stamp, live.head)
            })
        });
        let last_live = last_live.transpose()?.map(Box::new);
        put(Line::Record(RecordLine { seen: stored.seen_later, last_live, ..RecordLine::of(record)? }))?;
        records += 1;
        meter(records);
    }
    put(Line::End { records, blocks: Some(blocks) })?;
    out.flush()?;
    Ok(records)
}
