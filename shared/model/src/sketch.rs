//! Tells how alike two titles are, from a small summary of each.

use serde::{Deserialize, Serialize};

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

/// The runs of three letters in a title's words, each hashed to one bit. Case and punctuation do not count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TitleSketch([u64; 4]);

impl TitleSketch {
    pub fn new(title: &str) -> Self {
        let lowercase = title[..title.floor_char_boundary(LETTERS * 4)].to_lowercase();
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
}
