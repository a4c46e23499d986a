//! The search fields of a visible work, as a function of its document.

use serde::Deserialize;
use strum::{EnumCount, EnumString, IntoStaticStr, VariantArray};

use super::identifiers;
use super::words::{push_words, words};
use crate::built::BuiltDocument;
use crate::collections::Set;
use crate::json::{self, Object, Text};
use crate::values::{self, IdentifierKind, key, texts_of};

/// A facet's value is cut to this many bytes, and so is an ancestor's title.
const VALUE_BYTES: usize = 400;
/// A work has no more values of one facet than this.
const MOST_VALUES: usize = 1000;
/// Besides the collection's title, those of this many of the nearest ancestors are searched.
const SEARCHED_ANCESTORS: usize = 10;
/// Titles are sorted by this many of their first bytes.
const SORTED_BYTES: usize = 80;

/// A field of words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum TextField {
    /// The work's titles, the alternative ones included.
    TitleWords,
    AuthorWords,
    SubjectWords,
    /// All the text of `data`.
    Text,
    /// The titles of the work's ancestors.
    AncestorWords,
}

/// Something that works are filtered and counted by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Facet {
    Source,
    Type,
    Collection,
    Subject,
    Contributor,
    Genre,
    Language,
    Repository,
    Online,
}

/// All that the index holds of a visible work besides its document.
#[derive(Debug, Default)]
pub struct SearchFields {
    /// The folded words of each `TextField`, with blanks between them.
    pub texts: [String; TextField::COUNT],
    /// The values of each `Facet`, and then of each facet that the user has added.
    pub facets: Vec<Vec<String>>,
    pub identifiers: Vec<String>,
    /// Its path, and the ids of the records that are merged into it.
    pub names: Vec<String>,
    pub ancestors: Vec<String>,
    /// The id of the top of its hierarchy, which may be its own.
    pub collection_id: Option<String>,
    pub has_children: bool,
    pub years: Option<(i32, i32)>,
    /// How many words its title has. Of two works that match equally well, the one with fewer comes first.
    pub title_length: u32,
    /// Its title in a form that sorts, and then its id, so that no two works have the same.
    pub sort_title: String,
}

/// The parts of a document that are searched, apart from `data`.
#[derive(Deserialize)]
struct Searchable<'a> {
    #[serde(borrow)]
    source: Option<Text<'a>>,
    title: Option<Text<'a>>,
    r#type: Option<Text<'a>>,
    path: Option<String>,
    #[serde(default)]
    other_titles: Vec<Text<'a>>,
    #[serde(default)]
    merged: Vec<String>,
    #[serde(default)]
    relations: Lineage<'a>,
}

#[derive(Default, Deserialize)]
struct Lineage<'a> {
    #[serde(borrow)]
    ancestors: Vec<Ancestor<'a>>,
    child_count: u64,
}

#[derive(Deserialize)]
struct Ancestor<'a> {
    id: String,
    #[serde(borrow)]
    title: Option<Text<'a>>,
}

/// Whether the words of a key of `data` are searched. A work's access notes repeat its ancestors', so if it has any
/// ancestors only its own are.
pub fn is_searched(key: &str, has_ancestors: bool) -> bool {
    match key {
        "access_restrictions" => !has_ancestors,
        key::OWN_ACCESS_RESTRICTIONS => has_ancestors,
        key => !values::MACHINE_KEYS.contains(&key),
    }
}

/// Writes a facet's value with single blanks, and no longer than the index keeps it.
fn tidy(value: &str) -> String {
    let is_plain = |word: &str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_graphic());
    if value.len() <= VALUE_BYTES && value.split(' ').all(is_plain) {
        return value.to_owned();
    }
    let words = value.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let value = Vec::from_iter(words).join(" ");
    value[..value.floor_char_boundary(VALUE_BYTES)].trim_end().to_owned()
}

/// The form in which two values of a facet are compared, which ignores case and stray blanks.
pub fn facet_key(value: &str) -> String {
    let mut key = tidy(value);
    if key.is_ascii() {
        key.make_ascii_lowercase();
        return key;
    }
    // A cluster lowers each letter to one letter, so İ must lose its dot here too.
    key.chars().filter_map(|c| if c == 'ς' { Some('σ') } else { c.to_lowercase().next() }).collect()
}

fn distinct<T: AsRef<str>>(values: impl IntoIterator<Item = T>) -> Vec<String> {
    let mut values =
        Vec::from_iter(values.into_iter().map(|value| tidy(value.as_ref())).filter(|value| !value.is_empty()));
    if values.len() > 1 {
        let mut seen = Set::default();
        values.retain(|value| seen.len() < MOST_VALUES && seen.insert(facet_key(value)));
    }
    values
}

/// Leaves out a first article, and puts each number's length before it so that 2 sorts before 10.
fn sort_title(words: &[String], id: &str) -> String {
    let has_article = words.len() > 1 && ["a", "an", "the"].contains(&words[0].as_str());
    let mut key = String::new();
    for word in &words[usize::from(has_article)..] {
        let digits = word.trim_start_matches('0');
        match digits.bytes().take_while(u8::is_ascii_digit).count() {
            _ if !word.starts_with(|c: char| c.is_ascii_digit()) => key.extend([word, " "]),
            length => key.extend([&length.min(9).to_string(), digits, " "]),
        }
    }
    // Works with no title come last.
    let key = if words.is_empty() { "\u{10fffd}" } else { &key[..key.floor_char_boundary(SORTED_BYTES)] };
    format!("{key} {id}")
}

impl SearchFields {
    /// `own_facets` are the keys of `data` that the user has added as facets.
    pub fn of(built: &BuiltDocument, own_facets: &[String]) -> serde_json::Result<Self> {
        let work: Searchable = serde_json::from_slice(&built.json)?;
        let data: Object = if built.data().is_empty() { Object::new() } else { serde_json::from_slice(built.data())? };
        let Lineage { ancestors, child_count } = work.relations;
        let title = work.title.as_ref().map_or("", |title| &title.0);
        let (subjects, genres, contributors) =
            (values::subjects(&data), values::genres(&data), values::contributors(&data));

        let mut texts: [String; TextField::COUNT] = Default::default();
        let mut add = |field: TextField, text: &str| push_words(&mut texts[field as usize], text);
        let titles = work.title.iter().chain(&work.other_titles).map(|title| title.0.clone());
        titles.chain(texts_of(&data, "alternative_titles")).for_each(|title| add(TextField::TitleWords, &title));
        contributors.iter().for_each(|name| add(TextField::AuthorWords, name));
        subjects.iter().chain(&genres).for_each(|heading| add(TextField::SubjectWords, heading));
        for (_, value) in data.iter().filter(|(key, _)| is_searched(&key.0, !ancestors.is_empty())) {
            let items = if value.get().starts_with('[') { json::list(value.get())? } else { vec![*value] };
            items.into_iter().try_for_each(|item| json::words(item.get()).map(|text| add(TextField::Text, &text)))?;
        }
        for title in ancestors
            .iter()
            .take(1)
            .chain(ancestors.iter().skip(1).rev().take(SEARCHED_ANCESTORS))
            .flat_map(|of| &of.title)
        {
            add(TextField::AncestorWords, &title.0[..title.0.floor_char_boundary(VALUE_BYTES)]);
        }

        let collection = match ancestors.first() {
            Some(top) => Some((top.id.as_str(), top.title.as_ref().map_or("", |title| &title.0))),
            None => (child_count > 0).then_some((built.id.as_str(), title)),
        };
        let values_of = |facet: &Facet| match facet {
            Facet::Source => {
                distinct(work.source.iter().map(|of| &*of.0).chain(built.members.sources.iter().map(|of| &**of)))
            }
            Facet::Type => {
                distinct(work.r#type.iter().map(|of| &*of.0).chain(built.members.kinds.iter().map(|of| &**of)))
            }
            Facet::Collection => distinct(collection.map(|(id, title)| if title.is_empty() { id } else { title })),
            Facet::Subject => distinct(&subjects),
            Facet::Contributor => distinct(&contributors),
            Facet::Genre => distinct(&genres),
            Facet::Language => distinct(values::languages(&data)),
            Facet::Repository => {
                let names = ["repository", key::COLLECTION_REPOSITORY].into_iter().flat_map(|key| texts_of(&data, key));
                distinct(names.map(|name| values::heading(&name)))
            }
            Facet::Online => vec![values::is_online(&data).to_string()],
        };
        let own_values = own_facets.iter().map(|key| distinct(texts_of(&data, key)));
        let identifiers = values::identifiers(&data).into_iter().map(|identifier| match identifier.kind {
            IdentifierKind::CallNumber | IdentifierKind::Reference | IdentifierKind::Other => {
                identifiers::key(&identifier.value)
            }
            _ => identifiers::number_key(&identifier.value),
        });
        let title_words = Vec::from_iter(words(title));
        let years = values::years(&data).or_else(|| values::years_in_title(title).filter(|_| !ancestors.is_empty()));
        Ok(Self {
            texts,
            facets: Facet::VARIANTS.iter().map(values_of).chain(own_values).collect(),
            identifiers: distinct(identifiers),
            collection_id: collection.map(|(id, _)| id.to_owned()),
            names: work.path.into_iter().chain(work.merged).collect(),
            ancestors: ancestors.into_iter().map(|ancestor| ancestor.id).collect(),
            has_children: child_count > 0,
            years,
            title_length: title_words.len() as u32,
            sort_title: sort_title(&title_words, &built.id),
        })
    }
}
