//! `fonds report`: prints how far records got, and how long each stage took, from the trails.

use anyhow::Result;
use fonds_model::Micros;
use fonds_trail::report::{self, Cohort, Grouping, Selection};
use indicatif::HumanCount;

use super::Common;
use super::replay::parse_time;
use crate::local::Access;
use crate::say;
use crate::terminal::print_json;
use crate::wording::{PERCENTILES, duration, percentiles, share, why_stopped};

/// The arguments of `fonds report`.
#[derive(clap::Args)]
pub struct Report {
    /// Only this source's records
    #[arg(long)]
    source: Option<String>,
    /// Only this load's records; `--by load` lists the loads
    #[arg(long)]
    load: Option<String>,
    /// Only what was read at or after this time, such as 2024-02-01T09:30:00Z
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<Micros>,
    /// Only what was read before this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<Micros>,
    /// Report on each cohort as well as on all together
    #[arg(long)]
    by: Option<By>,
    /// How many of the ids that stopped at each step to name
    #[arg(long, default_value_t = 5, value_name = "COUNT")]
    ids: usize,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum By {
    Source,
    Load,
    Day,
    Hour,
}

fn print(name: &str, cohort: &Cohort) -> Result<()> {
    say!("{name}");
    for reached in &cohort.funnel {
        let count = HumanCount(reached.count).to_string();
        say!("  {:22}{count:>11}{:>11}", reached.step.name(), share(reached.count, cohort));
    }
    for stopped in &cohort.stopped {
        let count = HumanCount(stopped.count).to_string();
        say!("  stopped at {:11}{count:>11}  {}", stopped.step.name(), why_stopped(stopped.step));
        for id in &stopped.ids {
            say!("      {id}");
        }
    }
    let row = |cells: [String; 4]| cells.map(|cell| format!("{cell:>11}")).concat();
    if !cohort.latencies.is_empty() {
        say!("  {:22}{}", "latency", row(PERCENTILES.map(String::from)));
    }
    for latency in &cohort.latencies {
        say!("  {:22}{}", latency.stage, row(percentiles(latency).map(duration)));
    }
    Ok(())
}

impl Report {
    pub async fn run(self, common: &Common) -> Result<()> {
        let Self { source, load, since, until, by, ids } = self;
        let by = by.map(|by| match by {
            By::Source => Grouping::Source,
            By::Load => Grouping::Load,
            By::Day => Grouping::Day,
            By::Hour => Grouping::Hour,
        });
        let store = common.open(Access::Read).await?.services.store;
        let report = report::report(&store, &Selection { source, load, since, until, by, ids }).await?;
        if common.json {
            return print_json(&report);
        }
        if report.all.funnel[0].count == 0 {
            say!("The trails hold no such record. They may have expired, or the choice may be too narrow.");
            return Ok(());
        }
        for (name, cohort) in &report.cohorts {
            print(if name.is_empty() { "(no source)" } else { name }, cohort)?;
            say!("");
        }
        print("All", &report.all)
    }
}
