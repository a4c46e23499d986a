//! Works out again the groups that contain a changed record or link.
//!
//! When a group splits or grows, every resulting piece contains one end of a changed link, so a walk from each of those
//! ends is enough. A walk stops once the group is too large, so a junk key costs little.

use anyhow::Result;
use fonds_common::rejects::Reject;
use fonds_model::limits::GROUP_RECORDS;
use fonds_model::{Entry, Map, Membership, Status, sort_distinct};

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
                    entry.membership = Membership::NoWork;
                }
            } else if entry.linked_by.is_empty() && entry.cited_by.is_empty() && entry.pointers(&seed).is_empty() {
                (entry.membership, entry.oversize) = (Membership::Target, false);
            } else if !walk_of.contains_key(&seed) {
                match self.walk(seed, walk, &mut walk_of).await? {
                    (names, true) => self.unite(&names),
                    (names, false) => self.dissolve(names).await?,
                }
            }
        }
        Ok(())
    }

    /// Returns the names to walk from: the revised names, the neighbours of those that began or ceased to join groups,
    /// and all the former fellow members of these. What they point to is loaded too, so that the walks seldom wait for
    /// a read.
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
        let former_target = |name: &String| match self
            .before
            .get(name)
            .map_or(&self.entry(name).membership, |before| &before.membership)
        {
            Membership::NoWork => None,
            membership => membership.target(name).map(str::to_owned),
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

    /// The names that these records link to or cite.
    pub(super) fn pointed_to(&self, ids: &[String]) -> Vec<String> {
        ids.iter().flat_map(|id| self.entry(id).pointers(id)).map(|(name, _)| name.into_owned()).collect()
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
            let entries = frontier.iter().map(|name| self.entry(name));
            neighbours.extend(entries.flat_map(|entry| entry.linked_by.iter().chain(&entry.cited_by)).cloned());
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

    /// Makes these names one group, whose target is the first of them in rank order.
    fn unite(&mut self, names: &[String]) {
        let target = names.iter().map(String::as_str).min_by_key(|&name| (self.entry(name).rank(self.config), name));
        for name in names {
            let entry = self.revise(name);
            (entry.membership, entry.oversize) = (Membership::new(name, target), false);
        }
    }

    /// Breaks up a group that is too large: each record becomes a group of its own, and their keys name nothing.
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
            self.warnings.push(Reject::warning(cause));
        }
        for name in &names {
            let entry = self.revise(name);
            entry.membership = if entry.is_live() { Membership::Target } else { Membership::NoWork };
            entry.oversize = true;
        }
        Ok(())
    }
}
