//! Finds the components of a new edition that could be a blocked one which has no sure match.

use super::component::Component;
use super::diff::{Diff, Tree};
use super::evidence::Agreement;
use crate::collections::Map;

/// If an edition has no more new components than this, any of them could be the blocked one.
const FEW_NEW: usize = 20;
/// If blocked and new components make more pairs than this, they are not compared, and every new one is suspected.
const MOST_COMPARED: usize = 20_000_000;

/// Siblings with the same title and dates have the same key.
type TwinKey = (usize, u64, u64);

fn twin_key(component: &Component) -> TwinKey {
    (component.parent, component.description.title, component.description.dates)
}

fn count_twins(tree: &Tree) -> Map<TwinKey, usize> {
    let mut counts: Map<TwinKey, usize> = Map::default();
    for component in tree.components.iter().skip(1).filter(|component| !component.is_dropped) {
        *counts.entry(twin_key(component)).or_default() += 1;
    }
    counts
}

/// Whether a component has another title or other notes, or has lost a part of its description.
fn is_edited(old: &Component, new: &Component) -> bool {
    let (was, is) = (&old.description, &new.description);
    let parts = [(was.dates, is.dates), (was.containers, is.containers), (was.reference, is.reference)];
    was.title != is.title
        || (was.rest != 0 && was.rest != is.rest)
        || parts.into_iter().any(|(was, is)| was != 0 && is == 0)
}

/// How well a component is matched.
#[derive(Clone, Copy, PartialEq)]
enum Certainty {
    Sure,
    /// It has a partner, but may have been split or have given its title to another.
    Edited,
    /// It is one of some siblings that say the same, and their number has changed.
    OneOfTwins,
    /// It has no partner, or one that agrees in little but its place.
    Doubtful,
}

/// For each new component that could be a blocked old one, gives that old one. `is_known` says whether an old
/// component has reached the state, where it could have been seen and blocked.
pub(super) fn suspects(diff: &Diff, blocked: &[usize], is_known: impl Fn(usize) -> bool) -> Map<usize, usize> {
    let mut suspects = Map::default();
    if blocked.is_empty() {
        return suspects;
    }
    let (olds, news) = (diff.old.components, diff.new.components);
    let (old_twins, new_twins) = (count_twins(&diff.old), count_twins(&diff.new));
    let certainty = |old: usize, new: usize| {
        let evidence = diff.evidence(old, new);
        let twins = [old_twins.get(&twin_key(&olds[old])).copied().unwrap_or(1), new_twins[&twin_key(&news[new])]];
        match evidence.is_convincing() {
            _ if diff.proven_by_key.contains(&old) => Certainty::Sure,
            true if twins[0] == twins[1] || evidence.reference == Agreement::Same => Certainty::Sure,
            true => Certainty::OneOfTwins,
            false => Certainty::Doubtful,
        }
    };
    let of_new = |new: usize| {
        diff.new.partners[new].filter(|&old| is_known(old)).map_or(Certainty::Doubtful, |old| certainty(old, new))
    };
    let of_old = |old: usize| {
        let Some(new) = diff.old.partners[old] else { return Certainty::Doubtful };
        match certainty(old, new) {
            Certainty::Sure if !diff.proven_by_key.contains(&old) && is_edited(&olds[old], &news[new]) => {
                Certainty::Edited
            }
            certainty => certainty,
        }
    };
    let unsure = |(_, certainty): &(usize, Certainty)| *certainty != Certainty::Sure;
    let lost: Vec<_> = blocked.iter().map(|&old| (old, of_old(old))).filter(unsure).collect();
    let candidates: Vec<_> = (1..news.len()).map(|new| (new, of_new(new))).filter(unsure).collect();
    let are_few = candidates.iter().filter(|(_, certainty)| *certainty == Certainty::Doubtful).count() <= FEW_NEW;
    let are_too_many = lost.len() * candidates.len() > MOST_COMPARED;

    let copy_key = |of: &Component| (of.description.title, of.description.dates, of.description.rest);
    let is_distinctive = |&&old: &&usize| olds[old].description.years != 0 || olds[old].description.rest != 0;
    let originals: Map<_, usize> =
        blocked.iter().filter(is_distinctive).map(|&old| (copy_key(&olds[old]), old)).collect();

    for &(new, of_new) in &candidates {
        let could_be = |&&(old, of_old): &&(usize, Certainty)| {
            let evidence = diff.evidence(old, new);
            if of_old == Certainty::OneOfTwins || of_new == Certainty::OneOfTwins {
                return evidence.title == Agreement::Same
                    || (of_new == Certainty::Doubtful && evidence.is_suggestive());
            }
            // If the whole finding aid was dropped, this edition is the next since the blocked one was seen.
            if of_old == Certainty::Edited || (olds[old].is_dropped && !old_twins.is_empty()) {
                return evidence.is_suggestive();
            }
            let is_near = evidence.has_same_parent || diff.new.partners[news[new].parent].is_none();
            are_few
                || is_near
                || evidence.is_suggestive()
                || evidence.shared_parts() > 0
                || olds[old].id == news[new].id
        };
        let found = if are_too_many { lost.first() } else { lost.iter().find(could_be) };
        // If the edition has a copy of a blocked component, either could be the original.
        let copied = originals.get(&copy_key(&news[new])).filter(|_| of_new == Certainty::Doubtful);
        suspects.extend(found.map(|(old, _)| old).or(copied).map(|&old| (new, old)));
    }
    suspects
}
