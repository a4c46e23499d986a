//! Builds documents from a snapshot.

use anyhow::{Context, Result};
use bytes::Bytes;
use fonds_rules::document::{Document, DocumentStatus};
use fonds_rules::merge;
use fonds_rules::record::Status;
use fonds_shared::Map;
use fonds_shared::messaging::Built;
use fonds_shared::state::{BODIES, Belongs, Entry, GET_COST, Meta, Row, Snapshot, Work, key_of};

use crate::relations::{Hierarchy, Place};

/// Bounds on what is held at once.
const MOST_IDS: usize = 20_000;
const MOST_BYTES: u64 = 32 << 20;

pub struct Builder {
    snapshot: Snapshot,
    hierarchy: Hierarchy,
}

fn public_work(entry: &Entry) -> Option<&Work> {
    entry.work.as_ref().filter(|work| !work.suppressed)
}

fn data_bytes(entry: &Entry) -> (u64, u64) {
    let Some((work, record)) = public_work(entry).zip(entry.record.as_ref()) else { return (0, 0) };
    (record.data_bytes.into(), work.merged.as_ref().map_or(0, |merged| merged.others_data_bytes))
}

impl Builder {
    pub fn new(snapshot: Snapshot, cache_bytes: usize) -> Self {
        Self { hierarchy: Hierarchy::new(&snapshot.meta, cache_bytes), snapshot }
    }

    pub fn meta(&self) -> &Meta {
        &self.snapshot.meta
    }

    /// The documents of the first of these sorted, distinct ids: at least one, and as many as fit.
    pub async fn build_some(&mut self, ids: &[String]) -> Result<Vec<Built>> {
        let rows = &self.snapshot.rows;
        let keys: Vec<Vec<u8>> = ids.iter().take(MOST_IDS).map(|id| key_of(Entry::TABLE, id)).collect();
        let (mut entries, mut bytes) = (Vec::with_capacity(keys.len()), 0);
        for (id, row) in ids.iter().zip(rows.get_sorted(&keys).await?) {
            let entry = Entry::decode(&row)?;
            let (own, others) = data_bytes(&entry);
            entries.push((id.as_str(), entry));
            bytes += own + others;
            if bytes > MOST_BYTES {
                break;
            }
        }

        // The targets lie close together in the state; their other members may be anywhere.
        let (mut targets, mut others, mut placed) = (Vec::new(), Vec::new(), Vec::new());
        for (id, entry) in &entries {
            let Some(work) = public_work(entry) else { continue };
            let (own, merged) = data_bytes(entry);
            targets.extend((own > 0).then_some(*id));
            others.extend(work.others().iter().filter(|_| merged > 0).map(String::as_str));
            placed.extend(work.has_node.then_some(*id));
        }
        let catalogue = self.snapshot.meta.sizes.get(&char::from(Entry::TABLE)).map_or(0, |size| size.rows);
        let other_bodies = async {
            if others.len() * GET_COST > catalogue {
                return rows.get_named(BODIES, others).await;
            }
            others.sort_unstable();
            let keys: Vec<Vec<u8>> = others.iter().map(|id| key_of(BODIES, id)).collect();
            Ok(others.into_iter().map(str::to_owned).zip(rows.get_scattered(&keys).await?).collect())
        };
        let (mut bodies, other_bodies, ()) =
            futures::try_join!(rows.get_named(BODIES, targets), other_bodies, self.hierarchy.load(rows, placed))?;
        bodies.extend(other_bodies);

        let (mut built, mut bytes) = (Vec::with_capacity(entries.len()), 0);
        for (id, entry) in &entries {
            let document =
                self.document(id, entry, &bodies).with_context(|| format!("cannot build the document of {id:?}"))?;
            bytes += document.json.len() as u64;
            built.push(document);
            if bytes > 2 * MOST_BYTES {
                break;
            }
        }
        self.hierarchy.close();
        Ok(built)
    }

    fn document(&self, id: &str, entry: &Entry, bodies: &Map<String, Bytes>) -> Result<Built> {
        let Some(record) = &entry.record else { return Ok(Built::removal(id)) };
        let Some((work, face)) = entry.work.as_ref().zip(entry.face()) else {
            return Ok(match (&entry.belongs, record.counts_as) {
                (Belongs::To(target), _) => Built::redirecting(id, DocumentStatus::Redirected, Some(target)),
                (_, Status::Supplement) => Built::bare(id, DocumentStatus::Supplement),
                _ => Built::bare(id, DocumentStatus::Deleted),
            });
        };
        let place = match work {
            Work { suppressed: true, .. } => None,
            Work { has_node: true, .. } => self.hierarchy.place(id)?,
            _ => Some(Place::default()),
        };
        let Some(Place { relations, among_siblings: place }) = place else {
            return Ok(Built::bare(id, DocumentStatus::Suppressed));
        };
        let mut merged = work.others().to_vec();
        merged.sort_unstable();
        let document = Document {
            id: id.to_owned(),
            status: DocumentStatus::Visible,
            source: record.head.source.clone(),
            title: face.titles.first().cloned(),
            other_titles: face.titles.iter().skip(1).cloned().collect(),
            kind: face.kind.map(str::to_owned),
            path: face.path.map(str::to_owned),
            merged,
            relations,
            redirect: None,
            data: None,
        };

        let body = |id: &str| std::str::from_utf8(bodies.get(id).map_or(&[][..], |body| body));
        let merged_data;
        let data = if data_bytes(entry).1 == 0 {
            body(id)?
        } else {
            let members = [id].into_iter().chain(work.others().iter().map(String::as_str));
            merged_data = merge::data(&members.map(body).collect::<Result<Vec<_>, _>>()?, &self.meta().config)?;
            &merged_data
        };
        // `data` is spliced in as the text that it is, without being parsed.
        let mut json = Vec::with_capacity(data.len() + if work.has_node { 2048 } else { 256 });
        serde_json::to_writer(&mut json, &document)?;
        if !data.is_empty() {
            json.pop();
            json.extend_from_slice(b",\"data\":");
            json.extend_from_slice(data.as_bytes());
            json.push(b'}');
        }
        let data = json.len() - 1 - data.len()..json.len() - 1;
        Ok(Built { id: id.to_owned(), status: Some(DocumentStatus::Visible), json: json.into(), data, place })
    }
}
