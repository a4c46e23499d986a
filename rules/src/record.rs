//! A validated record. These types are stored, so their fields and order are a stored format.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::stamp::Stamp;
use crate::time::Micros;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    #[default]
    Visible,
    Supplement,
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

/// Where and when a record entered. Stamped once, and compared field by field.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Arrival {
    pub time: Micros,
    pub file: u64,
    pub line: u64,
}

impl Arrival {
    /// The last arrival that there can be at this one's time.
    pub fn just_after(self) -> Self {
        Self { time: self.time, file: u64::MAX, line: u64::MAX }
    }
}

/// Everything of a record that matching needs: all but its id, its stamps and its `data`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Head {
    pub status: Status,
    pub source: Option<String>,
    pub title: Option<String>,
    pub kind: Option<String>,
    pub links: Vec<String>,
    pub cites: Vec<String>,
    pub path: Option<String>,
    /// Empty if the parent was an invalid key: it names nothing, yet still overrides `path`.
    pub parent: Option<String>,
    pub order: Option<String>,
    /// The keys that name nothing, as written; an invalid parent comes last.
    pub invalid_keys: Vec<String>,
    /// The finding aid that it came in, whose id starts its own. A deletion that a harvest made has its own id.
    pub set: Option<String>,
    /// None if it has no `data`.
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

    /// Decides between two versions with equal stamps. What outlives a deletion is compared first, so that
    /// the same version wins whether or not the record has been deleted.
    pub fn break_tie(&self, other: &Self) -> std::cmp::Ordering {
        self.without_content().cmp(&other.without_content()).then_with(|| self.cmp(other))
    }

    /// The edition of the finding aid whose collection has this head and stamp. Its components follow that
    /// record in the file, and share its date.
    pub fn edition(&self, mut stamp: Stamp) -> Stamp {
        // A deletion has no components, not even an earlier edition's on the same line.
        stamp.arrival.line = stamp.arrival.line.saturating_add(u64::from(self.status == Status::Deleted));
        stamp
    }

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
    /// A JSON object in canonical form, or empty.
    pub data: String,
    /// See `Stamp::lead`.
    pub lead: Micros,
    /// The unfinished loads that it was waiting for where it was backed up or journalled.
    pub held_by: Vec<String>,
    /// It is a row of a database table's full load, which later changes outrank.
    pub in_full_load: bool,
}

impl Record {
    pub fn set_data(&mut self, data: String) {
        self.head.data_hash = (!data.is_empty()).then(|| xxh3_64(data.as_bytes()).to_le_bytes());
        self.data = data;
    }

    pub fn stamp(&self) -> Stamp {
        Stamp { version: self.version, modified: self.modified, arrival: self.arrival, lead: self.lead }
    }

    /// A record with no `data`.
    pub fn from_parts(id: &str, stamp: Stamp, head: Head) -> Self {
        let Stamp { version, modified, arrival, lead } = stamp;
        Self { id: id.to_owned(), version, modified, arrival, lead, head, ..Self::default() }
    }
}
