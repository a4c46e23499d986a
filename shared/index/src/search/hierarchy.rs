//! Puts the works beneath a series in the order of their finding aid.
//!
//! A document holds only its place among its siblings, since holding its ancestors' places would have it rewritten
//! whenever one of them moved up a line. So the order is worked out here, from the places of the matching works and of
//! those that have children.

use fonds_model::{Map, Set};

use super::engine::Place;

/// The ids of the matching works beneath `top`, each before its own children and after its earlier siblings'.
pub fn in_order(top: &str, matching: &[Place], branches: &[Place]) -> Vec<String> {
    let wanted = Set::from_iter(matching.iter().map(|place| place.id.as_str()));
    let mut children: Map<&str, Vec<&Place>> = Map::default();
    for place in matching.iter().chain(branches.iter().filter(|branch| !wanted.contains(branch.id.as_str()))) {
        children.entry(&place.parent).or_default().push(place);
    }
    let (mut ids, mut waiting) = (Vec::new(), vec![top]);
    // While a move is being indexed, a work's parent may be missing. Such works come last.
    while let Some(id) = waiting.pop().or_else(|| children.keys().copied().min()) {
        ids.extend(wanted.contains(id).then(|| id.to_owned()));
        let mut beneath = children.swap_remove(id).unwrap_or_default();
        beneath.sort_unstable_by(|a, b| b.order.cmp(&a.order));
        waiting.extend(beneath.into_iter().map(|place| place.id.as_str()));
    }
    Vec::from_iter(Set::from_iter(ids))
}
