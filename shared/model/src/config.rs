//! The part of the configuration that decides what documents hold. The state keeps a copy.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The settings that decide how a work's members are ranked and merged, and which sources share a hierarchy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MergeConfig {
    /// Sources, the most trusted first.
    pub precedence: Vec<String>,
    /// The keys of `data` that have a rule of their own. Later members' values are not appended to their lists.
    pub merge: BTreeMap<String, FieldRule>,
    /// Lists of sources whose paths form one hierarchy.
    pub shared_paths: Vec<Vec<String>>,
}

/// Says which member gives the value of one key of `data`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FieldRule {
    /// The first member that has the key gives the whole value.
    First,
    /// Only the target gives the value. If the target lacks the key, so does the work.
    Target,
}

impl MergeConfig {
    /// Returns a source's position in `precedence`. Lower ranks first, and unlisted sources come last.
    pub fn source_rank(&self, source: Option<&str>) -> usize {
        self.precedence.iter().position(|listed| Some(listed.as_str()) == source).unwrap_or(usize::MAX)
    }

    /// Returns the name under which a source's paths are looked up: the first source of its list in `shared_paths`, or
    /// else its own.
    pub fn path_scope<'a>(&'a self, source: Option<&'a str>) -> &'a str {
        let source = source.unwrap_or_default();
        let sharing = self.shared_paths.iter().find(|sources| sources.iter().any(|s| s == source));
        sharing.map_or(source, |sources| &sources[0])
    }
}
