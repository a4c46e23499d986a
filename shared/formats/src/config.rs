//! The configuration file: merge rules for the matcher, reader settings for the loader.

use anyhow::{Context, Result};
use fonds_model::MergeConfig;

use crate::Settings;

/// The top-level keys that belong to [`Settings`]. All others belong to the merge rules.
const READER_KEYS: [&str; 4] = ["links", "marc", "csv", "tables"];

/// The parsed configuration file.
#[derive(Clone, Debug, Default)]
pub struct Config {
    pub merge: MergeConfig,
    pub readers: Settings,
}

impl Config {
    pub fn parse(text: &str) -> Result<Self> {
        let table: toml::Table = text.parse().context("it is not valid TOML")?;
        let (readers, merge): (toml::Table, toml::Table) =
            table.into_iter().partition(|(key, _)| READER_KEYS.contains(&key.as_str()));
        Ok(Self { merge: merge.try_into()?, readers: readers.try_into()? })
    }
}

#[cfg(test)]
mod tests {
    use super::Config;

    #[test]
    fn a_misspelt_key_is_refused() {
        assert_eq!(Config::parse("precedence = ['a']").unwrap().merge.precedence, ["a"]);
        assert!(Config::parse("precedense = ['a']").unwrap_err().to_string().contains("precedense"));
    }
}
