//! What a search asks for, and what it gives.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use fonds_model::Document;
use serde::{Deserialize, Serialize};

/// A search among visible works.
#[derive(Clone, Debug, Default)]
pub struct Query {
    pub words: String,
    /// For each facet, by name, the values of which a work must have one.
    pub filters: BTreeMap<String, Vec<String>>,
    /// Keeps only the works that list this id among their ancestors.
    pub within: Option<String>,
    /// Keeps only the children of the work with this id.
    pub parent: Option<String>,
    /// Keeps only the works whose years overlap these.
    pub from: Option<i32>,
    pub to: Option<i32>,
    /// The facets whose values are to be counted.
    pub facets: Vec<String>,
    /// How many values of each to give.
    pub facet_values: usize,
    pub sort: Sort,
    /// The `next` of the page before.
    pub cursor: Option<String>,
    /// How many works to pass over, if there is no cursor.
    pub offset: usize,
    pub limit: usize,
}

/// The order that a search asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Sort {
    /// With no words, this is the finding aid's order for a search within a work, and otherwise by title.
    #[default]
    Relevance,
    Date,
    #[strum(serialize = "-date")]
    NewestFirst,
    Title,
}

/// The error for a search that cannot be run as it is asked.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidQuery(pub String);

/// A document as the index returns it, without helper fields.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hit {
    pub id: String,
    pub json: String,
}

impl Hit {
    /// Parses the hit's JSON.
    pub fn document(&self) -> Result<Document> {
        serde_json::from_str(&self.json).with_context(|| {
            format!("the document of {} is not in the form that Fonds writes; run `fonds verify --repair`", self.id)
        })
    }
}

/// One value of a facet, and how many of the matching works have it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FacetValue {
    pub value: String,
    pub count: u64,
}

/// One page of a search's results.
#[derive(Clone, Debug, Default)]
pub struct Hits {
    /// How many works match, on all pages together.
    pub total: u64,
    pub hits: Vec<Hit>,
    /// The facets that were asked for, in that order, each with its commonest values first.
    pub facets: Vec<(String, Vec<FacetValue>)>,
    /// The cursor of the next page, if there is one.
    pub next: Option<String>,
}
