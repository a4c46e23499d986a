//! Extracts the public description of a MARC record. Only what is listed here is published: no local (9XX, 59X),
//! acquisition or location field, and no private note.

use std::borrow::Cow;

use fonds_model::values::{LinkRole, key, year_range};
use fonds_model::{Status, keys};

use super::{Field, Record, Settings, oclc, suppression, years};
use crate::details;
use crate::draft::{Draft, hashed_id, tidied, tidy};

/// The subfields of a 245 that make the title.
const TITLE: &[u8] = b"abfgknps";

/// Fills in a draft's title, type and `data`.
pub fn describe(draft: &mut Draft, record: &Record, is_holdings: bool, settings: &Settings) {
    let fields = suppression::unflagged_fields(record, settings);
    if is_holdings {
        draft.status = Status::Supplement;
        let is_of_copy =
            |field: &&Field| matches!(field.linked_tag(), b"506" | b"540" | b"845" | b"856" | b"866" | b"867" | b"868");
        return fields.filter(is_of_copy).for_each(|field| publish(draft, field));
    }
    let stand_in = title_stand_in(record);
    for field in fields {
        match &*without_sorting_marks(field) {
            title if stand_in.is_some_and(|stand_in| std::ptr::eq(stand_in, field)) => draft.title = whole_title(title),
            _ if stand_in.is_some() && &field.tag == b"245" => {}
            field => publish(draft, field),
        }
    }
    draft.kind = kind(record).to_owned();
    add_fixed_date(draft, record);
    draft.add(key::YEAR_RANGES, years::coded(record, draft.values("dates")).map(year_range).unwrap_or_default());
    add_languages(draft, record);
    for number in oclc::current(record) {
        draft.add(key::STANDARD_NUMBERS, oclc::key(&number));
    }
}

/// The local id of a record that has no number, unless it has no title either. Ids are permanent, so the text that is
/// hashed keeps its sorting marks, and has the name in every 264 as a publisher.
pub fn content_id(record: &Record, title: &str, settings: &Settings) -> Option<String> {
    let mut draft = Draft::default();
    for field in suppression::unflagged_fields(record, settings) {
        match field.linked_tag() {
            b"264" => publish(&mut draft, &Field { indicators: *b"  ", ..field.clone() }),
            _ => publish(&mut draft, field),
        }
    }
    add_fixed_date(&mut draft, record);
    if draft.title.is_empty() {
        draft.title = title.to_owned();
    }
    let fields = ["title", "contributors", "dates", "edition", "publishers", "extent", "identifiers", "urls"];
    let texts = fields.iter().flat_map(|field| draft.values(field)).map(String::as_str);
    (!draft.title.is_empty()).then(|| hashed_id(texts))
}

/// The 880 that gives the title, if no 245 has any words.
fn title_stand_in<'a>(record: &'a Record) -> Option<&'a Field<'a>> {
    let has_words = |field: &&Field| field.values(TITLE).any(|value| value.contains(char::is_alphanumeric));
    if record.tagged(b"245").any(|field| has_words(&field)) {
        return None;
    }
    record.tagged(b"880").filter(|field| field.linked_tag() == b"245").find(has_words)
}

/// Drops the marks that some systems put around a word that sorting skips, as in `<<Die>>` and `¬Die¬`.
fn without_sorting_marks<'f, 'a>(field: &'f Field<'a>) -> Cow<'f, Field<'a>> {
    let is_heading =
        matches!(field.linked_tag(), [b'1' | b'2' | b'4' | b'6' | b'7', ..] | [b'8', b'0'..=b'3', _] | b"505");
    // The last byte of `¬` is searched for, and other letters end with it too.
    let may_be_marked = |(_, value): &(u8, Cow<str>)| memchr::memchr2(b'<', 0xac, value.as_bytes()).is_some();
    if !is_heading || !field.subfields.iter().any(may_be_marked) {
        return Cow::Borrowed(field);
    }
    let mut field = field.clone();
    for (_, value) in &mut field.subfields {
        *value = without_pairs(&without_pairs(value, "<<", ">>"), "¬", "¬").into();
    }
    Cow::Owned(field)
}

fn without_pairs(mut text: &str, open: &str, close: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    while let Some((before, rest)) = text.split_once(open)
        && let Some((word, after)) = rest.split_once(close)
    {
        plain.extend([before, word]);
        text = after;
    }
    plain + text
}

fn add_fixed_date(draft: &mut Draft, record: &Record) {
    let year = record.control(b"008").get(7..11).unwrap_or_default();
    if draft.values("dates").is_empty() && year.bytes().all(|byte| byte.is_ascii_digit()) {
        draft.add("dates", year);
    }
}

/// Adds the language in 008, and those in 041 of the text or speech itself, not of an original or a summary.
fn add_languages(draft: &mut Draft, record: &Record) {
    let main = record.control(b"008").get(35..38).unwrap_or_default();
    if main.bytes().all(|byte| byte.is_ascii_lowercase()) {
        draft.add("languages", main);
    }
    for codes in record.values(b"041", b"ad").filter(|&codes| codes != main) {
        draft.add(key::LANGUAGE_CODES, tidy(codes));
    }
}

fn whole_title(field: &Field) -> String {
    without_end_punctuation(joined(field, TITLE))
}

/// Adds what a field says. An 880 counts as the field that it gives in another script.
fn publish(draft: &mut Draft, field: &Field) {
    let add_each = |draft: &mut Draft, key, code: &[u8]| {
        field.values(code).for_each(|value| draft.add(key, without_end_punctuation(tidy(value))))
    };
    let phrase = |codes: &[u8]| without_end_punctuation(joined(field, codes));
    match field.linked_tag() {
        b"245" if &field.tag == b"245" && draft.title.is_empty() => draft.title = whole_title(field),
        b"130" | b"240" | b"245" | b"246" => draft.add("alternative_titles", phrase(b"abklmnprs")),
        b"020" | b"022" | b"024" => add_each(draft, "identifiers", b"a"),
        b"010" => {
            add_each(draft, "identifiers", b"a");
            for (_, number) in field.values(b"a").filter_map(|text| keys::standard_number(&["lccn:", text].concat())) {
                draft.add(key::STANDARD_NUMBERS, ["lccn:", &number].concat());
            }
        }
        b"086" => {
            add_each(draft, "identifiers", b"a");
            add_each(draft, "call_numbers", b"a");
        }
        b"050" | b"082" | b"090" => draft.add("call_numbers", call_number(field)),
        b"100" | b"110" | b"700" | b"710" | b"720" => {
            add_heading(draft, "contributors", phrase(b"abcdq"), field, b"e4")
        }
        b"111" | b"711" => add_heading(draft, "contributors", phrase(b"acdenq"), field, b"j4"),
        b"250" => draft.add("edition", phrase(b"ab")),
        b"260" | b"264" => {
            for (key, code) in [("places", b"a"), (imprint_key(field), b"b"), ("dates", b"c")] {
                add_each(draft, key, code);
            }
        }
        b"362" => draft.add("dates", phrase(b"a")),
        b"300" => draft.add("extent", phrase(b"3abcefg")),
        b"440" | b"490" | b"830" => draft.add("series", phrase(b"anpv")),
        b"600" | b"610" | b"611" | b"630" | b"647" | b"648" | b"650" | b"651" => {
            add_heading(draft, "subjects", phrase(b"abcdnpqtvxyz"), field, b"");
        }
        b"653" => add_each(draft, "subjects", b"a"),
        b"655" => add_heading(draft, "genres", phrase(b"avxyz"), field, b""),
        b"773" => draft.add("part_of", phrase(b"astbdg")),
        b"520" => draft.add("description", joined(field, b"ab")),
        b"505" => draft.add("notes", joined(field, b"agrt")),
        b"351" | b"500" | b"501" | b"502" | b"504" | b"508" | b"511" | b"515" | b"518" | b"524" | b"530" | b"545"
        | b"546" | b"550" | b"555" | b"580" => draft.add("notes", joined(field, b"3abcd")),
        b"506" => draft.add("access_restrictions", joined(field, b"3abcdfg")),
        b"540" | b"845" => draft.add("use_restrictions", joined(field, b"3abcdf")),
        b"856" => add_links(draft, field),
        b"866" | b"867" | b"868" => draft.add("holdings", joined(field, b"az")),
        _ => {}
    }
}

/// The key for the name in a 260 or 264. The second indicator of a 264 says what that body did.
fn imprint_key(field: &Field) -> &'static str {
    match (field.linked_tag(), field.indicators[1]) {
        (b"264", b'0') => "producers",
        (b"264", b'2') => "distributors",
        (b"264", b'3') => "manufacturers",
        _ => "publishers",
    }
}

/// The first class number and its item number. Later class numbers are alternatives.
fn call_number(field: &Field) -> String {
    let [class, item] = [b"a", b"b"].map(|code| field.values(code).next().unwrap_or_default());
    // Dewey numbers have marks where they may be shortened.
    let class = if field.linked_tag() == b"082" { class.replace(['/', '\''], "").into() } else { Cow::from(class) };
    tidy(&[&class, " ", item].concat())
}

fn add_heading(draft: &mut Draft, key: &str, label: String, field: &Field, role_codes: &[u8]) {
    if let Some(object) = details::heading(&label, field.values(role_codes), field.values(b"01"))
        && let Some(companion) = key::companion(key)
    {
        draft.add_object(companion, object);
    }
    draft.add(key, label);
}

/// Adds an 856's addresses. Its label is made of the materials that it covers, its link text and its public notes.
fn add_links(draft: &mut Draft, field: &Field) {
    let (key, companion, usual) = match field.indicators[1] {
        b'2' => ("related_urls", key::RELATED_URL_DETAILS, LinkRole::Related),
        _ => ("urls", key::URL_DETAILS, LinkRole::Copy),
    };
    let label = joined(field, b"3yz");
    // What the link covers counts before its text, which may be only "Click here".
    let told =
        [b"3", b"y", b"z"].into_iter().flat_map(|code| field.values(code)).find_map(|part| LinkRole::told_by(part, ""));
    for url in field.values(b"u").map(tidy) {
        let role = told.or_else(|| LinkRole::told_by("", &url)).filter(|&role| role != LinkRole::Copy).unwrap_or(usual);
        if let Some(object) = details::link(&url, &label, role, usual) {
            draft.add_object(companion, object);
        }
        draft.add(key, url);
    }
}

fn joined(field: &Field, codes: &[u8]) -> String {
    let is_subject = codes.ends_with(b"vxyz");
    let mut text = String::with_capacity(field.values(codes).map(|value| value.len() + 4).sum());
    for (code, value) in field.subfields.iter().filter(|(code, _)| codes.contains(code)) {
        let is_subdivision = is_subject && b"vxyz".contains(code) && !text.is_empty();
        text.extend([
            if is_subdivision {
                " -- "
            } else if text.is_empty() {
                ""
            } else {
                " "
            },
            value,
        ]);
    }
    tidied(text)
}

/// Drops the punctuation that introduces the next subfield. A full stop stays after an initial or a short abbreviation.
fn without_end_punctuation(mut text: String) -> String {
    let trimmed = text.trim_end_matches([' ', '/', ':', ';', ',', '=']);
    let unstopped = trimmed.strip_suffix('.').filter(|rest| {
        let letters = rest.chars().rev().take_while(|c| c.is_alphabetic()).count();
        letters > 3 || rest.ends_with(|c: char| c.is_ascii_digit() || ")]".contains(c))
    });
    text.truncate(unstopped.unwrap_or(trimmed).len());
    text
}

fn kind(record: &Record) -> &'static str {
    match (record.leader(6), record.leader(7)) {
        (_, b'c') => "collection",
        (b'a', b's' | b'i') => "serial",
        (b'a', b'a' | b'b') => "article",
        (b'a', _) => "book",
        (b't', _) => "manuscript",
        (b'c' | b'd', _) => "score",
        (b'e' | b'f', _) => "map",
        (b'g', _) => "video",
        (b'i' | b'j', _) => "sound recording",
        (b'k', _) => "image",
        (b'm', _) => "computer file",
        (b'o' | b'p', _) => "mixed materials",
        (b'r', _) => "object",
        _ => "",
    }
}
