//! Reads a finding aid from the state, as the edition that a new one is matched against.

use anyhow::Result;
use fonds_model::edition::{COLLECTION, Component, Description, StoredIds};
use fonds_model::{Entry, Map, Membership, RecordSet, Set, SetWatermark, Stamp, Status, time};
use fonds_state::Rows;

/// What the state holds of one finding aid. Ids are without the finding aid's own.
#[derive(Default)]
pub(crate) struct StoredEdition {
    /// The stamp of the newest edition that arrived whole.
    pub stamp: Option<Stamp>,
    /// Its collection's title and time of loading, in words, unless the collection is deleted.
    pub name: Option<String>,
    /// It is empty if the state has no edition.
    pub components: Vec<Component>,
    pub ids: StoredIds,
    /// The components that are not deleted.
    pub live: Set<String>,
}

pub(crate) async fn read(rows: &Rows, finding_aid: &str) -> Result<StoredEdition> {
    let watermark: SetWatermark = rows.row(&RecordSet::FindingAid(finding_aid.to_owned()).key()).await?;
    let mut edition = StoredEdition { stamp: watermark.edition, ..StoredEdition::default() };
    let mut collection = Component::default();
    let entry: Entry = rows.row(finding_aid).await?;
    if let Some(record) = entry.record.as_ref().filter(|record| record.head.status != Status::Deleted) {
        let (title, data) = (record.head.title.as_deref(), rows.bodies(vec![finding_aid]).await?);
        collection.description = Description::new(title, std::str::from_utf8(&data[0])?);
        edition.name = (!record.is_deleted || entry.own_block().is_some()).then(|| {
            format!("the stored {:.80?}, loaded at {}", title.unwrap_or_default(), time::format(record.stamp.clock()))
        });
    }

    let prefix = format!("{finding_aid}/");
    let mut entries = rows.starting_with::<Entry>(&prefix, "").await?;
    let mut bodies = rows.bodies_starting_with(&prefix).await?;
    let (mut found, mut merged) = (Vec::new(), Vec::new());
    while let Some((name, entry)) = entries.next().await? {
        let id = name[prefix.len()..].to_owned();
        if entry.own_block().is_some() {
            edition.ids.blocked.insert(id.clone());
        }
        let Some(record) = &entry.record else { continue };
        let data = if record.data_bytes > 0 { bodies.next(&name).await? } else { String::new() };
        // A component that was changed or deleted by a record in another format has lost its set, and kept its place.
        let (head, set) = (record.live_head(), record.head.set.as_deref());
        let parent = head.parent.as_deref().and_then(|parent| parent.strip_prefix(finding_aid));
        if set.map_or(parent.is_none(), |set| set != finding_aid) {
            continue;
        }
        match &entry.membership {
            _ if head.status == Status::Suppressed => {}
            Membership::MemberOf(target) => merged.push((id.clone(), target.clone())),
            _ => edition.ids.blocked.extend(entry.work.as_ref().filter(|work| work.suppressed).map(|_| id.clone())),
        }
        edition.ids.known.insert(id.clone());
        edition.live.extend((set.is_some() && !record.is_deleted).then(|| id.clone()));
        let order: u64 = head.order.as_deref().and_then(|order| order.parse().ok()).unwrap_or(u64::MAX);
        let description = Description::new(record.head.title.as_deref(), &data);
        let (exporter_key, is_dropped) = (record.exporter_key, record.is_dropped_by(&watermark));
        let component = Component { id, exporter_key, parent: COLLECTION, description, is_dropped };
        found.push((order, parent.and_then(|parent| parent.strip_prefix('/')).map(str::to_owned), component));
    }
    // A component that is hidden through a record merged with it would be public under a new id, like a blocked one.
    let targets = rows.many::<Entry>(merged.iter().map(|(_, target)| target.as_str()).collect()).await?;
    let hidden = merged.iter().filter(|(_, target)| targets[target].unsuppressed_work().is_none());
    edition.ids.blocked.extend(hidden.map(|(id, _)| id.clone()));

    if entry.record.is_some() || !found.is_empty() {
        found.sort_by_key(|(order, ..)| *order);
        let positions: Map<String, usize> = found.iter().map(|(.., of)| of.id.clone()).zip(1..).collect();
        let placed = found.into_iter().map(|(_, parent, component)| {
            let parent = parent.and_then(|parent| positions.get(&parent).copied());
            Component { parent: parent.unwrap_or(COLLECTION), ..component }
        });
        edition.components = [collection].into_iter().chain(placed).collect();
    }
    Ok(edition)
}
