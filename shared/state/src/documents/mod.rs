//! Builds documents from a snapshot.

mod relations;

use anyhow::{Context, Result};
use bytes::Bytes;
use fonds_model::limits::{DOCUMENT_BYTES, MEMBERS_DATA_BYTES};
use fonds_model::{BuiltDocument, Document, DocumentStatus, Entry, Map, Membership, Set, Work, merge};

use crate::database::Snapshot;
use crate::meta::Meta;
use crate::rows::GET_COST;
use crate::schema::{BODIES, Row, key_of};
use relations::{Hierarchy, Place};

/// This and `MOST_BYTES` bound what one call of `DocumentBuilder::build_some` holds in memory.
const MOST_IDS: usize = 20_000;
const MOST_BYTES: usize = 32 << 20;

/// Builds the documents of given ids from one snapshot, and caches the hierarchy between calls.
pub struct DocumentBuilder {
    snapshot: Snapshot,
    hierarchy: Hierarchy,
}

/// The bytes of `data` to fetch for an entry's document: its own, and its other members'.
fn data_bytes(entry: &Entry) -> (u64, u64) {
    let work = entry.unsuppressed_work().filter(|_| entry.members_data_bytes() <= MEMBERS_DATA_BYTES);
    work.zip(entry.record.as_ref())
        .map_or((0, 0), |(work, record)| (record.data_bytes.into(), work.others_data_bytes()))
}

/// A document, or what must be fetched before it can be built.
enum Attempt<'a> {
    Done(BuiltDocument),
    /// The relatives whose labels are long, and about how large the document will be with them.
    Needs(Vec<&'a str>, usize),
}

impl DocumentBuilder {
    pub fn new(snapshot: Snapshot, cache_bytes: usize) -> Self {
        Self { hierarchy: Hierarchy::new(&snapshot.meta, cache_bytes), snapshot }
    }

    pub fn meta(&self) -> &Meta {
        &self.snapshot.meta
    }

    /// Builds the documents of a leading run of these sorted, distinct ids: at least one, and as many as fit in memory.
    pub async fn build_some(&mut self, ids: &[String]) -> Result<Vec<BuiltDocument>> {
        let rows = &self.snapshot.rows;
        let stored = rows.first_entries(&ids[..ids.len().min(MOST_IDS)], MOST_BYTES).await?;
        let (mut entries, mut bytes) = (Vec::with_capacity(stored.len()), 0);
        for (id, entry) in ids.iter().zip(stored) {
            let (own, others) = data_bytes(&entry);
            entries.push((id.as_str(), entry));
            bytes += (own + others) as usize;
            if bytes > MOST_BYTES {
                break;
            }
        }

        // The targets lie close together in the state; their other members may be anywhere.
        let (mut targets, mut others, mut placed) = (Vec::new(), Vec::new(), Vec::new());
        for (id, entry) in &entries {
            let Some(work) = entry.unsuppressed_work() else { continue };
            let (own, merged) = data_bytes(entry);
            targets.extend((own > 0).then_some(*id));
            others.extend(work.others().iter().filter(|_| merged > 0).map(String::as_str));
            placed.extend(work.has_node.then_some(*id));
        }
        let catalogue = self.snapshot.meta.sizes.get(&char::from(Entry::TABLE)).map_or(0, |size| size.rows);
        let other_bodies = async {
            if others.len() * GET_COST > catalogue {
                return rows.bodies(others).await;
            }
            others.sort_unstable();
            let keys: Vec<Vec<u8>> = others.iter().map(|id| key_of(BODIES, id)).collect();
            Ok(others.into_iter().map(str::to_owned).zip(rows.get_scattered(&keys, usize::MAX).await?).collect())
        };
        let (mut bodies, other_bodies, ()) =
            futures::try_join!(rows.bodies(targets), other_bodies, self.hierarchy.load(rows, placed))?;
        bodies.extend(other_bodies);

        let built = self.documents(&entries, &bodies).await;
        self.hierarchy.close();
        built
    }

    /// Builds the documents of these entries, until they grow too large to hold. The few that need long labels are
    /// built last, once all those labels have been fetched.
    async fn documents(
        &mut self,
        entries: &[(&str, Entry)],
        bodies: &Map<String, Bytes>,
    ) -> Result<Vec<BuiltDocument>> {
        let (mut built, mut bytes) = (Vec::with_capacity(entries.len()), 0);
        let (mut deferred, mut labelled) = (Vec::new(), Set::default());
        for (id, entry) in entries {
            match self.attempt(id, entry, bodies)? {
                Attempt::Done(document) => {
                    bytes += document.json.len();
                    built.push(document);
                }
                Attempt::Needs(relatives, size) => {
                    bytes += size;
                    labelled.extend(relatives.into_iter().map(str::to_owned));
                    deferred.push(built.len());
                    built.push(BuiltDocument::removal(id));
                }
            }
            if bytes > 2 * MOST_BYTES {
                break;
            }
        }
        self.hierarchy.load_long_labels(&self.snapshot.rows, labelled.iter().map(String::as_str).collect()).await?;
        for position in deferred {
            let (id, entry) = &entries[position];
            let Attempt::Done(document) = self.attempt(id, entry, bodies)? else {
                anyhow::bail!("the state lacks the title of a relative of {id:?}")
            };
            built[position] = document;
        }
        Ok(built)
    }

    fn attempt(&self, id: &str, entry: &Entry, bodies: &Map<String, Bytes>) -> Result<Attempt<'_>> {
        let done = |built| Ok(Attempt::Done(built));
        let Some(record) = &entry.record else { return done(BuiltDocument::removal(id)) };
        let Some(work) = entry.work.as_ref().filter(|_| !record.is_deleted) else {
            let bare = |status| Document::bare(id, status);
            return done(BuiltDocument::without_content(match &entry.membership {
                _ if record.is_deleted => {
                    Document { successor: record.successor.clone(), ..bare(DocumentStatus::Deleted) }
                }
                Membership::MemberOf(target) => {
                    Document { redirect: Some(target.clone()), ..bare(DocumentStatus::Redirected) }
                }
                _ => bare(DocumentStatus::Supplement),
            }));
        };
        let place = match work {
            Work { suppressed: true, .. } => None,
            Work { has_node: true, .. } => self.hierarchy.place(id)?,
            _ => Some(Place::default()),
        };
        let Some(place) = place else { return done(BuiltDocument::bare(id, DocumentStatus::Suppressed)) };
        let left_out: usize = place.left_out.iter().map(|(_, bytes)| bytes).sum();
        if left_out > DOCUMENT_BYTES || entry.members_data_bytes() > MEMBERS_DATA_BYTES {
            return done(BuiltDocument::bare(id, DocumentStatus::Failed));
        }
        let relatives: Vec<&str> = place.left_out.iter().map(|(id, _)| *id).collect();
        let built =
            self.visible(id, entry, place, bodies).with_context(|| format!("cannot build the document of {id:?}"))?;
        Ok(match built.json.len() {
            bytes if !relatives.is_empty() => Attempt::Needs(relatives, bytes + left_out),
            bytes if bytes > DOCUMENT_BYTES => Attempt::Done(BuiltDocument::bare(id, DocumentStatus::Failed)),
            _ => Attempt::Done(built),
        })
    }

    fn visible(&self, id: &str, entry: &Entry, place: Place, bodies: &Map<String, Bytes>) -> Result<BuiltDocument> {
        let (Some(work), Some(record), Some(labels)) = (&entry.work, &entry.record, entry.labels()) else {
            anyhow::bail!("it is not the target of a work")
        };
        let Place { relations, among_siblings: place, .. } = place;
        let mut merged = work.others().to_vec();
        merged.sort_unstable();
        let document = Document {
            id: id.to_owned(),
            status: DocumentStatus::Visible,
            source: record.head.source.clone(),
            title: labels.titles.first().cloned(),
            other_titles: labels.titles.iter().skip(1).cloned().collect(),
            kind: labels.kind.map(str::to_owned),
            path: labels.path.map(str::to_owned),
            merged,
            relations,
            redirect: None,
            successor: None,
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
        let data = (!data.is_empty()).then(|| serde_json::from_str(data)).transpose()?;
        Ok(BuiltDocument::visible(
            Document { data, ..document },
            place,
            entry.member_labels.as_deref().cloned().unwrap_or_default(),
        ))
    }
}
