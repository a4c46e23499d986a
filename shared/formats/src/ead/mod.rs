//! EAD 2002 and EAD3 finding aids.
//!
//! A unitid is an id only if no later component repeats it, and a restriction may follow the components that
//! inherit it. So a finding aid is first read to its end, into a spool, and only then turned into records.

mod describe;
mod records;
mod spool;

use fonds_model::native::Fault;

use crate::xml::{Element, Parser, Token};
use crate::{Context, Emit, Item};
use describe::{Unit, is_internal};
use spool::Spool;

/// Reads the rest of an `ead` element.
pub fn read(parser: &mut Parser, ead: &Element, context: Context, emit: Emit) -> anyhow::Result<()> {
    let mut pass = FirstPass { parser, spool: Spool::new() };
    let mut identity = Element::default();
    while let Some(part) = pass.parser.child()? {
        match part.name.as_str() {
            "eadheader" | "control" => {
                while let Some(child) = pass.parser.child_named(&["eadid", "recordid"])? {
                    identity = pass.parser.content(child)?;
                }
            }
            "archdesc" if pass.spool.is_empty() => pass.unit(&part, 0, is_internal(ead))?,
            "archdesc" | "dsc" => {
                let cause = format!("<{}> is outside the first <archdesc>; move it", part.name);
                pass.parser.note_damage(part.line, &cause);
                pass.parser.skip()?;
            }
            _ => pass.parser.skip()?,
        }
    }
    let missing = || pass.spool.is_empty().then(|| Fault::new("the finding aid has no <archdesc>; export it again"));
    match pass.parser.take_damage().or_else(missing) {
        // Misplaced tags could put a closed file under an open series, so none of it is loaded.
        Some(fault) => emit(Item::excerpt(ead.line, fault, format!("finding aid {}", identity.text()).as_bytes())),
        None => records::emit_all(pass.spool, &identity, context, emit),
    }
}

/// The first pass over a finding aid, which writes its units to the spool.
struct FirstPass<'a, 'input> {
    parser: &'a mut Parser<'input>,
    spool: Spool,
}

/// A unit whose element is open.
struct OpenUnit {
    unit: Unit,
    /// Its number in the spool, once it is written. It must be written before its first component.
    number: Option<u64>,
}

impl FirstPass<'_, '_> {
    fn unit(&mut self, element: &Element, depth: usize, is_hidden: bool) -> anyhow::Result<()> {
        let mut open = OpenUnit { unit: Unit::new(element, depth, is_hidden), number: None };
        self.contents(&mut open, false, false)?;
        match open.number {
            None => self.spool.push(&open.unit).map(drop),
            Some(number) => self.spool.amend(number, open.unit),
        }
    }

    fn contents(&mut self, open: &mut OpenUnit, is_hidden: bool, in_list: bool) -> anyhow::Result<()> {
        loop {
            let element = match self.parser.token()? {
                Token::End => return Ok(()),
                Token::Start(element) => element,
                Token::Text(text) => {
                    let entity = text.trim();
                    if (in_list || open.unit.depth > 0) && entity.starts_with('&') && entity.ends_with(';') {
                        self.unread(self.parser.line(), entity);
                    }
                    continue;
                }
            };
            if is_component(&element.name) {
                if open.number.is_none() {
                    open.number = Some(self.spool.push(&open.unit)?);
                    open.unit.fields.clear();
                }
                self.unit(&element, open.unit.depth + 1, is_hidden)?;
            } else if element.name == "dsc" {
                self.contents(open, is_hidden || is_internal(&element), true)?;
            } else {
                let element = self.parser.content(element)?;
                if element.name == "include" {
                    self.unread(element.line, "an XInclude");
                } else if holds_component(&element) {
                    let cause = format!("<{}> holds a component; move it out", element.name);
                    self.parser.note_damage(element.line, &cause);
                } else if !in_list || (element.name == "accessrestrict" && !is_hidden) {
                    open.unit.describe(&element);
                }
            }
        }
    }

    fn unread(&mut self, line: u64, what: &str) {
        let cause = format!("{what:.40} may hold components, and is not fetched; export the finding aid as one file");
        self.parser.note_damage(line, &cause);
    }
}

fn is_component(name: &str) -> bool {
    matches!(name.as_bytes(), b"c" | [b'c', b'0'..=b'9', b'0'..=b'9'])
}

fn holds_component(element: &Element) -> bool {
    // The content of EAD3's `objectxmlwrap` belongs to another document.
    element.name != "objectxmlwrap"
        && element.elements().any(|child| is_component(&child.name) || holds_component(child))
}
