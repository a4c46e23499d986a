//! Finds what cataloguers should fix, such as broken links, missing parents and doubtful merges.

mod deleted;

use std::collections::BTreeMap;

use fonds_model::limits::GROUP_RECORDS;
use fonds_model::{
    Entry, Map, Node, OperatorDecision, ParentReference, Status, Subject, Verdict, WorksAtPath, block_without_a_place,
    titles_agree,
};
use fonds_state::Rows;
use serde::Serialize;

use crate::decisions::parting::made_with;
use crate::error::Result;
use deleted::HiddenByDeleted;

/// One thing that a cataloguer should fix.
#[derive(Clone, Debug, Serialize)]
pub struct Problem {
    pub kind: ProblemKind,
    /// The record to look at, or the name that is at fault.
    pub id: String,
    pub detail: String,
}

/// The kinds of problem that a check finds. They are declared, and so sort, with the gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(into = "&str")]
pub enum ProblemKind {
    BlockOnDeletedRecord,
    BlockThatPartsNothing,
    BlockThatMatchesNothing,
    OversizeGroup,
    Cycle,
    HiddenByDeletedRecord,
    SharedPath,
    MergedTitlesDiffer,
    MissingParent,
    InvalidKey,
    LinkToAbsentRecord,
}

impl From<ProblemKind> for &'static str {
    fn from(kind: ProblemKind) -> Self {
        match kind {
            ProblemKind::BlockOnDeletedRecord => "block on a deleted record",
            ProblemKind::BlockThatMatchesNothing => "block that matches nothing",
            ProblemKind::BlockThatPartsNothing => "block that parts nothing",
            ProblemKind::Cycle => "cycle",
            ProblemKind::HiddenByDeletedRecord => "hidden only by a deleted record",
            ProblemKind::InvalidKey => "invalid key",
            ProblemKind::LinkToAbsentRecord => "link to an absent record",
            ProblemKind::MergedTitlesDiffer => "merged titles differ",
            ProblemKind::MissingParent => "missing parent",
            ProblemKind::OversizeGroup => "oversize group",
            ProblemKind::SharedPath => "shared path",
        }
    }
}

/// A callback that takes each problem as it is found. An error from it ends the check.
pub type Report<'a> = &'a mut (dyn FnMut(Problem) -> Result<()> + Send);

/// Reports the problems of single records and names. Returns each work that deleted records go on hiding, with those
/// records.
async fn check_entries(rows: &Rows, report: Report<'_>) -> Result<Map<String, Vec<String>>> {
    let mut still_hidden: Map<String, Vec<String>> = Map::default();
    let mut add = |kind, id: &str, detail| report(Problem { kind, id: id.to_owned(), detail });
    let (mut oversize, mut hubs, mut example) = (0, 0, None);
    let mut scan = rows.all::<Entry>().await?;
    while let Some((name, entry)) = scan.next().await? {
        // A name with a scheme is a shared key, and a name that several records point to works as one. Neither needs a
        // record of its own.
        let pointing = entry.linked_by.len() + entry.cited_by.len();
        let absent = entry.record.is_none() && !name.contains(':') && pointing < 2;
        if absent || entry.status() == Some(Status::Deleted) {
            let state = if absent { "no record has that id" } else { "that record is deleted" };
            let pointers = entry.linked_by.iter().chain(&entry.followers).map(String::as_str).collect();
            for (id, pointer) in rows.many::<Entry>(pointers).await? {
                if pointer.record.is_some_and(|record| !record.is_deleted) {
                    add(ProblemKind::LinkToAbsentRecord, &id, format!("it links to {name}, but {state}"))?;
                }
            }
        }
        if let Some(work) =
            entry.group(&name).filter(|_| entry.record.as_ref().is_some_and(|record| record.goes_on_hiding()))
        {
            still_hidden.entry(work.to_owned()).or_default().push(name.clone());
        }
        if entry.has_block_without_a_place() {
            add(ProblemKind::BlockOnDeletedRecord, &name, block_without_a_place(&name))?;
        }
        if entry.oversize && pointing > GROUP_RECORDS / 10 {
            hubs += 1;
            let detail = format!("{pointing} records point to it, and their group is too large to merge");
            add(ProblemKind::OversizeGroup, &name, detail)?;
        }
        let Some(record) = entry.record.as_ref().filter(|record| !record.is_deleted) else { continue };
        if entry.oversize {
            oversize += 1;
            example.get_or_insert_with(|| name.clone());
        }
        record.head.invalid_keys.iter().try_for_each(|key| {
            add(ProblemKind::InvalidKey, &name, format!("{key} is not valid, so it names nothing"))
        })?;
        if let Some(merged) = entry.work.as_ref().and_then(|work| work.merged.as_ref())
            && let [title, others @ ..] = &merged.titles[..merged.live_titles]
            && let Some(other) = others.iter().find(|other| !titles_agree(title, other))
        {
            add(ProblemKind::MergedTitlesDiffer, &name, format!("\"{title}\" is merged with \"{other}\""))?;
        }
    }
    if let Some(id) = example.filter(|_| hubs == 0) {
        let detail = format!("it is one of {oversize} records in groups that are too large to merge");
        add(ProblemKind::OversizeGroup, &id, detail)?;
    }
    Ok(still_hidden)
}

async fn check_hierarchy(rows: &Rows, mut deleted: HiddenByDeleted, report: Report<'_>) -> Result<()> {
    let mut scan = rows.all::<Option<Node>>().await?;
    while let Some((id, Some(node))) = scan.next().await? {
        deleted.check(rows, &id, &node, report).await?;
        let (kind, detail) = match (&node.reference, &node.named_parent) {
            // A record that is merged with its parent is rightly shown as one work with it.
            (_, Some(parent)) if *parent == id && rows.members(&id).await?.len() > 1 => continue,
            (_, Some(parent)) if node.cut => {
                (ProblemKind::Cycle, format!("its parent {parent} lies beneath it, so it is shown as a root"))
            }
            (Some(ParentReference::Name(name)), None) => {
                (ProblemKind::MissingParent, format!("its parent {name} is not in the catalogue"))
            }
            (Some(ParentReference::Path(key)), None) => (
                ProblemKind::MissingParent,
                format!("no work has the path {}", WorksAtPath::split_key(key).unwrap_or_default().1),
            ),
            _ => continue,
        };
        report(Problem { kind, id, detail })?;
    }
    let mut scan = rows.all::<WorksAtPath>().await?;
    while let Some((key, holders)) = scan.next().await? {
        let (path, mut works) = (WorksAtPath::split_key(&key).unwrap_or_default().1, holders.works.into_iter());
        let first = works.next().unwrap_or_default();
        works.try_for_each(|id| {
            report(Problem { kind: ProblemKind::SharedPath, id, detail: format!("{first} has the path {path} too") })
        })?;
    }
    Ok(())
}

async fn check_blocks(rows: &Rows, report: Report<'_>) -> Result<()> {
    let mut scan = rows.all::<Option<OperatorDecision>>().await?;
    while let Some((_, Some(decision))) = scan.next().await? {
        let names = decision.subject.names();
        let (mut matched, mut works) = (decision.verdict == Verdict::Lifted, Vec::new());
        let is_blocked_pair = decision.verdict == Verdict::Blocked && matches!(decision.subject, Subject::Pair(..));
        for (&name, &other) in names.iter().zip(names.iter().rev()) {
            let entry: Entry = rows.row(name).await?;
            let Some(record) = &entry.record else { continue };
            let is_link = record.live_head().links.iter().chain(&record.live_head().cites).any(|link| link == other);
            matched |= !is_blocked_pair || is_link || !made_with(rows, &decision.subject).await?.is_empty();
            works.extend(entry.membership.target(name).map(str::to_owned));
        }
        let (kind, detail) = match &works[..] {
            [work, other] if is_blocked_pair && work == other => (
                ProblemKind::BlockThatPartsNothing,
                format!("{decision}; both are still in the work {work}, so make that block again"),
            ),
            _ if !matched => (ProblemKind::BlockThatMatchesNothing, decision.to_string()),
            _ => continue,
        };
        report(Problem { kind, id: names[0].to_owned(), detail })?;
    }
    Ok(())
}

/// Reports every problem, in three passes over the state's small entries.
async fn problems(rows: &Rows, report: Report<'_>) -> Result<()> {
    let still_hidden = check_entries(rows, report).await?;
    let deleted = HiddenByDeleted::among(rows, still_hidden, report).await?;
    check_hierarchy(rows, deleted, report).await?;
    check_blocks(rows, report).await
}

/// For each kind of problem that is found, how many there are and the first `most` of them.
pub async fn summary(rows: &Rows, most: usize) -> Result<BTreeMap<ProblemKind, (u64, Vec<Problem>)>> {
    let mut kinds: BTreeMap<ProblemKind, (u64, Vec<Problem>)> = BTreeMap::new();
    let mut keep = |problem: Problem| {
        let (count, kept) = kinds.entry(problem.kind).or_default();
        *count += 1;
        kept.extend((kept.len() < most).then_some(problem));
        Ok(())
    };
    problems(rows, &mut keep).await?;
    Ok(kinds)
}
