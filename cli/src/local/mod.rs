//! Opens the catalogue that a command names. For a data folder, it also runs the stages in this process.

mod dry_run;
mod folder;
mod opening;
mod runner;
mod scratch;
mod workers;

pub use dry_run::dry_run_copy;
pub use opening::{Access, Location, catch_up_and_report, remote_index};
pub use runner::{Place, in_process};
