//! The configuration file: merge rules for the matcher, reader settings for the loader, and
//! search settings for the index.

use anyhow::{Context, Result};
use fonds_model::MergeConfig;
use fonds_model::search::SearchSettings;

use crate::Settings;

/// The top-level keys that belong to [`Settings`]. All others but `search` belong to the merge rules.
const READER_KEYS: [&str; 5] = ["links", "data", "marc", "csv", "tables"];

/// The parsed configuration file.
#[derive(Clone, Debug, Default)]
pub struct Config {
    pub merge: MergeConfig,
    pub readers: Settings,
    pub search: SearchSettings,
}

impl Config {
    pub fn parse(text: &str) -> Result<Self> {
        let mut table: toml::Table = text.parse().context("it is not valid TOML")?;
        let search = table.remove("search").map(toml::Value::try_into).transpose()?.unwrap_or_default();
        let (readers, merge): (toml::Table, toml::Table) =
            table.into_iter().partition(|(key, _)| READER_KEYS.contains(&key.as_str()));
        let readers: Settings = readers.try_into()?;
        readers.data.check().map_err(anyhow::Error::msg)?;
        Ok(Self { merge: merge.try_into()?, readers, search })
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
