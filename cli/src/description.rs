//! A work's `data` as people read it, on the site and in the terminal alike.

use fonds_model::json::{self, Object};
use fonds_model::search::facet_key;
use fonds_model::values::{self, LinkRole, key};
use fonds_model::{Document, Map, Set};

use crate::wording::shortened;

/// One value of a field.
pub struct Line {
    pub text: String,
    pub leads_to: Option<Target>,
}

/// Where a value can be followed to.
pub enum Target {
    Address(String),
    /// The works that have this value of this facet.
    Facet(&'static str, String),
}

fn plain(text: String) -> Line {
    Line { text, leads_to: None }
}

fn data_of(work: &Document) -> serde_json::Result<Object<'_>> {
    Ok(work.data.as_ref().map(|data| json::object(data.get())).transpose()?.unwrap_or_default())
}

/// A line for each item of a list, with objects as "label: Quill · role: author".
fn lines(value: &str) -> Vec<String> {
    let line = |item: &str| match (json::object(item), json::list(item)) {
        (Ok(object), _) => {
            Vec::from_iter(object.iter().map(|(key, value)| format!("{}: {}", key.0, lines(value.get()).join(", "))))
                .join(" · ")
        }
        (_, Ok(_)) => lines(item).join(", "),
        _ => serde_json::from_str(item).unwrap_or_else(|_| item.to_owned()),
    };
    json::list(value).map_or_else(|_| vec![line(value)], |items| items.iter().map(|item| line(item.get())).collect())
}

/// Each heading once, however its members spell it, and with any roles.
fn headings(facet: &'static str, headings: Vec<String>, roles: Vec<(String, String)>) -> Vec<Line> {
    let (mut seen, mut roles_of) = (Set::default(), Map::<String, Vec<String>>::default());
    roles.into_iter().for_each(|(name, role)| roles_of.entry(name).or_default().push(role));
    let line = |heading: String| Line {
        text: roles_of.get(&heading).map_or(heading.clone(), |roles| format!("{heading} ({})", roles.join(", "))),
        leads_to: Some(Target::Facet(facet, heading)),
    };
    headings.into_iter().filter(|heading| seen.insert(facet_key(heading))).map(line).collect()
}

/// Names each address by its label and, unless it is a copy of the work, by what it leads to.
fn links(addresses: Vec<String>, data: &Object) -> Vec<Line> {
    let links = Map::from_iter(values::links(data).into_iter().map(|link| (link.url.clone(), link)));
    let line = |address: String| {
        let Some(link) = links.get(&address) else { return plain(address) };
        let role = match link.role {
            LinkRole::Contents => "Table of contents",
            LinkRole::FindingAid => "Finding aid",
            LinkRole::Thumbnail => "Thumbnail",
            LinkRole::Related => "Related",
            LinkRole::Copy => "Online",
        };
        Line { text: link.label.clone().unwrap_or_else(|| role.to_owned()), leads_to: Some(Target::Address(address)) }
    };
    addresses.into_iter().map(line).collect()
}

/// The keys of `data` that are for people, each with its lines. Those that say more about another are worked into it.
pub fn fields(work: &Document) -> serde_json::Result<Vec<(String, Vec<Line>)>> {
    let (data, mut fields) = (data_of(work)?, Map::default());
    for (name, value) in &data {
        let name = if name.0 == key::INFERRED_CONTAINERS { "containers" } else { &name.0 };
        let shown = match name {
            _ if values::MACHINE_KEYS.contains(&name) || name == key::OWN_ACCESS_RESTRICTIONS => continue,
            "subjects" => headings("subject", values::subjects(&data), Vec::new()),
            "genres" => headings("genre", values::genres(&data), Vec::new()),
            "contributors" => headings("contributor", values::contributors(&data), values::roles(&data)),
            "languages" => values::languages(&data).into_iter().map(plain).collect(),
            "containers" => values::containers(&data).into_iter().map(plain).collect(),
            _ if name.ends_with("urls") => links(lines(value.get()), &data),
            _ => Vec::new(),
        };
        // A native record may have values of another shape under those keys.
        let shown = if shown.is_empty() { lines(value.get()).into_iter().map(plain).collect() } else { shown };
        fields.insert(name.to_owned(), shown);
    }
    Ok(Vec::from_iter(fields))
}

/// What tells a work from others with its title: who made it and when, its edition or volume, and where it is kept.
pub fn distinguishing_details(work: &Document) -> serde_json::Result<Vec<String>> {
    let data = data_of(work)?;
    let first = |key: &str, most: usize| Vec::from_iter(values::texts_of(&data, key).into_iter().take(most)).join(", ");
    let details = [
        Vec::from_iter(values::contributors(&data).into_iter().take(2)).join("; "),
        first("dates", 2),
        first("edition", 1),
        first("publishers", 1),
        first("series", 1),
        first("part_of", 1),
        Vec::from_iter(values::containers(&data).into_iter().take(3)).join(", "),
        first("reference", 1),
    ];
    let is_telling = |detail: &&String| !detail.is_empty() && Some(*detail) != work.title.as_ref();
    Ok(details.iter().filter(is_telling).map(|detail| shortened(detail, 80)).collect())
}
