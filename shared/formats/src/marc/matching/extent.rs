//! Reads the number of pages or volumes from a 300.

use fonds_model::match_keys::Extent;

use super::words::Words;
use crate::marc::Record;

const PAGE_WORDS: [&str; 20] = [
    "p", "pp", "page", "pages", "pag", "paginas", "l", "leaves", "f", "ff", "columns", "s", "seiten", "bl", "str", "с",
    "ص", "頁", "页", "面",
];
const VOLUME_WORDS: [&str; 7] = ["v", "vol", "vols", "volume", "volumes", "bde", "bande"];

/// Returns `None` if the record counts neither pages nor volumes, as for a disc, a sheet or a book not yet published.
pub fn of(record: &Record) -> Option<Extent> {
    let field = record.tagged(b"300").next()?;
    let words = Words::new(&without_thousands_commas(field.values(b"a").collect::<Vec<_>>().join(" ")));
    let volumes = words.pairs().next().filter(|(_, unit)| VOLUME_WORDS.contains(unit));
    let volumes = volumes.and_then(|(count, _)| count.parse().ok());
    if let Some(count @ 2..) = volumes {
        return Some(Extent::Volumes(count));
    }
    match longest_sequence(&words, &Words::of(field.values(b"b"))) {
        Some(pages @ 2..) => Some(Extent::Pages(pages)),
        _ if volumes == Some(1) => Some(Extent::Volumes(1)),
        _ => is_open_set(&words, field.values(b"a").any(|text| text.contains('<'))).then_some(Extent::OpenSet),
    }
}

/// The longest run of pages stands for the book, since cataloguers differ over preliminaries and plates. Older records
/// often break off $a at its first comma, and go on counting among the other details in $b.
fn longest_sequence(extent: &Words, details: &Words) -> Option<u32> {
    let has_pages = extent.iter().any(|word| PAGE_WORDS.contains(&word));
    let sequences = extent.iter().zip(extent.iter().skip(1).chain([""])).filter(|&(_, next)| has_pages && next != "cm");
    let later = details.pairs().filter(|(_, unit)| matches!(*unit, "p" | "pages"));
    sequences.chain(later).filter_map(|(count, _)| count.parse().ok()).max()
}

/// An open set is "v." with no count. The volumes that are held so far may follow in angle brackets.
fn is_open_set(words: &Words, has_brackets: bool) -> bool {
    let mut words = words.iter();
    words.next().is_some_and(|word| VOLUME_WORDS.contains(&word)) && (has_brackets || words.all(|word| word == "cm"))
}

/// Turns "1,040 p." into "1040 p.", and leaves "12, 340 p." and "12,340 p.", which are two sequences.
fn without_thousands_commas(mut text: String) -> String {
    let digits = |text: &mut dyn Iterator<Item = char>| text.take_while(char::is_ascii_digit).count();
    let is_thousands =
        |&at: &usize| digits(&mut text[..at].chars().rev()) == 1 && digits(&mut text[at + 1..].chars()) == 3;
    if let Some(at) = text.match_indices(',').map(|(at, _)| at).find(is_thousands) {
        text.remove(at);
    }
    text
}
