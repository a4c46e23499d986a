//! Keys made from a record's description, for copies of one edition that share no number.
//!
//! Every key holds the type, carrier, year, edition, volume and extent, some form of the title, and either a word of
//! the publisher or the place.

use fonds_model::match_keys::{Evidence, Extent, ImprintMatch, TitleMatch};

use super::standard_numbers::{self, Isbn};
use super::title::{Title, Wording};
use super::words::{self, Words};
use super::{Strength, add_numbered, extent, publication};
use crate::draft::Draft;
use crate::marc::Record;

/// A title with fewer telling words than this is shared by unrelated books, so its keys hold the author too.
const TELLING_WORDS: usize = 3;
/// How many letters make the start of a title.
const START_LETTERS: usize = 12;
/// One author's pamphlets and picture books often have the same length, so below this the whole title must match.
const START_PAGES: u32 = 50;

/// One form of the title for which a record has keys.
struct TitleForm {
    matched: TitleMatch,
    text: String,
    strength: Strength,
}

pub fn add_keys(record: &Record, title: &Title, draft: &mut Draft) {
    // Only published monographs have an extent that identifies them: books, scores and atlases. A serial's description
    // changes as it runs, a manuscript has no copies, and "1 disc" says nothing of a performance.
    let kind = record.leader(6);
    if record.leader(7) != b'm' || !b"ace".contains(&kind) {
        return;
    }
    let (Some(year), Some(extent)) = (publication::year(record), extent::of(record)) else { return };
    let isbns = Isbn::all(record);
    let Some(volume) = standard_numbers::volume(record, title, &isbns) else { return };
    let (kind, carrier) = (char::from(kind).to_string(), publication::carrier(record));
    let (edition, version) = (publication::edition(record), musical_version(record));
    let (series_number, imprints) = (publication::series_number(record), imprints(record));

    for form in title_forms(record, title, extent, !isbns.is_empty()) {
        for (imprint, name, strength) in &imprints {
            let details = [&kind, carrier, &year, &edition, &version, &volume, &title.part, &form.text, name];
            let evidence = |extent| Evidence::Description(form.matched, *imprint, extent);
            add_numbered(draft, form.strength.min(*strength), evidence(extent), &details, &series_number);
            // Another library may have described the set before it was complete.
            if matches!(extent, Extent::Volumes(2..)) && form.matched == TitleMatch::Whole {
                add_numbered(draft, Strength::Cite, evidence(Extent::OpenSet), &details, &series_number);
            }
        }
    }
}

fn title_forms(record: &Record, title: &Title, extent: Extent, has_isbn: bool) -> Vec<TitleForm> {
    let name = Words::of(record.values(b"100", b"a").chain(record.values(b"700", b"a")).take(1));
    let surname = name.iter().find(|word| *word != "al");
    let body = Words::of(record.values(b"110", b"ab").chain(record.values(b"111", b"a")));
    let author: String = surname.map_or_else(|| body.iter().collect(), str::to_owned);
    let whole_form = |wording: &Wording, strength| {
        let author = match wording.telling_words() {
            0 => surname?,
            1..TELLING_WORDS => &author,
            // Composers' titles are the names of forms and instruments, however long they are.
            _ if is_score(record) => &author,
            _ => "",
        };
        Some(TitleForm { matched: TitleMatch::Whole, text: format!("{} {author}", wording.text()), strength })
    };
    let whole = title.whole.text();
    let mut forms = Vec::from_iter(whole_form(&title.whole, Strength::Link));
    if title.short.text() != whole {
        forms.extend(whole_form(&title.short, Strength::Cite));
    }
    // The start of a title gets past slips and abridged subtitles. Reports and scores come in runs that start alike.
    if let Some(surname) = surname
        && matches!(extent, Extent::Pages(START_PAGES..))
        && !is_score(record)
        && !publication::is_by_government(record)
    {
        let text = format!("{} {surname} {}", words::start(&whole, START_LETTERS), title.whole.numbers());
        // Two records that have ISBNs must agree on one, or on the whole title.
        let strength = if has_isbn { Strength::Cite } else { Strength::Link };
        forms.push(TitleForm { matched: TitleMatch::Start, text, strength });
    }
    forms
}

/// The place counts only against a record that names no publisher, because one city has rival editions.
fn imprints(record: &Record) -> Vec<(ImprintMatch, String, Strength)> {
    let publisher = publication::publisher_words(record);
    let strength = if publisher.is_empty() { Strength::Link } else { Strength::Cite };
    let place = publication::place(record).map(|place| (ImprintMatch::Place, place, strength));
    publisher.into_iter().map(|word| (ImprintMatch::Publisher, word, Strength::Link)).chain(place).collect()
}

/// What tells apart scores with one title: their format, voice, scoring, number, key and publisher's number.
fn musical_version(record: &Record) -> String {
    if !is_score(record) {
        return String::new();
    }
    let format = record.control(b"008").get(20..21);
    let places: [(_, &[u8]); 4] = [(b"250", b"a"), (b"254", b"a"), (b"240", b"mnopr"), (b"028", b"a")];
    Words::of(places.into_iter().flat_map(|(tag, codes)| record.values(tag, codes)).chain(format)).iter().collect()
}

fn is_score(record: &Record) -> bool {
    record.leader(6) == b'c'
}
