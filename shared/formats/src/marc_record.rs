//! A MARC record in memory, and the selectors that name places in it. The MARC readers and the user's rules share these.

use std::borrow::Cow;

use fonds_model::native::Fault;
use serde::Deserialize;

use crate::Item;

/// The three characters that name a MARC field, such as `245`.
pub type Tag = [u8; 3];

pub const LEADER: Tag = *b"LDR";
pub const LEADER_BYTES: usize = 24;
/// The code under which the leader or a control field holds its one value.
const WHOLE: u8 = 0;

/// A MARC record, whichever form it was read from. The leader is held as a field.
pub struct Record<'a> {
    pub fields: Vec<Field<'a>>,
    /// Whether the JSON around the record says that it is deleted or not public.
    pub is_withdrawn: bool,
}

/// A MARC data field, or a control field or leader held as a single subfield.
#[derive(Clone)]
pub struct Field<'a> {
    pub tag: Tag,
    pub indicators: [u8; 2],
    pub subfields: Vec<(u8, Cow<'a, str>)>,
}

impl<'a> Record<'a> {
    pub fn new(fields: Vec<Field<'a>>) -> Self {
        Self { fields, is_withdrawn: false }
    }

    /// A reject that shows only the control number, for a record whose other fields may be private.
    pub fn rejected(&self, line: u64, fault: Fault) -> Item {
        Item::excerpt(line, fault, format!("001 {}", self.control(b"001")).as_bytes())
    }

    pub fn tagged(&self, tag: &Tag) -> impl Iterator<Item = &Field<'a>> {
        self.fields.iter().filter(move |field| field.tag == *tag)
    }

    /// The values of these subfields in every field with this tag.
    pub fn values(&self, tag: &Tag, codes: &[u8]) -> impl Iterator<Item = &str> {
        self.tagged(tag).flat_map(move |field| field.values(codes))
    }

    pub fn control(&self, tag: &Tag) -> &str {
        self.tagged(tag).find_map(|field| field.values(&[WHOLE]).next()).unwrap_or_default()
    }

    /// FOLIO marks its own 999 with two indicators that MARC does not use.
    pub fn folio_fields(&self) -> impl Iterator<Item = &Field<'a>> {
        self.tagged(b"999").filter(|field| &field.indicators == b"ff")
    }

    /// Whether the record says that this field is private: a note by its first indicator, or FOLIO's link by its flag.
    pub fn marks_private(&self, field: &Field) -> bool {
        match field.linked_tag() {
            b"361" | b"541" | b"542" | b"561" | b"583" => field.indicators[0] == b'0',
            b"856" => field.is_set(b"t") && self.folio_fields().next().is_some(),
            _ => false,
        }
    }

    pub fn leader(&self, position: usize) -> u8 {
        self.control(&LEADER).as_bytes().get(position).map_or(b' ', u8::to_ascii_lowercase)
    }
}

impl<'a> Field<'a> {
    pub fn control(tag: Tag, value: Cow<'a, str>) -> Self {
        Self { tag, indicators: *b"  ", subfields: vec![(WHOLE, value)] }
    }

    pub fn values(&self, codes: &[u8]) -> impl Iterator<Item = &str> {
        self.subfields.iter().filter(move |(code, _)| codes.contains(code)).map(|(_, value)| value.as_ref())
    }

    /// Its tag or, for an 880, the tag of the field that it gives in another script.
    pub fn linked_tag(&self) -> &Tag {
        let linked = || self.values(b"6").next()?.as_bytes().first_chunk();
        if &self.tag == b"880" { linked().unwrap_or(&self.tag) } else { &self.tag }
    }

    /// Whether this subfield is a note for staff, as MARC defines it or as local fields use it.
    fn is_staff_note(&self, code: u8) -> bool {
        let tag = self.linked_tag();
        code == b'x'
            && matches!(
                tag,
                b"046" | b"361" | b"363" | b"526" | b"583" | [b'8', b'5'..=b'7', _] | [b'5', b'9', _] | [b'9', ..]
            )
    }

    /// Whether a flag is set. A value that is not known to mean "no" counts as set.
    pub fn is_set(&self, code: &[u8; 1]) -> bool {
        self.values(code).any(|value| !["", "0", "n", "no", "false"].contains(&value.trim().to_lowercase().as_str()))
    }
}

/// A place in a record: `leader`, `008`, `856$u`, `245$abc`, `773$*` (any subfield) or `856/ind2`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Selector {
    tag: Tag,
    part: Part,
}

#[derive(Clone, Debug)]
enum Part {
    Subfields(Vec<u8>),
    AnySubfield,
    Indicator(usize),
}

impl TryFrom<String> for Selector {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        const EXAMPLES: &str = "856$u, 245$abc, 773$*, 856/ind2, 008 or leader";
        let (tag, part) = match *text.replace(' ', "").as_bytes() {
            _ if text == "leader" => (LEADER, Part::Subfields(vec![WHOLE])),
            [b'0', b'0', c] => ([b'0', b'0', c], Part::Subfields(vec![WHOLE])),
            [a, b, c, b'$', b'*'] => ([a, b, c], Part::AnySubfield),
            [a, b, c, b'$', code] => ([a, b, c], Part::Subfields(vec![code])),
            [a, b, c, b'$', ref codes @ ..] if !codes.is_empty() && codes.iter().all(u8::is_ascii_alphanumeric) => {
                ([a, b, c], Part::Subfields(codes.to_vec()))
            }
            [a, b, c, b'/', b'i', b'n', b'd', n @ (b'1' | b'2')] => ([a, b, c], Part::Indicator(usize::from(n - b'1'))),
            _ => return Err(format!("{text:?} is not a place in a MARC record; write it like {EXAMPLES}")),
        };
        Ok(Self { tag, part })
    }
}

impl Selector {
    pub fn values<'a>(&self, field: &'a Field) -> Vec<&'a str> {
        match self.part {
            _ if field.tag != self.tag => Vec::new(),
            Part::Subfields(ref codes) => {
                field.subfields.iter().filter(|(c, _)| codes.contains(c)).map(|(_, v)| &**v).collect()
            }
            Part::AnySubfield => field.subfields.iter().map(|(_, value)| &**value).collect(),
            Part::Indicator(n) => str::from_utf8(&field.indicators[n..=n]).into_iter().collect(),
        }
    }

    /// The values as text to publish. Several subfields of one field are one text, and `$*` gives those with letters.
    pub fn texts(&self, field: &Field) -> Vec<String> {
        match &self.part {
            _ if field.tag != self.tag => Vec::new(),
            Part::AnySubfield => {
                let lettered = field.subfields.iter().filter(|(code, _)| code.is_ascii_alphabetic());
                let public = lettered.filter(|(code, _)| !field.is_staff_note(*code));
                vec![public.map(|(_, value)| &**value).collect::<Vec<_>>().join(" ")]
            }
            Part::Subfields(codes) if codes.len() > 1 => vec![self.values(field).join(" ")],
            _ => self.values(field).into_iter().map(Into::into).collect(),
        }
    }
}
