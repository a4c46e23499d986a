//! Turns the HTML that repositories put in their text fields into plain text.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::draft::tidy;

/// Only known tags are dropped, since plain text has angle brackets too: `x<y`, `<1990-1995>`, `<ann@example.org>`.
const BREAKING_TAGS: &str = "address|article|blockquote|body|br|caption|center|dd|div|dl|dt|figcaption|figure|h[1-6]|hr|\
                             html|li|ol|p|pre|section|table|tbody|td|tfoot|th|thead|tr|ul|jats:(?:p|sec|title)";
const INLINE_TAGS: &str = "a|abbr|b|big|bold|cite|code|del|em|font|i|img|inf|ins|italic|mark|q|s|scp|small|span|\
                           strike|strong|sub|sup|tt|u|(?:jats|mml|o|st1):[a-z-]+";

/// Drops tags, comments and scripts, and expands character references once. The result is tidy if `text` was.
pub fn plain(text: String) -> String {
    static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
        let end = r#"(?:\s+[a-z0-9:-]+\s*=\s*(?:"[^"]*"|'[^']*'|[^\s"'<>]+))*\s*/?>"#;
        let unseen = r"<!--.*?-->|<script[ >].*?</script>|<style[ >].*?</style>";
        let forms = format!(
            r"(?<reference>&#?[a-z0-9]+;)|(?<gap>{unseen}|</?(?:{BREAKING_TAGS}){end})|</?(?:{INLINE_TAGS}){end}"
        );
        Regex::new(&format!("(?is){forms}")).expect("valid")
    });
    if memchr::memchr2(b'<', b'&', text.as_bytes()).is_none() {
        return text;
    }
    tidy(&MARKUP.replace_all(&text, |found: &Captures| match found.name("reference").map(|name| name.as_str()) {
        Some("&nbsp;") => " ".to_owned(),
        Some(reference) => quick_xml::escape::unescape(reference).map_or_else(|_| reference.to_owned(), Into::into),
        None if found.name("gap").is_some() => " ".to_owned(),
        None => String::new(),
    }))
}
