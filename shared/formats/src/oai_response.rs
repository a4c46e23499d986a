//! Parses what a harvester needs from an OAI-PMH response: errors, record headers and resumption tokens.

use std::fmt;

use anyhow::ensure;
use fonds_model::native::Fault;
use fonds_model::time;
use xxhash_rust::xxh3::Xxh3;

use crate::budget::Budget;
use crate::input;
use crate::xml::Parser;

pub use crate::oai::{DEFAULT_SOURCE, Header, NO_RECORDS, repository};

/// An error that a repository sent in place of an answer.
pub struct Refusal {
    pub code: String,
    pub reason: String,
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}: {:.300}", self.code, self.reason)
    }
}

/// One OAI-PMH response. The metadata of its records is left unparsed in `bytes`.
#[derive(Default)]
pub struct Response {
    pub bytes: Vec<u8>,
    pub refusal: Option<Refusal>,
    pub total: Option<u64>,
    pub headers: Vec<Header>,
    /// Whether it has a `ListIdentifiers` element, which may be empty.
    pub is_listing: bool,
    pub damage: Option<Fault>,
    /// The name and text of each element that describes the repository or the list.
    pub values: Vec<(String, String)>,
}

impl Response {
    /// Returns `None` if it is some other document. The caller fills in `bytes`.
    pub fn parse(bytes: &[u8]) -> anyhow::Result<Option<Self>> {
        let budget = Budget::default();
        let mut parser = Parser::new(input::open(budget.packed(bytes), &budget)?)?;
        if parser.child()?.is_none_or(|root| root.name != "oai-pmh") {
            return Ok(None);
        }
        let mut response = Self::default();
        let mut has_answer = false;
        while let Some(part) = parser.peek_child()? {
            has_answer |= !matches!(part.name.as_str(), "responsedate" | "request");
            response.is_listing |= part.name == "listidentifiers";
            response.collect(&mut parser)?;
        }
        ensure!(has_answer, "the response holds neither an answer nor an error");
        Ok(Some(Self { damage: parser.take_damage(), ..response }))
    }

    /// Reads the next child. False if there is none.
    fn collect(&mut self, parser: &mut Parser) -> anyhow::Result<bool> {
        let Some(element) = parser.child()? else { return Ok(false) };
        match element.name.as_str() {
            "metadata" | "about" | "description" => parser.skip()?,
            "error" => {
                let error = parser.content(element)?;
                self.refusal = Some(Refusal { code: error.attribute("code").to_owned(), reason: error.text() });
            }
            "header" => self.headers.push(Header::new(&parser.content(element)?)),
            "responsedate" | "granularity" | "deletedrecord" | "metadataprefix" | "resumptiontoken" => {
                let element = parser.content(element)?;
                self.total = self.total.or(element.attribute("completelistsize").parse().ok());
                self.values.push((element.name.clone(), element.raw_text().trim().to_owned()));
            }
            _ => while self.collect(parser)? {},
        }
        Ok(true)
    }

    /// The text of each element with this lower-case name.
    pub fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        self.values.iter().filter(move |(of, _)| of == name).map(|(_, value)| value.as_str())
    }

    /// The resumption token that requests the next page, or `None` on the last page.
    pub fn token(&self) -> Option<&str> {
        self.values("resumptiontoken").find(|token| !token.is_empty())
    }

    /// The response's date, rounded down to the second as the protocol requires.
    pub fn date(&self) -> Option<String> {
        let micros = time::parse(self.values("responsedate").next()?)?;
        Some(time::format(micros - micros.rem_euclid(time::SECOND)))
    }

    /// A hash that tells one page from another. It covers the records' identifiers as well as the token, because some
    /// repositories send the same token with every page.
    pub fn fingerprint(&self) -> u64 {
        let mut hash = Xxh3::new();
        let identifiers = self.headers.iter().map(|header| header.identifier.as_str());
        identifiers.chain(self.token()).for_each(|value| hash.update(value.as_bytes()));
        hash.digest()
    }
}
