//! The shared keys that a reader makes from several fields of a record, and what they say in words.
//!
//! A key is `match:`, then what kind of evidence it holds, then a hash of that evidence:
//! `match:isbn:9780140449136:5f0c…` or `match:title:publisher:212p:5f0c…`. Keys are stored, so records that were
//! loaded before a change to their form would not match those loaded after it.

use std::fmt;

use xxhash_rust::xxh3::xxh3_64;

use crate::keys;

/// How each of these keys starts.
pub const SCHEME: &str = "match:";

/// What two records have in common if they share a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evidence<'a> {
    /// An OCLC number that may be a former one, and the short title.
    Oclc(&'a str),
    /// An ISBN, and the short title, year and carrier.
    Isbn(&'a str),
    /// An LCCN, and the short title, year and carrier.
    Lccn(&'a str),
    /// The description, with no standard number.
    Description(TitleMatch, ImprintMatch, Extent),
}

/// How much of the title a key from the description holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TitleMatch {
    Whole,
    /// The start of the title, and the author.
    Start,
}

/// Which part of the imprint a key from the description holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImprintMatch {
    Publisher,
    Place,
}

/// The size of a publication.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Pages(u32),
    Volumes(u32),
    /// Several volumes, whose number is not given.
    OpenSet,
}

impl<'a> Evidence<'a> {
    /// Makes the key. `details` are the other values that must be equal, which the key holds only as a hash.
    pub fn key(self, details: &[&str]) -> String {
        format!("{SCHEME}{self}:{:016x}", xxh3_64(details.join("\0").as_bytes()))
    }

    fn of_key(name: &'a str) -> Option<Self> {
        let (evidence, hash) = name.strip_prefix(SCHEME)?.rsplit_once(':')?;
        if hash.len() != 16 || !hash.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return None;
        }
        let (title, rest) = match evidence.split_once(':')? {
            ("oclc", number) => return Some(Self::Oclc(number)),
            ("isbn", number) => return Some(Self::Isbn(number)),
            ("lccn", number) => return Some(Self::Lccn(number)),
            ("title", rest) => (TitleMatch::Whole, rest),
            ("start", rest) => (TitleMatch::Start, rest),
            _ => return None,
        };
        let (imprint, extent) = match rest.split_once(':')? {
            ("publisher", extent) => (ImprintMatch::Publisher, extent),
            ("place", extent) => (ImprintMatch::Place, extent),
            _ => return None,
        };
        let extent = match extent.strip_suffix('p') {
            _ if extent == "set" => Extent::OpenSet,
            Some(pages) => Extent::Pages(pages.parse().ok()?),
            None => Extent::Volumes(extent.strip_suffix('v')?.parse().ok()?),
        };
        Some(Self::Description(title, imprint, extent))
    }

    fn in_words(self) -> String {
        match self {
            Self::Oclc(number) => format!("same short title, and OCLC number {number} now or formerly"),
            Self::Isbn(number) => format!("same ISBN {number}, short title, year and carrier"),
            Self::Lccn(number) => format!("same LCCN {number}, short title, year and carrier"),
            Self::Description(title, imprint, extent) => {
                let title = if title == TitleMatch::Whole { "title" } else { "author, start of title" };
                let imprint = imprint.name();
                match extent {
                    Extent::Pages(pages) => format!("same {title}, year, {imprint} and {pages} pages"),
                    Extent::Volumes(1) => format!("same {title}, year and {imprint}, in one volume"),
                    Extent::Volumes(volumes) => format!("same {title}, year, {imprint} and {volumes} volumes"),
                    Extent::OpenSet => format!("same {title}, year and {imprint}, in several volumes"),
                }
            }
        }
    }
}

impl ImprintMatch {
    fn name(self) -> &'static str {
        match self {
            Self::Publisher => "publisher",
            Self::Place => "place",
        }
    }
}

/// Writes the readable part of a key.
impl fmt::Display for Evidence<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Oclc(number) => write!(f, "oclc:{number}"),
            Self::Isbn(number) => write!(f, "isbn:{number}"),
            Self::Lccn(number) => write!(f, "lccn:{number}"),
            Self::Description(title, imprint, extent) => {
                let title = if title == TitleMatch::Whole { "title" } else { "start" };
                write!(f, "{title}:{}:{extent}", imprint.name())
            }
        }
    }
}

impl fmt::Display for Extent {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Pages(pages) => write!(f, "{pages}p"),
            Self::Volumes(volumes) => write!(f, "{volumes}v"),
            Self::OpenSet => f.write_str("set"),
        }
    }
}

/// The part of a key that a person can read. Any other name is returned whole.
pub fn without_hash(name: &str) -> &str {
    name.strip_prefix(SCHEME).and_then(|key| key.rsplit_once(':')).map_or(name, |(evidence, _)| evidence)
}

/// Says what the records that share a key have in common, such as "same title, year, publisher and 212 pages".
/// Returns `None` for a record's id, and for a key in a scheme of the user's own.
pub fn describe(name: &str) -> Option<String> {
    match keys::standard_number(name) {
        Some((label, number)) => Some(format!("same {label} {number}")),
        None => Evidence::of_key(name).map(Evidence::in_words),
    }
}

#[cfg(test)]
mod tests {
    use super::Evidence::{Description, Isbn, Lccn, Oclc};
    use super::Extent::{OpenSet, Pages, Volumes};
    use super::ImprintMatch::{Place, Publisher};
    use super::TitleMatch::{Start, Whole};
    use super::describe;

    #[test]
    fn every_kind_of_key_is_put_in_words() {
        for (evidence, words) in [
            (Oclc("7"), "same short title, and OCLC number 7 now or formerly"),
            (Isbn("9780140449136"), "same ISBN 9780140449136, short title, year and carrier"),
            (Lccn("75425165"), "same LCCN 75425165, short title, year and carrier"),
            (Description(Whole, Publisher, Pages(212)), "same title, year, publisher and 212 pages"),
            (Description(Start, Place, Volumes(3)), "same author, start of title, year, place and 3 volumes"),
            (Description(Whole, Place, Volumes(1)), "same title, year and place, in one volume"),
            (Description(Whole, Publisher, OpenSet), "same title, year and publisher, in several volumes"),
        ] {
            assert_eq!(describe(&evidence.key(&["tides"])).unwrap(), words);
        }
        assert_eq!(describe("oclc:ocm0123").unwrap(), "same OCLC number 123");
        assert_eq!(describe("doi:10.1000/a:b").unwrap(), "same DOI 10.1000/a:b");
    }

    #[test]
    fn other_names_have_no_words() {
        for name in ["marc/1", "shelf:A1", "isbn:1", "match:", "match:isbn:1:2", "match:title:place:p:0123456789abcdef"]
        {
            assert_eq!(describe(name), None, "{name}");
        }
    }

    #[test]
    fn a_key_is_short_and_keeps_its_details_apart() {
        assert_eq!(Oclc("7").key(&[&"long".repeat(1000)]).len(), "match:oclc:7:".len() + 16);
        assert_ne!(Oclc("7").key(&["ab", "c"]), Oclc("7").key(&["a", "bc"]));
    }
}
