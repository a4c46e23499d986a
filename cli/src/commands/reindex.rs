//! `fonds reindex`.

use anyhow::{Context, Result, bail, ensure};
use fonds_shared::index::{Generation, Standing};
use fonds_shared::messaging::Order;
use serde_json::json;

use super::{Common, verify};
use crate::catalogue::{Access, Catalogue};
use crate::embedded_index::Damaged;
use crate::say;
use crate::terminal::{counted, print_json};

#[derive(clap::Args)]
#[group(multiple = false)]
pub struct Reindex {
    /// Compare every document before switching, not only their number and a sample
    #[arg(long)]
    verify_all: bool,
    /// Point readers at the generation before, which is still being written
    #[arg(long)]
    rollback: bool,
    /// Stop writing the generations that readers do not see, and delete them
    #[arg(long)]
    finish: bool,
}

/// Marks them first, so that a bulk already on its way does not take the loss for a fault.
async fn retire(catalogue: &Catalogue, generations: &[Generation]) -> Result<()> {
    if !generations.is_empty() {
        for generation in generations {
            generation.mark(&catalogue.services.store, Standing::Retired).await?;
            catalogue.index.remove(generation).await?;
        }
        catalogue.submit(|part, _| part.orders.extend(generations.iter().cloned().map(Order::Retire))).await?;
    }
    Ok(())
}

impl Reindex {
    pub async fn run(self, common: &Common) -> Result<()> {
        let catalogue = common.open(Access::Rebuild).await?;
        let generations = catalogue.snapshot().await?.meta.generations;
        let published = catalogue.index.published().await?;
        let position = generations.iter().position(|generation| Some(generation) == published.as_ref());
        let (mut written, mut checked) = (0, 0);
        let message = if self.rollback {
            let earlier = position
                .and_then(|position| generations[..position].last())
                .context("no earlier generation is being written, so there is nothing to go back to")?;
            if let Some(rejected) = &published {
                rejected.mark(&catalogue.services.store, Standing::RolledBack).await?;
            }
            catalogue.index.publish(earlier).await?;
            format!("Readers see generation {earlier} again. `fonds reindex --finish` deletes the newer one.")
        } else if self.finish {
            ensure!(position.is_some(), "readers see none of this state's generations; run `fonds reindex` first");
            let others: Vec<Generation> =
                generations.into_iter().filter(|generation| Some(generation) != published.as_ref()).collect();
            retire(&catalogue, &others).await?;
            format!("Deleted {}.", counted(others.len() as u64, "generation"))
        } else {
            let (generation, kept);
            (generation, kept, written) = build(&catalogue, generations, position).await?;
            checked = self.verify(&catalogue, &generation).await?;
            catalogue.index.publish(&generation).await?;
            let way_back = if kept {
                " The one before is still written: `fonds reindex --rollback` returns to it, and `fonds reindex --finish` deletes it."
            } else {
                ""
            };
            format!(
                "Wrote {} and compared {checked}. Readers now see generation {generation}.{way_back}",
                counted(written, "document")
            )
        };
        catalogue.catch_up().await?;
        catalogue.close().await?;
        if common.json {
            let generations = catalogue.snapshot().await?.meta.generations;
            return print_json(
                &json!({"published": catalogue.index.published().await?, "generations": generations, "documents_written": written, "checked": checked}),
            );
        }
        say!("{message}");
        Ok(())
    }

    async fn verify(&self, catalogue: &Catalogue, generation: &Generation) -> Result<u64> {
        if !self.verify_all
            && let Some(checked) = verify::spot_check(catalogue, generation).await?
        {
            return Ok(checked);
        }
        let findings = verify::compare(catalogue, Some(generation)).await?;
        if !findings.wrong().is_empty() {
            let wrong = verify::repair(catalogue, Some(generation), &findings).await?;
            // A document that is refused in any index must not stand in the way of having one.
            let held = catalogue.index.get(Some(generation), &wrong).await?;
            let refused = held.iter().filter(|hit| hit.json.ends_with(r#""status":"failed"}"#)).count();
            if wrong.len() > refused {
                bail!(
                    "{} of the new index are wrong, such as {}; readers have not been switched, and `fonds reindex` tries again",
                    counted(wrong.len() as u64, "document"),
                    wrong[0]
                );
            }
        }
        Ok(findings.checked)
    }
}

/// Fills a new generation, or goes on with one that was begun. Returns it, whether an older one
/// is kept, and how many documents were written.
async fn build(
    catalogue: &Catalogue,
    generations: Vec<Generation>,
    published: Option<usize>,
) -> Result<(Generation, bool, u64)> {
    let (store, now) = (&catalogue.services.store, catalogue.services.clock.now());
    let mut present = Vec::new();
    for generation in &generations {
        if catalogue.index.count(Some(generation)).await.is_err_and(|error| error.is::<Damaged>()) {
            catalogue.index.remove(generation).await?;
        }
        if catalogue.index.exists(generation).await? {
            present.push(generation.clone());
        } else {
            generation.mark(store, Standing::Retired).await?;
        }
    }
    let serving = published.map(|position| &generations[position]).filter(|generation| present.contains(generation));
    let newest = generations.last().context("the state lists no index")?;
    let begun = present.contains(newest)
        && serving != Some(newest)
        && newest.standing(store).await? != Some(Standing::RolledBack);
    let generation = if begun { newest.clone() } else { newest.successor(now as u64 / 1000) };
    catalogue.index.create(&generation).await?;
    generation.mark(store, Standing::Created).await?;

    // Named after the generation, so that a second run joins the first one's load.
    let mut feed = catalogue.feed_as(format!("reindex-{generation}"), now);
    feed.add(0, |part| part.orders.push(Order::Build(generation.clone()))).await?;
    let written = feed.finish(|_| Ok(())).await?.documents_written;
    let spare: Vec<Generation> =
        generations.iter().filter(|other| **other != generation && Some(*other) != serving).cloned().collect();
    retire(catalogue, &spare).await?;
    Ok((generation, serving.is_some(), written))
}
