//! The status page: what the catalogue holds, what is waiting, and how records have fared.

use axum::extract::{Query, State};
use fonds_catalogue::public::PublicStatus;
use fonds_catalogue::words::counted;
use fonds_model::Status as RecordStatus;
use fonds_trail::report::Cohort;
use maud::{Html, html};
use serde::Deserialize;

use super::page::{Answer, capitalised, current, frame, number};
use super::{Shared, charts, links};
use crate::wording::why_stopped;

/// The query of the status page: the source to draw the charts for, if any.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Params {
    source: String,
}

fn tiles(PublicStatus { status, loads_in_progress }: &PublicStatus) -> Html {
    let mut tiles = vec![("Records", number(status.records), false)];
    tiles.push(("Documents", status.documents.map_or("No index".to_owned(), number), status.documents.is_none()));

    tiles.push(("Loads in progress", number(*loads_in_progress as u64), false));
    tiles.push(("Recent rejects", number(status.rejected), status.rejected > 0));
    let queues = [(&status.waiting, "waiting"), (&status.dead_letters, "dead; see fonds redrive")];
    html! {
        dl.tiles { @for (name, value, amiss) in tiles { div.card.amiss[amiss] { dt { (name) } dd { (value) } } } }
        @for (counts, what) in queues {
            @for (stage, &count) in counts.iter().filter(|(_, count)| **count > 0) {
                p { "At the " (stage.replace('_', " ")) ": " strong { (counted(count, "message")) } " " (what) "." }
            }
        }
    }
}

fn sources(PublicStatus { status, .. }: &PublicStatus) -> Html {
    let statuses = RecordStatus::ALL.map(RecordStatus::name);
    html! {
        div.card.scrolls tabindex="0" role="region" aria-label="Records by source" {
            table.sources {
                thead { tr { th { "Source" } @for name in statuses { th.figure { (capitalised(name)) } } } }
                tbody {
                    @for (source, counts) in &status.sources {
                        tr {
                            th scope="row" {
                                @if source.is_empty() { "No source" }
                                @else { a href=(links::to("/", &[("source", source)])) { (source) } }
                            }
                            @for name in statuses { td.figure.quiet[counts[name] == 0] { (number(counts[name])) } }
                        }
                    }
                }
            }
        }
    }
}

fn journeys(cohort: &Cohort) -> Html {
    html! {
        div.card {
            (charts::funnel(cohort))
            @for stopped in &cohort.stopped {
                div.stopped {
                    p {
                        strong { (number(stopped.count)) " stopped at " (stopped.step.name()) }
                        span.quiet { " · " (why_stopped(stopped.step)) }
                    }
                    p.facts { @for id in &stopped.ids { a href=(links::trail(id)) { code { (id) } } } }
                }
            }
        }
        @if !cohort.latencies.is_empty() {
            h2 { "How long each stage took" }
            div.card { (charts::latencies(&cohort.latencies)) }
        }
    }
}

pub async fn page(State(site): Shared, Query(asked): Query<Params>) -> Answer {
    let (report, public) = (site.report().await?, site.status().await?);
    let chosen = report.cohorts.get(&asked.source).filter(|_| !asked.source.is_empty());
    let main = html! {
        div.column {
            div.heading {
                h1 { "Status" }
                p.verdict.amiss[!public.status.finished] {
                    @if public.status.finished { "Finished: nothing is waiting" } @else { "Not finished" }
                }
            }
            (tiles(&public))
            div.heading {
                h2 { "From read to indexed" }
                nav.choices aria-label="Source" {
                    a href="/status" aria-current=[current(chosen.is_none())] { "All sources" }
                    @for source in report.cohorts.keys().filter(|source| !source.is_empty()) {
                        @let address = links::to("/status", &[("source", source)]);
                        a href=(address) aria-current=[current(*source == asked.source)] { (source) }
                    }
                }
            }
            (journeys(chosen.unwrap_or(&report.all)))
            h2 { "Records by source" }
            (sources(&public))
        }
    };
    Ok(frame("Status", "/status", main))
}
