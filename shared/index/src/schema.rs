//! Which search fields one generation of the index has.

use fonds_model::search::{Facet, SearchSettings};
use serde::{Deserialize, Serialize};
use strum::VariantArray;

/// A generation's fields. They are fixed when it is made, and kept with it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Schema {
    /// Whether it has the `SearchFields`. One from stored format 1 has only words, sources, types and ancestors.
    pub has_search_fields: bool,
    /// The keys of `data` that the user has added as facets.
    pub own_facets: Vec<String>,
}

impl Schema {
    /// The schema of a generation that is made now.
    pub fn new(settings: &SearchSettings) -> Self {
        Self { has_search_fields: true, own_facets: settings.facets.clone() }
    }

    /// Whether a search can filter by this name. Every generation has sources and types.
    pub fn has_filter(&self, name: &str) -> bool {
        ["source", "type"].into_iter().chain(self.facets()).any(|known| known == name)
    }

    /// The names of its facets, in the order of `SearchFields::facets`.
    pub fn facets(&self) -> impl Iterator<Item = &str> {
        let built_in = Facet::VARIANTS.iter().filter(|_| self.has_search_fields).map(|facet| -> &str { facet.into() });
        built_in.chain(self.own_facets.iter().map(String::as_str))
    }
}
