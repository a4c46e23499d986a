//! Validates and stamps records, packs them into parts, and submits those to the matcher.

use std::collections::BTreeMap;

use anyhow::Result;
use bytes::Bytes;
use fonds_formats::Item;
use fonds_rules::native::{self, Fault};
use fonds_rules::record::Arrival;
use fonds_rules::stamp::Stamp;
use fonds_rules::time::{self, Micros};
use fonds_shared::Services;
use fonds_shared::messaging::{MOST_URGENT, Order, Part, RecordSet, Request, Sequence, wire};
use fonds_shared::metrics::Metric;
use fonds_shared::rejects::{self, Reject};
use fonds_shared::stage::{Invocation, Stage};
use fonds_shared::store::{self, folder};
use fonds_shared::trail::{Events, Step};
use serde::{Deserialize, Serialize};

/// The matcher takes ten parts at a time, so these bound a commit.
pub const PART_RECORDS: usize = 10_000;
const PART_BYTES: usize = 8 << 20;

/// A load's id starts with its time, so the journal lists in order.
pub fn load_id(began: Micros, unique: u64) -> String {
    let digits: String = time::format(began).chars().filter(char::is_ascii_digit).take(14).collect();
    format!("{}-{}-{:012x}", &digits[..8], &digits[8..], unique >> 16)
}

/// Whether a load began in or before the second of this time.
pub fn began_by(load: &str, time: Micros) -> bool {
    load <= load_id(time, u64::MAX).as_str()
}

/// Where items come from.
#[derive(Clone, Copy)]
pub struct Provenance<'a> {
    pub name: &'a str,
    pub file: u64,
    pub time: Micros,
}

/// How far packing has got. Packing the same items from here gives the same parts.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Progress {
    pub items: u64,
    parts: u32,
    /// A record of the set now being read was rejected.
    set_is_incomplete: bool,
    /// The stamp below which a component is not of the edition now being read.
    edition: Option<Stamp>,
}

pub struct Packer {
    load: String,
    numbered: bool,
    /// How far its arrivals are ahead of the clock. See `Stamp::lead`.
    lead: Micros,
    from_loader: bool,
    may_be_urgent: bool,
    part_records: usize,
    progress: Progress,
    part: Part,
    rejects: Vec<Reject>,
    bytes: usize,
}

/// A part ready to go, with the rejects met on the way to it.
pub struct Parcel {
    load: String,
    key: String,
    encoded: Option<Bytes>,
    urgent: bool,
    /// The ids, by source.
    pub read: BTreeMap<String, Vec<String>>,
    pub rejects: Vec<Reject>,
    pub progress: Progress,
}

impl Packer {
    pub fn new(load: String, part_records: usize, progress: Progress) -> Self {
        Self {
            load,
            numbered: true,
            lead: 0,
            from_loader: false,
            may_be_urgent: true,
            part_records,
            progress,
            part: Part::default(),
            rejects: Vec::new(),
            bytes: 0,
        }
    }

    /// For records that nobody waits for: each part stands alone.
    pub(crate) fn unnumbered(load: String, part_records: usize, may_be_urgent: bool) -> Self {
        Self { numbered: false, may_be_urgent, ..Self::new(load, part_records, Progress::default()).for_loader() }
    }

    /// For records whose arrivals are times from AWS.
    pub fn for_loader(self) -> Self {
        Self { from_loader: true, ..self }
    }

    /// For records whose arrivals have been put this far ahead of the clock.
    pub fn with_lead(self, lead: Micros) -> Self {
        Self { lead, ..self }
    }

    pub fn lead(&self) -> Micros {
        self.lead
    }

    /// Returns a parcel when one is full.
    pub fn take(&mut self, item: Item, from: Provenance) -> Option<Parcel> {
        self.progress.items += 1;
        match item {
            Item::Record { line, json, set } => match validate(&json) {
                Ok(native::Parsed { mut record, warnings }) => {
                    for warning in warnings {
                        self.rejects.push(Reject {
                            id: Some(record.id.clone()),
                            warning: true,
                            ..located(warning, from, line)
                        });
                    }
                    record.arrival = Arrival { time: from.time, file: from.file, line };
                    (record.lead, record.in_full_load) = (self.lead, fonds_formats::is_full_load(from.name));
                    if set.as_ref() == Some(&record.id) {
                        self.progress.edition = Some(record.head.edition(record.stamp()));
                    }
                    record.head.set = set;
                    self.bytes += json.len();
                    self.part.records.push(record);
                }
                Err(fault) => {
                    self.progress.set_is_incomplete |= set.is_some();
                    self.reject(Reject { text: json, ..located(fault, from, line) });
                }
            },
            // With no text, it is about the file and no record is lost.
            Item::Bad { line, fault, text } => self.reject(Reject {
                warning: text.is_empty(),
                excerpt: !text.is_empty() && !text.trim_start().starts_with('{'),
                text,
                ..located(fault, from, line)
            }),
            Item::WholeSet(set) if std::mem::take(&mut self.progress.set_is_incomplete) => {
                let cause = format!("{set} had rejects, so what it no longer lists has not been removed");
                self.rejects.push(Reject {
                    file: Some(from.name.to_owned()),
                    cause,
                    warning: true,
                    ..Reject::default()
                });
            }
            Item::WholeSet(set) => match self.progress.edition.take() {
                Some(edition) => self.part.editions.push((set, edition)),
                // Format 1 began to read this finding aid, and kept no edition.
                None => self.part.sets.push((RecordSet::FindingAid(set), from.time)),
            },
        }
        self.cut_if_full()
    }

    fn reject(&mut self, reject: Reject) {
        self.bytes += reject.text.len();
        self.rejects.push(Reject { id: native::id_of(&reject.text), ..reject });
    }

    /// Notes the end of a file, and why if it could not be read to its end.
    pub fn end_file(&mut self, name: &str, error: Option<anyhow::Error>) {
        self.progress.set_is_incomplete = false;
        self.rejects.extend(error.map(|error| Reject {
            file: Some(name.to_owned()),
            cause: format!("{error:#}"),
            ..Reject::default()
        }));
    }

    /// Adds what is already stamped: from a backup, the journal or an operator.
    pub fn add(&mut self, bytes: usize, add: impl FnOnce(&mut Part)) -> Option<Parcel> {
        self.bytes += bytes;
        add(&mut self.part);
        self.cut_if_full()
    }

    fn cut_if_full(&mut self) -> Option<Parcel> {
        let items = self.part.records.len() + self.part.rulings.len() + self.rejects.len();
        (items >= self.part_records || self.bytes >= PART_BYTES).then(|| self.cut(false))
    }

    pub fn finish(&mut self) -> Parcel {
        self.cut(true)
    }

    fn cut(&mut self, last: bool) -> Parcel {
        let number = self.progress.parts;
        (self.progress.parts, self.bytes) = (number + 1, 0);
        let sequence = if self.numbered { Sequence::Numbered { number, last } } else { Sequence::Alone };
        let mut part =
            Part { load: self.load.clone(), sequence, from_loader: self.from_loader, ..std::mem::take(&mut self.part) };
        let is_on_its_own = !self.numbered || (number == 0 && last);
        let is_small = part.records.len() + part.rulings.len() <= MOST_URGENT;
        part.urgent = self.may_be_urgent && is_on_its_own && is_small && part.only_takes_down();
        Parcel {
            rejects: std::mem::take(&mut self.rejects),
            progress: self.progress,
            ..Parcel::of(part, &format!("{number:06}"))
        }
    }
}

fn validate(json: &str) -> Result<native::Parsed, Fault> {
    std::panic::catch_unwind(|| native::parse(json))
        .unwrap_or_else(|_| Err(Fault::new("checking it made the loader panic")))
}

pub fn located(fault: Fault, from: Provenance, line: u64) -> Reject {
    Reject { file: Some(from.name.to_owned()), position: Some((from.file, line)), ..fault.into() }
}

impl Parcel {
    /// A part from another pipeline's journal, for its shadow, without the orders about that pipeline's index.
    pub fn forwarding(journalled: &[u8], name: &str) -> Result<Self> {
        let mut part: Part = wire::decode(journalled)?;
        part.orders.retain(|order| matches!(order, Order::Finished(_)));
        Ok(Self::of(part, name))
    }

    fn of(part: Part, name: &str) -> Self {
        let needed = part.sequence != Sequence::Alone || !part.records.is_empty() || !part.editions.is_empty();
        let encoded = needed.then(|| wire::encode(&part));
        let mut read: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for record in part.records {
            read.entry(record.head.source.unwrap_or_default()).or_default().push(record.id);
        }
        let key = format!("{}/{}/{name}", folder::JOURNAL, part.load);
        Self {
            load: part.load,
            key,
            encoded,
            urgent: part.urgent,
            read,
            rejects: Vec::new(),
            progress: Progress::default(),
        }
    }

    /// Puts the part in the journal and tells the matcher. Safe to repeat.
    pub async fn submit(self, services: &Services, invocation: &Invocation) -> Result<()> {
        let time = services.clock.now();
        rejects::keep(&services.store, &self.load, &self.rejects).await?;
        if let Some(encoded) = self.encoded {
            // Compressed here, so that the reading thread need not.
            store::write(&services.store, &self.key, wire::pack(&encoded)?).await?;
            let request = Request::Part(self.key.clone());
            let hurry = async { if self.urgent { services.post.hurry(&self.key).await } else { Ok(()) } };
            let (hurried, sent) = futures::join!(hurry, services.post.send(Stage::Matcher, &request));
            sent?;
            if let Err(error) = hurried {
                tracing::warn!(error = format!("{error:#}"), "a takedown will wait its turn");
            }
        }
        let events = |step, source, ids| Events { step, time, load: self.load.clone(), commit: 0, source, ids };
        for (source, ids) in self.read {
            invocation.metrics.add(Metric::Records, ids.len() as u64);
            invocation.trail.add(events(Step::Read, source, ids));
        }
        let rejected: Vec<Reject> = self.rejects.into_iter().filter(|reject| !reject.warning).collect();
        invocation.metrics.add(Metric::Rejected, rejected.len() as u64);
        let ids: Vec<String> = rejected.into_iter().filter_map(|reject| reject.id).collect();
        invocation.trail.add(events(Step::Read, String::new(), ids.clone()));
        invocation.trail.add(events(Step::Rejected, String::new(), ids));
        Ok(())
    }
}
