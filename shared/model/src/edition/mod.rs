//! Carries the ids of a finding aid's components from one edition to the next.

mod component;
mod diff;
mod evidence;
mod suspects;
#[cfg(test)]
mod tests;

pub use component::{COLLECTION, Component, Description};
use diff::Diff;
use evidence::{ALIKE, Agreement};

use crate::collections::{Map, Set};
use crate::work::hash;

/// Two collections' titles are this alike only if they differ by a slip. Two of one family may share half.
const NEARLY_THE_SAME: f32 = 0.7;

/// What the state says of the ids of a finding aid's components.
#[derive(Default)]
pub struct StoredIds {
    pub known: Set<String>,
    /// The ids that are hidden by something which would not follow a component to a new id.
    pub blocked: Set<String>,
}

/// A new edition with the ids that it is to be stored under.
pub struct Carried {
    /// The new edition's components in their order, and then the old ones that it lacks.
    pub components: Vec<Component>,
    /// The position of each component that could be a blocked one, with that one's id.
    pub suspects: Map<usize, String>,
    /// Whether the two editions have so little in common that they must be different finding aids.
    pub is_unrelated: bool,
}

/// Gives each component of `new` the id that it had in `old`. The others keep the ids that they were read with,
/// unless those are taken. If `new` is not whole, what it lacks is not dropped.
pub fn carry_ids(old: &[Component], new: &[Component], is_whole: bool, stored: &StoredIds) -> Carried {
    let diff = Diff::new(old, new);
    let old_positions: Map<&str, usize> = old.iter().enumerate().map(|(at, of)| (of.id.as_str(), at)).collect();
    let mut positions = diff.old.partners.clone();
    let mut components = new.to_vec();
    for (at, component) in components.iter_mut().enumerate() {
        match (diff.new.partners[at], old_positions.get(component.id.as_str())) {
            (Some(partner), _) => component.id.clone_from(&old[partner].id),
            (None, None) => {}
            // With no description to go by, the id is all that is known.
            (None, Some(&holder))
                if positions[holder].is_none()
                    && (old[holder].description.is_unknown() || component.description.is_unknown()) =>
            {
                positions[holder] = Some(at);
            }
            (None, Some(_)) => component.id = unused_id(component, &old_positions),
        }
    }

    let left_out: Vec<usize> = (0..old.len()).filter(|&at| positions[at].is_none()).collect();
    for (&at, position) in left_out.iter().zip(new.len()..) {
        positions[at] = Some(position);
    }
    components.extend(left_out.into_iter().map(|at| Component {
        parent: positions[old[at].parent].expect("every old component has a position"),
        is_dropped: old[at].is_dropped || is_whole,
        ..old[at].clone()
    }));

    let blocked: Vec<usize> = (1..old.len()).filter(|&at| stored.blocked.contains(&old[at].id)).collect();
    let suspects = suspects::suspects(&diff, &blocked, |at| stored.known.contains(&old[at].id)).into_iter();
    let suspects = suspects.filter(|(new, _)| !stored.blocked.contains(&components[*new].id));
    let suspects = suspects.map(|(new, blocked)| (new, old[blocked].id.clone())).collect();
    Carried { components, suspects, is_unrelated: is_unrelated(&diff) }
}

/// Makes an id for a new component whose own belongs to another.
fn unused_id(component: &Component, taken: &Map<&str, usize>) -> String {
    let attempt = |number: u32| hash(&(&component.id, component.description.title, number));
    let mut ids = (0..).map(|number| format!("{:016x}", u64::from_le_bytes(attempt(number))));
    ids.find(|id| !taken.contains_key(id.as_str())).expect("the numbers outlast the ids")
}

/// Whether neither the collection's description nor a fair share of the components ties two editions together.
fn is_unrelated(diff: &Diff) -> bool {
    let [old, new] = [&diff.old, &diff.new].map(|tree| &tree.components[COLLECTION].description);
    let is_shared = |&(old, new): &(usize, usize)| {
        let evidence = diff.evidence(old, new);
        diff.proven_by_key.contains(&old)
            || (evidence.title == Agreement::Same
                && ![evidence.dates, evidence.reference].contains(&Agreement::Different))
    };
    let shared = diff.pairs().into_iter().skip(1).filter(is_shared).count();
    let counts = [&diff.old, &diff.new].map(|tree| tree.components.iter().skip(1).filter(|of| !of.is_dropped).count());
    let (fewer, more) = (counts[0].min(counts[1]), counts[0].max(counts[1]));
    // Most finding aids have a "Correspondence", so a title or two prove little.
    let shares_components = shared * 2 > more || (shared > 2 && shared * 3 > fewer);

    let has_like_title = old.sketch.likeness(new.sketch) >= NEARLY_THE_SAME;
    let has_same = |old, new| Agreement::of(old, new) == Agreement::Same;
    let has_same_dates = old.years != 0 && has_same(old.dates, new.dates);
    let is_same_collection = match Agreement::of(old.reference, new.reference) {
        Agreement::Same => has_same_dates || has_same(old.rest, new.rest) || old.sketch.overlap(new.sketch) >= ALIKE,
        Agreement::Unknown => {
            has_like_title || old.sketch.overlap(new.sketch) >= 0.9 || (has_same_dates && has_same(old.rest, new.rest))
        }
        // A collection gets a new reference when it is processed, but one repository may have two with one title.
        Agreement::Different => has_like_title && (fewer == 0 || shared > 0 || has_same_dates),
    };
    old.title != 0 && new.title != 0 && !is_same_collection && !shares_components
}
