//! Turns a finding aid's units into records: their ids, their places and what they inherit.

use std::collections::{HashMap, HashSet};

use fonds_model::Status;
use fonds_model::limits::ID_BYTES;
use fonds_model::native::Fault;
use xxhash_rust::xxh3::xxh3_64;

use super::describe::Unit;
use super::spool::Spool;
use crate::draft::{Draft, hashed_id, qualified, tidy};
use crate::xml::Element;
use crate::{Context, Emit, Item, links};

const DEFAULT_SOURCE: &str = "ead";
const LOCAL_ID_BYTES: usize = ID_BYTES * 2 / 5;

/// What is remembered of a unit while its descendants are converted.
#[derive(Default)]
struct Ancestor {
    /// Its id within the finding aid. Children's hashes use this, so they depend on neither the source nor how the file
    /// arrived.
    local_id: String,
    id: String,
    is_internal: bool,
    restrictions: Vec<String>,
    children: u64,
    /// The hashes of its children that have no id of their own.
    hashes: HashSet<u64>,
    /// For children that repeat one of those hashes, how many there have been with the same containers.
    duplicates: HashMap<u64, u32>,
}

/// Emits a record for each unit in the spool. `identity` is the `eadid` or `recordid` element.
pub fn emit_all(spool: Spool, identity: &Element, context: Context, emit: Emit) -> anyhow::Result<()> {
    let (repeated_names, units) = spool.finish()?;
    let mut ancestors: Vec<Ancestor> = Vec::new();
    let (mut collection_id, mut set) = (String::new(), String::new());
    let mut is_whole = true;
    for unit in units {
        let mut unit = unit?;
        ancestors.truncate(unit.depth);
        let mut local_id = String::new();
        let mut draft;
        if let Some(parent) = ancestors.last_mut() {
            local_id = component_id(&unit, parent, &repeated_names);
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
        let (id, is_internal) = (draft.id.clone(), unit.is_internal);
        let (line, is_too_large) = (unit.line, unit.is_too_large());
        draft.exporter_key = (!unit.exporter_key.is_empty()).then(|| xxh3_64(unit.exporter_key.as_bytes()) >> 16);
        describe(&mut draft, unit, &ancestors);
        links::apply(&context.settings.links, &mut draft, None);
        let too_large = || Item::excerpt(line, Fault::too_large(), id.as_bytes());
        let item = if is_too_large { too_large() } else { draft.item(line, Some(&set)) };

        is_whole &= !matches!(item, Item::Bad { .. });
        emit(item)?;
        ancestors.push(Ancestor { local_id, id, is_internal, restrictions, ..Ancestor::default() });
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
    let candidates = [identity.text(), tidy(identity.attribute("identifier")), collection.reference().to_owned()];
    let Some(id) = candidates.into_iter().find(|id| id.contains(char::is_alphanumeric)) else {
        let title_and_dates = collection.values("title").chain(collection.values("dates"));
        return collection.values("title").next().map(|_| hashed_id(title_and_dates)).unwrap_or_default();
    };
    // A move from http to https must not make a second copy.
    let id = id.strip_prefix("http://").or(id.strip_prefix("https://")).unwrap_or(&id);
    if id.len() > LOCAL_ID_BYTES { hashed_id([id]) } else { id.to_owned() }
}

fn component_id(unit: &Unit, parent: &mut Ancestor, repeated_names: &HashSet<u64>) -> String {
    let is_unique = |name: &str| !repeated_names.contains(&xxh3_64(name.as_bytes()));
    let is_usable = |name: &&str| (1..=LOCAL_ID_BYTES).contains(&name.len()) && is_unique(name);
    if let Some(name) = [unit.id.as_str(), unit.reference()].into_iter().find(is_usable) {
        return name.to_owned();
    }
    let own = unit.values("title").chain(unit.values("dates"));
    let plain = hashed_id([&parent.local_id, &unit.id, unit.reference()].into_iter().chain(own));
    if parent.hashes.insert(xxh3_64(plain.as_bytes())) {
        return plain;
    }
    // Siblings with the same description are told apart by their containers or, failing that, by their order.
    let boxed = hashed_id([plain.as_str(), ""].into_iter().chain(unit.values("containers")));
    let count = parent.duplicates.entry(xxh3_64(boxed.as_bytes())).or_default();
    *count += 1;
    if *count == 1 { boxed } else { format!("{boxed}-{count}") }
}
