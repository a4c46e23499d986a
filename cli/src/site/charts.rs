//! Draws the charts of the funnel and the latencies. Each row is an SVG in a table, so that the text keeps its size on
//! a phone.

use fonds_trail::report::{Cohort, Latency};
use maud::{Html, html};

use super::page::{capitalised, number};
use crate::wording::{PERCENTILES, duration, percentiles, share};

fn bar(class: &str, part: u64, whole: u64) -> Html {
    let width = format!("{:.2}%", part as f64 * 100.0 / whole.max(1) as f64);
    html! { rect.(class) width=(width) height="20" rx="3" {} }
}

/// A table cell of bars, in which later bars lie over earlier ones.
fn plot(bars: Html) -> Html {
    html! { td.plot { svg width="100%" height="20" aria-hidden="true" { (bar("track", 1, 1)) (bars) } } }
}

/// A chart of how many of a cohort's records reached each step.
pub fn funnel(cohort: &Cohort) -> Html {
    html! {
        table.chart.funnel {
            @for reached in &cohort.funnel {
                tr {
                    th scope="row" { (capitalised(reached.step.name())) }
                    (plot(bar("bar", reached.count, cohort.funnel[0].count)))
                    td.figure { (number(reached.count)) }
                    td.figure.quiet { (share(reached.count, cohort)) }
                }
            }
        }
    }
}

pub fn latencies(latencies: &[Latency]) -> Html {
    let longest = latencies.iter().map(|latency| latency.max_micros).max().unwrap_or(0);
    html! {
        table.chart.latencies {
            thead {
                tr {
                    th { "Stage" }
                    td.plot aria-hidden="true" { p.axis { span { "0" } span { (duration(longest)) } } }
                    @for name in PERCENTILES { th.figure { span.swatch.(name) {} (name) } }
                }
            }
            tbody {
                @for latency in latencies {
                    @let bars = PERCENTILES.into_iter().zip(percentiles(latency)).rev();
                    tr {
                        th scope="row" { (capitalised(latency.stage)) }
                        (plot(html! { @for (name, micros) in bars { (bar(name, micros, longest)) } }))
                        @for micros in percentiles(latency) { td.figure { (duration(micros)) } }
                    }
                }
            }
        }
    }
}
