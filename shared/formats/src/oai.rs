//! The headers of OAI-PMH records, and the Dublin Core that the records may hold.

use std::sync::LazyLock;

use fonds_model::{Micros, time};
use regex::Regex;

use crate::draft::Draft;
use crate::xml::{Element, Parser};
use crate::{Context, Item, html, rules};

pub const DEFAULT_SOURCE: &str = "oai";
pub const NO_RECORDS: &str = "noRecordsMatch";

/// The header of an OAI-PMH record. It gives every record its id and date, because a deletion has nothing else.
pub struct Header {
    pub identifier: String,
    pub datestamp: Option<Micros>,
    pub is_deleted: bool,
}

impl Header {
    pub fn new(element: &Element) -> Self {
        let text = |name| element.child(name).map(Element::text).unwrap_or_default();
        let is_deleted = element.attribute("status").eq_ignore_ascii_case("deleted");
        Self { identifier: text("identifier"), datestamp: time::parse(&text("datestamp")), is_deleted }
    }

    pub fn draft(&self, source: Option<&str>) -> Draft {
        let modified = self.datestamp.map(time::format).unwrap_or_default();
        Draft { modified, ..Draft::new(source.unwrap_or(DEFAULT_SOURCE), &self.identifier) }
    }
}

/// The part of an identifier that its repository's records share.
pub fn repository(identifier: &str) -> &str {
    let end = identifier.match_indices(':').take(2).last();
    end.map_or(DEFAULT_SOURCE, |(end, _)| &identifier[..end])
}

/// Reads the rest of a `dc` element.
pub fn dublin_core(parser: &mut Parser, element: Element, context: Context) -> anyhow::Result<Item> {
    let record = parser.content(element)?;
    let mut draft = context.draft(DEFAULT_SOURCE, "");
    if let Some(fault) = parser.take_damage() {
        return Ok(Item::excerpt(record.line, fault, draft.id.as_bytes()));
    }
    for element in record.elements() {
        let text = html::plain(element.text());
        match element.name.as_str() {
            "title" if draft.title.is_empty() => draft.title = text,
            "type" if draft.kind.is_empty() => draft.kind = text.to_lowercase(),
            "identifier" if text.contains("://") => draft.add("urls", text),
            "identifier" if text.starts_with('/') || text.contains('\\') => {}
            "description" | "abstract" if is_deposit_log(&text) => {}
            // FOLIO writes its suppression flag among the rights.
            "rights" if text == "discovery suppressed" => return Ok(draft.deleted().item(record.line, None)),
            "rights" if text == "discovery not suppressed" => {}
            "title" | "alternative" => draft.add("alternative_titles", text),
            "type" => draft.add("genres", text),
            "identifier" => draft.add("identifiers", text),
            "creator" | "contributor" => draft.add("contributors", text),
            "subject" | "coverage" => draft.add("subjects", text),
            "description" | "abstract" => draft.add("description", text),
            "publisher" => draft.add("publishers", text),
            "date" | "created" | "issued" => draft.add("dates", text),
            "language" => draft.add("languages", text),
            "format" | "extent" => draft.add("extent", text),
            "rights" => draft.add("use_restrictions", text),
            "accessrights" => draft.add("access_restrictions", text),
            "ispartof" => draft.add("part_of", text),
            _ => {}
        }
    }
    rules::apply(context.settings, &mut draft);
    Ok(draft.item(record.line, None))
}

/// DSpace writes its deposit log, with staff names and addresses, among the descriptions.
fn is_deposit_log(text: &str) -> bool {
    static ENTRY: LazyLock<Regex> = LazyLock::new(|| {
        let forms = [
            r"^(?:Submitted by|Approved for entry into archive by|Made available in DSpace on) ",
            r"^(?:Item (?:withdrawn|reinstated) by |Item was in collections:|Step: \S+ - action:)",
            r"^Rejected by .*(?:reason:|@)",
            // Any other entry names who acted and when, gives the time to the second, or lists the files.
            r"by .*\(\S+@\S+\).* on [0-9]{4}-[0-9]{2}-[0-9]{2}",
            r"^(?:Bitstream|Item|Restored|Updated).* on [0-9-]{10}T[0-9:.]{8,}Z",
            r"No\. of bitstreams: [0-9]|bytes, checksum: ",
        ];
        Regex::new(&forms.join("|").replace(' ', r"\s")).expect("valid")
    });
    ENTRY.is_match(text)
}
