//! `fonds tree`: draws a work's ancestors and the works beneath it.

use anyhow::{Result, ensure};
use fonds_catalogue::search;
use fonds_catalogue::words::counted;
use fonds_model::{DocumentStatus, Relative};
use serde::Serialize;

use super::Common;
use super::show::label_of;
use crate::local::Access;
use crate::say;
use crate::terminal::print_json;

/// The arguments of `fonds tree`.
#[derive(clap::Args)]
pub struct Tree {
    id: String,
    /// How many levels to draw beneath the work
    #[arg(long, default_value_t = 100)]
    depth: usize,
}

/// A work waiting to be drawn.
#[derive(Serialize)]
struct Line {
    #[serde(flatten)]
    work: Relative,
    depth: usize,
    /// The text drawn before the work's own branch, and whether the work is the last of its siblings.
    #[serde(skip)]
    margin: (String, bool),
}

impl Line {
    /// Prints the line, and returns the margin for the work's children.
    fn draw(&self, json: bool, note: &str) -> Result<String> {
        let (margin, last) = &self.margin;
        let (branch, onward) = match (self.depth, last) {
            (0, _) => ("", ""),
            (_, true) => ("└── ", "    "),
            (_, false) => ("├── ", "│   "),
        };
        if json {
            print_json(self)?
        } else {
            say!("{margin}{branch}{}{note}", label_of(&self.work))
        }
        Ok(format!("{margin}{onward}"))
    }
}

impl Tree {
    pub async fn run(self, common: &Common) -> Result<()> {
        let catalogue = common.open(Access::Read).await?;
        let work = search::get(&catalogue, &self.id).await?.document;
        ensure!(work.status == DocumentStatus::Visible, "{} is not shown: its status is {}", work.id, work.status);
        let relations = work.relations.unwrap_or_default();
        let (mut margin, top) = (String::new(), relations.ancestors.len());
        for (depth, ancestor) in relations.ancestors.into_iter().enumerate() {
            margin = Line { work: ancestor, depth, margin: (margin, true) }.draw(common.json, "")?;
        }
        let work =
            Relative { id: work.id, title: work.title, kind: work.kind, child_count: Some(relations.child_count) };
        let mut waiting = vec![Line { work, depth: top, margin: (margin, true) }];
        while let Some(line) = waiting.pop() {
            let child_count = line.work.child_count.unwrap_or(0);
            let mut children = Vec::new();
            if child_count > 0 && line.depth - top < self.depth {
                for hit in catalogue.index.get(None, std::slice::from_ref(&line.work.id)).await? {
                    children = hit.document()?.relations.unwrap_or_default().children;
                }
            }
            let undrawn = child_count.saturating_sub(children.len() as u64);
            let note = if undrawn > 0 {
                format!(" and {} beneath it not drawn", counted(undrawn, "work"))
            } else {
                String::new()
            };
            let margin = line.draw(common.json, &note)?;
            let lines = children.into_iter().rev().enumerate();
            waiting.extend(lines.map(|(from_end, work)| Line {
                work,
                depth: line.depth + 1,
                margin: (margin.clone(), from_end == 0),
            }));
        }
        Ok(())
    }
}
