//! `fonds convert`: prints the native records that files would give, without loading them.

use fonds_intake::{InputFile, Reading};
use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use fonds_common::located;
use fonds_common::rejects::Reject;
use fonds_formats::Item;
use fonds_model::{Record, native};

use super::Common;
use super::input::Files;
use super::rejects_file::RejectsFile;

/// The arguments of `fonds convert`.
#[derive(clap::Args)]
pub struct Convert {
    #[command(flatten)]
    files: Files,
}

/// Returns the record that was read, if it is a valid one, and reports any fault to `rejects`.
pub fn valid_record(file: &InputFile, reading: Reading, rejects: &mut RejectsFile) -> Result<Option<Record>> {
    let from = file.provenance();
    match reading {
        Reading::Item(Item::Record { line, record, warnings, .. }) => {
            for fault in warnings {
                rejects.add(&Reject { warning: true, ..located(fault, from, line) })?;
            }
            return Ok(Some(*record));
        }
        Reading::Item(Item::Invalid { line, fault, .. }) => rejects.add(&located(fault, from, line))?,
        Reading::Item(Item::Bad { line, fault, text }) => {
            rejects.add(&Reject { warning: text.is_empty(), ..located(fault, from, line) })?
        }
        Reading::End(Some(error)) => rejects.add(&Reject::of_file(&file.name, format!("{error:#}")))?,
        Reading::Item(Item::WholeSet(_)) | Reading::End(None) => {}
    }
    Ok(None)
}

impl Convert {
    pub async fn run(self, common: &Common) -> Result<ExitCode> {
        let inputs = self.files.find(&common.location.data)?;
        inputs.bar.set_draw_target(indicatif::ProgressDrawTarget::hidden());
        let config = common.location.configuration().await?;
        let mut out = std::io::BufWriter::with_capacity(1 << 16, std::io::stdout().lock());
        let mut rejects = RejectsFile::new(None, inputs.bar.clone());
        inputs.read(&config.readers, 0, |file, reading| {
            let record = valid_record(file, reading, &mut rejects)?;
            Ok(record.iter().try_for_each(|record| writeln!(out, "{}", native::write(record)))?)
        })?;
        out.flush()?;
        Ok(super::exit_status(rejects.rejected))
    }
}
