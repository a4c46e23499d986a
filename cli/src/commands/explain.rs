//! `fonds explain`.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use anyhow::{Context, Result};
use fonds_rules::limits::MEMBERS_DATA_BYTES;
use fonds_rules::record::Status;
use fonds_rules::{keys, merge, time};
use fonds_shared::messaging::Ruling;
use fonds_shared::state::{Anchor, BODIES, Entry, Node, Row, Rows, Shelf, Snapshot, Stored, Tie, Work};
use serde::Serialize;

use super::Common;
use super::blocks::describe;
use super::hidden::{hiding_works, level_above};
use crate::catalogue::Access;
use crate::say;
use crate::terminal::{as_argument, print_json};

#[derive(clap::Args)]
pub struct Explain {
    /// A record's id, or a shared key
    id: String,
}

#[derive(Default, Serialize)]
pub struct Explanation {
    pub id: String,
    /// How the name stands, in sentences.
    pub standing: Vec<String>,
    pub work: Option<String>,
    /// Whether the work's document is visible.
    pub public: bool,
    /// In rank order.
    pub members: Vec<Member>,
    pub links: Vec<Link>,
    /// The shortest way from the name to the target.
    pub chain: Vec<String>,
    pub why_target: Option<String>,
    /// The members that gave each field.
    pub fields: BTreeMap<String, Vec<String>>,
    pub place: Vec<String>,
    pub blocks: Vec<String>,
}

#[derive(Serialize)]
pub struct Member {
    pub id: String,
    pub source: Option<String>,
    pub status: Status,
    pub title: Option<String>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Link {
    pub from: String,
    /// "links" or "cites".
    pub kind: &'static str,
    pub to: String,
}

/// A name as the state knows it: a record's id as written, or else in its normal form.
pub async fn resolve(rows: &Rows, name: &str) -> Result<(String, Entry)> {
    let entry: Entry = rows.row(name).await?;
    if entry.record.is_some() {
        return Ok((name.to_owned(), entry));
    }
    let name = keys::normalise(name)?.into_owned();
    let entry = rows.row(&name).await?;
    Ok((name, entry))
}

async fn entries(rows: &Rows, names: Vec<&str>) -> Result<BTreeMap<String, Entry>> {
    rows.get_named(Entry::TABLE, names).await?.into_iter().map(|(name, row)| Ok((name, Entry::decode(&row)?))).collect()
}

/// The fewest links from one name to another.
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

fn standing(id: &str, entry: &Entry) -> Vec<String> {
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
            fonds_rules::limits::GROUP_RECORDS
        ));
    }
    sentences
}

fn why_target(members: &[(&str, &Stored)], snapshot: &Snapshot) -> String {
    let rank = |record: &Stored| snapshot.meta.config.source_rank(record.live_head().source.as_deref());
    match members {
        [(id, target), (_, second), ..] if second.is_deleted && !target.is_deleted => {
            format!("{id} is the target: the other members are deleted, or supplements.")
        }
        [(id, target), (_, second), ..] if second.counts_as.is_live() && rank(target) < rank(second) => {
            format!(
                "{id} is the target: of the members' sources, {} comes first in `precedence`.",
                target.live_head().source.as_deref().unwrap_or_default()
            )
        }
        [(id, _), (_, second), ..] if second.counts_as.is_live() => {
            format!("{id} is the target: `precedence` does not decide, and it has the smallest id.")
        }
        [(id, _), _, ..] => format!("{id} is the target: the other members are supplements."),
        _ => "It is merged with nothing.".to_owned(),
    }
}

/// How the work got its place, and whether that place hides it.
async fn place(rows: &Rows, work: &str, members: &[(&str, &Stored)]) -> Result<(Vec<String>, bool)> {
    let placer = members.iter().find(|(_, record)| record.counts_as.is_live() && record.live_head().has_place());
    let Some((placer, record)) = placer else {
        return Ok((vec!["No member has a path or a parent.".to_owned()], false));
    };
    let node: Node = rows.row::<Option<Node>>(work).await?.unwrap_or_default();
    let asked = match &node.anchor {
        Some(Anchor::Name(name)) => format!("names {name} as its parent"),
        Some(Anchor::Path(key)) => {
            format!("looks for its parent at the path {}", Shelf::split_key(key).unwrap_or_default().1)
        }
        None if record.live_head().parent.is_some() => "has an invalid key as its parent".to_owned(),
        None => "has a path of one segment".to_owned(),
    };
    let found = match (&node.named_parent, node.cut) {
        (Some(parent), true) => {
            format!("That is {parent}, but they form a cycle in which this work has the smallest id, so it is a root.")
        }
        (Some(parent), false) => format!("That is the work {parent}."),
        (None, _) if node.anchor.is_some() => "No work is there, so it is a root.".to_owned(),
        (None, _) => "So it is a root.".to_owned(),
    };
    let mut sentences = vec![format!("It is placed by {placer}, which {asked}."), found];
    const WAITS: &str = "waits for an unfinished load to bring its parent";
    sentences.extend(node.held.then(|| format!("It is hidden because it {WAITS}.")));
    let hiding = hiding_works(rows, level_above(&node)).await?;
    sentences.extend(hiding.first().map(|(id, above)| {
        format!("It is suppressed because it lies beneath {id}, which {}.", if above.suppressed { "is" } else { WAITS })
    }));
    Ok((sentences, node.held || !hiding.is_empty()))
}

async fn field_origins(snapshot: &Snapshot, members: &[(&str, &Stored)]) -> Result<BTreeMap<String, Vec<String>>> {
    if members.iter().map(|(_, record)| u64::from(record.data_bytes)).sum::<u64>() > MEMBERS_DATA_BYTES {
        return Ok(BTreeMap::new());
    }
    let bodies = snapshot.rows.get_named(BODIES, members.iter().map(|(id, _)| *id).collect()).await?;
    let texts: Vec<&str> = members.iter().map(|(id, _)| std::str::from_utf8(&bodies[*id])).collect::<Result<_, _>>()?;
    let data = merge::fields(&texts, &snapshot.meta.config)?.into_iter();
    let mut fields: BTreeMap<String, Vec<String>> = data
        .map(|(key, field)| {
            (format!("data.{}", key.0), field.givers.iter().map(|&giver| members[giver].0.to_owned()).collect())
        })
        .collect();
    let mut titles = BTreeSet::new();
    for (id, record) in members {
        if record.head.title.as_ref().is_some_and(|title| titles.insert(title)) {
            fields
                .entry(if titles.len() == 1 { "title" } else { "other_titles" }.to_owned())
                .or_default()
                .push((*id).to_owned());
        }
        if record.head.kind.is_some() {
            fields.entry("type".to_owned()).or_insert_with(|| vec![(*id).to_owned()]);
        }
    }
    Ok(fields)
}

/// None if nothing is known of the name.
pub async fn explain(snapshot: &Snapshot, name: &str) -> Result<Option<Explanation>> {
    let rows = &snapshot.rows;
    let (id, entry) = resolve(rows, name).await?;
    if entry == Entry::default() {
        return Ok(None);
    }
    let mut explanation = Explanation {
        standing: standing(&id, &entry),
        work: entry.belongs.target(&id).map(str::to_owned),
        id: id.clone(),
        ..Default::default()
    };
    let mut subjects: BTreeSet<String> = entry.rulings.iter().map(|(_, subject, _)| subject.key()).collect();

    if let Some(target) = explanation.work.clone() {
        let work: Work = rows.row::<Entry>(&target).await?.work.context("a member's target has no work")?;
        let ids: Vec<&str> = [&target].into_iter().chain(work.others()).map(String::as_str).collect();
        let group = entries(rows, ids.clone()).await?;
        let members: Vec<(&str, &Stored)> =
            ids.iter().filter_map(|&id| Some((id, group[id].record.as_ref()?))).collect();
        let ties: Vec<_> =
            ids.iter().flat_map(|&id| group[id].ties(id).into_iter().map(move |(name, tie)| (id, name, tie))).collect();
        let named = entries(rows, ties.iter().map(|(_, name, _)| &**name).collect()).await?;
        let active = ties.iter().filter(|(from, name, tie)| {
            let other = &named[&**name];
            let through_supplements = !group[*from].is_live() && !other.joins();
            other.belongs.target(name) == Some(&target)
                && !through_supplements
                && (*tie == Tie::Link || other.is_vouched_for())
        });
        let links = active.map(|(from, name, tie)| Link {
            from: (*from).to_owned(),
            kind: if *tie == Tie::Link { "links" } else { "cites" },
            to: name.to_string(),
        });
        explanation.links = links.collect::<BTreeSet<_>>().into_iter().collect();
        explanation.chain = route(&explanation.links, &id, &target).unwrap_or_default();
        explanation.why_target = Some(why_target(&members, snapshot));
        explanation.fields = field_origins(snapshot, &members).await?;
        let (place, is_hidden) = place(rows, &target, &members).await?;
        (explanation.place, explanation.public) = (place, !work.suppressed && !is_hidden);
        let member = |(id, record): &(&str, &Stored)| Member {
            id: (*id).to_owned(),
            source: record.live_head().source.clone(),
            status: record.shown_as(),
            title: record.head.title.clone(),
        };
        explanation.members = members.iter().map(member).collect();
        subjects.extend(group.values().flat_map(|entry| &entry.rulings).map(|(_, subject, _)| subject.key()));
    }
    for key in subjects {
        explanation.blocks.extend(rows.row::<Option<Ruling>>(&key).await?.as_ref().map(describe));
    }
    Ok(Some(explanation))
}

impl Explain {
    pub async fn run(self, common: &Common) -> Result<()> {
        let snapshot = common.open(Access::Read).await?.snapshot().await?;
        let found = explain(&snapshot, &self.id)
            .await?
            .with_context(|| format!("no record has or mentions the name {:?}", self.id))?;
        if common.json {
            return print_json(&found);
        }
        let members = found.members.iter().map(|member| {
            format!(
                "{} ({}, {}) {}",
                member.id,
                member.source.as_deref().unwrap_or("no source"),
                member.status.name(),
                member.title.as_deref().unwrap_or_default()
            )
        });
        let chain = (found.chain.len() > 1).then(|| found.chain.join(" - "));
        let work = found.work.as_ref().map(|work| {
            format!("It is part of the work {work}, which is {}.", if found.public { "public" } else { "suppressed" })
        });
        let sections: [(&str, Vec<String>); 7] = [
            ("Standing", found.standing.iter().cloned().chain(work).collect()),
            ("Members, in rank order", members.chain(found.why_target.clone()).collect()),
            (
                "Links",
                found
                    .links
                    .iter()
                    .map(|link| {
                        format!(
                            "{} {} {}",
                            link.from,
                            if link.kind == "links" { "links to" } else { link.kind },
                            link.to
                        )
                    })
                    .collect(),
            ),
            ("Chain to the target", chain.into_iter().collect()),
            (
                "Fields",
                found.fields.iter().map(|(field, givers)| format!("{field} from {}", givers.join(", "))).collect(),
            ),
            ("Place", found.place.clone()),
            ("Blocks", found.blocks.clone()),
        ];
        for (heading, lines) in sections.iter().filter(|(_, lines)| !lines.is_empty()) {
            say!("{heading}");
            for line in lines {
                say!("  {line}");
            }
        }
        Ok(())
    }
}
