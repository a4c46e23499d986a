//! `fonds block`, `unblock` and `link`: make one operator's decision, and say what it has done.

use std::collections::BTreeSet;

use anyhow::Result;
use fonds_catalogue::Catalogue;
use fonds_catalogue::decisions::{self, Decided, Effect, subject};
use fonds_catalogue::dry_run::{DryRunChanges, effects};
use fonds_catalogue::words::counted;
use fonds_model::{Subject, Verdict, match_keys};
use serde::Serialize;

use super::changes::print_changes;
use super::{Common, closing_if_refused};
use crate::local::Access;
use crate::say;
use crate::terminal::print_json;

/// The arguments of `fonds block` and `fonds unblock`.
#[derive(clap::Args)]
pub struct Block {
    /// A record's id, or one end of a link
    id: String,
    /// The other end of the link: an id or a shared key. If shared keys join the two, this one is cut from them
    other: Option<String>,
    /// This record alone, as if it were deleted; the rest of its work stays
    #[arg(long, conflicts_with = "other")]
    record: bool,
    #[command(flatten)]
    options: Options,
}

/// The arguments of `fonds link`.
#[derive(clap::Args)]
pub struct Link {
    a: String,
    b: String,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
struct Options {
    /// Kept with it, for whoever asks why
    #[arg(long)]
    reason: Option<String>,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

/// What the command prints as JSON.
#[derive(Serialize)]
struct Outcome {
    #[serde(flatten)]
    decided: Decided,
    notes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dry_run: Option<DryRunChanges>,
}

/// Warns of a block that splits a hidden work.
pub fn published_by_block(id: &str) -> String {
    format!(
        "{id} was part of a suppressed work. What was hidden only through it is now public; `fonds unblock` undoes this."
    )
}

/// Says in a sentence what a decision has done.
fn sentence(decided: &Decided, subject: &Subject, verdict: Verdict) -> String {
    let (id, both) = (subject.names()[0], subject.names().join(" and "));
    match (&decided.effect, verdict) {
        (Effect::Joined { .. }, Verdict::Blocked) => {
            let route = decided.route.as_deref().unwrap_or_default().join(" - ");
            format!("{both} are still joined, by way of {route}. Block one of those links too.")
        }
        (Effect::Joined { work }, _) => format!("{both} are now one work, {work}."),
        (Effect::Apart, Verdict::Linked) => {
            format!("{both} are not one work yet; `fonds explain` says how each stands.")
        }
        (Effect::Apart, Verdict::Blocked) if !decided.keys.is_empty() => {
            let matched = decided.keys.iter().map(|key| match_keys::describe(key).unwrap_or_else(|| key.clone()));
            format!(
                "{both} are apart, though they matched by: {}.",
                Vec::from_iter(BTreeSet::from_iter(matched)).join("; ")
            )
        }
        (Effect::Apart, _) => format!("{both} are apart."),
        (Effect::Lifted { in_force }, _) if in_force.is_empty() => format!("The block on {id} is lifted."),
        (Effect::Lifted { in_force }, _) => {
            format!("The block on {id} is lifted. Still in force: {}", in_force.join("; "))
        }
        (Effect::NoRecord, _) => format!(
            "No record has the id {id}, so nothing is hidden now. The block will hold for a record that arrives with that id."
        ),
        (Effect::CountsAsDeleted, _) => format!("{id} now counts as deleted."),
        (Effect::Hidden { .. }, _) if decided.works_hidden == 0 => {
            format!("{id} is blocked. It was not public before.")
        }
        (Effect::Hidden { work, records }, _) => {
            let (records, beneath) = (counted(*records as u64, "record"), counted(decided.works_hidden - 1, "work"));
            format!("Hidden by a block on {id}: the work {work}, merged from {records}, and {beneath} beneath it.")
        }
    }
}

impl Options {
    async fn decide(
        self,
        common: &Common,
        catalogue: Catalogue,
        subject: Subject,
        second: &str,
        verdict: Verdict,
    ) -> Result<()> {
        let mut decided = decisions::decide(&catalogue, &subject, second, verdict, self.reason).await?;
        let (mut notes, id) = (vec![sentence(&decided, &subject, verdict)], subject.names()[0]);
        if decided.split_a_hidden_work {
            notes.push(published_by_block(id));
        }
        if catalogue.rows().await?.record_count().await? == 0 {
            notes.push("This catalogue has no records; if that is a surprise, check --data.".to_owned());
        }
        let dry_run = effects(&catalogue).await?;
        decided.documents_written *= u64::from(!self.dry_run);
        catalogue.close().await?;
        if common.json {
            return print_json(&Outcome { decided, notes, dry_run });
        }
        say!("{}{}", if self.dry_run { "If this were done: " } else { "" }, notes.join(" "));
        print_changes(decided.documents_written, dry_run.as_ref())
    }
}

impl Block {
    pub async fn block(self, common: &Common) -> Result<()> {
        let catalogue = common.open_or_copy(Access::Load, self.options.dry_run).await?;
        let subject =
            subject(&catalogue.rows().await?, &self.id, self.other.as_deref(), self.record, Verdict::Blocked).await?;
        self.options.decide(common, catalogue, subject, &self.other.unwrap_or_default(), Verdict::Blocked).await
    }

    pub async fn unblock(self, common: &Common) -> Result<()> {
        let catalogue = common.open_or_copy(Access::Change, self.options.dry_run).await?;
        let rows = catalogue.rows().await?;
        let subject = subject(&rows, &self.id, self.other.as_deref(), self.record, Verdict::Lifted).await?;
        let subject = closing_if_refused(&catalogue, decisions::to_lift(&rows, subject).await).await?;
        self.options.decide(common, catalogue, subject, &self.other.unwrap_or_default(), Verdict::Lifted).await
    }
}

impl Link {
    pub async fn run(self, common: &Common) -> Result<()> {
        let catalogue = common.open_or_copy(Access::Change, self.options.dry_run).await?;
        let subject = subject(&catalogue.rows().await?, &self.a, Some(&self.b), false, Verdict::Linked).await?;
        self.options.decide(common, catalogue, subject, &self.b, Verdict::Linked).await
    }
}
