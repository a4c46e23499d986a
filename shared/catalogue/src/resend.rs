//! Sends input that already has its stamps, from a backup or a journal. Restores and replays share this.

use fonds_common::messaging::Instruction;
use fonds_common::rejects::{self, Reject};
use fonds_model::{OperatorDecision, Record, Subject, Verdict};

use super::Catalogue;
use super::marks::LoadMarker;
use crate::error::Result;
use crate::submit::{LoadOutcome, LoadWriter};

/// The load of a restore or replay. The matcher keeps its records hidden until it has finished. Decisions take effect
/// at once, so those that could publish something are sent last.
pub struct Resend<'a> {
    catalogue: &'a Catalogue,
    pub writer: LoadWriter<'a>,
    mark: LoadMarker,
    /// The decisions that are held back until `finish`.
    last_decisions: Vec<OperatorDecision>,
    /// The catalogue had no records, so no decision can publish any.
    was_empty: bool,
}

/// About how many bytes a record adds to a part.
pub fn bytes_of(record: &Record) -> usize {
    let head = &record.head;
    let texts = [&head.title, &head.kind, &head.path, &head.parent, &head.order].into_iter().flatten();
    record.id.len()
        + record.data.len()
        + texts.chain(&head.links).chain(&head.cites).map(String::len).sum::<usize>()
        + 100
}

impl<'a> Resend<'a> {
    /// Begins and marks the load. `ending` ends its name, and is `RESTORE`, `REPLAY` or `REPLAY_OF_ANOTHER`.
    pub async fn begin(catalogue: &'a Catalogue, ending: &str, description: String) -> Result<Self> {
        let writer = catalogue.new_load_with_suffix(ending).await?;
        let mark = catalogue.mark_load(&writer.load, description).await?;
        let was_empty = catalogue.state.snapshot().await?.is_none();
        Ok(Self { catalogue, writer, mark, last_decisions: Vec::new(), was_empty })
    }

    /// Sends a decision now if it cannot publish anything, and otherwise keeps it for `finish`.
    pub async fn add_decision(&mut self, decision: OperatorDecision) -> Result<()> {
        if self.was_empty || matches!((&decision.subject, decision.verdict), (Subject::Work(_), Verdict::Blocked)) {
            return self.writer.add(0, |part| part.decisions.push(decision)).await;
        }
        self.last_decisions.push(decision);
        Ok(())
    }

    /// Sends the decisions held back and then `instructions`, and waits until the load is searchable. Messages that the
    /// operator must see are given to the catalogue's `warn`.
    pub async fn finish(mut self, instructions: Vec<Instruction>) -> Result<LoadOutcome> {
        for decision in self.last_decisions {
            self.writer.add(0, |part| part.decisions.push(decision)).await?;
        }
        self.writer.add(0, |part| part.instructions.extend(instructions)).await?;
        let load = self.writer.load.clone();
        let outcome = self.writer.finish().await?;
        // A warning that names no record is about the whole catalogue.
        let tell = |reject: Reject| {
            if reject.warning && reject.id.is_none() {
                (self.catalogue.warn)(&reject.cause);
            }
            Ok(())
        };
        rejects::each(&self.catalogue.services.store, Some(&load), tell).await?;
        self.catalogue.unmark_load(self.mark).await?;
        Ok(outcome)
    }
}
