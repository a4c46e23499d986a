//! `fonds load`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use fonds_loader::Parcel;
use fonds_rules::record::Status;
use fonds_rules::time::Micros;
use fonds_shared::messaging::RecordSet;
use fonds_shared::rejects::{self, Reject};
use fonds_shared::state::{Census, Entry, Row, Rows, key_of};
use serde::Serialize;

use super::input::{self, Files, Inputs, Reading};
use super::rejects_file::{self, RejectsFile};
use super::{Common, dry_run};
use crate::catalogue::{Access, Catalogue, Feed};
use crate::say;
use crate::terminal::{counted, print_json};

#[derive(clap::Args)]
pub struct Load {
    #[command(flatten)]
    files: Files,
    /// The files are all that their source has: delete its other records
    #[arg(long)]
    replace: bool,
    /// With --replace: the files are all of this database table only, such as a full load by DMS
    #[arg(long, requires = "replace", value_name = "NAME")]
    table: Option<String>,
    /// With --replace, go on despite rejects, or when over a tenth of the source would go
    #[arg(long, requires = "replace")]
    force: bool,
    /// List the merges, deletions and newly public works, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Where rejected records go [default: in the data folder, under rejects/]
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,
}

#[derive(Default, Serialize)]
pub struct Summary {
    load: String,
    pub read: u64,
    pub rejected: u64,
    stale: u64,
    unchanged: u64,
    /// Deleted because their source no longer has them.
    pub removed: u64,
    warnings: u64,
    pub documents_written: u64,
    rejects_file: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dry_run: Option<dry_run::Effects>,
    #[serde(skip)]
    changed: u64,
    #[serde(skip)]
    pub unreadable_files: u64,
    #[serde(skip)]
    sources: BTreeSet<String>,
}

impl Summary {
    fn note(&mut self, parcel: &Parcel, rejects: &mut RejectsFile) -> Result<()> {
        self.read += parcel.read.values().map(|ids| ids.len() as u64).sum::<u64>();
        // Two are enough to know that there is no one source.
        self.sources.extend(parcel.read.keys().take(2_usize.saturating_sub(self.sources.len()) * 2).cloned());
        for reject in &parcel.rejects {
            *if reject.position.is_some() { &mut self.read } else { &mut self.unreadable_files } +=
                u64::from(!reject.warning);
            rejects.add(reject)?;
        }
        Ok(())
    }

    /// Reads the inputs as one load, and adds what became of them.
    pub async fn load(
        &mut self,
        catalogue: &Catalogue,
        mut feed: Feed<'_>,
        inputs: &Inputs,
        rejects: &mut RejectsFile,
    ) -> Result<()> {
        tokio::task::block_in_place(|| {
            inputs.read(&catalogue.config.readers, feed.began, |reading| {
                match reading {
                    Reading::Item(item, from) => {
                        if let Some(parcel) = feed.packer.take(item, from) {
                            self.note(&parcel, rejects)?;
                            inputs.bar.set_message(counted(self.read, "record"));
                            input::wait(feed.send(parcel))?;
                        }
                    }
                    Reading::End(name, error) => feed.packer.end_file(name, error),
                }
                Ok(())
            })
        })?;
        self.load = feed.load.clone();
        let fed = feed.finish(|parcel| self.note(parcel, rejects)).await?;
        self.stale += fed.outcomes.stale;
        self.unchanged += fed.outcomes.unchanged;
        self.changed += fed.outcomes.changed;
        self.documents_written += fed.documents_written;
        // The loader's have their file's name, and were noted on the way.
        let later = |reject: Reject| match reject.file {
            Some(_) => Ok(()),
            None => rejects.add(&Reject {
                file: reject
                    .position
                    .and_then(|(file, _)| inputs.paths.get(file as usize))
                    .map(|path| input::name_of(path)),
                ..reject
            }),
        };
        rejects::each(&catalogue.services.store, Some(&self.load), later).await?;
        (self.rejected, self.warnings) = (rejects.rejected, rejects.warnings);
        self.rejects_file = rejects.written().map(PathBuf::from);
        Ok(())
    }

    pub fn print(&self, common: &Common, started: Instant) -> Result<()> {
        if common.json {
            return print_json(self);
        }
        say!("Read {} in {:.1} s.", counted(self.read, "record"), started.elapsed().as_secs_f64());
        let lines = [
            (self.changed, "new or changed"),
            (self.unchanged, "unchanged"),
            (self.stale, "older than what is stored, so ignored"),
            (self.rejected, "rejected"),
            (self.removed, "no longer in the source, so deleted"),
        ];
        for (count, what) in lines.into_iter().filter(|(count, _)| *count > 0) {
            say!("{:>11} {what}", indicatif::HumanCount(count).to_string());
        }
        match &self.dry_run {
            Some(effects) => effects.print()?,
            None => say!("Wrote {} to the index.", counted(self.documents_written, "document")),
        }
        Ok(())
    }
}

impl Load {
    pub async fn run(self, common: &Common) -> Result<ExitCode> {
        let started = Instant::now();
        let inputs = self.files.find(&common.location.data)?;
        self.rejects.iter().try_for_each(|path| rejects_file::refuse_to_overwrite(path, &inputs.paths))?;
        let catalogue = if self.dry_run {
            Catalogue::rehearsal_at(&common.location).await?
        } else {
            common.open(Access::Load).await?
        };
        catalogue.ensure_restored().await?;
        let before = catalogue.state.snapshot().await?.filter(|_| self.replace);

        let feed = catalogue.feed().await?;
        let name = if self.replace { format!("{}-replace", feed.load) } else { feed.load.clone() };
        let mark = catalogue.begin_load(&name, inputs.description()).await?;
        let default_path =
            (!self.dry_run).then(|| rejects_file::default_path(&common.location, &format!("{}.jsonl", feed.load)));
        let mut rejects = RejectsFile::new(self.rejects.clone().or(default_path), inputs.bar.clone());
        let (mut summary, began) = (Summary::default(), feed.began);
        summary.load(&catalogue, feed, &inputs, &mut rejects).await?;
        rejects.conclude();
        let mut replaced = Ok(());
        if self.replace {
            replaced = self.replace(&catalogue, before, began, &mut summary).await;
        }
        if self.dry_run {
            summary.dry_run = Some(dry_run::effects(&catalogue).await?);
            summary.documents_written = 0;
        }
        catalogue.end_load(mark).await?;
        catalogue.close().await?;
        summary.print(common, started)?;
        replaced?;
        ensure!(summary.read > 0 || summary.unreadable_files == 0, "nothing could be read");
        Ok(super::exit_status(summary.rejected))
    }

    /// Declares the load to be the whole of its source, once it is known how much that deletes.
    async fn replace(
        &self,
        catalogue: &Catalogue,
        before: Option<fonds_shared::state::Snapshot>,
        began: Micros,
        summary: &mut Summary,
    ) -> Result<()> {
        let only_source = summary.sources.first().filter(|source| summary.sources.len() == 1 && !source.is_empty());
        let Some(source) = self.files.source.as_ref().or(only_source).cloned() else {
            bail!("{KEPT}: they do not all have one source; name the one to replace with --source");
        };
        let set = match &self.table {
            Some(table) => RecordSet::table(&source, &table.to_lowercase()),
            None => RecordSet::Source(source.clone()),
        };
        let (members, absent) = count_members(&catalogue.snapshot().await?.rows, &set, began).await?;
        if let Some(table) = &self.table {
            ensure!(members > absent, "{KEPT}: none of them is a row of the table {table} of {source}; check --table");
        }
        let present = match (before, &set) {
            (None, _) => 0,
            (Some(before), RecordSet::Source(_)) => {
                let census: Census = before.rows.row(&source).await?;
                census.0.iter().sum::<u64>() - census.0[Status::Deleted as usize]
            }
            (Some(before), _) => count_members(&before.rows, &set, began).await?.0,
        };
        if !self.force {
            guard_removal(summary.rejected, absent, present, &source).context(KEPT)?;
        }
        summary.documents_written += catalogue.submit(|part, _| part.sets.push((set, began))).await?.documents_written;
        summary.removed = absent;
        Ok(())
    }
}

/// How many records a set has, and how many of those have not arrived since `began`.
async fn count_members(rows: &Rows, set: &RecordSet, began: Micros) -> Result<(u64, u64)> {
    let (mut scan, mut members, mut absent) = (rows.scan(&key_of(Entry::TABLE, set.id_prefix()), &[]).await?, 0, 0);
    while let Some((id, entry)) = scan.next_row::<Entry>().await? {
        let Some(record) = entry.record.filter(|record| record.is_in(&id, set)) else { continue };
        members += 1;
        absent += u64::from(record.last_seen() < began);
    }
    Ok((members, absent))
}

pub const KEPT: &str = "the records were loaded, but nothing was deleted";

/// Refuses to delete a source's absent records when their absence looks like a fault.
pub fn guard_removal(rejected: u64, absent: u64, present: u64, source: &str) -> Result<()> {
    ensure!(rejected == 0, "a rejected record would count as gone; mend it, or add --force");
    ensure!(
        absent * 10 <= present,
        "{absent} of the {} of {source} would go, which is over a tenth; if that is right, add --force",
        counted(present, "record")
    );
    Ok(())
}
