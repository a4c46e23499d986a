//! What could not be used, kept with its cause.

use anyhow::{Context, Result};
use fonds_rules::native::{self, Fault};
use fonds_rules::record::Record;
use serde::{Deserialize, Serialize};

use crate::store::{self, Store, folder};

/// Stands in for the load of rejects that belong to none.
pub const NO_LOAD: &str = "other";
/// Stands in for the load of what an upgrade of the state has to say.
pub const UPGRADE: &str = "upgrade";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reject {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// Its place in its load: the file's number, then the line.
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
    /// What to mend and load again.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// The text only shows the place, and cannot be loaded by itself.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub excerpt: bool,
}

impl From<Fault> for Reject {
    fn from(fault: Fault) -> Self {
        Self { field: fault.field, cause: fault.cause, ..Self::default() }
    }
}

impl Reject {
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
