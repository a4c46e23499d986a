//! Finds the values that the user's rules name in a unit's elements.

use super::text::{is_for_staff, is_internal, paragraphs};
use super::unit::Description;
use crate::draft::tidy;
use crate::rules::{EadPath, Selected};
use crate::xml::Element;

/// The paths that the rules read, and a count of the elements that have been searched for them.
pub struct Selector<'a> {
    paths: Vec<&'a EadPath>,
    elements: u64,
}

impl<'a> Selector<'a> {
    pub fn new(paths: Vec<&'a EadPath>) -> Self {
        Self { paths, elements: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.paths.is_empty()
    }

    /// Adds what the paths find in this element, which goes by `name`. Nothing internal is ever found.
    pub fn select(&mut self, description: &mut Description, name: &str, element: &Element) {
        if !self.is_empty() {
            self.search(description, name, element, &mut Vec::new());
        }
    }

    fn search<'e>(
        &mut self,
        description: &mut Description,
        name: &'e str,
        element: &'e Element,
        open: &mut Vec<(&'e str, u64)>,
    ) {
        if is_internal(element) {
            return;
        }
        self.elements += 1;
        open.push((name, self.elements));
        for path in &self.paths {
            let (above, steps) = open.split_at(open.len().saturating_sub(path.elements.len()));
            // What is inside a note for staff is found only by a path that names that note.
            if steps.iter().map(|(name, _)| name).eq(&path.elements)
                && !above.iter().any(|(name, _)| is_for_staff(name))
            {
                let value =
                    path.attribute.as_ref().map_or_else(|| paragraphs(element), |name| tidy(element.attribute(name)));
                let elements = steps.iter().map(|&(name, number)| (name.to_owned(), number)).collect();
                description.select(Selected { path: path.text.clone(), elements, value });
            }
        }
        element.elements().for_each(|child| self.search(description, &child.name, child, open));
        open.pop();
    }
}
