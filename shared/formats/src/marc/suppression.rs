//! What keeps a MARC record from the public: the user's rules, and its own system's flag.

use serde::Deserialize;

use super::{Field, Record, Settings};
use crate::draft::Draft;
use crate::rules::{Condition, Original};

/// A configured rule that hides the records that meet its condition.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    #[serde(flatten)]
    condition: Condition,
    #[serde(default)]
    hides: Hides,
}

/// How much a rule or flag hides, from least to most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Hides {
    /// That record alone.
    Record,
    /// The record, what is merged with it and what lies beneath it.
    #[default]
    Work,
}

/// The most that any rule or flag hides, or `None` if the record is public.
pub fn hides(record: &Record, draft: &Draft, settings: &Settings) -> Option<Hides> {
    let by_rules = settings.suppress.iter().filter(|rule| rule.condition.holds(draft, Original::Marc(record)));
    let is_flagged = settings.default_suppress
        && (record.folio_fields().any(|field| field.is_set(b"t"))
            || (is_from_koha(record) && record.tagged(b"942").any(|field| field.is_set(b"n"))));
    by_rules.map(|rule| rule.hides).chain(is_flagged.then_some(Hides::Record)).max()
}

/// The fields that are not flagged. FOLIO adds an 856 for each online copy, and flags those of suppressed copies.
pub fn unflagged_fields<'a>(record: &'a Record, settings: &Settings) -> impl Iterator<Item = &'a Field<'a>> {
    let has_flags = settings.default_suppress && record.folio_fields().next().is_some();
    record.fields.iter().filter(move |field| !(has_flags && &field.tag == b"856" && field.is_set(b"t")))
}

/// Koha writes its record numbers in 999 $c and $d.
fn is_from_koha(record: &Record) -> bool {
    record.tagged(b"999").flat_map(|field| field.values(b"cd")).any(|number| number.trim().parse::<u64>().is_ok())
}
