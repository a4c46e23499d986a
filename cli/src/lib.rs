//! The `fonds` command: arguments and printing, the data folder with its in-process stages, and the site.

pub mod commands;
mod description;
#[cfg(feature = "remote")]
mod harvester;
pub mod local;
mod site;
pub mod terminal;
mod wording;

use fonds_common::environment::cores;

/// Builds the async runtime. The stages compute for long stretches, so each needs a thread even on a small machine.
pub fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    // Each file read takes a blocking thread, and each thread its own heap; 512 of them took gigabytes.
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(cores() + 4)
        .max_blocking_threads(cores() + 4)
        .enable_all()
        .build()
}
