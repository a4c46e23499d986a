//! MARC 21. All three of its forms are read into one `Record`, so they give the same output.

mod convert;
pub mod iso2709;
pub mod json;
mod linking;
mod marc8;
pub mod marcxml;
mod suppression;

use std::borrow::Cow;

use fonds_rules::native::Fault;
use serde::Deserialize;

use crate::Item;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Where a record's local id is, if not in 001.
    id: Option<Selector>,
    default_links: bool,
    /// Whether FOLIO's and Koha's own flags count.
    default_suppress: bool,
    suppress: Vec<suppression::Rule>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { id: None, default_links: true, default_suppress: true, suppress: Vec::new() }
    }
}

type Tag = [u8; 3];

const LEADER: Tag = *b"LDR";
const LEADER_BYTES: usize = 24;
/// The code under which the leader or a control field holds its one value.
const WHOLE: u8 = 0;

pub struct Record<'a> {
    pub fields: Vec<Field<'a>>,
    /// What it came wrapped in says that it is deleted or not public.
    is_withdrawn: bool,
}

pub struct Field<'a> {
    pub tag: Tag,
    indicators: [u8; 2],
    subfields: Vec<(u8, Cow<'a, str>)>,
}

impl<'a> Record<'a> {
    fn new(fields: Vec<Field<'a>>) -> Self {
        Self { fields, is_withdrawn: false }
    }

    /// A reject that shows only the control number, for a record whose other fields may be private.
    fn rejected(&self, line: u64, fault: Fault) -> Item {
        Item::excerpt(line, fault, format!("001 {}", self.control(b"001")).as_bytes())
    }

    fn tagged(&self, tag: &Tag) -> impl Iterator<Item = &Field<'a>> {
        self.fields.iter().filter(move |field| field.tag == *tag)
    }

    fn control(&self, tag: &Tag) -> &str {
        self.tagged(tag).find_map(|field| field.values(&[WHOLE]).next()).unwrap_or_default()
    }

    fn leader(&self, position: usize) -> u8 {
        self.control(&LEADER).as_bytes().get(position).map_or(b' ', u8::to_ascii_lowercase)
    }
}

impl<'a> Field<'a> {
    fn control(tag: Tag, value: Cow<'a, str>) -> Self {
        Self { tag, indicators: *b"  ", subfields: vec![(WHOLE, value)] }
    }

    fn values(&self, codes: &[u8]) -> impl Iterator<Item = &str> {
        self.subfields.iter().filter(move |(code, _)| codes.contains(code)).map(|(_, value)| value.as_ref())
    }
}

/// A place in a record: `leader`, `008`, `856$u` or `856/ind2`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Selector {
    tag: Tag,
    part: Part,
}

#[derive(Clone, Copy, Debug)]
enum Part {
    Subfield(u8),
    Indicator(usize),
}

impl TryFrom<String> for Selector {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (tag, part) = match *text.replace(' ', "").as_bytes() {
            _ if text == "leader" => (LEADER, Part::Subfield(WHOLE)),
            [b'0', b'0', c] => ([b'0', b'0', c], Part::Subfield(WHOLE)),
            [a, b, c, b'$', code] => ([a, b, c], Part::Subfield(code)),
            [a, b, c, b'/', b'i', b'n', b'd', n @ (b'1' | b'2')] => ([a, b, c], Part::Indicator(usize::from(n - b'1'))),
            _ => {
                return Err(format!(
                    "{text:?} is not a place in a MARC record; write it like 856$u, 856/ind2, 008 or leader"
                ));
            }
        };
        Ok(Self { tag, part })
    }
}

impl Selector {
    pub fn values<'a>(&self, field: &'a Field) -> Vec<&'a str> {
        match self.part {
            _ if field.tag != self.tag => Vec::new(),
            Part::Subfield(code) => field.subfields.iter().filter(|(c, _)| *c == code).map(|(_, v)| &**v).collect(),
            Part::Indicator(n) => str::from_utf8(&field.indicators[n..=n]).into_iter().collect(),
        }
    }
}
