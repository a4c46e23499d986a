//! Random histories over a few names, so that merges, moves and cycles are frequent.

use fastrand::Rng;
use fonds_common::messaging::Part;
use fonds_model::{Arrival, OperatorDecision, RecordSet, Stamp, Subject, Verdict};
use serde_json::{Value, json};

use crate::model::{Change, Decision, Event, Rules, Sent, Target};

/// 2020, before any clock that a test runs on.
const START: i64 = 1_600_000_000_000_000;
const FAR_AHEAD: &str = "2204-01-01T00:00:00Z";
const SOURCES: [&str; 3] = ["archive", "library", "museum"];
/// The ids that start with this may be in its set.
const SET: &str = "r1";

/// How one history leans: to links, to trees, or to hiding things.
pub struct Histories {
    pub rng: Rng,
    ids: usize,
    linking: f32,
    placing: f32,
    hiding: f32,
    sent: Vec<Sent>,
    ticks: i64,
}

impl Histories {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (linking, placing, hiding) = (rng.f32().powi(2), rng.f32().sqrt(), rng.f32() * 0.5);
        Self { ids: rng.usize(3..16), rng, linking, placing, hiding, sent: Vec::new(), ticks: 0 }
    }

    fn chance(&mut self, probability: f32) -> bool {
        self.rng.f32() < probability
    }

    fn one_of(&mut self, choices: &[&str]) -> String {
        choices[self.rng.usize(..choices.len())].to_owned()
    }

    fn maybe(&mut self, probability: f32, choices: &[&str]) -> Option<String> {
        self.chance(probability).then(|| self.one_of(choices))
    }

    fn id(&mut self) -> String {
        format!("r{}", self.rng.usize(..self.ids))
    }

    fn name(&mut self) -> String {
        self.maybe(0.3, &["key:0", "key:1", "oclc:2"]).unwrap_or_else(|| self.id())
    }

    fn names(&mut self, probability: f32) -> Vec<String> {
        let count = (0..2).filter(|_| self.chance(probability)).count();
        (0..count).map(|_| self.name()).collect()
    }

    pub fn rules(&mut self) -> Rules {
        let mut precedence = SOURCES.map(str::to_owned).to_vec();
        self.rng.shuffle(&mut precedence);
        precedence.truncate(self.rng.usize(..=3));
        let shared_paths =
            if self.chance(0.3) { vec![SOURCES[0].to_owned(), SOURCES[1].to_owned()] } else { Vec::new() };
        Rules {
            precedence,
            first: self.maybe(0.3, &["a"]).into_iter().collect(),
            target: self.maybe(0.3, &["b"]).into_iter().collect(),
            shared_paths,
        }
    }

    fn fresh(&mut self) -> Sent {
        let id = self.id();
        let values = [
            json!(1),
            json!("x"),
            json!([]),
            json!([1, "x"]),
            json!(["y", {"z": 1}]),
            json!({"z": 1}),
            json!(""),
            Value::Null,
        ];
        let data: serde_json::Map<_, _> = ["a", "b"]
            .into_iter()
            .map(|key| (key.to_owned(), values[self.rng.usize(..values.len())].clone()))
            .collect();
        let paths = ["A", "A/1", "A/2", "A/10", " A//1/", "A/1/a", "A/1/b", "A/1/a/i", "A/2/a", "B", "B/1", "/"];
        let instructions = [json!(0), json!(2), json!("02"), json!("1a"), json!("b")];
        Sent {
            set: (id.starts_with(SET) && self.chance(0.7)).then(|| SET.to_owned()),
            id,
            version: self.chance(0.2).then(|| self.rng.i64(0..3)),
            modified: self.maybe(0.1, &["2001-01-01T00:00:00Z", "2002-01-01T00:00:00Z", FAR_AHEAD]),
            status: self.maybe(self.hiding, &["deleted", "deleted", "suppressed", "supplement", "supplement"]),
            source: self.maybe(0.9, &[SOURCES[0], SOURCES[0], SOURCES[0], SOURCES[1], SOURCES[2]]),
            title: self.maybe(0.8, &["One", "Two", "Three", &"Long ".repeat(110), &"Longer ".repeat(80)]),
            r#type: self.maybe(0.3, &["file", "item"]),
            links: self.names(self.linking * 0.6),
            cites: self.names(self.linking * 0.4),
            path: self.maybe(self.placing * 0.7, &paths),
            parent: self.chance(self.placing * 0.6).then(|| self.name()),
            order: self.chance(0.4).then(|| instructions[self.rng.usize(..instructions.len())].clone()),
            data: serde_json::value::to_raw_value(&data).ok(),
        }
    }

    /// Half are edits of one field, which is where marking too little or too much shows.
    fn record(&mut self) -> Sent {
        let mut sent = self.fresh();
        if let Some(earlier) =
            self.sent.iter().rev().find(|earlier| earlier.id == sent.id).cloned().filter(|_| self.rng.bool())
        {
            sent = match self.rng.u8(..8) {
                0 => Sent { title: sent.title, ..earlier },
                1 => Sent { data: sent.data, ..earlier },
                2 => Sent { order: sent.order, ..earlier },
                3 => Sent { status: sent.status, ..earlier },
                4 => Sent { links: sent.links, ..earlier },
                5 => Sent { parent: sent.parent, ..earlier },
                6 => Sent { source: sent.source, ..earlier },
                _ => earlier,
            };
        }
        self.sent.push(sent.clone());
        sent
    }

    fn decision(&mut self) -> Change {
        let (id, name) = (self.id(), self.name());
        let decision = [Decision::Block, Decision::Lift, Decision::Link][self.rng.usize(..3)];
        let target = match self.rng.u8(..3) {
            _ if decision == Decision::Link && id == name => return self.decision(),
            kind if (kind == 0 && id != name) || decision == Decision::Link => {
                Target::Pair(id.clone().min(name.clone()), id.max(name))
            }
            1 => Target::Record(id),
            _ => Target::Work(id),
        };
        Change::Decide(target, decision)
    }

    pub fn event(&mut self) -> Event {
        let change = match self.rng.f32() / self.hiding {
            ..0.25 => self.decision(),
            ..0.29 => Change::WholeSource(self.one_of(&SOURCES)),
            ..0.33 => Change::Edition(SET.to_owned(), self.maybe(0.3, &["2001-06-01T00:00:00Z", FAR_AHEAD])),
            _ => Change::Record(self.record().into()),
        };
        self.ticks += 1;
        ((START + self.ticks * 1000, 1), change)
    }

    /// A block, a bare deletion or a suppression.
    pub fn takedown(&mut self) -> Event {
        let (id, ((time, line), _)) = (self.id(), self.event());
        let sent = |status: &str| Sent { id: id.clone(), status: Some(status.to_owned()), ..Sent::default() };
        let change = match self.rng.u8(..4) {
            0 => Change::Decide(Target::Work(id), Decision::Block),
            1 => Change::Record(Sent { id: id.clone(), status: sent("suppressed").status, ..self.latest(&id) }.into()),
            _ => Change::Record(sent("deleted").into()),
        };
        ((time, line), change)
    }

    /// The version of a record that was last made, or a bare one.
    fn latest(&self, id: &str) -> Sent {
        self.sent.iter().rev().find(|earlier| earlier.id == id).cloned().unwrap_or_default()
    }

    /// Just under the largest group, so that the other records tip it over and back.
    pub fn crowd(&mut self) -> Vec<Event> {
        let chained = self.rng.bool();
        let member = |number: u64| {
            let link = if chained && number > 0 { format!("crowd{}", number - 1) } else { "key:0".to_owned() };
            (
                (START, number),
                Change::Record(Sent { id: format!("crowd{number}"), links: vec![link], ..Sent::default() }.into()),
            )
        };
        (0..self.rng.u64(997..=1000)).map(member).collect()
    }
}

/// Adds an event to a part, already stamped.
pub fn add_to(part: &mut Part, ((time, line), change): &Event) {
    let arrival = Arrival { time: *time, file: 0, line: *line };
    match change.clone() {
        Change::Record(sent) => {
            let mut record = fonds_model::native::parse(&serde_json::to_string(&sent).unwrap()).unwrap().record;
            (record.arrival, record.head.set) = (arrival, sent.set);
            part.records.push(record);
        }
        Change::Decide(target, decision) => {
            let subject = match target {
                Target::Work(id) => Subject::Work(id),
                Target::Record(id) => Subject::Record(id),
                Target::Pair(a, b) => Subject::Pair(a, b),
            };
            let verdict = match decision {
                Decision::Block => Verdict::Blocked,
                Decision::Link => Verdict::Linked,
                Decision::Lift => Verdict::Lifted,
            };
            part.decisions.push(OperatorDecision { arrival, verdict, subject, reason: None });
        }
        Change::WholeSource(source) => part.sets.push((RecordSet::Source(source), *time)),
        Change::Edition(set, modified) => {
            let modified = modified.as_deref().and_then(fonds_model::time::parse);
            part.editions.push((set, Stamp { version: None, modified, arrival, lead: 0 }))
        }
    }
}
