//! What each engine must do for a search. The rest is the same for both.

use anyhow::Result;
use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::condition::Condition;
use crate::query::{FacetValue, Hit, Query};

/// Stands for the year of a work that has none, so that it sorts last.
pub const NO_YEAR: i64 = 1_000_000;

/// The order in which works are given. Every order ends in a text that no two works share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Order {
    /// By score, then the shorter title, then title.
    Score,
    /// By first year, then title.
    Oldest,
    Newest,
    Title,
    /// As a parent's children are listed.
    Siblings,
    /// As the whole finding aid runs. No engine is asked for this one.
    Hierarchy,
}

/// A work's place in an order. Works are sorted by the numbers and then the text, all ascending.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position(pub [i64; 2], pub String);

/// One request to an engine.
pub struct Request<'a> {
    pub condition: &'a Condition,
    pub order: Order,
    pub after: Option<&'a Position>,
    pub offset: usize,
    pub limit: usize,
    /// The positions in the schema of the facets to count.
    pub facets: &'a [usize],
    pub facet_values: usize,
}

/// An engine's answer.
#[derive(Default)]
pub struct Found {
    pub total: u64,
    pub hits: Vec<(Position, Hit)>,
    /// For each facet, its values by count, and then as `facet_key` sorts them. Each has its commonest spelling.
    pub facets: Vec<Vec<FacetValue>>,
}

/// A work's place beneath its parent.
pub struct Place {
    pub id: String,
    pub parent: String,
    /// Sorts it among its siblings.
    pub order: String,
}

/// The published generation of an index, open for one search.
#[async_trait]
pub trait Engine: Sync {
    async fn find(&self, request: Request<'_>) -> Result<Found>;

    /// The places of all the works that match.
    async fn places(&self, condition: &Condition) -> Result<Vec<Place>>;

    /// The documents with these ids that are still visible, in the same order.
    async fn visible(&self, ids: &[String]) -> Result<Vec<Hit>>;

    /// Searches a generation from stored format 1. Gives the total and one page.
    async fn find_in_format_1(&self, query: &Query, offset: usize) -> Result<(u64, Vec<Hit>)>;
}
