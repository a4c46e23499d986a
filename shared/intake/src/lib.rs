//! Settles the ids of a load's records, between the readers and the `Packer`.
//!
//! A finding aid's components get the ids that they had in its last edition, and a record whose id belongs to something
//! else is refused. This comes before the journal, so that replays, shadows and backups see the same ids.

mod collisions;
mod held;
mod incoming;
mod outline;
mod stored;

use std::sync::Arc;

use anyhow::Result;
use collisions::Collisions;
use fonds_common::store::Store;
use fonds_common::{PART_RECORDS, PackedPart, Packer};
use fonds_model::collision::IdKind;
use fonds_model::{Item, Map, Micros, Stamp, Status};
use fonds_state::State;
use futures::{StreamExt, TryStreamExt, stream};
use held::Held;
pub use held::{InputFile, Reading, Settled};
use incoming::{Incoming, Outcome};

/// Items are settled together until they have this many bytes, or are as many as a part holds.
const BATCH_BYTES: usize = 8 << 20;
/// How many finding aids are settled at a time.
const AT_ONCE: usize = 16;

/// How an intake treats its load.
#[derive(Clone, Copy, Default)]
pub struct Options {
    /// Nothing is refused because its id is taken.
    pub force: bool,
    /// How far the load's arrival is ahead of the clock. See `Stamp::lead`.
    pub lead: Micros,
    /// How many items an earlier invocation has already sent. They are read again, and not given out.
    pub skip: u64,
}

/// What an intake has done besides handing records on.
#[derive(Default)]
pub struct Effects {
    /// For each finding aid, how many stored components its last edition no longer has.
    pub removed: Map<String, u64>,
    /// The components that were blocked, because they could be blocked ones under new ids.
    pub blocked: Vec<String>,
}

/// Takes what one load reads, and gives it back in the same order with its ids settled.
pub struct Intake {
    state: State,
    outlines: Store,
    options: Options,
    held: Held,
    collisions: Collisions,
    /// The held editions. If `is_in_edition`, the last is still being read.
    editions: Vec<Incoming>,
    is_in_edition: bool,
    /// The positions of the held records that might replace unrelated stored ones.
    candidates: Vec<usize>,
    pub effects: Effects,
}

impl Intake {
    /// `outlines` must be shared with every other load that can run at the same time.
    pub fn new(state: State, outlines: Store, options: Options) -> Self {
        let (held, collisions, editions, candidates, effects) = Default::default();
        Self { state, outlines, options, held, collisions, editions, is_in_edition: false, candidates, effects }
    }

    /// Takes the next thing read. If this returns true, and after the last, call `next` until it gives nothing.
    pub fn push(&mut self, file: &Arc<InputFile>, reading: Reading) -> Result<bool> {
        let (mut item, at) = (Settled::new(file.clone(), reading), self.held.items.len());
        self.follow_editions(&item, at);
        if let Reading::Item(Item::Record { record, id_kind, .. }) = &item.reading
            && record.head.set.is_none()
            && !self.options.force
        {
            let may_be_refused =
                *id_kind != IdKind::Unique && record.version.is_none() && !record.head.status.is_takedown();
            let id_kind = *id_kind;
            self.collisions.check_against_load(&mut item, id_kind);
            self.candidates
                .extend((may_be_refused && !item.is_refused && at as u64 >= self.options.skip).then_some(at));
        }
        self.held.push(item, self.is_in_edition)?;
        let is_waiting = !self.editions.is_empty() || !self.candidates.is_empty();
        Ok(!self.is_in_edition && (!is_waiting || at + 1 >= PART_RECORDS || self.held.bytes >= BATCH_BYTES))
    }

    /// Notes where each edition starts and ends, and gathers its components.
    fn follow_editions(&mut self, item: &Settled, at: usize) {
        let open = self.editions.last_mut().filter(|_| self.is_in_edition);
        match (&item.reading, open) {
            (Reading::Item(Item::Record { record, line, id_kind, .. }), open) => {
                let set = record.head.set.as_ref().filter(|_| record.head.status != Status::Deleted);
                let is_continued =
                    open.is_some_and(|open| Some(&open.finding_aid) == set && record.id != open.finding_aid);
                self.is_in_edition = set.is_some();
                let Some(set) = set else { return };
                if !is_continued {
                    let stamp = Stamp { arrival: item.file.arrival(*line), lead: self.options.lead, ..record.stamp() };
                    let may_be_refused =
                        *id_kind != IdKind::Unique && !record.head.status.is_takedown() && !self.options.force;
                    let place = format!("{}, line {}", item.file_name(), fonds_model::line::within(*line));
                    self.editions.push(Incoming::new(set.clone(), at, stamp, place, may_be_refused));
                }
                let edition = self.editions.last_mut().expect("one has been started");
                edition.add(record);
                edition.items.end = at + 1;
            }
            (Reading::Item(Item::WholeSet(_)), Some(open)) => {
                let is_lost = |held: &Settled| match &held.reading {
                    Reading::Item(Item::Invalid { text, .. } | Item::Bad { text, .. }) => !text.is_empty(),
                    _ => false,
                };
                open.is_whole = !self.held.items.range(open.items.start..).any(is_lost);
                (open.items.end, self.is_in_edition) = (at + 1, false);
            }
            (Reading::End(_), _) => self.is_in_edition = false,
            _ => {}
        }
    }

    /// Gives the next item, first reading the state if the held items need it.
    pub async fn next(&mut self) -> Result<Option<Settled>> {
        if !self.editions.is_empty() || !self.candidates.is_empty() {
            Box::pin(self.settle()).await?;
        }
        while let Some(item) = self.held.pop()? {
            if self.options.skip == 0 || matches!(item.reading, Reading::End(_)) {
                self.effects.blocked.extend(item.block.iter().map(|block| block.subject.names()[0].to_owned()));
                return Ok(Some(item));
            }
            self.options.skip -= 1;
        }
        Ok(None)
    }

    /// Packs items until a part is full, and returns it. Returns `None` once nothing is held.
    pub async fn next_part(&mut self, packer: &mut Packer) -> Result<Option<PackedPart>> {
        while let Some(item) = self.next().await? {
            if let Some(packed) = item.pack(packer) {
                return Ok(Some(packed));
            }
        }
        Ok(None)
    }

    async fn settle(&mut self) -> Result<()> {
        let (mut editions, candidates) = (std::mem::take(&mut self.editions), std::mem::take(&mut self.candidates));
        editions.retain(|edition| edition.items.end as u64 > self.options.skip);
        if editions.is_empty() && self.collisions.can_skip_state(candidates.len()) {
            return Ok(());
        }
        let rows = self.state.snapshot().await?.map(|snapshot| snapshot.rows);
        match &rows {
            Some(rows) => self.collisions.check_against_state(rows, &mut self.held.items, &candidates).await?,
            None => self.collisions.note_empty_state(),
        }

        // Editions of one finding aid are settled in turn, so that the first keeps the id.
        let mut by_finding_aid: Map<String, Vec<Incoming>> = Map::default();
        editions.into_iter().for_each(|of| by_finding_aid.entry(of.finding_aid.clone()).or_default().push(of));
        let (rows, outlines) = (rows.as_ref(), &self.outlines);
        let in_turn = async |editions: Vec<Incoming>| {
            let mut outcomes = Vec::new();
            for edition in editions {
                outcomes.push((edition.settle(rows, outlines).await?, edition));
            }
            anyhow::Ok(outcomes)
        };
        let settling: Vec<_> = by_finding_aid.into_values().map(in_turn).collect();
        for (outcome, edition) in stream::iter(settling).buffered(AT_ONCE).try_concat().await? {
            match outcome {
                Outcome::Carried { outline, removed } => {
                    self.effects.removed.insert(edition.finding_aid.clone(), removed);
                    edition.rename(outline, &mut self.held.items);
                }
                Outcome::Refused { other, live, components } => {
                    edition.refuse(&other, &live, &components, &mut self.held.items)
                }
            }
        }
        Ok(())
    }
}
