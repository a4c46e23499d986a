//! AtoM's CSV export of archival descriptions.

use fonds_model::Status;
use fonds_model::native::Fault;

use super::cells::{Cells, check_id, parent_id};
use crate::draft::{Draft, hashed_id, qualified};

const DEFAULT_SOURCE: &str = "atom";

/// The keys of `data`, each with the folded names of the columns that fill it, in order. Columns of staff notes,
/// accessions, storage and file paths are left out.
const PUBLIC_COLUMNS: [(&str, &[&str]); 18] = [
    ("reference", &["referencecode", "identifier"]),
    ("identifiers", &["alternativeidentifiers"]),
    ("alternative_titles", &["alternatetitle"]),
    ("description", &["scopeandcontent"]),
    ("extent", &["extentandmedium"]),
    ("repository", &["repository"]),
    ("dates", &["eventdates", "creationdates"]),
    ("contributors", &["eventactors", "creators"]),
    ("subjects", &["subjectaccesspoints", "placeaccesspoints", "nameaccesspoints"]),
    ("genres", &["genreaccesspoints", "radgeneralmaterialdesignation"]),
    ("edition", &["radedition"]),
    ("languages", &["language"]),
    ("access_restrictions", &["accessconditions"]),
    ("use_restrictions", &["reproductionconditions"]),
    ("urls", &["digitalobjecturi"]),
    // Notes on context and content, then on access and allied materials, then the rest.
    ("notes", &["eventactorhistories", "creatorhistories", "archivalhistory", "accruals", "arrangement"]),
    ("notes", &["languagenote", "physicalcharacteristics", "findingaids", "locationoforiginals", "locationofcopies"]),
    ("notes", &["relatedunitsofdescription", "publicationnote", "generalnote", "radnoteaccompanyingmaterial"]),
];

/// Whether a publication status hides its record. Any status that is not known to be public does.
pub fn is_atom_draft(status: &str) -> bool {
    !["", "published", "public", "publié"].contains(&status.to_lowercase().as_str())
}

/// Fills the draft from a row. `position` is the row's number, which orders siblings because AtoM exports them in
/// order.
pub fn fill(draft: &mut Draft, cells: Cells, source: Option<&str>, position: u64) -> Result<(), Fault> {
    let source = source.unwrap_or(DEFAULT_SOURCE);
    let id = match cells.get("legacyid") {
        // Sheets made for import number only the rows that have children.
        "" if !cells.get("title").is_empty() => {
            hashed_id(["parentid", "qubitparentslug", "identifier", "title", "eventdates"].map(|name| cells.get(name)))
        }
        id => id.to_owned(),
    };
    *draft = Draft::new(source, &id);
    draft.parent = qualified(source, parent_id(cells.get("parentid"), &id));
    draft.order = position.to_string();
    draft.title = cells.get("title").to_owned();
    draft.kind = cells.get("levelofdescription").to_lowercase();
    if is_atom_draft(cells.get("publicationstatus")) {
        draft.status = Status::Suppressed;
    }
    for (key, columns) in PUBLIC_COLUMNS {
        let values = columns.iter().flat_map(|column| cells.get(column).split(|c| c == '|' && key != "description"));
        values.map(str::trim).filter(|&value| value != "NULL").for_each(|value| draft.add(key, value));
    }
    if draft.values("dates").is_empty() {
        for (start, end) in cells.get("eventstartdates").split('|').zip(cells.get("eventenddates").split('|')) {
            let mut ends: Vec<&str> = [start, end].map(|date| date.trim_end_matches("-00")).into();
            ends.retain(|&date| !matches!(date, "" | "NULL"));
            ends.dedup();
            draft.add("dates", ends.join(" to "));
        }
    }
    check_id(&id, draft)
}

/// A description's translations follow it as rows with the same id, and must not replace it.
pub fn add_translation(original: &mut Draft, translation: Draft) {
    const TITLES: usize = 200;
    if translation.status == Status::Suppressed {
        original.status = Status::Suppressed;
    }
    if translation.title != original.title && original.values("alternative_titles").len() < TITLES {
        original.add("alternative_titles", translation.title);
    }
}
