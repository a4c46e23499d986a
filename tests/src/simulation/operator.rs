//! An operator who runs the real commands against the simulated stack, on a machine whose clock may be wrong.

use std::sync::Arc;

use anyhow::Result;
use fonds_catalogue::decisions::in_effect;
use fonds_catalogue::stack::Stack;
use fonds_catalogue::{Catalogue, backup, reindex};
use fonds_common::Services;
use fonds_common::messaging::Part;

use super::cloud::SettableClock;
use super::world::{World, killed_after};
use crate::history;
use crate::model::Event;

#[derive(Clone)]
pub struct Operator {
    world: World,
    pub clock: Arc<SettableClock>,
}

/// A command that changes no record.
#[derive(Clone)]
pub enum Chore {
    Restore(Vec<u8>),
    Reindex,
    RollBack,
    Finish,
}

impl Chore {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Restore(_) => "a backup is restored",
            Self::Reindex => "the index is rebuilt",
            Self::RollBack => "the index is rolled back",
            Self::Finish => "old generations are deleted",
        }
    }
}

impl Operator {
    pub fn new(world: &World) -> Self {
        Self { world: world.clone(), clock: SettableClock::new(world.cloud.objects.clock.clone()) }
    }

    fn catalogue(&self) -> Result<Catalogue> {
        let services = Services { clock: self.clock.clone(), ..self.world.calm() };
        let mut catalogue = Catalogue {
            pipeline: Box::new(Stack::default()),
            ..Catalogue::new(services, self.world.index.clone(), String::new())?
        };
        catalogue.part_records = 1 + self.world.faults.below(8);
        Ok(catalogue)
    }

    /// Sends events as one load, and waits until they are in effect.
    pub async fn send(&self, events: &[Event]) -> Result<()> {
        let catalogue = self.catalogue()?;
        let mut writer = catalogue.new_load().await?;
        let (began, lead, mut decisions) = (writer.began, writer.packer.lead(), Vec::new());
        for ((_, change), line) in events.iter().zip(1..) {
            let add = |part: &mut Part| {
                let earlier = part.decisions.len();
                history::add_to(part, &((began, line), change.clone()));
                part.records.iter_mut().for_each(|record| record.lead = lead);
                part.editions.iter_mut().for_each(|(_, edition)| edition.lead = lead);
                decisions.extend_from_slice(&part.decisions[earlier..]);
            };
            writer.add(0, add).await?;
        }
        writer.finish().await?;
        if events.len() == 1 {
            in_effect::confirm(&catalogue, &decisions).await?;
        }
        Ok(())
    }

    pub async fn back_up(&self) -> Result<Vec<u8>> {
        let mut file = Vec::new();
        backup::write(&self.catalogue()?, &mut file).await?;
        Ok(file)
    }

    /// Runs a command, which is killed at its `polls`th await. Returns None if it was.
    pub async fn run(&self, chore: Chore, polls: usize) -> Option<Result<()>> {
        let command = async {
            let catalogue = self.catalogue()?;
            Ok(match chore {
                Chore::Restore(file) => backup::BackupReader::new("a backup".to_owned(), std::io::Cursor::new(file))?
                    .restore(&catalogue)
                    .await
                    .map(drop),
                Chore::Reindex => reindex::rebuild(&catalogue, false).await.map(drop),
                Chore::RollBack => reindex::roll_back(&catalogue).await.map(drop),
                Chore::Finish => reindex::finish(&catalogue).await.map(drop),
            }?)
        };
        killed_after(polls, || true, command).await
    }
}
