//! An index in memory, which can be told to misbehave. It searches only by ancestor.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard};

use anyhow::{Result, bail};
use async_trait::async_trait;
use fonds_index::{Hit, Hits, Index, MissingIndex, Query, Schema, Written};
use fonds_model::search::SearchSettings;
use fonds_model::{BuiltDocument, Document, DocumentStatus, Generation};
use futures::StreamExt;
use futures::stream::{self, BoxStream};

#[derive(Default)]
pub struct Contents {
    generations: BTreeMap<Generation, BTreeMap<String, (u64, BuiltDocument)>>,
    published: Option<Generation>,
    /// The documents that replaced their equal, helper fields included.
    pub rewritten: Vec<BuiltDocument>,
    pub ignores_versions: bool,
    /// Documents with any of these in their text are refused.
    pub refuses: BTreeSet<&'static str>,
    /// Readers must not see these at any moment.
    pub taken_down: BTreeSet<String>,
    /// The first of them that readers could see.
    pub leaked: Option<String>,
}

impl Contents {
    fn watch(&mut self) {
        let published = self.published.as_ref().and_then(|generation| self.generations.get(generation));
        let is_visible = |id: &&String| {
            published
                .and_then(|held| held.get(*id))
                .is_some_and(|(_, built)| built.status == Some(DocumentStatus::Visible))
        };
        self.leaked = self.leaked.take().or_else(|| self.taken_down.iter().find(is_visible).cloned());
    }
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

    /// Makes and publishes a generation that holds these documents, at the lowest version.
    pub async fn fill(&self, generation: &Generation, documents: &[serde_json::Value]) {
        let built = |document: &serde_json::Value| {
            BuiltDocument::without_content(serde_json::from_str(&document.to_string()).unwrap())
        };
        self.create(generation, &SearchSettings::default()).await.unwrap();
        self.write(generation, 0, &documents.iter().map(built).collect::<Vec<_>>()).await.unwrap();
        self.publish(generation).await.unwrap();
    }

    /// Those of the published generation.
    pub fn documents(&self) -> Vec<String> {
        self.hits(None).unwrap_or_default().into_iter().map(|hit| hit.json).collect()
    }
}

#[async_trait]
impl Index for MemoryIndex {
    async fn create(&self, generation: &Generation, _: &SearchSettings) -> Result<()> {
        self.contents().generations.entry(generation.clone()).or_default();
        Ok(())
    }

    async fn exists(&self, generation: &Generation) -> Result<bool> {
        Ok(self.contents().generations.contains_key(generation))
    }

    async fn publish(&self, generation: &Generation) -> Result<()> {
        let mut contents = self.contents();
        contents.published = Some(generation.clone());
        contents.watch();
        Ok(())
    }

    async fn published(&self) -> Result<Option<Generation>> {
        Ok(self.contents().published.clone())
    }

    async fn remove(&self, generation: &Generation) -> Result<()> {
        self.contents().generations.remove(generation);
        Ok(())
    }

    async fn write(&self, generation: &Generation, version: u64, documents: &[BuiltDocument]) -> Result<Vec<Written>> {
        let mut contents = self.contents();
        let Contents { generations, rewritten, ignores_versions, refuses, .. } = &mut *contents;
        let Some(held) = generations.get_mut(generation) else { bail!(MissingIndex("in memory".to_owned())) };
        let mut write = |built: &BuiltDocument| {
            if refuses.iter().any(|text| String::from_utf8_lossy(&built.json).contains(text)) {
                return Ok(Written::Refused("as told".to_owned()));
            }
            if let Some((old_version, old)) = held.get(&built.id) {
                let same = (&old.json, &old.place, &old.members) == (&built.json, &built.place, &built.members);
                assert!(same || *old_version != version, "two documents for {} have the version {version}", built.id);
                if *old_version >= version && !*ignores_versions {
                    return Ok(Written::Done);
                }
                rewritten.extend(same.then(|| built.clone()));
            }
            held.insert(built.id.clone(), (version, built.clone()));
            Ok(Written::Done)
        };
        let outcomes = documents.iter().map(&mut write).collect();
        contents.watch();
        outcomes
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

    async fn schema(&self) -> Result<Schema> {
        Ok(Schema::new(&SearchSettings::default()))
    }

    async fn search(&self, query: &Query) -> Result<Hits> {
        let Some(ancestor) = &query.within else { bail!("the index in memory searches only by ancestor") };
        let mut hits = self.hits(None)?;
        hits.retain(|hit| {
            let relations = serde_json::from_str::<Document>(&hit.json).unwrap().relations.unwrap_or_default();
            relations.ancestors.iter().any(|above| above.id == *ancestor)
        });
        Ok(Hits { total: hits.len() as u64, hits, ..Hits::default() })
    }
}
