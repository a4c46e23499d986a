//! Hands a file to the reader of its format, and does the same for each member of an archive.

use std::io::Read;
use std::sync::Arc;

use anyhow::{Result, ensure};
use fonds_model::line;
use fonds_model::native::Fault;

use crate::archive::{self, Visit};
use crate::budget::Budget;
use crate::detect::{self, Format};
use crate::input::{self, Input};
use crate::{Context, Emit, Item, Origin, Settings, json, marc, table, xml_search};

/// How many archives a file may be inside.
const ARCHIVE_DEPTH: usize = 3;

/// Reads one input, which is a file of records or an archive of them.
pub fn read(file: impl Read, origin: Origin, settings: &Settings, emit: Emit) -> Result<()> {
    let budget = &Budget::default();
    let mut walk = Walk { source: origin.source, settings, budget, emit, members: 0, is_stopped: false };
    walk.file(&mut budget.packed(file), origin.name, None)
}

/// A file inside an archive.
struct Member {
    /// What rejects call it, such as `a.mrc in inner.zip`.
    name: Arc<str>,
    /// How many archives it is inside.
    depth: usize,
}

/// The state of reading one input.
struct Walk<'a> {
    source: Option<&'a str>,
    settings: &'a Settings,
    budget: &'a Budget,
    emit: Emit<'a>,
    /// How many members have been started.
    members: u64,
    /// Whether `emit` has failed. That is no fault of a member, and stops everything.
    is_stopped: bool,
}

impl Walk<'_> {
    fn file(&mut self, content: &mut dyn Read, path: &str, member: Option<&Member>) -> Result<()> {
        let (settings, source, in_full_load) = (self.settings, self.source, table::is_full_load(path));
        let context = Context { source, settings, header: None };
        let input = input::open(content, self.budget)?;
        let emit = &mut |mut item| {
            if let Item::Record { record, .. } = &mut item {
                record.in_full_load = in_full_load;
            }
            self.give(item, member)
        };
        match detect::format(&input.head)? {
            Format::JsonLines => json::lines::read(input.buffered(), context, emit),
            Format::JsonDocument => json::document::read(input, context, emit),
            Format::Xml => xml_search::read(input, context, emit),
            Format::Marc => marc::iso2709::read(input, context, emit),
            Format::Table => table::read(input, Origin { name: path, source }, settings, emit),
            Format::Tar => self.archive(archive::tar::read, input, member),
            Format::Zip => self.archive(archive::zip::read, input, member),
        }
    }

    /// Reads each member. One that cannot be read becomes a reject, and the others are read all the same.
    fn archive(&mut self, read: fn(Input, Visit) -> Result<()>, input: Input, outer: Option<&Member>) -> Result<()> {
        let depth = outer.map_or(0, |outer| outer.depth) + 1;
        ensure!(depth <= ARCHIVE_DEPTH, "archives are nested over {ARCHIVE_DEPTH} deep; unpack the outer ones");
        read(input, &mut |path, content| {
            let own = format!("{:.300}", path.trim_start_matches("./")).replace(char::is_control, " ");
            let name = outer.map_or_else(|| own.clone(), |outer| format!("{own} in {}", outer.name));
            let member = Member { name: name.into(), depth };
            self.members += 1;
            match content.and_then(|content| self.file(content, path, Some(&member))) {
                Err(error) if !self.is_stopped => {
                    self.budget.check()?;
                    // A reject with no text would count only as a warning.
                    let text = format!("the file {own}");
                    self.give(
                        Item::excerpt(line::END, Fault::new(format!("{error:#}")), text.as_bytes()),
                        Some(&member),
                    )
                }
                outcome => outcome,
            }
        })
    }

    fn give(&mut self, item: Item, member: Option<&Member>) -> Result<()> {
        let item = match member {
            Some(member) => item.in_member(self.members, &member.name),
            None => item,
        };
        (self.emit)(item).inspect_err(|_| self.is_stopped = true)
    }
}
