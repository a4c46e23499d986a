//! The housekeeper: compacts the state and deletes its unused files, merges the trails, deletes what has expired, and
//! prompts the matcher to check for sweeps and stalled loads.

use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use fonds_common::messaging::Request;
use fonds_common::store::{self, folder};
use fonds_common::{Handler, HousekeepingLog, Incoming, Invocation, Services, Stage};
use fonds_model::time::{DAY, Micros};
use fonds_state::{CompactionDepth, State};
use futures::StreamExt;

/// How long the housekeeper keeps things, and when it compacts the state.
#[derive(Clone, Debug)]
pub struct Settings {
    pub snapshot_lifetime: Duration,
    /// How long the journal, payloads, rejects and receipts are kept.
    pub journal_days: i64,
    pub trail_days: i64,
    /// How often the whole state is rewritten, which erases what has been superseded.
    pub erasure_days: i64,
    /// The state is compacted once at least this many commits are uncompacted.
    pub compact_from: usize,
    /// Whether the store is a local folder rather than a bucket.
    pub on_disk: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            snapshot_lifetime: Duration::from_secs(3600),
            journal_days: 7,
            trail_days: 90,
            erasure_days: 7,
            compact_from: 4,
            on_disk: false,
        }
    }
}

/// The stage that maintains the store. It runs on a schedule, and when the matcher needs the state compacted.
pub struct Housekeeper {
    services: Services,
    settings: Settings,
    state: State,
}

impl Housekeeper {
    pub fn new(services: Services, settings: Settings) -> Self {
        let state = State::new(services.store.clone(), services.clock.clone(), settings.snapshot_lifetime);
        Self { state, services, settings }
    }

    pub async fn compact(&self, depth: CompactionDepth) -> Result<()> {
        self.state.compact(depth, Duration::from_millis(if self.settings.on_disk { 10 } else { 250 })).await
    }

    /// Does the tasks that are due, or all of them if `thoroughly`. Returns whether the state was rewritten whole.
    pub async fn tidy(&self, thoroughly: bool) -> Result<bool> {
        let (store, now) = (&self.services.store, self.services.clock.now());
        let recorded = HousekeepingLog::read(store).await?;
        let mut log = recorded.unwrap_or(HousekeepingLog { expired: now, erased: now, ..Default::default() });
        // A task is also due if a wrong clock dated its last run in the future.
        let is_due = |last: Micros, days: i64| thoroughly || now - last >= days * DAY || last > now + DAY;

        let erasing = is_due(log.erased, self.settings.erasure_days);
        if let Some(uncompacted) = self.state.uncompacted().await? {
            if erasing || uncompacted >= self.settings.compact_from {
                self.compact(if erasing { CompactionDepth::Full } else { CompactionDepth::Due }).await?;
            }
            self.state.collect(self.settings.on_disk).await?;
        }
        if erasing {
            log.erased = now;
        }
        if is_due(log.expired, 1) {
            self.expire(&mut log, now).await?;
        }
        if recorded != Some(log) {
            log.write(store).await?;
        }
        match fonds_trail::tidy(store, now, self.settings.trail_days, thoroughly).await {
            // Trails never fail the work that they record.
            Err(error) if !thoroughly => tracing::warn!(error = format!("{error:#}"), "cannot fold the trails"),
            tidied => tidied?,
        }
        Ok(erasing)
    }

    /// Deletes the journal parts, payloads, rejects, receipts, marks of loads and outlines of editions that are
    /// older than `journal_days`.
    async fn expire(&self, log: &mut HousekeepingLog, now: Micros) -> Result<()> {
        let (store, before) = (&self.services.store, now - self.settings.journal_days * DAY);
        let (future_seen, mut any_in_future) = (log.future_seen.unwrap_or(now), false);
        for folder in
            [folder::JOURNAL, folder::PAYLOADS, folder::REJECTS, folder::RECEIPTS, folder::LOADS, folder::EDITIONS]
        {
            let mut listing = store.list(Some(&folder.into())).chunks(1000);
            while let Some(objects) = listing.next().await {
                let (mut old, mut newest) = (Vec::new(), None);
                for object in objects {
                    let object = object?;
                    let dated = object.last_modified.timestamp_micros();
                    let written = if dated > now + DAY { future_seen } else { dated };
                    any_in_future |= written != dated && written >= before;
                    if written < before {
                        newest = newest.max(Some(written));
                        old.push(object);
                    }
                }
                // The loss is logged before the deletion, so that a replay never trusts an incomplete journal.
                if folder == folder::JOURNAL && newest > log.journal_whole_after {
                    log.journal_whole_after = newest;
                    log.write(store).await?;
                }
                store::delete(store, old).await?;
            }
        }
        (log.expired, log.future_seen) = (now, any_in_future.then_some(future_seen));
        Ok(())
    }
}

#[async_trait]
impl Handler for Housekeeper {
    type Message = ();
    const STAGE: Stage = Stage::Housekeeper;

    /// Any message starts a run, so the body is ignored.
    async fn open(&self, _: Incoming) -> Result<()> {
        Ok(())
    }

    async fn handle(&self, _: &[()], _: &Invocation) -> Result<()> {
        self.services.messenger.send(Stage::Matcher, &Request::Tick).await?;
        self.tidy(false).await.map(drop)
    }
}
