//! A small part of an XML document, held as a tree.

use std::borrow::Cow;

use crate::draft::tidy;

/// An XML element and its content. Names are in lower case and have no namespace prefix.
#[derive(Debug, Default)]
pub struct Element {
    pub name: String,
    pub line: u64,
    pub attributes: Vec<(String, String)>,
    pub children: Vec<Node>,
}

/// One child of an element.
#[derive(Debug)]
pub enum Node {
    Element(Element),
    Text(String),
}

impl Element {
    /// The trimmed value of an attribute, or empty text if it is absent.
    pub fn attribute(&self, name: &str) -> &str {
        self.attributes.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value.trim())
    }

    pub fn elements(&self) -> impl Iterator<Item = &Element> {
        self.children.iter().filter_map(|node| match node {
            Node::Element(element) => Some(element),
            Node::Text(_) => None,
        })
    }

    pub fn child(&self, name: &str) -> Option<&Element> {
        self.elements().find(|element| element.name == name)
    }

    /// Its text and its descendants', with blanks as written.
    pub fn raw_text(&self) -> Cow<'_, str> {
        let mut parts = self.children.iter().map(|node| match node {
            Node::Element(element) => element.raw_text(),
            Node::Text(text) => text.into(),
        });
        // A lone part is borrowed and not copied.
        if self.children.len() == 1 { parts.next().unwrap_or_default() } else { Cow::Owned(parts.collect()) }
    }

    pub fn text(&self) -> String {
        tidy(&self.raw_text())
    }
}
