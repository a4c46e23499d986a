//! Keeps long titles and types out of the hierarchy, whose lists are read whole.
//!
//! A node and its edge hold a short stand-in for such a label, and the text is in a table of its own.

use serde::{Deserialize, Serialize};

use super::Row;

const LONGEST_IN_PLACE: usize = 512;
/// Starts a stand-in. A label that starts with it is treated as long, so the two are never confused.
const MARK: &str = "\0long label ";

/// The whole title and type of a work, if either is long.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LongLabels {
    pub title: Option<String>,
    pub kind: Option<String>,
}

impl Row for LongLabels {
    const TABLE: u8 = b'a';
}

/// The label itself, or a stand-in that changes whenever the label does.
pub fn shorten(label: &str) -> String {
    if label.len() <= LONGEST_IN_PLACE && !label.starts_with(MARK) {
        return label.to_owned();
    }
    format!("{MARK}{} {:016x}", label.len(), xxhash_rust::xxh3::xxh3_64(label.as_bytes()))
}

/// How many bytes the long ones among a title and a type stand for; 0 if both are whole.
pub fn bytes_left_out(labels: [Option<&str>; 2]) -> usize {
    let length = |label: &str| label.strip_prefix(MARK)?.split_once(' ')?.0.parse::<usize>().ok();
    labels.into_iter().flatten().filter_map(length).sum()
}
