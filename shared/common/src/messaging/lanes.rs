//! Names the queues. Each stage has a main queue, and some have a second so that quick work need not wait.

use crate::stage::Stage;

/// Which of its stage's queues a message takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    Main,
    /// The loader's queue for large files, which leaves its main queue free for messages.
    Files,
    /// The queue for takedowns at each stage after the matcher. It lets them overtake the loads on the main queue.
    Urgent,
}

impl Lane {
    pub fn urgent_if(urgent: bool) -> Self {
        if urgent { Self::Urgent } else { Self::Main }
    }

    /// The word that follows the stage's name in the queue's name.
    fn suffix(self) -> Option<&'static str> {
        match self {
            Self::Main => None,
            Self::Files => Some("files"),
            Self::Urgent => Some("urgent"),
        }
    }

    /// Finds a queue's lane from the end of its ARN, relying on the names that the Terraform module gives.
    pub fn of_queue(arn: &str) -> Self {
        let last_word = arn.rsplit('-').next();
        [Self::Files, Self::Urgent].into_iter().find(|lane| lane.suffix() == last_word).unwrap_or(Self::Main)
    }
}

/// One queue of one stage. These sort in the order in which work passes through them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct QueueId(pub Stage, pub Lane);

impl From<Stage> for QueueId {
    fn from(stage: Stage) -> Self {
        Self(stage, Lane::Main)
    }
}

impl QueueId {
    /// Every queue of the pipeline.
    pub fn all() -> impl Iterator<Item = Self> {
        Stage::ALL.into_iter().flat_map(|stage| {
            let second = match stage {
                Stage::Loader => Some(Lane::Files),
                Stage::Batcher | Stage::RelationEmbedder | Stage::Ingestor => Some(Lane::Urgent),
                Stage::Matcher | Stage::Housekeeper => None,
            };
            [Lane::Main].into_iter().chain(second).map(move |lane| Self(stage, lane))
        })
    }

    /// The name of the environment variable that holds this queue's URL.
    pub fn variable(self) -> String {
        format!("FONDS_QUEUE_{self}").to_uppercase()
    }
}

impl std::fmt::Display for QueueId {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.1.suffix() {
            Some(suffix) => write!(f, "{}_{suffix}", self.0),
            None => self.0.fmt(f),
        }
    }
}
