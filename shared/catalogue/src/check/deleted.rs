//! Lists what is hidden only because a deleted record goes on hiding it.

use fonds_model::{Level, Map, Node, Status};
use fonds_state::Rows;

use super::{Problem, ProblemKind, Report};
use crate::error::Result;
use crate::words::{as_argument, counted};

/// How many commands one problem names.
const MOST_NAMED: usize = 5;

/// The works that only deleted records suppress.
#[derive(Default)]
pub struct HiddenByDeleted {
    /// The id of each such work, with the ids of the deleted records that suppress it.
    works: Map<String, Vec<String>>,
    /// For each level looked at so far, the deleted records that hide it; `None` if anything else hides it too.
    known: Map<Option<Level>, Option<Vec<String>>>,
}

impl HiddenByDeleted {
    /// Keeps the works that only deleted records suppress, and reports those that could be published. `candidates` are
    /// the works with a deleted member that goes on hiding, each with those members.
    pub async fn among(rows: &Rows, candidates: Map<String, Vec<String>>, report: Report<'_>) -> Result<Self> {
        let (mut found, mut twins) = (Self::default(), Vec::new());
        for (id, deleted) in candidates {
            let members = rows.members(&id).await?;
            let mut records = members.values().flat_map(|member| &member.record);
            if !records.any(|record| record.counts_as == Status::Suppressed && !record.is_deleted) {
                twins.extend(members[0].record.as_ref().is_some_and(|record| !record.is_deleted).then(|| id.clone()));
                found.works.insert(id, deleted);
            }
        }
        for id in twins {
            let node = rows.node(&id).await?;
            if let Some(above) = found.alone_above(rows, &node).await? {
                report(problem(&id, &node, [&found.works[&id][..], &above].concat()))?;
            }
        }
        Ok(found)
    }

    /// Reports a work if only deleted records hide it, and it lies directly beneath one of `works` or across a gap from
    /// one.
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
        let level = node.level_above();
        if !self.known.contains_key(&level) {
            let above = rows.works_at_and_above(level.clone()).await?;
            let hiding = above.iter().filter(|(_, node)| node.starts_hiding());
            let deleted: Option<Vec<Vec<String>>> = hiding.map(|(work, _)| self.works.get(work).cloned()).collect();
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
    Problem { kind: ProblemKind::HiddenByDeletedRecord, id: id.to_owned(), detail }
}
