//! The site's addresses. Ids go in the query, since a path cannot hold one like `..`.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

pub const CHILDREN_A_PAGE: usize = 50;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b':').remove(b'-').remove(b'.').remove(b'_');

/// An address with a query, from which empty values are left out.
pub fn to(path: &str, query: &[(&str, &str)]) -> String {
    let given = query.iter().filter(|(_, value)| !value.is_empty());
    let pairs: Vec<String> =
        given.map(|(name, value)| format!("{name}={}", utf8_percent_encode(value, ESCAPED))).collect();
    if pairs.is_empty() { path.to_owned() } else { format!("{path}?{}", pairs.join("&")) }
}

pub fn work(id: &str) -> String {
    to("/work", &[("id", id)])
}

pub fn contents(id: &str, page: usize) -> String {
    to("/work", &[("id", id), ("page", &page.to_string())]) + "#contents"
}

pub fn merging(id: &str) -> String {
    to("/merging", &[("id", id)])
}

pub fn trail(id: &str) -> String {
    to("/trail", &[("id", id)])
}

/// Whether a value is a plain HTTP or HTTPS address. Only such values of a record become links.
pub fn is_web_address(text: &str) -> bool {
    (text.starts_with("https://") || text.starts_with("http://"))
        && !text.contains(char::is_whitespace)
        && crate::terminal::plain(text) == text
}
