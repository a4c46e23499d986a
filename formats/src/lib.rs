//! Streaming readers for the files that catalogues export. Each turns a file into native records.

mod detect;
mod draft;
mod ead;
#[cfg(feature = "harvest")]
pub mod harvest;
mod input;
mod json;
mod links;
mod marc;
mod oai;
mod table;
mod xml;

use std::io::Read;

use fonds_rules::native::Fault;
use serde::Deserialize;

use detect::Format;
pub use json::notified_id;
pub use table::is_full_load;

/// The readers' part of the configuration file.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    links: Vec<links::Rule>,
    marc: marc::Settings,
    csv: table::Settings,
    tables: Vec<table::Mapping>,
}

impl Settings {
    /// The top-level keys of the configuration file that belong here.
    pub const KEYS: &[&str] = &["links", "marc", "csv", "tables"];
}

/// What is known of a file besides its bytes.
#[derive(Clone, Copy, Debug)]
pub struct Origin<'a> {
    /// Its path or object key.
    pub name: &'a str,
    /// Names the source, and keeps its local ids apart from another's.
    pub source: Option<&'a str>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Item {
    /// A native record, not yet validated. `line` never decreases within a file.
    /// `set` is the id of its finding aid, with which its own id starts.
    Record { line: u64, json: String, set: Option<String> },
    /// Something that could not be read as a record. `text` is what to mend.
    /// With no `text` it is only a warning, such as of a column left out: no record was lost.
    Bad { line: u64, fault: Fault, text: String },
    /// Every record of this set has been given.
    WholeSet(String),
}

impl Item {
    /// A reject that cannot be mended as JSON, with enough of its start to find it by.
    fn excerpt(line: u64, fault: Fault, bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(&bytes[..bytes.len().min(200)]).replace(char::is_control, " ");
        Self::Bad { line, fault, text }
    }
}

/// What a record's own text does not say.
#[derive(Clone, Copy)]
struct Context<'a> {
    source: Option<&'a str>,
    settings: &'a Settings,
    /// Names and dates a record that came in an OAI-PMH response.
    header: Option<&'a oai::Header>,
}

impl Context<'_> {
    fn draft(&self, default_source: &str, local_id: &str) -> draft::Draft {
        match self.header {
            Some(header) => header.draft(self.source),
            None => draft::Draft::new(self.source.unwrap_or(default_source), local_id),
        }
    }
}

type Emit<'a> = &'a mut dyn FnMut(Item) -> anyhow::Result<()>;

/// Hands each item of a file to `emit`, in order, and stops at its first error.
/// An error from here means that the rest of the file cannot be read.
pub fn read(
    mut input: impl Read,
    origin: Origin,
    settings: &Settings,
    emit: &mut dyn FnMut(Item) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let input = input::open(&mut input)?;
    let context = Context { source: origin.source, settings, header: None };
    match detect::format(input.head())? {
        Format::JsonLines => json::lines::read(input.buffered(), context, emit),
        Format::JsonDocument => json::document::read(input.buffered(), context, emit),
        Format::Xml => xml::read(input, context, emit),
        Format::Marc => marc::iso2709::read(input.buffered(), context, emit),
        Format::Table => table::read(input, origin, settings, emit),
    }
}
