//! What a rehearsed change did to the documents.

use anyhow::Result;
use fonds_rules::document::{Document, DocumentStatus};
use fonds_shared::index::Hit;
use futures::TryStreamExt;
use serde::Serialize;

use super::verify;
use crate::catalogue::Catalogue;
use crate::say;
use crate::terminal::counted;

const MOST_SHOWN: usize = 50;

#[derive(Default, Serialize)]
pub struct Effects {
    /// Each record, and the work that it would join.
    merged: Vec<(String, String)>,
    deleted: Vec<String>,
    newly_public: Vec<String>,
    suppressed: Vec<String>,
    documents_changed: u64,
}

/// Compares the documents that a rehearsal wrote with those of the catalogue beneath it.
pub async fn effects(rehearsal: &Catalogue) -> Result<Effects> {
    let mut effects = Effects::default();
    let mut builder = rehearsal.state.base().cloned().map(verify::builder);
    let mut pages = rehearsal.index.scan(None);
    while let Some(mut page) = pages.try_next().await? {
        page.sort_by(|a, b| a.id.cmp(&b.id));
        let ids: Vec<String> = page.iter().map(|hit| hit.id.clone()).collect();
        let mut built = Vec::new().into_iter();
        for (position, Hit { id, json }) in page.into_iter().enumerate() {
            if let Some(builder) = builder.as_mut().filter(|_| built.len() == 0) {
                built = builder.build_some(&ids[position..]).await?.into_iter();
            }
            let before = built.next();
            if before.as_ref().is_some_and(|before| verify::is_same(before, &json)) {
                continue;
            }
            effects.documents_changed += 1;
            let (was, now) = (before.and_then(|before| before.status), serde_json::from_str::<Document>(&json)?);
            match (now.status, now.redirect) {
                (_, Some(target)) => effects.merged.push((id, target)),
                (status, _) if was == Some(status) => {}
                (DocumentStatus::Visible, _) => effects.newly_public.push(id),
                (DocumentStatus::Deleted, _) if was.is_some() => effects.deleted.push(id),
                (DocumentStatus::Suppressed, _) if was.is_some() => effects.suppressed.push(id),
                _ => {}
            }
        }
    }
    effects.merged.sort();
    [&mut effects.deleted, &mut effects.newly_public, &mut effects.suppressed].into_iter().for_each(|ids| ids.sort());
    Ok(effects)
}

impl Effects {
    pub fn print(&self) -> Result<()> {
        let merged: Vec<String> =
            self.merged.iter().take(MOST_SHOWN).map(|(id, target)| format!("{id} into {target}")).collect();
        let sections = [
            ("Would be merged", self.merged.len(), &merged),
            ("Would be deleted", self.deleted.len(), &self.deleted),
            ("Would become public", self.newly_public.len(), &self.newly_public),
            ("Would be suppressed", self.suppressed.len(), &self.suppressed),
        ];
        for (heading, count, lines) in sections.into_iter().filter(|(_, count, _)| *count > 0) {
            say!("{heading}: {count}");
            for line in lines.iter().take(MOST_SHOWN) {
                say!("  {line}");
            }
            if count > MOST_SHOWN {
                say!("  and {} more; --json lists all", count - MOST_SHOWN);
            }
        }
        say!("{} would change. This was a dry run, so nothing has.", counted(self.documents_changed, "document"));
        Ok(())
    }
}
