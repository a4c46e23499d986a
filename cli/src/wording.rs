//! How results are put into words, where the terminal and the site say the same thing.

use fonds_catalogue::search::Forwarding;

use std::sync::Arc;

use fonds_catalogue::explain::Link;
use fonds_model::{LinkKind, Micros, Relations, Step, time};
use fonds_trail::Occasion;
use fonds_trail::report::{Cohort, Latency};

/// The titles of a work's ancestors, root first: "Papers > Letters".
pub fn breadcrumb(relations: &Relations) -> String {
    let titles = relations.ancestors.iter().map(|ancestor| ancestor.title.as_deref().unwrap_or(&ancestor.id));
    titles.collect::<Vec<_>>().join(" > ")
}

pub fn shortened(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", text[..end].trim_end()),
        None => text.to_owned(),
    }
}

/// Writes a duration in a unit that suits it: "840 µs", "12.3 ms", "4.50 s", "2.1 min".
pub fn duration(micros: u64) -> String {
    let units = [(86_400e6, "days"), (3600e6, "h"), (60e6, "min"), (1e6, "s"), (1e3, "ms")];
    let Some((size, unit)) = units.into_iter().find(|(size, _)| micros as f64 >= *size) else {
        return format!("{micros} µs");
    };
    let amount = micros as f64 / size;
    format!("{amount:.*} {unit}", usize::from(amount < 100.0) + usize::from(amount < 10.0))
}

/// Writes a time in UTC, to the millisecond: "2024-02-01 09:30:00.250".
pub fn moment(time: Micros) -> String {
    let seconds = time::format(time - time.rem_euclid(time::SECOND)).replace('T', " ");
    format!("{}.{:03}", seconds.trim_end_matches('Z'), time.rem_euclid(time::SECOND) / 1000)
}

/// Pairs each event with the time since the event before it, if that one was an earlier step.
pub fn timed(history: &[Arc<Occasion>]) -> impl Iterator<Item = (&Occasion, Option<String>)> {
    history.iter().enumerate().map(|(number, event)| {
        let before = history[..number].last().filter(|before| before.step < event.step);
        (&**event, before.map(|before| format!("+{}", duration(event.time.abs_diff(before.time)))))
    })
}

/// What a step of a trail means, in words.
pub fn meaning(step: Step) -> &'static str {
    match step {
        Step::Read => "taken in by the loader",
        Step::Rejected => "refused; the rejects say why",
        Step::Stale => "older than the stored version",
        Step::Unchanged => "the same as the stored version",
        Step::Merged => "stored, matched and merged",
        Step::Embedded => "its document was built",
        Step::Indexed => "its document was written",
    }
}

/// Why an arrival got no further than a step.
pub fn why_stopped(step: Step) -> &'static str {
    match step {
        Step::Read => "not at the matcher yet",
        Step::Merged => "changed no document, or its document is still to come",
        Step::Embedded => "not at the ingestor yet",
        _ => meaning(step),
    }
}

/// Writes a count as a share of the cohort's arrivals, such as "99.7%". It rounds down, so that 100% means all.
pub fn share(count: u64, cohort: &Cohort) -> String {
    let thousandths = count * 1000 / cohort.funnel[0].count.max(1);
    format!("{}.{}%", thousandths / 10, thousandths % 10)
}

/// The headings of the values that `percentiles` returns.
pub const PERCENTILES: [&str; 4] = ["p50", "p90", "p99", "max"];

pub fn percentiles(latency: &Latency) -> [u64; 4] {
    [latency.p50_micros, latency.p90_micros, latency.p99_micros, latency.max_micros]
}

/// Says why an id has led to another work. The record's id goes before these words, and the work after them.
pub fn forwarding_in_words(forwarding: Forwarding) -> &'static str {
    match forwarding {
        Forwarding::Merged => "is merged into",
        Forwarding::Replaced => "was deleted, and is replaced by",
    }
}

/// Writes a link as "a1 links to b1" or "a1 cites b1".
pub fn link_in_words(link: &Link) -> String {
    format!("{} {} {}", link.from, if link.kind == LinkKind::Link { "links to" } else { "cites" }, link.to)
}
