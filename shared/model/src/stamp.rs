//! Which of two versions of a record is the newer.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use crate::time::{DAY, Micros};

/// When and where a record entered the pipeline. It is stamped once, and compared by time, then file, then line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Arrival {
    pub time: Micros,
    pub file: u64,
    pub line: u64,
}

impl Arrival {
    /// Returns the latest possible arrival that has the same time as this one.
    pub fn just_after(self) -> Self {
        Self { time: self.time, file: u64::MAX, line: u64::MAX }
    }
}

/// The version number and times by which a record's versions, and a finding aid's editions, are put in order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub version: Option<i64>,
    pub modified: Option<Micros>,
    pub arrival: Arrival,
    /// How far the arrival was put ahead of the clock, so that it follows every stamp already stored.
    /// It is 0 unless some clock has been wrong.
    pub lead: Micros,
}

impl Stamp {
    /// Returns what the clock said when the version arrived: its arrival time without the lead.
    pub fn clock(&self) -> Micros {
        self.arrival.time - self.lead
    }

    /// Returns `modified`, unless it is over a day later than the arrival, which makes it a mistake.
    fn counted_modified(&self) -> Option<Micros> {
        self.modified.filter(|&modified| modified <= self.clock().saturating_add(DAY))
    }

    /// Returns the time by which the version is ordered: its `modified`, or its arrival where that counts instead.
    pub fn time(&self) -> Micros {
        self.counted_modified().unwrap_or(self.clock())
    }

    /// Orders two stamps by version, then time, then arrival. The greater is the newer.
    pub fn compare(&self, other: &Self) -> Ordering {
        let by_version = self.version.unwrap_or(0).cmp(&other.version.unwrap_or(0));
        let by_arrival = self.arrival.cmp(&other.arrival);
        let (earlier, later) = if by_arrival.is_lt() { (self, other) } else { (other, self) };
        if later.overrules_the_clock_of(earlier) {
            return by_version.then(by_arrival);
        }
        by_version.then(self.time().cmp(&other.time())).then(by_arrival)
    }

    /// Whether a wrong clock has put this stamp in the future, so that it may truly be older than `stored`.
    pub fn may_precede(&self, stored: &Self, now: Micros) -> bool {
        self.arrival.time > now && stored.clock() <= now && !(stored.clock()..=now).contains(&self.clock())
    }

    /// Returns this stamp with its arrival moved to just after `other`. Its `clock` stays the same.
    pub fn put_after(&self, other: Arrival) -> Self {
        Self { arrival: other.just_after(), lead: other.time - self.clock(), ..*self }
    }

    /// Whether a stamp that arrived earlier was still in the future when this one arrived. The earlier one's time then
    /// says nothing, and the order of arrival decides. A version that dates itself long before both stays the older.
    fn overrules_the_clock_of(&self, earlier: &Self) -> bool {
        let now = self.clock();
        earlier.clock() > now && earlier.time() > now && self.time() >= now.saturating_sub(DAY)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Micros = 20_000 * DAY;

    fn stamp(modified: Option<Micros>, time: Micros, lead: Micros) -> Stamp {
        Stamp { version: None, modified, arrival: Arrival { time, ..Arrival::default() }, lead }
    }

    #[track_caller]
    fn assert_newer(newer: Stamp, older: Stamp) {
        assert_eq!([newer.compare(&older), older.compare(&newer)], [Ordering::Greater, Ordering::Less]);
    }

    #[test]
    fn a_modified_counts_until_it_is_over_a_day_after_its_arrival() {
        let later = stamp(None, NOW + 1, 0);
        assert_newer(stamp(Some(NOW + DAY), NOW, 0), later);
        assert_newer(later, stamp(Some(NOW + DAY + 1), NOW, 0));
    }

    #[test]
    fn a_stamp_from_a_fast_clock_loses_to_what_arrives_after_it() {
        let ahead = NOW + 365 * DAY;
        let afterwards = |modified| stamp(modified, ahead + 1, ahead + 1 - NOW);
        for wrong in [stamp(None, ahead, 0), stamp(Some(ahead - 5), ahead, 0)] {
            assert_newer(afterwards(None), wrong);
            assert_newer(afterwards(Some(NOW - 600)), wrong);
            assert_newer(wrong, afterwards(Some(NOW - 30 * DAY)));
        }
        assert_newer(stamp(Some(NOW - 5), ahead, 0), afterwards(Some(NOW - 6)));
    }
}
