//! The public text of an EAD element, with blanks and breaks where its markup implies them.

use crate::draft::{tidied, tidy};
use crate::xml::{Element, Node};

/// Marks a paragraph break in collected text. A line end cannot, because in XML it is only a blank.
const PARAGRAPH: char = '\u{c}';
/// From here on, Unicode has the scripts that are written without blanks between words.
const UNSPACED: char = '\u{2e80}';

pub fn is_internal(element: &Element) -> bool {
    element.attributes.iter().any(|(name, value)| name == "audience" && value.trim().eq_ignore_ascii_case("internal"))
}

/// Whether an element of this name is for staff, whatever its `audience`.
pub fn is_for_staff(name: &str) -> bool {
    matches!(name, "physloc" | "acqinfo" | "appraisal" | "processinfo")
}

/// The children of an element that may be published with it.
pub fn public_children(element: &Element) -> impl Iterator<Item = &Element> {
    element.elements().filter(|child| !is_internal(child) && !is_for_staff(&child.name))
}

pub fn local_type(element: &Element) -> &str {
    Some(element.attribute("localtype")).filter(|kind| !kind.is_empty()).unwrap_or(element.attribute("type"))
}

/// The element's public text on one line.
pub fn line(element: &Element) -> String {
    tidied(collect(element, Collector::default()))
}

/// The same, as it is hashed into ids. They are permanent, so this text must never change.
pub fn hashed_line(element: &Element) -> String {
    tidied(collect(element, Collector { is_for_id: true, ..Collector::default() }))
}

/// The element's public text, with a line for each paragraph.
pub fn paragraphs(element: &Element) -> String {
    let text = collect(element, Collector::default());
    text.split(PARAGRAPH).map(tidy).filter(|paragraph| !paragraph.is_empty()).collect::<Vec<_>>().join("\n")
}

/// A name or subject on one line. EAD3 leaves the punctuation between its parts to the reader.
pub fn heading(element: &Element) -> String {
    let is_loose_text = |node: &Node| matches!(node, Node::Text(text) if !text.trim().is_empty());
    if element.child("part").is_none() || element.children.iter().any(is_loose_text) {
        return line(element);
    }
    let is_name = element.name != "geogname" && element.name.ends_with("name");
    let mut text = String::new();
    for part in public_children(element) {
        let words = line(part);
        let is_subdivision =
            ["v", "x", "y", "z", "topical", "geographic", "temporal", "genre_form"].contains(&local_type(part));
        let separator = match element.name.as_str() {
            _ if text.is_empty() || words.is_empty() => "",
            _ if text.ends_with("--") || words.starts_with(['-', '(']) => " ",
            _ if is_subdivision || !(is_name || element.name == "title") => " -- ",
            _ if text.ends_with([',', ':', ';']) => " ",
            "persname" | "famname" => ", ",
            _ if text.ends_with('.') => " ",
            _ => ". ",
        };
        text.extend([separator, &words]);
    }
    text
}

fn collect(element: &Element, mut collector: Collector) -> String {
    if !is_internal(element) {
        element.children.iter().for_each(|child| collector.push(child, element, true));
    }
    collector.text
}

/// Text on its way out of a tree.
#[derive(Default)]
struct Collector {
    text: String,
    /// The markup that has passed since the last text.
    edge: Edge,
    is_for_id: bool,
}

/// The edge of an element that holds a phrase. It parts two words where the file has no blank between them.
#[derive(Clone, Copy, Default)]
enum Edge {
    #[default]
    None,
    Start,
    End,
}

impl Collector {
    /// Appends a node's public text. A heading at the top level is left out, since it only labels the text.
    fn push(&mut self, node: &Node, parent: &Element, is_top_level: bool) {
        let element = match node {
            Node::Text(text) => return self.push_text(text),
            Node::Element(element) if is_internal(element) || is_for_staff(&element.name) => return,
            Node::Element(element) if is_top_level && element.name == "head" => return,
            Node::Element(element) => element,
        };
        let name = element.name.as_str();
        let (before, after) = match name {
            "p" | "head" | "item" | "defitem" | "chronitem" | "row" | "indexentry" | "addressline" => {
                (Some(PARAGRAPH), Some(PARAGRAPH))
            }
            "label" => (Some(' '), Some(' ')),
            "lb" | "entry" | "event" | "part" => (Some(' '), None),
            "unitdate" | "datesingle" | "fromdate" | "todate" | "extent" | "quantity" | "unittype" | "physfacet"
            | "dimensions" | "language"
                if self.is_for_id =>
            {
                (Some(' '), None)
            }
            "bibref" | "archref" if !self.is_for_id && lists_references(parent) => (Some(PARAGRAPH), Some(PARAGRAPH)),
            _ => (None, None),
        };
        // These may style part of a word.
        let is_phrase = !self.is_for_id && !matches!(name, "emph" | "abbr" | "expan" | "foreign" | "num");
        self.text.extend(before);
        if is_phrase {
            self.edge = Edge::Start;
        }
        element.children.iter().for_each(|child| self.push(child, element, false));
        self.text.extend(after);
        if is_phrase {
            self.edge = Edge::End;
        }
    }

    fn push_text(&mut self, text: &str) {
        let Some(first) = text.chars().next() else { return };
        let starts_word = match std::mem::take(&mut self.edge) {
            Edge::None => false,
            Edge::Start => first.is_alphanumeric() || "([<\"“".contains(first),
            // A small letter after an element is the end of its word, as in a plural.
            Edge::End => first.is_uppercase() || first.is_numeric() || "([".contains(first),
        };
        if starts_word && first < UNSPACED && self.ends_word() {
            self.text.push(' ');
        }
        self.text.push_str(text);
    }

    fn ends_word(&self) -> bool {
        // A straight quotation mark closes if something comes before it, and otherwise opens.
        let last = self.text.strip_suffix('"').unwrap_or(&self.text).chars().next_back();
        last.is_some_and(|last| last < UNSPACED && (last.is_alphanumeric() || ",.;:!?)]”".contains(last)))
    }
}

fn lists_references(element: &Element) -> bool {
    matches!(element.name.as_str(), "bibliography" | "otherfindaid" | "relatedmaterial" | "separatedmaterial")
}
