//! Keeps the list of records that the index must not show at any moment.

use anyhow::{Result, bail};

use super::world::World;
use crate::model::{Change, Decision, Event, Model, Rules, Target};

/// With more events than this on their way, there are too many orders of them to try.
const MOST_TRIED: usize = 5;

/// Whether an event is a live version of this record, or an operator's lifting of a block on it.
fn may_lift(id: &str, (_, change): &Event) -> bool {
    match change {
        Change::Record(sent) => sent.id == id && sent.status.as_deref() != Some("deleted"),
        Change::Decide(Target::Work(name) | Target::Record(name), decision) => {
            name == id && *decision == Decision::Lift
        }
        _ => false,
    }
}

/// Whether a record is hidden by its own status or block, whatever the others are.
fn hides_itself(id: &str, events: &[Event], rules: &Rules) -> bool {
    let is_own = |(_, change): &&Event| match change {
        Change::Record(sent) => sent.id == id,
        Change::Decide(Target::Work(name) | Target::Record(name), _) => name == id,
        _ => true,
    };
    let own: Vec<Event> = events.iter().filter(is_own).cloned().collect();
    Model::of(&own, rules).hidden_ids().contains(id)
}

impl World {
    /// Everything that these events hide has now been taken down.
    pub fn note_takedowns(&self, events: &[Event], rules: &Rules) {
        self.index.contents().taken_down =
            Model::of(events, rules).hidden_ids().into_iter().map(str::to_owned).collect();
    }

    /// Takes off the list whatever some of the `coming` events could rightly publish. `rules` is None if
    /// they are changing too.
    pub fn allow_for(&self, settled: &[Event], coming: &[Event], rules: Option<&Rules>) {
        let taken_down = &mut self.index.contents().taken_down;
        // A set drops its records a few at a time, and any few may regroup the others.
        let has_sets = coming.iter().any(|(_, change)| !matches!(change, Change::Record(_) | Change::Decide(..)));
        let Some(rules) = rules.filter(|_| coming.len() <= MOST_TRIED && !has_sets) else {
            let blocked = |id: &str| {
                let is_block = |(_, change): &Event| matches!(change, Change::Decide(Target::Work(name), Decision::Block) if name == id);
                coming.iter().any(is_block)
            };
            taken_down.retain(|id| {
                !coming.iter().any(|event| may_lift(id, event))
                    && (blocked(id) || hides_itself(id, settled, &Rules::default()))
            });
            return;
        };
        for chosen in 1..1_u32 << coming.len() {
            let some = coming.iter().zip(0..).filter(|(_, bit)| chosen >> bit & 1 == 1).map(|(event, _)| event);
            let events: Vec<Event> = settled.iter().chain(some).cloned().collect();
            let hidden = Model::of(&events, rules).hidden_ids().into_iter().map(str::to_owned).collect::<Vec<_>>();
            taken_down.retain(|id| hidden.contains(id));
        }
    }

    pub fn check_takedowns(&self) -> Result<()> {
        match &self.index.contents().leaked {
            Some(id) => bail!("{id} was taken down, and then shown"),
            None => Ok(()),
        }
    }
}
