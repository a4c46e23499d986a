//! `fonds check`.

mod deleted;

use std::collections::BTreeMap;

use anyhow::Result;
use fonds_rules::limits::GROUP_RECORDS;
use fonds_rules::record::Status;
use fonds_shared::Map;
use fonds_shared::messaging::{Ruling, Subject, Verdict};
use fonds_shared::state::{Anchor, Entry, Node, Row, Rows, Shelf, block_without_a_place};
use serde::Serialize;

use super::Common;
use crate::catalogue::Access;
use crate::say;
use crate::terminal::{counted, print_json, progress};
use deleted::HiddenByDeleted;

const MOST_SHOWN: u64 = 10;

#[derive(clap::Args)]
pub struct Check {
    /// Print every problem as CSV, for a spreadsheet
    #[arg(long, conflicts_with = "json")]
    csv: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Problem {
    pub kind: &'static str,
    /// The record to look at, or the name that is at fault.
    pub id: String,
    pub detail: String,
}

type Report<'a> = &'a mut (dyn FnMut(Problem) -> Result<()> + Send);

/// Catalogues differ in case, punctuation and subtitles without meaning another thing.
fn titles_agree(a: &str, b: &str) -> bool {
    let [a, b] = [a, b]
        .map(|title| title.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect::<String>());
    a.contains(&b) || b.contains(&a)
}

/// Returns each work that deleted records go on hiding, with those records.
async fn check_entries(rows: &Rows, report: Report<'_>) -> Result<Map<String, Vec<String>>> {
    let mut still_hidden: Map<String, Vec<String>> = Map::default();
    let mut add = |kind, id: &str, detail| report(Problem { kind, id: id.to_owned(), detail });
    let (mut oversize, mut hubs, mut example) = (0, 0, None);
    let mut scan = rows.scan(&[Entry::TABLE], &[]).await?;
    while let Some((name, entry)) = scan.next_row::<Entry>().await? {
        // A name with a scheme is a key, and one that records share does the work of a key.
        let absent = entry.record.is_none() && !name.contains(':') && entry.linked_by.len() + entry.cited_by.len() < 2;
        if absent || entry.status() == Some(Status::Deleted) {
            let state = if absent { "no record has that id" } else { "that record is deleted" };
            let pointers = entry.linked_by.iter().chain(&entry.followers).map(String::as_str).collect();
            for (id, row) in rows.get_named(Entry::TABLE, pointers).await? {
                if Entry::decode(&row)?.record.is_some_and(|record| !record.is_deleted) {
                    add("link to an absent record", &id, format!("it links to {name}, but {state}"))?;
                }
            }
        }
        if let Some(work) =
            entry.group(&name).filter(|_| entry.record.as_ref().is_some_and(|record| record.goes_on_hiding()))
        {
            still_hidden.entry(work.to_owned()).or_default().push(name.clone());
        }
        if entry.has_block_without_a_place() {
            add("block on a deleted record", &name, block_without_a_place(&name))?;
        }
        if entry.oversize && entry.linked_by.len() + entry.cited_by.len() > GROUP_RECORDS / 10 {
            hubs += 1;
            add(
                "oversize group",
                &name,
                format!(
                    "{} records point to it, and their group is too large to merge",
                    entry.linked_by.len() + entry.cited_by.len()
                ),
            )?;
        }
        let Some(record) = entry.record.as_ref().filter(|record| !record.is_deleted) else { continue };
        if entry.oversize {
            oversize += 1;
            example.get_or_insert_with(|| name.clone());
        }
        record
            .head
            .invalid_keys
            .iter()
            .try_for_each(|key| add("invalid key", &name, format!("{key} is not valid, so it names nothing")))?;
        if let Some(merged) = entry.work.as_ref().and_then(|work| work.merged.as_ref())
            && let [title, others @ ..] = &merged.titles[..merged.live_titles]
            && let Some(other) = others.iter().find(|other| !titles_agree(title, other))
        {
            add("merged titles differ", &name, format!("\"{title}\" is merged with \"{other}\""))?;
        }
    }
    if let Some(id) = example.filter(|_| hubs == 0) {
        add("oversize group", &id, format!("it is one of {oversize} records in groups that are too large to merge"))?;
    }
    Ok(still_hidden)
}

async fn check_hierarchy(rows: &Rows, mut deleted: HiddenByDeleted, report: Report<'_>) -> Result<()> {
    let mut scan = rows.scan(&[<Option<Node>>::TABLE], &[]).await?;
    while let Some((id, Some(node))) = scan.next_row::<Option<Node>>().await? {
        deleted.check(rows, &id, &node, report).await?;
        let (kind, detail) = match (&node.anchor, &node.named_parent) {
            (_, Some(parent)) if node.cut => {
                ("cycle", format!("its parent {parent} lies beneath it, so it is shown as a root"))
            }
            (Some(Anchor::Name(name)), None) => {
                ("missing parent", format!("its parent {name} is not in the catalogue"))
            }
            (Some(Anchor::Path(key)), None) => {
                ("missing parent", format!("no work has the path {}", Shelf::split_key(key).unwrap_or_default().1))
            }
            _ => continue,
        };
        report(Problem { kind, id, detail })?;
    }
    let mut scan = rows.scan(&[Shelf::TABLE], &[]).await?;
    while let Some((key, shelf)) = scan.next_row::<Shelf>().await? {
        let (path, mut works) = (Shelf::split_key(&key).unwrap_or_default().1, shelf.works.into_iter());
        let first = works.next().unwrap_or_default();
        works.try_for_each(|id| {
            report(Problem { kind: "shared path", id, detail: format!("{first} has the path {path} too") })
        })?;
    }
    Ok(())
}

async fn check_blocks(rows: &Rows, report: Report<'_>) -> Result<()> {
    let mut scan = rows.scan(&[<Option<Ruling>>::TABLE], &[]).await?;
    while let Some((_, Some(ruling))) = scan.next_row::<Option<Ruling>>().await? {
        let names = ruling.subject.names();
        let mut matched = ruling.verdict == Verdict::Lifted;
        for (&name, &other) in names.iter().zip(names.iter().rev()) {
            let Some(record) = rows.row::<Entry>(name).await?.record else { continue };
            let is_link = record.live_head().links.iter().chain(&record.live_head().cites).any(|link| link == other);
            matched |= is_link || !matches!(ruling.subject, Subject::Pair(..)) || ruling.verdict == Verdict::Linked;
        }
        if !matched {
            report(Problem {
                kind: "block that matches nothing",
                id: names[0].to_owned(),
                detail: super::blocks::describe(&ruling),
            })?;
        }
    }
    Ok(())
}

/// Reports every problem, in three passes over the state's small entries.
pub async fn problems(rows: &Rows, report: Report<'_>) -> Result<()> {
    let still_hidden = check_entries(rows, report).await?;
    let deleted = HiddenByDeleted::among(rows, still_hidden, report).await?;
    check_hierarchy(rows, deleted, report).await?;
    check_blocks(rows, report).await
}

/// A spreadsheet would run a cell that starts like a formula.
fn as_text(cell: &str) -> String {
    let cell = crate::terminal::plain(cell);
    if cell.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{cell}") } else { cell }
}

impl Check {
    pub async fn run(self, common: &Common) -> Result<()> {
        let rows = common.open(Access::Read).await?.snapshot().await?.rows;
        if common.json {
            return problems(&rows, &mut |problem| print_json(&problem)).await;
        }
        if self.csv {
            let mut out = csv::Writer::from_writer(std::io::stdout());
            out.write_record(["problem", "id", "detail"])?;
            problems(&rows, &mut |problem| {
                Ok(out
                    .write_record([problem.kind, &problem.id, &problem.detail].map(as_text))
                    .map_err(std::io::Error::from)?)
            })
            .await?;
            return Ok(out.flush()?);
        }
        let mut kinds: BTreeMap<&str, (u64, Vec<Problem>)> = BTreeMap::new();
        let bar = progress("Checking", None);
        let mut gather = |problem: Problem| {
            let (count, examples) = kinds.entry(problem.kind).or_default();
            *count += 1;
            examples.extend((*count <= MOST_SHOWN).then_some(problem));
            Ok(())
        };
        problems(&rows, &mut gather).await?;
        drop(bar);
        for (kind, (count, examples)) in &kinds {
            say!("{kind}: {}", indicatif::HumanCount(*count));
            for problem in examples {
                say!("  {}: {}", problem.id, problem.detail);
            }
            if *count > MOST_SHOWN {
                say!("  and {} more; --csv lists all", count - MOST_SHOWN);
            }
        }
        say!("{} found.", counted(kinds.values().map(|(count, _)| count).sum(), "problem"));
        Ok(())
    }
}
