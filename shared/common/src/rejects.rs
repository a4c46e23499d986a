//! Stores and lists rejects: the input that could not be used, each with its cause.

use anyhow::{Context, Result};
use fonds_model::native::{self, Fault};
use fonds_model::{ReceiptId, Record, line};
use serde::{Deserialize, Serialize};

use crate::store::{self, Store, folder};

/// The load name under which rejects that belong to no load are kept.
pub const NO_LOAD: &str = "other";
/// The load name under which the warnings from an upgrade of the state are kept.
pub const UPGRADE: &str = "upgrade";

/// The load under which to keep the rejects of a message.
pub fn load_of(receipt_ids: &[ReceiptId]) -> &str {
    receipt_ids.first().map_or(NO_LOAD, |first| &first.load)
}

/// A record, message or file that could not be used, or a warning about one, kept for the operator to read.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reject {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// Where the record was in its load: the file's number, then the line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub position: Option<(u64, u64)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    pub cause: String,
    /// True if the record loaded all the same.
    #[serde(default)]
    pub warning: bool,
    /// The input as text, for the operator to mend and load again.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// Whether `text` is only an excerpt that shows the place, and cannot be loaded by itself.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub excerpt: bool,
    /// Whether it was refused because something else has its id. That other thing is kept, so no id goes missing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub id_is_taken: bool,
}

impl From<Fault> for Reject {
    fn from(fault: Fault) -> Self {
        Self { field: fault.field, cause: fault.cause, ..Self::default() }
    }
}

impl Reject {
    /// A warning about no record in particular.
    pub fn warning(cause: String) -> Self {
        Self { cause, warning: true, ..Self::default() }
    }

    /// A reject for a whole file or message, or for the part of it that could not be read.
    pub fn of_file(name: &str, cause: String) -> Self {
        Self { file: Some(name.to_owned()), cause, ..Self::default() }
    }

    /// A reject for a record that has already been parsed. Its text is the record as native JSON.
    pub fn of_record(record: &Record, field: Option<&str>, cause: String) -> Self {
        Self {
            position: Some((record.arrival.file, record.arrival.line)),
            id: Some(record.id.clone()),
            field: field.map(str::to_owned),
            cause,
            text: native::write(record),
            ..Self::default()
        }
    }
}

impl std::fmt::Display for Reject {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let line = self.position.and_then(|(_, at)| line::describe(at));
        let id = self.id.as_ref().map(|id| format!("record {id}"));
        let field = self.field.as_ref().map(|field| format!("field {field}"));
        let place: Vec<String> = [self.file.clone(), line, id, field].into_iter().flatten().collect();
        let severity = if self.warning { "warning" } else { "rejected" };
        if place.is_empty() {
            write!(f, "{severity}: {}", self.cause)
        } else {
            write!(f, "{severity}: {}: {}", place.join(", "), self.cause)
        }
    }
}

/// Stores rejects under a name taken from their content, so that a retry adds no copy.
pub async fn keep(store: &Store, load: &str, rejects: &[Reject]) -> Result<()> {
    let mut lines = Vec::new();
    for reject in rejects {
        serde_json::to_writer(&mut lines, reject)?;
        lines.push(b'\n');
    }
    let Some(first) = rejects.first() else { return Ok(()) };
    let key = format!("{}/{load}/{:016x}.jsonl", folder::REJECTS, xxhash_rust::xxh3::xxh3_64(&lines));
    tracing::warn!(count = rejects.len(), first_cause = first.cause, key, "kept rejects and warnings");
    store::write(store, &key, lines).await
}

/// Visits the rejects of one load, or of all.
pub async fn each(store: &Store, load: Option<&str>, mut visit: impl FnMut(Reject) -> Result<()>) -> Result<()> {
    for object in store::list(store, &format!("{}/{}", folder::REJECTS, load.unwrap_or_default())).await? {
        let bytes = store::read(store, object.location.as_ref()).await?;
        for reject in serde_json::Deserializer::from_slice(&bytes).into_iter() {
            visit(reject.with_context(|| format!("{} is damaged", object.location))?)?;
        }
    }
    Ok(())
}
