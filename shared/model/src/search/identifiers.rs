//! The form in which a work's identifiers are indexed, and in which a query is compared with them.

use crate::keys;

/// The schemes in which a typed number is tried.
const SCHEMES: [&str; 5] = ["isbn", "issn", "oclc", "lccn", "doi"];
const KEY_BYTES: usize = 200;

/// Writes a code as its runs of letters and of digits, so that `MS.0412` is `MS 412`, and `1/2` is not `12`.
pub(super) fn key(code: &str) -> String {
    let (lowercase, mut runs) = (code.to_lowercase(), Vec::new());
    let mut rest = lowercase.as_str();
    while let Some(start) = rest.find(char::is_alphanumeric) {
        let is_number = rest.as_bytes()[start].is_ascii_digit();
        let after = rest[start..].trim_start_matches(|c: char| c.is_alphanumeric() && c.is_ascii_digit() == is_number);
        let run = &rest[start..rest.len() - after.len()];
        runs.push(Some(run.trim_start_matches('0')).filter(|run| !run.is_empty()).unwrap_or("0"));
        rest = after;
    }
    let key = runs.join(" ");
    key[..key.floor_char_boundary(KEY_BYTES)].to_owned()
}

/// The key of a standard number, which is in its normal form already, and whose punctuation means nothing.
pub(super) fn number_key(number: &str) -> String {
    key(&number.replace('-', ""))
}

/// The keys of the identifiers that some text could be. It may start with a label such as "ISBN".
pub fn typed_identifiers(typed: &str) -> Vec<String> {
    let typed = typed.trim().trim_matches(['"', '“', '”']).replace(['‐', '‑', '–'], "-");
    let lowercase = typed.to_lowercase();
    let labelled = SCHEMES.iter().find_map(|scheme| lowercase.strip_prefix(scheme));
    let sized =
        |rest: &'_ str| ["-10", "-13"].iter().find_map(|size| rest.strip_prefix(size)).unwrap_or(rest).to_owned();
    let number = labelled.map_or(typed.clone(), sized);
    let number = number.trim_start_matches([':', ' ', '#']);
    let normal = SCHEMES.iter().filter_map(|scheme| keys::standard_number(&format!("{scheme}:{number}")));
    let mut keys: Vec<String> = normal.map(|(_, number)| number_key(&number)).chain([key(&typed)]).collect();
    keys.retain(|key| !key.is_empty());
    keys.sort_unstable();
    keys.dedup();
    keys
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_and_numbers_are_found_however_they_are_typed() {
        assert_eq!(
            [key("MS.0412"), key("ms 412"), key("ORR/1/2"), key("A.00")],
            ["ms 412", "ms 412", "orr 1 2", "a 0"]
        );
        for typed in ["0-306-40615-2", "ISBN-13: 978 0 306 40615 7", "isbn 9780306406157"] {
            assert!(typed_identifiers(typed).contains(&number_key("9780306406157")), "{typed}");
        }
    }
}
