//! `fonds load`: reads files as one load, waits until it is searchable, and says what became of the records.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use fonds_catalogue::Catalogue;
use fonds_catalogue::dry_run::{DryRunChanges, effects};
use fonds_catalogue::replace::{self, NOTHING_DELETED, Replacement};
use fonds_catalogue::submit::LoadWriter;
use fonds_catalogue::words::counted;
use fonds_common::PackedPart;
use fonds_common::rejects::{self, Reject};
use fonds_model::Micros;
use fonds_state::Snapshot;
use serde::Serialize;

use super::Common;
use super::changes::print_changes;
use super::input::{self, Files, Inputs};
use super::rejects_file::{self, RejectsFile};
use crate::local::Access;
use crate::say;
use crate::terminal::print_json;

/// The arguments of `fonds load`.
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
    /// Replace whatever has a record's id, however unlike it. With --replace, also go on despite rejects, or when
    /// over a tenth of the source would go
    #[arg(long)]
    force: bool,
    /// List the merges, deletions and newly public works, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Where rejected records go [default: in the data folder, under rejects/]
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,
}

/// The counts that a load or harvest prints at its end.
#[derive(Default, Serialize)]
pub struct Summary {
    load: String,
    pub read: u64,
    pub rejected: u64,
    stale: u64,
    unchanged: u64,
    /// How many records were deleted because their source or finding aid no longer has them.
    pub removed: u64,
    /// The components that were blocked, because they could be blocked ones under new ids.
    blocked: Vec<String>,
    warnings: u64,
    pub documents_written: u64,
    rejects_file: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dry_run: Option<DryRunChanges>,
    #[serde(skip)]
    changed: u64,
    #[serde(skip)]
    pub unreadable_files: u64,
    /// How many of the rejects were refused because something else has their ids.
    #[serde(skip)]
    ids_taken: u64,
    #[serde(skip)]
    sources: BTreeSet<String>,
}

impl Summary {
    fn note(&mut self, packed: &PackedPart, rejects: &mut RejectsFile) -> Result<()> {
        self.read += packed.read.values().map(|ids| ids.len() as u64).sum::<u64>();
        // Only a few sources are kept, since two are enough to show that the load has more than one.
        self.sources.extend(packed.read.keys().take(2_usize.saturating_sub(self.sources.len()) * 2).cloned());
        for reject in &packed.rejects {
            *if reject.position.is_some() { &mut self.read } else { &mut self.unreadable_files } +=
                u64::from(!reject.warning);
            self.ids_taken += u64::from(reject.id_is_taken);
            rejects.add(reject)?;
        }
        Ok(())
    }

    /// Reads the inputs as one load, and adds what became of them.
    pub async fn load(
        &mut self,
        catalogue: &Catalogue,
        mut writer: LoadWriter<'_>,
        inputs: &Inputs,
        force: bool,
        rejects: &mut RejectsFile,
    ) -> Result<()> {
        let mut intake = catalogue.intake(force, writer.packer.lead());
        tokio::task::block_in_place(|| {
            inputs.read_through(&mut intake, &catalogue.config.readers, writer.began, |settled| {
                if let Some(packed) = settled.pack(&mut writer.packer) {
                    self.note(&packed, rejects)?;
                    inputs.bar.set_message(counted(self.read, "record"));
                    input::wait(writer.send(packed))?;
                }
                Ok(())
            })
        })?;
        self.removed += intake.effects.removed.values().sum::<u64>();
        self.blocked.append(&mut intake.effects.blocked);
        drop(intake);
        self.load = writer.submit(|packed| self.note(packed, rejects)).await?;
        let outcome = catalogue.wait_for(&self.load, catalogue.wait_limit).await?;
        self.stale += outcome.outcomes.stale;
        self.unchanged += outcome.outcomes.unchanged;
        self.changed += outcome.outcomes.changed;
        self.documents_written += outcome.documents_written;
        // Rejects that name a file were noted while reading. The others come from later stages.
        let later = |reject: Reject| {
            let file =
                reject.position.and_then(|(file, _)| inputs.paths.get(file as usize)).map(|path| input::name_of(path));
            if reject.file.is_some() { Ok(()) } else { rejects.add(&Reject { file, ..reject }) }
        };
        rejects::each(&catalogue.services.store, Some(&self.load), later).await?;
        (self.rejected, self.warnings) = (rejects.rejected, rejects.warnings);
        self.rejects_file = rejects.written().map(PathBuf::from);
        Ok(())
    }

    /// A block that was not asked for needs the operator's attention, as a reject does.
    pub fn exit_status(&self) -> ExitCode {
        super::exit_status(self.rejected + self.blocked.len() as u64)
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
            (self.blocked.len() as u64, "blocked, since they could be hidden components under new ids"),
        ];
        for (count, what) in lines.into_iter().filter(|(count, _)| *count > 0) {
            say!("{:>11} {what}", indicatif::HumanCount(count).to_string());
        }
        print_changes(self.documents_written, self.dry_run.as_ref())
    }
}

impl Load {
    pub async fn run(self, common: &Common) -> Result<ExitCode> {
        let started = Instant::now();
        let inputs = self.files.find(&common.location.data)?;
        self.rejects.iter().try_for_each(|path| rejects_file::refuse_to_overwrite(path, &inputs.paths))?;
        let catalogue = common.open_or_copy(Access::Load, self.dry_run).await?;
        catalogue.ensure_no_unfinished_restore().await?;
        let before = catalogue.state.snapshot().await?.filter(|_| self.replace);

        let writer = catalogue.new_load().await?;
        let name = if self.replace { format!("{}-replace", writer.load) } else { writer.load.clone() };
        let mark = catalogue.mark_load(&name, inputs.description()).await?;
        let default_path =
            (!self.dry_run).then(|| rejects_file::default_path(&common.location, &format!("{}.jsonl", writer.load)));
        let mut rejects = RejectsFile::new(self.rejects.clone().or(default_path), inputs.bar.clone());
        let (mut summary, began) = (Summary::default(), writer.began);
        summary.load(&catalogue, writer, &inputs, self.force, &mut rejects).await?;
        rejects.conclude();
        let mut replaced = Ok(());
        if self.replace {
            replaced = self.replace(&catalogue, before, began, &mut summary).await;
        }
        if self.dry_run {
            (summary.dry_run, summary.documents_written) = (effects(&catalogue).await?, 0);
        }
        catalogue.unmark_load(mark).await?;
        catalogue.close().await?;
        summary.print(common, started)?;
        replaced?;
        ensure!(summary.read > 0 || summary.unreadable_files == 0, "nothing could be read");
        Ok(summary.exit_status())
    }

    /// Deletes what the source has and this load did not.
    async fn replace(
        &self,
        catalogue: &Catalogue,
        before: Option<Snapshot>,
        began: Micros,
        summary: &mut Summary,
    ) -> Result<()> {
        let only_source = summary.sources.first().filter(|source| summary.sources.len() == 1 && !source.is_empty());
        let Some(source) = self.files.source.as_ref().or(only_source) else {
            bail!("{NOTHING_DELETED}: they do not all have one source; name the one to replace with --source");
        };
        let (table, rejected, force) = (self.table.as_deref(), summary.rejected - summary.ids_taken, self.force);
        let (removed, written) =
            replace::replace(catalogue, Replacement { source, table, before, began, rejected, force }).await?;
        (summary.removed, summary.documents_written) = (summary.removed + removed, summary.documents_written + written);
        Ok(())
    }
}
