//! Sends what another catalogue, or an earlier day, has stamped: a restore or a replay.

use anyhow::Result;
use fonds_rules::record::Record;
use fonds_shared::messaging::{Order, Ruling, Subject, Verdict};
use fonds_shared::rejects::{self, Reject};

use super::marks::Mark;
use super::{Catalogue, Fed, Feed};
use crate::terminal::remark;

/// The matcher keeps the records of such a load hidden until it has finished. Rulings take effect at once,
/// so those that could publish something are sent last.
pub struct Resend<'a> {
    catalogue: &'a Catalogue,
    pub feed: Feed<'a>,
    mark: Mark,
    last_rulings: Vec<Ruling>,
    /// The catalogue had no records, so no ruling can publish any.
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
    /// `ending` is `RESTORE` or `REPLAY`.
    pub async fn begin(catalogue: &'a Catalogue, ending: &str, description: String) -> Result<Self> {
        let feed = catalogue.feed_ending(ending).await?;
        let mark = catalogue.begin_load(&feed.load, description).await?;
        let was_empty = catalogue.state.snapshot().await?.is_none();
        Ok(Self { catalogue, feed, mark, last_rulings: Vec::new(), was_empty })
    }

    pub async fn add_ruling(&mut self, ruling: Ruling) -> Result<()> {
        if self.was_empty || matches!((&ruling.subject, ruling.verdict), (Subject::Work(_), Verdict::Blocked)) {
            return self.feed.add(0, |part| part.rulings.push(ruling)).await;
        }
        self.last_rulings.push(ruling);
        Ok(())
    }

    /// `orders` are obeyed once all else is in.
    pub async fn finish(mut self, orders: Vec<Order>) -> Result<Fed> {
        for ruling in self.last_rulings {
            self.feed.add(0, |part| part.rulings.push(ruling)).await?;
        }
        self.feed.add(0, |part| part.orders.extend(orders)).await?;
        let load = self.feed.load.clone();
        let fed = self.feed.finish(|_| Ok(())).await?;
        // A warning that names no record is about the whole catalogue.
        let tell = |reject: Reject| {
            if reject.warning && reject.id.is_none() {
                remark(&format!("warning: {}", reject.cause));
            }
            Ok(())
        };
        rejects::each(&self.catalogue.services.store, Some(&load), tell).await?;
        self.catalogue.end_load(self.mark).await?;
        Ok(fed)
    }
}
