//! `fonds replay`.

mod reach;

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use fonds_rules::record::Record;
use fonds_rules::time::{self, Micros};
use fonds_shared::messaging::{Order, Part, REPLAY, REPLAY_OF_ANOTHER, Sequence, wire};
use fonds_shared::store::{self, Store, folder};
use object_store::ObjectMeta;
use serde_json::json;

use super::Common;
use crate::catalogue::{Access, Catalogue, Location, Resend, bytes_of};
use crate::say;
use crate::terminal::{counted, print_json, progress, remark};

/// The parts of each load, in order, by the load's name.
type Journal = BTreeMap<String, Vec<ObjectMeta>>;

#[derive(clap::Args)]
pub struct Replay {
    /// Only this record; may be repeated
    #[arg(long)]
    id: Vec<String>,
    /// Only this source's records
    #[arg(long)]
    source: Option<String>,
    /// Only what arrived at or after this time, such as 2024-02-01T09:30:00Z
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<Micros>,
    /// Only what arrived before this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<Micros>,
    /// Read another catalogue's journal: its data folder or stack file
    #[arg(long, value_name = "CATALOGUE")]
    from: Option<std::path::PathBuf>,
    /// With --from, go on though the journal does not reach back to the backup, and takedowns may be lost
    #[arg(long, requires = "from")]
    force: bool,
}

pub fn parse_time(text: &str) -> Result<Micros, &'static str> {
    time::parse(text).ok_or("write it like 2024-02-01 or 2024-02-01T09:30:00Z")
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
    wire::decode(&store::read(store, key).await?).with_context(|| {
        format!("cannot replay {key}; to go on without it, delete it, and send again any takedown that it held")
    })
}

/// What a replay has sent.
#[derive(Default)]
struct Sent {
    records: u64,
    /// Deletions and suppressions that the options would have left out.
    other_takedowns: u64,
}

impl Replay {
    fn is_narrowed(&self) -> bool {
        !self.id.is_empty() || self.source.is_some() || self.since.is_some() || self.until.is_some()
    }

    fn wants(&self, record: &Record) -> bool {
        let time = record.stamp().clock();
        // A finding aid goes whole, since each edition removes what it lacks.
        let names = |id: &String| {
            *id == record.id
                || record.head.set.as_ref().is_some_and(|set| id == set || id.starts_with(&format!("{set}/")))
        };
        self.since.is_none_or(|since| since <= time)
            && self.until.is_none_or(|until| time < until)
            && (self.id.is_empty() || self.id.iter().any(names))
            && (self.source.is_none() || self.source == record.head.source)
    }

    /// Sends one load again. The options narrow only what could publish: every ruling, deletion and suppression
    /// goes, since any of them may be what hides a record that was asked for. Returns whether the load is whole.
    async fn resend(
        &self,
        store: &Store,
        journal: &Journal,
        load: &str,
        to: &mut Resend<'_>,
        sent: &mut Sent,
    ) -> Result<bool> {
        let parts = &journal[load];
        let mut last = Some(read(store, parts.last().context("a load has no parts")?).await?);
        let is_whole = last.as_ref().is_some_and(|last| {
            last.sequence == Sequence::Alone
                || last.sequence == Sequence::Numbered { number: parts.len() as u32 - 1, last: true }
        });
        // `load --replace` declares its set in a load of its own, after the one with its records. Those are in the
        // backup, if the journal has lost them and yet reaches it.
        let has_its_records = |began: Micros| {
            (self.from.is_some() && !self.force)
                || journal.keys().next().is_some_and(|oldest| fonds_loader::began_by(oldest, began))
        };
        let mut finding_aids = fonds_shared::Set::default();
        for (number, object) in (1..).zip(parts) {
            let part = if let Some(last) = last.take_if(|_| number == parts.len()) {
                last
            } else {
                read(store, object).await?
            };
            for ruling in part.rulings {
                to.add_ruling(ruling).await?;
            }
            for mut record in part.records {
                let is_wanted = self.wants(&record);
                if !is_wanted && !record.head.status.is_takedown() {
                    // It must not count as missing from its set.
                    to.feed
                        .add(record.id.len() + 100, |part| part.sightings.push((record.id, record.arrival.time)))
                        .await?;
                    continue;
                }
                *if is_wanted { &mut sent.records } else { &mut sent.other_takedowns } += 1;
                let is_gone = record.head.status == fonds_rules::record::Status::Deleted;
                finding_aids.extend(record.head.set.clone().filter(|set| *set == record.id && (is_wanted || is_gone)));
                record.held_by.extend((!is_whole).then(|| load.to_owned()));
                to.feed.add(bytes_of(&record), |part| part.records.push(record)).await?;
            }
            let (sets, editions) = (part.sets.into_iter(), part.editions.into_iter());
            let close = |copy: &mut Part| {
                copy.sightings.extend(part.sightings);
                copy.sets.extend(sets.filter(|(_, began)| is_whole && has_its_records(*began)));
                copy.editions
                    .extend(editions.filter(|(id, _)| is_whole && (!self.is_narrowed() || finding_aids.contains(id))));
            };
            to.feed.add(0, close).await?;
        }
        Ok(is_whole)
    }

    pub async fn run(self, common: &Common) -> Result<()> {
        let catalogue = common.open(Access::Change).await?;
        let other = match &self.from {
            Some(other) => Some(Catalogue::open(&Location::at(other), Access::Read).await?),
            None => None,
        };
        let store = &other.as_ref().unwrap_or(&catalogue).services.store;
        let mut journal = list(store).await?;
        let meta = catalogue.state.snapshot().await?.map(|snapshot| snapshot.meta).unwrap_or_default();
        let mut orders = Vec::new();
        match &other {
            // A replay of this journal only repeats the rest of it.
            None => journal.retain(|load, _| !load.ends_with(REPLAY) || load.ends_with(REPLAY_OF_ANOTHER)),
            Some(other) => match reach::gap_after(meta.restored_until.unwrap_or(0), other, &journal).await? {
                None => {}
                Some(gap) if self.force => {
                    remark(&format!("warning: the journal is not whole ({gap}), so takedowns may be lost."))
                }
                Some(gap) => {
                    catalogue.close().await?;
                    bail!(
                        "nothing was replayed: that journal does not reach back to the backup that was restored here \
                         ({gap}), so takedowns could be lost; restore a newer backup, or add --force and send the \
                         missing blocks and deletions again"
                    )
                }
            },
        }
        let bar = progress("Replaying", Some(journal.values().map(|parts| parts.len() as u64).sum()));
        let (ending, journal_name) = match &self.from {
            Some(other) => (REPLAY_OF_ANOTHER, other.display().to_string()),
            None => (REPLAY, "its own journal".to_owned()),
        };
        let description = format!("a replay of {}{journal_name}", if self.is_narrowed() { "part of " } else { "" });
        let (mut resend, mut sent) = (Resend::begin(&catalogue, ending, description).await?, Sent::default());
        for (load, parts) in &journal {
            let is_whole = self.resend(store, &journal, load, &mut resend, &mut sent).await?;
            if is_whole && !self.is_narrowed() && meta.waiting.contains_key(load) {
                orders.push(Order::Finished(load.clone()));
            }
            bar.inc(parts.len() as u64);
        }
        drop(bar);
        let fed = resend.finish(orders).await?;
        catalogue.close().await?;
        let outcomes = fed.outcomes;
        if common.json {
            return print_json(&json!({
                "read": sent.records, "other_takedowns": sent.other_takedowns, "stale": outcomes.stale,
                "unchanged": outcomes.unchanged, "documents_written": fed.documents_written,
            }));
        }
        let others = match sent.other_takedowns {
            0 => String::new(),
            count => format!(" and {}", counted(count, "other takedown")),
        };
        say!(
            "Replayed {}{others}, of which the state lacked {}. Wrote {} to the index.",
            counted(sent.records, "record"),
            outcomes.changed,
            counted(fed.documents_written, "document")
        );
        Ok(())
    }
}
