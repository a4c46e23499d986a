//! Keeps arrivals in order when a wrong clock has put stamps in the future.
//!
//! A stored stamp is never lowered, since a replay would bring the original back. Instead, what arrives
//! afterwards is stamped just after it, until the clock has caught up.

use serde::{Deserialize, Serialize};

use crate::time::Micros;

/// How many jumps are kept. Older ones bear only on repeated messages, which are stale without them.
const MOST_JUMPS: usize = 16;
/// How many times slower than the clock arrivals advance after a jump. AWS gives times to the millisecond, so dividing
/// by this keeps their order.
const SLOWER: Micros = 1000;

/// Remembers the stamps that were in the future, so that new arrivals can be put after them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Timeline {
    /// The latest arrival of any record, decision or set.
    pub latest: Micros,
    /// The latest time that the loader has taken from S3, SQS or SNS.
    latest_from_loader: Micros,
    jumps: Vec<Jump>,
}

/// Records that at the time `seen`, the state held a stamp as late as `to`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Jump {
    seen: Micros,
    to: Micros,
}

impl Timeline {
    /// Returns the arrival time for something that comes at `clock`. It is `clock` unless a stamp is in the future.
    pub fn arrival_at(&self, clock: Micros) -> Micros {
        let earlier = self.jumps.iter().filter(|jump| jump.seen <= clock);
        earlier.map(|jump| jump.to + 1 + (clock - jump.seen) / SLOWER).fold(clock, Micros::max)
    }

    /// Whether any stamp has ever been in the future.
    pub fn has_jumped(&self) -> bool {
        !self.jumps.is_empty()
    }

    /// Records a time that the loader had from AWS, whose clock is trusted.
    pub fn note_from_loader(&mut self, clock: Micros) {
        self.latest_from_loader = self.latest_from_loader.max(clock);
        self.latest = self.latest.max(self.arrival_at(clock));
    }

    /// Records an arrival that was stamped by a clock other than AWS's, and adds a jump if it is in the future.
    pub fn note(&mut self, arrival: Micros, now: Micros) {
        self.latest = self.latest.max(arrival);
        // The jump is dated after every message taken so far, so that a repeat of one is not stamped higher than it
        // was.
        let seen = now.max(self.latest_from_loader + 1);
        if arrival > self.arrival_at(seen) {
            self.jumps.push(Jump { seen, to: arrival });
            self.jumps.drain(..self.jumps.len().saturating_sub(MOST_JUMPS));
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::time::DAY;

    use super::*;

    #[test]
    fn arrivals_follow_a_future_stamp_in_order_until_the_clock_has_caught_up() {
        let (mut timeline, now) = (Timeline::default(), 20_000 * DAY);
        timeline.note(now + DAY, now);
        let arrivals = [-1000, 0, 1000, DAY, 2 * DAY].map(|later| timeline.arrival_at(now + later) - now);
        assert_eq!(arrivals, [-1000, DAY + 1, DAY + 2, DAY + 1 + DAY / 1000, 2 * DAY]);
    }
}
