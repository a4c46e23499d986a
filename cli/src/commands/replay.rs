//! `fonds replay`: sends accepted input again, from a journal.

use anyhow::Result;
use fonds_catalogue::words::counted;
use fonds_model::{Micros, time};

use super::changes::wrote;
use super::{Common, closing_if_refused};
use crate::local::{Access, Location};

/// The arguments of `fonds replay`.
#[derive(clap::Args)]
pub struct Replay {
    /// Only this record; may be repeated
    #[arg(long)]
    id: Vec<String>,
    /// Only this source's records
    #[arg(long)]
    source: Option<String>,
    /// Only what arrived at or after this time, such as 2024-02-01T09:30:00Z
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<Micros>,
    /// Only what arrived before this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<Micros>,
    /// Read another catalogue's journal: its data folder or stack file
    #[arg(long, value_name = "CATALOGUE")]
    from: Option<std::path::PathBuf>,
    /// With --from, go on though the journal does not reach back to the backup, and takedowns may be lost
    #[arg(long, requires = "from")]
    force: bool,
}

pub fn parse_time(text: &str) -> Result<Micros, &'static str> {
    time::parse(text).ok_or("write it like 2024-02-01 or 2024-02-01T09:30:00Z")
}

impl Replay {
    pub async fn run(self, common: &Common) -> Result<()> {
        let Self { id, source, since, until, from, force } = self;
        let catalogue = common.open(Access::Change).await?;
        let other = match from {
            Some(path) => Some((Location::at(&path).open(Access::Read).await?, path.display().to_string())),
            None => None,
        };
        let from = other.as_ref().map(|(other, name)| (other, name.clone()));
        let replay = fonds_catalogue::replay::Replay { id, source, since, until, from, force };
        let replayed = closing_if_refused(&catalogue, replay.run(&catalogue).await).await?;
        catalogue.close().await?;

        let others = match replayed.other_takedowns {
            0 => String::new(),
            count => format!(" and {}", counted(count, "other takedown")),
        };
        let (records, lacked, wrote) =
            (counted(replayed.read, "record"), replayed.changed, wrote(replayed.documents_written));
        common.print(&replayed, &format!("Replayed {records}{others}; {lacked} of them were new or changed. {wrote}"))
    }
}
