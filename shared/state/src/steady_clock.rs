//! The clock that SlateDB is given. SlateDB refuses one that goes back, so this one runs ahead of the
//! real clock by as much as it must to stay after every time that the state has recorded.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use chrono::{DateTime, Utc};
use fonds_common::Clock;
use fonds_common::store::{self, Store, folder};
use fonds_model::time::{Micros, SECOND};
use slatedb::VersionedManifest;
use slatedb_common::clock::{SystemClock, SystemClockTicker};

/// A clock that never goes back, even when the real one does.
#[derive(Debug)]
pub(super) struct SteadyClock {
    clock: Arc<dyn Clock>,
    reading: Mutex<Reading>,
}

#[derive(Debug, Default)]
struct Reading {
    /// How far this clock runs ahead of the real one.
    lead: Micros,
    /// The last time that this clock gave.
    last: Micros,
}

impl SteadyClock {
    pub fn new(clock: Arc<dyn Clock>) -> Self {
        Self { clock, reading: Mutex::default() }
    }

    /// Returns the time, after moving the clock on so that it is never again before `least`.
    fn at_least(&self, least: Micros) -> Micros {
        let mut reading = self.reading.lock().expect("no holder panics");
        let real = self.clock.now();
        // Once the real clock is right again, no lead is needed.
        reading.lead =
            if real >= least.max(reading.last) { 0 } else { reading.lead.max(least.max(reading.last) - real) };
        reading.last = real + reading.lead;
        reading.last
    }

    /// Moves the clock past every time in a manifest. A long lead is kept in the store, so that time goes on passing
    /// between commands, and snapshots still expire.
    pub async fn follow(&self, manifest: &VersionedManifest, store: &Store) -> Result<()> {
        let tables =
            manifest.all_sst_views().map(|view| view.sst.id.value()).chain(manifest.last_compacted_l0_sst_id());
        let millis = tables.map(|id| id.timestamp_ms() as i64).fold(manifest.last_l0_clock_tick(), i64::max);
        let snapshots = manifest.checkpoints().iter().map(|snapshot| snapshot.create_time.timestamp_micros());
        let mut recorded = snapshots.fold(millis.max(0) * 1000, Micros::max);
        if recorded > self.at_least(0) + SECOND {
            let key = format!("{}/clock-lead", folder::STATE);
            let kept = store::read_if_there(store, &key).await?.and_then(|text| serde_json::from_slice(&text).ok());
            let real = self.clock.now();
            match kept.filter(|&lead: &Micros| real + lead >= recorded) {
                Some(lead) => recorded = real + lead,
                None => store::write(store, &key, (recorded - real).to_string()).await?,
            }
        }
        self.at_least(recorded);
        Ok(())
    }
}

impl SystemClock for SteadyClock {
    fn now(&self) -> DateTime<Utc> {
        DateTime::from_timestamp_micros(self.at_least(0)).unwrap_or_default()
    }

    fn sleep<'a>(&'a self, duration: Duration) -> Pin<Box<dyn Future<Output = ()> + Send + 'a>> {
        Box::pin(tokio::time::sleep(duration))
    }

    fn ticker<'a>(&'a self, duration: Duration) -> SystemClockTicker<'a> {
        SystemClockTicker::new(self, duration)
    }
}
