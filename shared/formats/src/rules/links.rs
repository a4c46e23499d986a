//! The user's link rules.

use fonds_model::Status;
use std::collections::{BTreeMap, BTreeSet};

use fonds_model::native::Fault;
use serde::Deserialize;

use super::condition::{Condition, FieldName, Original, Pattern, allows, kept};
use crate::draft::Draft;

/// A configured rule that turns the values of one field into a record's links or cites.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LinkRule {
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

/// The field of the record that receives a rule's names.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Target {
    #[default]
    Links,
    Cites,
}

impl LinkRule {
    pub(super) fn fields(&self) -> impl Iterator<Item = &FieldName> {
        self.when.iter().chain(&self.unless).map(|condition| &condition.field).chain([&self.field])
    }

    fn name(&self, value: &str) -> Option<String> {
        let value = kept(self.pattern.as_ref(), value)?;
        // A placeholder such as `*` or `-` would join every record that has it.
        value.contains(char::is_alphanumeric).then(|| [&self.prefix, value.trim()].concat())
    }

    fn names(&self, draft: &Draft, original: Original) -> Vec<String> {
        (self.field.values(draft, original).into_iter())
            .filter(|&(_, place)| allows([&self.when, &self.unless], draft, original, place))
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
pub fn apply(rules: &[LinkRule], draft: &mut Draft, original: Original) {
    let mut aids: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    let mut added = Vec::new();
    for rule in rules {
        for name in rule.names(draft, original) {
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
