//! One work in the list of results, with the words that matched marked.

use anyhow::Result;
use fonds_index::Highlighter;
use fonds_model::search::is_searched;
use fonds_model::{Document, Relative};
use maud::{Html, html};

use super::asked::Asked;
use crate::description::distinguishing_details;
use crate::site::page::{shortened, title};
use crate::site::{links, work};

/// About how many bytes of a note are shown before its first match, and in all.
const BEFORE_A_MATCH: usize = 60;
const EXCERPT: usize = 220;
/// Only this much of each value is looked through for a match.
const MOST_SCANNED: usize = 20_000;

fn marked(text: &str, highlighter: &Highlighter) -> Html {
    let matches = highlighter.matches(text);
    let starts = [0].into_iter().chain(matches.iter().map(|range| range.end));
    html! {
        @for (start, range) in starts.zip(&matches) { (text[start..range.start]) mark { (text[range.clone()]) } }
        (text[matches.last().map_or(0, |range| range.end)..])
    }
}

/// The collection and the two nearest ancestors. Those between them are left out, since the nearest tell hits apart.
fn place(ancestors: &[Relative]) -> String {
    let named = |ancestor: &Relative| shortened(ancestor.title.as_deref().unwrap_or(&ancestor.id), 70);
    match ancestors {
        [top, _, .., above, parent] => [named(top), "…".to_owned(), named(above), named(parent)].join(" › "),
        all => Vec::from_iter(all.iter().map(named)).join(" › "),
    }
}

/// The first stretch of the work's description that has a match which is not among those `shown` already.
fn excerpt(work: &Document, shown: &str, highlighter: &Highlighter) -> Result<Option<(String, String)>> {
    let seen = Vec::from_iter(highlighter.matches(shown).into_iter().map(|range| shown[range].to_lowercase()));
    let has_ancestors = work.relations.as_ref().is_some_and(|relations| !relations.ancestors.is_empty());
    let fields = work::data(work)?.into_iter().filter(|(key, _)| is_searched(key, has_ancestors));
    for (key, lines) in [("other_titles".to_owned(), work.other_titles.clone())].into_iter().chain(fields) {
        for line in &lines {
            let mut matches = highlighter.matches(&line[..line.floor_char_boundary(MOST_SCANNED)]).into_iter();
            let Some(found) = matches.find(|range| !seen.contains(&line[range.clone()].to_lowercase())) else {
                continue;
            };
            let before = line.floor_char_boundary(found.start.saturating_sub(BEFORE_A_MATCH));
            let start =
                line[before..found.start].find(' ').filter(|_| before > 0).map_or(before, |blank| before + blank + 1);
            return Ok(Some((
                work::field_name(&key),
                format!("{}{}", if start > 0 { "…" } else { "" }, shortened(&line[start..], EXCERPT)),
            )));
        }
    }
    Ok(None)
}

pub fn hit(work: &Document, asked: &Asked, highlighter: &Highlighter) -> Result<Html> {
    let (heading, details) = (shortened(title(&work.title), 200), distinguishing_details(work)?.join(" · "));
    let place = place(work.relations.as_ref().map_or(&[], |relations| &relations.ancestors));
    let excerpt =
        if asked.get("q").is_empty() { None } else { excerpt(work, &format!("{heading} {details}"), highlighter)? };
    Ok(html! {
        li {
            a.title href=(links::work(&work.id)) { (marked(&heading, highlighter)) }
            @if !details.is_empty() { p.details { (marked(&details, highlighter)) } }
            @if !place.is_empty() { p.quiet { "In " (marked(&place, highlighter)) } }
            @if let Some((name, text)) = excerpt { p.quiet.excerpt { (name) ": " (marked(&text, highlighter)) } }
            (work::facts(work, |kind| asked.with("type", kind)))
        }
    })
}
