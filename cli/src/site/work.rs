//! A work's page, and the frame that it shares with its merging and its trail.

use anyhow::Result;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect};
use fonds_catalogue::public::Public;
use fonds_catalogue::words::counted;
use fonds_model::{Document, DocumentStatus, Relations};
use maud::{Html, html};
use serde::Deserialize;

use super::links::{self, CHILDREN_A_PAGE};
use super::page::{
    Answer, EarlyResponse, capitalised, current, frame, not_found, notice, number, page_number, pager, shortened, title,
};
use super::{Shared, tree};
use crate::description::{Line, Target, fields};
use crate::wording::forwarding_in_words;

/// The query of a work's pages: its id, and which page of its contents to show.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Params {
    pub id: String,
    page: String,
    /// The id that was asked for, if it led here from an old address.
    from: String,
}

/// The three views of a work, each a page of its own.
#[derive(Clone, Copy, PartialEq)]
pub enum Tab {
    Description,
    Merging,
    Trail,
}

/// The visible work with this id. A merged or replaced id is redirected to its work's `address`.
pub async fn visible(site: &Public, id: &str, address: impl Fn(&str) -> String) -> Result<Document, EarlyResponse> {
    let work = site.document(id).await?.ok_or_else(|| not_found("No record has this id."))?;
    let (status, why) = match work.status {
        DocumentStatus::Visible if work.id == id => return Ok(work),
        // Not permanent, since a merge can be undone.
        DocumentStatus::Visible => {
            return Err(EarlyResponse(Box::new(Redirect::temporary(&address(&work.id)).into_response())));
        }
        DocumentStatus::Deleted => (StatusCode::GONE, "has been deleted"),
        DocumentStatus::Supplement => {
            (StatusCode::NOT_FOUND, "only adds details to another record, and is not linked to any work")
        }
        DocumentStatus::Failed => (StatusCode::NOT_FOUND, "was refused by the index"),
        DocumentStatus::Suppressed | DocumentStatus::Redirected => (StatusCode::NOT_FOUND, "is not public"),
    };
    let text = html! { code { (id) } " " (why) ". " a href=(links::trail(id)) { "Its trail" } " says when it came." };
    Err(notice(status, "Nothing to show", text))
}

/// One line that says what a work is. `of_type` gives the address that its type links to.
pub fn facts(work: &Document, of_type: impl Fn(&str) -> String) -> Html {
    let held = work.relations.as_ref().map_or(0, |relations| relations.descendant_count);
    html! {
        p.facts {
            @if let Some(kind) = &work.kind {
                a.tag href=(of_type(kind)) { (shortened(kind, 40)) }
            }
            @if let Some(source) = &work.source { span { (source) } }
            code { (work.id) }
            @if held > 0 { span { "holds " (counted(held, "work")) } }
            @if !work.merged.is_empty() { span { "merged from " (counted(work.merged.len() as u64 + 1, "record")) } }
        }
    }
}

/// The fields of `data`, each as the text of its lines.
pub fn data(work: &Document) -> Result<Vec<(String, Vec<String>)>> {
    let texts = |lines: Vec<Line>| lines.into_iter().map(|line| line.text).collect();
    Ok(fields(work)?.into_iter().map(|(key, lines)| (key, texts(lines))).collect())
}

pub fn field_name(key: &str) -> String {
    capitalised(&key.replace('_', " ").replace("urls", "links"))
}

/// A work's heading, tabs and tree, around one tab's content.
pub async fn framed(site: &Public, work: &Document, tab: Tab, content: Html) -> Answer {
    let tabs = [
        (Tab::Description, "Description", links::work(&work.id)),
        (Tab::Merging, "Merging", links::merging(&work.id)),
        (Tab::Trail, "Trail", links::trail(&work.id)),
    ];
    let ancestors = work.relations.as_ref().map_or(&[][..], |relations| &relations.ancestors);
    let parent = site.document(ancestors.last().map_or("", |parent| &parent.id)).await?;
    let tree = tree::around(work, parent.and_then(|parent| parent.relations).unwrap_or_default());
    let main = html! {
        div.work.column[tree.is_none()] {
            article {
                @if !ancestors.is_empty() {
                    nav.breadcrumb aria-label="Breadcrumb" {
                        ol { @for ancestor in ancestors {
                            li { a href=(links::work(&ancestor.id)) { (shortened(title(&ancestor.title), 60)) } }
                        } }
                    }
                }
                h1 { (title(&work.title)) }
                (facts(work, |kind| links::to("/", &[("type", kind)])))
                nav.tabs aria-label="Views of this work" {
                    @for (other, name, address) in tabs {
                        a href=(address) aria-current=[current(other == tab)] { (name) }
                    }
                }
                (content)
            }
            @if let Some(tree) = tree { (tree) }
        }
    };
    Ok(frame(&shortened(title(&work.title), 80), "", main))
}

fn linked(Line { text, leads_to }: &Line) -> Html {
    match leads_to {
        Some(Target::Facet(facet, value)) => html! { a href=(links::to("/", &[(facet, value)])) { (text) } },
        Some(Target::Address(address)) if links::is_web_address(address) => html! { a href=(address) { (text) } },
        Some(Target::Address(address)) => html! { (text) ": " (address) },
        None if links::is_web_address(text) => html! { a href=(text) { (text) } },
        None => html! { (text) },
    }
}

fn description(work: &Document) -> Result<Html> {
    let own = [("other_titles", &work.other_titles[..]), ("path", work.path.as_slice())];
    let plain = |text: &String| Line { text: text.clone(), leads_to: None };
    let own = own.map(|(key, texts)| (key.to_owned(), texts.iter().map(plain).collect()));
    let mut fields = Vec::from_iter(own.into_iter().chain(fields(work)?));
    fields.retain(|(_, lines)| !lines.is_empty());
    Ok(html! {
        @if fields.is_empty() && work.merged.is_empty() {
            p.card.quiet { "Its record gives no further description." }
        } @else {
            dl.fields.card {
                @for (name, lines) in &fields {
                    div {
                        dt { (field_name(name)) }
                        @for line in lines { dd { (linked(line)) } }
                    }
                }
                @if !work.merged.is_empty() {
                    div {
                        dt { "Merged with" }
                        dd { (work.merged.join(", ")) " · " a href=(links::merging(&work.id)) { "why?" } }
                    }
                }
            }
        }
    })
}

fn neighbours(relations: &Relations) -> Html {
    let sides = [("prev", "← Previous", &relations.previous), ("next", "Next →", &relations.next)];
    html! {
        nav.neighbours aria-label="Neighbours" {
            @for (rel, name, sibling) in sides {
                @if let Some(sibling) = sibling {
                    a.card.(rel) href=(links::work(&sibling.id)) {
                        small { (name) } (shortened(title(&sibling.title), 90))
                    }
                }
            }
        }
    }
}

fn contents(id: &str, relations: &Relations, page: usize) -> Html {
    let pages: Vec<_> = relations.children.chunks(CHILDREN_A_PAGE).collect();
    let page = page.min(pages.len()).max(1);
    let Some(children) = pages.get(page - 1) else { return html! {} };
    html! {
        section #contents {
            div.heading {
                h2 { "Contents " span.count { (number(relations.child_count)) } " " a.aside href="#description" { "Skip to the description" } }
                form.within role="search" action="/" {
                    input type="hidden" name="within" value=(id);
                    input type="search" name="q" aria-label="Words to find within" placeholder="Search within";
                    button { "Find" }
                }
            }
            ol.contents.card {
                @for (child, place) in children.iter().zip((page - 1) * CHILDREN_A_PAGE + 1..) {
                    li {
                        span.place { (number(place as u64)) }
                        a href=(links::work(&child.id)) { (shortened(title(&child.title), 200)) }
                        (tree::child_count(child))
                    }
                }
            }
            (pager(page, pages.len(), |page| links::contents(id, page)))
            @if relations.child_count > relations.children.len() as u64 {
                p.quiet { "A search finds those after the first " (number(relations.children.len() as u64)) "." }
            }
        }
    }
}

pub async fn page(State(site): Shared, Query(asked): Query<Params>) -> Answer {
    let work = visible(&site, &asked.id, |work| links::to("/work", &[("id", work), ("from", &asked.id)])).await?;
    let forwarding = site.forwarding(&asked.from, &work.id).await?;
    let content = html! {
        @if let Some(forwarding) = forwarding {
            p.card { "The record that you asked for, " code { (asked.from) } ", " (forwarding_in_words(forwarding)) " this one." }
        }
        // A collection's notes can run for many screens, so its contents come first.
        @if let Some(relations) = work.relations.as_ref().filter(|relations| relations.child_count > 0) {
            (contents(&work.id, relations, page_number(&asked.page)))
            h2 #description { "Description" }
        }
        (description(&work)?)
        @if let Some(relations) = work.relations.as_ref().filter(|of| of.previous.is_some() || of.next.is_some()) {
            (neighbours(relations))
        }
    };
    framed(&site, &work, Tab::Description, content).await
}
