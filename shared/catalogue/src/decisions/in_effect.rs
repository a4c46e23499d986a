//! Checks that decisions have taken effect, before a command says that they have.

use fonds_common::messaging::Instruction;
use fonds_index::{Query, Sort};
use fonds_model::{DocumentStatus, Entry, OperatorDecision, Set};
use fonds_state::Rows;

use crate::Catalogue;
use crate::error::{Result, fail};

/// With more blocked works than this, only their own documents are checked, and not those beneath them.
const MOST_SEARCHED: usize = 100;
/// How many documents beneath a work are mended at a time.
const MOST_FOUND: usize = 1000;
const MOST_TRIES: usize = 5;

/// Fails unless the state holds these decisions, and the index that readers see shows nothing that they hide.
pub async fn confirm(catalogue: &Catalogue, decisions: &[OperatorDecision]) -> Result<()> {
    let rows = catalogue.snapshot().await?.rows;
    let keys: Vec<String> = decisions.iter().map(|decision| decision.subject.key()).collect();
    let stored = rows.many::<Option<OperatorDecision>>(keys.iter().map(String::as_str).collect()).await?;
    for (decision, key) in decisions.iter().zip(&keys) {
        // A later row of the same import, which has the same arrival time, may have replaced this decision.
        let stands = |newest: &OperatorDecision| {
            newest.verdict == decision.verdict || newest.arrival.time == decision.arrival.time
        };
        if !stored[key].as_ref().is_some_and(stands) {
            let names = decision.subject.names().join(" and ");
            fail!(Failed, "a newer decision on {names} has overtaken this one; see `fonds blocks`, and run this again");
        }
    }
    let blocks = decisions.iter().filter(|decision| decision.hides());
    let (records, works) = hidden_by(&rows, blocks.flat_map(|decision| decision.subject.names()).collect()).await?;
    for tries in 1.. {
        let shown = still_shown(catalogue, &records, &works).await?;
        let Some(first) = shown.first() else { break };
        if tries == MOST_TRIES {
            fail!(Failed, "the block is stored, but the index still shows {first}; run `fonds reindex`");
        }
        // An unfinished load may be holding these documents' changes back, or the index may have been altered.
        catalogue.apply(|part, _| part.instructions.push(Instruction::Repair(shown))).await?;
    }
    Ok(())
}

/// Returns the records that blocks on these ids hide directly (all members of their works), and those works.
async fn hidden_by(rows: &Rows, ids: Vec<&str>) -> Result<(Vec<String>, Vec<String>)> {
    let (mut records, mut works) = (Set::default(), Set::default());
    for (id, entry) in rows.many::<Entry>(ids).await? {
        if entry.record.is_some() {
            works.extend(entry.group(&id).map(str::to_owned));
            records.insert(id);
        }
    }
    for (id, entry) in rows.many::<Entry>(works.iter().map(String::as_str).collect()).await? {
        records.extend(entry.work.iter().flat_map(|work| work.others()).cloned().chain([id]));
    }
    Ok((Vec::from_iter(records), Vec::from_iter(works)))
}

/// The ids that the index still shows, among these records and beneath these works.
async fn still_shown(catalogue: &Catalogue, records: &[String], works: &[String]) -> Result<Vec<String>> {
    let mut shown = Vec::new();
    for hit in catalogue.index.get(None, records).await? {
        shown.extend((hit.document()?.status == DocumentStatus::Visible).then_some(hit.id));
    }
    for work in works.iter().filter(|_| works.len() <= MOST_SEARCHED) {
        let beneath = Query { within: Some(work.clone()), sort: Sort::Title, limit: MOST_FOUND, ..Query::default() };
        shown.extend(catalogue.index.search(&beneath).await?.hits.into_iter().map(|hit| hit.id));
    }
    Ok(shown)
}
