//! What the state knows of the hierarchy: each work's node, the works at each path, and the gaps.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::config::MergeConfig;
use crate::record::Head;

/// The name or path by which a work's placing member refers to its parent.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum ParentReference {
    /// The id or shared key in the record's `parent` field.
    Name(String),
    /// The record's path less its last segment, as the key of a `WorksAtPath`.
    Path(String),
}

impl ParentReference {
    /// Returns how a record refers to its parent, or `None` if it asks for no parent.
    pub fn of(head: &Head, config: &MergeConfig) -> Option<Self> {
        match &head.parent {
            Some(name) => (!name.is_empty()).then(|| Self::Name(name.clone())),
            None => WorksAtPath::key_above(&WorksAtPath::key_of(head, config)?).map(|key| Self::Path(key.to_owned())),
        }
    }

    /// Returns the name of the row in which the state keeps the `Gap` at this name or path.
    pub fn key(&self) -> String {
        match self {
            Self::Name(name) => format!("n{name}"),
            Self::Path(key) => format!("p{key}"),
        }
    }
}

/// The state's row for a work that takes part in a hierarchy: its parent, its counts, and what hides it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Node {
    /// The work's title. If it is long, this is the stand-in that the state's `labels::shorten` gives.
    pub title: Option<String>,
    /// The work's type, shortened like the title.
    pub kind: Option<String>,
    /// Whether one of the work's own members is suppressed.
    pub suppressed: bool,
    /// How the work refers to its parent, if it asks for one.
    pub reference: Option<ParentReference>,
    /// The bytes that sort the work among its siblings. See `order::sibling_key`.
    #[serde(with = "serde_bytes")]
    pub sibling_key: Vec<u8>,
    /// The id of the work that `reference` refers to, if there is such a work.
    pub named_parent: Option<String>,
    /// Whether the work has the smallest id in a cycle, and so loses its `named_parent`.
    pub cut: bool,
    /// How many children the work has. This and `descendant_count` are counted as if the work itself were public.
    pub child_count: u64,
    pub descendant_count: u64,
    /// Whether the work's parent is absent, and something above that gap is hidden.
    pub hidden_across_gap: bool,
    /// Whether the work is hidden because its parent is absent and a load that may yet bring the parent is unfinished.
    pub held: bool,
    /// Whether a gap inherits hiding from this work, or from a work beneath it. Once set, this stays set.
    pub has_heirs: bool,
}

impl Node {
    /// Returns the id of the work's parent, unless it has none or has lost it to break a cycle.
    pub fn parent(&self) -> Option<&str> {
        self.named_parent.as_deref().filter(|_| !self.cut)
    }

    /// Returns the name or path that the work asks for as its parent, if no work holds it.
    pub fn absent_parent(&self) -> Option<&ParentReference> {
        self.reference.as_ref().filter(|_| self.named_parent.is_none())
    }

    /// Whether the work is hidden whatever its parent is, and so hides all that lies beneath it.
    pub fn hides(&self) -> bool {
        self.starts_hiding() || self.hidden_across_gap
    }

    /// Whether the work is hidden for a reason of its own: a suppressed member, or a load that it waits for.
    pub fn starts_hiding(&self) -> bool {
        self.suppressed || self.held
    }

    /// Returns the level from which the work can inherit hiding: its parent, or else the gap that hides it.
    pub fn level_above(&self) -> Option<Level> {
        let gap = self.absent_parent().filter(|_| self.hidden_across_gap).cloned().map(Level::Gap);
        self.parent().map(|parent| Level::Work(parent.to_owned())).or(gap)
    }

    /// Returns the id of the parent whose children and counts include this work. A suppressed work has none.
    pub fn listed_under(&self) -> Option<&str> {
        self.parent().filter(|_| !self.suppressed)
    }
}

/// A step on the way up from a work: another work, or a gap, which is a name or path where a parent is absent.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Level {
    Work(String),
    Gap(ParentReference),
}

/// A name or path at which a parent has been absent. It passes suppression down from the levels above it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    /// The levels that the gap inherits from: the work that holds its name or path; or else the places of the deleted
    /// records that do; or else the nearest shorter path that anything holds.
    pub above: Vec<Level>,
    /// Whether something above the gap is hidden.
    pub hidden: bool,
}

/// The state's row for one path: the works that have a member there. A child finds its parent through this.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WorksAtPath {
    pub works: BTreeSet<String>,
    /// Whether any work has ever looked for its parent at this path.
    pub awaited: bool,
    /// The ids of those of `works` that have a suppressed member.
    pub suppressed: BTreeSet<String>,
    /// The deleted records whose last live version was here.
    pub deleted: BTreeSet<String>,
}

impl WorksAtPath {
    /// Returns the key of the row for a record's own path, or `None` if the record has no path.
    pub fn key_of(head: &Head, config: &MergeConfig) -> Option<String> {
        let scope = config.path_scope(head.source.as_deref());
        Some(format!("{}:{scope}{}", scope.len(), head.path.as_ref()?))
    }

    /// The key of the path that is one segment shorter.
    pub fn key_above(key: &str) -> Option<&str> {
        let (_, path) = Self::split_key(key)?;
        Some(&key[..key.len() - path.len() + path.rfind('/')?])
    }

    /// The key of the path's first segment.
    pub fn top_key(key: &str) -> &str {
        let (_, path) = Self::split_key(key).unwrap_or_default();
        &key[..key.len() - path.len() + path.find('/').unwrap_or(path.len())]
    }

    /// Returns the work that is the parent of the paths one segment longer. A suppressed work comes first, and then the
    /// smallest id.
    pub fn holder(&self) -> Option<&String> {
        self.suppressed.first().or(self.works.first())
    }

    /// Whether any work or deleted record is at this path.
    pub fn is_occupied(&self) -> bool {
        !self.works.is_empty() || !self.deleted.is_empty()
    }

    /// Splits a key into its source (as `MergeConfig::path_scope` gives it) and its path.
    pub fn split_key(key: &str) -> Option<(&str, &str)> {
        let (length, rest) = key.split_once(':')?;
        rest.split_at_checked(length.parse().ok()?)
    }
}
