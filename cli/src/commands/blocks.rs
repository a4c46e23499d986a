//! `fonds blocks`: lists the blocks and added links in force, or imports them from a CSV file.

use fonds_catalogue::decisions::parting::with_companions;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use fonds_catalogue::decisions;
use fonds_catalogue::dry_run::effects;
use fonds_catalogue::explain::resolve;
use fonds_catalogue::words::counted;
use fonds_common::rejects::Reject;
use fonds_model::{Arrival, Entry, OperatorDecision, Subject, Verdict, time};
use fonds_state::Rows;
use serde_json::json;

use super::block::published_by_block;
use super::changes::{print_changes, wrote};
use super::rejects_file::{self, RejectsFile};
use super::{Common, input};
use crate::local::Access;
use crate::say;
use crate::terminal::print_json;

/// The arguments of `fonds blocks`.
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

fn kind(decision: &OperatorDecision) -> &'static str {
    match (&decision.subject, decision.verdict) {
        (Subject::Work(_), _) => "work",
        (Subject::Record(_), _) => "record",
        (Subject::Pair(..), Verdict::Linked) => "link",
        (Subject::Pair(..), _) => "pair",
    }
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
                let (header, rows) = (line.clone(), lines[number..].join("\n"));
                return Ok(Self { header, lines_above: number as u64, separator: separator as u8, rows });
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

async fn decision_of(rows: &Rows, cell: impl Fn(&str) -> Option<String>, arrival: Arrival) -> Result<OperatorDecision> {
    let (id, other) = (cell("id").context("the id is missing")?, cell("other"));
    let (record_alone, verdict) = match (cell("kind").unwrap_or_default().to_lowercase().as_str(), &other) {
        ("", _) | ("work", None) | ("pair", Some(_)) => (false, Verdict::Blocked),
        ("record", None) => (true, Verdict::Blocked),
        ("link", Some(_)) => (false, Verdict::Linked),
        ("work" | "record", Some(_)) => bail!("this kind takes one name, so leave `other` empty"),
        ("pair" | "link", None) => bail!("this kind needs a second name in `other`"),
        (kind, _) => bail!("the kind {kind:?} is not one of work, record, pair or link"),
    };
    let subject = decisions::subject(rows, &id, other.as_deref(), record_alone, verdict).await?;
    Ok(OperatorDecision { arrival, verdict, subject, reason: cell("reason") })
}

impl Blocks {
    pub async fn run(self, common: &Common) -> Result<ExitCode> {
        if let Some(path) = &self.import {
            return self.import(path, common).await;
        }
        let rows = common.open(Access::Read).await?.snapshot().await?.rows;
        let name = if let Some(name) = &self.name { Some(resolve(&rows, name).await?.0) } else { None };
        let decisions = decisions::in_force(&rows, name.as_deref()).await?;
        for decision in &decisions {
            let names = decision.subject.names();
            if common.json {
                print_json(
                    &json!({"kind": kind(decision), "id": names[0], "other": names.get(1), "reason": decision.reason, "since": time::format(decision.arrival.time)}),
                )?;
            } else {
                say!("{decision}");
            }
        }
        if !common.json {
            let on_name = name.map(|name| format!(" on {name}")).unwrap_or_default();
            say!("{} in force{on_name}.", counted(decisions.len() as u64, "block"));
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
        let catalogue = common.open_or_copy(Access::Load, self.dry_run).await?;
        let (rows, snapshot) = (catalogue.rows().await?, catalogue.snapshot().await?);
        let writer = catalogue.new_load().await?;
        let default_path =
            (!self.dry_run).then(|| rejects_file::default_path(&common.location, &format!("{}.csv", writer.load)));
        let mut rejects = RejectsFile::new(self.rejects.clone().or(default_path), indicatif::ProgressBar::hidden());
        let (mut decisions, mut imported) = (Vec::new(), 0);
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
            let decision = async {
                ensure!(
                    !row.iter().any(|cell| cell.contains('\n')),
                    "a cell runs over several lines, and may have swallowed later rows; close its quotation mark"
                );
                let is_unnamed = |position| columns.get(position).is_none_or(String::is_empty);
                ensure!(
                    row.iter().enumerate().all(|(position, cell)| cell.is_empty() || !is_unnamed(position)),
                    "it has a cell under no heading"
                );
                // Other columns are ignored, but a misspelt `other` would turn a block on a link into one on a whole
                // work.
                for (column, text) in columns
                    .iter()
                    .zip(&row)
                    .filter(|(column, _)| !["id", "other", "kind", "reason"].contains(&column.as_str()))
                {
                    let is_a_name = cell("other").is_none()
                        && resolve(&rows, text).await.is_ok_and(|(_, entry)| entry != Entry::default());
                    ensure!(!is_a_name, "the column {column:?} names {text}; call it `other`, or remove it");
                }
                decision_of(&rows, cell, Arrival { line, ..Arrival::default() }).await
            };
            match decision.await {
                Ok(decision) => {
                    if decisions::may_publish(&snapshot, &decision).await? {
                        (catalogue.warn)(&published_by_block(decision.subject.names()[0]));
                    }
                    decisions.extend(with_companions(&snapshot, decision, &cell("other").unwrap_or_default()).await?);
                    imported += 1;
                }
                Err(error) => {
                    rejects.write_header(&sheet.header)?;
                    let reject = Reject::of_file(&input::name_of(path), format!("{error:#}"));
                    rejects.add(&Reject { position: Some((0, line)), text: sheet.line_of(&row)?, ..reject })?;
                }
            }
        }

        let written = decisions::submit(writer, decisions).await?.wait(&catalogue, catalogue.wait_limit).await?;
        let effects = effects(&catalogue).await?;
        catalogue.close().await?;
        rejects.conclude();
        match effects {
            _ if common.json => print_json(
                &json!({"imported": imported, "rejected": rejects.rejected, "rejects_file": rejects.written(), "documents_written": if self.dry_run { 0 } else { written }, "dry_run": effects}),
            )?,
            Some(effects) => print_changes(0, Some(&effects))?,
            None => say!("Imported {}, rejected {}. {}", counted(imported, "row"), rejects.rejected, wrote(written)),
        }
        Ok(super::exit_status(rejects.rejected))
    }
}
