//! Stamps records, packs them into parts, and submits those to the matcher.

use std::collections::BTreeMap;

use anyhow::Result;
use bytes::Bytes;
use fonds_model::native::{self, Fault};
use fonds_model::{Arrival, Item, Micros, RecordSet, Stamp, Step};
use serde::{Deserialize, Serialize};

use crate::Services;
use crate::events::Events;
use crate::handler::Invocation;
use crate::messaging::{Instruction, MOST_URGENT, Part, Request, Sequence, wire};
use crate::metrics::Metric;
use crate::rejects::{self, Reject};
use crate::stage::Stage;
use crate::store::{self, folder};

/// The most records in a part. The matcher takes ten parts at a time, so this and `PART_BYTES` bound a commit.
pub const PART_RECORDS: usize = 10_000;
const PART_BYTES: usize = 8 << 20;

/// The file or message that items were read from, which gives them their arrival stamps.
#[derive(Clone, Copy)]
pub struct Provenance<'a> {
    /// The name by which rejects refer to the file or message.
    pub name: &'a str,
    /// The number that stands for the file or message in each arrival stamp.
    pub file: u64,
    /// The arrival time of its records.
    pub time: Micros,
}

impl Provenance<'_> {
    /// The name by which rejects refer to the file, or to one of its members if it is an archive.
    pub fn name_of(&self, member: Option<&str>) -> String {
        member.map_or_else(|| self.name.to_owned(), |member| format!("{member} in {}", self.name))
    }
}

/// How far packing has got, so that a load can be resumed. Packing the same items from here gives the same parts.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct PackerPosition {
    /// How many items have been taken, and so must be skipped on resuming.
    pub items: u64,
    parts: u32,
    /// Whether a record of the set now being read has been rejected.
    set_is_incomplete: bool,
    /// The stamp of the finding aid's edition that is now being read. An older component is not part of it.
    edition: Option<Stamp>,
}

/// Stamps the items of one load, and cuts them into parts.
#[derive(Default)]
pub struct Packer {
    load: String,
    numbered: bool,
    /// How far the records' arrival times are ahead of the clock. See `Stamp::lead`.
    lead: Micros,
    from_loader: bool,
    may_be_urgent: bool,
    part_records: usize,
    position: PackerPosition,
    part: Part,
    rejects: Vec<Reject>,
    /// How much has been read into the part. What the state made of it does not count, so that a retried load cuts the
    /// same parts.
    count: usize,
    bytes: usize,
}

/// An encoded part that is ready to submit, with the rejects that were found while it was filled.
#[derive(Default)]
pub struct PackedPart {
    load: String,
    key: String,
    encoded: Option<Bytes>,
    urgent: bool,
    /// The ids of the part's records, by source.
    pub read: BTreeMap<String, Vec<String>>,
    pub rejects: Vec<Reject>,
    /// Where to resume packing after this part.
    pub position: PackerPosition,
}

impl Packer {
    /// Makes a packer whose parts are numbered, starting from `position`.
    pub fn new(load: String, part_records: usize, position: PackerPosition) -> Self {
        Self { load, numbered: true, may_be_urgent: true, part_records, position, ..Self::default() }
    }

    /// Makes a packer for records from a queue. Nobody waits for them, so each part stands alone.
    pub fn unnumbered(load: String, part_records: usize, may_be_urgent: bool) -> Self {
        Self { numbered: false, may_be_urgent, ..Self::new(load, part_records, PackerPosition::default()).for_loader() }
    }

    /// Marks the parts as having arrival times from AWS. See `Part::from_loader`.
    pub fn for_loader(self) -> Self {
        Self { from_loader: true, ..self }
    }

    /// Marks the records as having arrival times that were put this far ahead of the clock.
    pub fn with_lead(self, lead: Micros) -> Self {
        Self { lead, ..self }
    }

    pub fn lead(&self) -> Micros {
        self.lead
    }

    /// Stamps and adds one item from a reader. Returns the part if it is now full.
    pub fn take(&mut self, item: Item, from: Provenance) -> Option<PackedPart> {
        self.measure(&item);
        match item {
            Item::Record { line, mut record, warnings, .. } => {
                for warning in warnings {
                    let id = Some(record.id.clone());
                    self.rejects.push(Reject { id, warning: true, ..located(warning, from, line) });
                }
                record.arrival = Arrival { time: from.time, file: from.file, line };
                record.lead = self.lead;
                if record.head.set.as_ref() == Some(&record.id) {
                    self.position.edition = Some(record.head.edition(record.stamp()));
                }
                self.part.records.push(*record);
            }
            Item::Invalid { line, fault, text, is_in_set } => {
                self.position.set_is_incomplete |= is_in_set;
                // A component gets its id from its place in its finding aid, so it cannot be loaded by itself.
                self.reject(Reject { text, excerpt: is_in_set, ..located(fault, from, line) });
            }
            // A fault with no text is about the file and loses no record, so it is only a warning.
            Item::Bad { line, fault, text } => self.reject(Reject {
                warning: text.is_empty(),
                excerpt: !text.is_empty() && !text.trim_start().starts_with('{'),
                text,
                ..located(fault, from, line)
            }),
            Item::WholeSet(set) if std::mem::take(&mut self.position.set_is_incomplete) => {
                let cause = format!("{set} had rejects, so records missing from this edition have not been deleted");
                self.rejects.push(Reject { warning: true, ..Reject::of_file(from.name, cause) });
            }
            Item::WholeSet(set) => match self.position.edition.take() {
                Some(edition) => self.part.editions.push((set, edition)),
                // A release that wrote format 1 began to read this finding aid, and kept no edition.
                None => self.part.sets.push((RecordSet::FindingAid(set), from.time)),
            },
        }
        self.cut_if_full()
    }

    /// Counts an item towards the part, but leaves it out. Returns the part if it is now full.
    pub fn pass_over(&mut self, item: &Item) -> Option<PackedPart> {
        self.measure(item);
        self.position.set_is_incomplete &= !matches!(item, Item::WholeSet(_));
        self.cut_if_full()
    }

    /// Adds something to the part that the next item will go in.
    pub fn attach(&mut self, rejects: Vec<Reject>, add: impl FnOnce(&mut Part)) {
        self.rejects.extend(rejects);
        add(&mut self.part);
    }

    fn measure(&mut self, item: &Item) {
        self.count += match item {
            Item::Record { warnings, .. } => 1 + warnings.len(),
            Item::Invalid { .. } | Item::Bad { .. } => 1,
            Item::WholeSet(_) => usize::from(self.position.set_is_incomplete),
        };
        self.bytes += item.bytes();
        self.position.items += 1;
    }

    fn reject(&mut self, reject: Reject) {
        self.rejects.push(Reject { id: native::id_of(&reject.text), ..reject });
    }

    /// Notes the end of a file. If `error` stopped the reading early, it is kept as a reject.
    pub fn end_file(&mut self, name: &str, error: Option<anyhow::Error>) {
        self.position.set_is_incomplete = false;

        self.rejects.extend(error.map(|error| Reject::of_file(name, format!("{error:#}"))));
    }

    /// Adds content that is already stamped: from a backup, the journal or an operator. Returns the part if it is now
    /// full.
    pub fn add(&mut self, bytes: usize, add: impl FnOnce(&mut Part)) -> Option<PackedPart> {
        let size = |part: &Part| part.records.len() + part.decisions.len();
        let before = size(&self.part);
        add(&mut self.part);
        (self.count, self.bytes) = (self.count + size(&self.part) - before, self.bytes + bytes);
        self.cut_if_full()
    }

    fn cut_if_full(&mut self) -> Option<PackedPart> {
        (self.count >= self.part_records || self.bytes >= PART_BYTES).then(|| self.cut(false))
    }

    /// Returns the load's last part, which may be empty.
    pub fn finish(&mut self) -> PackedPart {
        self.cut(true)
    }

    fn cut(&mut self, last: bool) -> PackedPart {
        let number = self.position.parts;
        (self.position.parts, self.count, self.bytes) = (number + 1, 0, 0);
        let sequence = if self.numbered { Sequence::Numbered { number, last } } else { Sequence::Alone };
        let mut part =
            Part { load: self.load.clone(), sequence, from_loader: self.from_loader, ..std::mem::take(&mut self.part) };
        let is_on_its_own = !self.numbered || (number == 0 && last);
        let is_small = part.records.len() + part.decisions.len() <= MOST_URGENT;
        part.urgent = self.may_be_urgent && is_on_its_own && is_small && part.only_takes_down();
        let rejects = std::mem::take(&mut self.rejects);
        PackedPart { rejects, position: self.position, ..PackedPart::of(part, &format!("{number:06}")) }
    }
}

/// Makes a reject from a fault, with the file and line where it was found.
pub fn located(fault: Fault, from: Provenance, line: u64) -> Reject {
    let file = Some(from.name_of(fault.member.as_deref()));
    Reject { file, position: Some((from.file, fonds_model::line::within(line))), ..fault.into() }
}

impl PackedPart {
    /// Prepares a part from another pipeline's journal for that pipeline's shadow. Instructions about the other
    /// pipeline's index are dropped.
    pub fn forwarding(journalled: &[u8], name: &str) -> Result<Self> {
        let mut part: Part = wire::decode(journalled)?;
        part.instructions.retain(|instruction| matches!(instruction, Instruction::Finished(_)));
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
        Self { load: part.load, key, encoded, urgent: part.urgent, read, ..Self::default() }
    }

    /// Puts the part in the journal and tells the matcher. Safe to repeat.
    pub async fn submit(self, services: &Services, invocation: &Invocation) -> Result<()> {
        let time = services.clock.now();
        rejects::keep(&services.store, &self.load, &self.rejects).await?;
        if let Some(encoded) = self.encoded {
            // The part is compressed here, to keep that work off the thread that reads the file.
            store::write(&services.store, &self.key, wire::pack(&encoded)?).await?;
            let request = Request::Part(self.key.clone());
            let prioritise =
                async { if self.urgent { services.messenger.prioritise(&self.key).await } else { Ok(()) } };
            let (prioritised, sent) = futures::join!(prioritise, services.messenger.send(Stage::Matcher, &request));
            sent?;
            if let Err(error) = prioritised {
                tracing::warn!(
                    error = format!("{error:#}"),
                    "cannot prioritise a takedown; it will be applied in queue order"
                );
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
