//! A naive model of what Fonds computes. It works out the whole catalogue from nothing, and
//! shares no code with the stages. Keys must be given in their normal form.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Sent {
    pub id: String,
    pub version: Option<i64>,
    /// In RFC 3339.
    pub modified: Option<String>,
    pub status: Option<String>,
    pub source: Option<String>,
    pub title: Option<String>,
    pub r#type: Option<String>,
    pub links: Vec<String>,
    pub cites: Vec<String>,
    pub path: Option<String>,
    pub parent: Option<String>,
    pub order: Option<Value>,
    pub data: Option<Box<RawValue>>,
    #[serde(skip)]
    pub set: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    Work(String),
    Record(String),
    /// In sorted order.
    Pair(String, String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decision {
    Block,
    Link,
    Lift,
}

#[derive(Clone, Debug)]
pub enum Change {
    Record(Box<Sent>),
    Decide(Target, Decision),
    WholeSource(String),
    /// A finding aid's whole edition, with its `modified`. It is ordered as a record with this arrival would be.
    Edition(String, Option<String>),
}

/// A change and its arrival: microseconds, then line.
pub type Event = ((i64, u64), Change);

#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub precedence: Vec<String>,
    pub first: Vec<String>,
    pub target: Vec<String>,
    pub shared_paths: Vec<String>,
}

impl Rules {
    pub fn toml(&self) -> String {
        let fields = [("first", &self.first), ("target", &self.target)]
            .map(|(rule, keys)| keys.iter().map(|key| format!("{key} = '{rule}'\n")).collect::<String>());
        format!(
            "precedence = {:?}\nshared_paths = [{:?}]\n[merge]\n{}",
            self.precedence,
            self.shared_paths,
            fields.concat()
        )
    }
}

struct Counted<'a> {
    /// Its last live version, or an empty record if it has had none.
    sent: &'a Sent,
    status: &'a str,
    /// Its own document says so, even if it counts as suppressed.
    deleted: bool,
    links: Vec<&'a str>,
    cites: Vec<&'a str>,
}

impl Counted<'_> {
    fn is_live(&self) -> bool {
        self.status == "visible" || self.status == "suppressed"
    }
}

pub struct Model<'a> {
    rules: &'a Rules,
    records: HashMap<&'a str, Counted<'a>>,
    /// The target of each record that is in a work.
    work_of: HashMap<&'a str, &'a str>,
    successor: HashMap<&'a str, &'a str>,
    members: HashMap<&'a str, Vec<&'a str>>,
    /// For each work, the roots that inherit from it across a gap.
    heirs: HashMap<&'a str, Vec<&'a str>>,
    parent: HashMap<&'a str, &'a str>,
    hidden: HashSet<&'a str>,
    children: HashMap<&'a str, Vec<&'a str>>,
    position: HashMap<&'a str, usize>,
    descendants: HashMap<&'a str, u64>,
}

static NOTHING: LazyLock<Sent> = LazyLock::new(|| Sent { status: Some("deleted".to_owned()), ..Sent::default() });

type Rank = (i64, i64, (i64, u64));

fn rank(version: Option<i64>, modified: &Option<String>, arrival: (i64, u64)) -> Rank {
    let modified = modified.as_ref().map(|text| chrono::DateTime::parse_from_rfc3339(text).unwrap().timestamp_micros());
    let believed = modified.filter(|modified| modified - arrival.0 <= 86_400_000_000);
    (version.unwrap_or(0), believed.unwrap_or(arrival.0), arrival)
}

/// Each record's last live version, as its newest version, blocks and sets leave it.
fn count(events: &[Event]) -> HashMap<&str, Counted<'_>> {
    let mut versions: HashMap<&str, Vec<(Rank, &Sent)>> = HashMap::new();
    let mut decisions: HashMap<&Target, ((i64, u64), Decision)> = HashMap::new();
    let mut wholes = Vec::new();
    for (arrival, change) in events {
        match change {
            Change::Record(sent) => {
                versions.entry(&sent.id).or_default().push((rank(sent.version, &sent.modified, *arrival), sent))
            }
            Change::Decide(target, decision) if decisions.get(target).is_none_or(|(other, _)| other < arrival) => {
                decisions.insert(target, (*arrival, *decision));
            }
            Change::Decide(..) => {}
            whole => wholes.push((*arrival, whole)),
        }
    }
    let count_one = |id: &str, mut versions: Vec<(Rank, _)>| {
        versions.sort_by_key(|(rank, _)| *rank);
        let (newest_rank, newest): (Rank, &Sent) = versions[versions.len() - 1];
        let dropped = wholes.iter().any(|(arrival, whole)| match whole {
            Change::WholeSource(source) => {
                newest.source.as_ref() == Some(source) && versions.iter().all(|((.., (time, _)), _)| *time < arrival.0)
            }
            Change::Edition(set, modified) => {
                newest.set.as_ref() == Some(set) && newest_rank < rank(None, modified, *arrival)
            }
            _ => false,
        });
        let is_live = |sent: &&Sent| sent.status.as_deref() != Some("deleted");
        let gone = dropped || !is_live(&newest);
        let sent: &Sent = versions.iter().rev().map(|(_, sent)| *sent).find(is_live).unwrap_or(&NOTHING);
        let own = sent.status.as_deref().unwrap_or("visible");
        let blocked_at =
            |target| decisions.get(&target).filter(|(_, decision)| *decision == Decision::Block).map(|(at, _)| at);
        let status = match (blocked_at(Target::Work(id.to_owned())), blocked_at(Target::Record(id.to_owned()))) {
            (None, None) if gone && own != "suppressed" => "deleted",
            (None, None) => own,
            (work, record) if work > record && own != "supplement" => "suppressed",
            _ => "deleted",
        };
        let partners = |wanted| {
            let decided = decisions.iter().filter(|(_, (_, decision))| *decision == wanted);
            let mut names: Vec<&str> = decided
                .filter_map(|(target, _)| match target {
                    Target::Pair(a, b) if a == id => Some(b.as_str()),
                    Target::Pair(a, b) if b == id => Some(a.as_str()),
                    _ => None,
                })
                .collect();
            names.sort_unstable();
            names
        };
        let blocked = partners(Decision::Block);
        let active = |name: &&str| !blocked.contains(name);
        let links = sent.links.iter().map(String::as_str).chain(partners(Decision::Link)).filter(active).collect();
        Counted {
            sent,
            status,
            deleted: gone || status == "deleted",
            links,
            cites: sent.cites.iter().map(String::as_str).filter(active).collect(),
        }
    };
    versions.into_iter().map(|(id, versions)| (id, count_one(id, versions))).collect()
}

fn segments(path: &Option<String>) -> Vec<&str> {
    path.iter().flat_map(|path| path.split('/')).map(str::trim).filter(|segment| !segment.is_empty()).collect()
}

fn natural(a: &str, b: &str) -> Ordering {
    let runs = |text: &str| {
        let mut runs: Vec<(bool, String)> = Vec::new();
        for c in text.chars() {
            match runs.last_mut() {
                Some((is_text, run)) if *is_text != c.is_ascii_digit() => run.push(c),
                _ => runs.push((!c.is_ascii_digit(), c.to_string())),
            }
        }
        runs.into_iter()
            .map(
                |(is_text, run)| {
                    if is_text { (true, 0, run) } else { (false, run.parse::<u128>().unwrap(), String::new()) }
                },
            )
            .collect::<Vec<_>>()
    };
    runs(a).cmp(&runs(b))
}

impl<'a> Model<'a> {
    pub fn of(events: &'a [Event], rules: &'a Rules) -> Self {
        let mut model = Self {
            rules,
            records: count(events),
            work_of: HashMap::new(),
            successor: HashMap::new(),
            members: HashMap::new(),
            heirs: HashMap::new(),
            parent: HashMap::new(),
            hidden: HashSet::new(),
            children: HashMap::new(),
            position: HashMap::new(),
            descendants: HashMap::new(),
        };
        let group_of = model.merge();
        model.place(&group_of);
        model.arrange();
        model
    }

    fn rank(&self, id: &'a str) -> (bool, bool, usize, &'a str) {
        let record = &self.records[id];
        let listed = self.rules.precedence.iter().position(|source| Some(source) == record.sent.source.as_ref());
        (!record.is_live(), record.deleted, listed.unwrap_or(usize::MAX), id)
    }

    /// Returns the target of the group that holds each name.
    fn merge(&mut self) -> HashMap<&'a str, &'a str> {
        let records = &self.records;
        let live: Vec<&str> = records.keys().copied().filter(|id| records[id].is_live()).collect();
        let vouched: HashSet<&str> = live.iter().flat_map(|id| records[id].links.iter().chain([id])).copied().collect();
        let ties = |id: &str| {
            records[id].links.iter().chain(records[id].cites.iter().filter(|name| vouched.contains(*name))).copied()
        };

        let mut neighbours: HashMap<&str, Vec<&str>> = HashMap::new();
        let mut linkers: HashMap<&str, Vec<&str>> = HashMap::new();
        for &id in &live {
            for name in ties(id) {
                if records.get(name).is_none_or(Counted::is_live) {
                    neighbours.entry(id).or_default().push(name);
                    neighbours.entry(name).or_default().push(id);
                } else {
                    linkers.entry(name).or_default().push(id);
                }
            }
        }
        let (mut group_of, mut seen) = (HashMap::new(), HashSet::new());
        for &start in &live {
            let (mut group, mut stack) = (Vec::new(), vec![start]);
            while let Some(name) = stack.pop() {
                if seen.insert(name) {
                    group.push(name);
                    stack.extend(neighbours.get(name).into_iter().flatten());
                }
            }
            let ids: Vec<&str> = group.iter().copied().filter(|name| records.contains_key(name)).collect();
            if ids.len() > 1000 {
                group_of.extend(ids.iter().map(|&id| (id, id)));
            } else if let Some(&target) = ids.iter().min_by_key(|id| self.rank(id)) {
                group_of.extend(group.iter().map(|&name| (name, target)));
            }
        }
        for (&id, record) in records {
            let target = match record.status {
                "supplement" | "deleted" => ties(id)
                    .find_map(|name| group_of.get(name))
                    .or_else(|| group_of.get(linkers.get(id)?.iter().min()?)),
                _ => group_of.get(id),
            };
            if record.status == "deleted" {
                self.successor.extend(target.map(|&target| (id, target)));
            } else if let Some(&target) = target {
                self.work_of.insert(id, target);
                self.members.entry(target).or_default().push(id);
            }
        }
        let mut members = std::mem::take(&mut self.members);
        members.values_mut().for_each(|members| members.sort_by_key(|id| self.rank(id)));
        self.members = members;
        group_of
    }

    fn live_members(&self, work: &str) -> impl Iterator<Item = &'a Sent> {
        self.members[work]
            .iter()
            .map(|id| &self.records[id])
            .filter(|record| record.is_live())
            .map(|record| record.sent)
    }

    fn placer(&self, work: &str) -> Option<&'a Sent> {
        self.live_members(work).find(|sent| sent.parent.is_some() || !segments(&sent.path).is_empty())
    }

    fn place(&mut self, group_of: &HashMap<&'a str, &'a str>) {
        let scope = |sent: &'a Sent| {
            sent.source.as_deref().map(|source| {
                if self.rules.shared_paths.iter().any(|shared| shared == source) { "(shared)" } else { source }
            })
        };
        let mut at_path: HashMap<_, &str> = HashMap::new();
        for &work in self.members.keys() {
            for sent in self.live_members(work).filter(|sent| !segments(&sent.path).is_empty()) {
                let holder = at_path.entry((scope(sent), segments(&sent.path))).or_insert(work);
                *holder = std::cmp::min_by_key(*holder, work, |work| (!self.is_suppressed(work), *work));
            }
        }
        let mut parent = HashMap::new();
        for &work in self.members.keys() {
            let found = self.placer(work).and_then(|sent| match &sent.parent {
                Some(name) => group_of.get(name.as_str()),
                None => at_path.get(&(scope(sent), segments(&sent.path).split_last()?.1.to_vec())),
            });
            parent.extend(found.map(|&found| (work, found)));
        }
        let (mut deleted_named, mut deleted_at): (HashMap<&str, Vec<&Sent>>, HashMap<_, Vec<&Sent>>) =
            Default::default();
        for (&id, record) in self.records.iter().filter(|(_, record)| record.status == "deleted") {
            if matches!(record.sent.status.as_deref(), None | Some("visible" | "suppressed")) {
                record
                    .links
                    .iter()
                    .chain([&id])
                    .for_each(|name| deleted_named.entry(name).or_default().push(record.sent));
                deleted_at.entry((scope(record.sent), segments(&record.sent.path))).or_default().push(record.sent);
            }
        }
        let mut heirs: HashMap<&str, Vec<&str>> = HashMap::new();
        for &root in self.members.keys().filter(|work| !parent.contains_key(*work)) {
            let (mut looking, mut looked) = (Vec::from_iter(self.placer(root)), HashSet::new());
            while let Some(sent) = looking.pop() {
                let path = segments(&sent.path);
                let mut shorter = (1..path.len()).rev().map(|length| (scope(sent), path[..length].to_vec()));
                let (work, deleted) = match &sent.parent {
                    Some(name) => (group_of.get(name.as_str()), deleted_named.get(name.as_str())),
                    None => match shorter.find(|key| at_path.contains_key(key) || deleted_at.contains_key(key)) {
                        Some(key) => (at_path.get(&key), deleted_at.get(&key)),
                        None => (None, None),
                    },
                };
                match work {
                    Some(work) => heirs.entry(work).or_default().push(root),
                    None => looking.extend(deleted.into_iter().flatten().filter(|sent| looked.insert(&sent.id))),
                }
            }
        }
        let mut walk_of = HashMap::new();
        for (walk, start) in self.members.keys().enumerate() {
            let mut way = Vec::new();
            let mut at = Some(*start);
            while let Some(work) = at.filter(|work| !walk_of.contains_key(work)) {
                walk_of.insert(work, walk);
                way.push(work);
                at = parent.get(work).copied();
            }
            if let Some(again) = at.filter(|work| walk_of[work] == walk) {
                parent.remove(way.iter().skip_while(|work| **work != again).min().unwrap());
            }
        }
        (self.parent, self.heirs) = (parent, heirs);
    }

    fn is_suppressed(&self, work: &str) -> bool {
        self.members[work].iter().any(|id| self.records[id].status == "suppressed")
    }

    fn arrange(&mut self) {
        let mut all_children: HashMap<&str, Vec<&str>> = HashMap::new();
        self.parent.iter().for_each(|(&work, &parent)| all_children.entry(parent).or_default().push(work));
        let mut top_down: Vec<&str> =
            self.members.keys().copied().filter(|work| !self.parent.contains_key(work)).collect();
        let mut next = 0;
        while let Some(&work) = top_down.get(next) {
            next += 1;
            top_down.extend(all_children.get(work).into_iter().flatten());
        }
        let mut hiding: Vec<&str> = top_down.iter().copied().filter(|work| self.is_suppressed(work)).collect();
        while let Some(work) = hiding.pop() {
            if self.hidden.insert(work) {
                hiding.extend(all_children.get(work).into_iter().chain(self.heirs.get(work)).flatten());
            }
        }
        for &work in top_down.iter().rev().filter(|work| !self.hidden.contains(*work)) {
            let Some(mut children) = all_children.remove(work) else { continue };
            children.retain(|child| !self.hidden.contains(child));
            children.sort_by(|a, b| natural(&self.sort_text(a), &self.sort_text(b)).then(a.cmp(b)));
            self.descendants
                .insert(work, children.iter().map(|child| 1 + self.descendants.get(child).unwrap_or(&0)).sum());
            self.position.extend(children.iter().copied().zip(0..));
            self.children.insert(work, children);
        }
    }

    fn sort_text(&self, work: &str) -> String {
        let placer = self.placer(work).unwrap();
        match &placer.order {
            Some(Value::String(text)) => text.clone(),
            Some(number) => number.to_string(),
            None => segments(&placer.path).last().copied().unwrap_or(work).to_owned(),
        }
    }

    fn sent_of(&self, work: &str) -> impl Iterator<Item = &'a Sent> {
        self.members[work].iter().map(|id| self.records[id].sent)
    }

    fn children_of(&self, work: &str) -> &[&'a str] {
        self.children.get(work).map_or(&[], Vec::as_slice)
    }

    fn summary(&self, work: &str) -> Value {
        let title = self.sent_of(work).find_map(|sent| sent.title.as_ref());
        tidy(json!({"id": work, "title": title, "type": self.sent_of(work).find_map(|sent| sent.r#type.as_ref())}))
    }

    fn data(&self, work: &str) -> Map<String, Value> {
        let mut merged = Map::new();
        for (position, sent) in self.sent_of(work).enumerate() {
            let data: Map<String, Value> =
                sent.data.as_ref().map(|data| serde_json::from_str(data.get()).unwrap()).unwrap_or_default();
            for (key, value) in data.into_iter().filter(|(_, value)| !value.is_null() && value != "") {
                let target_only = self.rules.target.contains(&key);
                match merged.get_mut(&key) {
                    None if position > 0 && target_only => {}
                    None => drop(merged.insert(key, value)),
                    Some(Value::Array(list)) if !target_only && !self.rules.first.contains(&key) => {
                        for item in if let Value::Array(items) = value { items } else { vec![value] } {
                            if !list.contains(&item) {
                                list.push(item);
                            }
                        }
                    }
                    Some(_) => {}
                }
            }
        }
        merged
    }

    fn relations(&self, work: &str) -> Option<Value> {
        let (parent, children) = (self.parent.get(work), self.children_of(work));
        if parent.is_none() && children.is_empty() {
            return None;
        }
        let mut ancestors: Vec<Value> = std::iter::successors(parent, |above| self.parent.get(*above))
            .take(100)
            .map(|above| self.summary(above))
            .collect();
        ancestors.reverse();
        let listed = children.iter().take(10_000).map(|child| {
            let mut summary = self.summary(child);
            summary["child_count"] = self.children_of(child).len().into();
            summary
        });
        let sibling =
            |step| Some(self.summary(self.children_of(parent?).get(self.position[work].checked_add_signed(step)?)?));
        let mut relations = tidy(
            json!({"previous": sibling(-1), "next": sibling(1), "child_count": children.len(), "descendant_count": self.descendants.get(work).unwrap_or(&0)}),
        );
        (relations["ancestors"], relations["children"]) = (ancestors.into(), listed.collect());
        Some(relations)
    }

    pub fn len(&self) -> usize {
        self.records.len()
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    pub fn document(&self, id: &str) -> Option<Value> {
        let record = self.records.get(id)?;
        if record.deleted {
            return Some(tidy(json!({"id": id, "status": "deleted", "successor": self.successor.get(id)})));
        }
        let Some(&target) = self.work_of.get(id) else { return Some(json!({"id": id, "status": record.status})) };
        if target != id {
            return Some(json!({"id": id, "status": "redirected", "redirect": target}));
        }
        if self.hidden.contains(id) {
            return Some(json!({"id": id, "status": "suppressed"}));
        }
        let mut titles: Vec<&String> = Vec::new();
        for title in self.sent_of(id).filter_map(|sent| sent.title.as_ref()) {
            if !titles.contains(&title) {
                titles.push(title);
            }
        }
        let mut merged = self.members[id][1..].to_vec();
        merged.sort_unstable();
        Some(tidy(json!({
            "id": id, "status": "visible", "source": record.sent.source,
            "title": titles.first(), "type": self.summary(id)["type"], "other_titles": titles.get(1..),
            "path": self.placer(id).map(|sent| segments(&sent.path).join("/")),
            "merged": merged, "data": self.data(id), "relations": self.relations(id),
        })))
    }

    /// The ids of the records that nothing public shows: neither they nor a work that they are merged into.
    pub fn hidden_ids(&self) -> HashSet<&'a str> {
        let is_shown = |id: &str| self.work_of.get(id).is_some_and(|work| !self.hidden.contains(work));
        self.records.keys().copied().filter(|id| !is_shown(id)).collect()
    }

    pub fn documents(&self) -> BTreeMap<String, Value> {
        self.records.keys().map(|&id| (id.to_owned(), self.document(id).unwrap())).collect()
    }

    /// Fails at the first document that is not the model's, or if their number is wrong.
    pub fn check(&self, documents: impl IntoIterator<Item = String>) -> anyhow::Result<()> {
        let mut seen = HashSet::new();
        for text in documents {
            let held: Value = serde_json::from_str(&text)?;
            let id = held["id"].as_str().unwrap_or_default();
            let expected = self.document(id).unwrap_or_default();
            anyhow::ensure!(held == expected, "the index has\n  {held}\nwhere the model has\n  {expected}");
            anyhow::ensure!(seen.insert(id.to_owned()), "the index has {id} twice");
        }
        anyhow::ensure!(seen.len() == self.len(), "the index has {} documents, the model {}", seen.len(), self.len());
        Ok(())
    }
}

/// Leaves out the fields with nothing in them.
fn tidy(mut object: Value) -> Value {
    object.as_object_mut().unwrap().retain(|_, value| ![Value::Null, json!(""), json!([]), json!({})].contains(value));
    object
}
