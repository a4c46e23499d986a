//! Turns a finding aid's units into records: their ids, their places and what they inherit.

use std::collections::{HashMap, HashSet};

use fonds_model::Status;
use fonds_model::limits::ID_BYTES;
use fonds_model::native::Fault;
use fonds_model::values::{key, span, year_range, years_in};
use xxhash_rust::xxh3::xxh3_64;

use super::boxes::CurrentBox;
use super::spool::Spool;
use super::unit::{Description, LINKS_IN, SPACED_TITLE, UNHASHED_DATES, Unit, WHOLE_RESTRICTION};
use crate::draft::{Draft, hashed_id, qualified, tidy};
use crate::rules::{self, Original};
use crate::xml::Element;
use crate::{Context, Emit, Item};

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
    whole_restrictions: Vec<String>,
    repository: Vec<String>,
    children: u64,
    /// The hashes of its children that have no id of their own.
    hashes: HashSet<u64>,
    /// For children that repeat one of those hashes, how many there have been with the same containers.
    duplicates: HashMap<u64, u32>,
}

/// Emits a record for each unit in the spool. `identity` is the `eadid` or `recordid` element.
pub fn emit_all(
    mut spool: Spool,
    identity: &Element,
    carries_boxes: bool,
    context: Context,
    emit: Emit,
) -> anyhow::Result<()> {
    let repeated_names = spool.repeated_names();
    let mut current_box = CurrentBox::default();
    let mut ancestors: Vec<Ancestor> = Vec::new();
    let (mut collection_id, mut set) = (String::new(), String::new());
    let mut is_whole = true;
    for unit in spool.units()? {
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
        if carries_boxes && let Some(container) = current_box.advance(&unit) {
            draft.add(key::INFERRED_CONTAINERS, container);
        }
        let (id, is_internal) = (draft.id.clone(), unit.is_internal);
        let (line, is_too_large) = (unit.line, unit.description.is_too_large());
        draft.exporter_key = (!unit.exporter_key.is_empty()).then(|| xxh3_64(unit.exporter_key.as_bytes()) >> 16);
        let whole_restrictions = Vec::from_iter(unit.values(WHOLE_RESTRICTION).map(str::to_owned));
        if context.settings.data.withholds_links() {
            let inherited = ancestors.iter().flat_map(|ancestor| &ancestor.whole_restrictions);
            draft.whole_restrictions = inherited.chain(&whole_restrictions).cloned().collect();
        }
        let restrictions = fill(&mut draft, unit, &ancestors, context);
        let repository = draft.values("repository").to_vec();
        let too_large = || Item::excerpt(line, Fault::too_large(), id.as_bytes());
        let item = if is_too_large { too_large() } else { draft.item(line, Some(&set)) };

        is_whole &= !matches!(item, Item::Bad { .. });
        emit(item)?;
        ancestors.push(Ancestor {
            local_id,
            id,
            is_internal,
            restrictions,
            whole_restrictions,
            repository,
            ..Ancestor::default()
        });
    }
    if is_whole { emit(Item::WholeSet(set)) } else { Ok(()) }
}

/// Fills in a draft and applies the user's rules. Returns the access restrictions that its components inherit from it.
fn fill(draft: &mut Draft, mut unit: Unit, ancestors: &[Ancestor], context: Context) -> Vec<String> {
    if unit.is_internal {
        draft.status = Status::Suppressed;
    }
    draft.kind = unit.level;
    let selected = std::mem::take(&mut unit.description.selected);
    describe(draft, unit.description);
    let is_untitled = draft.title.is_empty();
    if is_untitled {
        draft.title = stand_in_title(draft);
    }

    let mut own = draft.values("access_restrictions").to_vec();
    for restriction in ancestors.iter().rev().flat_map(|ancestor| &ancestor.restrictions) {
        draft.add("access_restrictions", restriction);
    }
    let before_rules = draft.values("access_restrictions").len();
    rules::add_data(context.settings, draft, Original::Ead(&selected));
    own.extend_from_slice(&draft.values("access_restrictions")[before_rules..]);
    if !ancestors.is_empty() {
        own.iter().for_each(|restriction| draft.add(key::OWN_ACCESS_RESTRICTIONS, restriction));
    }
    if let Some(collection) = ancestors.first().filter(|_| draft.values("repository").is_empty()) {
        collection.repository.iter().for_each(|name| draft.add(key::COLLECTION_REPOSITORY, name));
    }
    rules::finish(context.settings, draft, Original::Ead(&selected));
    // A rule may have dropped what the title was made of.
    if is_untitled {
        draft.title = stand_in_title(draft);
    }
    own
}

fn describe(draft: &mut Draft, description: Description) {
    let mut fields = description.fields.into_iter().peekable();
    while let Some((key, value)) = fields.next() {
        let value = fields.next_if(|(key, _)| key == SPACED_TITLE).map_or(value, |(_, spaced)| spaced);
        match key.as_str() {
            "title" if draft.title.is_empty() => draft.title = value,
            "title" => draft.add("alternative_titles", value),
            UNHASHED_DATES => draft.add("dates", value),
            WHOLE_RESTRICTION => {}
            key if let Some(of) = key.strip_prefix(LINKS_IN) => draft.links_in_text.push((of.to_owned(), value)),
            key if key::holds_objects(key) => draft.add_object(key, value),
            key => draft.add(key, value),
        }
    }
    if let Some(coded) = description.years {
        let texts = if description.has_text_dates { draft.values("dates") } else { &[] };
        let years = span(texts.iter().filter_map(|date| years_in(date)).chain([coded]));
        draft.add(key::YEAR_RANGES, year_range(years.unwrap_or(coded)));
    }
}

/// What an untitled unit is called.
fn stand_in_title(draft: &Draft) -> String {
    let stand_ins = ["dates", "reference", "containers"].map(|key| draft.values(key));
    let mut parts = stand_ins.into_iter().find(|values| !values.is_empty()).unwrap_or_default().to_vec();
    parts.dedup();
    parts.join(", ")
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
