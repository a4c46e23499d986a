//! Keeps the outline of each finding aid's latest edition in the store.
//!
//! An edition takes time to reach the state, and loaders run side by side. So each writes its outline before it sends
//! a record, on condition that nobody has written since it read. One that finds that somebody has, matches again.

use anyhow::{Context, Result};
use fonds_common::store::{Store, folder};
use fonds_model::Stamp;
use fonds_model::edition::Component;
use object_store::path::Path;
use object_store::{Error, ObjectStoreExt, PutMode, UpdateVersion};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

/// An edition's components, with the ids that they were given. It holds hashes, and none of their text.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Outline {
    pub stamp: Stamp,
    /// A hash of the components as they were read. With the stamp, it shows a retry that the ids are settled.
    pub read_as: [u8; 8],
    /// The file and line of the edition.
    pub place: String,
    pub components: Vec<Component>,
    /// The position of each component that was blocked because it could be a blocked one, with that one's id.
    pub suspects: Vec<(usize, String)>,
}

/// The number in the key is raised when `Outline` changes.
fn key(finding_aid: &str) -> Path {
    format!("{}/1/{:032x}", folder::EDITIONS, xxh3_128(finding_aid.as_bytes())).into()
}

/// Reads a finding aid's outline, with the condition under which it may be replaced.
pub(crate) async fn read(store: &Store, finding_aid: &str) -> Result<(Option<Outline>, PutMode)> {
    let key = key(finding_aid);
    let found = match store.get(&key).await {
        Err(Error::NotFound { .. }) => return Ok((None, PutMode::Create)),
        found => found.with_context(|| format!("cannot read {key}"))?,
    };
    let version = UpdateVersion { e_tag: found.meta.e_tag.clone(), version: None };
    let outline = postcard::from_bytes(&found.bytes().await?);
    let outline = outline.with_context(|| format!("{key} is damaged; delete it, and load {finding_aid} again"))?;
    Ok((Some(outline), PutMode::Update(version)))
}

/// Replaces a finding aid's outline. Returns false if another has been written since it was read.
pub(crate) async fn replace(store: &Store, finding_aid: &str, outline: &Outline, mode: PutMode) -> Result<bool> {
    let key = key(finding_aid);
    match store.put_opts(&key, postcard::to_vec(outline)?.into(), mode.into()).await {
        Err(Error::Precondition { .. } | Error::AlreadyExists { .. }) => Ok(false),
        written => written.map(|_| true).with_context(|| format!("cannot write {key}")),
    }
}
