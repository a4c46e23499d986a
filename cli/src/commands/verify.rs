//! `fonds verify`: compares the index with the state, and the state with source files.

use super::rejects_file::RejectsFile;
use std::process::ExitCode;

use anyhow::Result;
use fonds_catalogue::verify::{self, Findings};
use fonds_catalogue::words::counted;
use fonds_model::Record;

use super::input::{self, Files};
use super::{Common, convert, status};
use crate::local::Access;
use crate::say;
use crate::terminal::print_json;

/// How many records from files are compared at a time.
const RECORDS_AT_ONCE: usize = 200_000;
const MOST_SHOWN: usize = 20;

/// The arguments of `fonds verify`.
#[derive(clap::Args)]
pub struct Verify {
    /// Write the missing and different documents again, and remove the extra ones
    #[arg(long)]
    repair: bool,
    #[command(flatten)]
    files: Files,
}

impl Verify {
    pub async fn run(self, common: &Common) -> Result<ExitCode> {
        let inputs = (!self.files.paths.is_empty()).then(|| self.files.find(&common.location.data)).transpose()?;
        let catalogue = common.open(if self.repair { Access::Change } else { Access::Read }).await?;
        let mut findings = verify::compare(&catalogue, None).await?;
        if let Some(inputs) = inputs {
            let (snapshot, mut records) = (catalogue.snapshot().await?, Vec::new());
            let readers = common.location.configuration().await?.readers;
            let (mut intake, mut rejects) = (catalogue.trial_intake(), RejectsFile::new(None, inputs.bar.clone()));
            tokio::task::block_in_place(|| {
                inputs.read_through(&mut intake, &readers, catalogue.services.clock.now(), |settled| {
                    // A warning from the intake says what a load would do, and nothing is being loaded.
                    settled
                        .rejects
                        .iter()
                        .filter(|reject| !reject.warning)
                        .try_for_each(|reject| rejects.add(reject))?;
                    let record = convert::valid_record(&settled.file, settled.reading, &mut rejects)?;
                    records.extend(
                        record.filter(|_| !settled.is_refused).map(|record| Record { data: String::new(), ..record }),
                    );
                    if records.len() == RECORDS_AT_ONCE {
                        let records = std::mem::take(&mut records);
                        input::wait(verify::compare_records(&catalogue, &snapshot, records, &mut findings))?;
                    }
                    Ok(())
                })
            })?;
            findings.rejected = rejects.rejected;
            verify::compare_records(&catalogue, &snapshot, records, &mut findings).await?;
        }
        let wrong = verify::conclude(&catalogue, &mut findings, self.repair).await?;
        catalogue.close().await?;
        let sound = wrong == 0
            && findings.unfinished.is_empty()
            && findings.not_loaded.is_empty()
            && findings.loaded_differently.is_empty();
        if common.json {
            print_json(&findings)?
        } else {
            print(&findings, wrong, self.repair)?
        }
        Ok(if sound { super::exit_status(findings.rejected) } else { ExitCode::FAILURE })
    }
}

fn print(findings: &Findings, wrong: usize, repairing: bool) -> Result<()> {
    let sections: [(&str, Vec<&String>); 5] = [
        ("Missing from the index", findings.missing.iter().collect()),
        ("In the index, but not in the state", findings.extra.iter().collect()),
        ("Different in the index", findings.different.iter().collect()),
        ("In the files, but never loaded", findings.not_loaded.iter().collect()),
        ("Different in the files; load them again", findings.loaded_differently.iter().collect()),
    ];
    for (heading, ids) in sections.iter().filter(|(_, ids)| !ids.is_empty()) {
        say!("{heading}: {}", ids.len());
        for id in ids.iter().take(MOST_SHOWN) {
            say!("  {id}");
        }
        if ids.len() > MOST_SHOWN {
            say!("  and {} more; --json lists all", ids.len() - MOST_SHOWN);
        }
    }
    if findings.rejected > 0 {
        say!("In the files, but rejected and so not checked: {}", findings.rejected);
    }
    let verdict = match (wrong, findings.repaired) {
        (0, 0) => "The index matches the state.".to_owned(),
        (0, repaired) => format!("Repaired {repaired}; the index now matches the state."),
        (wrong, _) if repairing => {
            format!("{wrong} could not be repaired; `fonds status` shows what the index refused.")
        }
        _ => "`fonds verify --repair` mends the index.".to_owned(),
    };
    say!("Checked {}. {verdict}", counted(findings.checked, "document"));
    for (load, description) in &findings.unfinished {
        say!("But the state is not whole. {}", status::describe_unfinished(load, description));
    }
    Ok(())
}
