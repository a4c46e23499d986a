//! OAI-PMH responses, and the Dublin Core that they may carry.

use std::sync::LazyLock;

use anyhow::bail;
use fonds_rules::native::Fault;
use fonds_rules::time::{self, Micros};
use regex::Regex;

use crate::draft::Draft;
use crate::xml::{self, Element, Parser};
use crate::{Context, Emit, Item, links};

pub const DEFAULT_SOURCE: &str = "oai";
pub const NO_RECORDS: &str = "noRecordsMatch";

/// A deletion has nothing but its header, so the header names and dates every record.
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

/// Reads the rest of an `OAI-PMH` element.
pub fn read(parser: &mut Parser, context: Context, emit: Emit) -> anyhow::Result<()> {
    let mut may_be_ead = true;
    while let Some(part) = parser.child()? {
        match part.name.as_str() {
            "listrecords" | "getrecord" => {
                while let Some(child) = parser.child()? {
                    if child.name == "record" {
                        record(parser, child.line, &mut may_be_ead, context, emit)?;
                    } else {
                        parser.skip()?;
                    }
                }
            }
            "error" if part.attribute("code") != NO_RECORDS => {
                let error = parser.content(part)?;
                bail!("the response is the error {} ({}); harvest it again", error.attribute("code"), error.text());
            }
            "identify" | "listidentifiers" | "listsets" | "listmetadataformats" => {
                bail!("the response is to {}, which has no records; save one to ListRecords", part.name);
            }
            _ => {
                let prefix = part.attribute("metadataprefix").to_ascii_lowercase();
                may_be_ead &= prefix.is_empty() || !["dc", "marc"].iter().any(|other| prefix.contains(other));
                parser.skip()?;
            }
        }
    }
    Ok(())
}

/// Reads the rest of a `record` element. `may_be_ead` is what the response has shown so far.
pub fn record(
    parser: &mut Parser,
    line: u64,
    may_be_ead: &mut bool,
    context: Context,
    emit: Emit,
) -> anyhow::Result<()> {
    let Some(element) = parser.child()? else { return Ok(()) };
    let header = Header::new(&parser.content(element)?);
    let reject = |parser: &mut Parser, cause| {
        Item::excerpt(parser.line(), parser.take_damage().unwrap_or(Fault::new(cause)), header.identifier.as_bytes())
    };
    if header.identifier.is_empty() {
        parser.skip()?;
        return emit(reject(parser, "the record's header has no identifier; ask the repository to mend it"));
    }
    if header.is_deleted {
        let draft = header.draft(context.source).deleted();
        // A finding aid's components go with it.
        let set = may_be_ead.then(|| draft.id.clone());
        emit(draft.item(line, set.as_deref()))?;
        set.map_or(Ok(()), |set| emit(Item::WholeSet(set)))?;
        return parser.skip();
    }
    let mut found = false;
    while let Some(part) = parser.child()? {
        if part.name != "metadata" {
            parser.skip()?;
            continue;
        }
        found |= xml::search(parser, part, Context { header: Some(&header), ..context }, &mut |item| {
            *may_be_ead &= !matches!(item, Item::Record { set: None, .. });
            emit(item)
        })?;
    }
    if found {
        Ok(())
    } else {
        emit(reject(parser, "its metadata is not MARCXML, EAD or oai_dc; harvest one of those"))
    }
}

/// Reads the rest of a `dc` element.
pub fn dublin_core(parser: &mut Parser, element: Element, context: Context) -> anyhow::Result<Item> {
    let record = parser.content(element)?;
    let mut draft = context.draft(DEFAULT_SOURCE, "");
    if let Some(fault) = parser.take_damage() {
        return Ok(Item::excerpt(record.line, fault, draft.id.as_bytes()));
    }
    for element in record.elements() {
        let text = element.text();
        match element.name.as_str() {
            "title" if draft.title.is_empty() => draft.title = text,
            "type" if draft.kind.is_empty() => draft.kind = text.to_lowercase(),
            "identifier" if text.contains("://") => draft.add("urls", text),
            "identifier" if text.starts_with('/') || text.contains('\\') => {}
            "description" | "abstract" if is_deposit_log(&text) => {}
            // FOLIO writes its suppression flag among the rights.
            "rights" if text == "discovery suppressed" => return Ok(draft.deleted().item(record.line, None)),
            "rights" if text == "discovery not suppressed" => {}
            name => {
                if let Some((_, key)) = PUBLIC_ELEMENTS.iter().find(|(public, _)| *public == name) {
                    draft.add(key, text);
                }
            }
        }
    }
    links::apply(&context.settings.links, &mut draft, None);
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

const PUBLIC_ELEMENTS: [(&str, &str); 20] = [
    ("title", "alternative_titles"),
    ("alternative", "alternative_titles"),
    ("type", "genres"),
    ("identifier", "identifiers"),
    ("creator", "contributors"),
    ("contributor", "contributors"),
    ("subject", "subjects"),
    ("coverage", "subjects"),
    ("description", "description"),
    ("abstract", "description"),
    ("publisher", "publishers"),
    ("date", "dates"),
    ("created", "dates"),
    ("issued", "dates"),
    ("language", "languages"),
    ("format", "extent"),
    ("extent", "extent"),
    ("rights", "use_restrictions"),
    ("accessrights", "access_restrictions"),
    ("ispartof", "part_of"),
];
