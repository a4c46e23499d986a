//! The search page's form, the filters in force, and the facets that narrow it.

use fonds_index::FacetValue;
use maud::{Html, html};

use super::asked::Asked;
use crate::site::page::{number, shortened};
use crate::site::work::field_name;

const SORTS: [(&str, &str); 4] =
    [("", "Relevance"), ("date", "Oldest first"), ("-date", "Newest first"), ("title", "Title")];

fn value_in_words(facet: &str, value: &str) -> String {
    match (facet, value) {
        ("online", "true") => "Available online".to_owned(),
        ("online", "false") => "Not online".to_owned(),
        _ => shortened(value, 80),
    }
}

pub fn form(asked: &Asked) -> Html {
    html! {
        form.search role="search" action="/" {
            label.words { "Words, an ISBN or a reference" input type="search" name="q" value=(asked.get("q")); }
            @if !asked.facets.is_empty() {
                @for (name, label) in [("from", "From year"), ("to", "To year")] {
                    label { (label) input name=(name) inputmode="numeric" value=(asked.get(name)); }
                }
                label.sort {
                    "Sort by"
                    select name="sort" { @for (value, label) in SORTS { option value=(value) selected[value == asked.get("sort")] { (label) } } }
                }
            }
            @for (name, value) in asked.filters() { input type="hidden" name=(name) value=(value); }
            @if !asked.get("within").is_empty() { input type="hidden" name="within" value=(asked.get("within")); }
            button { "Search" }
        }
    }
}

/// A link for each filter in force, which takes it off.
pub fn filters(asked: &Asked) -> Html {
    let named = asked.filters().map(|(name, value)| {
        (format!("{}: {}", field_name(name), value_in_words(name, value)), asked.without_filter(name, value))
    });
    let (from, to) = (asked.get("from"), asked.get("to"));
    let years =
        (!from.is_empty() || !to.is_empty()).then(|| (format!("Years: {from:.10}–{to:.10}"), asked.without_years()));
    let filters = Vec::from_iter(named.chain(years));
    html! {
        @if !filters.is_empty() {
            nav.choices.filters aria-label="Filters in force" {
                @for (text, address) in filters { a href=(address) aria-label={ "Remove " (text) } { (text) } }
            }
        }
    }
}

/// Lists each facet that could narrow the search. A facet that is filtered by already is left out, since a second value
/// would widen the search.
pub fn facets(asked: &Asked, facets: &[(String, Vec<FacetValue>)]) -> Option<Html> {
    let is_useful = |(name, values): &&(String, Vec<FacetValue>)| {
        values.iter().any(|of| name != "online" || of.value == "true")
            && asked.filters().all(|(filtered, _)| filtered != name)
    };
    let facets = Vec::from_iter(facets.iter().filter(is_useful));
    (!facets.is_empty()).then(|| {
        html! {
            aside #facets tabindex="-1" aria-label="Narrow the search" {
                @for (name, values) in facets {
                    section id={ "facet-" (name) } {
                        h2 { (field_name(name)) }
                        ul {
                            @for FacetValue { value, count } in values.iter().take(asked.listed(name)) {
                                li { a href=(asked.with(name, value)) { span { (value_in_words(name, value)) } " " span.count { (number(*count)) } } }
                            }
                            @if values.len() > asked.listed(name) && asked.get("facets") != name {
                                li { a.more href={ (asked.with("facets", name)) "#facet-" (name) } { "More…" } }
                            }
                        }
                    }
                }
            }
        }
    })
}
