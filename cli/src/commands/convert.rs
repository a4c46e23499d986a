//! `fonds convert`: prints the native records that files would give, without loading them.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use fonds_common::located;
use fonds_common::rejects::Reject;
use fonds_formats::Item;
use fonds_model::{Record, native};

use super::Common;
use super::input::{Files, Inputs, Reading};
use super::rejects_file::RejectsFile;

/// The arguments of `fonds convert`.
#[derive(clap::Args)]
pub struct Convert {
    #[command(flatten)]
    files: Files,
}

/// Visits the valid records of the inputs, and reports the rest on standard error. Returns how many were rejected.
pub fn each_record(
    inputs: &Inputs,
    settings: &fonds_formats::Settings,
    mut visit: impl FnMut(Record) -> Result<()>,
) -> Result<u64> {
    let mut rejects = RejectsFile::new(None, inputs.bar.clone());
    inputs.read(settings, 0, |reading| match reading {
        Reading::Item(Item::Record { line, record, warnings, .. }, from) => {
            for fault in warnings {
                rejects.add(&Reject { warning: true, ..located(fault, from, line) })?;
            }
            visit(*record)
        }
        Reading::Item(Item::Invalid { line, fault, .. }, from) => rejects.add(&located(fault, from, line)),
        Reading::Item(Item::Bad { line, fault, text }, from) => {
            rejects.add(&Reject { warning: text.is_empty(), ..located(fault, from, line) })
        }
        Reading::End(name, Some(error)) => rejects.add(&Reject::of_file(name, format!("{error:#}"))),
        Reading::Item(Item::WholeSet(_), _) | Reading::End(_, None) => Ok(()),
    })?;
    Ok(rejects.rejected)
}

impl Convert {
    pub async fn run(self, common: &Common) -> Result<ExitCode> {
        let inputs = self.files.find(&common.location.data)?;
        inputs.bar.set_draw_target(indicatif::ProgressDrawTarget::hidden());
        let config = common.location.configuration().await?;
        let mut out = std::io::BufWriter::with_capacity(1 << 16, std::io::stdout().lock());
        let rejected =
            each_record(&inputs, &config.readers, |record| Ok(writeln!(out, "{}", native::write(&record))?))?;
        out.flush()?;
        Ok(super::exit_status(rejected))
    }
}
