//! What the state knows of the hierarchy: each work's node, the works at each path, and the gaps.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use fonds_rules::config::MergeConfig;
use fonds_rules::record::Head;
use serde::{Deserialize, Serialize};

use super::Row;

/// What a work's placing member asks for as its parent.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Anchor {
    Name(String),
    /// The key of a `Shelf`.
    Path(String),
}

impl Anchor {
    /// None if the record asks for no parent.
    pub fn of(head: &Head, config: &MergeConfig) -> Option<Self> {
        match &head.parent {
            Some(name) => (!name.is_empty()).then(|| Self::Name(name.clone())),
            None => Shelf::key_above(&Shelf::key_of(head, config)?).map(|key| Self::Path(key.to_owned())),
        }
    }

    /// The key of its `Gap`.
    pub fn key(&self) -> String {
        match self {
            Self::Name(name) => format!("n{name}"),
            Self::Path(key) => format!("p{key}"),
        }
    }
}

/// A work that takes part in a hierarchy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Node {
    /// These two are as `labels::shorten` gives them.
    pub title: Option<String>,
    pub kind: Option<String>,
    pub suppressed: bool,
    pub anchor: Option<Anchor>,
    #[serde(with = "serde_bytes")]
    pub sibling_key: Vec<u8>,
    /// The work that its anchor names.
    pub named_parent: Option<String>,
    /// It has the smallest id in a cycle, and so loses that parent.
    pub cut: bool,
    /// These count as if the work itself were public.
    pub child_count: u64,
    pub descendant_count: u64,
    /// Its parent is absent, and something above that gap is hidden.
    pub hidden_across_gap: bool,
    /// Its parent is absent, and a load that may yet bring it is unfinished.
    pub held: bool,
    /// A gap inherits from it, or from a work beneath it. Once set, this stays.
    pub has_heirs: bool,
}

impl Row for Option<Node> {
    const TABLE: u8 = b'n';
}

impl Node {
    pub fn parent(&self) -> Option<&str> {
        self.named_parent.as_deref().filter(|_| !self.cut)
    }

    /// What it asks for as its parent, if no work holds that.
    pub fn absent_parent(&self) -> Option<&Anchor> {
        self.anchor.as_ref().filter(|_| self.named_parent.is_none())
    }

    /// Whether it is hidden whatever its parent is, and so hides all that lies beneath it.
    pub fn hides(&self) -> bool {
        self.suppressed || self.hidden_across_gap || self.held
    }

    /// The work whose children and counts include it.
    pub fn listed_under(&self) -> Option<&str> {
        self.parent().filter(|_| !self.suppressed)
    }
}

/// A step on the way up from a work: another work, or a name or path that something looks past.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Level {
    Work(String),
    Gap(Anchor),
}

/// A name or path at which a parent has been absent. It passes suppression down from the levels above it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    /// The work that holds it; or else the places of the deleted records that do; or else the nearest
    /// shorter path that anything holds.
    pub above: Vec<Level>,
    pub hidden: bool,
}

impl Row for Option<Gap> {
    const TABLE: u8 = b'g';
}

/// Whose list an edge is in. A work with an anchor is in exactly one of the first three.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Owner<'a> {
    /// A work's children, by sibling key, as `Child`.
    Children(&'a str),
    /// Those that name a work as parent but are suppressed or cut, by id.
    Unlisted(&'a str),
    /// Those whose anchor names nothing yet, by id.
    Waiting(&'a Anchor),
    /// The gaps that inherit from a level, and its children that have heirs, each as a `Level`.
    Heirs(&'a Level),
    /// The gaps at paths that nothing holds, by key, under the key of their first segment.
    MissingPaths(&'a str),
}

impl<'a> Owner<'a> {
    pub(super) fn parts(self) -> (u8, &'a str) {
        match self {
            Self::Children(id) => (b'c', id),
            Self::Unlisted(id) => (b'u', id),
            Self::Waiting(Anchor::Name(name)) => (b'n', name),
            Self::Waiting(Anchor::Path(key)) => (b'p', key),
            Self::Heirs(Level::Work(id)) => (b'W', id),
            Self::Heirs(Level::Gap(Anchor::Name(name))) => (b'N', name),
            Self::Heirs(Level::Gap(Anchor::Path(key))) => (b'P', key),
            Self::MissingPaths(key) => (b'm', key),
        }
    }
}

/// The value of an edge: enough to list a child without reading its node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Child<'a> {
    pub id: &'a str,
    pub title: Option<&'a str>,
    pub kind: Option<&'a str>,
    pub child_count: u64,
}

impl<'a> Child<'a> {
    pub fn decode(bytes: &'a [u8]) -> Result<Self> {
        postcard::from_bytes(bytes).context("an edge of the state is damaged")
    }

    pub fn encode(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("text and numbers serialise")
    }
}

/// The works that have a member at one path.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Shelf {
    pub works: BTreeSet<String>,
    /// Some work has looked for its parent here.
    pub awaited: bool,
    /// Those of the works that have a suppressed member.
    pub suppressed: BTreeSet<String>,
    /// The deleted records whose last live version was here.
    pub deleted: BTreeSet<String>,
}

impl Row for Shelf {
    const TABLE: u8 = b'p';
}

impl Shelf {
    /// The key of a record's own path.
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

    /// The work that is the parent of the paths one segment longer.
    pub fn holder(&self) -> Option<&String> {
        self.suppressed.first().or(self.works.first())
    }

    /// Whether any work or deleted record holds it.
    pub fn is_held(&self) -> bool {
        !self.works.is_empty() || !self.deleted.is_empty()
    }

    /// The source, then the path.
    pub fn split_key(key: &str) -> Option<(&str, &str)> {
        let (length, rest) = key.split_once(':')?;
        rest.split_at_checked(length.parse().ok()?)
    }
}
