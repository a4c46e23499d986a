//! The page that says why a work's records were merged, and which gave each field.

use anyhow::Result;
use axum::extract::{Query, State};
use fonds_catalogue::explain::Explanation;
use fonds_catalogue::public::PublicExplanation;
use fonds_model::Document;
use maud::{Html, html};

use super::page::{Answer, shortened, title};
use super::work::{self, Params, Tab};
use super::{Shared, graph, links};

/// A sentence of the explanation, whose backticks mark code.
fn sentence(text: &str) -> Html {
    match text.rsplit_once("`precedence`") {
        Some((before, after)) => html! { (before) code { "precedence" } (after) },
        None => html! { (text) },
    }
}

fn badge(rank: usize) -> Html {
    html! { span.badge.(graph::colour(rank)) { (rank + 1) } }
}

fn members(found: &Explanation) -> Html {
    html! {
        ol.members {
            @for (rank, member) in found.members.iter().enumerate() {
                li {
                    (badge(rank))
                    div {
                        (shortened(title(&member.title), 120))
                        p.facts {
                            @if rank == 0 { span.tag { "target" } }
                            @if !member.status.is_live() { span.tag { (member.status.name()) } }
                            @if let Some(source) = &member.source { span { (source) } }
                            a href=(links::trail(&member.id)) title="Its trail" { code { (member.id) } }
                        }
                    }
                }
            }
        }
    }
}

fn origins(work: &Document, found: &Explanation) -> Result<Html> {
    let mut fields = vec![
        ("title".to_owned(), work.title.iter().cloned().collect()),
        ("other_titles".to_owned(), work.other_titles.clone()),
        ("type".to_owned(), work.kind.iter().cloned().collect()),
    ];
    fields.extend(work::data(work)?.into_iter().map(|(key, lines)| (format!("data.{key}"), lines)));
    let rank = |id: &String| found.members.iter().position(|member| member.id == *id).unwrap_or(0);
    Ok(html! {
        table.origins.card {
            thead { tr { th { "Field" } th { "Value" } th { "From" } } }
            tbody {
                @for (key, lines) in &fields {
                    @if let Some(givers) = found.fields.get(key) {
                        tr {
                            th scope="row" { (work::field_name(key.strip_prefix("data.").unwrap_or(key))) }
                            td { (shortened(&lines.join(" · "), 160)) }
                            td { @for giver in givers { span.giver { (badge(rank(giver))) code { (giver) } } } }
                        }
                    }
                }
            }
        }
    })
}

fn account(work: &Document, PublicExplanation { explanation: found, has_blocks }: &PublicExplanation) -> Result<Html> {
    Ok(html! {
        section.card.merge {
            @if found.members.len() > 1 { (graph::draw(found)) }
            div {
                (members(found))
                @for matched in &found.matches { p { (matched) } }
                @if let Some(why) = &found.why_target { p.quiet { (sentence(why)) } }
            }
        }
        h2 { "Where each field came from" }
        (origins(work, found)?)
        h2 { "Status and place" }
        div.card {
            p { (found.summary.join(" ")) }
            p { (found.place.join(" ")) }
            @if *has_blocks {
                p { "Blocks or added links bear on it; " code { "fonds explain" } " lists them." }
            }
        }
    })
}

pub async fn page(State(site): Shared, Query(asked): Query<Params>) -> Answer {
    let work = work::visible(&site, &asked.id, links::merging).await?;
    let content = match site.explanation(&work.id).await? {
        Some(found) => account(&work, &found)?,
        None => {
            html! { p.card.quiet { "The state differs from the index here. A change may be on its way." } }
        }
    };
    work::framed(&site, &work, Tab::Merging, content).await
}
