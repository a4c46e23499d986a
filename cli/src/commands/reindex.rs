//! `fonds reindex`.

use anyhow::{Context, Result, bail, ensure};
use fonds_shared::index::{Damaged, Generation, Standing};
use fonds_shared::messaging::Order;
use serde_json::json;

use super::{Common, verify};
use crate::catalogue::{Access, Catalogue};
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
        ensure!(
            !catalogue.is_moving() || !(self.rollback || self.finish),
            "this folder feeds another index; leave out --index, or move to that one with `fonds reindex` alone"
        );
        let upgrading = catalogue.is_upgrading().await?;
        let (mut written, mut checked) = (0, 0);
        let message = if self.rollback {
            let earlier;
            (earlier, checked) = roll_back(&catalogue).await?;
            format!("Readers see generation {earlier} again. `fonds reindex --finish` deletes the newer one.")
        } else if self.finish {
            format!("Deleted {}.", counted(finish(&catalogue).await? as u64, "generation"))
        } else {
            let rebuilt = rebuild(&catalogue, self.verify_all).await?;
            (written, checked) = (rebuilt.written, rebuilt.checked);
            let way_back = if rebuilt.kept_the_last {
                " The one before is still written: `fonds reindex --rollback` returns to it, and `fonds reindex --finish` deletes it."
            } else {
                ""
            };
            format!(
                "Wrote {} and compared {checked}. Readers now see generation {}.{way_back}",
                counted(written, "document"),
                rebuilt.generation
            )
        };
        catalogue.catch_up_and_report(upgrading).await?;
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
}

/// The generations that the state lists, oldest first, and the position of the one that readers see.
async fn generations(catalogue: &Catalogue) -> Result<(Vec<Generation>, Option<usize>)> {
    let (generations, published) = (catalogue.snapshot().await?.meta.generations, catalogue.index.published().await?);
    let position = generations.iter().position(|generation| Some(generation) == published.as_ref());
    Ok((generations, position))
}

/// Points readers at the generation before theirs, once all of it has been compared with the state and mended.
/// Returns that generation, and how many documents were compared.
pub async fn roll_back(catalogue: &Catalogue) -> Result<(Generation, u64)> {
    let (store, (generations, published)) = (&catalogue.services.store, generations(catalogue).await?);
    let Some([.., earlier, current]) = published.map(|position| &generations[..=position]) else {
        bail!("no earlier generation is being written, so there is nothing to go back to")
    };
    ensure!(
        catalogue.index.exists(earlier).await? && earlier.standing(store).await? != Some(Standing::Retired),
        "generation {earlier} is gone, so readers stay where they are; `fonds reindex` builds a new one"
    );
    // From here on, the ingestor lets neither of the two miss a write, unless readers have left it for good.
    earlier.mark(store, Standing::Created).await?;
    let checked = async {
        if catalogue.index.exists(current).await? {
            catalogue.catch_up().await?;
        } else {
            current.mark(store, Standing::Retired).await?;
        }
        // Where it looks right, a late message with an older document could still take the missed one's place.
        if earlier.has_missed_a_write(store).await? {
            catalogue.submit(|part, _| part.orders.push(Order::Build(earlier.clone()))).await?;
        }
        compare_all(catalogue, earlier).await
    };
    let checked = match checked.await {
        Ok(checked) => checked,
        Err(error) => {
            earlier.mark(store, Standing::Replaced).await?;
            return Err(error.context(format!("readers have not been switched to generation {earlier}")));
        }
    };
    current.mark(store, Standing::RolledBack).await?;
    catalogue.index.publish(earlier).await?;
    Ok((earlier.clone(), checked))
}

/// Deletes the generations that readers do not see, and returns how many there were.
pub async fn finish(catalogue: &Catalogue) -> Result<usize> {
    let (mut others, published) = generations(catalogue).await?;
    others.remove(published.context("readers see none of this state's generations; run `fonds reindex` first")?);
    retire(catalogue, &others).await?;
    Ok(others.len())
}

/// What `rebuild` did.
pub struct Rebuilt {
    pub generation: Generation,
    written: u64,
    checked: u64,
    kept_the_last: bool,
}

/// Fills a new generation, or goes on with one that was begun, checks it, and points readers at it.
pub async fn rebuild(catalogue: &Catalogue, verify_all: bool) -> Result<Rebuilt> {
    let (store, now) = (&catalogue.services.store, catalogue.services.clock.now());
    let ((generations, published), mut present) = (generations(catalogue).await?, Vec::new());
    for generation in &generations {
        if catalogue.index.count(Some(generation)).await.is_err_and(|error| error.is::<Damaged>()) {
            catalogue.index.remove(generation).await?;
        }
        if catalogue.index.exists(generation).await? {
            present.push(generation.clone());
        } else if !catalogue.is_moving() {
            generation.mark(store, Standing::Retired).await?;
        }
    }
    let serving = published.map(|position| &generations[position]).filter(|generation| present.contains(generation));
    let newest = generations.last().context("the state lists no index")?;
    let is_resumed =
        present.contains(newest) && serving != Some(newest) && newest.standing(store).await? == Some(Standing::Created);
    let generation = if is_resumed { newest.clone() } else { newest.successor(now as u64 / 1000) };
    catalogue.index.create(&generation).await?;
    generation.mark(store, Standing::Created).await?;

    // Named after the generation, so that a second run joins the first one's load.
    let mut feed = catalogue.feed_as(format!("reindex-{generation}"), now);
    feed.add(0, |part| part.orders.push(Order::Build(generation.clone()))).await?;
    let written = feed.finish(|_| Ok(())).await?.documents_written;
    // One that was left unfinished may have missed changes since.
    let sampled = if verify_all || is_resumed { None } else { verify::spot_check(catalogue, &generation).await? };
    let checked = match sampled {
        Some(checked) => checked,
        None => compare_all(catalogue, &generation)
            .await
            .context("readers have not been switched, and `fonds reindex` tries again")?,
    };
    catalogue.index.publish(&generation).await?;
    catalogue.finish_move()?;
    if let Some(last) = serving {
        last.mark(store, Standing::Replaced).await?;
    }
    let spare: Vec<Generation> =
        generations.iter().filter(|other| **other != generation && Some(*other) != serving).cloned().collect();
    retire(catalogue, &spare).await?;
    Ok(Rebuilt { generation, written, checked, kept_the_last: serving.is_some() })
}

/// Compares every document of a generation with the state, and mends those that differ. Returns their number.
async fn compare_all(catalogue: &Catalogue, generation: &Generation) -> Result<u64> {
    let findings = verify::compare(catalogue, Some(generation)).await?;
    if !findings.wrong().is_empty() {
        let wrong = verify::repair(catalogue, Some(generation), &findings).await?;
        // A document that is refused in any index must not stand in the way of having one.
        let held = catalogue.index.get(Some(generation), &wrong).await?;
        let refused = held.iter().filter(|hit| hit.json.ends_with(r#""status":"failed"}"#)).count();
        if wrong.len() > refused {
            bail!(
                "{} of generation {generation} are wrong, such as {}",
                counted(wrong.len() as u64, "document"),
                wrong[0]
            );
        }
    }
    Ok(findings.checked)
}
