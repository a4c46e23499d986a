//! The page of one record's trail. Its events hold no content, so a record that is not public has this page too.

use axum::extract::{Query, State};
use fonds_model::DocumentStatus;
use maud::html;

use super::page::{Answer, capitalised, current, frame, not_found, number};
use super::work::{self, Params, Tab};
use super::{Shared, links};
use crate::wording::{meaning, moment, timed};

const MOST_EVENTS: usize = 200;
const MOST_MEMBERS: usize = 24;

pub async fn page(State(site): Shared, Query(Params { id, .. }): Query<Params>) -> Answer {
    let history = site.history(&id).await?;
    let document = site.document(&id).await?;
    if history.is_empty() && document.is_none() {
        return Err(not_found("No record has this id."));
    }
    let earlier = history.len().saturating_sub(MOST_EVENTS);
    let events = html! {
        @if earlier > 0 {
            p.quiet { code { "fonds trail" } " has the " (number(earlier as u64)) " events before these." }
        }
        @if history.is_empty() {
            p.card.quiet { "Its events have expired, or are not yet written." }
        } @else {
            ol.timeline.card {
                @for (event, after) in timed(&history).skip(earlier) {
                    li.(event.step.name()) {
                        p { strong { (capitalised(event.step.name())) } span.quiet { " · " (meaning(event.step)) } }
                        @if let Some(after) = after { span.after { (after) } }
                        p.facts {
                            span { (moment(event.time)) " UTC" }
                            @if !event.load.is_empty() { span { "load " code { (event.load) } } }
                            @if event.commit > 0 { span { "commit " code { (event.commit) } } }
                        }
                    }
                }
            }
        }
    };
    let Some(work) = document.filter(|work| work.status == DocumentStatus::Visible) else {
        let main = html! {
            div.column { h1 { "The trail of " (id) } p.quiet { "This id leads to no public work." } (events) }
        };
        return Ok(frame("Trail", "", main));
    };
    let others = work.merged.iter().enumerate().filter(|&(place, member)| place < MOST_MEMBERS || *member == id);
    let content = html! {
        @if !work.merged.is_empty() {
            nav.choices aria-label="Records of this work" {
                @for member in [&work.id].into_iter().chain(others.map(|(_, member)| member)) {
                    a href=(links::trail(member)) aria-current=[current(*member == id)] { (member) }
                }
            }
        }
        (events)
    };
    work::framed(&site, &work, Tab::Trail, content).await
}
