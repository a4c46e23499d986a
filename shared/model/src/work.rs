//! A work: the records that are merged into one document, and which of them gives its titles, type and place.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::collections::Set;
use crate::config::MergeConfig;
use crate::hierarchy::{ParentReference, WorksAtPath};
use crate::limits::DOCUMENT_BYTES;
use crate::order;
use crate::record::Head;
use crate::record::Status;
use crate::stored::StoredRecord;

/// What the state keeps of a work, in the entry of its target (the member that ranks first).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Work {
    /// What the other members add. It is `None` while the target is the only member.
    pub merged: Option<Box<Merged>>,
    /// Whether one of the work's own members is suppressed. Inherited suppression is found by walking up the hierarchy.
    pub suppressed: bool,
    /// Whether the state has a `Node` for the work, because it takes part in a hierarchy.
    pub has_node: bool,
    /// The keys of the `WorksAtPath` rows that list the work.
    pub paths: Vec<String>,
    /// A hash of the document's own fields, apart from `data` and relations, by which a change to them is noticed.
    pub fields_hash: [u8; 8],
    /// A hash of the members' `data`, in rank order.
    pub data_hash: [u8; 8],
}

/// The other members of a work that has more than one, and the titles, type and path merged from them all.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Merged {
    /// The members other than the target, in rank order.
    pub others: Vec<String>,
    /// The members' distinct titles, in rank order.
    pub titles: Vec<String>,
    /// How many of the titles come from live members. The rest come only from supplements.
    pub live_titles: usize,
    pub kind: Option<String>,
    pub path: Option<String>,
    pub others_data_bytes: u64,
}

/// The sources and types that a work's members have besides the work's own. It is filtered by these too.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MemberLabels {
    pub sources: Vec<String>,
    pub kinds: Vec<String>,
}

impl MemberLabels {
    /// `members` are in rank order. Returns `None` if they add nothing.
    pub fn of(members: &[&StoredRecord]) -> Option<Box<Self>> {
        const MOST: usize = 100;
        let others = |label: fn(&Head) -> &Option<String>, own: Option<usize>| {
            let own = own.and_then(|at| label(members[at].live_head()).as_ref());
            let labels =
                members[1..].iter().flat_map(|member| label(member.live_head())).filter(|label| Some(*label) != own);
            BTreeSet::from_iter(labels).into_iter().take(MOST).cloned().collect()
        };
        let labels = Self {
            sources: others(|head| &head.source, Some(0)),
            kinds: others(|head| &head.kind, member_giving_type(members)),
        };
        (labels != Self::default()).then(|| labels.into())
    }
}

/// The titles, type and path that a work's document shows.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct WorkLabels<'a> {
    /// The title, then the other titles.
    pub titles: &'a [String],
    pub kind: Option<&'a str>,
    pub path: Option<&'a str>,
}

/// Orders a work's members, field by field. The least is the target, and the smallest id breaks a tie.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub is_supplement: bool,
    /// Whether the record is deleted, and is a member only because it goes on hiding the work.
    pub is_deleted: bool,
    /// The position of the record's source in `precedence`.
    pub source: usize,
}

/// The position of the member that places a work: the first live one with a path or a parent. A MARC host item does
/// not place a finding aid or any part of one.
pub fn placing_member(members: &[&StoredRecord]) -> Option<usize> {
    let is_finding_aid = members.iter().any(|member| !member.is_deleted && member.head.set.is_some());
    members.iter().position(|member| {
        member.counts_as.is_live() && member.live_head().has_place() && !(is_finding_aid && member.parent_is_host)
    })
}

/// The position of the member that gives a work its type: the first that has one.
pub fn member_giving_type(members: &[&StoredRecord]) -> Option<usize> {
    members.iter().position(|member| member.live_head().kind.is_some())
}

/// A work's distinct titles, each with the position of the first member that has it.
pub fn titles_of<'a>(members: &[&'a StoredRecord]) -> impl Iterator<Item = (usize, &'a String)> {
    let mut seen = Set::default();
    let titles = members.iter().enumerate().filter_map(|(at, member)| Some((at, member.live_head().title.as_ref()?)));
    titles.filter(move |(_, title)| members.len() == 1 || seen.insert(*title))
}

/// Returns a short hash by which a change to a value is noticed. These hashes are stored, so must not change.
pub fn hash(value: &impl Serialize) -> [u8; 8] {
    let mut bytes = Vec::with_capacity(256);
    postcard::to_extend(value, &mut bytes).expect("text and numbers serialise");
    xxhash_rust::xxh3::xxh3_64(&bytes).to_le_bytes()
}

impl Work {
    /// Works out the work of the target `id`. `members` are its record and those of `others`, in rank order.
    /// Also returns what the work asks for as its parent, and the key that sorts it among its siblings.
    pub fn of(
        id: &str,
        others: Vec<String>,
        members: &[&StoredRecord],
        config: &MergeConfig,
    ) -> (Self, Option<(ParentReference, Vec<u8>)>) {
        let heads = || members.iter().map(|member| member.live_head());
        let live = || members.iter().filter(|member| member.counts_as.is_live()).map(|member| member.live_head());

        let placer = placing_member(members).map(|position| members[position].live_head());
        let place = placer.and_then(|head| {
            let reference = ParentReference::of(head, config)?;
            let last_segment = head.path.as_ref().and_then(|path| path.rsplit('/').next());
            Some((reference, order::sibling_key(head.order.as_deref().or(last_segment).unwrap_or(id), id)))
        });
        let mut paths: Vec<String> = live().filter_map(|head| WorksAtPath::key_of(head, config)).collect();
        paths.sort_unstable();
        paths.dedup();

        // Once the titles are too long for a document, further ones can make no difference, so they are not kept.
        let mut room = Some(DOCUMENT_BYTES);
        let fits = |title: &&String| room.inspect(|left| room = left.checked_sub(title.len())).is_some();
        let titles: Vec<String> = titles_of(members).map(|(_, title)| title).take_while(fits).cloned().collect();
        let kind = member_giving_type(members).and_then(|position| members[position].live_head().kind.as_deref());
        let path = placer.and_then(|head| head.path.as_deref());
        let mut merged_ids: Vec<&String> = others.iter().collect();
        merged_ids.sort_unstable();
        let rules = (!others.is_empty()).then_some(&config.merge);
        let fields_hash =
            hash(&(&members[0].head.source, WorkLabels { titles: &titles, kind, path }, merged_ids, rules));

        let work = Work {
            suppressed: members.iter().any(|member| member.counts_as == Status::Suppressed),
            has_node: false,
            paths,
            fields_hash,
            data_hash: hash(&heads().map(|head| head.data_hash).collect::<Vec<_>>()),
            merged: (!others.is_empty()).then(|| {
                let others_data_bytes = members[1..].iter().map(|member| u64::from(member.data_bytes)).sum();
                let live_titles =
                    live().filter_map(|head| head.title.as_ref()).collect::<Set<_>>().len().min(titles.len());
                Box::new(Merged {
                    others,
                    titles,
                    live_titles,
                    kind: kind.map(str::to_owned),
                    path: path.map(str::to_owned),
                    others_data_bytes,
                })
            }),
        };
        (work, place)
    }

    /// Returns the ids of the members other than the target, in rank order.
    pub fn others(&self) -> &[String] {
        self.merged.as_ref().map_or(&[], |merged| &merged.others)
    }

    /// Returns the total bytes of `data` of the members other than the target.
    pub fn others_data_bytes(&self) -> u64 {
        self.merged.as_ref().map_or(0, |merged| merged.others_data_bytes)
    }
}
