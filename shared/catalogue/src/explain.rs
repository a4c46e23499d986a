//! Says why a record is merged, placed and hidden as it is. It reads what the matcher stored, and calls the same rules.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use fonds_model::limits::MEMBERS_DATA_BYTES;
use fonds_model::{
    Entry, Level, LinkKind, Map, MergeConfig, Node, OperatorDecision, ParentReference, Set, Status, StoredRecord,
    WorksAtPath, hidden_among, keys, match_keys, member_giving_type, merge, placing_member, time, titles_of,
};
use fonds_state::{Rows, Snapshot};
use serde::Serialize;

use crate::error::{Error, ErrorKind, Result};
use crate::words::as_argument;

/// Why a name is part of its work, and why that work is placed and shown as it is.
#[derive(Default, Serialize)]
pub struct Explanation {
    pub id: String,
    /// Sentences on the name itself: how its record was sent, and what it counts as now.
    #[serde(rename = "standing")]
    pub summary: Vec<String>,
    /// The id of the work that the name is part of.
    pub work: Option<String>,
    /// Whether the work's document is visible.
    pub public: bool,
    /// The work's records, in rank order.
    pub members: Vec<Member>,
    pub links: Vec<Link>,
    /// Sentences on which members share a key, and what that key holds.
    pub matches: Vec<String>,
    /// The shortest chain of links from the name to the work's target, the member whose id the work has.
    pub chain: Vec<String>,
    /// A sentence on why the target ranks first.
    pub why_target: Option<String>,
    /// The members that gave each field.
    pub fields: BTreeMap<String, Vec<String>>,
    /// Sentences on how the work got its place in the hierarchy, and whether that place hides it.
    pub place: Vec<String>,
    /// The blocks and added links on the name or on the work's members, in words and with their reasons.
    pub blocks: Vec<String>,
}

/// One record of a work.
#[derive(Serialize)]
pub struct Member {
    pub id: String,
    pub source: Option<String>,
    pub status: Status,
    pub title: Option<String>,
}

/// A link or citation that holds a work together.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Link {
    pub from: String,
    pub kind: LinkKind,
    pub to: String,
}

/// Looks a name up as a record's id as written, or else in its normal form. Returns the form used, and its entry.
pub async fn resolve(rows: &Rows, name: &str) -> Result<(String, Entry)> {
    let entry: Entry = rows.row(name).await?;
    if entry.record.is_some() {
        return Ok((name.to_owned(), entry));
    }
    let name = keys::normalise(name).map_err(|error| Error::new(ErrorKind::Invalid, error))?.into_owned();
    let entry = rows.row(&name).await?;
    Ok((name, entry))
}

/// The names along the shortest chain of links from one name to another, both included. `None` if there is no chain.
pub fn route(links: &[Link], from: &str, to: &str) -> Option<Vec<String>> {
    let mut neighbours: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for link in links {
        neighbours.entry(&link.from).or_default().push(&link.to);
        neighbours.entry(&link.to).or_default().push(&link.from);
    }
    let mut towards = BTreeMap::from([(to, None)]);
    let mut queue = VecDeque::from([to]);
    while let Some(name) = queue.pop_front() {
        for &next in neighbours.get(name).into_iter().flatten() {
            towards.entry(next).or_insert_with(|| {
                queue.push_back(next);
                Some(name)
            });
        }
    }
    towards.get(from)?;
    Some(std::iter::successors(Some(from), |name| towards[name]).map(str::to_owned).collect())
}

fn summary(id: &str, entry: &Entry) -> Vec<String> {
    let mut sentences = Vec::new();
    match &entry.record {
        None => sentences.push(format!(
            "No record has the id {id}; {} link to it and {} cite it.",
            entry.linked_by.len(),
            entry.cited_by.len()
        )),
        Some(record) => {
            let version = record.stamp.version.map(|version| format!("version {version}, ")).unwrap_or_default();
            let (sent, counted) = (record.head.status.name(), record.shown_as().name());
            sentences.push(format!(
                "{id} was sent as {sent} ({version}arrived {}).",
                time::format(record.stamp.arrival.time)
            ));
            if sent != counted {
                let why = match entry.own_block() {
                    Some(_) if !record.goes_on_hiding() => "it is blocked",
                    None if record.is_being_restored() => "the restore or replay that brought it has not finished",
                    _ => "the last whole load of its set did not have it",
                };
                sentences.push(format!("It counts as {counted}: {why}."));
            }
            if record.goes_on_hiding() {
                sentences.push(format!(
                    "It goes on hiding what is merged with it or lies beneath it, because it is blocked or was \
                     suppressed; `fonds block --record {}` ends that.",
                    as_argument(id)
                ));
            }
            sentences.extend(record.successor.as_ref().map(|work| format!("Its successor is {work}.")));
            sentences.extend(
                record.head.invalid_keys.iter().map(|key| format!("Its key {key} is invalid and names nothing.")),
            );
        }
    }
    if entry.oversize {
        sentences.push(format!(
            "It is in a group of more than {} records, which is not merged.",
            fonds_model::limits::GROUP_RECORDS
        ));
    }
    sentences
}

/// Names the first part of `Rank` in which the target comes before the next member.
fn why_target(group: &Map<String, Entry>, config: &MergeConfig) -> String {
    let Some(((id, target), (_, next))) = group.first().zip(group.get_index(1)) else {
        return "It is merged with nothing.".to_owned();
    };
    let source = target.record.as_ref().and_then(|record| record.live_head().source.as_deref()).unwrap_or_default();
    let reason = match (target.rank(config), next.rank(config)) {
        (own, next) if own.is_supplement != next.is_supplement => "the other members are supplements",
        (own, next) if own.is_deleted != next.is_deleted => "the other members are deleted, or supplements",
        (own, next) if own.source != next.source => {
            &format!("of the members' sources, {source} comes first in `precedence`")
        }
        _ => "`precedence` does not decide, and it has the smallest id",
    };
    format!("{id} is the target: {reason}.")
}

/// Says in sentences how a work got its place. `lineage` has the work and then those above it.
fn place(ids: &[&str], members: &[&StoredRecord], lineage: &Map<String, Node>) -> Vec<String> {
    let Some(placer) = placing_member(members) else {
        let has_host = members.iter().any(|member| member.parent_is_host && member.counts_as.is_live());
        let why = if has_host {
            "A member has a host item (773), but that does not place a finding aid."
        } else {
            "No member has a path or a parent."
        };
        return vec![why.to_owned()];
    };
    let (placer, record, node) = (ids[placer], members[placer], &lineage[0]);
    let asked = match &node.reference {
        Some(ParentReference::Name(name)) => format!("names {name} as its parent"),
        Some(ParentReference::Path(key)) => {
            format!("looks for its parent at the path {}", WorksAtPath::split_key(key).unwrap_or_default().1)
        }
        None if record.live_head().parent.is_some() => "has an invalid key as its parent".to_owned(),
        None => "has a path of one segment".to_owned(),
    };
    let found = match (&node.named_parent, node.cut) {
        (Some(parent), true) => {
            format!("That is {parent}, but they form a cycle in which this work has the smallest id, so it is a root.")
        }
        (Some(parent), false) => format!("That is the work {parent}."),
        (None, _) if node.reference.is_some() => "No work is there, so it is a root.".to_owned(),
        (None, _) => "So it is a root.".to_owned(),
    };
    let mut sentences = vec![format!("It is placed by {placer}, which {asked}."), found];
    const WAITS: &str = "waits for an unfinished load to bring its parent";
    sentences.extend(node.held.then(|| format!("It is hidden because it {WAITS}.")));
    sentences.extend(lineage.iter().skip(1).find(|(_, above)| above.starts_hiding()).map(|(id, above)| {
        format!(
            "It is hidden because it lies beneath {id}, which {}.",
            if above.suppressed { "is suppressed" } else { WAITS }
        )
    }));
    sentences
}

/// The members that gave each field of a work.
async fn field_origins(
    snapshot: &Snapshot,
    ids: &[&str],
    members: &[&StoredRecord],
) -> anyhow::Result<BTreeMap<String, Vec<String>>> {
    let bodies = snapshot.rows.bodies(ids.to_vec()).await?;
    let texts: Vec<&str> = ids.iter().map(|id| std::str::from_utf8(&bodies[*id])).collect::<Result<_, _>>()?;
    let mut fields: BTreeMap<String, Vec<String>> = BTreeMap::new();
    let mut add = |field: &str, giver: usize| fields.entry(field.to_owned()).or_default().push(ids[giver].to_owned());
    for (key, field) in merge::fields(&texts, &snapshot.meta.config)? {
        field.givers.iter().for_each(|&giver| add(&format!("data.{}", key.0), giver));
    }
    for (number, (giver, _)) in titles_of(members).enumerate() {
        add(if number == 0 { "title" } else { "other_titles" }, giver);
    }
    member_giving_type(members).into_iter().for_each(|giver| add("type", giver));
    Ok(fields)
}

/// The links and citations that join the members of a work.
async fn active_links(rows: &Rows, target: &str, group: &Map<String, Entry>) -> Result<Vec<Link>> {
    let mut links = BTreeSet::new();
    for (id, entry) in group {
        let pointers = entry.pointers(id).into_iter();
        links.extend(pointers.map(|(to, kind)| Link { from: id.clone(), kind, to: to.into_owned() }));
    }
    let named = rows.many::<Entry>(links.iter().map(|link| link.to.as_str()).collect()).await?;
    links.retain(|Link { from, kind, to }| {
        named[to].membership.target(to) == Some(target) && named[to].is_active(&group[from], *kind)
    });
    let mut holders: Map<String, usize> = Map::default();
    links.iter().for_each(|link| *holders.entry(link.to.clone()).or_default() += 1);
    // A reader makes several such keys for each record, and most match nothing.
    links.retain(|link| holders[&link.to] > 1 || !link.to.starts_with(match_keys::SCHEME));
    Ok(Vec::from_iter(links))
}

/// Says in words what the records that share each key have in common.
fn matches(links: &[Link]) -> Vec<String> {
    const MOST_NAMED: usize = 5;
    let mut holders: BTreeMap<&str, Set<&str>> = BTreeMap::new();
    links.iter().for_each(|link| {
        holders.entry(&link.to).or_default().insert(&link.from);
    });
    let sentences = holders.into_iter().filter(|(_, ids)| ids.len() > 1).filter_map(|(key, ids)| {
        let mut named: Vec<String> = ids.iter().take(MOST_NAMED).map(|&id| id.to_owned()).collect();
        let last = if ids.len() > MOST_NAMED { format!("{} more", ids.len() - MOST_NAMED) } else { named.pop()? };
        Some(format!("{} and {last}: {}.", named.join(", "), match_keys::describe(key)?))
    });
    Vec::from_iter(BTreeSet::from_iter(sentences))
}

/// Explains a record's id or a shared key. Returns `None` if the state knows nothing of the name.
pub async fn explain(snapshot: &Snapshot, name: &str) -> Result<Option<Explanation>> {
    let rows = &snapshot.rows;
    let (id, entry) = resolve(rows, name).await?;
    if entry == Entry::default() {
        return Ok(None);
    }
    let (summary, work) = (summary(&id, &entry), entry.membership.target(&id).map(str::to_owned));
    let mut explanation = Explanation { summary, work, id: id.clone(), ..Default::default() };
    let mut subjects: BTreeSet<String> = entry.decisions.iter().map(|(_, subject, _)| subject.key()).collect();

    if let Some(target) = explanation.work.clone() {
        let group = rows.members(&target).await?;
        let (ids, members): (Vec<&str>, Vec<&StoredRecord>) =
            group.iter().filter_map(|(id, entry)| Some((id.as_str(), entry.record.as_ref()?))).unzip();
        explanation.links = active_links(rows, &target, &group).await?;
        explanation.matches = matches(&explanation.links);
        explanation.chain = route(&explanation.links, &id, &target).unwrap_or_default();
        explanation.why_target = Some(why_target(&group, &snapshot.meta.config));
        if group[0].members_data_bytes() <= MEMBERS_DATA_BYTES {
            explanation.fields = field_origins(snapshot, &ids, &members).await?;
        }
        let lineage = rows.works_at_and_above(Some(Level::Work(target.clone()))).await?;
        explanation.place = place(&ids, &members, &lineage);
        explanation.public = group[0].unsuppressed_work().is_some() && !hidden_among(lineage.iter()).contains(&target);
        let member = |(id, record): (&str, &StoredRecord)| Member {
            id: id.to_owned(),
            source: record.live_head().source.clone(),
            status: record.shown_as(),
            title: record.head.title.clone(),
        };
        explanation.members = ids.into_iter().zip(members).map(member).collect();
        subjects.extend(group.values().flat_map(|entry| &entry.decisions).map(|(_, subject, _)| subject.key()));
    }
    for key in subjects {
        explanation
            .blocks
            .extend(rows.row::<Option<OperatorDecision>>(&key).await?.as_ref().map(OperatorDecision::to_string));
    }
    Ok(Some(explanation))
}
