//! Compares a source's records with what their repository lists, and deletes those that it lacks.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use fonds_catalogue::Catalogue;
use fonds_common::Provenance;
use fonds_formats::Item;
use fonds_model::{Entry, Stamp, Status, time};
use serde_json::json;

use super::register::Note;
use crate::harvester::Listing;

/// How the records that a source has in the state differ from the identifiers that its repository lists.
#[derive(Default)]
pub struct Comparison {
    source: String,
    /// How many of the repository's records the source has, components included.
    pub present: u64,
    /// The records that the source has and the listing lacks, by OAI identifier.
    pub missing: BTreeMap<String, Missing>,
    /// The identifiers that were deleted as missing, and are listed again.
    pub returned: BTreeSet<String>,
    /// Some record has gone, now or earlier, and the listing has no deletion for it.
    pub has_unreported_losses: bool,
}

/// A record or finding aid that the repository no longer lists.
pub struct Missing {
    stamp: Stamp,
    is_finding_aid: bool,
    /// How many records would be deleted: this one and its components.
    records: u64,
}

impl Comparison {
    pub async fn new(catalogue: &Catalogue, source: &str, note: &Note, listing: &Listing) -> Result<Self> {
        let mut comparison = Self { source: source.to_owned(), ..Self::default() };
        let prefix = format!("{source}/");
        let mut scan = catalogue.snapshot().await?.rows.starting_with::<Entry>(&prefix, "").await?;
        while let Some((id, entry)) = scan.next().await? {
            let Some(record) = entry.record.filter(|record| record.head.source.as_deref() == Some(source)) else {
                continue;
            };
            // A component is listed under its finding aid, whose entry comes first.
            let whole = record.head.set.as_ref().unwrap_or(&id);
            let Some(identifier) = whole.strip_prefix(&prefix).filter(|name| note.lists_the_like_of(name)) else {
                continue;
            };
            let is_component = *whole != id;
            let is_present = record.head.status != Status::Deleted && !(is_component && record.is_deleted);
            // A record that its own flag hides is also both deleted and listed, but it has no set.
            let was_removed = record.head.status == Status::Deleted && record.head.set.is_some();
            comparison.present += u64::from(is_present);
            if let Some(datestamp) = listing.live.get(identifier) {
                if was_removed && (datestamp.is_none() || *datestamp >= record.stamp.modified) {
                    comparison.returned.insert(identifier.to_owned());
                }
                continue;
            }
            comparison.has_unreported_losses |= (is_present || was_removed) && !listing.deleted.contains(identifier);
            match comparison.missing.get_mut(identifier) {
                Some(missing) => missing.records += u64::from(is_present),
                // A killed command can leave components visible after their finding aid has been deleted.
                None if is_present && (!is_component || record.counts_as == Status::Visible) => {
                    let missing =
                        Missing { stamp: record.stamp, is_finding_aid: record.head.set.is_some(), records: 1 };
                    comparison.missing.insert(identifier.to_owned(), missing);
                }
                None => {}
            }
        }
        Ok(comparison)
    }

    pub fn missing_records(&self) -> u64 {
        self.missing.values().map(|missing| missing.records).sum()
    }

    /// Loads a deletion for each missing record, and returns how many documents were written.
    pub async fn delete_missing(&self, catalogue: &Catalogue) -> Result<u64> {
        if self.missing.is_empty() {
            return Ok(0);
        }
        let mut writer = catalogue.new_load().await?;
        let from = Provenance { name: "the list of identifiers", file: 0, time: writer.began };
        for ((identifier, missing), line) in self.missing.iter().zip(1..) {
            let id = format!("{}/{identifier}", self.source);
            // The deletion keeps the record's version and time. It wins only by arriving later, so the same record wins
            // in turn when it comes back.
            let (version, modified) = (missing.stamp.version, missing.stamp.modified.map(time::format));
            let deletion =
                json!({"id": id, "source": self.source, "status": "deleted", "version": version, "modified": modified});
            // Giving the deletion a set marks the record as one to fetch again if it is ever listed again.
            let deletion = Item::from_json(line, &deletion.to_string(), None).in_set(Some(&id));
            for item in [deletion].into_iter().chain(missing.is_finding_aid.then_some(Item::WholeSet(id))) {
                if let Some(packed) = writer.packer.take(item, from) {
                    writer.send(packed).await?;
                }
            }
        }
        Ok(writer.finish().await?.documents_written)
    }
}
