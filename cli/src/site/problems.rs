//! The page of what `fonds check` finds, less whatever would show a record that is not public.

use axum::extract::{Query, State};
use fonds_catalogue::public::{MOST_PROBLEMS, PublicProblem};
use fonds_catalogue::words::counted;
use fonds_model::Map;
use maud::{Html, html};
use serde::Deserialize;

use super::page::{Answer, capitalised, current, frame, number, shortened, title};
use super::{Shared, links};

const IN_OVERVIEW: usize = 5;

/// The query of the problems page: the one kind of problem to show, if any.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Params {
    kind: String,
}

fn item(PublicProblem { id, detail, work }: &PublicProblem) -> Html {
    html! {
    li {
        @if let Some(target) = work {
            a.title href=(links::merging(&target.id)) { (shortened(title(&target.title), 120)) }
        }
        p.facts { code { (id) } span { (shortened(detail, 400)) } } } }
}

pub async fn page(State(site): Shared, Query(asked): Query<Params>) -> Answer {
    let problems = site.problems().await?;
    let problems: Map<&str, _> = problems.iter().map(|(&kind, found)| (kind.into(), found)).collect();
    let chosen = problems.get_key_value(&*asked.kind).map(|(&kind, _)| kind);
    let most = if chosen.is_some() { MOST_PROBLEMS } else { IN_OVERVIEW };
    let address = |kind| links::to("/problems", &[("kind", kind)]);
    let main = html! {
        div.column {
            h1 { "Problems" }
            p.summary {
                strong { (counted(problems.values().map(|(count, _)| count).sum(), "problem")) }
                " for cataloguers to look at. " code { "fonds check --csv" } " lists all, for a spreadsheet."
            }
            @if problems.len() > 1 {
                nav.choices aria-label="Kinds of problem" {
                    a href="/problems" aria-current=[current(chosen.is_none())] { "All" }
                    @for &kind in problems.keys() {
                        a href=(address(kind)) aria-current=[current(chosen == Some(kind))] { (capitalised(kind)) }
                    }
                }
            }
            @for (&kind, (count, items)) in problems.iter().filter(|(kind, _)| chosen.is_none_or(|one| one == **kind)) {
                h2 { (capitalised(kind)) " " span.count { (number(*count)) } }
                ul.results.card {
                    @for problem in items.iter().take(most) { (item(problem)) }
                    @if items.len() > most {
                        li { a href=(address(kind)) { "Show more" } }
                    } @else if *count > most as u64 {
                        li.quiet { "These are the first " (most) "." }
                    }
                }
            }
        }
    };
    Ok(frame("Problems", "/problems", main))
}
