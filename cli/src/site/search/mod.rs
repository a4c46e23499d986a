//! The search page: its form, one page of results, and their facets.

mod asked;
mod controls;
mod hit;

use asked::{Asked, PAGE};
use axum::extract::{self, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use fonds_catalogue::ErrorKind;
use fonds_catalogue::words::counted;
use fonds_index::{DEEPEST, Highlighter};
use maud::{Html, html};

use super::page::{Answer, capitalised, frame, number, pager, shortened, title};
use super::{Shared, links, work};

/// Later pages have no numbers, and are reached by cursor.
const MOST_PAGES: usize = DEEPEST / PAGE;

fn framed(asked: &Asked, content: Html) -> Response {
    let main = html! { h1 { "Search the catalogue" } (controls::form(asked)) (controls::filters(asked)) (content) };
    frame(&if asked.get("q").is_empty() { "Search".to_owned() } else { shortened(asked.get("q"), 80) }, "/", main)
}

/// Gives the form back with what is wrong with it.
fn refused(asked: &Asked, cause: &str) -> Response {
    (StatusCode::BAD_REQUEST, framed(asked, html! { p.card.refusal role="alert" { (capitalised(cause)) "." } }))
        .into_response()
}

pub async fn page(State(site): Shared, extract::Query(parameters): extract::Query<Vec<(String, String)>>) -> Answer {
    let asked = Asked::new(parameters, &site.schema().await?);
    let within = match asked.get("within") {
        "" => None,
        id => Some(work::visible(&site, id, |target| asked.with("within", target)).await?),
    };
    let (page, is_by_cursor) = (asked.page().min(MOST_PAGES), !asked.get("cursor").is_empty());
    let query = match asked.query(page) {
        Ok(query) => query,
        Err(cause) => return Ok(refused(&asked, &cause)),
    };
    let found = match site.search(&query).await {
        Err(error) if error.kind == ErrorKind::Invalid => return Ok(refused(&asked, &error.to_string())),
        found => found?,
    };
    let pages = (found.total as usize).div_ceil(PAGE).clamp(1, MOST_PAGES);
    if asked.page() > pages && !is_by_cursor {
        return Ok(Redirect::temporary(&asked.at_page(pages)).into_response());
    }
    let highlighter = Highlighter::new(&query.words);
    let hits = found
        .hits
        .iter()
        .map(|of| hit::hit(&of.document()?, &asked, &highlighter))
        .collect::<anyhow::Result<Vec<_>>>()?;
    let facets = controls::facets(&asked, &found.facets);
    let content = html! {
        p.summary role="status" {
            strong { (counted(found.total, "work")) }
            @if let Some(work) = &within {
                " within " a href=(links::work(&work.id)) { (shortened(title(&work.title), 80)) }
                " · " a href=(asked.with("within", "")) { "search everywhere" }
            }
            @if found.total > PAGE as u64 && !is_by_cursor {
                " · showing " (number(query.offset as u64 + 1)) " to " (number((query.offset + hits.len()) as u64))
            }
            @if facets.is_some() { " · " a href="#facets" { "narrow the search" } }
        }
        div.found.narrowable[facets.is_some()] {
            div {
                @if found.total == 0 {
                    p.card.quiet { "A work must have every word. Try fewer words, or take a filter off." }
                } @else if hits.is_empty() {
                    p.card.quiet { "There are no more." }
                } @else {
                    ol.results.card { @for hit in hits { (hit) } }
                }
                @if !is_by_cursor { (pager(page, pages, |page| asked.at_page(page))) }
                @if is_by_cursor || page == MOST_PAGES {
                    nav.pager aria-label="Later pages" {
                        @if is_by_cursor { a href=(asked.at_page(1)) { "First page" } }
                        @if let Some(next) = &found.next { a rel="next" href=(asked.with("cursor", next)) { "Next" } }
                    }
                }
            }
            @if let Some(facets) = facets { (facets) }
        }
    };
    Ok(framed(&asked, content))
}
