//! The parts of a 245 that are compared: the short title, the whole title, and what names a volume.

use super::words::{self, Words};
use crate::marc::Record;

/// Words that are in the titles of too many publications to tell one from another.
const GENERIC_WORDS: [&str; 24] = [
    "annual",
    "bulletin",
    "catalog",
    "catalogue",
    "collected",
    "complete",
    "correspondence",
    "essays",
    "final",
    "hearing",
    "hearings",
    "letters",
    "newsletter",
    "papers",
    "plays",
    "poems",
    "proceedings",
    "report",
    "reports",
    "selected",
    "songs",
    "stories",
    "untitled",
    "works",
];

/// Past this many words, a number in a title is part of a long subtitle, which cataloguers abridge.
const NUMBERED_WORDS: usize = 10;

/// A record's title, in the forms that keys hold.
pub struct Title {
    /// The title without its subtitle.
    pub short: Wording,
    /// The title and subtitle.
    pub whole: Wording,
    /// The numbers or letters of the volume or part, wherever the record gives them.
    pub volume: String,
    /// The name or dates of the part or version.
    pub part: String,
}

/// The words of a title, less the articles and conjunctions that cataloguers add or drop.
pub struct Wording(Words);

impl Title {
    /// Returns `None` if the record has no title.
    pub fn of(record: &Record) -> Option<Self> {
        let field = record.tagged(b"245").next()?;
        // Some records have the subtitle and the authors in $a too.
        let titles = || field.values(b"ab").map(|text| text.split(" / ").next().unwrap_or_default());
        let short = Wording(Words::new(titles().next()?.split([':', ';', '=']).next()?));
        short.words().next()?;
        let whole = Wording(Words::of(titles()));

        let mut volume: Vec<String> = Vec::new();
        for numbering in field.values(b"n").map(Words::new) {
            // A last "V" is a numeral, though an earlier one stands for "volume".
            let last = numbering.iter().count().saturating_sub(1);
            let marks = numbering.iter().enumerate().filter(|&(at, word)| at == last || !words::is_volume_word(word));
            volume.extend(marks.map(|(_, word)| words::in_digits(word)));
        }
        volume.extend(whole.0.volume_marks());
        volume.extend(Words::of(field.values(b"c")).volume_marks().filter(|mark| words::number(mark).is_some()));
        // An extent of "v. 2 (412 p.)" names the volume, where "v. <1-2>" and "v. 24 cm" do not.
        let extent = record.values(b"300", b"a").next().filter(|text| text.contains('(') && !text.contains(['<', '-']));
        volume.extend(
            extent
                .and_then(|text| Words::new(text.split('(').next()?).volume_marks().next())
                .filter(|_| volume.is_empty()),
        );
        let part = Wording(Words::of(field.values(b"fps"))).text();
        Some(Self { short, whole, volume: volume.join(" "), part })
    }

    /// Whether the title says which part of a larger work this is.
    pub fn names_a_part(&self) -> bool {
        !self.volume.is_empty() || !self.part.is_empty()
    }
}

impl Wording {
    /// The words run together, so that "to-day" equals "today".
    pub fn text(&self) -> String {
        self.words().collect()
    }

    /// The numbers in the title's first words, which often are all that tells one issue from the next.
    pub fn numbers(&self) -> String {
        self.words().take(NUMBERED_WORDS).filter_map(words::number).map(|number| format!("{number} ")).collect()
    }

    /// How many of the words are neither short nor generic.
    pub fn telling_words(&self) -> usize {
        self.words()
            .filter(|word| word.len() > 3 && !GENERIC_WORDS.contains(word) && word.parse::<u64>().is_err())
            .count()
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        let has_article = matches!(self.0.pairs().next(), Some(("a" | "an", _)));
        self.0.iter().skip(usize::from(has_article)).filter(|word| !matches!(*word, "the" | "and" | "al"))
    }
}
