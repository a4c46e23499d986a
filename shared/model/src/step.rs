//! The steps through which a record passes, as trails and counts name them.

use serde::Serialize;

/// What a stage did with a record. Steps are ordered as a record passes through them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Step {
    /// The loader took the record in.
    Read,
    /// The loader or the matcher refused it.
    Rejected,
    /// A newer version was already stored.
    Stale,
    /// The same content was already stored.
    Unchanged,
    /// The matcher stored, matched and merged it, even if with no other record.
    Merged,
    /// The relation embedder built its document.
    Embedded,
    /// The ingestor wrote its document to the index.
    Indexed,
}

impl Step {
    pub const ALL: [Self; 7] =
        [Self::Read, Self::Rejected, Self::Stale, Self::Unchanged, Self::Merged, Self::Embedded, Self::Indexed];

    /// The name that trail files and reports use.
    pub fn name(self) -> &'static str {
        ["read", "rejected", "stale", "unchanged", "merged", "embedded", "indexed"][self as usize]
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|step| step.name() == name)
    }
}
