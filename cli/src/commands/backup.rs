//! `fonds backup` and `fonds restore`. `docs/formats.md` describes the file.

use std::io::{BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use fonds_rules::native;
use fonds_rules::record::{Arrival, Record, Status};
use fonds_rules::stamp::Stamp;
use fonds_rules::time::Micros;
use fonds_shared::messaging::{Order, Part, RESTORE, RecordSet, Ruling, Subject, Verdict};
use fonds_shared::state::{BODIES, Entry, Floor, LiveVersion, Row, block_without_a_place};
use fonds_shared::{Map, Set};
use serde::{Deserialize, Serialize};
use serde_json::{json, value::RawValue};

use super::{Common, input, status};
use crate::catalogue::{Access, Catalogue, Fed, Location, Resend, draft_of};
use crate::say;
use crate::terminal::{counted, print_json, progress, remark};

const FORMAT: u32 = 2;

#[derive(clap::Args)]
pub struct Backup {
    /// Gzipped if its name ends in .gz; - is standard output
    file: PathBuf,
}

#[derive(clap::Args)]
pub struct Restore {
    /// A file from `fonds backup`; - is standard input
    file: PathBuf,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    FondsBackup {
        format: u32,
        config: String,
        /// The time of the last commit that it holds. Format 1 lacks it.
        committed: Option<Micros>,
    },
    Block(Ruling),
    WholeSet {
        set: RecordSet,
        began: Micros,
    },
    Edition {
        finding_aid: String,
        stamp: Stamp,
    },
    Record(RecordLine),
    End {
        records: u64,
        /// Format 1 lacks it.
        blocks: Option<u64>,
    },
}

/// One version of a record.
#[derive(Serialize, Deserialize)]
struct RecordLine {
    native: Box<RawValue>,
    arrival: Arrival,
    #[serde(skip_serializing_if = "Option::is_none")]
    lead: Option<Micros>,
    #[serde(skip_serializing_if = "Option::is_none")]
    set: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    seen: Option<Micros>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    held_by: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_live: Option<Box<RecordLine>>,
}

impl RecordLine {
    fn of(record: Record) -> Result<Self> {
        Ok(Self {
            native: RawValue::from_string(native::write(&record))?,
            arrival: record.arrival,
            lead: (record.lead != 0).then_some(record.lead),
            set: record.head.set,
            seen: None,
            held_by: record.held_by,
            last_live: None,
        })
    }

    fn record(&self) -> Result<Record> {
        let mut record = native::parse_any_size(self.native.get()).map_err(|fault| anyhow!(fault.cause))?.record;
        (record.arrival, record.lead) = (self.arrival, self.lead.unwrap_or(0));
        (record.head.set, record.held_by) = (self.set.clone(), self.held_by.clone());
        Ok(record)
    }
}

/// Writes one snapshot.
pub async fn write(catalogue: &Catalogue, out: impl Write) -> Result<u64> {
    let mut out = BufWriter::with_capacity(1 << 16, out);
    let mut put = |line: Line| anyhow::Ok(writeln!(out, "{}", serde_json::to_string(&line)?)?);
    let snapshot = catalogue.snapshot().await?;
    let (rows, committed) = (snapshot.rows, Some((snapshot.meta.number as Micros).min(catalogue.services.clock.now())));
    let bar = progress("Backing up", Some(status::record_count(&rows).await?));
    put(Line::FondsBackup { format: FORMAT, config: catalogue.config_text.clone(), committed })?;
    let mut scan = rows.scan(&[<Option<Ruling>>::TABLE], &[]).await?;
    let mut blocks = 0;
    while let Some((_, Some(ruling))) = scan.next_row().await? {
        blocks += 1;
        put(Line::Block(ruling))?;
    }
    let mut scan = rows.scan(&[Floor::TABLE], &[]).await?;
    while let Some((_, Floor { whole_load: Some((set, began)), edition })) = scan.next_row().await? {
        if let Some(stamp) = edition {
            put(Line::Edition { finding_aid: set.id_prefix().to_owned(), stamp })?;
        }
        if began > Micros::MIN {
            put(Line::WholeSet { set, began })?;
        }
    }
    let (mut entries, mut bodies) = (rows.scan(&[Entry::TABLE], &[]).await?, rows.scan(&[BODIES], &[]).await?);
    let mut records = 0;
    while let Some((id, entry)) = entries.next_row::<Entry>().await? {
        let Some(stored) = entry.record else { continue };
        let mut record = Record { held_by: stored.held_by, ..Record::from_parts(&id, stored.stamp, stored.head) };
        if stored.data_bytes > 0 {
            let body = bodies.next().await?.filter(|(key, _)| key[1..] == *id.as_bytes());
            record.data =
                String::from_utf8(body.with_context(|| format!("the state lacks the data of {id}"))?.1.to_vec())?;
        }
        let last_live = stored.last_live.map(|live| RecordLine::of(Record::from_parts(&id, live.stamp, live.head)));
        let last_live = last_live.transpose()?.map(Box::new);
        put(Line::Record(RecordLine { seen: stored.seen_later, last_live, ..RecordLine::of(record)? }))?;
        records += 1;
        bar.inc(1);
    }
    put(Line::End { records, blocks: Some(blocks) })?;
    out.flush()?;
    Ok(records)
}

/// A backup whose first line has been read.
pub struct Opened {
    name: String,
    format: u32,
    pub config: String,
    committed: Option<Micros>,
    lines: input::Lines,
}

impl Opened {
    pub fn new(name: String, content: impl Read + Send + 'static) -> Result<Self> {
        let mut lines = input::lines_of(content).with_context(|| format!("cannot read {name}"))?;
        let first = lines.next().and_then(|line| serde_json::from_str(&line.ok()?).ok());
        let Some(Line::FondsBackup { format, config, committed }) = first else {
            bail!("{name} is not a Fonds backup; `fonds load` takes records")
        };
        ensure!(format <= FORMAT, "{name} has format {format}, written by a newer release; upgrade Fonds");
        Ok(Self { name, format, config, committed, lines })
    }

    /// Each record keeps its stamps, so this may be repeated, and never undoes a newer change.
    pub async fn restore(self, catalogue: &Catalogue) -> Result<(u64, Fed)> {
        const WAY_OUT: &str = "what it has changed stays hidden until you restore from a sound copy";
        let mut resend = Resend::begin(catalogue, RESTORE, format!("a restore of {}", self.name)).await?;
        let (bar, mut blocked) = (progress("Restoring", None), Set::default());
        let (mut count, mut block_count, mut old_aids) = (0, 0, Map::default());
        // A time that a wrong clock put in the future says nothing of when the backup was made.
        let (now, mut latest) = (catalogue.services.clock.now(), 0);
        let mut note = |time: Micros| latest = if time <= now { time.max(latest) } else { latest };
        self.committed.into_iter().for_each(&mut note);
        let mut lines = (2..).zip(self.lines);
        while let Some((number, text)) = lines.next() {
            let damaged =
                || format!("{}, line {number} is damaged, so the restore is incomplete; {WAY_OUT}", self.name);
            let text = text.with_context(damaged)?;
            match serde_json::from_str(&text).with_context(damaged)? {
                Line::Block(ruling) => {
                    if let (1, Subject::Work(id), Verdict::Blocked) = (self.format, &ruling.subject, ruling.verdict) {
                        blocked.insert(id.clone());
                    }
                    block_count += 1;
                    note(ruling.arrival.time);
                    resend.add_ruling(ruling).await?
                }
                Line::WholeSet { set, began } => {
                    if let (1, RecordSet::FindingAid(id)) = (self.format, &set) {
                        old_aids.insert(id.clone(), began);
                    }
                    resend.feed.add(text.len(), |part| part.sets.push((set, began))).await?
                }
                Line::Edition { finding_aid, stamp } => {
                    resend.feed.add(text.len(), |part| part.editions.push((finding_aid, stamp))).await?
                }
                Line::Record(line) => {
                    let record = line.record().with_context(damaged)?;
                    let mut last_live = line.last_live.map(|live| live.record()).transpose().with_context(damaged)?;
                    if record.head.status == Status::Deleted && blocked.contains(&record.id) {
                        let LiveVersion { stamp, head } = LiveVersion::standing_in_for(&record.head);
                        last_live = Some(Record::from_parts(&record.id, stamp, head));
                        bar.suspend(|| remark(&format!("warning: {}", block_without_a_place(&record.id))));
                    }
                    count += 1;
                    note(record.arrival.time);
                    // Format 1 kept no editions. A collection's record has one, unless it has arrived since.
                    let has_edition = record.head.set.as_ref() == Some(&record.id)
                        && old_aids.get(&record.id).is_some_and(|&began| record.arrival.time <= began);
                    if count % 10_000 == 0 {
                        bar.set_message(counted(count, "record"));
                    }
                    let add = |part: &mut Part| {
                        part.editions
                            .extend(has_edition.then(|| (record.id.clone(), record.head.edition(record.stamp()))));
                        part.sightings.extend(line.seen.map(|time| (record.id.clone(), time)));
                        part.records.extend([record].into_iter().chain(last_live));
                    };
                    resend.feed.add(text.len(), add).await?;
                }
                Line::End { records, blocks }
                    if records == count && blocks.is_none_or(|blocks| blocks == block_count) =>
                {
                    drop(bar);
                    // Gzip checks its checksum only at the end of the file.
                    lines.try_for_each(|(_, rest)| rest.map(drop)).with_context(damaged)?;
                    return Ok((count, resend.finish(vec![Order::RestoredUntil(latest)]).await?));
                }
                Line::End { .. } | Line::FondsBackup { .. } => break,
            }
        }
        bail!(
            "{} is incomplete: it ends, or its count disagrees, after {}; {WAY_OUT}",
            self.name,
            counted(count, "record")
        )
    }
}

impl Backup {
    pub async fn run(self, common: &Common) -> Result<()> {
        let catalogue = common.open(Access::Read).await?;
        if self.file == Path::new("-") {
            return write(&catalogue, std::io::stdout()).await.map(drop);
        }
        let mut draft = draft_of(&self.file)?;
        // It holds suppressed records too.
        #[cfg(unix)]
        draft.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
        let records = if self.file.extension().is_some_and(|extension| extension == "gz") {
            let mut zipped = flate2::write::GzEncoder::new(&mut draft, flate2::Compression::new(2));
            let records = write(&catalogue, &mut zipped).await?;
            zipped.finish()?;
            records
        } else {
            write(&catalogue, &mut draft).await?
        };
        draft.commit().with_context(|| format!("cannot write {}", self.file.display()))?;
        if common.json {
            return print_json(&json!({"records": records, "file": self.file}));
        }
        say!("Wrote {} to {}.", counted(records, "record"), self.file.display());
        Ok(())
    }
}

impl Restore {
    pub async fn run(self, common: &Common) -> Result<()> {
        let backup = Opened::new(input::name_of(&self.file), input::open(&self.file)?)?;
        let location = Location { first_config: Some(backup.config.clone()), ..common.location.clone() };
        let catalogue = Catalogue::open(&location, Access::Load).await?;
        if fonds_shared::config::Config::parse(&backup.config)
            .is_ok_and(|config| config.merge != catalogue.config.merge)
        {
            remark("The backup was made under other merge rules than this catalogue's, so documents may differ.");
        }
        let (records, fed) = backup.restore(&catalogue).await?;
        catalogue.close().await?;
        if common.json {
            return print_json(&json!({"records": records, "documents_written": fed.documents_written}));
        }
        say!(
            "Restored {}. Wrote {} to the index.",
            counted(records, "record"),
            counted(fed.documents_written, "document")
        );
        Ok(())
    }
}
