//! A work's identifiers, each with its kind.

use super::key::STANDARD_NUMBERS;
use super::texts::texts_of;
use crate::json::Object;
use crate::keys;

/// What an identifier is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IdentifierKind {
    Isbn,
    Issn,
    Lccn,
    Oclc,
    Doi,
    CallNumber,
    /// An archive's reference code.
    Reference,
    Other,
}

/// One identifier. A standard number has the normal form of its shared key, so an ISBN has 13 digits.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Identifier {
    pub kind: IdentifierKind,
    pub value: String,
}

/// The kinds of standard number, with their schemes as shared keys.
const SCHEMES: [(IdentifierKind, &str); 5] = [
    (IdentifierKind::Isbn, "isbn"),
    (IdentifierKind::Issn, "issn"),
    (IdentifierKind::Lccn, "lccn"),
    (IdentifierKind::Oclc, "oclc"),
    (IdentifierKind::Doi, "doi"),
];

/// A work's distinct identifiers.
pub fn identifiers(data: &Object) -> Vec<Identifier> {
    let mut found = Vec::new();
    for (kind, key) in [(IdentifierKind::Reference, "reference"), (IdentifierKind::CallNumber, "call_numbers")] {
        found.extend(texts_of(data, key).iter().map(|text| as_written(kind, text)));
    }
    found.extend(texts_of(data, STANDARD_NUMBERS).iter().filter_map(|text| labelled(text)));
    for (kind, key) in SCHEMES {
        let read = |text: &str| labelled(text).or_else(|| standard(kind, text));
        found.extend(texts_of(data, key).iter().map(|text| read(text).unwrap_or_else(|| other(text))));
    }
    let mut seen = foldhash::HashSet::default();
    found.retain(|identifier| seen.insert(identifier.clone()));
    for text in texts_of(data, "identifiers") {
        // MARC's LCCNs and document numbers are here too, and some LCCNs would pass for ISBNs.
        let known = [standard(IdentifierKind::Lccn, &text), Some(as_written(IdentifierKind::CallNumber, &text))];
        if !known.iter().flatten().any(|identifier| seen.contains(identifier)) {
            let identifier = labelled(&text).or_else(|| by_form(&text)).unwrap_or_else(|| other(&text));
            found.extend(seen.insert(identifier.clone()).then_some(identifier));
        }
    }
    found
}

fn as_written(kind: IdentifierKind, text: &str) -> Identifier {
    Identifier { kind, value: text.trim().to_owned() }
}

fn other(text: &str) -> Identifier {
    as_written(IdentifierKind::Other, text)
}

fn standard(kind: IdentifierKind, text: &str) -> Option<Identifier> {
    let (_, scheme) = SCHEMES.into_iter().find(|(of, _)| *of == kind)?;
    let read = |number: &str| keys::standard_number(&[scheme, ":", number].concat());
    // A qualifier may follow the number without brackets.
    let (_, value) = read(text).or_else(|| read(text.trim().split_once(' ')?.0))?;
    Some(Identifier { kind, value })
}

/// A number that says what it is, such as `ISBN 0-14-044913-2`, `urn:issn:1234-5679` or `(OCoLC)12345`.
fn labelled(text: &str) -> Option<Identifier> {
    let text = text.trim();
    let text = ["urn:", "info:"].iter().find_map(|prefix| after(text, prefix)).unwrap_or(text);
    if ["(ocolc)", "ocm", "ocn"].iter().any(|prefix| after(text, prefix).is_some()) {
        return standard(IdentifierKind::Oclc, text);
    }
    let (kind, rest) = SCHEMES.into_iter().find_map(|(kind, scheme)| Some((kind, after(text, scheme)?)))?;
    let number = ["-10", "-13"].iter().find_map(|length| rest.strip_prefix(length)).unwrap_or(rest);
    standard(kind, number.trim_start_matches([':', ' ', '/']))
}

/// A number whose form and check digit show what it is. Eight digits are an ISSN only with its hyphen.
fn by_form(text: &str) -> Option<Identifier> {
    let issn = || standard(IdentifierKind::Issn, text).filter(|issn| after(text.trim(), &issn.value).is_some());
    standard(IdentifierKind::Isbn, text).or_else(issn).or_else(|| standard(IdentifierKind::Doi, text))
}

fn after<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    text.split_at_checked(prefix.len()).filter(|(start, _)| start.eq_ignore_ascii_case(prefix)).map(|(_, rest)| rest)
}

#[cfg(test)]
mod tests {
    use super::IdentifierKind::*;
    use super::*;

    fn read(data: &str) -> Vec<(IdentifierKind, String)> {
        identifiers(&crate::json::object(data).unwrap()).into_iter().map(|found| (found.kind, found.value)).collect()
    }

    #[test]
    fn a_label_or_a_form_gives_the_kind() {
        for (text, kind, value) in [
            ("0-306-40615-2 (pbk.)", Isbn, "9780306406157"),
            ("0306406152 pbk", Isbn, "9780306406157"),
            ("ISBN-13: 978 0 306 40615 7", Isbn, "9780306406157"),
            ("0306406153", Other, "0306406153"),
            ("1234-5679", Issn, "1234-5679"),
            ("urn:ISSN:12345679", Issn, "1234-5679"),
            ("12345679", Other, "12345679"),
            ("(OCoLC)ocm00990011", Oclc, "990011"),
            ("https://doi.org/10.1000/ABC", Doi, "10.1000/abc"),
        ] {
            assert_eq!(read(&format!(r#"{{"identifiers":"{text}"}}"#)), [(kind, value.to_owned())], "{text}");
        }
    }

    #[test]
    fn a_number_of_a_known_kind_comes_once() {
        let data = r#"{"reference":"MS 1","call_numbers":["C 13.44:2"],"standard_numbers":["lccn:2001000006"],
            "isbn":9780306406157,"identifiers":["2001000006","C 13.44:2","0306406152"]}"#;
        let expected = [(Reference, "MS 1"), (CallNumber, "C 13.44:2"), (Lccn, "2001000006"), (Isbn, "9780306406157")];
        assert_eq!(read(data), expected.map(|(kind, value)| (kind, value.to_owned())));
    }
}
