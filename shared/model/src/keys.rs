//! Validates and normalises shared keys: ISBNs, ISSNs, OCLC numbers, LCCNs and DOIs.

use std::borrow::Cow;

/// The error for a key that is not valid in its scheme. It holds the key as written, and the scheme's label.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a valid {1}, so it names nothing")]
pub struct InvalidKey(pub String, pub &'static str);

type Normaliser = fn(&str) -> Option<String>;

const SCHEMES: [(&str, &str, Normaliser); 5] = [
    ("isbn", "ISBN", isbn),
    ("issn", "ISSN", issn),
    ("oclc", "OCLC number", oclc),
    ("lccn", "LCCN", lccn),
    ("doi", "DOI", doi),
];

/// The form in which a name is compared. Names outside the known schemes stay as written.
pub fn normalise(name: &str) -> Result<Cow<'_, str>, InvalidKey> {
    let Some((prefix, value)) = name.split_once(':') else { return Ok(name.into()) };
    let Some((scheme, label, normaliser)) = scheme(prefix) else { return Ok(name.into()) };
    let value = normaliser(value.trim()).ok_or_else(|| InvalidKey(name.to_owned(), label))?;
    Ok(format!("{scheme}:{value}").into())
}

/// Whether a name is in one of the schemes that are validated.
pub fn is_standard(name: &str) -> bool {
    !matches!(normalise(name), Ok(Cow::Borrowed(_)))
}

/// The scheme's label and the normal form of the number, if a name is a valid key in one of the known schemes.
pub fn standard_number(name: &str) -> Option<(&'static str, String)> {
    let (prefix, value) = name.split_once(':')?;
    let (_, label, normaliser) = scheme(prefix)?;
    Some((label, normaliser(value.trim())?))
}

fn scheme(prefix: &str) -> Option<(&'static str, &'static str, Normaliser)> {
    SCHEMES.into_iter().find(|(scheme, ..)| scheme.eq_ignore_ascii_case(prefix.trim()))
}

/// The digits of a standard number, a final X as 10, without separators or a trailing "(pbk.)".
fn check_digits(value: &str) -> Option<Vec<u32>> {
    let number = value.split('(').next()?.trim_end_matches([' ', ':', ';', '.']);
    let digits = number.chars().filter(|c| !matches!(c, '-' | '\u{2010}'..='\u{2015}') && !c.is_whitespace());
    let digits: Vec<u32> =
        digits.map(|c| if matches!(c, 'x' | 'X') { Some(10) } else { c.to_digit(10) }).collect::<Option<_>>()?;
    let (_, body) = digits.split_last()?;
    // All zeros passes every checksum, and is only ever a placeholder.
    (!body.contains(&10) && body.iter().any(|&d| d != 0)).then_some(digits)
}

fn passes_mod_11(digits: &[u32]) -> bool {
    digits.iter().rev().zip(1..).map(|(digit, weight)| digit * weight).sum::<u32>() % 11 == 0
}

fn spell(digits: &[u32]) -> String {
    digits.iter().map(|&d| char::from_digit(d, 10).unwrap_or('X')).collect()
}

fn isbn(value: &str) -> Option<String> {
    let completed = |body: &[u32]| {
        let sum: u32 = body.iter().zip([1, 3].iter().cycle()).map(|(digit, weight)| digit * weight).sum();
        [body, &[(10 - sum % 10) % 10]].concat()
    };
    let digits = check_digits(value)?;
    match digits[..] {
        [9, 7, 8 | 9, ..] if digits.len() == 13 => (completed(&digits[..12]) == digits).then(|| spell(&digits)),
        _ if digits.len() == 10 && passes_mod_11(&digits) => {
            Some(spell(&completed(&[&[9, 7, 8], &digits[..9]].concat())))
        }
        _ => None,
    }
}

fn issn(value: &str) -> Option<String> {
    let digits = check_digits(value).filter(|digits| digits.len() == 8 && passes_mod_11(digits))?;
    Some(format!("{}-{}", spell(&digits[..4]), spell(&digits[4..])))
}

fn all_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit())
}

fn without_prefix<'a>(text: &'a str, prefixes: &[&str]) -> &'a str {
    prefixes.iter().find_map(|prefix| text.strip_prefix(prefix)).unwrap_or(text).trim_start()
}

fn oclc(value: &str) -> Option<String> {
    let value = value.to_ascii_lowercase();
    let number =
        without_prefix(without_prefix(&value, &["(ocolc)"]), &["ocl7", "ocm", "ocn", "on"]).trim_start_matches('0');
    all_digits(number).then(|| number.to_owned())
}

/// Normalises by the Library of Congress's rule: no blanks, nothing from a slash on, and a serial of six digits.
fn lccn(value: &str) -> Option<String> {
    let mut number = value.split('/').next()?.replace(' ', "").to_ascii_lowercase();
    if let Some((year, serial)) = number.split_once('-') {
        if !all_digits(serial) || serial.len() > 6 {
            return None;
        }
        number = format!("{year}{serial:0>6}");
    }
    let digits = number.trim_start_matches(|c: char| c.is_ascii_lowercase());
    let shape = (number.len() - digits.len(), digits.len());
    let valid = all_digits(digits) && matches!(shape, (0..=3, 8) | (0..=2, 10)) && digits.bytes().any(|b| b != b'0');
    valid.then_some(number)
}

fn doi(value: &str) -> Option<String> {
    let value = value.to_ascii_lowercase();
    let name = without_prefix(without_prefix(&value, &["https://", "http://"]), &["doi.org/", "dx.doi.org/"]);
    let (registrant, suffix) = name.strip_prefix("10.")?.split_once('/')?;
    (registrant.split('.').all(all_digits) && !suffix.is_empty()).then(|| name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::normalise;

    #[test]
    fn spellings_of_one_key_agree() {
        for (written, normal) in [
            ("isbn:0-14-044913-2", "isbn:9780140449136"),
            ("ISBN: 978 0140449136 (pbk.)", "isbn:9780140449136"),
            ("isbn:080442957x", "isbn:9780804429573"),
            ("issn:2434561x", "issn:2434-561X"),
            ("oclc:ocm00012345", "oclc:12345"),
            ("oclc:(OCoLC)on1000000001", "oclc:1000000001"),
            ("lccn:n 78-89035", "lccn:n78089035"),
            ("lccn:75-425165//r75", "lccn:75425165"),
            ("doi:https://doi.org/10.1000/ABC", "doi:10.1000/abc"),
            ("shelf: A1", "shelf: A1"),
        ] {
            assert_eq!(normalise(written).unwrap(), normal);
        }
    }

    #[test]
    fn invalid_keys_name_nothing() {
        for key in [
            "isbn:9780140449137",
            "isbn:0000000000",
            "isbn:",
            "issn:1234-5678",
            "oclc:*",
            "oclc:0",
            "lccn:12",
            "doi:11.1/x",
            "doi:10.1/",
        ] {
            assert!(normalise(key).is_err(), "{key}");
        }
    }
}
