//! An operator's decisions: blocks, added links, and the lifting of either.

use serde::{Deserialize, Serialize};

use crate::stamp::Arrival;
use crate::time;

/// A block, an added link or the lifting of either, as an operator made it. For each subject, the newest stands.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct OperatorDecision {
    pub arrival: Arrival,
    pub verdict: Verdict,
    pub subject: Subject,
    pub reason: Option<String>,
}

impl OperatorDecision {
    /// Whether the decision hides a work or a record. Blocking a link hides nothing, and may publish something.
    pub fn hides(&self) -> bool {
        self.verdict == Verdict::Blocked && !matches!(self.subject, Subject::Pair(..))
    }
}

impl std::fmt::Display for OperatorDecision {
    /// Says what was decided, since when, and why.
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match (&self.subject, self.verdict) {
            (Subject::Work(id), _) => write!(f, "the work of {id} is blocked"),
            (Subject::Record(id), _) => write!(f, "the record {id} is blocked"),
            (Subject::Pair(a, b), Verdict::Linked) => write!(f, "{a} is linked to {b}"),
            (Subject::Pair(a, b), _) => write!(f, "the link between {a} and {b} is blocked"),
        }?;
        write!(f, " since {}", &time::format(self.arrival.time)[..10])?;
        self.reason.iter().try_for_each(|reason| write!(f, ": {reason}"))
    }
}

/// What an operator's decision is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    /// The whole work that the record with this id is a member of.
    Work(String),
    /// The record with this id alone.
    Record(String),
    /// The link between two names. The smaller name comes first.
    Pair(String, String),
}

impl Subject {
    /// Makes the subject for the link between two names, given in either order.
    pub fn pair(a: String, b: String) -> Self {
        if a <= b { Self::Pair(a, b) } else { Self::Pair(b, a) }
    }

    /// Returns the name of the row in which the state keeps the newest decision on this subject.
    pub fn key(&self) -> String {
        match self {
            Self::Work(id) => format!("w{id}"),
            Self::Record(id) => format!("r{id}"),
            Self::Pair(a, b) => format!("p{}:{a}{b}", a.len()),
        }
    }

    pub fn names(&self) -> Vec<&str> {
        match self {
            Self::Work(id) | Self::Record(id) => vec![id],
            Self::Pair(a, b) => vec![a, b],
        }
    }
}

/// What an operator decided about a subject.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Any earlier block or added link no longer applies.
    Lifted,
    /// The two names count as linked. This applies to a pair only.
    Linked,
    Blocked,
}
