//! Lists what is hidden only because a deleted record goes on hiding it.

use anyhow::Result;
use fonds_rules::record::Status;
use fonds_shared::Map;
use fonds_shared::state::{Entry, Level, Node, Row, Rows};

use super::{Problem, Report};
use crate::commands::hidden::{hiding_works, level_above};
use crate::terminal::{as_argument, counted};

/// How many commands one problem names.
const MOST_NAMED: usize = 5;

/// The works that only deleted records suppress.
#[derive(Default)]
pub struct HiddenByDeleted {
    /// Each such work, with those records.
    works: Map<String, Vec<String>>,
    /// For each level that has been looked at, the deleted records that alone hide it; None if more does.
    known: Map<Option<Level>, Option<Vec<String>>>,
}

impl HiddenByDeleted {
    /// `candidates` are the works that have a member that goes on hiding.
    pub async fn among(rows: &Rows, candidates: Map<String, Vec<String>>, report: Report<'_>) -> Result<Self> {
        let (mut found, mut twins) = (Self::default(), Vec::new());
        for (id, deleted) in candidates {
            let target: Entry = rows.row(&id).await?;
            let others = target.work.iter().flat_map(|work| work.others()).map(String::as_str);
            let members = rows.get_named(Entry::TABLE, others.chain([id.as_str()]).collect()).await?;
            let members: Vec<Entry> = members.values().map(|row| Entry::decode(row)).collect::<Result<_>>()?;
            let mut records = members.iter().flat_map(|member| &member.record);
            if !records.any(|record| record.counts_as == Status::Suppressed && !record.is_deleted) {
                twins.extend(target.record.is_some_and(|record| !record.is_deleted).then(|| id.clone()));
                found.works.insert(id, deleted);
            }
        }
        for id in twins {
            let node = rows.row::<Option<Node>>(&id).await?.unwrap_or_default();
            if let Some(above) = found.alone_above(rows, &node).await? {
                report(problem(&id, &node, [&found.works[&id][..], &above].concat()))?;
            }
        }
        Ok(found)
    }

    /// Reports a work that lies directly beneath one of these, or across a gap from one.
    pub async fn check(&mut self, rows: &Rows, id: &str, node: &Node, report: Report<'_>) -> Result<()> {
        let is_next_below =
            node.hidden_across_gap || node.parent().is_some_and(|parent| self.works.contains_key(parent));
        if self.works.is_empty() || node.suppressed || !is_next_below {
            return Ok(());
        }
        match self.alone_above(rows, node).await? {
            Some(deleted) if !deleted.is_empty() => report(problem(id, node, deleted)),
            _ => Ok(()),
        }
    }

    /// The deleted records that hide a work from above, or None if anything else does too.
    async fn alone_above(&mut self, rows: &Rows, node: &Node) -> Result<Option<Vec<String>>> {
        let level = level_above(node);
        if !self.known.contains_key(&level) {
            let hiding = hiding_works(rows, level.clone()).await?;
            let deleted: Option<Vec<Vec<String>>> =
                hiding.iter().map(|(work, _)| self.works.get(work).cloned()).collect();
            self.known.insert(level.clone(), deleted.map(|deleted| deleted.concat()));
        }
        Ok(self.known[&level].clone())
    }
}

fn problem(id: &str, node: &Node, deleted: Vec<String>) -> Problem {
    let what = match node.descendant_count {
        0 => "it".to_owned(),
        count => format!("it and {} beneath it", counted(count, "work")),
    };
    let commands = deleted.iter().take(MOST_NAMED).map(|id| format!("`fonds block --record {}`", as_argument(id)));
    let more = if deleted.len() > MOST_NAMED { ", then check again" } else { "" };
    let detail = format!(
        "to publish {what}, run {}{more}; lift that block if the record comes back",
        commands.collect::<Vec<_>>().join(" and ")
    );
    Problem { kind: "hidden only by a deleted record", id: id.to_owned(), detail }
}
