//! `fonds harvest`: loads an OAI-PMH repository's changes, and deletes the records that it no longer lists.

mod comparison;
mod register;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use fonds_catalogue::Catalogue;
use fonds_catalogue::replace::{NOTHING_DELETED, guard_removal};
use fonds_formats::oai_response::DEFAULT_SOURCE;

use super::Common;
use super::input::Inputs;
use super::load::Summary;
use super::rejects_file::{self, RejectsFile};
use crate::harvester::{Client, Harvester, Listing, RETRIES, Selection, TIMEOUT};
use crate::local::Access;
use comparison::Comparison;
use register::Register;

/// How many records that have come back are fetched for one load.
const RETURNS_PER_LOAD: usize = 20;

/// The arguments of `fonds harvest`.
#[derive(clap::Args)]
pub struct Harvest {
    /// The repository's OAI-PMH base URL
    url: String,
    /// Names the source, and keeps its local ids apart from another's
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    source: Option<String>,
    /// The metadata prefix [default: the richest of EAD, MARC 21 and Dublin Core that it offers]
    #[arg(long)]
    prefix: Option<String>,
    /// Only this OAI set
    #[arg(long)]
    set: Option<String>,
    /// Where it keeps its place; delete it to harvest everything again [default: in the data folder, under harvests/]
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
    /// Delete what is no longer listed despite rejects, or when over a tenth of the source would go
    #[arg(long)]
    force: bool,
}

impl Harvest {
    pub async fn run(self, common: &Common) -> Result<ExitCode> {
        let started = Instant::now();
        let catalogue = common.open(Access::Load).await?;
        catalogue.ensure_no_unfinished_restore().await?;
        let meta = catalogue.rows().await?.meta().await?.context("there is no state")?;
        let register = Register { data: &common.location.data, state: meta.generations[0].state_id(), options: &self };
        let client = Client::new(&self.url, RETRIES, TIMEOUT)?;
        let harvester =
            Harvester::new(client, self.prefix.as_deref(), self.set.as_deref(), &register.checkpoint()).await?;
        let mut note = register.note(harvester.selection())?;
        note.is_complete &= !harvester.is_full();
        register.store(&note)?;

        let Selection { url, set, .. } = harvester.selection();
        let description =
            format!("a harvest of {url}{}", set.as_ref().map(|set| format!(", set {set}")).unwrap_or_default());
        let name = format!("harvest-{}.jsonl", catalogue.services.clock.now());
        let rejects = RejectsFile::new(
            Some(rejects_file::default_path(&common.location, &name)),
            indicatif::ProgressBar::hidden(),
        );
        let summary = Summary::default();
        let mut run = Run { options: &self, catalogue: &catalogue, harvester, register, note, rejects, summary };
        let mark = catalogue.mark_load(&format!("harvest-{}", catalogue.services.clock.now()), description).await?;
        run.load_changes().await?;
        let compared = run.compare().await;
        catalogue.unmark_load(mark).await?;
        catalogue.close().await?;
        run.rejects.conclude();
        run.summary.print(common, started)?;
        compared?;
        Ok(run.summary.exit_status())
    }

    fn source(&self) -> &str {
        self.source.as_deref().unwrap_or(DEFAULT_SOURCE)
    }
}

/// One harvest in progress.
struct Run<'a> {
    options: &'a Harvest,
    catalogue: &'a Catalogue,
    harvester: Harvester,
    register: Register<'a>,
    note: register::Note,
    rejects: RejectsFile,
    summary: Summary,
}

impl Run<'_> {
    async fn load_changes(&mut self) -> Result<()> {
        for number in 1.. {
            let Some(mut page) = self.harvester.next_page().await? else { break };
            self.load(vec![(format!("page {number}"), std::mem::take(&mut page.bytes))]).await?;
            self.harvester.confirm(page)?;
        }
        Ok(())
    }

    async fn load(&mut self, responses: Vec<(String, Vec<u8>)>) -> Result<()> {
        let inputs = Inputs::in_memory(responses, self.options.source.clone());
        self.summary.load(self.catalogue, self.catalogue.new_load().await?, &inputs, false, &mut self.rejects).await?;
        ensure!(self.summary.unreadable_files == 0, "a response could not be read; the next harvest asks for it again");
        Ok(())
    }

    /// Deletes what the repository has stopped listing, and brings back what it lists again.
    async fn compare(&mut self) -> Result<()> {
        if self.note.is_complete && self.harvester.reports_every_loss().await.context(NOTHING_DELETED)? {
            return Ok(());
        }
        let listing = self.harvester.list(&self.note.selection).await.context(NOTHING_DELETED)?;
        self.note.learn_repositories(&listing);
        let mut comparison = Comparison::new(self.catalogue, self.options.source(), &self.note, &listing).await?;
        self.note.returning.append(&mut comparison.returned);
        self.note.returning.retain(|identifier| listing.live.contains_key(identifier));
        self.note.is_complete = false;
        self.register.store(&self.note)?;

        // A refusal to delete must not keep out what has come back.
        let allowed = self.confirm_missing(&mut comparison, &listing).await.context(NOTHING_DELETED);
        if allowed.is_ok() {
            self.summary.documents_written += comparison.delete_missing(self.catalogue).await?;
            self.summary.removed = comparison.missing_records();
        }
        self.load_returning().await?;
        self.note.is_complete = allowed.is_ok() && !comparison.has_unreported_losses;
        self.register.store(&self.note)?;
        allowed
    }

    /// Drops from `missing` what any harvest into this source still lists, and fails unless the rest may be deleted.
    async fn confirm_missing(&self, comparison: &mut Comparison, listing: &Listing) -> Result<()> {
        if comparison.missing.is_empty() {
            return Ok(());
        }
        ensure_whole(listing, &self.note.selection)?;
        // A record can slip between two pages when an earlier one is deleted meanwhile.
        if listing.pages > 1 {
            self.spare_listed(comparison, &self.note.selection).await?;
        }
        for (file, other) in self.register.others(&self.note.selection)? {
            if comparison.missing.keys().any(|identifier| other.may_hold(identifier)) {
                self.spare_listed(comparison, &other.selection).await.with_context(|| {
                    format!("another harvest feeds this source (if it has ended, delete {})", file.display())
                })?;
            }
        }
        if self.options.force || comparison.missing.is_empty() {
            return Ok(());
        }
        let (absent, present) = (comparison.missing_records(), comparison.present);
        Ok(guard_removal(self.summary.rejected, absent, present, self.options.source())?)
    }

    async fn spare_listed(&self, comparison: &mut Comparison, selection: &Selection) -> Result<()> {
        let listing = self.harvester.list(selection).await?;
        comparison.missing.retain(|identifier, _| !listing.live.contains_key(identifier));
        if comparison.missing.is_empty() { Ok(()) } else { ensure_whole(&listing, selection) }
    }

    /// A harvest of changes misses a record that comes back with its old datestamp, so each is asked for by name.
    async fn load_returning(&mut self) -> Result<()> {
        for identifiers in Vec::from_iter(self.note.returning.clone()).chunks(RETURNS_PER_LOAD) {
            let mut responses = Vec::new();
            for identifier in identifiers {
                let response = self.harvester.record(identifier).await?;
                responses.extend(response.map(|bytes| (identifier.clone(), bytes)));
            }
            self.load(responses).await?;
        }
        self.note.returning.clear();
        Ok(())
    }
}

fn ensure_whole(listing: &Listing, selection: &Selection) -> Result<()> {
    let Some(doubt) = &listing.doubt else { return Ok(()) };
    bail!(
        "the list of identifiers from {} may be partial ({doubt}); harvest again, and if it stays so, tell its owner",
        selection.url
    )
}
