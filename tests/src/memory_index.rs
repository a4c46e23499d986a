//! An index in memory, which can be told to misbehave. It does not search.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard};

use anyhow::{Result, bail};
use async_trait::async_trait;
use fonds_shared::index::{Generation, Hit, Hits, Index, MissingIndex, Query, Written};
use fonds_shared::messaging::Built;
use futures::StreamExt;
use futures::stream::{self, BoxStream};

#[derive(Default)]
pub struct Contents {
    generations: BTreeMap<Generation, BTreeMap<String, (u64, Built)>>,
    published: Option<Generation>,
    /// The documents that replaced their equal, helper fields included.
    pub rewritten: Vec<Built>,
    pub ignores_versions: bool,
    /// Documents with any of these in their text are refused.
    pub refuses: BTreeSet<&'static str>,
}

#[derive(Default)]
pub struct MemoryIndex(Mutex<Contents>);

impl MemoryIndex {
    pub fn contents(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap()
    }

    fn hits(&self, generation: Option<&Generation>) -> Result<Vec<Hit>> {
        let contents = self.contents();
        let Some(documents) =
            generation.or(contents.published.as_ref()).and_then(|generation| contents.generations.get(generation))
        else {
            bail!(MissingIndex("in memory".to_owned()))
        };
        let present = documents.values().filter(|(_, built)| built.status.is_some());
        Ok(present
            .map(|(_, built)| Hit { id: built.id.clone(), json: String::from_utf8_lossy(&built.json).into_owned() })
            .collect())
    }

    /// Those of the published generation.
    pub fn documents(&self) -> Vec<String> {
        self.hits(None).unwrap_or_default().into_iter().map(|hit| hit.json).collect()
    }
}

#[async_trait]
impl Index for MemoryIndex {
    async fn create(&self, generation: &Generation) -> Result<()> {
        self.contents().generations.entry(generation.clone()).or_default();
        Ok(())
    }

    async fn exists(&self, generation: &Generation) -> Result<bool> {
        Ok(self.contents().generations.contains_key(generation))
    }

    async fn publish(&self, generation: &Generation) -> Result<()> {
        self.contents().published = Some(generation.clone());
        Ok(())
    }

    async fn published(&self) -> Result<Option<Generation>> {
        Ok(self.contents().published.clone())
    }

    async fn remove(&self, generation: &Generation) -> Result<()> {
        self.contents().generations.remove(generation);
        Ok(())
    }

    async fn write(&self, generation: &Generation, version: u64, documents: &[Built]) -> Result<Vec<Written>> {
        let Contents { generations, rewritten, ignores_versions, refuses, .. } = &mut *self.contents();
        let Some(held) = generations.get_mut(generation) else { bail!(MissingIndex("in memory".to_owned())) };
        let mut write = |built: &Built| {
            if refuses.iter().any(|text| String::from_utf8_lossy(&built.json).contains(text)) {
                return Ok(Written::Refused("as told".to_owned()));
            }
            if let Some((old_version, old)) = held.get(&built.id) {
                let same = (&old.json, &old.place) == (&built.json, &built.place);
                assert!(same || *old_version != version, "two documents for {} have the version {version}", built.id);
                if *old_version >= version && !*ignores_versions {
                    return Ok(Written::Done);
                }
                rewritten.extend(same.then(|| built.clone()));
            }
            held.insert(built.id.clone(), (version, built.clone()));
            Ok(Written::Done)
        };
        documents.iter().map(&mut write).collect()
    }

    async fn refresh(&self, _: &Generation) -> Result<()> {
        Ok(())
    }

    async fn get(&self, generation: Option<&Generation>, ids: &[String]) -> Result<Vec<Hit>> {
        Ok(self.hits(generation)?.into_iter().filter(|hit| ids.contains(&hit.id)).collect())
    }

    async fn count(&self, generation: Option<&Generation>) -> Result<u64> {
        Ok(self.hits(generation)?.len() as u64)
    }

    async fn sample(&self, generation: &Generation, most: usize) -> Result<Vec<String>> {
        Ok(self.hits(Some(generation))?.into_iter().take(most).map(|hit| hit.id).collect())
    }

    fn scan<'a>(&'a self, generation: Option<&'a Generation>) -> BoxStream<'a, Result<Vec<Hit>>> {
        stream::iter([self.hits(generation)]).boxed()
    }

    async fn search(&self, _: &Query) -> Result<Hits> {
        bail!("the index in memory does not search")
    }
}
