//! Keeps long titles and types out of the hierarchy, whose lists are read whole.
//!
//! A node and its edge hold a short stand-in for such a label, and the text is in a table of its own.

use serde::{Deserialize, Serialize};

const LONGEST_IN_PLACE: usize = 512;
/// The prefix of every stand-in. A label that starts with it is treated as long, so the two are never confused.
const MARK: &str = "\0long label ";

/// The whole title and type of a work, if either is long.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LongLabels {
    pub title: Option<String>,
    pub kind: Option<String>,
}

/// Returns a short label as it is. For a long one, it returns a stand-in that changes whenever the label does.
pub fn shorten(label: &str) -> String {
    if label.len() <= LONGEST_IN_PLACE && !label.starts_with(MARK) {
        return label.to_owned();
    }
    format!("{MARK}{} {:016x}", label.len(), xxhash_rust::xxh3::xxh3_64(label.as_bytes()))
}

/// Returns the total length of the labels that a title and a type are stand-ins for, or 0 if neither is a stand-in.
pub fn bytes_left_out(labels: [Option<&str>; 2]) -> usize {
    let length = |label: &str| label.strip_prefix(MARK)?.split_once(' ')?.0.parse::<usize>().ok();
    labels.into_iter().flatten().filter_map(length).sum()
}
