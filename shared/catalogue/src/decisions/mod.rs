//! Blocks, lifts and links: makes an operator's decisions, waits until they hold, and lists them.

pub mod in_effect;
pub mod parting;

use std::time::Duration;

use fonds_model::limits::NAME_BYTES;
use fonds_model::{Arrival, Entry, OperatorDecision, Subject, Verdict};
use fonds_state::{Rows, Snapshot};
use serde::Serialize;

use crate::Catalogue;
use crate::error::{Result, fail};
use crate::explain::{explain, resolve, route};
use crate::submit::LoadWriter;

/// What one decision has done.
#[derive(Serialize)]
pub struct Decided {
    #[serde(skip)]
    pub effect: Effect,
    /// How many public works a block took out of view: the blocked work and those beneath it.
    pub works_hidden: u64,
    /// For two names that are in one work afterwards, the shortest chain of links between them.
    pub route: Option<Vec<String>>,
    /// The shared keys whose links were blocked to part two records, or were restored.
    pub keys: Vec<String>,
    pub documents_written: u64,
    /// The block split a suppressed work, so what was hidden only through the part split off is now public.
    #[serde(skip)]
    pub split_a_hidden_work: bool,
}

/// What is true of a decision's subject once the decision is in effect.
pub enum Effect {
    /// The two names are part of this work.
    Joined {
        work: String,
    },
    /// The two names are not in one work.
    Apart,
    /// The block is lifted. `in_force` describes the other decisions that still apply to the name or its work.
    Lifted {
        in_force: Vec<String>,
    },
    /// No record has the id yet.
    NoRecord,
    CountsAsDeleted,
    /// This work, of this many records, is hidden.
    Hidden {
        work: String,
        records: usize,
    },
}

/// Decisions that have been accepted, and may not be in effect yet.
pub struct Submitted {
    /// The name of the load that carries the decisions.
    pub load: String,
    decisions: Vec<OperatorDecision>,
}

impl Submitted {
    /// Waits until the decisions are searchable, checks that they hold, and returns how many documents were written.
    pub async fn wait(&self, catalogue: &Catalogue, limit: Duration) -> Result<u64> {
        let written = catalogue.wait_for(&self.load, limit).await?.documents_written;
        if !catalogue.is_dry_run {
            in_effect::confirm(catalogue, &self.decisions).await?;
        }
        Ok(written)
    }
}

/// Sends decisions as the writer's load, stamped with its arrival, without waiting for them to take effect. Of two
/// decisions on one subject, the one on the later line wins.
pub async fn submit(mut writer: LoadWriter<'_>, mut decisions: Vec<OperatorDecision>) -> Result<Submitted> {
    for decision in &mut decisions {
        decision.arrival.time = writer.began;
        writer.add(0, |part| part.decisions.push(decision.clone())).await?;
    }
    Ok(Submitted { load: writer.submit(|_| Ok(())).await?, decisions })
}

/// Whether a block splits a work that is not public, so that what was hidden only through the rest becomes public.
pub async fn may_publish(snapshot: &Snapshot, decision: &OperatorDecision) -> Result<bool> {
    if decision.verdict != Verdict::Blocked || matches!(decision.subject, Subject::Work(_)) {
        return Ok(false);
    }
    let found = explain(snapshot, decision.subject.names()[0]).await?;
    Ok(found.is_some_and(|found| found.work.is_some() && !found.public))
}

/// Makes one decision, waits until it holds, and says what it has done. Of two names, `second` is the one that was
/// given second.
pub async fn decide(
    catalogue: &Catalogue,
    subject: &Subject,
    second: &str,
    verdict: Verdict,
    reason: Option<String>,
) -> Result<Decided> {
    catalogue.rows().await?;
    let (before, id) = (catalogue.snapshot().await?, subject.names()[0]);
    let decision = OperatorDecision { arrival: Arrival::default(), verdict, subject: subject.clone(), reason };
    let split_a_hidden_work = may_publish(&before, &decision).await?;
    let decisions = parting::with_companions(&before, decision, second).await?;
    let entries =
        before.rows.many::<Entry>(decisions.iter().flat_map(|decision| decision.subject.names()).collect()).await?;
    let is_key = |(name, entry): &(String, Entry)| entry.record.is_none() && !subject.names().contains(&name.as_str());
    let keys = entries.into_iter().filter(is_key).map(|(name, _)| name).collect();
    let submitted = submit(catalogue.new_load().await?, decisions).await?;
    let mut documents_written = submitted.wait(catalogue, catalogue.wait_limit).await?;
    if verdict == Verdict::Lifted && matches!(subject, Subject::Pair(..)) {
        // Another block may have needed the links that this one had cut.
        let mut again = Vec::new();
        let snapshot = catalogue.snapshot().await?;
        for (block, line) in parting::undone_blocks(&snapshot.rows, id).await?.into_iter().zip(0..) {
            let block = OperatorDecision { arrival: Arrival { line, ..Arrival::default() }, ..block };
            let second = if block.subject.names().contains(&second) { second } else { id };
            again.extend(parting::with_companions(&snapshot, block, second).await?);
        }
        if !again.is_empty() {
            documents_written +=
                submit(catalogue.new_load().await?, again).await?.wait(catalogue, catalogue.wait_limit).await?;
        }
    }

    let after = catalogue.snapshot().await?;
    let (former, found) =
        (explain(&before, id).await?.unwrap_or_default(), explain(&after, id).await?.unwrap_or_default());
    let route = if let Subject::Pair(a, b) = subject { route(&found.links, a, b) } else { None };
    let effect = match (subject, found.work) {
        (Subject::Pair(..), Some(work)) if route.is_some() => Effect::Joined { work },
        (Subject::Pair(..), _) => Effect::Apart,
        _ if verdict == Verdict::Lifted => Effect::Lifted { in_force: found.blocks },
        _ if after.rows.row::<Entry>(id).await?.record.is_none() => Effect::NoRecord,
        (_, None) => Effect::CountsAsDeleted,
        (_, Some(work)) => Effect::Hidden { work, records: found.members.len() },
    };
    let works_hidden = match (&effect, &former.work) {
        (Effect::Hidden { .. }, Some(work)) if former.public => 1 + before.rows.node(work).await?.descendant_count,
        _ => 0,
    };

    Ok(Decided { keys, effect, works_hidden, route, documents_written, split_a_hidden_work })
}

/// The blocks and added links that are in force: all of them, or those on one name as `resolve` gives it.
pub async fn in_force(rows: &Rows, name: Option<&str>) -> Result<Vec<OperatorDecision>> {
    let (mut scan, mut found) = (rows.all::<Option<OperatorDecision>>().await?, Vec::new());
    while let Some((_, Some(decision))) = scan.next().await? {
        if decision.verdict != Verdict::Lifted && name.is_none_or(|name| decision.subject.names().contains(&name)) {
            found.push(decision);
        }
    }
    Ok(found)
}

/// Finds the block or added link that an unblock of this subject should lift. If the work is not blocked, a block on
/// the record of the same id is taken.
pub async fn to_lift(rows: &Rows, subject: Subject) -> Result<Subject> {
    let record = if let Subject::Work(id) = &subject { Some(Subject::Record(id.clone())) } else { None };
    for candidate in [subject.clone()].into_iter().chain(record) {
        if rows
            .row::<Option<OperatorDecision>>(&candidate.key())
            .await?
            .is_some_and(|decision| decision.verdict != Verdict::Lifted)
        {
            return Ok(candidate);
        }
    }
    let (names, first) = (subject.names().join(" and "), subject.names()[0]);
    fail!(NotFound, "there is no such block on {names}; `fonds explain {first}` lists those that bear on it")
}

/// Turns the names that an operator gave into the subject of a decision, or says why they cannot be one. Each name is
/// taken as a record's id as written, or else as a shared key in its normal form.
pub async fn subject(
    rows: &Rows,
    id: &str,
    other: Option<&str>,
    record_alone: bool,
    verdict: Verdict,
) -> Result<Subject> {
    for name in [id].into_iter().chain(other) {
        if !(1..=NAME_BYTES).contains(&name.len()) {
            fail!(Invalid, "a name must have 1 to {NAME_BYTES} bytes");
        }
    }
    let (id, entry) = resolve(rows, id).await?;
    if let Some(other) = other {
        let (other, other_entry) = resolve(rows, other).await?;
        if id == other {
            fail!(Invalid, "the two names are the same");
        }
        if verdict == Verdict::Linked && entry.record.is_none() && other_entry.record.is_none() {
            fail!(Invalid, "neither {id} nor {other} is a record's id, so a link would join nothing");
        }
        return Ok(Subject::pair(id, other));
    }
    if verdict == Verdict::Linked {
        fail!(Invalid, "a link needs two names");
    }
    // Only a record can be blocked. Without a record, a name with a scheme is taken for a shared key, and any other
    // name for the id of a record still to come.
    let has_own_block = entry.decisions.iter().any(|(_, subject, _)| subject.names().len() == 1);
    if entry.record.is_none() && id.contains(':') && !(verdict == Verdict::Lifted && has_own_block) {
        match entry.group(&id) {
            Some(work) if !record_alone => return Ok(Subject::Work(work.to_owned())),
            Some(work) => {
                fail!(
                    Invalid,
                    "{id} is a shared key, not a record; `fonds explain {work}` lists the records that have it"
                )
            }
            None if fonds_model::match_keys::describe(&id).is_some() => {
                fail!(
                    Invalid,
                    "{id} names no work, and a block on a key would not hold for records to come; block a record's id"
                );
            }
            None => {}
        }
    }
    Ok(if record_alone { Subject::Record(id) } else { Subject::Work(id) })
}
