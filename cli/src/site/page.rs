//! The frame of every page, and the pieces that several pages use. Maud escapes all text.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use indicatif::HumanCount;
use maud::{DOCTYPE, Html, html};

pub use crate::wording::shortened;

const SECTIONS: [(&str, &str); 3] = [("/", "Search"), ("/problems", "Problems"), ("/status", "Status")];

/// What a page's handler returns: the page, or a response in its place.
pub type Answer = Result<Response, EarlyResponse>;

/// A response that takes the place of the page: a redirect, a notice or a failure.
pub struct EarlyResponse(pub Box<Response>);

impl IntoResponse for EarlyResponse {
    fn into_response(self) -> Response {
        *self.0
    }
}

impl<E: std::fmt::Display> From<E> for EarlyResponse {
    /// Turns any error into a failure page. The cause may name files, servers or content, so it goes only to the
    /// terminal.
    fn from(error: E) -> Self {
        crate::terminal::remark(&format!("A page failed: {error:#}"));
        let advice = html! { "The terminal that runs " code { "fonds serve" } " has the cause." };
        notice(StatusCode::INTERNAL_SERVER_ERROR, "This page cannot be shown", advice)
    }
}

/// Wraps a page's content in the site's head and navigation. `section` is the address of the navigation's item to mark,
/// if any.
pub fn frame(title: &str, section: &str, main: Html) -> Response {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Fonds" }
                link rel="stylesheet" href="/style.css";
                link rel="icon" href="/icon.svg";
            }
            body {
                a.skip href="#main" { "Skip to the content" }
                header.top {
                    div {
                        a.brand href="/" { img src="/icon.svg" alt="" width="24" height="24"; "Fonds" }
                        nav aria-label="Site" {
                            @for (address, name) in SECTIONS {
                                a href=(address) aria-current=[current(address == section)] { (name) }
                            }
                        }
                    }
                }
                main #main tabindex="-1" { (main) }
            }
        }
    };
    axum::response::Html(page.into_string()).into_response()
}

/// The value of `aria-current`.
pub fn current(is_current: bool) -> Option<&'static str> {
    is_current.then_some("page")
}

pub fn notice(status: StatusCode, heading: &str, text: Html) -> EarlyResponse {
    let main = html! { div.notice { h1 { (heading) } p { (text) } p { a href="/" { "Search the catalogue" } } } };
    EarlyResponse(Box::new((status, frame(heading, "", main)).into_response()))
}

pub fn not_found(text: &str) -> EarlyResponse {
    notice(StatusCode::NOT_FOUND, "Not found", html! { (text) })
}

pub fn title(title: &Option<String>) -> &str {
    title.as_deref().unwrap_or("Untitled")
}

pub fn number(count: u64) -> String {
    HumanCount(count).to_string()
}

/// Reads a page number. Anything else that was typed in its place counts as the first page.
pub fn page_number(text: &str) -> usize {
    text.trim().parse().unwrap_or(1).max(1)
}

pub fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// Links to the first, last and neighbouring pages of a list. Pages count from 1.
pub fn pager(page: usize, pages: usize, address: impl Fn(usize) -> String) -> Html {
    let shown = |other: &usize| *other == 1 || *other == pages || other.abs_diff(page) <= 1;
    let numbers: Vec<usize> = (1..=pages).filter(shown).collect();
    html! {
        @if pages > 1 {
            nav.pager aria-label="Pages" {
                @if page > 1 { a rel="prev" href=(address(page - 1)) { "Previous" } }
                @for (place, &other) in numbers.iter().enumerate() {
                    @if place > 0 && numbers[place - 1] + 1 < other { span { "…" } }
                    a href=(address(other)) aria-current=[current(other == page)] { (other) }
                }
                @if page < pages { a rel="next" href=(address(page + 1)) { "Next" } }
            }
        }
    }
}
