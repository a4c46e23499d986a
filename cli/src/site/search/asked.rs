//! What the search page's address asks for, and the addresses that differ from it in one thing.

use fonds_index::{Query, Schema};
use fonds_model::search::facet_key;

use crate::site::links;
use crate::site::page::page_number;

pub const PAGE: usize = 20;
const FACET_VALUES: usize = 8;
/// How many values are listed of the one facet that is opened out.
const MORE_FACET_VALUES: usize = 100;
const PARAMETERS: [&str; 8] = ["q", "within", "from", "to", "sort", "page", "cursor", "facets"];

/// The parameters of the address that mean something and have a value, in their order.
#[derive(Clone)]
pub struct Asked {
    parameters: Vec<(String, String)>,
    /// The facets that the index has.
    pub facets: Vec<String>,
}

impl Asked {
    pub fn new(mut parameters: Vec<(String, String)>, schema: &Schema) -> Self {
        let facets = Vec::from_iter(schema.facets().map(str::to_owned));
        parameters.retain(|(name, value)| {
            !value.trim().is_empty() && (PARAMETERS.contains(&name.as_str()) || schema.has_filter(name))
        });
        Self { parameters, facets }
    }

    /// A parameter's value, or nothing.
    pub fn get(&self, name: &str) -> &str {
        self.parameters.iter().find(|(other, _)| other == name).map_or("", |(_, value)| value)
    }

    pub fn filters(&self) -> impl Iterator<Item = &(String, String)> {
        self.parameters.iter().filter(|(name, _)| !PARAMETERS.contains(&name.as_str()))
    }

    pub fn page(&self) -> usize {
        page_number(self.get("page"))
    }

    /// How many values of a facet to list.
    pub fn listed(&self, facet: &str) -> usize {
        if self.get("facets") == facet { MORE_FACET_VALUES } else { FACET_VALUES }
    }

    /// The same search from its first page, without the parameters that `is_dropped` picks.
    fn restarted(&self, is_dropped: impl Fn(&str, &str) -> bool) -> Self {
        let mut other = self.clone();
        other
            .parameters
            .retain(|(name, value)| !["page", "cursor"].contains(&name.as_str()) && !is_dropped(name, value));
        other
    }

    /// The address of the same search from its first page, with one parameter set, or left out if `value` is empty.
    pub fn with(&self, name: &str, value: &str) -> String {
        let mut other =
            self.restarted(|other, _| other == name || (other == "facets" && !["page", "cursor"].contains(&name)));
        other.parameters.push((name.to_owned(), value.to_owned()));
        other.address()
    }

    pub fn without_filter(&self, name: &str, value: &str) -> String {
        self.restarted(|other, its| other == name && facet_key(its) == facet_key(value)).address()
    }

    pub fn without_years(&self) -> String {
        self.restarted(|name, _| ["from", "to"].contains(&name)).address()
    }

    pub fn at_page(&self, page: usize) -> String {
        self.with("page", &if page > 1 { page.to_string() } else { String::new() })
    }

    fn address(&self) -> String {
        links::to("/", &Vec::from_iter(self.parameters.iter().map(|(name, value)| (name.as_str(), value.as_str()))))
    }

    /// The search to run, or what is wrong with the address.
    pub fn query(&self, page: usize) -> Result<Query, String> {
        let given = |name| Some(self.get(name).to_owned()).filter(|value| !value.is_empty());
        let year = |name| {
            given(name)
                .map(|text| text.trim().parse().map_err(|_| format!("{text:.20?} is not a year; write one like 1920")))
        };
        let sort =
            given("sort").map(|sort| sort.parse().map_err(|_| "sort by relevance, date, -date or title".to_owned()));
        let mut query = Query {
            words: self.get("q").to_owned(),
            within: given("within"),
            from: year("from").transpose()?,
            to: year("to").transpose()?,
            facets: self.facets.clone(),
            // One value more shows whether a facet has more.
            facet_values: 1 + if self.get("facets").is_empty() { FACET_VALUES } else { MORE_FACET_VALUES },
            sort: sort.transpose()?.unwrap_or_default(),
            cursor: given("cursor"),
            offset: (page - 1) * PAGE,
            limit: PAGE,
            ..Query::default()
        };
        self.filters().for_each(|(name, value)| query.filters.entry(name.clone()).or_default().push(value.clone()));
        Ok(query)
    }
}
