//! Takes the parts of loads through rounds.

use std::borrow::Cow;
use std::collections::BTreeMap;

use anyhow::Result;
use fonds_rules::record::{Record, Status};
use fonds_rules::stamp::Stamp;
use fonds_shared::Set;
use fonds_shared::messaging::{Changed, Order, Part, Sequence};
use fonds_shared::state::{Entry, Load, SweepTask};
use fonds_shared::trail::Step;

use super::Commit;
use crate::Message;
use crate::round::{Delivery, Round};

/// How much of some parts is applied. What takes something out of public view does not wait for
/// the rest of its load.
#[derive(Clone, Copy)]
enum Share<'a> {
    All,
    /// These records, and the operator's decisions.
    Withdrawals(&'a Set<&'a str>),
    /// All but these records and those decisions.
    Rest(&'a Set<&'a str>),
}

impl Share<'_> {
    fn has(self, id: &str) -> bool {
        match self {
            Self::All => true,
            Self::Withdrawals(withdrawn) => withdrawn.contains(id),
            Self::Rest(withdrawn) => !withdrawn.contains(id),
        }
    }

    fn has_decisions(self) -> bool {
        !matches!(self, Self::Rest(_))
    }
}

fn records_of<'p>(parts: &[&'p Part]) -> impl Iterator<Item = &'p Record> {
    parts.iter().flat_map(|part| &part.records)
}

impl Commit<'_> {
    /// Applies the parts among these messages. It may be called several times in one commit.
    pub async fn apply(&mut self, messages: &[Message]) -> Result<()> {
        let mut parts = Vec::new();
        for message in messages {
            if let Message::Part(part) | Message::Fragment(part) = message {
                parts.push((self.put_in_order(part), matches!(message, Message::Part(_))));
            }
        }
        let mut loads: BTreeMap<&str, Vec<(&Part, bool)>> = BTreeMap::new();
        let mut alone: BTreeMap<bool, Vec<&Part>> = BTreeMap::new();
        for (part, whole) in &parts {
            match part.sequence {
                Sequence::Alone => alone.entry(part.urgent).or_default().push(part),
                Sequence::Numbered { .. } => loads.entry(&part.load).or_default().push((part, *whole)),
            }
        }
        for (urgent, parts) in alone {
            self.apply_alone(&parts, urgent).await?;
        }
        self.tables.loads.load(self.rows, loads.keys().copied().collect()).await?;
        for (load, parts) in loads {
            self.apply_load(load, parts).await?;
        }
        Ok(())
    }

    /// Notes a part's arrivals, and puts those that are from the loader after any stamp in the future.
    fn put_in_order<'p>(&mut self, part: &'p Part) -> Cow<'p, Part> {
        let (timeline, mut part) = (&mut self.meta.timeline, Cow::Borrowed(part));
        let Some(latest) = part.latest_arrival() else { return part };
        if !part.from_loader {
            timeline.note(latest, self.now);
            return part;
        }
        timeline.note_from_loader(latest);
        if timeline.has_jumped() {
            let part = part.to_mut();
            let raised = |time| (timeline.arrival_at(time), timeline.arrival_at(time) - time);
            for record in &mut part.records {
                (record.arrival.time, record.lead) = raised(record.arrival.time);
            }
            for (_, Stamp { arrival, lead, .. }) in &mut part.editions {
                (arrival.time, *lead) = raised(arrival.time);
            }
        }
        part
    }

    /// Applies records that nobody waits for. A finding aid among them needs a load, for its sweep.
    async fn apply_alone(&mut self, parts: &[&Part], urgent: bool) -> Result<()> {
        let changed = self.apply_parts(parts, Delivery::default(), Share::All).await?;
        self.release_now(None, changed, urgent);
        let editions: Vec<(String, Stamp)> = parts.iter().flat_map(|part| part.editions.clone()).collect();
        if !editions.is_empty() {
            let name = format!("messages-{}-{}", self.number, self.meta.sweeps.len());
            self.open_own_load(&name, Load { editions, urgent, ..Load::default() }).await?;
            self.close_sets(&name).await?;
            self.release_if_due(&name);
        }
        Ok(())
    }

    async fn apply_load(&mut self, name: &str, mut parts: Vec<(&Part, bool)>) -> Result<()> {
        let load = self.tables.loads.edit(name);
        parts.retain(|&(part, whole)| {
            let Sequence::Numbered { number, last } = part.sequence else { return false };
            if whole && last {
                load.part_count = Some(number + 1);
            }
            !load.finished && if whole { load.parts.insert(number) } else { !load.parts.contains(&number) }
        });
        let parts: Vec<&Part> = parts.into_iter().map(|(part, _)| part).collect();
        if parts.is_empty() {
            return Ok(());
        }
        load.last_progress = self.now;
        load.urgent = parts.iter().all(|part| part.urgent);
        load.sets.extend(parts.iter().flat_map(|part| part.sets.clone()));
        load.editions.extend(parts.iter().flat_map(|part| part.editions.clone()));
        let delivery = Delivery { load: name, is_unfinished: !load.has_all_parts() };
        self.meta.open_loads.insert(name.to_owned());

        let changed = if delivery.is_unfinished {
            let withdrawn = self.withdrawals(&parts).await?;
            let changed = self.apply_parts(&parts, delivery, Share::Withdrawals(&withdrawn)).await?;
            self.release_now(Some(name), changed, false);
            self.apply_parts(&parts, delivery, Share::Rest(&withdrawn)).await?
        } else {
            // First, so that no snapshot shows a record that its own load drops.
            self.close_sets(name).await?;
            let changed = self.apply_parts(&parts, delivery, Share::All).await?;
            self.start_release(name, name);
            changed
        };
        self.hold(name, changed);
        self.release_if_due(name);
        Ok(())
    }

    /// Starts a sweep, as part of the load `name`, for any records that wait for `finished`.
    fn start_release(&mut self, name: &str, finished: &str) {
        if self.meta.waiting.contains_key(finished) {
            self.start_sweep(name, SweepTask::Release(finished.to_owned()));
        }
    }

    /// The ids that these parts take out of public view.
    async fn withdrawals<'p>(&mut self, parts: &[&'p Part]) -> Result<Set<&'p str>> {
        let mut withdrawn = Set::default();
        self.fetch_entries(parts).await?;
        let shown_as = |entry: &Entry| entry.record.as_ref().map_or(Status::Deleted, |record| record.shown_as());
        for record in records_of(parts).filter(|record| record.head.status.is_takedown()) {
            if self.tables.entries.peek(&record.id, shown_as)? != record.head.status {
                withdrawn.insert(record.id.as_str());
            }
        }
        Ok(withdrawn)
    }

    async fn fetch_entries(&mut self, parts: &[&Part]) -> Result<()> {
        self.tables.entries.fetch(self.rows, records_of(parts).map(|record| record.id.as_str()).collect()).await
    }

    /// One round, over a share of these parts.
    async fn apply_parts(&mut self, parts: &[&Part], delivery: Delivery<'_>, share: Share<'_>) -> Result<Changed> {
        self.fetch_entries(parts).await?;
        let mut round = Round::new(self.rows, self.tables, &mut self.meta, delivery);
        let mut outcomes = Vec::new();
        for part in parts {
            let (mut steps, mut rejects) = (BTreeMap::<Step, Vec<String>>::new(), Vec::new());
            for record in part.records.iter().filter(|record| share.has(&record.id)) {
                let (step, reject) = round.admit(record, self.now)?;
                rejects.extend(reject);
                steps.entry(step).or_default().push(record.id.clone());
            }
            round.see(part.sightings.iter().filter(|(id, _)| share.has(id)).collect()).await?;
            if share.has_decisions() {
                round.rule(&part.rulings, self.now).await?;
            }
            outcomes.push((part, steps, rejects));
        }
        let (mut changed, mut warnings) = round.finish().await?;
        for (part, steps, mut rejects) in outcomes {
            rejects.dedup();
            self.reject(&part.load, rejects.into_iter().chain(warnings.drain(..)));
            for (step, ids) in steps {
                if part.sequence != Sequence::Alone {
                    self.tables.loads.edit(&part.load).outcomes.add(step, ids.len() as u64);
                }
                self.report.0.push((part.load.clone(), step, ids));
            }
            for order in part.orders.iter().filter(|_| share.has_decisions()) {
                self.obey(&part.load, order, &mut changed);
            }
        }
        Ok(changed)
    }

    fn obey(&mut self, load: &str, order: &Order, changed: &mut Changed) {
        let generations = &mut self.meta.generations;
        match order {
            Order::Repair(ids) => changed.ids.extend_from_slice(ids),
            Order::Build(generation) => {
                if !generations.contains(generation) {
                    generations.push(generation.clone());
                }
                changed.everything.push((generation.clone(), String::new()));
            }
            Order::Retire(generation) if generations.len() > 1 => generations.retain(|other| other != generation),
            Order::Retire(_) => {}
            Order::Finished(finished) => self.start_release(load, finished),
            Order::RestoredUntil(time) => self.meta.restored_until = self.meta.restored_until.max(Some(*time)),
        }
    }
}
