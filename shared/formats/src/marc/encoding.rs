//! The encoding of binary MARC: what a leader or the configuration states, and decoding by it.

use std::borrow::Cow;

use encoding_rs::UTF_8;
use serde::Deserialize;

use super::marc8;

/// The value of `encoding` under `[marc]`, or what a leader states.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub enum Encoding {
    Marc8,
    Standard(&'static encoding_rs::Encoding),
}

impl TryFrom<String> for Encoding {
    type Error = String;

    fn try_from(label: String) -> Result<Self, String> {
        if label.replace('-', "").eq_ignore_ascii_case("marc8") {
            return Ok(Self::Marc8);
        }
        // A record's directory and marks are ASCII in any encoding that MARC can be written in.
        let known = encoding_rs::Encoding::for_label(label.as_bytes()).filter(|known| known.is_ascii_compatible());
        let mistake =
            || format!("{label:?} is not a known encoding of MARC; write \"marc-8\", or one like \"windows-1252\"");
        known.map(Self::Standard).ok_or_else(mistake)
    }
}

impl Encoding {
    /// The encoding of a whole record. The `configured` one stands in for the leader's. Exports often state MARC-8 and
    /// hold UTF-8, and other encodings' accents are not valid as UTF-8, so a record that is valid is read as that.
    pub fn of(record: &[u8], configured: Option<Self>) -> Self {
        match configured {
            _ if str::from_utf8(record).is_ok() => Self::Standard(UTF_8),
            Some(encoding) => encoding,
            None if record.get(9) == Some(&b'a') => Self::Standard(UTF_8),
            None => Self::Marc8,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Marc8 => "MARC-8",
            Self::Standard(encoding) => encoding.name(),
        }
    }

    /// Bytes that the encoding does not define become U+FFFD.
    pub fn decode(self, text: &[u8]) -> Cow<'_, str> {
        // Conversions from MARC-8 leave its escapes and character references behind.
        let has_leftovers = || memchr::memchr2(marc8::ESCAPE, b'#', text).is_some();
        match (self, text.is_ascii()) {
            (_, true) if !has_leftovers() => UTF_8.decode_without_bom_handling(text).0,
            (Self::Standard(encoding), false) => encoding.decode_without_bom_handling(text).0,
            _ => marc8::decode(text).into(),
        }
    }
}
