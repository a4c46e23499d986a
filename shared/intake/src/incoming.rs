//! An edition of a finding aid on its way in: gathers its components, settles their ids, and renames its records.

use std::collections::VecDeque;
use std::ops::Range;

use anyhow::{Result, bail};
use fonds_common::rejects::Reject;
use fonds_common::store::Store;
use fonds_model::edition::{COLLECTION, Component, Description, carry_ids};
use fonds_model::{Map, OperatorDecision, Record, Set, Stamp, Subject, Verdict, hash};
use fonds_state::Rows;

use crate::collisions::{TO_REPLACE, id_is_taken};
use crate::held::Settled;
use crate::outline::{self, Outline};
use crate::stored::{self, StoredEdition};

/// How often an edition is matched again because others keep arriving, before it is left for a retry.
const ATTEMPTS: usize = 20;

/// An edition that has been read, or is being read.
pub(crate) struct Incoming {
    pub finding_aid: String,
    /// Its positions among the held items.
    pub items: Range<usize>,
    /// Whether it ended with none of its records rejected.
    pub is_whole: bool,
    /// Whether it is refused if it has nothing in common with the edition before.
    may_be_refused: bool,
    stamp: Stamp,
    place: String,
    components: Vec<Component>,
    /// Each component's position, by the id that it was read with.
    positions: Map<String, usize>,
}

/// What is to become of an edition.
pub(crate) enum Outcome {
    /// It is loaded with these ids. `removed` counts the stored components that it deletes.
    Carried { outline: Outline, removed: u64 },
    /// It is another finding aid than the one with its id, which is named here with its live components. `components`
    /// has the ids that it would have been given.
    Refused { other: String, live: Set<String>, components: Vec<Component> },
}

impl Incoming {
    /// `at` is the position of its first record among the held items.
    pub fn new(finding_aid: String, at: usize, stamp: Stamp, place: String, may_be_refused: bool) -> Self {
        let (components, positions) = (vec![Component::default()], Map::from_iter([(String::new(), COLLECTION)]));
        Self { finding_aid, items: at..at, is_whole: false, may_be_refused, stamp, place, components, positions }
    }

    /// A record's id without the finding aid's.
    fn local<'a>(&self, id: &'a str) -> &'a str {
        id.get(self.finding_aid.len() + 1..).unwrap_or_default()
    }

    fn full(&self, local: &str) -> String {
        if local.is_empty() { self.finding_aid.clone() } else { format!("{}/{local}", self.finding_aid) }
    }

    /// Returns a component's position. One whose record was rejected is added when its first child names it.
    fn position(&mut self, id: &str) -> usize {
        let id = self.local(id);
        self.positions.get(id).copied().unwrap_or_else(|| {
            self.positions.insert(id.to_owned(), self.components.len());
            self.components.push(Component { id: id.to_owned(), ..Component::default() });
            self.components.len() - 1
        })
    }

    pub fn add(&mut self, record: &Record) {
        let parent = record.head.parent.as_deref().map_or(COLLECTION, |parent| self.position(parent));
        let at = self.position(&record.id);
        (self.components[at].parent, self.components[at].exporter_key) = (parent, record.exporter_key);
        self.components[at].description = Description::new(record.head.title.as_deref(), &record.data);
    }

    /// Matches it with the latest edition, which is either in the state or on its way there.
    pub async fn settle(&self, rows: Option<&Rows>, outlines: &Store) -> Result<Outcome> {
        let read_as = hash(&self.components);
        let stored = match rows {
            Some(rows) => stored::read(rows, &self.finding_aid).await?,
            None => StoredEdition::default(),
        };
        for _ in 0..ATTEMPTS {
            let (latest, condition) = outline::read(outlines, &self.finding_aid).await?;
            let latest = match latest {
                Some(outline) if (outline.stamp, outline.read_as) == (self.stamp, read_as) => {
                    return Ok(Outcome::Carried { outline, removed: 0 });
                }
                latest => {
                    latest.filter(|latest| stored.stamp.is_none_or(|stored| latest.stamp.compare(&stored).is_gt()))
                }
            };
            let newest = latest.as_ref().map(|latest| latest.stamp).or(stored.stamp);
            let is_newest = newest.is_none_or(|newest| self.stamp.compare(&newest).is_ge());
            match self.match_with(&stored, latest, read_as) {
                Outcome::Carried { mut outline, .. } if !is_newest => {
                    // The state drops at once what an edition has that is older than its own.
                    outline.suspects.retain(|_| stored.stamp.is_none_or(|stored| self.stamp.compare(&stored).is_ge()));
                    return Ok(Outcome::Carried { outline, removed: 0 });
                }
                Outcome::Carried { outline, removed } => {
                    if outline::replace(outlines, &self.finding_aid, &outline, condition).await? {
                        return Ok(Outcome::Carried { outline, removed });
                    }
                }
                refused => return Ok(refused),
            }
        }
        bail!("other editions of {} kept arriving while this one was matched; load it again", self.finding_aid)
    }

    /// `on_its_way` is an edition that is newer than the stored one. It may never arrive, so what the state holds
    /// still counts as there, and its blocks are made again.
    fn match_with(&self, stored: &StoredEdition, on_its_way: Option<Outline>, read_as: [u8; 8]) -> Outcome {
        let (mut old, mut other, mut earlier_suspects) = (&stored.components, stored.name.clone(), Map::default());
        let revived;
        if let Some(Outline { mut components, place, suspects, .. }) = on_its_way {
            let current: Set<&str> = old.iter().filter(|of| !of.is_dropped).map(|of| of.id.as_str()).collect();
            components.iter_mut().for_each(|of| of.is_dropped &= !current.contains(of.id.as_str()));
            earlier_suspects.extend(suspects.into_iter().map(|(at, blocked)| (components[at].id.clone(), blocked)));
            revived = components;
            (old, other) = (&revived, Some(place));
        }
        let mut outline = Outline { stamp: self.stamp, read_as, place: self.place.clone(), ..Outline::default() };
        if old.is_empty() {
            outline.components.clone_from(&self.components);
            return Outcome::Carried { outline, removed: 0 };
        }
        let mut carried = carry_ids(old, &self.components, self.is_whole, &stored.ids);
        if let Some(other) = other.filter(|_| carried.is_unrelated && self.may_be_refused) {
            return Outcome::Refused { other, live: stored.live.clone(), components: carried.components };
        }
        let (kept, left_out) = carried.components.split_at(self.components.len());
        for (at, component) in kept.iter().enumerate().filter(|(_, of)| !stored.ids.blocked.contains(&of.id)) {
            carried.suspects.extend(earlier_suspects.swap_remove(&component.id).map(|blocked| (at, blocked)));
        }
        let removed = left_out.iter().filter(|of| of.is_dropped && stored.live.contains(&of.id)).count() as u64;
        (outline.components, outline.suspects) = (carried.components, Vec::from_iter(carried.suspects));
        Outcome::Carried { outline, removed }
    }

    /// Gives a record and its parent the ids that they have among `carried`. Returns the record's position there.
    fn give_id(&self, record: &mut Record, carried: &[Component]) -> usize {
        let at = self.positions[self.local(&record.id)];
        for id in [&mut record.id].into_iter().chain(record.head.parent.as_mut().filter(|_| at != COLLECTION)) {
            let carried = &carried[self.positions[self.local(id)]].id;
            if carried != self.local(id) {
                *id = self.full(carried);
            }
        }
        at
    }

    /// Gives its records their ids, and blocks those that could be blocked ones.
    pub fn rename(&self, outline: Outline, items: &mut VecDeque<Settled>) {
        let mut suspects = Map::from_iter(outline.suspects);
        for item in items.range_mut(self.items.clone()) {
            let file = item.file.clone();
            let Some((record, line)) = item.record() else { continue };
            let at = self.give_id(record, &outline.components);
            let Some(blocked) = suspects.swap_remove(&at).map(|blocked| self.full(&blocked)) else { continue };
            let (id, title) = (record.id.clone(), record.head.title.clone().unwrap_or_default());
            let reason = format!("it could be {blocked}, which is hidden and has no sure match in this edition");
            item.report(Reject::warning(format!(
                "{title:.80?} is now blocked, because {reason}; if it may be public, `fonds unblock` it"
            )));
            let (arrival, subject) = (file.arrival(line), Subject::Work(id));
            item.block =
                Some(OperatorDecision { arrival, verdict: Verdict::Blocked, subject, reason: Some(reason) }.into());
        }
    }

    /// Refuses all of it, except a suppressed component that is matched with a stored one.
    pub fn refuse(&self, other: &str, live: &Set<String>, carried: &[Component], items: &mut VecDeque<Settled>) {
        for item in items.range_mut(self.items.clone()) {
            let takedown = item.record().filter(|(record, _)| record.head.status.is_takedown());
            item.is_refused =
                !takedown.is_some_and(|(record, _)| live.contains(&carried[self.give_id(record, carried)].id));
            if !item.is_refused {
                let cause =
                    "its finding aid is refused, but this component is not public, so it replaces the stored one";
                item.report(Reject::warning(cause.to_owned()));
            }
        }
        let first = &mut items[self.items.start];
        let title = first.record().and_then(|(record, _)| record.head.title.clone()).unwrap_or_default();
        let cause = format!(
            "this finding aid has almost nothing in common with {other}, which has the same id; give it an eadid or a \
             --source of its own; {TO_REPLACE}"
        );
        first.report(Reject { excerpt: true, ..id_is_taken(cause, title) });
        first.kept = [""].into_iter().chain(live.iter().map(String::as_str)).map(|id| self.full(id)).collect();
    }
}
