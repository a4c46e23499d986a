//! Pairs the components of two editions, as a diff of two trees does.
//!
//! The components that cannot be mistaken are paired first. Each pair then proposes others: the two parents, the two
//! next siblings, children with something in common. The best proposal is always taken next, so that the pairs spread
//! outwards from the surest. A component is in few proposals, so the time grows as n log n.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::Hash;

use super::component::{COLLECTION, Component};
use super::evidence::{Agreement, Evidence, HIGH_SCORE, LEAST_SCORE};
use crate::collections::{Map, Set};

/// Among components that share something, each is proposed for this many on either side of its own rank.
const NEAR: usize = 4;
/// The same, among those that are left once the likely pairs are made.
const NEAR_WHEN_LEFT: usize = 32;
/// If so few are left that they make no more pairs than this, every pair is tried.
const ALL_PAIRS: usize = 250_000;

/// A detail is rare if no more components of an edition have it than this.
const RARE: usize = 4;

/// One edition's components, with the pairs that they are in.
pub(super) struct Tree<'a> {
    pub components: &'a [Component],
    /// Each component's position in the other edition, once it is paired.
    pub partners: Vec<Option<usize>>,
    children: Vec<Vec<usize>>,
    /// Each component's previous and next sibling.
    neighbours: Vec<[Option<usize>; 2]>,
    /// How many components have each detail.
    details: Map<u32, usize>,
}

impl<'a> Tree<'a> {
    fn new(components: &'a [Component]) -> Self {
        let count = components.len();
        let (mut children, mut neighbours) = (vec![Vec::<usize>::new(); count], vec![[None; 2]; count]);

        for (at, component) in components.iter().enumerate().skip(1).filter(|(_, component)| !component.is_dropped) {
            if let Some(&previous) = children[component.parent].last() {
                (neighbours[previous][1], neighbours[at][0]) = (Some(at), Some(previous));
            }
            children[component.parent].push(at);
        }
        let mut tree = Self { components, partners: vec![None; count], children, neighbours, details: Map::default() };
        tree.count_details(&Vec::from_iter(1..count));
        tree
    }

    fn count_details(&mut self, among: &[usize]) {
        self.details.clear();
        for component in among.iter().map(|&at| &self.components[at]).filter(|component| !component.is_dropped) {
            component.description.details.iter().for_each(|&detail| *self.details.entry(detail).or_default() += 1);
        }
    }

    fn unpaired(&self, among: impl IntoIterator<Item = usize>) -> Vec<usize> {
        among.into_iter().filter(|&at| self.partners[at].is_none()).collect()
    }
}

/// Two editions, and the pairs of their components.
pub(super) struct Diff<'a> {
    pub old: Tree<'a>,
    pub new: Tree<'a>,
    /// For an old and a new component, how many of their children are pairs.
    shared_children: Map<(usize, usize), usize>,
    /// Possible pairs by score. Of equal ones, the first in the finding aid is taken first.
    proposals: BinaryHeap<(i32, Reverse<(usize, usize)>)>,
    /// The old components that were paired by their exporter's key, and whose description has not gone to another.
    pub proven_by_key: Set<usize>,
    /// Whether ids, and references, stay with their components. Some exporters count them out afresh each time.
    trusts_ids: bool,
    trusts_references: bool,
}

impl<'a> Diff<'a> {
    pub fn new(old: &'a [Component], new: &'a [Component]) -> Self {
        let (old, new) = (Tree::new(old), Tree::new(new));
        let (shared_children, proposals, proven_by_key) = Default::default();
        let mut diff =
            Self { old, new, shared_children, proposals, proven_by_key, trusts_ids: true, trusts_references: true };
        diff.pair(COLLECTION, COLLECTION);
        diff.pair_the_unmistakable();
        diff.trusts_ids = !diff.has_slid(|component| (!component.has_hashed_id()).then_some(&component.id));
        diff.trusts_references =
            !diff.has_slid(|component| Some(component.description.reference).filter(|&of| of != 0));

        for (old, new) in diff.pairs() {
            diff.propose_around(old, new);
        }
        let (all_old, all_new) = (0..diff.old.partners.len(), 0..diff.new.partners.len());
        diff.propose_sharing(&diff.old.unpaired(all_old.clone()), &diff.new.unpaired(all_new.clone()));
        diff.take_proposals(HIGH_SCORE);

        let (olds, news) = (diff.old.unpaired(all_old), diff.new.unpaired(all_new));
        // A detail may be rare among the components that are left, though it was not before.
        diff.old.count_details(&olds);
        diff.new.count_details(&news);
        diff.propose_sharing(&olds, &news);
        if olds.len() * news.len() <= ALL_PAIRS {
            diff.propose_by_rank(&olds, &news, ALL_PAIRS);
        } else {
            for (old, new) in diff.pairs() {
                let (olds, news) = diff.unpaired_children(old, new);
                diff.propose_by_rank(&olds, &news, NEAR_WHEN_LEFT);
            }
        }
        diff.take_proposals(LEAST_SCORE);
        diff
    }

    pub fn pairs(&self) -> Vec<(usize, usize)> {
        self.new.partners.iter().enumerate().filter_map(|(new, &old)| Some((old?, new))).collect()
    }

    fn parents(&self, old: usize, new: usize) -> (usize, usize) {
        (self.old.components[old].parent, self.new.components[new].parent)
    }

    fn unpaired_children(&self, old: usize, new: usize) -> (Vec<usize>, Vec<usize>) {
        (self.old.unpaired(self.old.children[old].clone()), self.new.unpaired(self.new.children[new].clone()))
    }

    fn is_free(&self, old: usize, new: usize) -> bool {
        self.old.partners[old].is_none() && self.new.partners[new].is_none()
    }

    fn pair(&mut self, old: usize, new: usize) {
        (self.old.partners[old], self.new.partners[new]) = (Some(new), Some(old));
        *self.shared_children.entry(self.parents(old, new)).or_default() += 1;
    }

    /// Groups some old and some new components by their keys.
    fn grouped<K: Hash + Eq, Keys: IntoIterator<Item = K>>(
        &self,
        sides: [&[usize]; 2],
        keys: impl Fn(&'a Component) -> Keys,
    ) -> impl Iterator<Item = [Vec<usize>; 2]> {
        let mut groups: Map<K, [Vec<usize>; 2]> = Map::default();
        for (side, components) in [self.old.components, self.new.components].into_iter().enumerate() {
            for &at in sides[side] {
                for key in keys(&components[at]) {
                    groups.entry(key).or_default()[side].push(at);
                }
            }
        }
        groups.into_values()
    }

    /// The old and new components that have a key which no other in either edition has.
    fn sole_holders<K: Hash + Eq>(&self, key: impl Fn(&'a Component) -> Option<K>) -> Vec<(usize, usize)> {
        let [olds, news] = [&self.old, &self.new].map(|tree| Vec::from_iter(1..tree.components.len()));
        let groups = self.grouped([&olds, &news], key);
        groups
            .filter(|[olds, news]| olds.len() == 1 && news.len() == 1)
            .map(|[olds, news]| (olds[0], news[0]))
            .collect()
    }

    /// Pairs components by their exporter's key, and then by title and dates. The keys are not used if the descriptions
    /// contradict many of them, as after a move to another database.
    fn pair_the_unmistakable(&mut self) {
        let mut by_key = self.sole_holders(|component| component.exporter_key);
        let mut by_description = self.sole_holders(|Component { description, is_dropped, .. }| {
            (description.title != 0 && !is_dropped).then_some((description.title, description.dates))
        });
        let (keyed, described): (Map<usize, usize>, Map<usize, usize>) =
            (by_key.iter().copied().collect(), by_description.iter().copied().collect());
        let is_contradicted = |old: &usize| described.get(old).is_some_and(|new| *new != keyed[old]);
        let contradicted = keyed.keys().filter(|old| is_contradicted(old)).count();
        if contradicted > 2 && contradicted * 4 >= keyed.len() {
            by_key.clear();
        }
        self.proven_by_key = by_key.iter().map(|&(old, _)| old).filter(|old| !is_contradicted(old)).collect();
        // A common title that has turned up in another folder may have been corrected there, so more is needed.
        by_description.retain(|&(old, new)| {
            let evidence = self.evidence(old, new);
            evidence.containers != Agreement::Different || evidence.unique_details > 0
        });

        for (old, new) in by_key.into_iter().chain(by_description) {
            if self.is_free(old, new) {
                self.pair(old, new);
            }
        }
    }

    /// Whether some paired component now has the id or reference that another had.
    fn has_slid<K: Hash + Eq>(&self, name: impl Fn(&'a Component) -> Option<K>) -> bool {
        let (olds, news) = (self.old.components, self.new.components);
        let old_names: Set<K> = olds.iter().filter_map(&name).collect();
        self.pairs().into_iter().skip(1).any(|(old, new)| {
            name(&news[new]).is_some_and(|new| old_names.contains(&new) && name(&olds[old]) != Some(new))
        })
    }

    pub fn evidence(&self, old: usize, new: usize) -> Evidence {
        let (before, after) = (&self.old.components[old], &self.new.components[new]);
        let (was, is) = (&before.description, &after.description);
        let title = match Agreement::of(was.title, is.title) {
            // A date that stands for a title is compared as one of the details.
            Agreement::Different if was.title_is_a_date || is.title_is_a_date => Agreement::Unknown,
            title => title,
        };
        let holders =
            |detail: &u32| self.old.details.get(detail).max(self.new.details.get(detail)).copied().unwrap_or(1);
        let shared_details = || was.details.iter().filter(|detail| is.details.contains(detail)).map(holders);
        let has_same_parent = self.old.partners[before.parent] == Some(after.parent);
        let is_same_side = |side: &usize| match (self.old.neighbours[old][*side], self.new.neighbours[new][*side]) {
            (None, None) => has_same_parent && !before.is_dropped,
            (Some(old), new @ Some(_)) => self.old.partners[old] == new,
            _ => false,
        };
        let children = self.old.children[old].len() + self.new.children[new].len();
        let shared_children = self.shared_children.get(&(old, new)).copied().unwrap_or(0);
        Evidence {
            title,
            likeness: if title == Agreement::Same {
                1.0
            } else {
                was.sketch.likeness(is.sketch).max(0.7 * was.sketch.overlap(is.sketch))
            },
            unique_details: shared_details().filter(|&holders| holders == 1).count() as i32,
            rare_details: shared_details().filter(|holders| (2..=RARE).contains(holders)).count() as i32,
            share_a_year: was.years & is.years != 0,
            dates: match Agreement::of(was.dates, is.dates) {
                // That both are undated says nothing.
                Agreement::Same if is.years == 0 => Agreement::Unknown,
                dates => dates,
            },
            containers: Agreement::of(was.containers, is.containers),
            reference: Agreement::of(was.reference * u64::from(self.trusts_references), is.reference),
            rest: Agreement::of(was.rest, is.rest),
            has_same_id: self.trusts_ids && before.id == after.id && !after.has_hashed_id(),
            has_same_parent,
            same_neighbours: (0..2).filter(&is_same_side).count() as i32,
            has_same_previous: is_same_side(&0),

            same_children: (2.0 * shared_children as f32 / children.max(1) as f32).min(1.0),
            was_dropped: before.is_dropped,
        }
    }

    fn propose(&mut self, old: usize, new: usize) {
        if self.is_free(old, new)
            && let evidence = self.evidence(old, new)
            && evidence.is_enough()
        {
            self.proposals.push((evidence.score(), Reverse((old, new))));
        }
    }

    /// Proposes each old component for the new ones whose rank in their list is near its own.
    fn propose_by_rank(&mut self, olds: &[usize], news: &[usize], near: usize) {
        for (rank, &old) in olds.iter().enumerate() {
            let middle = rank * news.len() / olds.len();
            for &new in &news[middle.saturating_sub(near)..news.len().min(middle + near + 1)] {
                self.propose(old, new);
            }
        }
    }

    /// Proposes the components that share an id, a reference or part of a description.
    fn propose_sharing(&mut self, olds: &[usize], news: &[usize]) {
        let keys = |Component { id, description: of, .. }: &'a Component| {
            let parts = [
                [xxhash_rust::xxh3::xxh3_64(id.as_bytes()), 0, 0],
                [of.reference, 0, 0],
                [of.title, of.dates, 0],
                [of.containers, of.dates, 0],
                [of.containers, of.dates, of.title],
            ];
            parts.into_iter().filter(|key| key[0] != 0).chain(of.details.iter().map(|&detail| [0, 0, detail.into()]))
        };
        if !olds.is_empty() && !news.is_empty() {
            for [olds, news] in Vec::from_iter(self.grouped([olds, news], keys)) {
                self.propose_by_rank(&olds, &news, NEAR);
            }
        }
    }

    /// Proposes the parents, neighbours and children of a pair.
    fn propose_around(&mut self, old: usize, new: usize) {
        let (old_children, new_children) = (&self.old.children[old], &self.new.children[new]);
        let related = [
            Some(self.parents(old, new)),
            self.old.neighbours[old][0].zip(self.new.neighbours[new][0]),
            self.old.neighbours[old][1].zip(self.new.neighbours[new][1]),
            old_children.first().copied().zip(new_children.first().copied()),
            old_children.last().copied().zip(new_children.last().copied()),
        ];
        related.into_iter().flatten().for_each(|(old, new)| self.propose(old, new));
        let (olds, news) = self.unpaired_children(old, new);
        self.propose_sharing(&olds, &news);
    }

    /// Makes the proposed pairs, the best first, until the rest score under `least`.
    fn take_proposals(&mut self, least: i32) {
        while let Some(&(score, Reverse((old, new)))) = self.proposals.peek()
            && score >= least
        {
            self.proposals.pop();
            if self.is_free(old, new) {
                self.pair(old, new);
                self.propose_around(old, new);
            }
        }
    }
}
