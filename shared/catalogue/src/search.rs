//! Reads documents from the index: by words and filters, or by id.

use fonds_index::{Hits, Query};
use fonds_model::Document;

use crate::Catalogue;
use crate::error::{Result, fail};

/// The visible works that match, with their total.
pub async fn search(catalogue: &Catalogue, query: &Query) -> Result<Hits> {
    Ok(catalogue.index.search(query).await?)
}

/// The document that an id leads to through any redirects, as a value and as the index's own JSON.
pub async fn get(catalogue: &Catalogue, id: &str) -> Result<(Document, String)> {
    let mut next = id.to_owned();
    // While changes are on their way, one redirect may lead to another.
    for _ in 0..10 {
        let Some(hit) = catalogue.index.get(None, &[next]).await?.pop() else {
            fail!(NotFound, "no record has the id {id:?}; `fonds search WORDS` finds ids")
        };
        match hit.document()? {
            Document { redirect: Some(target), .. } => next = target,
            document => return Ok((document, hit.json)),
        }
    }
    fail!(Failed, "the redirects from {id} go round in a circle; if no load is running, run `fonds verify --repair`")
}
