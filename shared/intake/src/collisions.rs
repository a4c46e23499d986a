//! Refuses a record whose id belongs to something else, in the same load or in the state.

use std::collections::VecDeque;

use anyhow::Result;
use fonds_common::rejects::Reject;
use fonds_model::collision::{FirstSight, IdKind, MANY_UNRELATED, Profile};
use fonds_model::{Entry, Map, Status, hash, line, native, time};
use fonds_state::{GET_COST, Rows};
use xxhash_rust::xxh3::xxh3_64;

use crate::held::Settled;

/// Ends the cause of each refusal.
pub(crate) const TO_REPLACE: &str = "to replace it, load with --force, or set the loader's `force_ids`";

/// Makes the reject for something that is refused because its id is taken.
pub(crate) fn id_is_taken(cause: String, text: String) -> Reject {
    Reject { field: Some("id".to_owned()), cause, text, id_is_taken: true, ..Reject::default() }
}

/// What one load has seen of its records with local ids.
#[derive(Default)]
pub(crate) struct Collisions {
    /// By a hash of the id.
    seen: Map<u64, FirstSight>,
    /// By the file's number, and the member's if it is an archive.
    names: Map<(u64, u64), String>,
    /// How many records have been compared with the state, and how many were unrelated to the stored ones.
    compared: usize,
    unrelated: usize,
    /// Hashes of every stored record's id and title, once the load is so large that reading them all is the cheaper.
    stored_titles: Option<Map<u64, [u8; 8]>>,
}

impl Collisions {
    /// Refuses a record if this load has had another thing under its id. A takedown is only warned of.
    pub fn check_against_load(&mut self, item: &mut Settled, kind: IdKind) {
        let file = item.file.clone();
        let Some((record, line)) = item.record() else { return };
        let key = xxh3_64(record.id.as_bytes());
        if record.head.status == Status::Deleted {
            self.seen.swap_remove(&key);
            return;
        }
        if kind == IdKind::Unique {
            return;
        }
        let sight = FirstSight::new(record, file.number, line);
        self.names.entry((file.number, line::member(line))).or_insert_with(|| item.file_name());
        if let Some(first) = self.seen.get(&key).filter(|first| first.collides_with(&sight, kind)) {
            let name = &self.names[&(first.file, line::member(first.line))];
            let taken = format!("{name}, line {}, has something else under this id", line::within(first.line));
            let (record, _) = item.record().expect("it is a record");
            if !record.head.status.is_takedown() {
                let way_out = match kind {
                    _ if !first.is_in_file_of(&sight) => "give each system's files a --source of their own",
                    IdKind::Row => "give each row an id of its own",
                    _ => "name a field that is unique with `id` under [marc]",
                };
                let reject = id_is_taken(format!("{taken}; {way_out}; {TO_REPLACE}"), native::write(record));
                return item.report(reject);
            }
            item.report(Reject::warning(format!("{taken}, which this suppressed record replaces")));
        }
        self.seen.insert(key, sight);
    }

    /// Notes that the load began with no state, so that its records can replace none.
    pub fn note_empty_state(&mut self) {
        self.stored_titles = Some(Map::default());
    }

    /// Whether so few records could replace stored ones that the state need not be read.
    pub fn can_skip_state(&self, candidates: usize) -> bool {
        candidates == 0 || self.compared + candidates < MANY_UNRELATED
    }

    /// Refuses the records that would replace unrelated stored ones, once the load has had many such.
    /// `candidates` are positions among `items`.
    pub async fn check_against_state(
        &mut self,
        rows: &Rows,
        items: &mut VecDeque<Settled>,
        candidates: &[usize],
    ) -> Result<()> {
        self.compared += candidates.len();
        if self.stored_titles.is_none() && (self.compared * GET_COST) as u64 > rows.record_count().await? {
            self.stored_titles = Some(stored_titles(rows).await?);
        }
        let may_differ = |&at: &usize| {
            let (record, _) = items[at].record().expect("candidates are records");
            let stored = self.stored_titles.as_ref().map(|titles| titles.get(&xxh3_64(record.id.as_bytes())));
            stored.is_none_or(|title| title.is_some_and(|title| *title != hash(&record.head.title)))
        };
        let candidates: Vec<usize> = candidates.iter().copied().filter(may_differ).collect();
        let ids: Vec<String> = candidates.iter().filter_map(|&at| Some(items[at].record()?.0.id.clone())).collect();
        let entries = rows.many::<Entry>(ids.iter().map(String::as_str).collect()).await?;
        let mut suspects = Vec::new();
        for (&at, id) in candidates.iter().zip(&ids) {
            let Some(stored) = entries[id].record.as_ref().filter(|stored| !stored.is_deleted) else { continue };

            let (record, _) = items[at].record().expect("candidates are records");
            if record.head.title != stored.head.title {
                suspects.push((at, id, stored, Profile::new(&record.head, &record.data)));
            }
        }
        // A stored record's `data` is read only if its title and keys leave a doubt.
        suspects.retain(|(_, _, stored, profile)| profile.is_unrelated_to(&Profile::new(&stored.head, "")));
        let bodies = rows.bodies(suspects.iter().map(|(_, id, ..)| id.as_str()).collect()).await?;
        suspects.retain(|(_, id, stored, profile)| {
            profile.is_unrelated_to(&Profile::new(&stored.head, &String::from_utf8_lossy(&bodies[*id])))
        });
        self.unrelated += suspects.len();
        let unrelated = self.unrelated;
        for (at, id, stored, _) in suspects.into_iter().filter(|_| unrelated >= MANY_UNRELATED) {
            let item = &mut items[at];
            let cause = format!(
                "the stored record with this id is {:.80?}, loaded at {}, and {unrelated} records of this load are as \
                     unlike theirs; give each system's files a --source of their own; {TO_REPLACE}",
                stored.head.title.as_deref().unwrap_or_default(),
                time::format(stored.stamp.clock()),
            );
            let text = item.record().map(|(record, _)| native::write(record)).unwrap_or_default();
            item.report(id_is_taken(cause, text));
            item.kept.push(id.clone());
        }
        Ok(())
    }
}

async fn stored_titles(rows: &Rows) -> Result<Map<u64, [u8; 8]>> {
    let (mut scan, mut titles) = (rows.all::<Entry>().await?, Map::default());
    while let Some((id, entry)) = scan.next().await? {
        let record = entry.record.filter(|record| !record.is_deleted);
        titles.extend(record.map(|record| (xxh3_64(id.as_bytes()), hash(&record.head.title))));
    }
    Ok(titles)
}
