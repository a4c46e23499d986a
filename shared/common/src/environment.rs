//! Reads settings from the process: its environment variables, and the cores that it may use.

use std::str::FromStr;

use anyhow::{Context, Result, anyhow};

/// Reads an environment variable. An empty one counts as unset.
pub fn optional(variable: &str) -> Option<String> {
    std::env::var(variable).ok().filter(|value| !value.is_empty())
}

/// Reads an environment variable, and fails if it is unset or empty.
pub fn required(variable: &str) -> Result<String> {
    optional(variable).with_context(|| format!("{variable} is not set; see docs/deployment.md"))
}

/// Reads a number from an environment variable, or returns `default` if it is unset or empty.
pub fn number<T: FromStr>(variable: &str, default: T) -> Result<T> {
    optional(variable)
        .map_or(Ok(default), |text| text.parse().map_err(|_| anyhow!("{variable} must be a number, not {text:?}")))
}

/// The number of cores that this process may use, or 2 if that is unknown.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(2, usize::from)
}
