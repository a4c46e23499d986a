//! Applies the parts of loads in rounds, and carries out their instructions.

use std::borrow::Cow;
use std::collections::BTreeMap;

use anyhow::Result;
use fonds_common::messaging::{Changed, Instruction, Part, Sequence};
use fonds_model::{Entry, Record, Set, Stamp, Status, Step};
use fonds_state::{Load, SweepTask};

use super::Commit;
use crate::Message;
use crate::round::{CurrentLoad, Round};

/// Which of some parts' contents a round applies. A load's withdrawals, which take records out of public view, are
/// applied apart so that they need not wait for the rest of the load.
#[derive(Clone, Copy)]
enum Share<'a> {
    All,
    /// The records with these ids, and all the decisions and instructions.
    Withdrawals(&'a Set<&'a str>),
    /// Everything that `Withdrawals` leaves out.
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
    /// Applies the parts among these messages. This may be called several times in one commit.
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

    /// Notes a part's arrival times in the timeline. If the part is from the loader, its times are moved after any
    /// stamp that a wrong clock put in the future.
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

    /// Applies unnumbered parts, which nobody waits for, and releases their changes at once. If they hold a whole
    /// finding aid, a load is opened to carry its sweep.
    async fn apply_alone(&mut self, parts: &[&Part], urgent: bool) -> Result<()> {
        let changed = self.apply_parts(parts, CurrentLoad::default(), Share::All).await?;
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

    /// Applies the parts of one load that have not been applied before. Each comes with whether it is a whole part
    /// rather than a `Message::Fragment`.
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
        let current_load = CurrentLoad { load: name, is_unfinished: !load.has_all_parts() };
        self.meta.open_loads.insert(name.to_owned());

        let changed = if current_load.is_unfinished {
            let withdrawn = self.withdrawals(&parts).await?;
            let changed = self.apply_parts(&parts, current_load, Share::Withdrawals(&withdrawn)).await?;
            self.release_now(Some(name), changed, false);
            self.apply_parts(&parts, current_load, Share::Rest(&withdrawn)).await?
        } else {
            // The sets are closed first, so that no snapshot shows a record that its own load drops.
            self.close_sets(name).await?;
            let changed = self.apply_parts(&parts, current_load, Share::All).await?;
            self.start_ending_waits(name, name);
            changed
        };
        self.hold(name, changed);
        self.release_if_due(name);
        Ok(())
    }

    /// Starts a sweep, as part of the load `name`, for any records that wait for `finished`.
    fn start_ending_waits(&mut self, name: &str, finished: &str) {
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

    /// Runs one round over a share of these parts, and returns the documents that it changed.
    async fn apply_parts(
        &mut self,
        parts: &[&Part],
        current_load: CurrentLoad<'_>,
        share: Share<'_>,
    ) -> Result<Changed> {
        self.fetch_entries(parts).await?;
        let mut round = Round::new(self.rows, self.tables, &mut self.meta, current_load);
        let mut outcomes = Vec::new();
        for part in parts {
            let (mut steps, mut rejects) = (BTreeMap::<Step, Vec<String>>::new(), Vec::new());
            for record in part.records.iter().filter(|record| share.has(&record.id)) {
                let (step, reject) = round.admit(record, self.now)?;
                rejects.extend(reject);
                steps.entry(step).or_default().push(record.id.clone());
            }
            round.note_arrivals(part.later_arrivals.iter().filter(|(id, _)| share.has(id)).collect()).await?;
            if share.has_decisions() {
                round.apply_decisions(&part.decisions, self.now).await?;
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
                self.output.report.0.push((part.load.clone(), step, ids));
            }
            for instruction in part.instructions.iter().filter(|_| share.has_decisions()) {
                self.carry_out(&part.load, instruction, &mut changed);
            }
        }
        Ok(changed)
    }

    fn carry_out(&mut self, load: &str, instruction: &Instruction, changed: &mut Changed) {
        let generations = &mut self.meta.generations;
        match instruction {
            Instruction::Repair(ids) => changed.ids.extend_from_slice(ids),
            Instruction::Build(generation) => {
                if !generations.contains(generation) {
                    generations.push(generation.clone());
                }
                changed.everything.push((generation.clone(), String::new()));
            }
            Instruction::Retire(generation) if generations.len() > 1 => generations.retain(|other| other != generation),
            Instruction::Retire(_) => {}
            Instruction::Finished(finished) => self.start_ending_waits(load, finished),
            Instruction::RestoredUntil(time) => self.meta.restored_until = self.meta.restored_until.max(Some(*time)),
        }
    }
}
