//! Splits text into words and folds them, in the same way for a work and for a query.

use std::ops::Range;

use icu_properties::CodePointMapData;
use icu_properties::props::Script;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::{canonical_combining_class, is_combining_mark};

use super::respellings;

/// A word is cut to this many bytes.
const WORD_BYTES: usize = 64;
/// A value up to this long, such as a title, is indexed whole in its other spelling too, so that phrases match it.
const RESPELT_WHOLE_BYTES: usize = 300;

/// Where a word is in a text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Segment {
    pub range: Range<usize>,
    /// It is one character of a script that puts no blanks between words. A run of them is searched as a phrase.
    pub is_unspaced: bool,
}

/// Apostrophes, and the signs with which romanisation writes ayn, hamza and the soft sign.
fn is_apostrophe(c: char) -> bool {
    matches!(c, '\'' | '`' | '´' | '‘' | '’' | '′' | '\u{2b9}'..='\u{2bf}' | '\u{5f3}' | '\u{5f4}')
}

/// Whether a character belongs to the one before it, or is invisible within a word.
fn is_attached(c: char) -> bool {
    is_combining_mark(c)
        || matches!(c, '\u{ad}' | '\u{200c}' | '\u{200d}' | '\u{1160}'..='\u{11ff}' | '\u{ff9e}' | '\u{ff9f}')
}

/// Korean has blanks, but joins particles to its words, so it is searched like the others.
fn is_unspaced(c: char) -> bool {
    use Script as S;
    let scripts = [S::Han, S::Hiragana, S::Katakana, S::Hangul, S::Thai, S::Lao, S::Khmer, S::Myanmar];
    c >= '\u{e00}' && (scripts.contains(&CodePointMapData::<Script>::new().get(c)) || matches!(c, 'ー' | 'ｰ'))
}

/// Finds the words of a text.
pub fn segments(text: &str) -> impl Iterator<Item = Segment> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let (offset, first) = text[at..].char_indices().find(|&(_, c)| c.is_alphanumeric() && !is_apostrophe(c))?;
        let (start, is_unspaced_word) = (at + offset, is_unspaced(first));
        let goes_on = |c: char| match c {
            _ if c.is_ascii() => !is_unspaced_word && (c.is_ascii_alphanumeric() || is_apostrophe(c)),
            _ => is_attached(c) || (!is_unspaced_word && (c.is_alphanumeric() || is_apostrophe(c)) && !is_unspaced(c)),
        };
        let rest = &text[start + first.len_utf8()..];
        at = text.len() - rest.trim_start_matches(goes_on).len();
        // The signs of C++ and C# are part of their names.
        if at == start + 1 && first.is_alphabetic() {
            let after = text[at..].trim_start_matches(['+', '#']);
            at = if after.starts_with(char::is_alphanumeric) { at } else { text.len() - after.len() };
        }
        Some(Segment { range: start..at, is_unspaced: is_unspaced_word })
    })
}

/// Appends a word without its case, accents, vowel points and apostrophes.
pub fn push_folded(out: &mut String, word: &str) {
    let start = out.len();
    if word.is_ascii() {
        out.extend(word.bytes().filter(|byte| !b"'`".contains(byte)).map(|byte| char::from(byte.to_ascii_lowercase())));
    } else {
        // Classes 7 to 9 are marks that make another letter, such as the voicing of kana.
        let is_kept = |&c: &char| {
            matches!(canonical_combining_class(c), 0 | 7..=9) && (c.is_alphanumeric() || is_combining_mark(c))
        };
        let letters = word.nfkd().flat_map(char::to_lowercase).filter(|&c| !is_apostrophe(c)).filter(is_kept);
        for c in letters.nfc() {
            match c {
                'ـ' | '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}' => {}
                'ς' => out.push('σ'),
                'ٱ' => out.push('ا'),
                'ى' | 'ی' => out.push('ي'),
                'ة' => out.push('ه'),
                'ک' => out.push('ك'),
                _ if !c.is_ascii() && CodePointMapData::<Script>::new().get(c) == Script::Latin => {
                    out.extend(
                        any_ascii::any_ascii_char(c)
                            .chars()
                            .filter(char::is_ascii_alphanumeric)
                            .map(|c| c.to_ascii_lowercase()),
                    );
                }
                _ => out.push(c),
            }
        }
    }
    out.truncate(out.floor_char_boundary(start + WORD_BYTES));
}

pub fn folded(word: &str) -> String {
    let mut out = String::new();
    push_folded(&mut out, word);
    out
}

/// The folded words of a text.
pub fn words(text: &str) -> impl Iterator<Item = String> {
    segments(text).map(|segment| folded(&text[segment.range])).filter(|word| !word.is_empty())
}

/// Appends the folded words of one value, each followed by a blank, and then those of its other spelling. A bar ends each
/// run, so that no phrase goes on into the next.
pub fn push_words(out: &mut String, text: &str) {
    let mut push_run = |text: &str| {
        let ranges = Vec::from_iter(segments(text).map(|segment| segment.range));
        for range in &ranges {
            push_folded(out, &text[range.clone()]);
            out.push(' ');
        }
        out.push_str("| ");
        ranges
    };
    let changes = respellings(text, &push_run(text));
    if text.len() > RESPELT_WHOLE_BYTES {
        changes.iter().for_each(|(_, spelling)| drop(push_run(spelling)));
    } else if !changes.is_empty() {
        let mut respelt = text.to_owned();
        changes.into_iter().rev().for_each(|(range, spelling)| respelt.replace_range(range, &spelling));
        push_run(&respelt);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_lose_case_accents_points_and_apostrophes() {
        for (text, expected) in [
            ("The ferryman's DAUGHTER, 1920-30", "the ferrymans daughter 1920 30"),
            ("Taʼrīkh al-ʻArab; Istorii︠a︡ Tverʹ", "tarikh al arab istoriia tver"),
            ("Łódź Straße Œuvres ΟΔΟΣ ｆｕｌｌ ﬁne", "lodz strasse oeuvres οδοσ full fine"),
            ("أخبار المَرافئ שָׁלוֹם", "اخبار المرافي שלום"),
            ("京都のガイドbook 등대 ｶﾞ", "京 都 の ガ イ ド book 등 대 ガ"),
            ("हिन्दी C++ a+b", "हिन्दी c++ a b"),
        ] {
            assert_eq!(Vec::from_iter(words(text)).join(" "), expected);
            assert_eq!(Vec::from_iter(words(&text.nfd().collect::<String>())).join(" "), expected);
        }
    }

    #[test]
    fn a_value_is_also_indexed_in_its_other_spelling() {
        for (text, expected) in [
            ("L'histoire d'un port", "lhistoire dun port | l histoire d un port | "),
            ("Dickens's 'London'", "dickenss london | dickens s london | "),
            ("U.S. R&D in C++", "u s r d in c++ | us r and d in c | "),
            ("תנ\"ך", "תנ ך | תנך | "),
            ("Eliot, T. S.", "eliot t s | eliot ts | "),
            ("Vol. 1. A", "vol 1 a | "),
        ] {
            let mut out = String::new();
            push_words(&mut out, text);
            assert_eq!(out, expected);
        }
    }
}
