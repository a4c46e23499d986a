//! Wellcome Collection's works: as its pipeline stores them, and as its public snapshot shows them.

use std::sync::LazyLock;

use fonds_model::Status;
use fonds_model::native::Fault;
use memchr::memmem::Finder;
use serde_json::Value;

use crate::draft::{Draft, qualified};

const DEFAULT_SOURCE: &str = "wellcome";
const TYPES: &str = "Visible, Invisible, Redirected or Deleted";

/// Keys of `data`, each with a dotted path to its values in either form of a work. A path goes through any lists.
const PUBLIC_FIELDS: [(&str, &str); 22] = [
    ("alternative_titles", "alternativeTitles"),
    ("reference", "referenceNumber"),
    ("description", "description"),
    ("extent", "physicalDescription"),
    ("lettering", "lettering"),
    ("edition", "edition"),
    ("contributors", "contributors.agent.label"),
    ("subjects", "subjects.label"),
    ("genres", "genres.label"),
    ("languages", "languages.label"),
    ("dates", "production.dates.label"),
    ("dates", "createdDate.label"),
    ("publishers", "production.agents.label"),
    ("notes", "notes.contents"),
    ("identifiers", "identifiers.value"),
    ("identifiers", "otherIdentifiers.value"),
    ("urls", "items.locations.url"),
    ("urls", "holdings.location.url"),
    ("thumbnail_urls", "thumbnail.url"),
    ("use_restrictions", "items.locations.license.id"),
    ("access_restrictions", "items.locations.accessConditions.terms"),
    ("holdings", "holdings.enumeration"),
];

/// `None` if the text is not one of Wellcome's works.
pub fn convert(text: &str, source: Option<&str>) -> Option<Result<Draft, Fault>> {
    // Each form always has one of these keys, and a search costs far less than a parse.
    static SIGNS: LazyLock<[Finder; 2]> =
        LazyLock::new(|| ["\"canonicalId\"", "\"alternativeTitles\""].map(Finder::new));
    SIGNS.iter().find(|sign| sign.find(text.as_bytes()).is_some())?;

    let work: Value = serde_json::from_str(text).ok()?;
    let source = source.unwrap_or(DEFAULT_SOURCE);
    if work["state"].is_object() && work["id"].is_null() {
        Some(internal(&work, source))
    } else {
        let is_public = work["type"] == "Work" && work["alternativeTitles"].is_array() && work["data"].is_null();
        is_public.then(|| Ok(public(&work, source)))
    }
}

fn internal(work: &Value, source: &str) -> Result<Draft, Fault> {
    let (state, data) = (&work["state"], &work["data"]);
    let mut draft = Draft::new(source, first(state, "canonicalId"));
    if draft.id.is_empty() {
        return Err(Fault::in_field("state.canonicalId", "missing; take works from after the id minter"));
    }
    // Its own system, such as sierra or calm, is what `precedence` must rank.
    let system = first(state, "sourceIdentifier.identifierType.id").split('-').next().unwrap_or_default();
    if !system.is_empty() {
        draft.source = system.to_owned();
    }
    if !work["version"].is_null() {
        draft.set_version(work["version"].to_string().trim_matches('"'))?;
    }
    draft.modified = state["mergedTime"].as_str().unwrap_or(first(state, "sourceModifiedTime")).to_owned();
    let linked = [
        "redirectTarget.canonicalId",
        "state.mergeCandidates.id.canonicalId",
        "data.mergeCandidates.id.canonicalId",
        "redirectSources.canonicalId",
    ];
    draft.links = linked.iter().flat_map(|path| texts(work, path)).map(|id| qualified(source, id)).collect();

    match first(work, "type") {
        "Visible" => {
            describe(&mut draft, data, first(data, "format.label"), first(data, "workType"));
            draft.add("identifiers", first(state, "sourceIdentifier.value"));
            place(&mut draft, first(data, "collectionPath.path"), source);
        }
        "Invisible" => {
            draft.status = Status::Supplement;
            // A METS scan is invisible only because it has no work yet. Other reasons, such as copyright, hide the
            // content too.
            if texts(work, "invisibilityReasons.type").iter().all(|&reason| reason == "MetsWorksAreNotVisible") {
                describe(&mut draft, data, "", "");
            }
        }
        "Redirected" => draft.status = Status::Supplement,
        "Deleted" => return Ok(draft.deleted()),
        other => return Err(Fault::in_field("type", format!("{other:?} is not {TYPES}"))),
    }
    Ok(draft)
}

/// Sets the record's path. A Sierra record's path is only `parent/child`, so each segment also becomes a shared key by
/// which a child finds its parent.
fn place(draft: &mut Draft, path: &str, source: &str) {
    draft.path = path.to_owned();
    if draft.source == "sierra" {
        let segments = path.rsplit('/').map(str::trim).filter(|segment| !segment.is_empty());
        let mut keys = segments.map(|segment| format!("{source}/path:{segment}"));
        draft.links.extend(keys.next());
        draft.parent = keys.next().unwrap_or_default();
    }
}

fn public(work: &Value, source: &str) -> Draft {
    let mut draft = Draft::new(source, first(work, "id"));
    describe(&mut draft, work, first(work, "workType.label"), "");
    let wholes = work["partOf"].as_array().map_or(&[][..], Vec::as_slice);
    // Of several ancestors, the parent is the one with the least beneath it.
    let ancestors = wholes.iter().filter(|whole| whole["id"].is_string());
    if let Some(parent) = ancestors.min_by_key(|whole| whole["totalDescendentParts"].as_u64()) {
        draft.parent = qualified(source, first(parent, "id"));
        draft.order = first(work, "referenceNumber").to_owned();
    }
    for series in wholes.iter().filter(|whole| whole["id"].is_null()) {
        draft.add("series", first(series, "title"));
    }
    draft
}

fn describe(draft: &mut Draft, fields: &Value, format: &str, level: &str) {
    draft.title = first(fields, "title").to_owned();
    draft.kind = if matches!(level, "" | "Standard") { format } else { level }.to_lowercase();
    for (key, path) in PUBLIC_FIELDS {
        texts(fields, path).into_iter().for_each(|text| draft.add(key, text));
    }
    for status in values(fields, "items.locations.accessConditions.status") {
        draft.add("access_restrictions", status["label"].as_str().unwrap_or(first(status, "type")));
    }
}

fn values<'a>(value: &'a Value, path: &str) -> Vec<&'a Value> {
    path.split('.').fold(vec![value], |found, key| {
        let members = |value: &'a Value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        found.into_iter().filter_map(|value| value.get(key)).flat_map(members).collect()
    })
}

fn texts<'a>(value: &'a Value, path: &str) -> Vec<&'a str> {
    values(value, path).into_iter().filter_map(Value::as_str).collect()
}

fn first<'a>(value: &'a Value, path: &str) -> &'a str {
    texts(value, path).first().copied().unwrap_or_default()
}
