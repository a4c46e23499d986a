//! `fonds blocks`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use fonds_rules::record::Arrival;
use fonds_rules::time;
use fonds_shared::messaging::{Ruling, Subject, Verdict};
use fonds_shared::rejects::Reject;
use fonds_shared::state::{Entry, Row, Rows};
use serde_json::json;

use super::explain::resolve;
use super::rejects_file::{self, RejectsFile};
use super::{Common, block, dry_run, in_effect, input};
use crate::catalogue::{Access, Catalogue};
use crate::say;
use crate::terminal::{counted, print_json};

#[derive(clap::Args)]
pub struct Blocks {
    /// Only those on this name
    #[arg(conflicts_with = "import")]
    name: Option<String>,
    /// A CSV file with the columns id and, if needed, other, kind (work, record, pair or link) and reason
    #[arg(long, value_name = "FILE")]
    import: Option<PathBuf>,
    /// Where rejected rows go [default: in the data folder, under rejects/]
    #[arg(long, value_name = "FILE", requires = "import")]
    rejects: Option<PathBuf>,
    /// Say what the import would change, and change nothing
    #[arg(long, requires = "import")]
    dry_run: bool,
}

fn kind(ruling: &Ruling) -> &'static str {
    match (&ruling.subject, ruling.verdict) {
        (Subject::Work(_), _) => "work",
        (Subject::Record(_), _) => "record",
        (Subject::Pair(..), Verdict::Linked) => "link",
        (Subject::Pair(..), _) => "pair",
    }
}

pub fn describe(ruling: &Ruling) -> String {
    let what = match (&ruling.subject, ruling.verdict) {
        (Subject::Work(id), _) => format!("the work of {id} is blocked"),
        (Subject::Record(id), _) => format!("the record {id} is blocked"),
        (Subject::Pair(a, b), Verdict::Linked) => format!("{a} is linked to {b}"),
        (Subject::Pair(a, b), _) => format!("the link between {a} and {b} is blocked"),
    };
    let reason = ruling.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    format!("{what} since {}{reason}", &time::format(ruling.arrival.time)[..10])
}

/// A CSV file from its header on: the header is the first line with a cell `id`, whatever separates its cells.
struct Sheet {
    header: String,
    lines_above: u64,
    separator: u8,
    rows: String,
}

impl Sheet {
    fn read(path: &Path) -> Result<Self> {
        let lines: Vec<String> = input::lines(path)?
            .collect::<Result<_, _>>()
            .with_context(|| format!("cannot read {}; save it as UTF-8", path.display()))?;
        for (number, line) in lines.iter().enumerate() {
            let has_id = |separator: &char| {
                line.split(*separator).any(|cell| cell.trim_matches([' ', '"']).eq_ignore_ascii_case("id"))
            };
            if let Some(separator) = [',', ';', '\t', '|'].into_iter().find(has_id) {
                return Ok(Self {
                    header: line.clone(),
                    lines_above: number as u64,
                    separator: separator as u8,
                    rows: lines[number..].join("\n"),
                });
            }
        }
        bail!("{} has no header with a column named id", path.display())
    }

    fn line_of(&self, row: &csv::StringRecord) -> Result<String> {
        let mut writer = csv::WriterBuilder::new().delimiter(self.separator).from_writer(Vec::new());
        writer.write_record(row)?;
        Ok(String::from_utf8(writer.into_inner()?)?.trim_end().to_owned())
    }
}

async fn ruling_of(rows: &Rows, cell: impl Fn(&str) -> Option<String>, arrival: Arrival) -> Result<Ruling> {
    let (id, other) = (cell("id").context("the id is missing")?, cell("other"));
    let (record_alone, verdict) = match (cell("kind").unwrap_or_default().to_lowercase().as_str(), &other) {
        ("", _) | ("work", None) | ("pair", Some(_)) => (false, Verdict::Blocked),
        ("record", None) => (true, Verdict::Blocked),
        ("link", Some(_)) => (false, Verdict::Linked),
        ("work" | "record", Some(_)) => bail!("this kind takes one name, so leave `other` empty"),
        ("pair" | "link", None) => bail!("this kind needs a second name in `other`"),
        (kind, _) => bail!("the kind {kind:?} is not one of work, record, pair or link"),
    };
    Ok(Ruling {
        arrival,
        verdict,
        subject: block::subject(rows, &id, other.as_deref(), record_alone, verdict).await?,
        reason: cell("reason"),
    })
}

impl Blocks {
    pub async fn run(self, common: &Common) -> Result<ExitCode> {
        if let Some(path) = &self.import {
            return self.import(path, common).await;
        }
        let rows = common.open(Access::Read).await?.snapshot().await?.rows;
        let name = if let Some(name) = &self.name { Some(resolve(&rows, name).await?.0) } else { None };
        let (mut scan, mut count) = (rows.scan(&[<Option<Ruling>>::TABLE], &[]).await?, 0);
        while let Some((_, Some(ruling))) = scan.next_row::<Option<Ruling>>().await? {
            let names = ruling.subject.names();
            if ruling.verdict == Verdict::Lifted || name.as_ref().is_some_and(|name| !names.contains(&name.as_str())) {
                continue;
            }
            count += 1;
            if common.json {
                print_json(
                    &json!({"kind": kind(&ruling), "id": names[0], "other": names.get(1), "reason": ruling.reason, "since": time::format(ruling.arrival.time)}),
                )?;
            } else {
                say!("{}", describe(&ruling));
            }
        }
        if !common.json {
            say!("{} in force{}.", counted(count, "block"), name.map(|name| format!(" on {name}")).unwrap_or_default());
        }
        Ok(ExitCode::SUCCESS)
    }

    async fn import(&self, path: &Path, common: &Common) -> Result<ExitCode> {
        let sheet = Sheet::read(path)?;
        let mut reader = csv::ReaderBuilder::new()
            .delimiter(sheet.separator)
            .flexible(true)
            .trim(csv::Trim::All)
            .from_reader(sheet.rows.as_bytes());
        let columns: Vec<String> = reader.headers()?.iter().map(str::to_lowercase).collect();
        self.rejects.iter().try_for_each(|rejects| rejects_file::refuse_to_overwrite(rejects, &[path.to_owned()]))?;
        let catalogue = if self.dry_run {
            Catalogue::rehearsal_at(&common.location).await?
        } else {
            common.open(Access::Load).await?
        };
        let rows = catalogue.rows().await?;
        let mut feed = catalogue.feed().await?;
        let default_path =
            (!self.dry_run).then(|| rejects_file::default_path(&common.location, &format!("{}.csv", feed.load)));
        let mut rejects = RejectsFile::new(self.rejects.clone().or(default_path), indicatif::ProgressBar::hidden());
        let mut rulings = Vec::new();
        for row in reader.records() {
            let row = row?;
            if row.iter().all(str::is_empty) {
                continue;
            }
            let line = sheet.lines_above + row.position().map_or(0, csv::Position::line);
            let cell = |name: &str| {
                row.get(columns.iter().position(|column| column == name)?)
                    .filter(|cell| !cell.is_empty())
                    .map(str::to_owned)
            };
            let ruling = async {
                ensure!(
                    !row.iter().any(|cell| cell.contains('\n')),
                    "a cell runs over several lines, and may have swallowed later rows; close its quotation mark"
                );
                let is_unnamed = |position| columns.get(position).is_none_or(String::is_empty);
                ensure!(
                    row.iter().enumerate().all(|(position, cell)| cell.is_empty() || !is_unnamed(position)),
                    "it has a cell under no heading"
                );
                // Other columns are ignored, but a misspelt `other` would turn a block on a link into one on a whole work.
                for (column, text) in columns
                    .iter()
                    .zip(&row)
                    .filter(|(column, _)| !["id", "other", "kind", "reason"].contains(&column.as_str()))
                {
                    let is_a_name = cell("other").is_none()
                        && resolve(&rows, text).await.is_ok_and(|(_, entry)| entry != Entry::default());
                    ensure!(!is_a_name, "the column {column:?} names {text}; call it `other`, or remove it");
                }
                ruling_of(&rows, cell, Arrival { time: feed.began, file: 0, line }).await
            };
            match ruling.await {
                Ok(ruling) => {
                    rulings.push(ruling.clone());
                    feed.add(0, |part| part.rulings.push(ruling)).await?;
                }
                Err(error) => {
                    rejects.write_header(&sheet.header)?;
                    let (file, text) = (Some(input::name_of(path)), sheet.line_of(&row)?);
                    rejects.add(&Reject {
                        file,
                        position: Some((0, line)),
                        cause: format!("{error:#}"),
                        text,
                        ..Reject::default()
                    })?;
                }
            }
        }
        let written = feed.finish(|_| Ok(())).await?.documents_written;
        if !self.dry_run {
            in_effect::confirm(&catalogue, &rulings).await?;
        }
        let imported = rulings.len() as u64;
        let effects = if self.dry_run { Some(dry_run::effects(&catalogue).await?) } else { None };
        catalogue.close().await?;
        rejects.conclude();
        match effects {
            _ if common.json => print_json(
                &json!({"imported": imported, "rejected": rejects.rejected, "rejects_file": rejects.written(), "documents_written": if self.dry_run { 0 } else { written }, "dry_run": effects}),
            )?,
            Some(effects) => effects.print()?,
            None => say!(
                "Imported {}, rejected {}. Wrote {} to the index.",
                counted(imported, "row"),
                rejects.rejected,
                counted(written, "document")
            ),
        }
        Ok(super::exit_status(rejects.rejected))
    }
}
