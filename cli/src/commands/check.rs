//! `fonds check`: prints the problems that cataloguers should fix, as a summary, CSV or JSON.

use anyhow::Result;
use fonds_catalogue::check;
use fonds_catalogue::words::counted;

use super::Common;
use crate::local::Access;
use crate::say;
use crate::terminal::{print_json, progress};

const MOST_SHOWN: u64 = 10;

/// The arguments of `fonds check`.
#[derive(clap::Args)]
pub struct Check {
    /// Print every problem as CSV, for a spreadsheet
    #[arg(long, conflicts_with = "json")]
    csv: bool,
}

/// Makes a cell safe for a spreadsheet, which would run one that starts like a formula.
fn as_text(cell: &str) -> String {
    let cell = crate::terminal::plain(cell);
    if cell.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{cell}") } else { cell }
}

impl Check {
    pub async fn run(self, common: &Common) -> Result<()> {
        let rows = common.open(Access::Read).await?.snapshot().await?.rows;
        let bar = progress("Checking", None);
        let kinds =
            check::summary(&rows, if common.json || self.csv { usize::MAX } else { MOST_SHOWN as usize }).await?;
        drop(bar);
        let mut problems = kinds.values().flat_map(|(_, problems)| problems);
        if common.json {
            return problems.try_for_each(print_json);
        }
        if self.csv {
            let mut out = csv::Writer::from_writer(std::io::stdout());
            let rows = problems.map(|problem| [problem.kind.into(), problem.id.as_str(), &problem.detail]);
            for row in [["problem", "id", "detail"]].into_iter().chain(rows) {
                out.write_record(row.map(as_text)).map_err(std::io::Error::from)?;
            }
            return Ok(out.flush()?);
        }
        for (kind, (count, examples)) in &kinds {
            say!("{}: {}", <&str>::from(*kind), indicatif::HumanCount(*count));
            for problem in examples {
                say!("  {}: {}", problem.id, problem.detail);
            }
            if *count > MOST_SHOWN {
                say!("  and {} more; --csv lists all", count - MOST_SHOWN);
            }
        }
        say!("{} found.", counted(kinds.values().map(|(count, _)| count).sum(), "problem"));
        Ok(())
    }
}
