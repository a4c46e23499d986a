//! Names a share of a load's work, so that the ingestor can report that this share is in the index.

use serde::{Deserialize, Serialize};

/// Identifies one release of a load's changes, or a piece of one, on its way from the matcher to the index.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReceiptId {
    pub load: String,
    /// Which of the load's releases this is, counted from 0. The matcher may hand on a load's changes in several.
    pub release: u32,
    /// Which piece this is, for each time that a stage has split the release. It is empty for a whole release.
    pub splits: Vec<Piece>,
}

/// One of the pieces into which a stage has split its work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Piece {
    /// A random number that is the same for all the pieces of one attempt, since a retry may split differently.
    pub attempt: u32,
    pub number: u32,
    /// Whether this is the attempt's last piece, whose number tells how many there are.
    pub last: bool,
}

impl ReceiptId {
    pub fn new(load: &str, release: u32) -> Self {
        Self { load: load.to_owned(), release, splits: Vec::new() }
    }
}
