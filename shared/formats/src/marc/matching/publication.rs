//! Reads the facts of publication in forms on which cataloguers agree: year, carrier, edition, series and imprint.

use super::words::{self, Words};
use crate::marc::Record;

/// Words that say what kind of body a publisher is, or that there is none, and not which it is.
const TRADE_WORDS: &str = "and books company dar editions editorial for house identified impr imprimerie inc librairie \
    ltd maktabah maktabat manshurat matbaah matbaat muassasat not press printed pub published publisher publishers \
    publishing sharikat sold son sons the univ university unknown verlag";
const PUBLISHER_WORDS: usize = 4;
/// The starts of words that name a version which is sold beside the ordinary one.
const VERSION_WORDS: [&str; 5] = ["abridg", "instructor", "large", "student", "teacher"];
/// Words of the imprint are cut to this many letters, so that most abbreviations equal the full word.
const IMPRINT_LETTERS: usize = 4;

/// The first date of 008, or else the first year in the imprint.
pub fn year(record: &Record) -> Option<String> {
    let is_year = |text: &&str| text.len() == 4 && text.parse().is_ok_and(|year: u16| (1000..2200).contains(&year));
    let in_imprint = || Words::of(imprint(record, b"c")).iter().find(is_year).map(str::to_owned);
    record.control(b"008").get(7..11).filter(is_year).map(str::to_owned).or_else(in_imprint)
}

/// The form of the item, from 008, or else from the fields that say it in words.
pub fn carrier(record: &Record) -> &'static str {
    let position = if b"efgkor".contains(&record.leader(6)) { 29 } else { 23 };
    match record.control(b"008").as_bytes().get(position) {
        Some(b'a' | b'b' | b'c') => return "microform",
        Some(b'o' | b's') => return "online",
        Some(b'q') => return "disc",
        Some(b'd') => return "large print",
        Some(b'f') => return "braille",
        _ => {}
    }
    let places = [(b"245", b"h"), (b"300", b"a"), (b"338", b"a"), (b"338", b"b"), (b"533", b"a")];
    let words = Words::of(places.into_iter().flat_map(|(tag, code)| record.values(tag, code)));
    let named = words.iter().find_map(|word| match word {
        "online" | "electronic" | "cr" => Some("online"),
        _ => word.starts_with("micro").then_some("microform"),
    });
    named.unwrap_or("print")
}

/// The number of the edition, unless it is the first, and whom it is for. Words such as "new" and "revised" are left
/// out: records of one book differ over them, and a real revision changes the year or the pages.
pub fn edition(record: &Record) -> String {
    let statement = Words::of(record.values(b"250", b"a").take(1));
    let number = statement.iter().find_map(words::number).filter(|&number| number != 1);
    let versions = VERSION_WORDS.into_iter().filter(|stem| statement.iter().any(|word| word.starts_with(stem)));
    number.map(|number| number.to_string()).into_iter().chain(versions.map(str::to_owned)).collect()
}

/// The record's number in its first numbered series, or else its number as a government document or report.
pub fn series_number(record: &Record) -> String {
    let in_series =
        [b"490", b"440", b"830", b"810", b"811", b"800"].into_iter().flat_map(|tag| record.values(tag, b"v"));
    let numbering = Words::of(in_series.take(1));
    let is_mark = |word: &&str| !words::is_volume_word(word) && (word.len() == 1 || words::number(word).is_some());
    let marks: Vec<String> = numbering.iter().filter(is_mark).map(words::in_digits).collect();
    if !marks.is_empty() {
        return marks.join(" ");
    }
    let document_number = Words::of(record.values(b"086", b"a").chain(record.values(b"088", b"a")).take(1));
    document_number.iter().collect::<Vec<_>>().join(" ")
}

/// The starts of the first few words that tell the publisher from others.
pub fn publisher_words(record: &Record) -> Vec<String> {
    let names = Words::of(imprint(record, b"b"));
    let is_telling = |word: &&str| word.len() > 2 && !TRADE_WORDS.split(' ').any(|trade| trade == *word);
    names
        .iter()
        .filter(is_telling)
        .take(PUBLISHER_WORDS)
        .map(|word| words::start(word, IMPRINT_LETTERS).into())
        .collect()
}

/// The start of the first place's name.
pub fn place(record: &Record) -> Option<String> {
    let name = Words::of(imprint(record, b"a").take(1));
    // This leaves nothing of "S.l." and "n.p.", and the name itself of "New York" and "al-Qāhirah".
    let word = name.iter().find(|word| word.len() > 3).filter(|word| !matches!(*word, "place" | "unknown"))?;
    Some(words::start(word, IMPRINT_LETTERS).into())
}

pub fn is_by_government(record: &Record) -> bool {
    let code = record.control(b"008").as_bytes().get(28);
    code.is_some_and(|code| b"acfilmosz".contains(code)) || record.tagged(b"086").next().is_some()
}

fn imprint<'a>(record: &'a Record, code: &'a [u8; 1]) -> impl Iterator<Item = &'a str> {
    record.values(b"260", code).chain(record.values(b"264", code))
}
