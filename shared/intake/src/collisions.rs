//! Refuses a record whose id belongs to something else, in the same load or in the state.

use std::collections::VecDeque;

use anyhow::Result;
use fonds_common::rejects::Reject;
use fonds_model::collision::{FirstSight, IdKind, MANY_UNRELATED, Profile};
use fonds_model::{Entry, Map, Status, native, time};
use fonds_state::Rows;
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
    /// By the file's number.
    names: Map<u64, String>,
    /// How many records have been compared with the state, and how many were unrelated to the stored ones.
    compared: usize,
    unrelated: usize,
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
        self.names.entry(file.number).or_insert_with(|| file.name.clone());
        if let Some(first) = self.seen.get(&key).filter(|first| first.collides_with(&sight, kind)) {
            let taken = format!("{}, line {}, has something else under this id", self.names[&first.file], first.line);
            if !record.head.status.is_takedown() {
                let way_out = match kind {
                    _ if first.file != file.number => "give each system's files a --source of their own",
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
        (self.compared, self.unrelated) = (self.compared + candidates.len(), self.unrelated + suspects.len());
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
