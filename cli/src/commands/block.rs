//! `fonds block`, `unblock` and `link`.

use anyhow::{Result, bail, ensure};
use fonds_rules::record::Arrival;
use fonds_shared::messaging::{Ruling, Subject, Verdict};
use fonds_shared::state::{Entry, Node, Rows};
use serde::Serialize;

use super::explain::{Explanation, explain, resolve, route};
use super::{Common, dry_run, in_effect, status};
use crate::catalogue::{Access, Catalogue};
use crate::say;
use crate::terminal::{counted, print_json};

#[derive(clap::Args)]
pub struct Block {
    /// A record's id, or one end of a link
    id: String,
    /// The other end of the link: an id or a shared key
    other: Option<String>,
    /// This record alone, as if it were deleted; the rest of its work stays
    #[arg(long, conflicts_with = "other")]
    record: bool,
    #[command(flatten)]
    options: Options,
}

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

#[derive(Default, Serialize)]
struct Outcome {
    /// The public works that a block on a work took out of view.
    works_hidden: u64,
    /// For two names that are in one work afterwards, the way between them.
    route: Option<Vec<String>>,
    documents_written: u64,
    notes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dry_run: Option<dry_run::Effects>,
}

/// What some names mean as the subject of a ruling. Each is a record's id as written, or a key in its normal form.
pub async fn subject(
    rows: &Rows,
    id: &str,
    other: Option<&str>,
    record_alone: bool,
    verdict: Verdict,
) -> Result<Subject> {
    for name in [id].into_iter().chain(other) {
        ensure!(
            (1..=fonds_rules::limits::NAME_BYTES).contains(&name.len()),
            "a name must have 1 to {} bytes",
            fonds_rules::limits::NAME_BYTES
        );
    }
    let (id, entry) = resolve(rows, id).await?;
    if let Some(other) = other {
        let (other, other_entry) = resolve(rows, other).await?;
        ensure!(id != other, "the two names are the same");
        ensure!(
            verdict != Verdict::Linked || entry.record.is_some() || other_entry.record.is_some(),
            "neither {id} nor {other} is a record's id, so a link would join nothing"
        );
        return Ok(Subject::pair(id, other));
    }
    ensure!(verdict != Verdict::Linked, "a link needs two names");
    // Only a record can be blocked. A name with a scheme is taken for a key, any other for an id to come.
    let has_own_block = entry.rulings.iter().any(|(_, subject, _)| subject.names().len() == 1);
    if entry.record.is_none() && id.contains(':') && !(verdict == Verdict::Lifted && has_own_block) {
        match entry.group(&id) {
            Some(work) if !record_alone => return Ok(Subject::Work(work.to_owned())),
            Some(work) => {
                bail!("{id} is a shared key, not a record; `fonds explain {work}` lists the records that have it")
            }
            None => ensure!(
                !fonds_rules::keys::is_standard(&id),
                "{id} names no work, and a block on a key would not hold for records to come; block a record's id"
            ),
        }
    }
    Ok(if record_alone { Subject::Record(id) } else { Subject::Work(id) })
}

async fn in_force(rows: &Rows, subject: &Subject) -> Result<bool> {
    Ok(rows.row::<Option<Ruling>>(&subject.key()).await?.is_some_and(|ruling| ruling.verdict != Verdict::Lifted))
}

/// How many public works a name's work makes with those beneath it.
async fn public_extent(rows: &Rows, found: &Explanation) -> Result<u64> {
    let Some(work) = found.work.as_ref().filter(|_| found.public) else { return Ok(0) };
    Ok(1 + rows.row::<Option<Node>>(work).await?.map_or(0, |node| node.descendant_count))
}

impl Options {
    async fn open(&self, common: &Common, access: Access) -> Result<Catalogue> {
        if self.dry_run { Catalogue::rehearsal_at(&common.location).await } else { common.open(access).await }
    }

    async fn rule(self, common: &Common, catalogue: Catalogue, subject: Subject, verdict: Verdict) -> Result<()> {
        let before = catalogue.snapshot().await?;
        let mut feed = catalogue.feed().await?;
        let arrival = Arrival { time: feed.began, ..Arrival::default() };
        let ruling = Ruling { arrival, verdict, subject: subject.clone(), reason: self.reason };
        feed.add(0, |part| part.rulings.push(ruling.clone())).await?;
        let fed = feed.finish(|_| Ok(())).await?;
        if !self.dry_run {
            in_effect::confirm(&catalogue, &[ruling]).await?;
        }
        let after = catalogue.snapshot().await?;

        let mut outcome = Outcome { documents_written: fed.documents_written, ..Outcome::default() };
        let id = subject.names()[0];
        let found = explain(&after, id).await?.unwrap_or_default();
        let former = explain(&before, id).await?.unwrap_or_default();
        let is_record = after.rows.row::<Entry>(id).await?.record.is_some();
        let note = match (&subject, verdict) {
            (Subject::Pair(a, b), _) => {
                outcome.route = route(&found.links, a, b);
                match (&outcome.route, verdict) {
                    (Some(route), Verdict::Blocked) => format!(
                        "{a} and {b} are still joined, by way of {}. Block a link on that way too.",
                        route.join(" - ")
                    ),
                    (Some(_), _) => format!("{a} and {b} are now one work, {}.", found.work.unwrap_or_default()),
                    (None, Verdict::Linked) => {
                        format!("{a} and {b} are not one work yet; `fonds explain` says how each stands.")
                    }
                    (None, _) => format!("{a} and {b} are apart."),
                }
            }
            (_, Verdict::Lifted) if found.blocks.is_empty() => format!("The block on {id} is lifted."),
            (_, Verdict::Lifted) => format!("The block on {id} is lifted. Still in force: {}", found.blocks.join("; ")),
            _ if !is_record => {
                format!(
                    "No record has the id {id}, so nothing is hidden now. The block will hold for a record that arrives with that id."
                )
            }
            _ if found.work.is_none() => format!("{id} now counts as deleted."),
            _ => {
                outcome.works_hidden = public_extent(&before.rows, &former).await?;
                match outcome.works_hidden {
                    0 => format!("{id} is blocked. It was not public before."),
                    hidden => format!(
                        "Hidden by a block on {id}: the work {}, merged from {}, and {} beneath it.",
                        found.work.unwrap_or_default(),
                        counted(found.members.len() as u64, "record"),
                        counted(hidden - 1, "work")
                    ),
                }
            }
        };
        outcome.notes.push(note);
        let was_hidden = former.work.is_some() && !former.public;
        if was_hidden && verdict == Verdict::Blocked && !matches!(subject, Subject::Work(_)) {
            outcome.notes.push(format!("{id} was part of a suppressed work. What was hidden only through it is now public; `fonds unblock` undoes this."));
        }
        if status::record_count(&before.rows).await? == 0 {
            outcome.notes.push("This catalogue has no records; if that is a surprise, check --data.".to_owned());
        }
        if self.dry_run {
            (outcome.dry_run, outcome.documents_written) = (Some(dry_run::effects(&catalogue).await?), 0);
        }
        catalogue.close().await?;
        if common.json {
            return print_json(&outcome);
        }
        say!("{}{}", if self.dry_run { "If this were done: " } else { "" }, outcome.notes.join(" "));
        match outcome.dry_run {
            Some(effects) => effects.print()?,
            None => say!("Wrote {} to the index.", counted(outcome.documents_written, "document")),
        }
        Ok(())
    }
}

impl Block {
    pub async fn block(self, common: &Common) -> Result<()> {
        let catalogue = self.options.open(common, Access::Load).await?;
        let subject =
            subject(&catalogue.rows().await?, &self.id, self.other.as_deref(), self.record, Verdict::Blocked).await?;
        self.options.rule(common, catalogue, subject, Verdict::Blocked).await
    }

    pub async fn unblock(self, common: &Common) -> Result<()> {
        let catalogue = self.options.open(common, Access::Change).await?;
        let rows = catalogue.rows().await?;
        let mut subject = subject(&rows, &self.id, self.other.as_deref(), self.record, Verdict::Lifted).await?;
        if let Subject::Work(id) = &subject
            && !in_force(&rows, &subject).await?
        {
            subject = Subject::Record(id.clone());
        }
        if !in_force(&rows, &subject).await? {
            catalogue.close().await?;
            bail!(
                "there is no such block on {}; `fonds explain {}` lists those that bear on it",
                subject.names().join(" and "),
                self.id
            );
        }
        self.options.rule(common, catalogue, subject, Verdict::Lifted).await
    }
}

impl Link {
    pub async fn run(self, common: &Common) -> Result<()> {
        let catalogue = self.options.open(common, Access::Change).await?;
        let subject = subject(&catalogue.rows().await?, &self.a, Some(&self.b), false, Verdict::Linked).await?;
        self.options.rule(common, catalogue, subject, Verdict::Linked).await
    }
}
