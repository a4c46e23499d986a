//! Finds a record's OCLC numbers. Each is given as digits, with no prefix and no leading zeros.

use fonds_model::keys;

use super::Record;

/// OCLC's prefix `on` is for numbers of ten digits or more. With fewer, it starts some other system's number.
const DIGITS_AFTER_ON: usize = 10;

/// The shared key for a number.
pub fn key(number: &str) -> String {
    format!("oclc:{number}")
}

/// The numbers that are surely this record's: those in 035 $a, and a 001 with OCLC's prefix under a 003 of OCoLC.
pub fn current(record: &Record) -> impl Iterator<Item = String> {
    let numbers = record.values(b"035", b"a").chain(control_number(record));
    numbers.filter_map(|text| labelled(text).or_else(|| after_on(text)))
}

/// The numbers that count only with a like title. Former numbers are in 019 and 035 $z, where mistaken ones are also
/// put. A 001 of digits alone is among them, because exports keep a 003 of OCoLC beside a local number.
pub fn doubtful(record: &Record) -> impl Iterator<Item = String> {
    let cancelled = record.values(b"035", b"z").filter_map(|text| labelled(text).or_else(|| after_on(text)));
    let unprefixed = control_number(record).filter(|text| text.bytes().all(|byte| byte.is_ascii_digit()));
    record.values(b"019", b"a").chain(unprefixed).filter_map(number).chain(cancelled)
}

/// The number that stands in for a missing 001. Ids are permanent, so the forms that count here must not change.
pub fn for_id(record: &Record) -> Option<String> {
    record.values(b"035", b"a").find_map(labelled)
}

/// The number in text that starts with `(OCoLC)`, `ocm` or `ocn`.
pub fn labelled(text: &str) -> Option<String> {
    ["(ocolc)", "ocm", "ocn"].iter().any(|prefix| has_prefix(text, prefix)).then(|| number(text))?
}

fn after_on(text: &str) -> Option<String> {
    has_prefix(text, "on").then(|| number(text))?.filter(|number| number.len() >= DIGITS_AFTER_ON)
}

fn has_prefix(text: &str, prefix: &str) -> bool {
    text.trim_start().get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
}

fn control_number<'a>(record: &'a Record) -> Option<&'a str> {
    record.control(b"003").trim().eq_ignore_ascii_case("OCoLC").then(|| record.control(b"001").trim())
}

fn number(text: &str) -> Option<String> {
    keys::standard_number(&key(text)).map(|(_, number)| number)
}
