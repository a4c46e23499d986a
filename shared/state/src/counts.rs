//! Counts each source's records, so that `fonds status` needs no scan.

use serde::{Deserialize, Serialize};

/// How many of a source's records count as each `Status`, in the order of `Status::ALL`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StatusCounts(pub [u64; 4]);
