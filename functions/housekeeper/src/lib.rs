//! The housekeeper: compacts and collects the state, folds the trails, expires what is kept for a
//! time, and prompts the matcher to look round.

use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use fonds_rules::time::{DAY, Micros};
use fonds_shared::Services;
use fonds_shared::messaging::Request;
use fonds_shared::stage::{Handler, Incoming, Invocation, Stage};
use fonds_shared::state::{Depth, State};
use fonds_shared::store::{self, folder};
use fonds_shared::trail;
use futures::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};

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

/// When the occasional chores were last done.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Chores {
    expired: Micros,
    erased: Micros,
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
        let key = format!("{}/chores", folder::HOUSEKEEPING);
        let recorded: Option<Chores> =
            store::read_if_there(store, &key).await?.and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let mut chores = recorded.unwrap_or(Chores { expired: now, erased: now });

        let erasing = thoroughly || now - chores.erased >= self.settings.erasure_days * DAY;
        if let Some(uncompacted) = self.state.uncompacted().await? {
            if erasing || uncompacted >= self.settings.compact_from {
                self.compact(if erasing { Depth::Full } else { Depth::Due }).await?;
            }
            self.state.collect(self.settings.on_disk).await?;
        }
        if erasing {
            chores.erased = now;
        }
        if thoroughly || now - chores.expired >= DAY {
            for folder in [folder::JOURNAL, folder::PAYLOADS, folder::REJECTS, folder::RECEIPTS] {
                self.expire(folder, now - self.settings.journal_days * DAY).await?;
            }
            chores.expired = now;
        }
        if recorded != Some(chores) {
            store::write(store, &key, serde_json::to_vec(&chores)?).await?;
        }
        match trail::tidy(store, now, self.settings.trail_days, thoroughly).await {
            // Trails never fail the work that they record.
            Err(error) if !thoroughly => tracing::warn!(error = format!("{error:#}"), "cannot fold the trails"),
            tidied => tidied?,
        }
        Ok(erasing)
    }

    async fn expire(&self, folder: &str, before: Micros) -> Result<()> {
        let listing = self.services.store.list(Some(&folder.into()));
        let mut old = listing
            .try_filter(|object| std::future::ready(object.last_modified.timestamp_micros() < before))
            .chunks(1000);
        while let Some(objects) = old.next().await {
            store::delete(&self.services.store, objects.into_iter().collect::<Result<Vec<_>, _>>()?).await?;
        }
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
