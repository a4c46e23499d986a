//! The housekeeper: compacts and collects the state, folds the trails, expires what is kept for a
//! time, and prompts the matcher to look round.

use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use fonds_rules::time::{DAY, Micros};
use fonds_shared::Services;
use fonds_shared::chores::Chores;
use fonds_shared::messaging::Request;
use fonds_shared::stage::{Handler, Incoming, Invocation, Stage};
use fonds_shared::state::{Depth, State};
use fonds_shared::store::{self, folder};
use fonds_shared::trail;
use futures::StreamExt;

#[derive(Clone, Debug)]
pub struct Settings {
    pub snapshot_lifetime: Duration,
    /// How long the journal, payloads, rejects and receipts are kept.
    pub journal_days: i64,
    pub trail_days: i64,
    /// How often the whole state is rewritten, which erases what has been superseded.
    pub erasure_days: i64,
    /// Fewer uncompacted commits than this are left alone.
    pub compact_from: usize,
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

pub struct Housekeeper {
    services: Services,
    settings: Settings,
    state: State,
}

impl Housekeeper {
    pub fn new(services: Services, settings: Settings) -> Self {
        Self { state: State::new(&services, settings.snapshot_lifetime), services, settings }
    }

    pub async fn compact(&self, depth: Depth) -> Result<()> {
        self.state.compact(depth, Duration::from_millis(if self.settings.on_disk { 10 } else { 250 })).await
    }

    /// Does what is due or, if `thoroughly`, everything. Returns whether the state was rewritten whole.
    pub async fn tidy(&self, thoroughly: bool) -> Result<bool> {
        let (store, now) = (&self.services.store, self.services.clock.now());
        let recorded = Chores::read(store).await?;
        let mut chores =
            recorded.unwrap_or(Chores { expired: now, erased: now, journal_whole_after: None, future_seen: None });
        // A chore that a wrong clock dated in the future is due.
        let is_due = |last: Micros, days: i64| thoroughly || now - last >= days * DAY || last > now + DAY;

        let erasing = is_due(chores.erased, self.settings.erasure_days);
        if let Some(uncompacted) = self.state.uncompacted().await? {
            if erasing || uncompacted >= self.settings.compact_from {
                self.compact(if erasing { Depth::Full } else { Depth::Due }).await?;
            }
            self.state.collect(self.settings.on_disk).await?;
        }
        if erasing {
            chores.erased = now;
        }
        if is_due(chores.expired, 1) {
            self.expire(&mut chores, now).await?;
        }
        if recorded != Some(chores) {
            chores.write(store).await?;
        }
        match trail::tidy(store, now, self.settings.trail_days, thoroughly).await {
            // Trails never fail the work that they record.
            Err(error) if !thoroughly => tracing::warn!(error = format!("{error:#}"), "cannot fold the trails"),
            tidied => tidied?,
        }
        Ok(erasing)
    }

    /// Deletes what is kept only for the journal's days.
    async fn expire(&self, chores: &mut Chores, now: Micros) -> Result<()> {
        let (store, before) = (&self.services.store, now - self.settings.journal_days * DAY);
        let (future_seen, mut any_in_future) = (chores.future_seen.unwrap_or(now), false);
        for folder in [folder::JOURNAL, folder::PAYLOADS, folder::REJECTS, folder::RECEIPTS, folder::LOADS] {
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
                // Recorded first, so that a replay never trusts a journal that has lost something.
                if folder == folder::JOURNAL && newest > chores.journal_whole_after {
                    chores.journal_whole_after = newest;
                    chores.write(store).await?;
                }
                store::delete(store, old).await?;
            }
        }
        (chores.expired, chores.future_seen) = (now, any_in_future.then_some(future_seen));
        Ok(())
    }
}

#[async_trait]
impl Handler for Housekeeper {
    type Message = ();
    const STAGE: Stage = Stage::Housekeeper;

    /// Any message will do.
    async fn open(&self, _: Incoming) -> Result<()> {
        Ok(())
    }

    async fn handle(&self, _: &[()], _: &Invocation) -> Result<()> {
        self.services.post.send(Stage::Matcher, &Request::Tick).await?;
        self.tidy(false).await.map(drop)
    }
}
