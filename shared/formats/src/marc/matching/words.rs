//! Reduces a cataloguer's text to words that do not depend on case, accents or punctuation.

use unicode_normalization::UnicodeNormalization;

/// The words that introduce the number of a volume or part, in the commonest languages of cataloguing.
const VOLUME_WORDS: [&str; 24] = [
    "v", "vol", "vols", "volume", "volumen", "pt", "part", "parte", "partie", "book", "bk", "no", "nr", "number", "t",
    "tom", "tome", "tomo", "bd", "band", "teil", "heft", "deel", "juz",
];
const NUMBER_WORDS: [[&str; 3]; 12] = [
    ["i", "one", "first"],
    ["ii", "two", "second"],
    ["iii", "three", "third"],
    ["iv", "four", "fourth"],
    ["v", "five", "fifth"],
    ["vi", "six", "sixth"],
    ["vii", "seven", "seventh"],
    ["viii", "eight", "eighth"],
    ["ix", "nine", "ninth"],
    ["x", "ten", "tenth"],
    ["xi", "eleven", "eleventh"],
    ["xii", "twelve", "twelfth"],
];

/// Text as lower-case words with one blank after each. A run of digits is a word of its own.
#[derive(Default)]
pub struct Words(String);

impl Words {
    pub fn new(text: &str) -> Self {
        Self::of([text])
    }

    pub fn of<'a>(texts: impl IntoIterator<Item = &'a str>) -> Self {
        let mut words = Self::default();
        for text in texts {
            words.0.reserve(text.len() + 1);
            if text.is_ascii() {
                text.chars().for_each(|c| words.push(c.to_ascii_lowercase()));
            } else {
                text.nfkd().flat_map(char::to_lowercase).for_each(|c| words.push(c));
            }
            words.end_word();
        }
        words
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> + Clone {
        self.0.split_ascii_whitespace()
    }

    /// Each word with the one that follows it.
    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.iter().zip(self.iter().skip(1))
    }

    /// The numbers and single letters that follow a word such as "volume".
    pub fn volume_marks(&self) -> impl Iterator<Item = String> {
        let marks = self.pairs().filter(|(word, _)| is_volume_word(word)).map(|(_, mark)| mark);
        marks.filter(|mark| mark.len() == 1 || number(mark).is_some()).map(in_digits)
    }

    fn push(&mut self, c: char) {
        let mut bytes = [0; 4];
        let letters = match c {
            // Accents, apostrophes and the signs for ayn and hamza come and go from one record to the next.
            '\'' | '`' | '‘' | '’' | '\u{2b9}'..='\u{2bf}' | '\u{300}'..='\u{36f}' | '\u{fe20}'..='\u{fe2f}' => {
                return;
            }
            'æ' => "ae",
            'œ' => "oe",
            'ß' => "ss",
            'þ' => "th",
            'ø' => "o",
            'ł' => "l",
            'đ' | 'ð' => "d",
            'ı' => "i",
            _ if c.is_alphanumeric() => c.encode_utf8(&mut bytes),
            _ => return self.end_word(),
        };
        if self.0.as_bytes().last().is_some_and(u8::is_ascii_digit) != c.is_ascii_digit() {
            self.end_word();
        }
        self.0.push_str(letters);
    }

    fn end_word(&mut self) {
        if !self.0.is_empty() && !self.0.ends_with(' ') {
            self.0.push(' ');
        }
    }
}

pub fn is_volume_word(word: &str) -> bool {
    VOLUME_WORDS.contains(&word)
}

/// The value of a word in digits, or of a small one in Roman numerals or English.
pub fn number(word: &str) -> Option<u64> {
    let spelt = || NUMBER_WORDS.iter().zip(1..).find(|(forms, _)| forms.contains(&word)).map(|(_, value)| value);
    let in_tens = || {
        let units = word.trim_start_matches('x');
        let tens = (word.len() - units.len()) as u64;
        let value = NUMBER_WORDS[..9].iter().position(|forms| forms[0] == units).map(|at| at as u64 + 1);
        (1..=3).contains(&tens).then_some(10 * tens + value.or(units.is_empty().then_some(0))?)
    };
    word.parse().ok().or_else(spelt).or_else(in_tens)
}

/// Writes a number in digits, and leaves any other word as it is.
pub fn in_digits(word: &str) -> String {
    number(word).map_or_else(|| word.to_owned(), |value| value.to_string())
}

/// The first characters of some text.
pub fn start(text: &str, characters: usize) -> &str {
    text.char_indices().nth(characters).map_or(text, |(end, _)| &text[..end])
}
