//! The user's link rules, and the conditions that they share with the MARC settings.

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
}

/// Adds to the draft the links and cites that the rules give.
pub fn apply(rules: &[Rule], draft: &mut Draft, marc: Option<&Record>) {
    for rule in rules {
        let names: Vec<String> = (rule.field.values(draft, marc).into_iter())
            .filter(|&(_, field)| rule.when.as_ref().is_none_or(|when| when.holds(draft, marc, field)))
            .filter_map(|(value, _)| rule.name(value))
            .collect();
        match rule.into {
            Target::Links => draft.links.extend(names),
            Target::Cites => draft.cites.extend(names),
        }
    }
}
