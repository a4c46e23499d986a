//! Folds an overview of the series into the full list that repeats them, so that each series is one record.

use std::collections::HashMap;

use anyhow::ensure;
use fonds_model::values::years_in;

use super::spool::{MEMORY_BYTES, Spool};
use super::unit::{SPACED_TITLE, UNHASHED_DATES, Unit};

/// The units of a finding aid's overviews, in document order.
#[derive(Default)]
struct Overview {
    entries: Vec<Entry>,
    /// The entry with this parent and name, or `None` if there are several.
    by_name: HashMap<(Option<usize>, Name), Option<usize>>,
}

struct Entry {
    unit: Unit,
    parent: Option<usize>,
    /// Whether the full list has it too.
    is_repeated: bool,
}

/// What an overview and a list may both call a series, from the surest to the least sure.
#[derive(PartialEq, Eq, Hash)]
enum Name {
    Reference(String),
    Title(String),
    /// The title without its numbers, since only one of the two may give its dates.
    Words(String),
}

/// Returns the units with each series that both an overview and a list have as one, in the list's place.
pub fn fold(mut spool: Spool) -> anyhow::Result<Spool> {
    let mut overview = Overview::read(&mut spool)?;
    let mut twins = Vec::new();
    for unit in spool.units()? {
        if let Some(at) = overview.twin(&unit?, &mut twins) {
            overview.entries[at].is_repeated = true;
        }
    }
    let mut folded = Spool::new();
    // The open units of the list that have a twin, each with its depth.
    let mut open: Vec<(usize, usize)> = Vec::new();
    let mut has_moved = false;
    let mut entries = 0..;
    for unit in spool.units()? {
        let mut unit = unit?;
        while let Some((_, at)) = open.pop_if(|(depth, _)| *depth >= unit.depth) {
            overview.move_the_rest(at, &mut folded)?;
        }
        if unit.is_in_overview {
            let entry = entries.next().and_then(|at| overview.entries.get(at));
            has_moved = entry.is_some_and(|entry| entry.is_repeated || (entry.parent.is_some() && has_moved));
            if has_moved {
                continue;
            }
        } else if let Some(at) = overview.twin(&unit, &mut twins) {
            merge(&mut unit, &overview.entries[at].unit);
            open.push((unit.depth, at));
        }
        folded.push(&unit)?;
    }
    for (_, at) in open.into_iter().rev() {
        overview.move_the_rest(at, &mut folded)?;
    }
    Ok(folded)
}

impl Overview {
    fn read(spool: &mut Spool) -> anyhow::Result<Self> {
        let (mut overview, mut open, mut bytes) = (Self::default(), Vec::<(usize, usize)>::new(), 0);
        for unit in spool.units()? {
            let unit = unit?;
            while open.pop_if(|(depth, _)| *depth >= unit.depth).is_some() {}
            if !unit.is_in_overview {
                continue;
            }
            bytes += size_of::<Entry>() + unit.description.memory();
            ensure!(
                bytes <= 4 * MEMORY_BYTES,
                "line {}: the <dsc> is too large to be an overview of another; change its type from analyticover",
                unit.line
            );
            let (at, parent) = (overview.entries.len(), open.last().map(|&(_, at)| at));
            for name in names(&unit) {
                overview.by_name.entry((parent, name)).and_modify(|only| *only = None).or_insert(Some(at));
            }
            open.push((unit.depth, at));
            overview.entries.push(Entry { unit, parent, is_repeated: false });
        }
        Ok(overview)
    }

    /// The entry that a unit of the list repeats. `twins` holds those of its ancestors, and gains its own.
    fn twin(&self, unit: &Unit, twins: &mut Vec<Option<usize>>) -> Option<usize> {
        twins.resize(unit.depth, None);
        let parent = twins.last().copied().flatten();
        let agree = |own: &str, others: &str| own.is_empty() || others.is_empty() || own == others;
        let is_same = |&at: &usize| {
            let other = &self.entries[at].unit;
            agree(&unit.level, &other.level) && agree(&words(unit.reference(), true), &words(other.reference(), true))
        };
        let may_have_one = !unit.is_in_overview && (unit.depth == 1 || parent.is_some());
        let years = |unit: &Unit| years_in(unit.values("title").next()?);
        let named = |name: Name| {
            let is_sure = !matches!(name, Name::Words(_));
            let at = (*self.by_name.get(&(parent, name))?)?;
            let has_other_years =
                || years(unit).zip(years(&self.entries[at].unit)).is_some_and(|(own, others)| own != others);
            (is_sure || !has_other_years()).then_some(at)
        };
        let find = || names(unit).filter_map(named).find(is_same);
        let twin = may_have_one.then(find).flatten();
        twins.push(twin);
        twin
    }

    /// Writes the entries beneath a repeated one that the list lacks, as its last components. It does so only once.
    fn move_the_rest(&mut self, at: usize, spool: &mut Spool) -> anyhow::Result<()> {
        let depth = self.entries[at].unit.depth;
        let mut is_moving = false;
        for entry in self.entries[at + 1..].iter_mut().take_while(|entry| entry.unit.depth > depth) {
            if entry.parent == Some(at) {
                is_moving = !entry.is_repeated && entry.unit.is_in_overview;
            }
            if is_moving {
                entry.unit.is_in_overview = false;
                spool.push(&entry.unit)?;
            }
        }
        Ok(())
    }
}

fn names(unit: &Unit) -> impl Iterator<Item = Name> {
    let title = unit.values("title").next().unwrap_or_default();
    let names = [
        Name::Reference(words(unit.reference(), true)),
        Name::Title(words(title, true)),
        Name::Words(words(title, false)),
    ];
    names.into_iter().filter(|(Name::Reference(text) | Name::Title(text) | Name::Words(text))| !text.is_empty())
}

/// Text in lower case, without its punctuation or the word "series".
fn words(text: &str, keeps_numbers: bool) -> String {
    let text = text.to_lowercase();
    let words = text.split(|c: char| !(c.is_alphabetic() || (keeps_numbers && c.is_numeric())));
    words.filter(|word| !["", "series", "subseries"].contains(word)).collect::<Vec<_>>().join(" ")
}

/// Adds to a unit of the list what the overview says of it. The list's title and reference stand.
fn merge(unit: &mut Unit, overview: &Unit) {
    let mut more = overview.description.clone();
    let has_title = unit.values("title").next().is_some();
    more.fields.retain(|(key, _)| match key.as_str() {
        "title" | SPACED_TITLE => !has_title,
        "reference" => unit.reference().is_empty(),
        _ => true,
    });
    for (key, _) in more.fields.iter_mut().filter(|(key, _)| key == "dates") {
        UNHASHED_DATES.clone_into(key);
    }
    unit.description.append(more);
    unit.is_internal |= overview.is_internal;
    if unit.level.is_empty() {
        unit.level.clone_from(&overview.level);
    }
}
