//! EAD 2002 and EAD3 finding aids.
//!
//! A unitid is an id only if no later component repeats it, and a restriction may follow the components that
//! inherit it. So a finding aid is first read to its end, into a spool, and only then turned into records.

mod describe;
mod records;
mod spool;

use fonds_rules::native::Fault;

use crate::xml::{Element, Parser, Token};
use crate::{Context, Emit, Item};
use describe::{Unit, is_internal};
use spool::Spool;

/// Reads the rest of an `ead` element.
pub fn read(parser: &mut Parser, ead: &Element, context: Context, emit: Emit) -> anyhow::Result<()> {
    let mut walk = Walk { parser, spool: Spool::new() };
    let mut identity = Element::default();
    while let Some(part) = walk.parser.child()? {
        match part.name.as_str() {
            "eadheader" | "control" => {
                while let Some(child) = walk.parser.child()? {
                    match child.name.as_str() {
                        "eadid" | "recordid" => identity = walk.parser.content(child)?,
                        _ => walk.parser.skip()?,
                    }
                }
            }
            "archdesc" if walk.spool.is_empty() => walk.unit(&part, 0, is_internal(ead))?,
            "archdesc" | "dsc" => {
                walk.parser
                    .note_damage(part.line, &format!("<{}> is outside the first <archdesc>; move it", part.name));
                walk.parser.skip()?;
            }
            _ => walk.parser.skip()?,
        }
    }
    let missing = || walk.spool.is_empty().then(|| Fault::new("the finding aid has no <archdesc>; export it again"));
    match walk.parser.take_damage().or_else(missing) {
        // Misplaced tags could put a closed file under an open series, so none of it is loaded.
        Some(fault) => emit(Item::excerpt(ead.line, fault, format!("finding aid {}", identity.text()).as_bytes())),
        None => records::emit_all(walk.spool.finish()?, &identity, context, emit),
    }
}

struct Walk<'a, 'input> {
    parser: &'a mut Parser<'input>,
    spool: Spool,
}

/// A unit whose element is open.
struct Open {
    unit: Unit,
    /// Its place in the spool, where it must be before its first component.
    number: Option<u64>,
}

impl Walk<'_, '_> {
    fn unit(&mut self, element: &Element, depth: usize, is_hidden: bool) -> anyhow::Result<()> {
        let mut open = Open { unit: Unit::new(element, depth, is_hidden), number: None };
        self.contents(&mut open, false, false)?;
        match open.number {
            None => self.spool.push(&open.unit).map(drop),
            Some(number) => self.spool.amend(number, open.unit),
        }
    }

    fn contents(&mut self, open: &mut Open, is_hidden: bool, in_list: bool) -> anyhow::Result<()> {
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
    // What EAD3 wraps is another document's.
    element.name != "objectxmlwrap"
        && element.elements().any(|child| is_component(&child.name) || holds_component(child))
}
