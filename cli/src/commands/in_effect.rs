//! Checks that rulings have taken effect, before a command says that they have.

use anyhow::{Result, bail, ensure};
use fonds_rules::document::{Document, DocumentStatus};
use fonds_shared::Set;
use fonds_shared::index::Query;
use fonds_shared::messaging::{Order, Ruling, Subject, Verdict};
use fonds_shared::state::{Entry, Row, Rows};

use crate::catalogue::Catalogue;

/// With more blocked works than this, only their own documents are checked, and not those beneath them.
const MOST_SEARCHED: usize = 100;
/// How many documents beneath a work are mended at a time.
const MOST_FOUND: usize = 1000;
const MOST_TRIES: usize = 5;

/// Fails unless the state holds these rulings, and the index that readers see shows nothing that they hide.
pub async fn confirm(catalogue: &Catalogue, rulings: &[Ruling]) -> Result<()> {
    let rows = catalogue.snapshot().await?.rows;
    let keys: Vec<String> = rulings.iter().map(|ruling| ruling.subject.key()).collect();
    let stored = rows.get_named(<Option<Ruling>>::TABLE, keys.iter().map(String::as_str).collect()).await?;
    for (ruling, key) in rulings.iter().zip(&keys) {
        // A later row of the same import may have replaced it.
        let stands = |newest: Ruling| newest.verdict == ruling.verdict || newest.arrival.time == ruling.arrival.time;
        ensure!(
            <Option<Ruling>>::decode(&stored[key])?.is_some_and(stands),
            "a newer ruling on {} has overtaken this one; see `fonds blocks`, and run this again",
            ruling.subject.names().join(" and ")
        );
    }
    let blocks = rulings
        .iter()
        .filter(|ruling| ruling.verdict == Verdict::Blocked && !matches!(ruling.subject, Subject::Pair(..)));
    let (records, works) = hidden_by(&rows, blocks.flat_map(|ruling| ruling.subject.names()).collect()).await?;
    for tries in 1.. {
        let shown = still_shown(catalogue, &records, &works).await?;
        let Some(first) = shown.first() else { break };
        if tries == MOST_TRIES {
            bail!("the block is stored, but the index still shows {first}; run `fonds reindex`");
        }
        // An unfinished load may be keeping their changes back, or the index may have been altered.
        catalogue.submit(|part, _| part.orders.push(Order::Repair(shown))).await?;
    }
    Ok(())
}

/// The records that blocks on these ids hide directly, and the works of those.
async fn hidden_by(rows: &Rows, ids: Vec<&str>) -> Result<(Vec<String>, Vec<String>)> {
    let (mut records, mut works) = (Set::default(), Set::default());
    for (id, row) in rows.get_named(Entry::TABLE, ids).await? {
        let entry = Entry::decode(&row)?;
        if entry.record.is_some() {
            works.extend(entry.group(&id).map(str::to_owned));
            records.insert(id);
        }
    }
    for (id, row) in rows.get_named(Entry::TABLE, works.iter().map(String::as_str).collect()).await? {
        records.extend(Entry::decode(&row)?.work.iter().flat_map(|work| work.others()).cloned().chain([id]));
    }
    Ok((Vec::from_iter(records), Vec::from_iter(works)))
}

async fn still_shown(catalogue: &Catalogue, records: &[String], works: &[String]) -> Result<Vec<String>> {
    let mut shown = Vec::new();
    for hit in catalogue.index.get(None, records).await? {
        let document: Document = serde_json::from_str(&hit.json)?;
        shown.extend((document.status == DocumentStatus::Visible).then_some(hit.id));
    }
    for work in works.iter().filter(|_| works.len() <= MOST_SEARCHED) {
        let beneath = Query { ancestor: Some(work.clone()), limit: MOST_FOUND, ..Query::default() };
        shown.extend(catalogue.index.search(&beneath).await?.hits.into_iter().map(|hit| hit.id));
    }
    Ok(shown)
}
