//! Compares each arriving record with the stored one, and keeps the newest and the last live version.

use anyhow::Result;
use fonds_common::rejects::Reject;
use fonds_model::{LiveVersion, Micros, Record, Stamp, Status, Step, StoredRecord, hash, is_restore, time};

use super::Round;

/// The advice given when rows seem to come from a second full load of a database table.
const SECOND_FULL_LOAD: &str =
    "set `loaded_at` in the table's mapping to the time when that load began, and load its files again";

impl Round<'_> {
    /// Stores the record if it is the newest version. Its entry must have been fetched. Returns what became of it, with
    /// a reject if it loses in a way that its sender must be told of.
    pub fn admit(&mut self, record: &Record, now: Micros) -> Result<(Step, Option<Reject>)> {
        let (id, stamp) = (&record.id, record.stamp());
        self.tables.entries.open_cached(id)?;
        if is_restore(self.current_load.load) {
            self.keep_takedown_ahead_of(record, now);
        }
        let stored = self.entry(id).record.as_ref();
        let seen_before = stored.map_or(Micros::MIN, StoredRecord::last_seen);
        let step = stored.map_or(Step::Merged, |stored| stored.outcome_of(record));
        let reject = stored.filter(|_| step == Step::Stale).and_then(|stored| complaint(record, stored, now));
        let is_refused = reject.as_ref().is_some_and(|reject| !reject.warning);
        match step {
            Step::Merged => self.replace(record),
            Step::Stale if stored.is_some_and(|stored| stored.should_keep_as_last_live(record)) => {
                let live = LiveVersion { stamp, head: record.head.without_content() };
                let stored = self.touch(id).record.as_mut().expect("it is older than a stored one");
                (stored.last_live, stored.parent_is_host) = (Some(live.into()), record.parent_is_host);
            }
            _ => {}
        }
        if record.exporter_key.is_some() && step != Step::Stale {
            self.tables.entries.edit(id).record.get_or_insert_default().exporter_key = record.exporter_key;
        }
        if record.in_full_load && !is_refused {
            let full_load = &mut self.tables.entries.edit(id).record.get_or_insert_default().full_load;
            *full_load = (*full_load).max(Some(fingerprint(record)));
        }
        self.restamp(id, (step == Step::Unchanged).then_some(stamp), seen_before.max(stamp.arrival.time));
        self.hold_on_arrival(record, step, stamp.arrival.time > seen_before);
        if !self.before.contains_key(id) {
            self.tables.entries.put_away(id, &mut self.tables.batch);
        }
        Ok((if is_refused { Step::Rejected } else { step }, reject))
    }

    /// Keeps a stored deletion or suppression in force against a version that a wrong clock dated in the future, and
    /// that may really be the older of the two. The stored one is stamped just after that version.
    fn keep_takedown_ahead_of(&mut self, record: &Record, now: Micros) {
        let Some(stored) = &self.entry(&record.id).record else { return };
        let raised = stored.stamp.put_after(record.arrival);
        if stored.head.status.is_takedown()
            && !record.head.status.is_takedown()
            && record.stamp().may_precede(&stored.stamp, now)
            && stored.outcome_of(record) != Step::Stale
            && raised.compare(&record.stamp()).is_gt()
        {
            self.tables.entries.edit(&record.id).record.iter_mut().for_each(|stored| stored.stamp = raised);
            self.warn_of_future_stamp(&record.id);
        }
    }

    pub(super) fn warn_of_future_stamp(&mut self, name: &str) {
        let cause = format!(
            "{name} stays taken down, since the change that would undo that was stamped by a clock that was ahead; \
             if that change was the later one, make it again"
        );
        self.warnings.push(Reject::warning(cause));
    }

    /// Stores a new version. The status that it counts as is settled later, in `register`.
    fn replace(&mut self, record: &Record) {
        let id = &record.id;
        if self.entry(id).record.as_ref().and_then(|stored| stored.head.data_hash) != record.head.data_hash {
            let body = self.tables.batch.set_body(id, &record.data);
            self.bodies.insert(id.clone(), body);
        }
        let slot = &mut self.touch(id).record;
        let last_live = slot.as_mut().filter(|_| record.head.status == Status::Deleted).and_then(|old| {
            let live = || LiveVersion { stamp: old.stamp, head: old.head.without_content() }.into();
            if old.head.status == Status::Deleted { old.last_live.take() } else { Some(live()) }
        });
        let (stamp, head, data_bytes) = (record.stamp(), record.head.clone(), record.data.len() as u32);
        let old = slot.take().unwrap_or_default();
        let parent_is_host = if head.status == Status::Deleted { old.parent_is_host } else { record.parent_is_host };
        *slot = Some(StoredRecord { stamp, head, data_bytes, last_live, parent_is_host, ..old });
        self.before[id].arrived = true;
    }

    /// Records when a record last arrived, and replaces its stamp if one is given.
    fn restamp(&mut self, id: &str, stamp: Option<Stamp>, last_seen: Micros) {
        let Some(stored) = &mut self.tables.entries.edit(id).record else { return };
        stored.stamp = stamp.unwrap_or(stored.stamp);
        stored.seen_later = (last_seen > stored.stamp.arrival.time).then_some(last_seen);
        // Arriving again may bring it back into a set that had dropped it.
        if stored.is_deleted && stored.head.status != Status::Deleted {
            self.touch(id);
            self.before[id].arrived = true;
        }
    }

    /// Notes that these records arrived at these times, in whatever version.
    pub async fn note_arrivals(&mut self, later_arrivals: Vec<&(String, Micros)>) -> Result<()> {
        self.prefetch(later_arrivals.iter().map(|(id, _)| id.as_str()).collect()).await?;
        for (id, time) in later_arrivals {
            let last_seen = self.entry(id).record.as_ref().map_or(*time, StoredRecord::last_seen);
            self.restamp(id, None, last_seen.max(*time));
        }
        Ok(())
    }
}

/// Identifies a row of a full load, so that a different row from a second full load can be recognised.
fn fingerprint(record: &Record) -> (i64, [u8; 8]) {
    (record.version.unwrap_or(0), hash(&record.head))
}

/// Returns the reject or warning for an older record that must not be counted as stale in silence.
fn complaint(record: &Record, stored: &StoredRecord, now: Micros) -> Option<Reject> {
    let (stamp, newest) = (record.stamp(), &stored.stamp);
    let reject = |field, cause: String| Reject::of_record(record, Some(field), cause);
    if stamp.version.is_none() && (Stamp { version: newest.version, ..stamp }).compare(newest).is_gt() {
        let cause = "missing, while the stored record has one, so this would be ignored; give it a higher version";
        return Some(reject("version", cause.to_owned()));
    }
    let is_lost_takedown = record.head.status.is_takedown() && record.head.status != stored.head.status;
    if stamp.version.unwrap_or(0) == newest.version.unwrap_or(0) {
        let is_in_future = newest.time() > now || (newest.time() > stamp.clock() && newest.arrival < stamp.arrival);
        return (is_in_future && is_lost_takedown).then(|| {
            let date = time::format(newest.time());
            let cause = format!(
                "the stored record is dated {date}, in the future, so this would be ignored; give it a higher \
                 version, or use `fonds block`"
            );
            reject("modified", cause)
        });
    }
    if !record.in_full_load || record.head == stored.head {
        return None;
    }
    // A first full load may rightly arrive after the changes that outrank it. A second one is recognised by having a
    // different row for the same record.
    let (version, hash) = fingerprint(record);
    let is_later = stamp.arrival.time > newest.arrival.time;
    let has_other_row = stored.full_load.is_some_and(|(first, other)| first == version && other != hash);
    if has_other_row || (is_later && is_lost_takedown && !stored.head.status.is_takedown()) {
        let cause = format!("earlier changes outrank this row; if it is from a second full load, {SECOND_FULL_LOAD}");
        return Some(Reject { text: String::new(), ..reject("version", cause) });
    }
    let cause = || format!("earlier changes outrank rows of this full load; if it is a second one, {SECOND_FULL_LOAD}");
    (is_later && stored.full_load.is_none()).then(|| Reject::warning(cause()))
}
