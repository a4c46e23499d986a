//! Streaming readers for the files that catalogues export. Each turns a file into native records.

mod archive;
mod budget;
mod config;
mod details;
mod detect;
mod draft;
mod ead;
mod file;
mod html;
mod input;
mod json;
mod lines_of;
mod marc;
mod marc_record;
mod oai;
pub mod oai_response;
mod rules;
mod table;
mod xml;
mod xml_search;

use fonds_model::collision::IdKind;
use std::io::Read;

use serde::Deserialize;

pub use config::Config;
pub use fonds_model::Item;
pub use json::notified_id;
pub use lines_of::{Lines, lines_of};

/// The readers' part of the configuration file.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    links: Vec<rules::LinkRule>,
    data: rules::DataRules,
    marc: marc::Settings,
    csv: table::Settings,
    tables: Vec<table::Mapping>,
}

/// Where a file came from. Its name can choose a table mapping or mark it as a DMS file.
#[derive(Clone, Copy, Debug)]
pub struct Origin<'a> {
    /// Its path or object key.
    pub name: &'a str,
    /// The name of the source, which prefixes its local ids so that they differ from another source's.
    pub source: Option<&'a str>,
}

/// What a reader needs besides a record's own text.
#[derive(Clone, Copy)]
struct Context<'a> {
    source: Option<&'a str>,
    settings: &'a Settings,
    /// If the record came in an OAI-PMH response, the header that gives its id and date.
    header: Option<&'a oai::Header>,
}

impl Context<'_> {
    /// Starts a draft. An OAI-PMH header, if there is one, supplies the id in place of `local_id`.
    fn draft(&self, default_source: &str, local_id: &str) -> draft::Draft {
        match self.header {
            Some(header) => header.draft(self.source),
            None => draft::Draft {
                id_kind: IdKind::Local,
                ..draft::Draft::new(self.source.unwrap_or(default_source), local_id)
            },
        }
    }
}

/// Receives each item that a reader finds. An error stops the reader.
type Emit<'a> = &'a mut dyn FnMut(Item) -> anyhow::Result<()>;

/// Hands each item of a file, or of each file in an archive, to `emit`, in order, and stops at its first error.
/// An error from here means that the rest of the file cannot be read.
pub fn read(
    input: impl Read,
    origin: Origin,
    settings: &Settings,
    emit: &mut dyn FnMut(Item) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    file::read(input, origin, settings, emit)
}
