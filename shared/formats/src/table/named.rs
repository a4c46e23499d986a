//! Tables whose columns have Fonds's own field names.

use std::collections::BTreeMap;

use fonds_model::native::{FIELDS, Fault};

use super::Settings;
use super::cells::{Cells, SIMPLE_FIELDS, check_id, folded, parent_id, set_field};
use crate::draft::{Datum, Draft, KEYS, qualified};

/// Other names that are public in any catalogue.
#[rustfmt::skip]
const COMMON_NAMES: [&str; 23] = [
    "abstract", "artist", "author", "authors", "contributor", "coverage", "creator", "creators", "date", "dimensions",
    "format", "genre", "identifier", "isbn", "issn", "keywords", "language", "level", "medium", "publisher", "rights",
    "subject", "year",
];

/// What a column's cells become in a record.
enum Role {
    Key(&'static str),
    /// Carried as one piece of text under this key.
    Text(String),
    Links,
    Cites,
}

/// The role of each column that is published, and the names of the unknown ones.
pub struct Columns {
    roles: Vec<(usize, Role)>,
    unknown: Vec<String>,
}

impl Columns {
    pub fn new(names: &[String], settings: &Settings, is_dms: bool) -> Self {
        let mut columns = Self { roles: Vec::new(), unknown: Vec::new() };
        for (position, name) in names.iter().enumerate() {
            let key = folded(name);
            let is_it = |other: &&str| folded(other) == key;
            let listed = |names: &[String]| names.iter().find(|other| is_it(&other.as_str())).cloned();
            let prefixed = name.split_once('.').filter(|(prefix, _)| prefix.eq_ignore_ascii_case("data"));
            let role = match key.as_str() {
                "links" => Role::Links,
                "cites" => Role::Cites,
                "op" if is_dms => continue,
                key if FIELDS.contains(&key) || listed(&settings.ignore).is_some() => continue,
                // A data frame's row numbers.
                "" if position == 0 => continue,
                _ if let Some((_, key)) = prefixed => Role::Text(key.to_owned()),
                _ if let Some(key) = KEYS.into_iter().find(is_it) => Role::Key(key),
                "url" => Role::Key("urls"),
                _ if let Some(key) = COMMON_NAMES.into_iter().find(is_it) => Role::Text(key.to_owned()),
                _ if let Some(key) = listed(&settings.publish) => Role::Text(key),
                _ => {
                    let label = if name.is_empty() { format!("number {}", position + 1) } else { format!("{name:?}") };
                    columns.unknown.push(label);
                    continue;
                }
            };
            columns.roles.push((position, role));
        }
        columns
    }

    /// The warning that names the unknown columns, if any. They are left out because they may hold staff notes.
    pub fn left_out(&self) -> Option<Fault> {
        let problem = "the rows were read without these columns, which may not be public";
        let advice = "list each under [csv] in `publish` or `ignore`, or start its name with `data.`";
        let names = self.unknown.join(", ");
        (!self.unknown.is_empty()).then(|| Fault::new(format!("{problem}: {names:.1000}; {advice}")))
    }

    pub fn fill(&self, draft: &mut Draft, cells: Cells, source: Option<&str>) -> Result<(), Fault> {
        // A row that names its source is a native record. Otherwise its ids are local to the source given.
        let scope = source.filter(|_| cells.get("source").is_empty());
        let name = |name: &str, is_local: bool| match scope {
            Some(scope) if is_local => qualified(scope, name),
            _ => name.to_owned(),
        };
        let (id, parent) = (cells.get("id"), cells.get("parent"));
        draft.id = name(id, true);
        draft.source = scope.unwrap_or(cells.get("source")).to_owned();
        draft.parent = name(parent_id(parent, id), !parent.contains(':') || id.contains(':'));
        for (position, role) in &self.roles {
            let cell = cells.at(*position);
            let names =
                || list(cell, &['|', ';', '\n']).into_iter().map(|link| name(&link, !link.contains([':', '/'])));
            match role {
                _ if cell.is_empty() => {}
                Role::Links => draft.links.extend(names()),
                Role::Cites => draft.cites.extend(names()),
                Role::Key(key @ ("description" | "reference")) => draft.add(key, cell),
                Role::Key(key) => list(cell, &['|']).into_iter().for_each(|value| draft.add(key, value)),
                Role::Text(key) => {
                    // Repeated columns make a list.
                    let datum = match draft.data.remove(key) {
                        Some(Datum::Text(first)) => Datum::List(vec![first, cell.into()]),
                        Some(Datum::List(mut values)) => {
                            values.push(cell.into());
                            Datum::List(values)
                        }
                        _ => Datum::Text(cell.into()),
                    };
                    draft.data.insert(key.clone(), datum);
                }
            }
        }
        // Every field is read before a fault is returned, so that the reject is whole once mended.
        let outcomes = SIMPLE_FIELDS.map(|field| set_field(draft, field, cells.get(field).to_owned()));
        if !cells.get("data").is_empty() {
            // A line end can only be a blank in JSON, and a record must be one line.
            let data: BTreeMap<String, _> = serde_json::from_str(&cells.get("data").replace('\n', " "))
                .map_err(|_| Fault::in_field("data", "must be a JSON object, in braces; or rename the column"))?;
            draft.data.extend(data.into_iter().map(|(key, value)| (key, Datum::Json(value))));
        }
        outcomes.into_iter().try_for_each(|outcome| outcome)?;
        check_id(id, draft)
    }
}

/// The items in a cell: a JSON list of strings, or text between separators.
fn list(cell: &str, separators: &[char]) -> Vec<String> {
    let json = cell.starts_with('[').then(|| serde_json::from_str(cell).ok()).flatten();
    // A DOI may hold a semicolon.
    let separators = if cell.contains("doi:") { &['|', '\n'] } else { separators };
    let items = cell.split(separators).map(str::trim).filter(|item| !item.is_empty());
    json.unwrap_or_else(|| items.map(Into::into).collect())
}
