//! Lists every identifier in a repository, which shows the records that have gone without a deletion.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail, ensure};
use fonds_formats::oai_response::NO_RECORDS;
use fonds_model::Micros;

use super::client::Client;
use super::{RESTARTS, Selection};

/// The identifiers that a repository gave in answer to ListIdentifiers.
#[derive(Default)]
pub struct Listing {
    /// The datestamps of the records that are not deleted, by their identifiers.
    pub live: HashMap<String, Option<Micros>>,
    pub deleted: HashSet<String>,
    pub pages: usize,
    /// Why the listing may lack records that the repository has.
    pub doubt: Option<String>,
}

/// Reads the whole list, and starts again if a resumption token is refused.
pub async fn list(client: &Client, selection: &Selection) -> Result<Listing> {
    for _ in 0..=RESTARTS {
        if let Some(listing) = from_the_start(client, selection).await? {
            return Ok(listing);
        }
    }
    bail!("{} keeps refusing its own resumption tokens for ListIdentifiers; harvest one set at a time", selection.url)
}

/// Reads the list once. Returns `None` if a resumption token was refused.
async fn from_the_start(client: &Client, selection: &Selection) -> Result<Option<Listing>> {
    const VERB: &str = "ListIdentifiers";
    let url = &selection.url;
    let (mut listing, mut seen, mut total) = (Listing::default(), HashSet::new(), None);
    let mut response = client.ask(&selection.query(VERB)).await?;
    loop {
        match &response.refusal {
            Some(refusal) if refusal.code == NO_RECORDS && (listing.pages == 0 || total.is_some()) => {}
            // After a token this is an empty last page or an expired token, and only a stated length can tell.
            Some(refusal) if refusal.code == NO_RECORDS => {
                listing.doubt = Some(format!("it breaks off with {NO_RECORDS}"))
            }
            Some(_) if listing.pages > 0 => return Ok(None),
            Some(refusal) => bail!("{url} refused {VERB} ({refusal}); tell its owner"),
            None if !response.is_listing && response.headers.is_empty() => {
                listing.doubt = Some("a page holds no list".to_owned());
            }
            None => {}
        }
        ensure!(
            response.token().is_none() || seen.insert(response.fingerprint()),
            "{url} sent the same page of identifiers twice; tell its owner"
        );
        listing.pages += 1;
        total = response.total.or(total);
        listing.doubt = listing.doubt.or(response.damage.take().map(|fault| fault.cause));
        for header in std::mem::take(&mut response.headers) {
            if header.identifier.is_empty() {
                listing.doubt = Some("a header has no identifier".to_owned());
            } else if header.is_deleted {
                listing.deleted.insert(header.identifier);
            } else {
                listing.live.insert(header.identifier, header.datestamp);
            }
        }
        let Some(token) = response.token() else { break };
        response = client.ask(&[("verb", VERB), ("resumptionToken", token)]).await?;
    }
    let count = (listing.live.len() + listing.deleted.len()) as u64;
    if let Some(total) = total.filter(|&total| count < total) {
        listing.doubt = Some(format!("it has {count} of the {total} identifiers that it promises"));
    }
    Ok(Some(listing))
}
