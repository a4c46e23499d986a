//! Extracts the public description of a collection or a component from its EAD elements.

use fonds_model::limits::RECORD_BYTES;
use serde::{Deserialize, Serialize};

use crate::draft::tidy;
use crate::table::is_atom_draft;
use crate::xml::{Element, Node};

/// A unit of description: the collection, or one of its components.
#[derive(Debug, Serialize, Deserialize)]
pub struct Unit {
    pub line: u64,
    /// How many ancestors it has: 0 for the collection.
    pub depth: usize,
    pub id: String,
    /// The key by which its exporter knows it: ArchivesSpace's database key, or else an `id` such as a UUID.
    pub exporter_key: String,
    pub level: String,
    pub is_internal: bool,
    /// `title` and keys of `data`, each with one value.
    pub fields: Vec<(String, String)>,
    bytes: usize,
}

pub fn is_internal(element: &Element) -> bool {
    element.attributes.iter().any(|(name, value)| name == "audience" && value.trim().eq_ignore_ascii_case("internal"))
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

impl Unit {
    pub fn new(element: &Element, depth: usize, is_hidden: bool) -> Self {
        let level = match element.attribute("level").to_lowercase() {
            level if level == "otherlevel" => element.attribute("otherlevel").to_lowercase(),
            level if level.is_empty() && depth == 0 => "collection".to_owned(),
            level => level,
        };
        let (id, is_internal) = (tidy(element.attribute("id")), is_hidden || is_internal(element));
        let exporter_key = if is_random(&id) { id.clone() } else { String::new() };
        Self { line: element.line, depth, id, exporter_key, level, is_internal, fields: Vec::new(), bytes: 0 }
    }

    pub fn values(&self, key: &str) -> impl Iterator<Item = &str> {
        self.fields.iter().filter(move |(of, _)| of == key).map(|(_, value)| value.as_str())
    }

    pub fn reference(&self) -> &str {
        self.values("reference").next().unwrap_or_default()
    }

    pub fn is_too_large(&self) -> bool {
        self.bytes > RECORD_BYTES
    }

    fn add(&mut self, key: &str, value: String) {
        if !value.is_empty() && !self.is_too_large() {
            self.bytes += value.len() + key.len();
            self.fields.push((key.to_owned(), value));
        }
    }

    /// Adds what an element says of the unit. Only the elements listed here are published, which leaves out physloc,
    /// acqinfo, appraisal and processinfo.
    pub fn describe(&mut self, element: &Element) {
        self.is_internal |= hides_its_unit(element);
        if is_internal(element) {
            return;
        }
        match element.name.as_str() {
            "did" | "descgrp" | "add" | "admininfo" | "controlaccess" | "daogrp" | "daoset" | "physdescset"
            | "unitdatestructured" | "dateset" => element.elements().for_each(|child| self.describe(child)),
            "unittitle" => {
                self.add("title", line(element).trim_end_matches([',', ' ']).to_owned());
                element.elements().filter(|child| child.name == "unitdate").for_each(|date| self.describe(date));
            }
            // ArchivesSpace adds its database key as a second unitid. Its number outlasts a move to another repository.
            "unitid" if local_type(element) == "aspace_uri" => {
                self.exporter_key = line(element).rsplit('/').next().unwrap_or_default().to_owned();
            }
            "unitid" => self.add("reference", line(element)),
            "unitdate" => self.add("dates", line_or_attribute(element, "normal")),
            "datesingle" => self.add("dates", line_or_attribute(element, "standarddate")),
            "daterange" => {
                let public = |end| element.child(end).filter(|end| !is_internal(end));
                let date = |end| line_or_attribute(end, "standarddate");
                let ends = ["fromdate", "todate"].map(|end| public(end).map(date).unwrap_or_default());
                self.add("dates", if ends[0] == ends[1] { ends[0].clone() } else { ends.join("-") });
            }
            "container" => {
                let number = line(element);
                if !number.is_empty() && !is_storage(local_type(element)) {
                    self.add("containers", tidy(&format!("{} {number}", local_type(element))));
                }
            }
            "origination" => self.add_each("contributors", element, |name| name.ends_with("name")),
            "repository" => self.add_each("repository", element, |name| name.ends_with("name")),
            "langmaterial" => self.add_each("languages", element, |name| name == "language"),
            "physdesc" | "physdescstructured" => self.add("extent", line(element)),
            "subject" | "geogname" | "persname" | "corpname" | "famname" | "name" | "occupation" | "function"
            | "title" => self.add("subjects", line(element)),
            "genreform" => self.add("genres", line(element)),
            "dao" | "daoloc" => self.add("urls", tidy(element.attribute("href"))),
            "abstract" | "scopecontent" => self.add("description", paragraphs(element)),
            "accessrestrict" | "legalstatus" => self.add("access_restrictions", paragraphs(element)),
            "userestrict" => self.add("use_restrictions", paragraphs(element)),
            // AtoM writes its workflow as notes.
            "odd" if matches!(local_type(element), "publicationStatus" | "statusDescription" | "levelOfDetail") => {}
            "accruals" | "altformavail" | "arrangement" | "bibliography" | "bioghist" | "custodhist" | "didnote"
            | "fileplan" | "index" | "materialspec" | "note" | "odd" | "originalsloc" | "otherfindaid" | "phystech"
            | "prefercite" | "relatedmaterial" | "separatedmaterial" => {
                let heading = element.child("head").map(line).unwrap_or_default();
                match (heading.trim_end_matches(':'), paragraphs(element)) {
                    (heading, text) if heading.is_empty() || text.is_empty() => self.add("notes", text),
                    (heading, text) => self.add("notes", format!("{heading}: {text}")),
                }
            }
            _ => {}
        }
    }

    /// Adds the chosen children, or the whole text if there are none.
    fn add_each(&mut self, key: &str, element: &Element, is_chosen: fn(&str) -> bool) {
        let mut chosen = element.elements().filter(|child| is_chosen(&child.name)).peekable();
        if chosen.peek().is_none() {
            self.add(key, line(element));
        }
        for child in chosen.filter(|child| !is_internal(child)) {
            self.add(key, line_or_attribute(child, "langcode"));
        }
    }
}

/// Whether an id is too long to have been counted out, as a UUID is.
fn is_random(id: &str) -> bool {
    let mut runs = id.split(|c: char| !c.is_ascii_hexdigit() && c != '-');
    runs.any(|run| run.bytes().filter(|&byte| byte != b'-').count() >= 32)
}

fn local_type(element: &Element) -> &str {
    Some(element.attribute("localtype")).filter(|kind| !kind.is_empty()).unwrap_or(element.attribute("type"))
}

/// Whether a container is a storage place, such as a shelf, which is for staff. Readers need only the box or folder.
fn is_storage(container_type: &str) -> bool {
    let kind = container_type.to_lowercase();
    ["shelf", "location", "room", "vault", "bay", "aisle", "barcode"].iter().any(|place| kind.contains(place))
}

/// The element's public text on one line or, if it has none, the named attribute.
fn line_or_attribute(element: &Element, name: &str) -> String {
    Some(line(element)).filter(|text| !text.is_empty()).unwrap_or_else(|| tidy(element.attribute(name)))
}

fn line(element: &Element) -> String {
    tidy(&public_text(element))
}

fn paragraphs(element: &Element) -> String {
    let text = public_text(element);
    text.split(PARAGRAPH).map(tidy).filter(|paragraph| !paragraph.is_empty()).collect::<Vec<_>>().join("\n")
}

/// Marks a paragraph break in collected text. A line end cannot, because in XML it is only a blank.
const PARAGRAPH: char = '\u{c}';

fn public_text(element: &Element) -> String {
    let mut text = String::new();
    if !is_internal(element) {
        element.children.iter().for_each(|child| push_text(&mut text, child, true));
    }
    text
}

/// Appends a node's public text. A heading at the top level is left out, since it only labels the text.
fn push_text(text: &mut String, node: &Node, is_top_level: bool) {
    let element = match node {
        Node::Text(part) => return text.push_str(part),
        Node::Element(element) if is_internal(element) => return,
        Node::Element(element) => element,
    };
    let separator = match element.name.as_str() {
        "head" if is_top_level => return,
        "physloc" | "acqinfo" | "appraisal" | "processinfo" => return,
        "p" | "head" | "item" | "defitem" | "chronitem" | "row" | "indexentry" | "addressline" => Some(PARAGRAPH),
        "lb" | "entry" | "event" | "label" | "part" | "unitdate" | "datesingle" | "fromdate" | "todate" | "extent"
        | "quantity" | "unittype" | "physfacet" | "dimensions" | "language" => Some(' '),
        _ => None,
    };
    text.extend(separator);
    element.children.iter().for_each(|child| push_text(text, child, false));
    text.extend(separator.filter(|&separator| separator == PARAGRAPH || element.name == "label"));
}
