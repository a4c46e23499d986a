//! Reads documents from the index: by words and filters, or by id.

use fonds_index::{Hits, Query};
use fonds_model::{Document, DocumentStatus};

use crate::Catalogue;
use crate::error::{ErrorKind, Result, fail};

/// The visible works that match, with their total. `within` and `parent` may be any id that leads to the work.
pub async fn search(catalogue: &Catalogue, query: &Query) -> Result<Hits> {
    let mut query = query.clone();
    for id in [&mut query.within, &mut query.parent].into_iter().flatten() {
        match get(catalogue, id).await {
            Err(error) if error.kind == ErrorKind::NotFound => {}
            found => *id = found?.document.id,
        }
    }
    Ok(catalogue.index.search(&query).await?)
}

/// Why an id leads to another id's document.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Forwarding {
    /// The record is a member of that work.
    Merged,
    /// The record is deleted, and that work is its successor.
    Replaced,
}

/// The document that an id leads to.
pub struct Found {
    pub document: Document,
    /// The document as the index holds it.
    pub json: String,
    /// It is `None` if the document is the id's own.
    pub forwarding: Option<Forwarding>,
}

/// Follows an id through any redirects and successors. A deleted record whose successor is not public stays deleted.
pub async fn get(catalogue: &Catalogue, id: &str) -> Result<Found> {
    let (mut next, mut forwarding, mut deleted) = (id.to_owned(), None, None);
    // While changes are on their way, one redirect may lead to another.
    for _ in 0..10 {
        let Some(hit) = catalogue.index.get(None, &[next]).await?.pop() else {
            if let Some(deleted) = deleted {
                return Ok(deleted);
            }
            fail!(NotFound, "no record has the id {id:?}; `fonds search WORDS` finds ids")
        };
        let found = Found { document: hit.document()?, json: hit.json, forwarding };
        match (found.document.redirect.clone(), found.document.successor.clone()) {
            (Some(target), _) => (next, forwarding) = (target, forwarding.or(Some(Forwarding::Merged))),
            (None, Some(successor)) => {
                (next, forwarding) = (successor, Some(Forwarding::Replaced));
                deleted.get_or_insert(found);
            }
            (None, None) if found.document.status == DocumentStatus::Visible => return Ok(found),
            (None, None) => return Ok(deleted.unwrap_or(found)),
        }
    }
    fail!(Failed, "the redirects from {id} go round in a circle; if no load is running, run `fonds verify --repair`")
}
