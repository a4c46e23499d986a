//! Says what a change would do to the documents, once it has been made in a throwaway copy of the catalogue.

use fonds_model::DocumentStatus;
use futures::TryStreamExt;
use serde::Serialize;

use crate::error::Result;
use crate::{Catalogue, verify};

/// What a change would do to the index.
#[derive(Default, Serialize)]
pub struct DryRunChanges {
    /// Each record that would be merged, with the work that it would join.
    pub merged: Vec<(String, String)>,
    pub deleted: Vec<String>,
    pub newly_public: Vec<String>,
    pub suppressed: Vec<String>,
    pub documents_changed: u64,
}

/// Compares the documents that a dry run wrote with those of the real catalogue. Returns `None` if the catalogue
/// given is not a dry run's copy.
pub async fn effects(copy: &Catalogue) -> Result<Option<DryRunChanges>> {
    if !copy.is_dry_run {
        return Ok(None);
    }
    let mut effects = DryRunChanges::default();
    let mut builder = copy.state.base().cloned().map(verify::builder);
    let mut pages = copy.index.scan(None);
    while let Some(mut page) = pages.try_next().await? {
        page.sort_by(|a, b| a.id.cmp(&b.id));
        let ids: Vec<String> = page.iter().map(|hit| hit.id.clone()).collect();
        let mut built = Vec::new().into_iter();
        for (position, hit) in page.into_iter().enumerate() {
            if let Some(builder) = builder.as_mut().filter(|_| built.len() == 0) {
                built = builder.build_some(&ids[position..]).await?.into_iter();
            }
            let before = built.next();
            if before.as_ref().is_some_and(|before| verify::is_same(before, &hit.json)) {
                continue;
            }
            effects.documents_changed += 1;
            let (was, now, id) = (before.and_then(|before| before.status), hit.document()?, hit.id);
            match (now.status, now.redirect) {
                (_, Some(target)) => effects.merged.push((id, target)),
                (status, _) if was == Some(status) => {}
                (DocumentStatus::Visible, _) => effects.newly_public.push(id),
                (DocumentStatus::Deleted, _) if was.is_some() => effects.deleted.push(id),
                (DocumentStatus::Suppressed, _) if was.is_some() => effects.suppressed.push(id),
                _ => {}
            }
        }
    }
    effects.merged.sort();
    [&mut effects.deleted, &mut effects.newly_public, &mut effects.suppressed].into_iter().for_each(|ids| ids.sort());
    Ok(Some(effects))
}
