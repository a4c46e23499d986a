//! Sends accepted input again, from a catalogue's own journal or from another's.

mod reach;

use std::collections::BTreeMap;

use anyhow::Context;
use fonds_common::messaging::{Instruction, Part, Sequence, wire};
use fonds_common::store::{self, Store, folder};
use fonds_model::{Micros, REPLAY, REPLAY_OF_ANOTHER, Record, Set, began_by};
use fonds_state::Outcomes;
use object_store::ObjectMeta;
use serde::Serialize;

use crate::Catalogue;
use crate::error::{Result, fail};
use crate::resend::{Resend, bytes_of};
use crate::submit::LoadOutcome;

/// The parts of each load, in order, by the load's name.
type Journal = BTreeMap<String, Vec<ObjectMeta>>;

/// What to replay. The default is all of the catalogue's own journal.
#[derive(Default)]
pub struct Replay<'a> {
    /// The records to replay; empty means all. `source`, `since` and `until` (times of arrival) narrow it further.
    pub id: Vec<String>,
    pub source: Option<String>,
    pub since: Option<Micros>,
    pub until: Option<Micros>,
    /// Another catalogue whose journal to read, and its name for messages.
    pub from: Option<(&'a Catalogue, String)>,
    /// Whether to go on though that journal does not reach back to the backup that was restored here.
    pub force: bool,
}

/// What a replay has done.
#[derive(Default, Serialize)]
pub struct Replayed {
    /// How many of the records sent were asked for.
    pub read: u64,
    /// Deletions and suppressions that were sent though they were not asked for.
    pub other_takedowns: u64,
    pub stale: u64,
    pub unchanged: u64,
    pub documents_written: u64,
    /// How many records were new to the state, or changed it.
    #[serde(skip)]
    pub changed: u64,
}

async fn list(store: &Store) -> Result<Journal> {
    let mut journal = Journal::new();
    for object in store::list(store, folder::JOURNAL).await? {
        let load = object.location.parts().nth(1).map(|load| load.as_ref().to_owned()).unwrap_or_default();
        journal.entry(load).or_default().push(object);
    }
    Ok(journal)
}

async fn read(store: &Store, part: &ObjectMeta) -> Result<Part> {
    let key = part.location.as_ref();
    Ok(wire::decode(&store::read(store, key).await?).with_context(|| {
        format!("cannot replay {key}; to go on without it, delete it, and send again any takedown that it held")
    })?)
}

impl Replay<'_> {
    fn is_narrowed(&self) -> bool {
        !self.id.is_empty() || self.source.is_some() || self.since.is_some() || self.until.is_some()
    }

    fn wants(&self, record: &Record) -> bool {
        let time = record.stamp().clock();
        // A finding aid is replayed whole, since each edition removes the components that it lacks.
        let names = |id: &String| {
            *id == record.id
                || record.head.set.as_ref().is_some_and(|set| id == set || id.starts_with(&format!("{set}/")))
        };
        self.since.is_none_or(|since| since <= time)
            && self.until.is_none_or(|until| time < until)
            && (self.id.is_empty() || self.id.iter().any(names))
            && (self.source.is_none() || self.source == record.head.source)
    }

    /// Sends one load again, and returns whether the journal has all its parts. The options narrow only what could
    /// publish: every decision, deletion and suppression is sent, since any of them may be what hides a record that was
    /// asked for.
    async fn resend(
        &self,
        store: &Store,
        journal: &Journal,
        load: &str,
        to: &mut Resend<'_>,
        sent: &mut Replayed,
    ) -> Result<bool> {
        let parts = &journal[load];
        let mut last = Some(read(store, parts.last().context("a load has no parts")?).await?);
        let is_whole = last.as_ref().is_some_and(|last| {
            last.sequence == Sequence::Alone
                || last.sequence == Sequence::Numbered { number: parts.len() as u32 - 1, last: true }
        });
        // `load --replace` declares its set in a load of its own, after the one with its records. If the journal has
        // lost those records but reaches back to the backup, the backup has them.
        let has_its_records = |began: Micros| {
            (self.from.is_some() && !self.force) || journal.keys().next().is_some_and(|oldest| began_by(oldest, began))
        };
        let mut finding_aids = Set::default();
        for (number, object) in (1..).zip(parts) {
            let part = if let Some(last) = last.take_if(|_| number == parts.len()) {
                last
            } else {
                read(store, object).await?
            };
            for decision in part.decisions {
                to.add_decision(decision).await?;
            }
            for mut record in part.records {
                let is_wanted = self.wants(&record);
                if !is_wanted && !record.head.status.is_takedown() {
                    // A record that is left out is still noted as seen, so that it does not count as missing from its
                    // set.
                    to.writer
                        .add(record.id.len() + 100, |part| part.later_arrivals.push((record.id, record.arrival.time)))
                        .await?;
                    continue;
                }
                *if is_wanted { &mut sent.read } else { &mut sent.other_takedowns } += 1;
                let is_gone = record.head.status == fonds_model::Status::Deleted;
                finding_aids.extend(record.head.set.clone().filter(|set| *set == record.id && (is_wanted || is_gone)));
                record.held_by.extend((!is_whole).then(|| load.to_owned()));
                to.writer.add(bytes_of(&record), |part| part.records.push(record)).await?;
            }
            let (sets, editions) = (part.sets.into_iter(), part.editions.into_iter());
            let close = |copy: &mut Part| {
                copy.later_arrivals.extend(part.later_arrivals);
                copy.sets.extend(sets.filter(|(_, began)| is_whole && has_its_records(*began)));
                copy.editions
                    .extend(editions.filter(|(id, _)| is_whole && (!self.is_narrowed() || finding_aids.contains(id))));
            };
            to.writer.add(0, close).await?;
        }
        Ok(is_whole)
    }

    /// Sends the journal's loads again as one load, and waits until that is searchable.
    pub async fn run(&self, catalogue: &Catalogue) -> Result<Replayed> {
        let store = &self.from.as_ref().map_or(catalogue, |(other, _)| other).services.store;
        let mut journal = list(store).await?;
        let meta = catalogue.state.snapshot().await?.map(|snapshot| snapshot.meta).unwrap_or_default();
        let (mut instructions, mut sent) = (Vec::new(), Replayed::default());
        match &self.from {
            // Earlier replays of this same journal are skipped, since they only repeat the rest of it.
            None => journal.retain(|load, _| !load.ends_with(REPLAY) || load.ends_with(REPLAY_OF_ANOTHER)),
            Some((other, _)) => match reach::gap_after(meta.restored_until.unwrap_or(0), other, &journal).await? {
                None => {}
                Some(gap) if self.force => {
                    (catalogue.warn)(&format!("the journal is not whole ({gap}), so takedowns may be lost."))
                }
                Some(gap) => {
                    fail!(
                        Refused,
                        "nothing was replayed: that journal does not reach back to the backup that was restored here \
                         ({gap}), so takedowns could be lost; restore a newer backup, or add --force and send the \
                         missing blocks and deletions again"
                    )
                }
            },
        }
        let (meter, mut parts_sent) =
            ((catalogue.meter)("Replaying", Some(journal.values().flatten().count() as u64)), 0);
        let (ending, journal_name) = match &self.from {
            Some((_, name)) => (REPLAY_OF_ANOTHER, name.as_str()),
            None => (REPLAY, "its own journal"),
        };
        let description = format!("a replay of {}{journal_name}", if self.is_narrowed() { "part of " } else { "" });
        let mut resend = Resend::begin(catalogue, ending, description).await?;
        for (load, parts) in &journal {
            let is_whole = self.resend(store, &journal, load, &mut resend, &mut sent).await?;
            if is_whole && !self.is_narrowed() && meta.waiting.contains_key(load) {
                instructions.push(Instruction::Finished(load.clone()));
            }
            parts_sent += parts.len() as u64;
            meter(parts_sent);
        }
        drop(meter);
        let LoadOutcome { outcomes, documents_written } = resend.finish(instructions).await?;
        let Outcomes { stale, unchanged, changed, .. } = outcomes;
        Ok(Replayed { stale, unchanged, changed, documents_written, ..sent })
    }
}
