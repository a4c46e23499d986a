//! Finds the words of a text that a search matched.

use std::ops::Range;

use fonds_model::Map;
use fonds_model::search::respellings;
use fonds_model::search::words::{self, folded, segments};

use super::terms::{Term, pieces};

/// Marks the matches of one search in any text.
pub struct Highlighter(Vec<Term>);

impl Highlighter {
    pub fn new(typed: &str) -> Self {
        Self(pieces(typed).into_iter().flat_map(|(_, terms)| terms).collect())
    }

    /// The ranges of `text` that match, in order and apart.
    pub fn matches(&self, text: &str) -> Vec<Range<usize>> {
        let ranges = Vec::from_iter(segments(text).map(|segment| segment.range).filter(|_| !self.0.is_empty()));
        let words = Vec::from_iter(ranges.iter().map(|range| folded(&text[range.clone()])));
        let respelt = Map::from_iter(respellings(text, &ranges).into_iter().map(|change| (change.0.start, change)));
        let (mut found, mut at) = (Vec::new(), 0);
        while let Some(start) = ranges.get(at).map(|range| range.start) {
            let is_here = |term: &&Term| words[at..].starts_with(&term.words) || term.forms.contains(&words[at]);
            let length = self.0.iter().filter(is_here).map(|term| term.words.len()).max();
            let is_typed =
                |word: String| self.0.iter().any(|term| term.words == [&*word] || term.forms.contains(&word));
            let by_spelling = || respelt.get(&start).filter(|(_, spelling)| words::words(spelling).any(is_typed));
            let end = length.map(|length| ranges[at + length - 1].end).or_else(|| Some(by_spelling()?.0.end));
            found.extend(end.map(|end| start..end));
            at = end.map_or(at + 1, |end| ranges.partition_point(|range| range.start < end));
        }
        found
    }
}
