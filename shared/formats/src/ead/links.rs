//! The web addresses in a unit: its digital objects, and the links in its text.

use fonds_model::values::{LinkRole, key};

use super::text::{line, public_children};
use super::unit::{Description, LINKS_IN};
use crate::details;
use crate::draft::tidy;
use crate::xml::Element;

/// Adds the addresses in a public element, at any depth. `of` is the key that the element's text goes to.
pub fn add_all(description: &mut Description, element: &Element, of: &str) {
    // A picture in a biography shows its subject, and not the unit.
    let objects = if element.name == "bioghist" { LinkRole::Related } else { LinkRole::Copy };
    add_within(description, element, None, objects, of);
}

fn add_within(description: &mut Description, element: &Element, parent: Option<&Element>, objects: LinkRole, of: &str) {
    let url = element.attribute("href");
    if !url.is_empty() {
        let (label, role) = match element.name.as_str() {
            "dao" | "daoloc" => {
                let group = parent.filter(|parent| matches!(parent.name.as_str(), "daogrp" | "daoset"));
                let label = object_label(element).or_else(|| object_label(group?)).unwrap_or_default();
                (label, object_role(element, url).unwrap_or(objects))
            }
            _ => (
                Some(line(element)).filter(|text| !text.is_empty()).or_else(|| title(element)).unwrap_or_default(),
                LinkRole::Related,
            ),
        };
        let is_object = matches!(element.name.as_str(), "dao" | "daoloc") && objects == LinkRole::Copy;
        let (key, companion, usual) = match is_object {
            true => ("urls", key::URL_DETAILS, LinkRole::Copy),
            false => ("related_urls", key::RELATED_URL_DETAILS, LinkRole::Related),
        };
        let url = tidy(url);
        description.add(companion, details::link(&url, &label, role, usual).unwrap_or_default());
        if of != key {
            description.add(&[LINKS_IN, of].concat(), url.clone());
        }
        description.add(key, url);
    }
    // The content of EAD3's `objectxmlwrap` belongs to another document.
    for child in public_children(element).filter(|child| child.name != "objectxmlwrap") {
        add_within(description, child, Some(element), objects, of);
    }
}

fn object_label(element: &Element) -> Option<String> {
    let note = element.child("daodesc").or_else(|| element.child("descriptivenote"));
    // An internal note is often repeated as the link's title.
    note.map_or_else(|| title(element), |note| Some(line(note)).filter(|text| !text.is_empty()))
}

fn title(element: &Element) -> Option<String> {
    ["title", "linktitle"].into_iter().map(|name| tidy(element.attribute(name))).find(|text| !text.is_empty())
}

/// The role that a digital object's attributes give it. Its label is not asked, since that is usually the unit's title.
fn object_role(element: &Element, url: &str) -> Option<LinkRole> {
    let marks = ["role", "linkrole", "label", "localtype"].into_iter().map(|name| element.attribute(name));
    marks.filter(|mark| !mark.is_empty()).find_map(|mark| LinkRole::told_by(mark, url))
}
