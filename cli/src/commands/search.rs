//! `fonds search`: prints the visible works that match, best first.

use anyhow::Result;
use fonds_catalogue::search::search;
use fonds_catalogue::words::counted;
use fonds_index::Query;

use super::Common;
use crate::local::Access;
use crate::say;
use crate::terminal::{label, print_json_text, remark};
use crate::wording::breadcrumb;

/// The arguments of `fonds search`.
#[derive(clap::Args)]
pub struct Search {
    /// Every word must be in the work's titles or data; case and accents are ignored. An id or a path also finds it
    #[arg(required_unless_present_any = ["source", "kind", "ancestor", "parent"])]
    words: Vec<String>,
    /// Only works of this source
    #[arg(long)]
    source: Option<String>,
    /// Only works of this type
    #[arg(long = "type", value_name = "TYPE")]
    kind: Option<String>,
    /// Only works beneath this one
    #[arg(long, value_name = "ID")]
    ancestor: Option<String>,
    /// Only this work's children; without words, in order
    #[arg(long, value_name = "ID")]
    parent: Option<String>,
    /// How many to print
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u16).range(1..=10_000))]
    limit: u16,
}

impl Search {
    pub async fn run(self, common: &Common) -> Result<()> {
        let Self { words, source, kind, ancestor, parent, limit } = self;
        let query = Query { words: words.join(" "), source, kind, ancestor, parent, offset: 0, limit: limit.into() };
        let found = search(&common.open(Access::Read).await?, &query).await?;
        for hit in &found.hits {
            if common.json {
                print_json_text(&hit.json)?;
                continue;
            }
            let work = hit.document()?;
            say!("{}", label(&work.id, work.title.as_deref(), work.kind.as_deref()));
            if let Some(relations) = work.relations.filter(|relations| !relations.ancestors.is_empty()) {
                say!("    in {}", breadcrumb(&relations));
            }
        }
        if found.total > found.hits.len() as u64 {
            let (shown, total) = (found.hits.len(), counted(found.total, "work"));
            remark(&format!("These are the first {shown} of {total}; --limit shows more."));
        } else if !common.json {
            say!("{} found.", counted(found.total, "work"));
        }
        Ok(())
    }
}
