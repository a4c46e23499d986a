//! Turns a finding aid's units into records: their ids, their places and what they inherit.

use std::collections::{HashMap, HashSet};

use fonds_rules::limits::ID_BYTES;
use fonds_rules::native::Fault;
use fonds_rules::record::Status;
use xxhash_rust::xxh3::xxh3_64;

use super::describe::Unit;
use super::spool::Spooled;
use crate::draft::{Draft, hashed_id, qualified, tidy};
use crate::xml::Element;
use crate::{Context, Emit, Item, links};

const DEFAULT_SOURCE: &str = "ead";
const LOCAL_ID_BYTES: usize = ID_BYTES * 2 / 5;

struct Ancestor {
    /// Within the finding aid, so that no hash depends on the source or on how the file came.
    local_id: String,
    id: String,
    is_internal: bool,
    restrictions: Vec<String>,
    children: u64,
    /// Of its children that have no id of their own.
    hashes: HashSet<u64>,
    twins: HashMap<u64, u32>,
}

/// `identity` is the `eadid` or `recordid` element.
pub fn emit_all(mut units: Spooled, identity: &Element, context: Context, emit: Emit) -> anyhow::Result<()> {
    let mut ancestors: Vec<Ancestor> = Vec::new();
    let mut collection_id = String::new();
    let mut set = String::new();
    let mut is_whole = true;
    while let Some(mut unit) = units.next_unit()? {
        ancestors.truncate(unit.depth);
        let mut local_id = String::new();
        let mut draft;
        if let Some(parent) = ancestors.last_mut() {
            local_id = component_id(&unit, parent, &units);
            parent.children += 1;
            unit.is_internal |= parent.is_internal;
            draft = context.draft(DEFAULT_SOURCE, &collection_id);
            draft.id = qualified(&set, &local_id);
            (draft.parent, draft.order) = (parent.id.clone(), parent.children.to_string());
        } else {
            collection_id = finding_aid_id(identity, &unit);
            draft = context.draft(DEFAULT_SOURCE, &collection_id);
            if draft.id.is_empty() {
                let cause = "the finding aid has no eadid, unitid or title to know it by; give it an eadid";
                return emit(Item::excerpt(unit.line, Fault::in_field("id", cause), b"<archdesc>"));
            }
            set = draft.id.clone();
            for address in [&identity.text(), identity.attribute("url"), identity.attribute("instanceurl")] {
                draft.add("finding_aid_urls", address);
            }
        }
        let restrictions = unit.values("access_restrictions").map(str::to_owned).collect();
        let (id, line, is_internal, is_too_large) =
            (draft.id.clone(), unit.line, unit.is_internal, unit.is_too_large());
        describe(&mut draft, unit, &ancestors);
        links::apply(&context.settings.links, &mut draft, None);
        let item = if is_too_large {
            Item::excerpt(line, Fault::too_large(), id.as_bytes())
        } else {
            draft.item(line, Some(&set))
        };
        is_whole &= matches!(item, Item::Record { .. });
        emit(item)?;
        ancestors.push(Ancestor {
            local_id,
            id,
            is_internal,
            restrictions,
            children: 0,
            hashes: HashSet::new(),
            twins: HashMap::new(),
        });
    }
    if is_whole { emit(Item::WholeSet(set)) } else { Ok(()) }
}

fn describe(draft: &mut Draft, unit: Unit, ancestors: &[Ancestor]) {
    if unit.is_internal {
        draft.status = Status::Suppressed;
    }
    draft.kind = unit.level;
    for (key, value) in unit.fields {
        match key.as_str() {
            "title" if draft.title.is_empty() => draft.title = value,
            "title" => draft.add("alternative_titles", value),
            key => draft.add(key, value),
        }
    }
    if draft.title.is_empty() {
        let stand_ins = ["dates", "reference", "containers"].map(|key| draft.values(key));
        let mut parts = stand_ins.into_iter().find(|values| !values.is_empty()).unwrap_or_default().to_vec();
        parts.dedup();
        draft.title = parts.join(", ");
    }
    for restriction in ancestors.iter().rev().flat_map(|ancestor| &ancestor.restrictions) {
        draft.add("access_restrictions", restriction);
    }
}

fn finding_aid_id(identity: &Element, collection: &Unit) -> String {
    let attribute = |name| tidy(identity.attribute(name));
    let title = collection
        .values("title")
        .next()
        .map(|_| hashed_id(collection.values("title").chain(collection.values("dates"))));
    let candidates = [identity.text(), attribute("identifier"), collection.reference().to_owned()];
    let Some(id) = candidates.into_iter().find(|id| id.contains(char::is_alphanumeric)) else {
        return title.unwrap_or_default();
    };
    // A move from http to https must not make a second copy.
    let id = id.strip_prefix("http://").or(id.strip_prefix("https://")).unwrap_or(&id);
    if id.len() > LOCAL_ID_BYTES { hashed_id([id]) } else { id.to_owned() }
}

fn component_id(unit: &Unit, parent: &mut Ancestor, units: &Spooled) -> String {
    let is_usable = |name: &&str| (1..=LOCAL_ID_BYTES).contains(&name.len()) && units.is_unique(name);
    if let Some(name) = [unit.id.as_str(), unit.reference()].into_iter().find(is_usable) {
        return name.to_owned();
    }
    let own = unit.values("title").chain(unit.values("dates"));
    let plain = hashed_id([&parent.local_id, &unit.id, unit.reference()].into_iter().chain(own));
    if parent.hashes.insert(xxh3_64(plain.as_bytes())) {
        return plain;
    }
    // Twins are told apart by their containers, and only failing that by their order.
    let boxed = hashed_id([plain.as_str(), ""].into_iter().chain(unit.values("containers")));
    let count = parent.twins.entry(xxh3_64(boxed.as_bytes())).or_default();
    *count += 1;
    if *count == 1 { boxed } else { format!("{boxed}-{count}") }
}
