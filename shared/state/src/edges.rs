//! The hierarchy's edges: which list each is in, and what it holds.

use anyhow::{Context, Result};
use fonds_model::{Level, Node, ParentReference};
use serde::{Deserialize, Serialize};

/// Names one list of edges. A work that refers to a parent is in exactly one list of the first three kinds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum EdgeListId<'a> {
    /// A work's children, keyed by sibling key. Each value is a `Child`.
    Children(&'a str),
    /// The works that name this work as their parent but are suppressed or cut from a cycle, keyed by id.
    Unlisted(&'a str),
    /// The works that refer to a parent by this name or path, which no work holds yet, keyed by id.
    Waiting(&'a ParentReference),
    /// The gaps that inherit hiding from a level, and the level's children that have `has_heirs` set, each as a
    /// `Level`.
    Heirs(&'a Level),
    /// The gaps at paths that nothing holds, keyed by the path's key. There is a list for the key of each first
    /// segment.
    MissingPaths(&'a str),
}

impl<'a> EdgeListId<'a> {
    /// Returns the letter and the name that identify the list in the state's keys.
    pub(super) fn parts(self) -> (u8, &'a str) {
        match self {
            Self::Children(id) => (b'c', id),
            Self::Unlisted(id) => (b'u', id),
            Self::Waiting(ParentReference::Name(name)) => (b'n', name),
            Self::Waiting(ParentReference::Path(key)) => (b'p', key),
            Self::Heirs(Level::Work(id)) => (b'W', id),
            Self::Heirs(Level::Gap(ParentReference::Name(name))) => (b'N', name),
            Self::Heirs(Level::Gap(ParentReference::Path(key))) => (b'P', key),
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
    pub fn of(id: &'a str, node: &'a Node) -> Self {
        Self { id, title: node.title.as_deref(), kind: node.kind.as_deref(), child_count: node.child_count }
    }

    pub fn decode(bytes: &'a [u8]) -> Result<Self> {
        postcard::from_bytes(bytes).context("an edge of the state is damaged")
    }

    pub fn encode(&self) -> Vec<u8> {
        postcard::to_vec(self).expect("text and numbers serialise")
    }
}
