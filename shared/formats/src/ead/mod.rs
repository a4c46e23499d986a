//! EAD 2002 and EAD3 finding aids.
//!
//! A unitid is an id only if no later component repeats it, and a restriction may follow the components that
//! inherit it. So a finding aid is first read to its end, into a spool, and only then turned into records.

mod boxes;
mod dates;
mod describe;
mod links;
mod overview;
mod records;
mod select;
mod spool;
mod text;
mod unit;

use fonds_model::native::Fault;

use crate::xml::{Element, Parser, Token};
use crate::{Context, Emit, Item, rules};
use boxes::Survey;
use select::Selector;
use spool::Spool;
use text::is_internal;
use unit::{Description, Unit};

/// Reads the rest of an `ead` element.
pub fn read(parser: &mut Parser, ead: &Element, context: Context, emit: Emit) -> anyhow::Result<()> {
    let selector = Selector::new(rules::ead_paths(context.settings));
    let mut pass = FirstPass {
        parser,
        spool: Spool::new(),
        selector,
        survey: Survey::default(),
        has_overview: false,
        has_list: false,
    };
    let (mut identity, mut header) = (Element::default(), Description::default());
    while let Some(part) = pass.parser.child()? {
        match part.name.as_str() {
            "eadheader" | "control" => {
                while let Some(child) = pass.parser.child()? {
                    let is_identity = matches!(child.name.as_str(), "eadid" | "recordid");
                    if !is_identity && pass.selector.is_empty() {
                        pass.parser.skip()?;
                        continue;
                    }
                    let child = pass.parser.content(child)?;
                    if !is_internal(&part) {
                        pass.selector.select(&mut header, &child.name, &child);
                    }
                    if is_identity {
                        identity = child;
                    }
                }
            }
            "archdesc" if pass.spool.is_empty() => {
                let description = std::mem::take(&mut header);
                pass.unit(&part, Unit { description, ..Unit::new(&part, 0, is_internal(ead)) })?;
            }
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
        None => {
            let spool = if pass.has_overview && pass.has_list { overview::fold(pass.spool)? } else { pass.spool };
            records::emit_all(spool, &identity, pass.survey.boxes_are_named_once(), context, emit)
        }
    }
}

/// The first pass over a finding aid, which writes its units to the spool.
struct FirstPass<'a, 'input> {
    parser: &'a mut Parser<'input>,
    spool: Spool,
    selector: Selector<'a>,
    survey: Survey,
    /// Whether there are components in an overview, and whether there are others.
    has_overview: bool,
    has_list: bool,
}

/// What the `dsc` elements between a unit and its components say of them.
#[derive(Clone, Copy, Default)]
struct List {
    is_open: bool,
    is_hidden: bool,
    is_overview: bool,
}

/// A unit whose element is open.
struct OpenUnit {
    unit: Unit,
    /// Its number in the spool, once it is written. It must be written before its first component.
    number: Option<u64>,
}

impl FirstPass<'_, '_> {
    fn unit(&mut self, element: &Element, mut unit: Unit) -> anyhow::Result<()> {
        self.selector.select(&mut unit.description, if unit.depth == 0 { "archdesc" } else { "c" }, element);
        let list = List { is_overview: unit.is_in_overview, ..List::default() };
        let mut open = OpenUnit { unit, number: None };
        self.contents(&mut open, list)?;
        match open.number {
            None => self.write(&open.unit).map(drop),
            Some(number) => self.spool.amend(number, open.unit),
        }
    }

    fn write(&mut self, unit: &Unit) -> anyhow::Result<u64> {
        self.has_overview |= unit.is_in_overview;
        self.has_list |= !unit.is_in_overview && unit.depth > 0;
        self.survey.note(unit);
        self.spool.push(unit)
    }

    fn contents(&mut self, open: &mut OpenUnit, list: List) -> anyhow::Result<()> {
        loop {
            let element = match self.parser.token()? {
                Token::End => return Ok(()),
                Token::Start(element) => element,
                Token::Text(text) => {
                    let entity = text.trim();
                    if (list.is_open || open.unit.depth > 0) && entity.starts_with('&') && entity.ends_with(';') {
                        self.unread(self.parser.line(), entity);
                    }
                    continue;
                }
            };
            if is_component(&element.name) {
                if open.number.is_none() {
                    open.unit.has_components = true;
                    open.number = Some(self.write(&open.unit)?);
                    open.unit.description = Description::default();
                }
                let unit = Unit::new(&element, open.unit.depth + 1, list.is_hidden);
                self.unit(&element, Unit { is_in_overview: list.is_overview, ..unit })?;
            } else if element.name == "dsc" {
                let is_hidden = list.is_hidden || is_internal(&element);
                let says_overview =
                    ["type", "dsctype"].iter().any(|name| element.attribute(name).eq_ignore_ascii_case("analyticover"));
                // An internal overview is not folded into the list, which would publish it.
                let is_overview = if open.unit.depth == 0 { says_overview && !is_hidden } else { list.is_overview };
                self.contents(open, List { is_open: true, is_hidden, is_overview })?;
            } else {
                let element = self.parser.content(element)?;
                if element.name == "include" {
                    self.unread(element.line, "an XInclude");
                } else if holds_component(&element) {
                    let cause = format!("<{}> holds a component; move it out", element.name);
                    self.parser.note_damage(element.line, &cause);
                } else if !list.is_open || (element.name == "accessrestrict" && !list.is_hidden) {
                    describe::describe(&mut open.unit, &element);
                    self.selector.select(&mut open.unit.description, &element.name, &element);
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
