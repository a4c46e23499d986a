//! Times searches with three facets in one process, as `fonds serve` runs them.

use std::time::Instant;

use anyhow::{Result, ensure};
use fastrand::Rng;
use fonds::local::{Access, Location};
use fonds_index::{Query, Sort};

use super::command::Fonds;
use super::row;
use crate::generator::Generator;

const SEARCHES: usize = 200;

pub fn measure(engine: &str, fonds: &Fonds) -> Result<()> {
    let (generator, rng) = (Generator::new(0, None), &mut Rng::with_seed(3));
    let facets = ["subject", "contributor", "type"].map(String::from).to_vec();
    let plain = Query { facets, facet_values: 10, limit: 20, ..Query::default() };
    // Words are drawn as often as the catalogue has them, so many of them match most of it.
    let with_words = |number: usize, rng: &mut Rng| Query {
        words: generator.text(rng, 1..4),
        from: number.is_multiple_of(5).then_some(1800),
        sort: if number.is_multiple_of(7) { Sort::Date } else { Sort::Relevance },
        ..plain.clone()
    };
    let searches = [
        ("one to three words", Vec::from_iter((0..SEARCHES).map(|number| with_words(number, rng)))),
        ("no words", vec![plain.clone(); SEARCHES / 10]),
    ];
    fonds::runtime()?.block_on(async {
        let catalogue = Location { index: fonds.index.clone(), ..Location::at(&fonds.data) }.open(Access::Read).await?;
        let started = Instant::now();
        let works = catalogue.index.search(&plain).await?.total;
        ensure!(works > 0, "nothing was found");
        row(
            &format!("the first search with three facets, {engine}"),
            format!("{:.0?}", started.elapsed()),
            format!("{works} works"),
        );
        for (name, queries) in searches {
            let (mut times, mut matched) = (Vec::new(), Vec::new());
            for query in &queries {
                let started = Instant::now();
                matched.push(catalogue.index.search(query).await?.total);
                times.push(started.elapsed());
            }
            times.sort_unstable();
            matched.sort_unstable();
            let (middle, late) = (times.len() / 2, times.len() * 95 / 100);
            let beside = format!("p50 {} and p95 {} works matched", matched[middle], matched[late]);
            row(
                &format!("a search with three facets and {name}, {engine}"),
                format!("p50 {:.1?}, p95 {:.1?}", times[middle], times[late]),
                beside,
            );
        }
        Ok(())
    })
}
