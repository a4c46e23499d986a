//! The subcommands, one file each. They take arguments, call an operation, and print its result.

mod backup;
mod block;
mod blocks;
mod changes;
mod check;
mod convert;
mod diff;
mod explain;
mod export;
#[cfg(feature = "remote")]
mod harvest;
mod input;
mod load;
mod redrive;
mod reindex;
mod rejects_file;
mod replay;
mod report;
mod search;
mod serve;
mod shadow;
mod show;
mod status;
mod trail;
mod tree;
mod verify;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use fonds_catalogue::{Catalogue, ErrorKind};

use crate::local::{Access, Location, dry_run_copy};
use crate::say;
use crate::terminal::print_json;

/// The exit status of a command that finished, though it rejected something.
const REJECTED: u8 = 3;

/// Matches and merges catalogue records, embeds their hierarchies, and keeps one search index.
#[derive(Parser)]
#[command(
    name = "fonds",
    version,
    after_help = "Exit status: 0 done; 1 failed; 2 wrong usage; 3 done, with records rejected."
)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: Common,
}

/// The arguments that every subcommand takes.
#[derive(clap::Args)]
pub struct Common {
    /// Print JSON, for programs
    #[arg(long, global = true)]
    pub json: bool,
    #[command(flatten)]
    pub location: Location,
}

impl Common {
    pub async fn open(&self, access: Access) -> Result<Catalogue> {
        self.location.open(access).await
    }

    /// Prints a result as JSON, or else this line about it.
    fn print(&self, result: &impl serde::Serialize, line: &str) -> Result<()> {
        if self.json {
            return print_json(result);
        }
        say!("{line}");
        Ok(())
    }

    /// Opens the catalogue or, for a dry run, a throwaway copy of it.
    async fn open_or_copy(&self, access: Access, dry_run: bool) -> Result<Catalogue> {
        if dry_run { dry_run_copy(&self.location).await } else { self.open(access).await }
    }
}

#[derive(Subcommand)]
enum Command {
    /// Load files, folders or standard input, and wait until they are searchable
    Load(load::Load),
    /// Load what has changed in an OAI-PMH repository
    #[cfg(feature = "remote")]
    Harvest(harvest::Harvest),
    /// Print the records that files would give, without loading them
    Convert(convert::Convert),
    /// Search the visible works, best first
    Search(Box<search::Search>),
    /// Show one work, following redirects
    Show(show::Show),
    /// Draw a work's hierarchy
    Tree(tree::Tree),
    /// Print every document in the index, one a line
    Export,
    /// Count records, and say what is still waiting
    Status,
    /// Stop waiting for an interrupted load, restore or replay that will not be run again
    Abandon {
        /// Its name, as `fonds status` gives it
        load: String,
    },
    /// Say why a record is merged and placed as it is
    Explain(explain::Explain),
    /// List what cataloguers should fix
    Check(check::Check),
    /// Show what each stage did with one record, and when
    Trail(trail::Trail),
    /// Count how far records got, and how long each stage took
    Report(report::Report),
    /// Open a read-only site: search, works, problems and status
    Serve(serve::Serve),
    /// Compare the index with the state, and the state with source files
    Verify(verify::Verify),
    /// Hide a work or a record, or undo the link between two names
    Block(block::Block),
    /// Add a missing link
    Link(block::Link),
    /// Lift a block, or remove an added link
    Unblock(block::Block),
    /// List blocks and added links, or import them
    Blocks(blocks::Blocks),
    /// Build a new index from the state, and switch to it
    Reindex(reindex::Reindex),
    /// Compare two indices or exports, field by field
    Diff(diff::Diff),
    /// Bring this catalogue up to date with another, under its own configuration
    Shadow(shadow::Shadow),
    /// Send accepted input again, from the journal
    Replay(replay::Replay),
    /// Return dead letters to their queues
    Redrive,
    /// Write records, versions and blocks as portable JSON Lines
    Backup(backup::Backup),
    /// Load a backup
    Restore(backup::Restore),
    /// Compact the state and expire old input now
    Tidy,
}

impl Arguments {
    /// Runs the command on a runtime of its own.
    pub fn run_to_end(self) -> Result<ExitCode> {
        let runtime = crate::runtime()?;
        let outcome = runtime.block_on(self.run());
        runtime.shutdown_background();
        outcome
    }

    async fn run(self) -> Result<ExitCode> {
        let common = &self.common;
        let done = |()| ExitCode::SUCCESS;
        match self.command {
            Command::Load(command) => command.run(common).await,
            #[cfg(feature = "remote")]
            Command::Harvest(command) => command.run(common).await,
            Command::Convert(command) => command.run(common).await,
            Command::Search(command) => command.run(common).await,
            Command::Show(command) => command.run(common).await.map(done),
            Command::Tree(command) => command.run(common).await.map(done),
            Command::Export => export::run(common).await.map(done),
            Command::Status => status::run(common).await.map(done),
            Command::Abandon { load } => status::abandon(common, &load).await.map(done),
            Command::Explain(command) => command.run(common).await.map(done),
            Command::Check(command) => command.run(common).await.map(done),
            Command::Trail(command) => command.run(common).await.map(done),
            Command::Report(command) => command.run(common).await.map(done),
            Command::Serve(command) => command.run(common).await.map(done),
            Command::Verify(command) => command.run(common).await,
            Command::Block(command) => command.block(common).await.map(done),
            Command::Link(command) => command.run(common).await.map(done),
            Command::Unblock(command) => command.unblock(common).await.map(done),
            Command::Blocks(command) => command.run(common).await,
            Command::Reindex(command) => command.run(common).await.map(done),
            Command::Diff(command) => command.run(common).await.map(done),
            Command::Shadow(command) => command.run(common).await.map(done),
            Command::Replay(command) => command.run(common).await.map(done),
            Command::Redrive => redrive::run(common).await.map(done),
            Command::Backup(command) => command.run(common).await.map(done),
            Command::Restore(command) => command.run(common).await.map(done),
            Command::Tidy => tidy(common).await.map(done),
        }
    }
}

async fn tidy(common: &Common) -> Result<()> {
    let catalogue = common.open(Access::Change).await?;
    catalogue.pipeline.tidy(&catalogue, true).await?;
    catalogue.close().await?;
    let is_remote = catalogue.pipeline.is_remote();
    let woken = "The housekeeper has been woken, and will do what is due.";
    let line = if is_remote { woken } else { "The state is compacted, and what had expired is gone." };
    common.print(&serde_json::json!({"tidied": !is_remote}), line)
}

fn exit_status(rejected: u64) -> ExitCode {
    if rejected > 0 { REJECTED.into() } else { ExitCode::SUCCESS }
}

/// Closes the catalogue if an operation was refused or found nothing, since it has then left no work unfinished.
async fn closing_if_refused<T>(catalogue: &Catalogue, outcome: fonds_catalogue::Result<T>) -> Result<T> {
    if outcome.as_ref().is_err_and(|error| matches!(error.kind, ErrorKind::NotFound | ErrorKind::Refused)) {
        catalogue.close().await?;
    }
    Ok(outcome?)
}
