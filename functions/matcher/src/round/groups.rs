//! Finds the groups around what changed.
//!
//! Every piece of a group that splits or grows holds an end of some changed link, so a walk from
//! each of those is enough. A walk stops once the group is too large, so a junk key costs little.

use anyhow::Result;
use fonds_rules::limits::GROUP_RECORDS;
use fonds_rules::record::Status;
use fonds_shared::rejects::Reject;
use fonds_shared::state::{Belongs, Entry};
use fonds_shared::{Map, sort_distinct};

use super::Round;

impl Round<'_> {
    pub(super) async fn regroup(&mut self) -> Result<()> {
        let seeds = self.seeds().await?;
        let mut walk_of: Map<String, usize> = Map::default();
        for (walk, seed) in seeds.into_iter().enumerate() {
            let entry = self.revise(&seed);
            if !entry.joins() {
                entry.oversize = false;
                if entry.status() != Some(Status::Supplement) {
                    entry.belongs = Belongs::Nowhere;
                }
            } else if entry.linked_by.is_empty() && entry.cited_by.is_empty() && entry.ties(&seed).is_empty() {
                (entry.belongs, entry.oversize) = (Belongs::Itself, false);
            } else if !walk_of.contains_key(&seed) {
                match self.walk(seed, walk, &mut walk_of).await? {
                    (names, true) => self.unite(&names),
                    (names, false) => self.dissolve(names).await?,
                }
            }
        }
        Ok(())
    }

    /// The revised names, their neighbours if they began or ceased to join, and all the former
    /// fellows of these. What they point to is loaded too, so that the walks seldom wait.
    async fn seeds(&mut self) -> Result<Vec<String>> {
        let mut seeds: Vec<String> = self.before.keys().cloned().collect();
        for (name, before) in &self.before {
            let entry = self.entry(name);
            if before.joins != entry.joins() {
                seeds.extend(
                    entry.linked_by.iter().chain(&entry.cited_by).filter(|id| !self.before.contains_key(*id)).cloned(),
                );
            }
        }
        self.load(&seeds[self.before.len()..]).await?;
        let former_target =
            |name: &String| match self.before.get(name).map_or(&self.entry(name).belongs, |before| &before.belongs) {
                Belongs::Nowhere => None,
                belongs => belongs.target(name).map(str::to_owned),
            };
        let mut targets: Vec<String> = seeds.iter().filter_map(former_target).collect();
        sort_distinct(&mut targets);
        self.load(&targets).await?;
        let others =
            targets.iter().filter_map(|target| self.entry(target).work.as_ref()).flat_map(|work| work.others());
        let fellows: Vec<String> =
            others.chain(&targets).filter(|id| !self.before.contains_key(*id)).cloned().collect();
        self.load(&fellows).await?;
        seeds.extend(fellows);
        let pointed_to = self.pointed_to(&seeds);
        self.load(&pointed_to).await?;
        Ok(seeds)
    }

    pub(super) fn pointed_to(&self, ids: &[String]) -> Vec<String> {
        ids.iter().flat_map(|id| self.entry(id).ties(id)).map(|(name, _)| name.into_owned()).collect()
    }

    /// Returns the names reached, and whether they are a whole group that is small enough to merge.
    async fn walk(
        &mut self,
        seed: String,
        walk: usize,
        walk_of: &mut Map<String, usize>,
    ) -> Result<(Vec<String>, bool)> {
        let crowded = |entry: &Entry| entry.linked_by.len().max(entry.cited_by.len()) > GROUP_RECORDS;
        let mut records = usize::from(self.entry(&seed).is_live());
        walk_of.insert(seed.clone(), walk);
        let mut names = vec![seed];
        let mut expanded = 0;
        while expanded < names.len() {
            let frontier = &names[expanded..];
            if records > GROUP_RECORDS || frontier.iter().any(|name| crowded(self.entry(name))) {
                return Ok((names, false));
            }
            let mut neighbours = self.pointed_to(frontier);
            neighbours.extend(
                frontier
                    .iter()
                    .map(|name| self.entry(name))
                    .flat_map(|entry| entry.linked_by.iter().chain(&entry.cited_by))
                    .cloned(),
            );
            expanded = names.len();
            self.load(&neighbours).await?;
            for name in neighbours.into_iter().filter(|name| self.entry(name).joins()) {
                match walk_of.get(&name) {
                    // An earlier walk left off here, which it does only in a group that is too large.
                    Some(&other) if other != walk => return Ok((names, false)),
                    Some(_) => {}
                    None => {
                        records += usize::from(self.entry(&name).is_live());
                        walk_of.insert(name.clone(), walk);
                        names.push(name);
                    }
                }
            }
        }
        Ok((names, true))
    }

    /// Supplements come last, after the deleted records that go on hiding.
    pub(super) fn rank<'n>(&self, id: &'n str) -> ((bool, bool, usize), &'n str) {
        let (entry, record) = (self.entry(id), self.entry(id).record.as_ref());
        let source = record.and_then(|record| record.live_head().source.as_deref());
        ((!entry.is_live(), record.is_some_and(|record| record.is_deleted), self.config.source_rank(source)), id)
    }

    fn unite(&mut self, names: &[String]) {
        let target = names.iter().map(|name| self.rank(name)).min().map(|(.., id)| id);
        for name in names {
            let entry = self.revise(name);
            (entry.belongs, entry.oversize) = (Belongs::new(name, target), false);
        }
    }

    /// Makes each record a group of its own, and each of their keys name nothing.
    async fn dissolve(&mut self, mut names: Vec<String>) -> Result<()> {
        let keys = self.pointed_to(&names);
        self.load(&keys).await?;
        names.extend(keys.into_iter().filter(|key| self.entry(key).record.is_none() && self.entry(key).joins()));
        let newly: Vec<&String> = names.iter().filter(|name| !self.entry(name).oversize).collect();
        let popularity = |name: &&String| self.entry(name).linked_by.len() + self.entry(name).cited_by.len();
        let busiest = newly.iter().copied().max_by_key(popularity);
        if let Some(name) = busiest.filter(|name| newly.len().max(popularity(name)) > GROUP_RECORDS) {
            let cause =
                format!("more than {GROUP_RECORDS} records are joined through {name:?}, so none of them is merged");
            self.warnings.push(Reject { cause, warning: true, ..Reject::default() });
        }
        for name in &names {
            let entry = self.revise(name);
            entry.belongs = if entry.is_live() { Belongs::Itself } else { Belongs::Nowhere };
            entry.oversize = true;
        }
        Ok(())
    }
}
