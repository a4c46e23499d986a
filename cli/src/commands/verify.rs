//! `fonds verify`.

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use fonds_relation_embedder::Builder;
use fonds_rules::json::comparable;
use fonds_rules::record::Record;
use fonds_shared::Map;
use fonds_shared::index::{Generation, Hit};
use fonds_shared::messaging::{Built, Order, is_restore};
use fonds_shared::state::{Entry, Row, Rows, Snapshot};
use futures::TryStreamExt;
use serde::Serialize;

use super::input::{self, Files};
use super::{Common, convert, status};
use crate::catalogue::{Access, Catalogue, READER_CACHE_BYTES};
use crate::say;
use crate::terminal::{counted, print_json, progress};

const CHUNK: usize = 20_000;
const SAMPLE: usize = 500;
const MOST_SHOWN: usize = 20;

#[derive(clap::Args)]
pub struct Verify {
    /// Write the missing and different documents again, and remove the extra ones
    #[arg(long)]
    repair: bool,
    #[command(flatten)]
    files: Files,
}

#[derive(Default, Serialize)]
pub struct Findings {
    pub checked: u64,
    missing: Vec<String>,
    extra: Vec<String>,
    different: Vec<String>,
    /// Records of the source files that the state lacks, or has otherwise.
    not_loaded: BTreeSet<String>,
    loaded_differently: BTreeSet<String>,
    /// What the files have that cannot be read, and so was not checked.
    rejected: u64,
    repaired: u64,
    /// Restores and replays that have not finished, so that the state itself is not whole.
    unfinished: BTreeMap<String, String>,
    /// A hash of what each wrong document should have been.
    #[serde(skip)]
    expected: Map<String, u64>,
}

impl Findings {
    /// The ids whose documents are wrong.
    pub fn wrong(&self) -> Vec<String> {
        let wrong: BTreeSet<&String> = self.missing.iter().chain(&self.extra).chain(&self.different).collect();
        wrong.into_iter().cloned().collect()
    }

    async fn compare(
        &mut self,
        catalogue: &Catalogue,
        generation: Option<&Generation>,
        builder: &mut Builder,
        ids: &[String],
    ) -> Result<()> {
        let mut rest = ids;
        while !rest.is_empty() {
            let expected = builder.build_some(rest).await?;
            let some = rest.split_off(..expected.len()).expect("no more are built than were asked for");
            self.note(expected, catalogue.index.get(generation, some).await?);
        }
        Ok(())
    }

    fn note(&mut self, expected: Vec<Built>, held: Vec<Hit>) {
        let held: Map<String, String> = held.into_iter().map(|hit| (hit.id, hit.json)).collect();
        for built in expected {
            let list = match (built.status, held.get(&built.id)) {
                (None, Some(_)) => &mut self.extra,
                (Some(_), None) => &mut self.missing,
                (Some(_), Some(json)) if !is_same(&built, json) => &mut self.different,
                _ => continue,
            };
            // If a commit has changed it since the last look, the matcher has it on its way.
            let hash = xxhash_rust::xxh3::xxh3_64(&built.json);
            if *self.expected.entry(built.id.clone()).or_insert(hash) == hash {
                list.push(built.id);
            }
        }
    }
}

pub fn builder(snapshot: Snapshot) -> Builder {
    Builder::new(snapshot, READER_CACHE_BYTES)
}

pub fn is_same(built: &Built, json: &str) -> bool {
    built.json == json.as_bytes()
        || comparable(&String::from_utf8_lossy(&built.json))
            .is_ok_and(|built| comparable(json).is_ok_and(|held| held == built))
}

/// Compares the number of documents with the state's, and a sample of them. Returns the size of the
/// sample, or None if anything differs.
pub async fn spot_check(catalogue: &Catalogue, generation: &Generation) -> Result<Option<u64>> {
    catalogue.refresh().await?;
    let snapshot = catalogue.snapshot().await?;
    if catalogue.index.count(Some(generation)).await? != status::record_count(&snapshot.rows).await? {
        return Ok(None);
    }
    let (mut ids, mut findings) = (catalogue.index.sample(generation, SAMPLE).await?, Findings::default());
    ids.sort_unstable();
    findings.compare(catalogue, Some(generation), &mut builder(snapshot), &ids).await?;
    Ok(findings.wrong().is_empty().then_some(ids.len() as u64))
}

/// Compares every document of the index with the state.
pub async fn compare(catalogue: &Catalogue, generation: Option<&Generation>) -> Result<Findings> {
    catalogue.refresh().await?;
    let snapshot = catalogue.snapshot().await?;
    let (rows, records) = (snapshot.rows.clone(), status::record_count(&snapshot.rows).await?);
    let documents = catalogue.index.count(generation).await?;
    let bar = progress("Verifying", Some(records));
    let (mut findings, mut builder) = (Findings::default(), builder(snapshot));

    let (mut scan, mut ids) = (rows.scan(&[Entry::TABLE], &[]).await?, Vec::new());
    loop {
        let row = scan.next().await?;
        if let Some((key, _)) = row.as_ref().filter(|(_, value)| Entry::is_record(value)) {
            ids.push(String::from_utf8_lossy(&key[1..]).into_owned());
        }
        if ids.len() == CHUNK || row.is_none() {
            findings.checked += ids.len() as u64;
            findings.compare(catalogue, generation, &mut builder, &std::mem::take(&mut ids)).await?;
            bar.set_position(findings.checked);
        }
        if row.is_none() {
            break;
        }
    }
    if documents + findings.missing.len() as u64 != records {
        let mut pages = catalogue.index.scan(generation);
        while let Some(page) = pages.try_next().await? {
            let known = rows.get_named(Entry::TABLE, page.iter().map(|hit| hit.id.as_str()).collect()).await?;
            findings.extra.extend(known.into_iter().filter(|(_, row)| !Entry::is_record(row)).map(|(id, _)| id));
        }
    }
    recheck(catalogue, generation, findings).await
}

/// Changes on their way look like faults, so those are looked at again for as long as they keep clearing.
async fn recheck(catalogue: &Catalogue, generation: Option<&Generation>, mut findings: Findings) -> Result<Findings> {
    let mut patience = if catalogue.stack().is_some() { 4 } else { 1 };
    while patience > 0 && !findings.wrong().is_empty() {
        if catalogue.stack().is_some() {
            tokio::time::sleep(Duration::from_secs(2)).await;
        }
        let (suspects, mut builder) = (findings.wrong(), builder(catalogue.snapshot().await?));
        findings = Findings { checked: findings.checked, expected: findings.expected, ..Findings::default() };
        for ids in suspects.chunks(CHUNK) {
            findings.compare(catalogue, generation, &mut builder, ids).await?;
        }
        patience -= usize::from(findings.wrong().len() == suspects.len());
    }
    Ok(findings)
}

/// Has the matcher write the wrong documents again. Returns what is wrong even then.
pub async fn repair(
    catalogue: &Catalogue,
    generation: Option<&Generation>,
    findings: &Findings,
) -> Result<Vec<String>> {
    let mut feed = catalogue.feed().await?;
    for ids in findings.wrong().chunks(CHUNK) {
        feed.add(ids.iter().map(String::len).sum(), |part| part.orders.push(Order::Repair(ids.to_vec()))).await?;
    }
    feed.finish(|_| Ok(())).await?;
    Ok(recheck(catalogue, generation, Findings { different: findings.wrong(), ..Findings::default() }).await?.wrong())
}

async fn compare_with_state(rows: &Rows, records: Vec<Record>, findings: &mut Findings) -> Result<()> {
    let stored = rows.get_named(Entry::TABLE, records.iter().map(|record| record.id.as_str()).collect()).await?;
    for record in records {
        let Some(stored) = Entry::decode(&stored[&record.id])?.record else {
            findings.not_loaded.insert(record.id);
            continue;
        };
        let superseded = match stored.stamp.version.unwrap_or(0).cmp(&record.version.unwrap_or(0)) {
            std::cmp::Ordering::Equal => record.modified.is_some_and(|modified| stored.stamp.time() > modified),
            order => order.is_gt(),
        };
        if stored.head == record.head {
            findings.loaded_differently.remove(&record.id);
        } else if !superseded {
            findings.loaded_differently.insert(record.id);
        }
    }
    Ok(())
}

impl Verify {
    pub async fn run(self, common: &Common) -> Result<ExitCode> {
        let inputs = (!self.files.paths.is_empty()).then(|| self.files.find(&common.location.data)).transpose()?;
        let catalogue = common.open(if self.repair { Access::Change } else { Access::Read }).await?;
        let mut findings = compare(&catalogue, None).await?;
        if let Some(inputs) = inputs {
            let (rows, mut records) = (catalogue.snapshot().await?.rows, Vec::new());
            let readers = common.location.configuration().await?.readers;
            findings.rejected = tokio::task::block_in_place(|| {
                convert::each_record(&inputs, &readers, |record| {
                    records.push(Record { data: String::new(), ..record });
                    if records.len() < CHUNK * 10 {
                        Ok(())
                    } else {
                        input::wait(compare_with_state(&rows, std::mem::take(&mut records), &mut findings))
                    }
                })
            })?;
            compare_with_state(&rows, records, &mut findings).await?;
        }
        let mut wrong = findings.wrong().len();
        if self.repair && wrong > 0 {
            let left = repair(&catalogue, None, &findings).await?.len();
            (findings.repaired, wrong) = ((wrong - left) as u64, left);
        }
        findings.unfinished = catalogue.unfinished_loads().await?;
        findings.unfinished.retain(|load, _| is_restore(load));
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
