//! Tells how alike two titles are, from a small summary of each.

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// How many bits a sketch has.
const BITS: u32 = 256;
/// Only this many letters of a title count, so that a long one does not set every bit.
const LETTERS: usize = 160;
/// Words that unrelated titles share.
const COMMON_WORDS: [&str; 16] = [
    "a",
    "an",
    "and",
    "archive",
    "archives",
    "collection",
    "family",
    "fonds",
    "for",
    "in",
    "of",
    "on",
    "papers",
    "records",
    "the",
    "to",
];

/// Words that go with the dates in a title.
const DATE_WORDS: [&str; 6] = ["approximately", "bulk", "circa", "dates", "inclusive", "undated"];

/// The runs of three letters in a title's words, each hashed to one bit. Case, accents and punctuation do not count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TitleSketch([u64; 4]);

/// Puts text in lower case, without its accents and the marks of romanisation.
fn folded(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let is_mark = |c: &char| is_combining_mark(*c) || ('\u{2b9}'..='\u{2bf}').contains(c);
    text.nfkd().filter(|c| !is_mark(c)).flat_map(char::to_lowercase).collect()
}

/// Whether two titles may name one thing. Catalogues differ in spelling, word order, subtitles and how they give dates
/// without meaning another. Titles disagree if each has a word or number that the other lacks, or they share no year.
pub fn titles_agree(a: &str, b: &str) -> bool {
    let titles = [a, b].map(folded);
    let [a, b] = titles.each_ref().map(|title| {
        Vec::from_iter(title.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).take(LETTERS))
    });
    let is_number = |word: &str| word.bytes().all(|byte| byte.is_ascii_digit());
    let is_year = |word: &&&str| word.len() == 4 && is_number(word);
    let has_more = |own: &[&str], other: &[&str]| {
        let (joined, sketch) = (other.concat(), TitleSketch::new(&other.join(" ")));
        let telling =
            own.iter().filter(|word| !is_year(word) && !COMMON_WORDS.contains(word) && !DATE_WORDS.contains(word));
        telling.into_iter().any(|word| match is_number(word) {
            true => !other.contains(word),
            false => word.len() > 3 && !joined.contains(word) && TitleSketch::new(word).overlap(sketch) < 0.6,
        })
    };
    let [years_a, years_b] = [&a, &b].map(|words| Vec::from_iter(words.iter().filter(is_year)));
    let share_a_year = years_a.is_empty() || years_b.is_empty() || years_a.iter().any(|year| years_b.contains(year));
    let are_alike = TitleSketch::new(&titles[0]).overlap(TitleSketch::new(&titles[1])) >= 0.4;
    share_a_year && are_alike && !(has_more(&a, &b) && has_more(&b, &a))
}

impl TitleSketch {
    pub fn new(title: &str) -> Self {
        let lowercase = folded(&title[..title.floor_char_boundary(LETTERS * 4)]);
        let words = || lowercase.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        let has_own_word = words().any(|word| !COMMON_WORDS.contains(&word));
        let (mut bits, mut run) = ([0; 4], 0_u64);
        let counted = words().filter(|word| !has_own_word || !COMMON_WORDS.contains(word));
        for letter in counted.flat_map(|word| word.chars().chain([' '])).take(LETTERS) {
            // Three letters fit in 63 bits.
            run = (run << 21 | u64::from(letter)) & (u64::MAX >> 1);
            let bit = xxhash_rust::xxh3::xxh3_64(&run.to_le_bytes()) % u64::from(BITS);
            bits[bit as usize / 64] |= 1 << (bit % 64);
            if letter == ' ' {
                run = 0;
            }
        }
        Self(bits)
    }

    /// Estimates how many runs there are, allowing for those that fell on the same bit.
    fn runs(self) -> f32 {
        let set = self.0.iter().map(|bits| bits.count_ones()).sum::<u32>().min(BITS - 1);
        -(BITS as f32) * (1.0 - set as f32 / BITS as f32).ln()
    }

    /// Estimates how many runs each title has, and how many they share.
    fn compare(self, other: Self) -> (f32, f32, f32) {
        let (own, others) = (self.runs(), other.runs());
        let either = Self(std::array::from_fn(|at| self.0[at] | other.0[at])).runs();
        (own, others, (own + others - either).max(0.0))
    }

    /// How much of the two titles is shared, from 0 to 1.
    pub fn likeness(self, other: Self) -> f32 {
        let (own, others, shared) = self.compare(other);
        2.0 * shared / (own + others).max(1.0)
    }

    /// How much of the shorter title is in the longer, from 0 to 1.
    pub fn overlap(self, other: Self) -> f32 {
        let (own, others, shared) = self.compare(other);
        shared / own.min(others).max(1.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_corrected_or_lengthened_title_is_like_the_first_and_another_is_not() {
        let overlap = |a, b| TitleSketch::new(a).overlap(TitleSketch::new(b));
        assert!(overlap("Corespondence", "Correspondence.") > 0.75);
        assert!(overlap("Kelp farming", "KELP FARMING : a manual for cold water") > 0.95);
        assert!(overlap("東京の歴史と文化", "東京の歴史と文化 第二版") > 0.95);
        assert!(overlap("The Orrel family papers", "The Varn family papers") < 0.3);
        assert!(overlap("Beekeeping on islands", "Organ music of the fens") < 0.3);
        assert_eq!(overlap("", "Letters"), 0.0);
    }

    #[test]
    fn titles_disagree_if_each_has_something_that_the_other_lacks() {
        assert!(
            titles_agree("Café société", "Cafe societe") && titles_agree("To-day's tides : a guide", "Todays tides")
        );
        assert!(!titles_agree("Census 1990, volume 1", "Census 1990, volume 2"));
        assert!(!titles_agree("Soil survey of Adams County, Ohio", "Soil survey of Brown County, Ohio"));
    }
}
