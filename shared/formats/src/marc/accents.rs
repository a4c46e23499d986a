//! Notices text that is called MARC-8 and is not.
//!
//! Latin-1's accented letters are MARC-8's accents, so it decodes with no error: `Canción` becomes `Cancin̤`. What shows
//! the mistake is an accent on something that no language or romanisation puts it on.

use unicode_normalization::char::{compose, is_combining_mark};

use super::marc8;

/// What each accent goes on, besides the letters that Unicode composes it with. On a blank, it stands for itself.
const BASES: [(char, &str); 19] = [
    ('\u{300}', " m"),
    ('\u{301}', "bdfhjtv"),
    ('\u{302}', " "),
    ('\u{303}', " glmr"),
    ('\u{304}', "hlmnr"),
    ('\u{306}', "mn"),
    ('\u{307}', "iklu"),
    ('\u{308}', "nz"),
    ('\u{310}', "aeilmnou"),
    ('\u{313}', "cghklmnpqrstwxyz"),
    ('\u{315}', "dgklt"),
    ('\u{31c}', "o"),
    ('\u{323}', "cgjpx"),
    ('\u{324}', "bdhlstz"),
    ('\u{325}', "lmnr"),
    ('\u{326}', "gklnr"),
    ('\u{327}', "z"),
    ('\u{332}', " abcdeghiklnorstuz"),
    ('\u{333}', "ghs"),
];
/// The left and right halves of the ligature and of the double tilde, in MARC-8 and in Unicode.
const HALVES: [([u8; 2], [char; 2]); 2] =
    [([0xeb, 0xec], ['\u{fe20}', '\u{fe21}']), ([0xfa, 0xfb], ['\u{fe22}', '\u{fe23}'])];

/// How many of a record's accents, read as MARC-8, are in place and out of place.
#[derive(Default)]
pub struct Accents {
    sound: usize,
    /// Codes that MARC-8 does not define count here too.
    misplaced: usize,
}

impl Accents {
    pub fn of(record: &[u8]) -> Self {
        let mut accents = Self::default();
        // Only MARC-8 has escapes.
        if memchr::memchr(marc8::ESCAPE, record).is_some() {
            return accents;
        }
        let has_both = HALVES.map(|(codes, _)| codes.iter().all(|&code| memchr::memchr(code, record).is_some()));
        let mut rest = record;
        // Accents come before their letter, so only the bytes beyond ASCII and the next one need decoding.
        while let run @ [_, ..] = &rest[encoding_rs::Encoding::ascii_valid_up_to(rest)..] {
            let length = run.iter().position(u8::is_ascii).map_or(run.len(), |letter| letter + 1);
            accents.count(&marc8::decode(&run[..length]), has_both);
            rest = &run[length..];
        }
        accents
    }

    pub fn any_misplaced(&self) -> bool {
        self.misplaced > 0
    }

    /// Cataloguers misplace an accent now and then, so one among many proves nothing.
    pub fn half_misplaced(&self) -> bool {
        self.any_misplaced() && self.misplaced >= self.sound
    }

    /// `has_both` says, for each of `HALVES`, whether the record has the two of them.
    fn count(&mut self, text: &str, has_both: [bool; 2]) {
        // An accent at the end of a subfield has no base.
        let mut base = '\0';
        for character in text.chars() {
            if is_combining_mark(character) {
                let half = HALVES.iter().position(|(_, halves)| halves.contains(&character));
                let is_sound = half.map_or_else(|| fits(character, base), |pair| has_both[pair]);
                *if is_sound { &mut self.sound } else { &mut self.misplaced } += 1;
            } else {
                base = character.to_ascii_lowercase();
                self.misplaced += usize::from(character == char::REPLACEMENT_CHARACTER);
            }
        }
    }
}

fn fits(accent: char, base: char) -> bool {
    (base.is_alphabetic() && !base.is_ascii())
        || compose(base, accent).is_some()
        || BASES.iter().any(|(known, bases)| *known == accent && bases.contains(base))
}
