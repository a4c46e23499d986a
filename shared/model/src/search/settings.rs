//! The `[search]` section of the configuration, which shapes each new generation of the index.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::fields::Facet;

/// The names of a search's other parameters, which no facet may take.
const PARAMETERS: [&str; 10] = ["q", "within", "parent", "from", "to", "facets", "sort", "limit", "cursor", "page"];
const MOST_FACETS: usize = 20;

/// What users add to the index. It applies to a generation from its making.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SearchSettings {
    /// Further keys of `data` to filter and count by.
    #[serde(deserialize_with = "facet_names")]
    pub facets: Vec<String>,
    /// Index settings and mappings for a cluster, which are laid over Fonds's own.
    pub settings: Map<String, Value>,
    pub mappings: Map<String, Value>,
}

fn facet_names<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let mut names = Vec::<String>::deserialize(deserializer)?;
    names.sort_unstable();
    names.dedup();
    let is_plain =
        |name: &str| (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    let fault = names.iter().find_map(|name| match name.as_str() {
        _ if names.len() > MOST_FACETS => Some(format!("there are over {MOST_FACETS} facets; name fewer")),
        name if PARAMETERS.contains(&name) || name.parse::<Facet>().is_ok() => {
            Some(format!("a search has a parameter called {name} already; leave it out, or use another key of `data`"))
        }
        name => {
            (!is_plain(name)).then(|| format!("the facet {name:?} may have only up to 64 letters, digits, '_' and '-'"))
        }
    });
    fault.map_or(Ok(names), |fault| Err(serde::de::Error::custom(fault)))
}
