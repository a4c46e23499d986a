//! A work's web addresses, and what each leads to.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};
use strum::{EnumString, IntoStaticStr};

use super::key;
use super::texts::{as_object, items_of, texts, texts_of};
use crate::json::Object;

/// What a link leads to. Where a label suggests several, the first counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum LinkRole {
    /// The thing itself, or a part of it.
    Copy,
    /// A table of contents.
    Contents,
    FindingAid,
    /// A small picture of it, or of its cover.
    Thumbnail,
    /// Anything else, such as a review or a publisher's description.
    Related,
}

/// One web address of a work.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Link {
    pub url: String,
    pub label: Option<String>,
    pub role: LinkRole,
}

impl LinkRole {
    /// The role that a link's label or address shows, if either does.
    pub fn told_by(label: &str, url: &str) -> Option<Self> {
        Self::of_label(label).or_else(|| {
            // The Library of Congress keeps its tables of contents and publishers' notes here.
            let (_, path) = url.contains("/catdir/").then(|| url.split_once("loc.gov/catdir/"))??;
            Some(if path.starts_with("toc") { Self::Contents } else { Self::Related })
        })
    }

    fn of_label(label: &str) -> Option<Self> {
        let label = label.to_lowercase();
        // Within a longer label, these could be words of a title.
        match label.trim_matches(|c: char| !c.is_alphanumeric()) {
            "contents" => return Some(Self::Contents),
            "cover" => return Some(Self::Thumbnail),
            "abstract" | "summary" | "description" | "review" | "reviews" | "excerpt" => return Some(Self::Related),
            _ => {}
        }
        let words = label.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 1);
        let mut previous = "";
        words.filter_map(|word| Self::of_words(std::mem::replace(&mut previous, word), word)).min()
    }

    fn of_words(previous: &str, word: &str) -> Option<Self> {
        Some(match (previous, word) {
            ("full", "text") | (_, "fulltext" | "volltext") => Self::Copy,
            ("of", "contents" | "content") | ("des", "matières") | (_, "toc" | "inhaltsverzeichnis" | "sommaire") => {
                Self::Contents
            }
            ("finding", "aid" | "aids") | ("collection", "guide") | ("container", "list") => Self::FindingAid,
            ("cover", "image" | "art") | ("book", "cover" | "jacket") | (_, "thumbnail" | "thumb") => Self::Thumbnail,
            ("publisher", "description") | ("publisher" | "biographical", "information") => Self::Related,
            ("sample", "text" | "chapter") | ("book", "review") => Self::Related,
            (_, "bookplate" | "inhaltstext" | "klappentext" | "rezension") => Self::Related,
            _ => return None,
        })
    }
}

/// Whether a work links to a copy of itself.
pub fn is_online(data: &Object) -> bool {
    links_in(data, "urls", LinkRole::Copy).iter().any(|link| link.role == LinkRole::Copy)
}

/// A work's distinct links. Each is an http, https or ftp address.
pub fn links(data: &Object) -> Vec<Link> {
    let keys = [
        ("urls", LinkRole::Copy),
        ("finding_aid_urls", LinkRole::FindingAid),
        ("related_urls", LinkRole::Related),
        ("thumbnail_urls", LinkRole::Thumbnail),
    ];
    let mut seen = HashSet::default();
    let all = keys.into_iter().flat_map(|(key, role)| links_in(data, key, role));
    all.filter(|link| seen.insert(link.url.clone())).collect()
}

/// Whether an address is one that the public can follow, unlike a file's path.
pub fn is_web_address(text: &str) -> bool {
    let scheme = text.split_once(':').filter(|(_, rest)| rest.starts_with("//")).map_or("", |(scheme, _)| scheme);
    ["http", "https", "ftp"].iter().any(|known| known.eq_ignore_ascii_case(scheme))
}

fn links_in(data: &Object, key: &'static str, usual: LinkRole) -> Vec<Link> {
    let link = |url: &str, label: Option<String>, role: Option<LinkRole>| {
        let told = || LinkRole::told_by(label.as_deref().unwrap_or_default(), url).filter(|_| usual == LinkRole::Copy);
        Link { url: url.to_owned(), role: role.or_else(told).unwrap_or(usual), label }
    };
    let described = |object: Object| {
        let first = |key| texts_of(&object, key).into_iter().next();
        let role = first("role").map(|role| role.parse().unwrap_or(LinkRole::Related));
        Some(link(&first("url").or_else(|| first("label"))?, first("label").map(Cow::into_owned), role))
    };
    let details = key::companion(key).map(|key| items_of(data, key)).unwrap_or_default();
    // The list is reversed so that, of two members that describe one address, the first in rank wins.
    let details: HashMap<String, Link> = details
        .into_iter()
        .rev()
        .filter_map(as_object)
        .filter_map(described)
        .map(|link| (link.url.clone(), link))
        .collect();
    let read = |item| match as_object(item) {
        Some(object) => described(object),
        None => texts(item).first().map(|url| details.get(&**url).cloned().unwrap_or_else(|| link(url, None, None))),
    };
    items_of(data, key).into_iter().filter_map(read).filter(|link| is_web_address(&link.url)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json;

    #[test]
    fn only_a_copy_is_online() {
        for (data, expected) in [
            (r#"{"urls":"https://a.example/1"}"#, true),
            (r#"{"urls":[{"url":"https://a.example/1","label":"Full text, with table of contents"}]}"#, true),
            (r#"{"urls":[{"url":"https://a.example/1","label":"Table of contents only"}]}"#, false),
            (r#"{"urls":["http://www.loc.gov/catdir/toc/1.html","javascript:go()"]}"#, false),
            (
                r#"{"urls":["https://a.example/1"],"url_details":[{"url":"https://a.example/1","role":"contents"}]}"#,
                false,
            ),
            (r#"{"related_urls":["https://a.example/1"],"finding_aid_urls":["https://a.example/2"]}"#, false),
        ] {
            assert_eq!(is_online(&json::object(data).unwrap()), expected, "{data}");
        }
    }

    #[test]
    fn a_link_comes_once_with_its_label() {
        let data = r#"{"urls":["https://a.example/1"],"related_urls":["https://a.example/1","https://a.example/2"],
            "url_details":[{"url":"https://a.example/1","role":"copy","label":"Scan"}]}"#;
        let found: Vec<_> =
            links(&json::object(data).unwrap()).into_iter().map(|link| (link.label, link.role)).collect();
        assert_eq!(found, [(Some("Scan".to_owned()), LinkRole::Copy), (None, LinkRole::Related)]);
    }
}
