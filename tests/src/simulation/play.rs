//! What one seed does: sends a history, runs an operator's commands beside it, and checks the outcome.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use fonds_common::{Stage, rejects};
use fonds_model::Entry;
use fonds_model::time::{DAY, SECOND};
use tokio::task::JoinHandle;
use tokio::time::sleep;

use super::faults::Faults;
use super::operator::{Chore, Operator};
use super::world::{Sabotage, World};
use super::{Run, as_lines};
use crate::history::Histories;
use crate::model::{Change, Decision, Event, Model, Rules, Target};

/// Longer than any request can be late.
const LATEST_REQUEST: Duration = Duration::from_secs(700);

struct Play {
    world: World,
    operator: Operator,
    histories: Histories,
    rules: Rules,
    /// Each with the true time of its sending.
    events: Vec<Event>,
    /// How many of them were in effect when the queues were last empty.
    settled: usize,
    reconfigured: bool,
    has_commands: bool,
    /// Clocks may be set wrong in this run.
    has_wrong_clocks: bool,
    backup: Option<Vec<u8>>,
    has_reindexed: bool,
    /// A command that runs beside the history.
    running: Option<JoinHandle<()>>,
}

impl Play {
    fn now(&self) -> i64 {
        self.world.cloud.objects.clock.now()
    }

    /// Waits until the queues are empty, and checks the index.
    async fn settle(&mut self) -> Result<()> {
        if let Some(command) = self.running.take() {
            command.await?;
        }
        self.world.quiet().await?;
        self.world.check_takedowns()?;
        if !self.reconfigured {
            Model::of(&self.events, &self.rules).check(self.world.index.documents())?;
            self.world.note_takedowns(&self.events, &self.rules);
            self.settled = self.events.len();
        }
        Ok(())
    }

    fn allow_for(&self, batch: &[Event]) {
        let (settled, coming) = self.events.split_at(self.settled);
        self.world.allow_for(settled, &[coming, batch].concat(), (!self.reconfigured).then_some(&self.rules));
    }

    async fn send_a_batch(&mut self) -> Result<()> {
        let (faults, histories) = (self.world.faults.clone(), &mut self.histories);
        let mut batch: Vec<Event> = match faults.below(4) {
            0 if !self.events.is_empty() => (0..1 + faults.below(3) / 2).map(|_| histories.takedown()).collect(),
            _ => (0..histories.rng.usize(1..8)).map(|_| histories.event()).collect(),
        };
        // Stamps from a wrong clock cannot say which of two things on their way was sent first.
        let by_command =
            (self.has_commands && faults.below(3) == 0) || (self.has_wrong_clocks && as_lines(&batch).is_none());
        if by_command && self.has_wrong_clocks {
            self.settle().await?;
        }
        sleep(Duration::from_millis(2)).await;
        let now = self.now() / 1000 * 1000;
        if !by_command {
            batch.iter_mut().zip(0..).for_each(|(event, step)| event.0 = (now + step * 1000, 1));
            self.allow_for(&batch);
            sleep(Duration::from_millis(batch.len() as u64)).await;
            self.events.extend(self.world.deliver(batch).await?);
            return Ok(());
        }
        batch.iter_mut().zip(1..).for_each(|(event, line)| event.0 = (now, line));
        self.allow_for(&batch);
        self.operator.send(&batch).await?;
        // A block is in effect once its command has returned, whatever else is on its way.
        if let [(_, Change::Decide(Target::Work(id), Decision::Block))] = &batch[..] {
            let snapshot = self.world.state().snapshot().await?.context("there is no state")?;
            if snapshot.rows.row::<Entry>(id).await?.work.is_some() {
                self.world.index.contents().taken_down.insert(id.clone());
            }
        }
        self.events.extend(batch);
        Ok(())
    }

    fn step_a_clock(&self) {
        let faults = &self.world.faults;
        if faults.below(3) == 0 {
            faults.count("the operator's clock steps");
            self.operator.clock.set_ahead([0, -90 * SECOND, DAY, 365 * DAY][faults.below(4)]);
        }
        if faults.below(6) == 0 {
            faults.count("the functions' clock steps");
            self.world.cloud.clock.set_ahead([0, -90 * SECOND][faults.below(2)]);
        }
    }

    /// Starts a command that runs beside what follows. It may be killed, and may refuse, but must do no harm.
    async fn start_a_command(&mut self) -> Result<()> {
        let faults = self.world.faults.clone();
        if self.running.as_ref().is_some_and(|command| !command.is_finished()) {
            return Ok(());
        }
        let chore = match (faults.below(7), &self.backup) {
            (0, _) | (1, None) => {
                self.backup = self.operator.back_up().await.ok();
                return Ok(());
            }
            (1, Some(file)) => Chore::Restore(file.clone()),
            (2..=4, _) if self.has_reindexed => Chore::RollBack,
            (5, _) if self.has_reindexed => Chore::Finish,
            _ => Chore::Reindex,
        };
        if matches!(chore, Chore::Reindex) && !std::mem::replace(&mut self.has_reindexed, true) {
            // The ingestor's own publishing of the first index must have landed.
            self.settle().await?;
            sleep(LATEST_REQUEST).await;
        }
        let polls = if faults.below(3) == 0 { faults.below(300) } else { usize::MAX };
        let operator = self.operator.clone();
        self.running = Some(tokio::spawn(async move {
            match (chore.name(), operator.run(chore, polls).await) {
                (_, None) => faults.count("a command is killed"),
                (name, Some(Ok(()))) => faults.count(name),
                (_, Some(Err(_))) => {}
            }
        }));
        Ok(())
    }

    /// Restores a backup to a new stack, first cut short and then whole. Nothing hidden may show meanwhile.
    async fn recover(&self, seed: u64) -> Result<()> {
        let (file, faults) = (self.operator.back_up().await?, Faults::new(!seed, 0.003));
        let world = World::new(faults.clone(), None);
        world.configure(&self.rules);
        world.start(&[]);
        world.note_takedowns(&self.events, &self.rules);
        let operator = Operator::new(&world);
        let cut_short = operator.run(Chore::Restore(file[..faults.below(file.len() - 1)].to_vec()), usize::MAX).await;
        ensure!(cut_short.is_some_and(|outcome| outcome.is_err()), "a backup that was cut short was taken for whole");
        self.world.faults.count("a restore is cut short");
        // Long enough for the matcher to give the load up, and release what it has, unless a part was slow to come.
        let wait_out_the_load = async || {
            sleep(Duration::from_secs(200)).await;
            world.cloud.send(Stage::Housekeeper, "scheduled");
            world.quiet().await
        };
        wait_out_the_load().await?;
        operator.run(Chore::Restore(file), usize::MAX).await.context("it was not to be killed")??;
        wait_out_the_load().await?;
        world.check_takedowns()?;
        world.check(&self.events, &self.rules).await.context("after a restore")
    }
}

pub(super) async fn play(seed: u64, sabotage: Option<Sabotage>) -> Result<Run> {
    let mut histories = Histories::new(seed);
    let faults = Faults::new(seed, [0.003, 0.015, 0.04][histories.rng.usize(..3)]);
    let (world, rules) = (World::new(faults.clone(), sabotage), histories.rules());
    world.configure(&rules);
    world.start(&[]);
    // A command waits for its load, which a sabotaged stack may never finish.
    let has_commands = sabotage.is_none();
    let mut play = Play {
        operator: Operator::new(&world),
        world: world.clone(),
        has_wrong_clocks: has_commands && faults.below(3) == 0,
        histories,
        rules,
        events: Vec::new(),
        settled: 0,
        reconfigured: false,
        backup: None,
        has_reindexed: false,
        has_commands,
        running: None,
    };

    for _ in 0..play.histories.rng.usize(3..10) {
        if play.has_wrong_clocks {
            play.step_a_clock();
        }
        play.send_a_batch().await?;
        if has_commands && faults.below(3) == 0 {
            play.start_a_command().await?;
        }
        sleep(faults.up_to([500, 10_000, 150_000][faults.below(3)])).await;
        if faults.strikes("the housekeeper's schedule fires", 15.0) {
            world.cloud.send(Stage::Housekeeper, "scheduled");
        }
        if faults.strikes("the configuration changes", 2.0) {
            (play.rules, play.reconfigured) = (play.histories.rules(), true);
            play.allow_for(&[]);
            world.configure(&play.rules);
        }
        world.redrive();
        // Now and then on the way too, before later changes paper over a lost one.
        if faults.below(2) == 0 {
            play.settle().await?;
        }
    }
    sleep(faults.up_to(200_000)).await;
    faults.weather().rate = 0.0;
    world.redrive();
    play.settle().await?;
    // The schedule, which applies a new configuration; then time for the last late request to land.
    world.cloud.send(Stage::Housekeeper, "scheduled");
    sleep(LATEST_REQUEST).await;
    world.quiet().await?;

    world.check_takedowns()?;
    world.check(&play.events, &play.rules).await?;
    ensure!(world.dead_letters() == 0, "messages were dead-lettered without a fault");
    let expected = |reject: rejects::Reject| match reject.field.as_deref() {
        Some("version" | "modified") => Ok(()),
        _ => Err(anyhow!("a message was lost: {reject:?}")),
    };
    rejects::each(&world.calm().store, None, expected).await?;
    if has_commands && faults.below(4) == 0 {
        play.recover(seed).await?;
    }
    let weather = faults.weather();
    Ok(Run { requests: weather.requests, faults: weather.struck.clone() })
}
