//! What a stage has done with records, kept in memory until the `fonds-trail` crate stores it.

use fonds_model::{Micros, Step};

use crate::messaging::Bulk;

/// One step that a stage took for several records at once. Each id becomes a row of a trail file.
#[derive(Clone, Debug)]
pub struct Events {
    pub step: Step,
    pub time: Micros,
    /// The load that the records belong to. For records from a queue, it is empty in steps after the matcher.
    pub load: String,
    /// The matcher's commit, or the snapshot that a document was built from; 0 before the matcher.
    pub commit: u64,
    /// The records' source for [`Step::Read`], and otherwise empty.
    pub source: String,
    pub ids: Vec<String>,
}

impl Events {
    /// The events for every document in a bulk message, under the first load that it names.
    pub fn of_bulk(step: Step, time: Micros, bulk: &Bulk) -> Self {
        let load = bulk.receipt_ids.first().map(|receipt_id| receipt_id.load.clone()).unwrap_or_default();
        let ids = bulk.documents.iter().map(|document| document.id.clone()).collect();
        Self { step, time, load, commit: bulk.version, source: String::new(), ids }
    }
}

/// Collects an invocation's events until they are written.
#[derive(Debug, Default)]
pub struct EventBuffer(std::sync::Mutex<Vec<Events>>);

impl EventBuffer {
    /// Keeps the events for the next write.
    pub fn add(&self, events: Events) {
        if !events.ids.is_empty() {
            self.0.lock().expect("no holder panics").push(events);
        }
    }

    /// Empties the buffer if it holds events for at least this many ids, and returns what it took.
    pub fn take(&self, least_ids: usize) -> Vec<Events> {
        let mut events = self.0.lock().expect("no holder panics");
        let ids: usize = events.iter().map(|events| events.ids.len()).sum();
        if ids >= least_ids { std::mem::take(&mut *events) } else { Vec::new() }
    }
}
