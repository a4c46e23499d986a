//! Finds the finding aids, MARC records and OAI-PMH records in an XML file, inside any wrapper.

use anyhow::{Result, bail, ensure};
use fonds_model::native::Fault;

use crate::input::Input;
use crate::marc::marcxml;
use crate::xml::{Element, Parser};
use crate::{Context, Emit, Item, ead, oai};

pub fn read(input: Input, context: Context, emit: Emit) -> Result<()> {
    let mut parser = Parser::new(input)?;
    let mut found = false;
    let mut first_root = None;
    // Files that were joined end to end have several roots.
    while let Some(root) = parser.child()? {
        first_root.get_or_insert_with(|| root.name.clone());
        found |= search(&mut parser, root, context, emit)?;
        if let Some(fault) = parser.take_damage() {
            emit(Item::excerpt(parser.line(), fault, b"at the end of the XML"))?;
        }
    }
    let Some(root) = first_root else { bail!("the XML has no elements; export it again") };
    ensure!(found, "the XML (<{root}>) holds no EAD, MARCXML or OAI-PMH records; export one of those, CSV or JSON");
    Ok(())
}

/// Reads the records in an element that has just started. Returns whether it found any, or an empty list of them.
fn search(parser: &mut Parser, element: Element, context: Context, emit: Emit) -> Result<bool> {
    let is_marc_wrapper = || element.attribute("mdtype").eq_ignore_ascii_case("marc");
    match (element.name.as_str(), context.header) {
        ("ead", _) => ead::read(parser, &element, context, emit)?,
        ("oai-pmh", None) => oai_response(parser, context, emit)?,
        ("dc" | "qualifieddc", Some(_)) => emit(oai::dublin_core(parser, element, context)?)?,
        ("record", _) if parser.peek_child()?.is_some_and(marcxml::is_field) => {
            emit(marcxml::read(parser, element.line, context)?)?;
        }
        ("record", None) if parser.peek_child()?.is_some_and(|first| first.name == "header") => {
            oai_record(parser, element.line, &mut true, context, emit)?;
        }
        // METS repeats a finding aid's summary as MARC, which would be a second work.
        ("mdwrap", _) if is_marc_wrapper() => return parser.skip().map(|()| false),
        _ => return search_children(parser, &element, context, emit),
    }
    Ok(true)
}

/// Searches inside an element that is not itself a record.
fn search_children(parser: &mut Parser, element: &Element, context: Context, emit: Emit) -> Result<bool> {
    // An export with no changes is an empty collection.
    let mut found = element.name == "collection" && parser.peek_child()?.is_none();
    while let Some(child) = parser.child()? {
        // Damage between records may have hidden a record, so it is reported apart from the record that follows.
        if let Some(fault) = parser.take_damage() {
            emit(Item::excerpt(child.line, fault, format!("before <{}>", child.name).as_bytes()))?;
        }
        found |= search(parser, child, context, emit)?;
    }
    Ok(found)
}

/// Reads the rest of an `OAI-PMH` element.
fn oai_response(parser: &mut Parser, context: Context, emit: Emit) -> Result<()> {
    let mut may_be_ead = true;
    while let Some(part) = parser.child()? {
        match part.name.as_str() {
            "listrecords" | "getrecord" => {
                while let Some(record) = parser.child_named(&["record"])? {
                    oai_record(parser, record.line, &mut may_be_ead, context, emit)?;
                }
            }
            "error" if part.attribute("code") != oai::NO_RECORDS => {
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

/// Reads the rest of an OAI-PMH `record` element. `may_be_ead` stays true until the response shows another format.
fn oai_record(parser: &mut Parser, line: u64, may_be_ead: &mut bool, context: Context, emit: Emit) -> Result<()> {
    let Some(element) = parser.child()? else { return Ok(()) };
    let header = oai::Header::new(&parser.content(element)?);
    let reject = |parser: &mut Parser, cause| {
        Item::excerpt(parser.line(), parser.take_damage().unwrap_or(Fault::new(cause)), header.identifier.as_bytes())
    };
    if header.identifier.is_empty() {
        parser.skip()?;
        return emit(reject(parser, "the record's header has no identifier; ask the repository to mend it"));
    }
    if header.is_deleted {
        let draft = header.draft(context.source).deleted();
        // Deleting a finding aid also deletes its components, so the deletion is given as a whole set.
        let set = may_be_ead.then(|| draft.id.clone());
        emit(draft.item(line, set.as_deref()))?;
        set.map_or(Ok(()), |set| emit(Item::WholeSet(set)))?;
        return parser.skip();
    }
    let mut found = false;
    while let Some(part) = parser.child_named(&["metadata"])? {
        found |= search(parser, part, Context { header: Some(&header), ..context }, &mut |item| {
            *may_be_ead &= match &item {
                Item::Record { record, .. } => record.head.set.is_some(),
                Item::Invalid { is_in_set, .. } => *is_in_set,
                Item::Bad { .. } | Item::WholeSet(_) => true,
            };
            emit(item)
        })?;
    }
    let cause = "its metadata is not MARCXML, EAD or oai_dc; harvest one of those";
    if found { Ok(()) } else { emit(reject(parser, cause)) }
}
