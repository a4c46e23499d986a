//! `fonds explain`: prints why a record is merged, placed and hidden as it is.

use anyhow::{Context, Result};
use fonds_catalogue::explain::{Member, explain};

use super::Common;
use crate::local::Access;
use crate::say;
use crate::terminal::print_json;
use crate::wording::link_in_words;

/// The arguments of `fonds explain`.
#[derive(clap::Args)]
pub struct Explain {
    /// A record's id, or a shared key
    id: String,
}

impl Explain {
    pub async fn run(self, common: &Common) -> Result<()> {
        let snapshot = common.open(Access::Read).await?.snapshot().await?;
        let found = explain(&snapshot, &self.id)
            .await?
            .with_context(|| format!("no record has or mentions the name {:?}", self.id))?;
        if common.json {
            return print_json(&found);
        }
        let members = found.members.iter().map(|Member { id, source, status, title }| {
            let (source, title) = (source.as_deref().unwrap_or("no source"), title.as_deref().unwrap_or_default());
            format!("{id} ({source}, {}) {title}", status.name())
        });
        let chain = (found.chain.len() > 1).then(|| found.chain.join(" - "));
        let work = found.work.as_ref().map(|work| {
            format!("It is part of the work {work}, which is {}.", if found.public { "public" } else { "suppressed" })
        });
        let sections: [(&str, Vec<String>); 8] = [
            ("Summary", found.summary.iter().cloned().chain(work).collect()),
            ("Members, in rank order", members.chain(found.why_target.clone()).collect()),
            ("What matched", found.matches.clone()),
            ("Links", found.links.iter().map(link_in_words).collect()),
            ("Chain to the target", chain.into_iter().collect()),
            (
                "Fields",
                found.fields.iter().map(|(field, givers)| format!("{field} from {}", givers.join(", "))).collect(),
            ),
            ("Place", found.place.clone()),
            ("Blocks", found.blocks.clone()),
        ];
        for (heading, lines) in sections.iter().filter(|(_, lines)| !lines.is_empty()) {
            say!("{heading}");
            for line in lines {
                say!("  {line}");
            }
        }
        Ok(())
    }
}
