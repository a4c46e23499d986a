//! What the index holds for each id.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DocumentStatus {
    #[default]
    Visible,
    Redirected,
    Deleted,
    Supplement,
    Suppressed,
    Failed,
}

impl DocumentStatus {
    pub fn name(self) -> &'static str {
        match self {
            Self::Visible => "visible",
            Self::Redirected => "redirected",
            Self::Deleted => "deleted",
            Self::Supplement => "supplement",
            Self::Suppressed => "suppressed",
            Self::Failed => "failed",
        }
    }
}

/// An ancestor stands in many documents, so a builder gives it as ready-made JSON.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Document<Ancestor = Relative> {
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
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub merged: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relations: Option<Relations<Ancestor>>,
}

impl Document {
    /// A document with no content.
    pub fn bare(id: &str, status: DocumentStatus) -> Self {
        Self { id: id.to_owned(), status, ..Self::default() }
    }
}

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

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Relative {
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// Given for children only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub child_count: Option<u64>,
}
