//! Turns a query into a condition that either engine can run.
//!
//! Each part that matches scores a fixed weight, and nothing depends on how common a word is. So both engines rank
//! alike, and a work's score changes only when the work does.

use fonds_model::search::{Facet, TextField, facet_key, typed_identifiers};
use fonds_model::values;
use strum::VariantArray;

use super::terms::{self, Term};
use crate::query::{InvalidQuery, Query};
use crate::schema::Schema;

const MOST_CHARACTERS: usize = 1000;
const MOST_TERMS: usize = 60;
const MOST_FILTER_VALUES: usize = 100;
/// What the whole query scores as a work's id or path, as one of its identifiers, and as a phrase of its title.
const AS_A_NAME: u16 = 4000;
const AS_AN_IDENTIFIER: u16 = 2000;
const AS_A_PHRASE: u16 = 3;

/// What a word scores in a field as it was typed, and in another form.
fn weights(field: TextField) -> (u16, u16) {
    match field {
        TextField::TitleWords => (20, 15),
        TextField::AuthorWords => (18, 6),
        TextField::SubjectWords => (10, 7),
        TextField::Text => (6, 5),
        TextField::AncestorWords => (4, 2),
    }
}

/// A field of exact values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tag {
    /// Its one value is `true`.
    Visible,
    HasChildren,
    /// A work's id, its path, or the id of a record that is merged into it.
    Name,
    Identifier,
    Ancestor,
    Parent,
    CollectionId,
    /// The facet at this position in the schema. Its values are given as `facet_key` writes them.
    Facet(usize),
}

/// Says which works match, and what each scores.
#[derive(Clone, Debug)]
pub enum Condition {
    /// All must hold. Their scores are added.
    All(Vec<Condition>),
    /// One must hold. The highest score counts.
    Best(Vec<Condition>),
    /// The first must hold. The second adds its score if it holds too.
    WithBonus(Box<[Condition; 2]>),
    /// The field has one of these words.
    AnyWord(TextField, Vec<String>, u16),
    /// The field has these words one after another. There are at least two.
    Phrase(TextField, Vec<String>, u16),
    AnyTag(Tag, Vec<String>, u16),
    /// The work's years overlap these.
    Years(Option<i32>, Option<i32>),
}

impl Condition {
    pub fn tag(tag: Tag, value: &str) -> Self {
        Self::AnyTag(tag, vec![value.to_owned()], 0)
    }

    pub fn of(query: &Query, schema: &Schema) -> Result<Self, InvalidQuery> {
        let mut all = vec![Self::tag(Tag::Visible, "true")];
        all.extend(query.within.as_ref().map(|id| Self::tag(Tag::Ancestor, id)));
        all.extend(query.parent.as_ref().map(|id| Self::tag(Tag::Parent, id)));
        if let Some((from, to)) = query.from.zip(query.to).filter(|(from, to)| from > to) {
            return Err(InvalidQuery(format!("the years run backwards, from {from} to {to}; put the earlier first")));
        }
        all.extend((query.from.is_some() || query.to.is_some()).then_some(Self::Years(query.from, query.to)));
        if query.filters.values().map(Vec::len).sum::<usize>() > MOST_FILTER_VALUES {
            return Err(InvalidQuery(format!(
                "a search may filter by {MOST_FILTER_VALUES} values at most; give fewer"
            )));
        }
        for (name, values) in &query.filters {
            all.push(filter(name, values, schema)?);
        }
        if !query.words.trim().is_empty() {
            all.push(typed(query.words.trim())?);
        }
        Ok(Self::All(all))
    }
}

/// Returns a facet's position in the schema.
pub fn facet_position(name: &str, schema: &Schema) -> Result<usize, InvalidQuery> {
    schema.facets().position(|facet| facet == name).ok_or_else(|| {
        let known = Vec::from_iter(schema.facets()).join(", ");
        InvalidQuery(format!("the index has no facet {name:.70?}, only {known}; to add one, name it under [search] and run `fonds reindex`"))
    })
}

/// A value is also tried in the normal form of its facet, so that `eng` finds English.
fn filter(name: &str, given: &[String], schema: &Schema) -> Result<Condition, InvalidQuery> {
    let facet = name.parse().ok();
    let normal = given.iter().flat_map(|value| match facet {
        Some(Facet::Language) => values::language(value),
        Some(Facet::Subject | Facet::Contributor | Facet::Genre | Facet::Repository) => vec![values::heading(value)],
        _ => Vec::new(),
    });
    let keys = given.iter().cloned().chain(normal).map(|value| facet_key(&value)).collect();
    let by_value = Condition::AnyTag(Tag::Facet(facet_position(name, schema)?), keys, 0);
    let by_id = || Condition::AnyTag(Tag::CollectionId, given.iter().map(|id| id.trim().to_owned()).collect(), 0);
    Ok(if facet == Some(Facet::Collection) { Condition::Best(vec![by_value, by_id()]) } else { by_value })
}

/// Refuses text that is longer than anyone types.
pub fn check_length(typed: &str) -> Result<(), InvalidQuery> {
    let count = || terms::pieces(typed).iter().map(|(_, terms)| terms.len()).sum::<usize>();
    if typed.chars().nth(MOST_CHARACTERS).is_some() || count() > MOST_TERMS {
        return Err(InvalidQuery(format!(
            "a search may have {MOST_TERMS} words and {MOST_CHARACTERS} characters at most; shorten it"
        )));
    }
    Ok(())
}

fn typed(typed: &str) -> Result<Condition, InvalidQuery> {
    check_length(typed)?;
    let (mut required, mut words) = (Vec::new(), Vec::new());
    for (piece, terms) in terms::pieces(typed).into_iter().filter(|(_, terms)| !terms.is_empty()) {
        words.extend(terms.iter().flat_map(|term| term.words.clone()));
        let mut ways = vec![Condition::All(terms.iter().map(anywhere).collect())];
        // Initials such as "U.S." are also written as one word.
        if terms.len() > 1
            && terms.iter().all(|term| matches!(&term.words[..], [word] if word.len() == 1))
            && piece.contains(char::is_alphabetic)
        {
            let joined = terms.iter().map(|term| &*term.words[0]).collect();
            ways.push(anywhere(&Term { words: vec![joined], forms: Vec::new(), field: terms[0].field }));
        }
        // Among other words, only something as long as a standard number is taken for an identifier.
        if piece.bytes().filter(u8::is_ascii_digit).count() > 6 {
            ways.push(Condition::AnyTag(Tag::Identifier, typed_identifiers(piece), weights(TextField::TitleWords).0));
        }
        required.push(Condition::Best(ways));
    }
    let by_words = (!required.is_empty()).then(|| match words.len() {
        1 => Condition::All(required),
        _ => Condition::WithBonus(
            [Condition::All(required), Condition::Phrase(TextField::TitleWords, words, AS_A_PHRASE)].into(),
        ),
    });
    // A number as short as a year is more often a word than a reference.
    let is_short_number = typed.len() <= 4 && typed.bytes().all(|byte| byte.is_ascii_digit());
    let exact = [
        Condition::AnyTag(Tag::Name, vec![typed.to_owned()], AS_A_NAME),
        Condition::AnyTag(
            Tag::Identifier,
            typed_identifiers(typed),
            if is_short_number { weights(TextField::SubjectWords).0 } else { AS_AN_IDENTIFIER },
        ),
    ];
    Ok(Condition::Best(by_words.into_iter().chain(exact).collect()))
}

/// Looks for a term in each field that it may be in.
fn anywhere(Term { words, forms, field }: &Term) -> Condition {
    let mut ways = Vec::new();
    for &field in TextField::VARIANTS.iter().filter(|&&other| field.is_none_or(|field| field == other)) {
        let (exact, other) = weights(field);
        ways.push(match words.len() {
            1 => Condition::AnyWord(field, words.clone(), exact),
            _ => Condition::Phrase(field, words.clone(), exact),
        });
        ways.extend((!forms.is_empty()).then(|| Condition::AnyWord(field, forms.clone(), other)));
    }
    Condition::Best(ways)
}
