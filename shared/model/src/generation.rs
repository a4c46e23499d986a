//! Names one build of the search index.

use serde::{Deserialize, Serialize};

/// The name of one generation, that is, one build of the index. It is the state's random id and then a number, so no
/// two states write to the same index.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Generation(pub String);

impl Generation {
    /// The first generation of a new state, whose id is the start of `random_name`.
    pub fn first(random_name: &str) -> Self {
        Self(format!("{}-1", &random_name[..8]))
    }

    /// Returns the random id of the state that this generation belongs to.
    pub fn state_id(&self) -> &str {
        self.0.split_once('-').map_or(&self.0, |(state, _)| state)
    }

    /// Names the generation of the same state that has this number.
    pub fn successor(&self, number: u64) -> Self {
        Self(format!("{}-{number}", self.state_id()))
    }
}

impl std::fmt::Display for Generation {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}
