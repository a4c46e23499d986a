//! Fetches an OAI-PMH repository's records page by page, and remembers how far it got.

mod checkpoint;
mod client;
mod listing;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use fonds_formats::oai_response::{NO_RECORDS, Response};
use serde::{Deserialize, Serialize};

use checkpoint::Checkpoint;

pub use client::{Client, RETRIES, TIMEOUT};
pub use listing::Listing;

/// How often one run starts its list again because a resumption token was refused.
const RESTARTS: u32 = 3;

/// What a harvest asks a repository for. A checkpoint file can be read as one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Selection {
    /// The base URL, without any password or key.
    pub url: String,
    pub prefix: String,
    pub set: Option<String>,
}

impl Selection {
    fn query<'a>(&'a self, verb: &'a str) -> Vec<(&'a str, &'a str)> {
        let set = self.set.as_deref().map(|set| ("set", set));
        [("verb", verb), ("metadataPrefix", &self.prefix)].into_iter().chain(set).collect()
    }
}

/// One harvest of an OAI-PMH repository. Call `next_page`, store its records, then `confirm` it.
pub struct Harvester {
    client: Client,
    checkpoint: Checkpoint,
    checkpoint_path: PathBuf,
    /// The repository takes `from` only as a date.
    by_day: bool,
    /// The pages confirmed since the list began, to detect a list that repeats for ever.
    seen: HashSet<u64>,
    restarts: u32,
    is_done: bool,
}

/// One response to ListRecords, with the checkpoint to store once its records are safe.
pub struct Page {
    /// The response as it came, for `fonds_formats::read`.
    pub bytes: Vec<u8>,

    fingerprint: u64,
    after: Checkpoint,
}

impl Harvester {
    /// Resumes from the checkpoint file, if there is one.
    /// With no `prefix`, it takes the checkpoint's, or else the richest format on offer that Fonds reads.
    pub async fn new(client: Client, prefix: Option<&str>, set: Option<&str>, checkpoint_path: &Path) -> Result<Self> {
        let stored = Checkpoint::load(checkpoint_path)?;
        let prefix = match prefix.or(stored.as_ref().map(|stored| stored.selection.prefix.as_str())) {
            Some(prefix) => prefix.to_owned(),
            None => richest_prefix(&client).await?,
        };
        let selection = Selection { url: client.address(), prefix, set: set.map(Into::into) };
        let checkpoint = stored.unwrap_or_else(|| Checkpoint { selection: selection.clone(), ..Checkpoint::default() });
        ensure!(
            checkpoint.selection == selection,
            "{} is the checkpoint of another address, format or set; use another file, or delete it to start again",
            checkpoint_path.display()
        );
        // Only a harvest of changes sends `from`, so only that needs to know whether it may include a time.
        let by_day = checkpoint.from.is_none()
            || !client.ask(&[("verb", "Identify")]).await?.values("granularity").any(|form| form.contains('T'));
        let checkpoint_path = checkpoint_path.to_owned();
        Ok(Self { client, checkpoint, checkpoint_path, by_day, seen: HashSet::new(), restarts: 0, is_done: false })
    }

    pub fn selection(&self) -> &Selection {
        &self.checkpoint.selection
    }

    /// Whether the harvest asks for every record, not only for changes.
    pub fn is_full(&self) -> bool {
        self.checkpoint.from.is_none()
    }

    /// Whether the repository promises to report every record that goes. Leaving a set is never reported.
    pub async fn reports_every_loss(&self) -> Result<bool> {
        let is_persistent = |policy: &str| policy.eq_ignore_ascii_case("persistent");
        Ok(self.selection().set.is_none()
            && self.client.ask(&[("verb", "Identify")]).await?.values("deletedrecord").any(is_persistent))
    }

    /// Lists the identifiers of this harvest, or of another.
    pub async fn list(&self, selection: &Selection) -> Result<Listing> {
        if selection.url == self.selection().url {
            return listing::list(&self.client, selection).await;
        }
        listing::list(&Client::new(&selection.url, self.client.policy, self.client.timeout)?, selection).await
    }

    /// Fetches the response for one record. `None` if the repository does not have it in this format.
    pub async fn record(&self, identifier: &str) -> Result<Option<Vec<u8>>> {
        let Selection { url, prefix, .. } = self.selection();
        let response =
            self.client.ask(&[("verb", "GetRecord"), ("identifier", identifier), ("metadataPrefix", prefix)]).await?;
        match response.refusal {
            None => Ok(Some(response.bytes)),
            Some(refusal) if matches!(refusal.code.as_str(), "idDoesNotExist" | "cannotDisseminateFormat") => Ok(None),
            Some(refusal) => bail!(
                "{url} refused to give {identifier} ({refusal}); delete the checkpoint to harvest everything again"
            ),
        }
    }

    /// The page after the last that was confirmed. A list with no records is one empty page.
    pub async fn next_page(&mut self) -> Result<Option<Page>> {
        if self.is_done {
            return Ok(None);
        }
        let response = self.list_records().await?;
        let fingerprint = response.fingerprint();
        let token = response.token().map(str::to_owned);
        ensure!(
            token.is_none() || !self.seen.contains(&fingerprint),
            "{} sent the same page twice, so its list would never end; tell its owner",
            self.selection().url
        );
        // The next harvest starts from the first page's responseDate, as a record may change while the list is read.
        let began = self.checkpoint.began.clone().or_else(|| response.date());
        let mut after = Checkpoint { token, began, ..self.checkpoint.clone() };
        if after.token.is_none() {
            after.from = after.began.take().or(after.from);
        }
        Ok(Some(Page { bytes: response.bytes, fingerprint, after }))
    }

    /// Moves the checkpoint past this page. Call it once the page's records are safely stored.
    pub fn confirm(&mut self, page: Page) -> Result<()> {
        page.after.store(&self.checkpoint_path)?;
        self.seen.insert(page.fingerprint);
        self.is_done = page.after.token.is_none();
        self.checkpoint = page.after;
        Ok(())
    }

    async fn list_records(&mut self) -> Result<Response> {
        if let Some(token) = &self.checkpoint.token {
            let response = self.client.ask(&[("verb", "ListRecords"), ("resumptionToken", token)]).await?;
            // Repositories report an expired token in many ways, noRecordsMatch among them for an empty last page.
            let is_first = self.seen.is_empty();
            match &response.refusal {
                None => return Ok(response),
                Some(refusal) if refusal.code == NO_RECORDS && !is_first => return Ok(response),
                Some(refusal) if self.restarts == RESTARTS => {
                    bail!(
                        "{} keeps refusing its own resumption tokens ({refusal}); harvest one set at a time",
                        self.selection().url
                    )
                }
                Some(_) => self.restarts += 1,
            }
            // A list has no promised order, so the only safe place to start again is its start.
            (self.checkpoint.token, self.checkpoint.began) = (None, None);
            self.seen.clear();
        }
        let Checkpoint { selection, from, .. } = &self.checkpoint;
        let url = &selection.url;
        let from =
            from.as_deref().map(|from| from.split_once('T').filter(|_| self.by_day).map_or(from, |(day, _)| day));
        let mut query = selection.query("ListRecords");
        query.extend(from.map(|from| ("from", from)));
        let response = self.client.ask(&query).await?;
        match &response.refusal {
            Some(refusal) if refusal.code != NO_RECORDS => {
                bail!("{url} refused to list its records ({refusal}); check the address, the format and the set")
            }
            _ => Ok(response),
        }
    }
}

async fn richest_prefix(client: &Client) -> Result<String> {
    let response = client.ask(&[("verb", "ListMetadataFormats")]).await?;
    if let Some(refusal) = &response.refusal {
        bail!("{} refused to list its formats ({refusal}); check the address, or name a format", client.address());
    }
    let offered: Vec<&str> = response.values("metadataprefix").collect();
    let preferred = ["oai_ead", "ead", "ead3", "ead2002", "marc21", "marcxml", "marc21xml", "marc", "oai_dc"];
    let chosen = preferred.iter().find_map(|wanted| offered.iter().find(|prefix| prefix.eq_ignore_ascii_case(wanted)));
    let chosen = chosen.with_context(|| {
        format!("{} offers {offered:?}; name the one that is MARCXML, EAD or oai_dc", client.address())
    })?;
    Ok((*chosen).to_owned())
}
