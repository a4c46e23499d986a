//! Compares the index with the state and the state with source files, and repairs the index.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fonds_common::messaging::Instruction;
use fonds_index::Hit;
use fonds_model::json::comparable;
use fonds_model::{BuiltDocument, Entry, Generation, Map, Record, Step, is_restore};
use fonds_state::{DocumentBuilder, Snapshot};
use futures::TryStreamExt;
use serde::Serialize;

use crate::error::Result;
use crate::{Catalogue, READER_CACHE_BYTES};

/// How many documents are compared or repaired at a time.
const CHUNK: usize = 20_000;

/// How many documents a spot check compares.
const SAMPLE: usize = 500;

/// What a comparison has found, as lists of ids.
#[derive(Default, Serialize)]
pub struct Findings {
    /// How many records' documents were compared.
    pub checked: u64,
    /// Documents that the state implies and the index lacks.
    pub missing: Vec<String>,
    /// Documents in the index that have no record in the state.
    pub extra: Vec<String>,
    pub different: Vec<String>,
    /// Records of the source files that the state lacks.
    pub not_loaded: BTreeSet<String>,
    /// Records of the source files that would change the state if they were loaded now.
    pub loaded_differently: BTreeSet<String>,
    /// How many items of the source files could not be read, and so were not checked.
    pub rejected: u64,
    pub repaired: u64,
    /// Restores and replays that have not finished, so that the state itself is not whole.
    pub unfinished: BTreeMap<String, String>,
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
        builder: &mut DocumentBuilder,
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

    fn note(&mut self, expected: Vec<BuiltDocument>, held: Vec<Hit>) {
        let held: Map<String, String> = held.into_iter().map(|hit| (hit.id, hit.json)).collect();
        for built in expected {
            let list = match (built.status, held.get(&built.id)) {
                (None, Some(_)) => &mut self.extra,
                (Some(_), None) => &mut self.missing,
                (Some(_), Some(json)) if !is_same(&built, json) => &mut self.different,
                _ => continue,
            };
            // If a commit has changed the expected document since the last look, the new one is still on its way.
            let hash = xxhash_rust::xxh3::xxh3_64(&built.json);
            if *self.expected.entry(built.id.clone()).or_insert(hash) == hash {
                list.push(built.id);
            }
        }
    }
}

pub(crate) fn builder(snapshot: Snapshot) -> DocumentBuilder {
    DocumentBuilder::new(snapshot, READER_CACHE_BYTES)
}

/// Whether the index's JSON is the same document as the one built from the state, however it is written.
pub(crate) fn is_same(built: &BuiltDocument, json: &str) -> bool {
    built.json == json.as_bytes()
        || comparable(&String::from_utf8_lossy(&built.json))
            .is_ok_and(|built| comparable(json).is_ok_and(|held| held == built))
}

/// Compares the number of documents with the state's, and a sample of them. Returns the size of the
/// sample, or None if anything differs.
pub(crate) async fn spot_check(catalogue: &Catalogue, generation: &Generation) -> Result<Option<u64>> {
    catalogue.refresh().await?;
    let snapshot = catalogue.snapshot().await?;
    if catalogue.index.count(Some(generation)).await? != snapshot.rows.record_count().await? {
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
    let (rows, records) = (snapshot.rows.clone(), snapshot.rows.record_count().await?);
    let documents = catalogue.index.count(generation).await?;
    let meter = (catalogue.meter)("Verifying", Some(records));
    let (mut findings, mut builder) = (Findings::default(), builder(snapshot));

    let mut scan = rows.all::<Entry>().await?;
    while let ids @ [_, ..] = &scan.next_ids(CHUNK).await?[..] {
        findings.checked += ids.len() as u64;
        findings.compare(catalogue, generation, &mut builder, ids).await?;
        meter(findings.checked);
    }
    if documents + findings.missing.len() as u64 != records {
        let mut pages = catalogue.index.scan(generation);
        while let Some(page) = pages.try_next().await? {
            let known = rows.many::<Entry>(page.iter().map(|hit| hit.id.as_str()).collect()).await?;
            findings.extra.extend(known.into_iter().filter(|(_, entry)| entry.record.is_none()).map(|(id, _)| id));
        }
    }
    recheck(catalogue, generation, findings).await
}

/// Compares the wrong documents again for as long as they keep clearing, since a change that is still on its way looks
/// like a fault.
async fn recheck(catalogue: &Catalogue, generation: Option<&Generation>, mut findings: Findings) -> Result<Findings> {
    let mut looks_left = if catalogue.pipeline.is_remote() { 4 } else { 1 };
    while looks_left > 0 && !findings.wrong().is_empty() {
        if catalogue.pipeline.is_remote() {
            tokio::time::sleep(Duration::from_secs(2)).await;
        }
        let (suspects, mut builder) = (findings.wrong(), builder(catalogue.snapshot().await?));
        findings = Findings { checked: findings.checked, expected: findings.expected, ..Findings::default() };
        for ids in suspects.chunks(CHUNK) {
            findings.compare(catalogue, generation, &mut builder, ids).await?;
        }
        looks_left -= usize::from(findings.wrong().len() == suspects.len());
    }
    Ok(findings)
}

/// Has the matcher write the wrong documents again. Returns what is wrong even then.
pub(crate) async fn repair(
    catalogue: &Catalogue,
    generation: Option<&Generation>,
    findings: &Findings,
) -> Result<Vec<String>> {
    let mut writer = catalogue.new_load().await?;
    for ids in findings.wrong().chunks(CHUNK) {
        writer
            .add(ids.iter().map(String::len).sum(), |part| part.instructions.push(Instruction::Repair(ids.to_vec())))
            .await?;
    }
    writer.finish().await?;
    Ok(recheck(catalogue, generation, Findings { different: findings.wrong(), ..Findings::default() }).await?.wrong())
}

/// Notes which of these records from source files the state lacks, or would change if they were loaded now.
pub async fn compare_records(
    catalogue: &Catalogue,
    snapshot: &Snapshot,
    records: Vec<Record>,
    findings: &mut Findings,
) -> Result<()> {
    let entries = snapshot.rows.many::<Entry>(records.iter().map(|record| record.id.as_str()).collect()).await?;
    let now = catalogue.services.clock.now();
    let arrival = snapshot.meta.next_arrival(now);
    for mut record in records {
        (record.arrival.time, record.lead) = (arrival, arrival - now);
        match &entries[&record.id].record {
            None => findings.not_loaded.insert(record.id),
            Some(stored) if stored.head == record.head => findings.loaded_differently.remove(&record.id),
            Some(stored) => stored.outcome_of(&record) == Step::Merged && findings.loaded_differently.insert(record.id),
        };
    }
    Ok(())
}

/// Ends a verification: repairs the wrong documents if asked to, and notes any unfinished restore.
/// Returns how many documents are still wrong.
pub async fn conclude(catalogue: &Catalogue, findings: &mut Findings, is_repairing: bool) -> Result<usize> {
    let mut wrong = findings.wrong().len();
    if is_repairing && wrong > 0 {
        let left = repair(catalogue, None, findings).await?.len();
        (findings.repaired, wrong) = ((wrong - left) as u64, left);
    }
    findings.unfinished = catalogue.unfinished_loads().await?;
    findings.unfinished.retain(|load, _| is_restore(load));
    Ok(wrong)
}
