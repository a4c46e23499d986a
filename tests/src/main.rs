//! `lab`: generates catalogues, and runs the simulation and the benchmarks.

use anyhow::Result;
use clap::Parser;
use fonds_tests::generator::{Generator, Shape};
use fonds_tests::{bench, simulation};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
#[command(name = "lab")]
enum Command {
    /// Print a catalogue
    Generate {
        #[arg(long, default_value_t = 324_000)]
        records: u64,
        #[arg(long, value_enum, default_value_t = Shape::Wellcome)]
        shape: Shape,
        /// Raise every version, and alter one live record in this many
        #[arg(long)]
        altered: Option<u64>,
    },
    /// Run the fault simulation
    Simulate {
        #[arg(long, default_value_t = 1000)]
        seeds: u64,
        #[arg(long, default_value_t = 0)]
        from: u64,
    },
    /// Run the benchmarks
    Bench(bench::Options),
}

fn main() -> Result<()> {
    if let Ok(filter) = std::env::var("FONDS_LOG") {
        tracing_subscriber::fmt().with_writer(std::io::stderr).with_env_filter(filter).init();
    }
    match Command::parse() {
        Command::Generate { records, shape, altered } => {
            Generator::new(records, altered).write(shape, std::io::stdout().lock())
        }
        Command::Simulate { seeds, from } => {
            let total = simulation::run_many(from..from + seeds)?;
            println!("{seeds} seeds passed, with {} requests and these faults:", total.requests);
            total.faults.iter().for_each(|(fault, count)| println!("{count:>9}  {fault}"));
            Ok(())
        }
        Command::Bench(options) => options.run(),
    }
}
