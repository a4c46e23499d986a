//! What the index holds for each id.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// Says whether a document shows a work and, if it does not, why. Only a visible document has content.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum DocumentStatus {
    #[default]
    Visible,
    /// The record is merged into the work that `redirect` names.
    Redirected,
    Deleted,
    /// The record is a supplement that has not been added to any work.
    Supplement,
    Suppressed,
    /// The document could not be built, or the index refused it.
    Failed,
}

/// What the index holds for one id: a visible work, or a status that says why there is none.
///
/// The type parameters let a builder borrow, as ready-made JSON, the `data` and the ancestors, which are repeated in
/// many documents.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Document<Ancestor = Relative, Data = Box<RawValue>> {
    pub id: String,
    pub status: DocumentStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub redirect: Option<String>,
    /// The work that has taken a deleted record's place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub successor: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_titles: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// The ids of the work's other members, sorted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub merged: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relations: Option<Relations<Ancestor>>,
    /// The merged `data`. This field must come last, because `BuiltDocument::data` finds it at the end of the JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Data>,
}

impl Document {
    /// A document with no content.
    pub fn bare(id: &str, status: DocumentStatus) -> Self {
        Self { id: id.to_owned(), status, ..Self::default() }
    }
}

/// A work's place in its hierarchy: its ancestors (root first), its children and its adjacent siblings.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Relations<Ancestor = Relative> {
    pub ancestors: Vec<Ancestor>,
    pub children: Vec<Relative>,
    pub child_count: u64,
    pub descendant_count: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous: Option<Relative>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<Relative>,
}

/// The summary of an ancestor, child or sibling that another work's document lists.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Relative {
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// How many children the relative has. It is given only in a list of children.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub child_count: Option<u64>,
}
