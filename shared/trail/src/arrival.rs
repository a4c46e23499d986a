//! Splits one record's events into arrivals, one for each load that held the record, and finds how far
//! through the pipeline each got.

use std::sync::Arc;

use fonds_model::Step;
use fonds_model::time::{Micros, SECOND};

use super::Occasion;

/// A batch of documents can serve several loads, but its events name at most one. A document event that does
/// not name an arrival's load counts for that arrival only if it comes this soon after the merge. A later
/// one is assumed to result from a change to a related record.
const BATCHED_WITHIN: Micros = 3600 * SECOND;

/// The progress of one record in one load. A step that retries repeated is counted once.
#[derive(Clone, Copy, Debug)]
pub struct Arrival<'a> {
    /// The `read` event or, if that was lost, the earliest event of this load.
    pub first: &'a Occasion,
    /// The event that says whether the record was rejected, stale, unchanged or merged.
    pub outcome: Option<&'a Occasion>,
    pub embedded: Option<&'a Occasion>,
    pub indexed: Option<&'a Occasion>,
}

impl<'a> Arrival<'a> {
    /// The event of the furthest step that was reached.
    pub fn last(&self) -> &'a Occasion {
        self.indexed.or(self.embedded).or(self.outcome).unwrap_or(self.first)
    }

    pub fn read(&self) -> Option<&'a Occasion> {
        Some(self.first).filter(|first| first.step == Step::Read)
    }

    pub fn merged(&self) -> Option<&'a Occasion> {
        self.outcome.filter(|outcome| outcome.step == Step::Merged)
    }
}

/// The arrivals in one record's events. Both `history` and the result are oldest first.
pub fn arrivals(history: &[Arc<Occasion>]) -> Vec<Arrival<'_>> {
    let events = || history.iter().map(|event| &**event);
    let mut arrivals: Vec<Arrival> = Vec::new();
    for event in events().filter(|event| event.step <= Step::Merged) {
        let outcome = Some(event).filter(|event| event.step != Step::Read);
        match arrivals.iter_mut().rev().find(|arrival| arrival.first.load == event.load) {
            None => arrivals.push(Arrival { first: event, outcome, embedded: None, indexed: None }),
            // When machines' clocks disagree, the `read` event can come after the outcome.
            Some(arrival) if outcome.is_none() => arrival.first = arrival.read().unwrap_or(event),
            // A retry reports `unchanged` for a record that the first attempt merged, so keep the furthest step.
            Some(arrival) if arrival.outcome.is_none_or(|known| known.step <= event.step) => arrival.outcome = outcome,
            Some(_) => {}
        }
    }
    for arrival in &mut arrivals {
        let Some(merged) = arrival.merged() else { continue };
        // Whether a later version of the record was merged before this document was built.
        let superseded = |document: &Occasion| {
            events().any(|later| {
                later.step == Step::Merged && (merged.commit + 1..=document.commit).contains(&later.commit)
            })
        };
        let is_its_document = |document: &&Occasion| {
            document.step >= Step::Embedded
                && document.commit >= merged.commit
                && (document.load == merged.load
                    || (document.time - merged.time < BATCHED_WITHIN && !superseded(document)))
        };
        let Some(document) = events().find(is_its_document) else { continue };
        let at = |step| events().find(|event| event.step == step && event.commit >= document.commit);
        arrival.indexed = at(Step::Indexed);
        arrival.embedded = at(Step::Embedded).filter(|embedded| embedded.commit == document.commit);
    }
    arrivals
}
