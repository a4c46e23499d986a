//! The search page: its form, and one page of results.

use std::collections::BTreeSet;

use axum::extract::{self, State};
use fonds_catalogue::words::counted;
use fonds_index::Query;
use fonds_model::Document;
use maud::{Markup, html};
use serde::Deserialize;

use super::page::{Answer, frame, number, pager, shortened, title};
use super::{Shared, links, work};
use crate::wording::breadcrumb;

const PAGE: usize = 20;
/// A cluster pages no further than 10,000 results.
const MOST_PAGES: usize = 10_000 / PAGE;

/// The query of the search page.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Params {
    q: String,
    source: String,
    r#type: String,
    within: String,
    page: usize,
}

impl Params {
    fn address(&self, within: &str, page: usize) -> String {
        let page = if page > 1 { page.to_string() } else { String::new() };
        let Self { q, source, r#type, .. } = self;
        links::to("/", &[("q", q), ("source", source), ("type", r#type), ("within", within), ("page", &page)])
    }
}

fn form(asked: &Params, sources: &[String], works: &[Document]) -> Markup {
    let sources: BTreeSet<&String> = sources.iter().chain([&asked.source]).filter(|name| !name.is_empty()).collect();
    let kinds: BTreeSet<&String> = works.iter().flat_map(|work| &work.kind).collect();
    html! {
        form.search role="search" action="/" {
            label.words { "Words, an id or a path" input type="search" name="q" value=(asked.q); }
            label {
                "Source"
                select name="source" {
                    option value="" { "Any" }
                    @for source in sources { option value=(source) selected[*source == asked.source] { (source) } }
                }
            }
            label { "Type" input name="type" list="types" placeholder="Any" value=(asked.r#type); }
            datalist #types { @for kind in kinds { option value=(kind) {} } }
            @if !asked.within.is_empty() { input type="hidden" name="within" value=(asked.within); }
            button { "Search" }
        }
    }
}

fn result(work: &Document) -> Markup {
    html! {
        li {
            a.title href=(links::work(&work.id)) { (shortened(title(&work.title), 200)) }
            @if let Some(relations) = work.relations.as_ref().filter(|relations| !relations.ancestors.is_empty()) {
                p.quiet { "In " (shortened(&breadcrumb(relations), 200).replace(" > ", " › ")) }
            }
            (work::facts(work))
        }
    }
}

pub async fn page(State(site): Shared, extract::Query(asked): extract::Query<Params>) -> Answer {
    let page = asked.page.clamp(1, MOST_PAGES);
    let given = |value: &String| Some(value.clone()).filter(|value| !value.is_empty());
    let within = match given(&asked.within) {
        Some(id) => Some(work::visible(&site, &id, |target| asked.address(target, 1)).await?),
        None => None,
    };
    let query = Query {
        words: asked.q.clone(),
        source: given(&asked.source),
        kind: given(&asked.r#type),
        ancestor: given(&asked.within),
        parent: None,
        offset: (page - 1) * PAGE,
        limit: PAGE,
    };
    let ((total, works), sources) = (site.search(&query).await?, site.sources().await?);
    let pages = (total as usize).div_ceil(PAGE).min(MOST_PAGES);
    let main = html! {
        div.column {
            h1 { "Search the catalogue" }
            (form(&asked, &sources, &works))
            p.summary role="status" {
                strong { (counted(total, "work")) }
                @if let Some(work) = &within {
                    " within " a href=(links::work(&work.id)) { (shortened(title(&work.title), 80)) }
                    " · " a href=(asked.address("", 1)) { "search everywhere" }
                }
                @if total > PAGE as u64 && !works.is_empty() {
                    " · showing " (number(query.offset as u64 + 1))
                    " to " (number((query.offset + works.len()) as u64))
                }
            }
            @if total == 0 {
                p.card.quiet { "A work must have every word. Try fewer words, or any source and type." }
            } @else {
                ol.results.card { @for work in &works { (result(work)) } }
            }
            (pager(page, pages, |page| asked.address(&asked.within, page)))
        }
    };
    Ok(frame(if asked.q.is_empty() { "Search" } else { &asked.q }, "/", main))
}
