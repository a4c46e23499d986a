//! Builds a new generation of the index and switches readers to it, goes back to the generation before, or deletes the
//! spare ones.

use anyhow::Context;
use fonds_common::messaging::Instruction;
use fonds_index::Damaged;
use fonds_index::markers::{self, GenerationStatus};
use fonds_model::{DocumentStatus, Generation};

use crate::error::{Result, fail};
use crate::words::counted;
use crate::{Catalogue, verify};

/// What `rebuild` did.
pub struct Rebuilt {
    pub generation: Generation,
    /// How many documents were written to the new generation.
    pub written: u64,
    /// How many documents were compared with the state.
    pub checked: u64,
    /// Whether the generation that readers saw before is kept, so that they can go back to it.
    pub kept_the_last: bool,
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
        } else if !catalogue.pipeline.is_moving() {
            markers::set_status(generation, store, GenerationStatus::Retired).await?;
        }
    }
    let serving = published.map(|position| &generations[position]).filter(|generation| present.contains(generation));
    let newest = generations.last().context("the state lists no index")?;
    let is_resumed = present.contains(newest)
        && serving != Some(newest)
        && markers::status(newest, store).await? == Some(GenerationStatus::Created);
    let generation = if is_resumed { newest.clone() } else { newest.successor(now as u64 / 1000) };
    catalogue.index.create(&generation, &catalogue.config.search).await?;
    markers::set_status(&generation, store, GenerationStatus::Created).await?;

    // The load is named after the generation, so that a second run joins the first one's load.
    let mut writer = catalogue.new_load_named(format!("reindex-{generation}"), now);
    writer.add(0, |part| part.instructions.push(Instruction::Build(generation.clone()))).await?;
    let written = writer.finish().await?.documents_written;
    // A generation that was left unfinished may have missed changes since, so a sample is not enough.
    let sampled = if verify_all || is_resumed { None } else { verify::spot_check(catalogue, &generation).await? };
    let checked = match sampled {
        Some(checked) => checked,
        None => compare_all(catalogue, &generation)
            .await
            .context("readers have not been switched, and `fonds reindex` tries again")?,
    };
    catalogue.index.publish(&generation).await?;
    catalogue.pipeline.finish_move()?;
    if let Some(last) = serving {
        markers::set_status(last, store, GenerationStatus::Replaced).await?;
    }
    let spare: Vec<Generation> =
        generations.iter().filter(|other| **other != generation && Some(*other) != serving).cloned().collect();
    retire(catalogue, &spare).await?;
    Ok(Rebuilt { generation, written, checked, kept_the_last: serving.is_some() })
}

/// Points readers at the generation before theirs, once all of it has been compared with the state and mended.
/// Returns that generation, and how many documents were compared.
pub async fn roll_back(catalogue: &Catalogue) -> Result<(Generation, u64)> {
    let (store, (generations, published)) = (&catalogue.services.store, generations(catalogue).await?);
    let Some([.., earlier, current]) = published.map(|position| &generations[..=position]) else {
        fail!(Refused, "no earlier generation is being written, so there is nothing to go back to")
    };
    if !catalogue.index.exists(earlier).await?
        || markers::status(earlier, store).await? == Some(GenerationStatus::Retired)
    {
        fail!(
            Refused,
            "generation {earlier} is gone, so readers stay where they are; `fonds reindex` builds a new one"
        );
    }
    // From here on, the ingestor lets neither of the two miss a write, unless readers have left it for good.
    markers::set_status(earlier, store, GenerationStatus::Created).await?;
    let checked = async {
        if catalogue.index.exists(current).await? {
            catalogue.catch_up().await?;
        } else {
            markers::set_status(current, store, GenerationStatus::Retired).await?;
        }
        // A missed write needs a rebuild even if the documents look right: a late message with an older document could
        // still take the missed one's place.
        if markers::has_missed_a_write(earlier, store).await? {
            catalogue.apply(|part, _| part.instructions.push(Instruction::Build(earlier.clone()))).await?;
        }
        compare_all(catalogue, earlier).await
    };
    let checked = match checked.await {
        Ok(checked) => checked,
        Err(error) => {
            markers::set_status(earlier, store, GenerationStatus::Replaced).await?;
            return Err(anyhow::Error::new(error)
                .context(format!("readers have not been switched to generation {earlier}"))
                .into());
        }
    };
    markers::set_status(current, store, GenerationStatus::RolledBack).await?;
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

/// Deletes generations. Each is marked as retired first, so that a bulk request already on its way does not take the
/// missing index for a fault.
async fn retire(catalogue: &Catalogue, generations: &[Generation]) -> Result<()> {
    if !generations.is_empty() {
        for generation in generations {
            markers::set_status(generation, &catalogue.services.store, GenerationStatus::Retired).await?;
            catalogue.index.remove(generation).await?;
        }
        catalogue
            .apply(|part, _| part.instructions.extend(generations.iter().cloned().map(Instruction::Retire)))
            .await?;
    }
    Ok(())
}

/// The generations that the state lists, oldest first, and the position of the one that readers see.
async fn generations(catalogue: &Catalogue) -> Result<(Vec<Generation>, Option<usize>)> {
    let (generations, published) = (catalogue.snapshot().await?.meta.generations, catalogue.index.published().await?);
    let position = generations.iter().position(|generation| Some(generation) == published.as_ref());
    Ok((generations, position))
}

/// Compares every document of a generation with the state, and mends those that differ. Returns how many were compared.
async fn compare_all(catalogue: &Catalogue, generation: &Generation) -> Result<u64> {
    let findings = verify::compare(catalogue, Some(generation)).await?;
    if !findings.wrong().is_empty() {
        let wrong = verify::repair(catalogue, Some(generation), &findings).await?;
        // A document that every index would refuse must not stop the switch.
        let held = catalogue.index.get(Some(generation), &wrong).await?;
        let refused =
            held.iter().filter(|hit| hit.document().is_ok_and(|held| held.status == DocumentStatus::Failed)).count();
        if wrong.len() > refused {
            let count = counted(wrong.len() as u64, "document");
            fail!(Failed, "{count} of generation {generation} are wrong, such as {}", wrong[0]);
        }
    }
    Ok(findings.checked)
}
