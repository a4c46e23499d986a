//! A finding aid's component, reduced to what is needed to recognise it in another edition.

use crate::work::hash;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use crate::json;
use crate::sketch::TitleSketch;
use crate::values::{MACHINE_KEYS, key};

/// The position of the collection itself in a list of components.
pub const COLLECTION: usize = 0;
/// A component keeps no more details than this.
const MOST_DETAILS: usize = 16;
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// One unit of a finding aid. A list of them starts with the collection, and has siblings in their order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Component {
    /// What follows the finding aid's id and a slash in its record's id. It is empty for the collection.
    pub id: String,
    /// See `Record::exporter_key`.
    pub exporter_key: Option<u64>,
    /// Its parent's position in the list.
    pub parent: usize,
    pub description: Description,
    /// Whether a later edition has left it out. It may yet come back.
    pub is_dropped: bool,
}

/// Hashes of what a component says of itself. Zero stands for a part that it lacks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Description {
    pub title: u64,
    pub sketch: TitleSketch,
    pub title_is_a_date: bool,
    pub dates: u64,
    /// One bit for each year that its dates name.
    pub years: u64,
    pub containers: u64,
    pub reference: u64,
    /// Its notes, names and addresses.
    pub rest: u64,
    /// Hashes of the details that few other components may have, whichever part they are in: its title, exact dates,
    /// item numbers and notes. They are sorted.
    pub details: Vec<u32>,
}

impl Description {
    pub fn new(title: Option<&str>, data: &str) -> Self {
        let title = title.unwrap_or_default();
        let mut description = Self { title: hash_of_words(title), sketch: TitleSketch::new(title), ..Self::default() };
        let mut details = Vec::from_iter(item_numbers(title).chain([description.title]).chain(first_day(title)));
        for (key, value) in json::object(data).unwrap_or_default() {
            let values = || json::list(value.get()).unwrap_or_else(|_| vec![value]).into_iter().map(RawValue::get);
            match &*key.0 {
                "dates" => {
                    description.dates = hash_of_words(value.get());
                    let numbers = value.get().split(|c: char| !c.is_ascii_digit()).filter(|number| number.len() == 4);
                    description.years =
                        numbers.flat_map(str::parse::<u64>).fold(0, |years, year| years | 1 << (year % 64));
                    let exact =
                        |date| first_day(date).or_else(|| (words(date).count() > 2).then(|| hash_of_words(date)));
                    details.extend(values().filter_map(exact));
                }
                "containers" => {
                    description.containers = hash_of_words(value.get());
                    details.extend(values().flat_map(item_numbers));
                }
                "reference" => description.reference = hash_of_words(value.get()),
                // Whole series share these, so they tell no component from another.
                "access_restrictions" | "use_restrictions" | "languages" | "repository" | "extent" | "genres" => {}
                // These repeat other keys or depend on other components, and editions that are stored may lack them.
                key::OWN_ACCESS_RESTRICTIONS | key::INFERRED_CONTAINERS | "related_urls" => {}
                key if MACHINE_KEYS.contains(&key) => {}
                _ => {
                    description.rest = description.rest.rotate_left(1) ^ xxh3_64(value.get().as_bytes());
                    details.extend(values().take(1).map(|text| xxh3_64(text.as_bytes())));
                }
            }
        }
        description.title_is_a_date =
            first_day(title).is_some() || (description.title != 0 && description.title == description.dates);
        description.details =
            details.into_iter().filter(|&hash| hash != 0).take(MOST_DETAILS).map(|hash| hash as u32).collect();
        description.details.sort_unstable();
        description.details.dedup();
        description
    }

    /// Whether nothing is known of the component, because its record was deleted or rejected.
    pub fn is_unknown(&self) -> bool {
        *self == Self::default()
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

/// Hashes the words of a text that have more digits than a year, such as `089.0143`. A range of years is not one.
fn item_numbers(text: &str) -> impl Iterator<Item = u64> {
    let is_number =
        |word: &&str| word.bytes().filter(u8::is_ascii_digit).count() > 4 && !words(word).all(|part| part.len() == 4);
    text.split(' ').filter(is_number).map(hash_of_words)
}

/// Hashes the month, day and year with which a date such as "Nov. 2-3, 2014" or "2 November 2014" starts.
fn first_day(date: &str) -> Option<u64> {
    let is_number = |word: &&str| word.bytes().all(|byte| byte.is_ascii_digit());
    let name = words(date).take(2).find(|word| !is_number(word))?.to_ascii_lowercase();
    let month = MONTHS.iter().position(|month| name.len() >= 3 && month.starts_with(&name))?;
    let numbers = || words(date).filter(is_number).flat_map(str::parse::<u16>);
    let (day, year) = (numbers().next().filter(|&day| day <= 31), numbers().find(|&year| year > 999)?);
    Some(u64::from_le_bytes(hash(&(month, day, year))))
}

/// Hashes text without its case and punctuation.
fn hash_of_words(text: &str) -> u64 {
    let (text, mut hasher, mut has_words) = (text.to_lowercase(), Xxh3Default::new(), false);
    for word in words(&text) {
        hasher.update(word.as_bytes());
        hasher.update(b" ");
        has_words = true;
    }
    if has_words { hasher.digest() } else { 0 }
}

impl Component {
    /// Whether the reader made its id from its description and place, so that the id tells nothing more.
    pub(super) fn has_hashed_id(&self) -> bool {
        let hash = self.id.split('-').next().unwrap_or_default();
        hash.len() == 16 && hash.bytes().all(|byte| byte.is_ascii_hexdigit())
    }
}

#[cfg(test)]
mod tests {
    use super::Description;

    #[test]
    fn keys_that_a_stored_edition_may_lack_are_no_edit() {
        let with_more = r#"{"inferred_containers":["box 1"],"notes":["Torn."],"own_access_restrictions":["Closed."],
            "related_urls":["https://a.example"],"url_details":[{"role":"copy"}],"year_ranges":["1944"]}"#;
        assert_eq!(Description::new(Some("Log"), with_more), Description::new(Some("Log"), r#"{"notes":["Torn."]}"#));
    }
}
