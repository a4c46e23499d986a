//! The user's link rules, and the conditions that they share with the MARC settings.

use fonds_model::Status;
use std::collections::{BTreeMap, BTreeSet};

use fonds_model::native::Fault;
use regex::Regex;
use serde::Deserialize;

use crate::draft::Draft;
use crate::marc_record::{Field, Record, Selector};

/// A configured rule that turns the values of one field into a record's links or cites.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    field: FieldName,
    pattern: Option<Pattern>,
    prefix: String,
    when: Option<Condition>,
    unless: Option<Condition>,
    /// Whether the rule's names are those of finding aids. If this is not given, ids in another source are.
    finding_aid: Option<bool>,
    #[serde(default)]
    into: Target,
}

/// A configured test that some value of a field matches a pattern.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Condition {
    field: FieldName,
    matches: Pattern,
}

/// The field of the record that receives a rule's names.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Target {
    #[default]
    Links,
    Cites,
}

/// The field that a rule or condition reads.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
enum FieldName {
    Marc(Selector),
    /// A field of the converted record, whatever its format was.
    Converted(String),
}

impl TryFrom<String> for FieldName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let is_marc = text == "leader" || !text.starts_with(char::is_alphabetic) || text.contains('$');
        if is_marc { text.try_into().map(Self::Marc) } else { Ok(Self::Converted(text)) }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct Pattern(Regex);

impl TryFrom<String> for Pattern {
    type Error = regex::Error;

    fn try_from(text: String) -> Result<Self, regex::Error> {
        Regex::new(&text).map(Self)
    }
}

impl FieldName {
    /// Each value, with the MARC field that holds it.
    fn values<'a>(&self, draft: &'a Draft, marc: Option<&'a Record>) -> Vec<(&'a str, Option<&'a Field<'a>>)> {
        match (self, marc) {
            (Self::Converted(key), _) => draft.values(key).iter().map(|value| (value.as_str(), None)).collect(),
            (Self::Marc(_), None) => Vec::new(),
            (Self::Marc(selector), Some(record)) => {
                let values = |field| selector.values(field).into_iter().map(move |value| (value, Some(field)));
                record.fields.iter().flat_map(values).collect()
            }
        }
    }
}

impl Condition {
    /// Whether any value matches. If the condition has the same MARC tag as `within`, only that field is tested.
    pub fn holds(&self, draft: &Draft, marc: Option<&Record>, within: Option<&Field>) -> bool {
        self.field.values(draft, marc).into_iter().any(|(value, field)| {
            let elsewhere = field.zip(within).is_some_and(|(a, b)| a.tag == b.tag && !std::ptr::eq(a, b));
            !elsewhere && self.matches.0.is_match(value)
        })
    }
}

impl Rule {
    fn name(&self, value: &str) -> Option<String> {
        let value = match &self.pattern {
            Some(pattern) => pattern.0.captures(value).and_then(|found| found.get(1).or(found.get(0)))?.as_str(),
            None => value,
        };
        // A placeholder such as `*` or `-` would join every record that has it.
        value.contains(char::is_alphanumeric).then(|| [&self.prefix, value.trim()].concat())
    }

    fn names(&self, draft: &Draft, marc: Option<&Record>) -> Vec<String> {
        (self.field.values(draft, marc).into_iter())
            .filter(|&(_, field)| self.when.as_ref().is_none_or(|when| when.holds(draft, marc, field)))
            .filter(|&(_, field)| !self.unless.as_ref().is_some_and(|unless| unless.holds(draft, marc, field)))
            .filter_map(|(value, _)| self.name(value))
            .collect()
    }

    /// If the name is taken for a finding aid's, returns its source, or the scheme of a shared key. A reader cannot
    /// look the name up, so it goes by the name's form.
    fn finding_aid_scope<'a>(&self, name: &'a str, own_source: &str) -> Option<&'a str> {
        let (scope, rest) = name.split_at(name.find(['/', ':']).unwrap_or(0));
        self.finding_aid.unwrap_or(rest.starts_with('/') && scope != own_source).then_some(scope)
    }
}

/// Adds to the draft the links and cites that the rules give.
///
/// A record that names several finding aids of one source would merge them, so it gets a warning and none of them.
/// A suppressed record keeps them, so that it hides them all.
pub fn apply(rules: &[Rule], draft: &mut Draft, marc: Option<&Record>) {
    let mut aids: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    let mut added = Vec::new();
    for rule in rules {
        for name in rule.names(draft, marc) {
            if let Some(scope) = rule.finding_aid_scope(&name, &draft.source) {
                aids.entry(scope.to_owned()).or_default().insert(name.clone());
            }
            added.push((rule.into, name));
        }
    }
    for rivals in aids.values().filter(|names| names.len() > 1 && draft.status != Status::Suppressed) {
        added.retain(|(_, name)| !rivals.contains(name));
        draft.warnings.push(several_finding_aids(rivals));
    }
    for (target, name) in added {
        match target {
            Target::Links => draft.links.push(name),
            Target::Cites => draft.cites.push(name),
        }
    }
}

fn several_finding_aids(names: &BTreeSet<String>) -> Fault {
    const LISTED: usize = 5;
    let listed: Vec<String> = names.iter().take(LISTED).map(|name| format!("{name:.100}")).collect();
    let cause = format!(
        "the link rules name {} finding aids ({}{}), so the record links to none of them; narrow the rule with `when` \
         or `unless`, or give it `finding_aid = false` if these records should all merge",
        names.len(),
        listed.join(", "),
        if names.len() > LISTED { ", …" } else { "" },
    );
    Fault::in_field("links", cause)
}
