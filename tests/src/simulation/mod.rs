//! Runs the real stages, with the real SlateDB, over simulated queues, storage, index and clock.
//! One seed decides the history, the faults and the timing.

pub mod cloud;
pub mod faults;
pub mod operator;
mod overlapping;
mod play;
pub mod queue;
mod takedowns;
pub mod world;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fonds_common::messaging::queue::Outgoing;
use fonds_common::receipts::LoadReceipts;
use fonds_common::{Invocation, Packer, PackerPosition, Stage, random_name, store};
use fonds_formats::Config;
use fonds_model::is_restore;
use fonds_state::{Load, State};
use serde_json::json;

use crate::history;
use crate::model::{Change, Event, Model, Rules};
use world::{Sabotage, World};

/// What a run did. Two runs of one seed give the same.
#[derive(Debug, Default, PartialEq)]
pub struct Run {
    pub requests: u64,
    pub faults: BTreeMap<&'static str, u64>,
}

/// Runs a future on one thread, with time that passes only while everything waits.
pub fn simulated<T>(seed: u64, work: impl Future<Output = T>) -> T {
    fastrand::seed(seed);
    tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap().block_on(work)
}

/// The events as JSON Lines, if they are all plain records.
fn as_lines(events: &[Event]) -> Option<Vec<String>> {
    let line = |(_, change): &Event| match change {
        Change::Record(sent) if sent.set.is_none() => serde_json::to_string(sent).ok(),
        _ => None,
    };
    events.iter().map(line).collect()
}

impl World {
    pub fn configure(&self, rules: &Rules) {
        *self.config.lock().unwrap() = Config::parse(&rules.toml()).unwrap().merge;
    }

    /// Sends events the way that they would come: as a file, as messages, or from an operator.
    /// Returns them with the arrivals that this gives them.
    pub async fn deliver(&self, mut events: Vec<Event>) -> Result<Vec<Event>> {
        let (services, name) = (self.calm(), random_name());
        match as_lines(&events) {
            Some(lines) if self.faults.below(2) == 0 => {
                let time = events[0].0.0;
                events.iter_mut().zip(1..).for_each(|(event, line)| event.0 = (time, line));
                store::write(&services.store, &name, lines.join("\n")).await?;
                self.cloud.notify_of(json!({"key": name, "size": ([1, 1 << 20][self.faults.below(2)])}), time);
            }
            Some(lines) => {
                for (((time, _), _), line) in events.iter().zip(lines) {
                    let envelope = json!({"Type": "Notification", "TopicArn": "topic", "Message": line, "Timestamp": fonds_model::time::format(*time)});
                    let message = if self.faults.below(2) == 0 {
                        Outgoing::new(envelope.to_string())
                    } else {
                        Outgoing { first_sent: Some(time / 1000), ..Outgoing::new(line) }
                    };
                    self.cloud.queue(Stage::Loader).push(message, self.faults.up_to(5000));
                }
            }
            None => {
                let (mut packer, mut packed_parts) = (Packer::new(name, 2, PackerPosition::default()), Vec::new());
                for event in &events {
                    packed_parts.extend(packer.add(0, |part| history::add_to(part, event)));
                }
                packed_parts.push(packer.finish());
                self.faults.weather().rng.shuffle(&mut packed_parts);
                for packed in packed_parts {
                    packed.submit(&services, &Invocation::new(Duration::from_secs(60), Arc::default())).await?;
                }
            }
        }
        Ok(events)
    }

    /// Puts dead letters back, and now and then a message that was dealt with long ago.
    fn redrive(&self) {
        for queue in self.cloud.queues.values() {
            let mut again = std::mem::take(&mut queue.messages().dead);
            let delivered = queue.messages().delivered.len();
            if delivered > 0 && self.faults.strikes("an old message is redriven", 4.0) {
                again.push(queue.messages().delivered[self.faults.below(delivered)].clone());
            }
            again.into_iter().for_each(|message| queue.push(message, Duration::ZERO));
        }
    }

    /// Checks the index against the model, and that every load is finished and receipted.
    pub async fn check(&self, events: &[Event], rules: &Rules) -> Result<()> {
        Model::of(events, rules).check(self.index.documents())?;
        let services = self.calm();
        let snapshot = State::new(services.store.clone(), services.clock.clone(), Duration::MAX)
            .snapshot()
            .await?
            .context("there is no state")?;
        let mut loads = snapshot.rows.all::<Load>().await?;
        while let Some((name, load)) = loads.next().await? {
            // A restore that was killed never finishes.
            if is_restore(&name) && !load.has_all_parts() && !load.finished {
                continue;
            }
            let mut receipts = LoadReceipts::default();
            receipts.catch_up(&services.store, &name).await?;
            ensure!(load.finished && receipts.covers(load.releases), "load {name} is not receipted: {load:?}");
        }
        Ok(())
    }
}

pub fn run(seed: u64, sabotage: Option<Sabotage>) -> Result<Run> {
    simulated(seed, play::play(seed, sabotage))
        .with_context(|| format!("seed {seed} fails; `make simulate FROM={seed} SEEDS=1` runs it again"))
}

/// Runs seeds on every core until one fails, and adds up what they did.
pub fn run_many(seeds: std::ops::Range<u64>) -> Result<Run> {
    let (next, total) = (AtomicU64::new(seeds.start), std::sync::Mutex::new(Run::default()));
    let work = || {
        while let Some(seed) = Some(next.fetch_add(1, Relaxed)).filter(|seed| seeds.contains(seed)) {
            let run = run(seed, None).inspect_err(|_| next.store(seeds.end, Relaxed))?;
            let mut total = total.lock().unwrap();
            total.requests += run.requests;
            run.faults.into_iter().for_each(|(fault, count)| *total.faults.entry(fault).or_default() += count);
        }
        anyhow::Ok(())
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..std::thread::available_parallelism()?.get()).map(|_| scope.spawn(work)).collect();
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })?;
    Ok(total.into_inner()?)
}
