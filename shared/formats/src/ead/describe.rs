//! Extracts the public description of a collection or a component from its EAD elements.

use fonds_model::values::key;

use super::text::{self, hashed_line, is_internal, line, local_type, paragraphs, public_children};
use super::unit::{Description, SPACED_TITLE, UNHASHED_DATES, Unit, WHOLE_RESTRICTION};
use super::{dates, links};
use crate::details;
use crate::draft::tidy;
use crate::table::is_atom_draft;
use crate::xml::Element;

/// Adds what an element says of the unit. Only the elements listed here are published, which leaves out physloc,
/// acqinfo, appraisal and processinfo.
pub fn describe(unit: &mut Unit, element: &Element) {
    unit.is_internal |= hides_its_unit(element);
    let description = &mut unit.description;
    if is_internal(element) {
        add_whole_restrictions(description, element);
        description.has_hidden_container |= element.name == "container" || element.child("container").is_some();
        return;
    }
    match element.name.as_str() {
        "did" | "descgrp" | "add" | "admininfo" | "controlaccess" | "physdescset" | "unitdatestructured"
        | "dateset" => element.elements().for_each(|child| describe(unit, child)),
        // ArchivesSpace adds its database key as a second unitid. Its number outlasts a move to another repository.
        "unitid" if local_type(element) == "aspace_uri" => {
            unit.exporter_key = hashed_line(element).rsplit('/').next().unwrap_or_default().to_owned();
        }
        "unitid" => description.add("reference", hashed_line(element)),
        "unitdate" | "datesingle" | "daterange" => dates::add(description, "dates", element),
        "container" => match (local_type(element), hashed_line(element)) {
            (_, number) if number.is_empty() => {}
            (kind, _) if is_storage(kind) => {}
            (kind, number) => description.add("containers", tidy(&[kind, " ", &number].concat())),
        },
        "origination" => {
            let names = chosen(description, "contributors", element, |name| name.ends_with("name"));
            names.for_each(|name| add_heading(description, "contributors", name));
        }
        "repository" => {
            let names = chosen(description, "repository", element, |name| name.ends_with("name"));
            names.for_each(|name| description.add("repository", text::heading(name)));
        }
        "langmaterial" => add_languages(description, element),
        "physdesc" | "physdescstructured" => description.add("extent", line(element)),
        "subject" | "geogname" | "persname" | "corpname" | "famname" | "name" | "occupation" | "function" | "title" => {
            add_heading(description, "subjects", element);
        }
        "genreform" => add_heading(description, "genres", element),
        _ => {
            if let Some(key) = add_text(description, element) {
                links::add_all(description, element, key);
            }
        }
    }
}

/// Adds an element that may hold links. If it is one that is published, this returns the key that it goes to.
fn add_text(description: &mut Description, element: &Element) -> Option<&'static str> {
    let (key, text) = match element.name.as_str() {
        "unittitle" => {
            add_title(description, element);
            return Some("title");
        }
        "dao" | "daoloc" | "daogrp" | "daoset" => return Some("urls"),
        "abstract" | "scopecontent" => ("description", paragraphs(element)),
        "accessrestrict" | "legalstatus" => {
            add_whole_restrictions(description, element);
            ("access_restrictions", paragraphs(element))
        }
        "userestrict" => ("use_restrictions", paragraphs(element)),
        // AtoM writes its workflow as notes.
        "odd" if matches!(local_type(element), "publicationStatus" | "statusDescription" | "levelOfDetail") => {
            return None;
        }
        "accruals" | "altformavail" | "arrangement" | "bibliography" | "bioghist" | "custodhist" | "didnote"
        | "fileplan" | "index" | "materialspec" | "note" | "odd" | "originalsloc" | "otherfindaid" | "phystech"
        | "prefercite" | "relatedmaterial" | "separatedmaterial" => {
            let (heading, text) = (element.child("head").map(line).unwrap_or_default(), paragraphs(element));
            description.is_cross_reference |= says_see(&text);
            match heading.trim_end_matches(':') {
                heading if heading.is_empty() || text.is_empty() => ("notes", text),
                heading => ("notes", format!("{heading}: {text}")),
            }
        }
        _ => return None,
    };
    description.add(key, text);
    Some(key)
}

fn add_whole_restrictions(description: &mut Description, element: &Element) {
    match element.name.as_str() {
        "accessrestrict" | "legalstatus" => {
            // Paragraphs with nothing between them would run together in the whole text.
            element.elements().chain([element]).for_each(|part| description.add(WHOLE_RESTRICTION, part.text()));
        }
        _ => element.elements().for_each(|child| add_whole_restrictions(description, child)),
    }
}

/// Whether this part of a unit says that the whole unit is not public.
fn hides_its_unit(element: &Element) -> bool {
    match element.name.as_str() {
        "did" => {
            let mut parts = element.elements().filter(|part| part.name != "head").peekable();
            is_internal(element) || (parts.peek().is_some() && parts.all(is_internal))
        }
        "odd" => {
            local_type(element) == "publicationStatus" && is_atom_draft(&element.child("p").unwrap_or(element).text())
        }
        _ => false,
    }
}

fn add_title(description: &mut Description, element: &Element) {
    let trimmed = |mut title: String| {
        title.truncate(title.trim_end_matches([',', ' ']).len());
        title
    };
    let hashed = trimmed(hashed_line(element));
    let has_markup = element.elements().next().is_some();
    let spaced = has_markup.then(|| trimmed(line(element))).filter(|spaced| *spaced != hashed);
    description.add("title", hashed);
    description.add(SPACED_TITLE, spaced.unwrap_or_default());
    add_title_parts(description, element, "dates");
}

/// Adds the dates inside a title, and notes a "see" reference.
fn add_title_parts(description: &mut Description, element: &Element, dates_key: &str) {
    for child in public_children(element) {
        match child.name.as_str() {
            "unitdate" => dates::add(description, dates_key, child),
            name => {
                let is_see = |text: &str| if name == "ref" { says_see(text) } else { text.eq_ignore_ascii_case("see") };
                description.is_cross_reference |= matches!(name, "ref" | "emph") && is_see(&line(child));
                add_title_parts(description, child, UNHASHED_DATES);
            }
        }
    }
}

/// Whether text sends the reader elsewhere. "See also" does not, since there is something here too.
fn says_see(text: &str) -> bool {
    let mut words = text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    let mut next_is = |expected: &str| words.next().is_some_and(|word| word.eq_ignore_ascii_case(expected));
    next_is("see") && !next_is("also")
}

/// The public children that are chosen by name. If none is chosen, this adds the element's whole text instead.
fn chosen<'a>(
    description: &mut Description,
    key: &str,
    element: &'a Element,
    is_chosen: fn(&str) -> bool,
) -> impl Iterator<Item = &'a Element> + use<'a> {
    if !element.elements().any(|child| is_chosen(&child.name)) {
        description.add(key, line(element));
    }
    public_children(element).filter(move |child| is_chosen(&child.name))
}

fn add_heading(description: &mut Description, key: &str, element: &Element) {
    let label = text::heading(element);
    // A bare number means nothing without the name of its authority file, which MARC puts before it in brackets.
    let id = ["authfilenumber", "identifier"].into_iter().map(|name| element.attribute(name)).find(|id| !id.is_empty());
    let id = id.map(|id| match element.attribute("source") {
        source if source.is_empty() || id.contains("://") || id.starts_with('(') => tidy(id),
        source => tidy(&format!("({source}){id}")),
    });
    let roles = ["role", "relator"].map(|name| element.attribute(name));
    let roles = roles.into_iter().filter(|role| key == "contributors" && !role.is_empty());
    if let Some((companion, object)) =
        key::companion(key).zip(details::heading(&label, roles, id.as_deref().into_iter()))
    {
        description.add(companion, object);
    }
    description.add(key, label);
}

fn add_languages(description: &mut Description, element: &Element) {
    let found = chosen(description, "languages", element, |name| matches!(name, "language" | "languageset"));
    // A set also names scripts, such as Latin, which are not languages.
    let with_sets = found.flat_map(|child| public_children(child).chain([child]));
    for language in with_sets.filter(|child| child.name == "language") {
        match (line(language), tidy(language.attribute("langcode"))) {
            (name, code) if name.is_empty() => description.add("languages", code),
            (name, code) => {
                description.add("languages", name);
                description.add(key::LANGUAGE_CODES, code);
            }
        }
    }
}

/// Whether a container is a storage place, such as a shelf, which is for staff. Readers need only the box or folder.
fn is_storage(container_type: &str) -> bool {
    let kind = container_type.to_lowercase();
    ["shelf", "location", "room", "vault", "bay", "aisle", "barcode"].iter().any(|place| kind.contains(place))
}
