//! MARC 21. All three of its forms are read into one `Record`, so they give the same output.

mod accents;
mod convert;
mod describe;
mod encoding;
pub mod iso2709;
pub mod json;
mod linking;
mod marc8;
pub mod marcxml;
mod matching;
mod oclc;
mod suppression;
mod years;

use serde::Deserialize;

use crate::marc_record::{Field, LEADER, LEADER_BYTES, Record, Selector, Tag};

/// The `[marc]` section of the configuration file.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Where a record's local id is, if not in 001.
    id: Option<Selector>,
    /// The encoding of binary records, in place of the one that their leaders state.
    encoding: Option<encoding::Encoding>,
    /// Whether standard numbers and 776 give links.
    default_links: bool,
    /// Whether 773 gives a parent.
    default_parents: bool,
    /// Whether records also get keys made from their descriptions.
    match_descriptions: bool,
    /// Whether FOLIO's and Koha's own suppression flags are obeyed.
    default_suppress: bool,
    suppress: Vec<suppression::Rule>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            id: None,
            encoding: None,
            default_links: true,
            default_parents: true,
            match_descriptions: false,
            default_suppress: true,
            suppress: Vec::new(),
        }
    }
}
