//! The queues of each stage.

use crate::stage::Stage;

/// Which of its stage's queues a message takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    Main,
    /// The loader's queue for large files, which leaves its main queue free for messages.
    Files,
    /// A later stage's queue for takedowns, which pass the loads on its main queue.
    Urgent,
}

impl Lane {
    pub fn urgent_if(urgent: bool) -> Self {
        if urgent { Self::Urgent } else { Self::Main }
    }

    /// What follows the stage's name in the queue's.
    fn suffix(self) -> Option<&'static str> {
        match self {
            Self::Main => None,
            Self::Files => Some("files"),
            Self::Urgent => Some("urgent"),
        }
    }

    /// The lane of a queue that the Terraform has named.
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

    /// The environment variable that holds its URL.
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
