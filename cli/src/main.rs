//! The `fonds` program: parses the arguments, runs the command, and turns its outcome into an exit status.

use std::process::ExitCode;

use clap::Parser;
use fonds_catalogue::ErrorKind;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let arguments = fonds::commands::Arguments::parse();
    if let Ok(filter) = std::env::var("FONDS_LOG") {
        tracing_subscriber::fmt().with_writer(std::io::stderr).with_env_filter(filter).init();
    }
    let outcome = arguments.run_to_end();
    outcome.unwrap_or_else(|error| {
        let error = fonds_catalogue::Error::from(error);
        // A closed pipe, as in `fonds export | head`, is not a failure.
        if error.kind == ErrorKind::OutputClosed {
            return ExitCode::SUCCESS;
        }
        eprintln!("fonds: {}", fonds::terminal::plain(&error.to_string()));
        ExitCode::FAILURE
    })
}
