//! A validated record. These types are stored, so their fields and order are a stored format.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::stamp::{Arrival, Stamp};
use crate::time::Micros;

/// Says whether a record is public, and how it takes part in matching.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    #[default]
    Visible,
    /// The record is never shown alone, but adds to a work, as a scan or a holding does.
    Supplement,
    /// The record exists but is not public, and nor is what is merged with it or lies beneath it.
    Suppressed,
    Deleted,
}

impl Status {
    pub const ALL: [Status; 4] = [Self::Visible, Self::Supplement, Self::Suppressed, Self::Deleted];

    /// Whether a record of this status forms groups.
    pub fn is_live(self) -> bool {
        matches!(self, Self::Visible | Self::Suppressed)
    }

    /// Whether a record of this status takes something out of public view.
    pub fn is_takedown(self) -> bool {
        matches!(self, Self::Suppressed | Self::Deleted)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Visible => "visible",
            Self::Supplement => "supplement",
            Self::Suppressed => "suppressed",
            Self::Deleted => "deleted",
        }
    }
}

/// The part of a record that matching needs: everything except its id, its stamp and its `data`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Head {
    pub status: Status,
    pub source: Option<String>,
    pub title: Option<String>,
    pub kind: Option<String>,
    pub links: Vec<String>,
    pub cites: Vec<String>,
    pub path: Option<String>,
    /// The parent's name. It is empty if that was an invalid key, which names nothing and yet overrides `path`.
    pub parent: Option<String>,
    pub order: Option<String>,
    /// The keys that failed validation and so name nothing, as written. An invalid parent comes last.
    pub invalid_keys: Vec<String>,
    /// The id of the finding aid that the record came in, which is a prefix of the record's own id. A deletion that a
    /// harvest made has its own id here.
    pub set: Option<String>,
    /// A hash of the record's `data`, by which a change to it is noticed. It is `None` if the record has no `data`.
    pub data_hash: Option<[u8; 8]>,
}

impl Head {
    /// What is kept of a live version once its record is deleted: its status, source, links, cites and place.
    pub fn without_content(&self) -> Self {
        let invalid_parent = self.invalid_keys.last().filter(|_| self.parent.as_deref() == Some(""));
        Self {
            title: None,
            kind: None,
            invalid_keys: invalid_parent.into_iter().cloned().collect(),
            set: None,
            data_hash: None,
            ..self.clone()
        }
    }

    /// Decides between two versions with equal stamps. The fields that outlive a deletion are compared first, so that
    /// the same version wins whether or not the record has been deleted.
    pub fn break_tie(&self, other: &Self) -> std::cmp::Ordering {
        self.without_content().cmp(&other.without_content()).then_with(|| self.cmp(other))
    }

    /// Returns the stamp of a finding aid's edition, given the head and stamp of its collection record. The components
    /// follow that record in the file and share its date, so any with an older stamp is not of this edition.
    pub fn edition(&self, mut stamp: Stamp) -> Stamp {
        // A deletion has no components, not even an earlier edition's on the same line.
        stamp.arrival.line = stamp.arrival.line.saturating_add(u64::from(self.status == Status::Deleted));
        stamp
    }

    /// Whether the record has a path or a parent, and so can place a work in a hierarchy.
    pub fn has_place(&self) -> bool {
        self.path.is_some() || self.parent.is_some()
    }
}

/// One version of a record, as it travels from a reader to the matcher.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub id: String,
    pub version: Option<i64>,
    pub modified: Option<Micros>,
    pub arrival: Arrival,
    pub head: Head,
    /// The record's `data` as a JSON object in canonical form, or an empty string if it has none.
    pub data: String,
    /// How far the arrival was put ahead of the clock. See `Stamp::lead`.
    pub lead: Micros,
    /// The unfinished loads that the record was waiting for in the catalogue that backed it up or journalled it.
    pub held_by: Vec<String>,
    /// Whether the record is a row from a database table's full load, which later changes to the row outrank.
    pub in_full_load: bool,
    /// For a finding aid's component, a hash of the key by which its exporter knows it. It helps to recognise the
    /// component in the next edition, and is never published.
    pub exporter_key: Option<u64>,
    /// Whether its parent is a MARC host item. That places the record, but not a finding aid that it merges with.
    pub parent_is_host: bool,
}

impl Record {
    /// Sets `data`, and keeps `head.data_hash` in step with it.
    pub fn set_data(&mut self, data: String) {
        self.head.data_hash = (!data.is_empty()).then(|| xxh3_64(data.as_bytes()).to_le_bytes());
        self.data = data;
    }

    pub fn stamp(&self) -> Stamp {
        Stamp { version: self.version, modified: self.modified, arrival: self.arrival, lead: self.lead }
    }

    /// Makes a record with no `data` from its id, stamp and head.
    pub fn from_parts(id: &str, stamp: Stamp, head: Head) -> Self {
        let Stamp { version, modified, arrival, lead } = stamp;
        Self { id: id.to_owned(), version, modified, arrival, lead, head, ..Self::default() }
    }
}
