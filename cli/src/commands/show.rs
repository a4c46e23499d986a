//! `fonds show`: prints one work, following redirects and successors.

use anyhow::Result;
use fonds_catalogue::search;
use fonds_catalogue::words::counted;
use fonds_model::{DocumentStatus, Relative};

use super::Common;
use crate::description::{self, Line, Target};
use crate::local::Access;
use crate::say;
use crate::terminal::{label, print_json_text};
use crate::wording::{breadcrumb, forwarding_in_words};

/// The arguments of `fonds show`.
#[derive(clap::Args)]
pub struct Show {
    id: String,
}

pub fn label_of(relative: &Relative) -> String {
    label(&relative.id, relative.title.as_deref(), relative.kind.as_deref())
}

impl Show {
    pub async fn run(self, common: &Common) -> Result<()> {
        let search::Found { document: work, json: text, forwarding } =
            search::get(&common.open(Access::Read).await?, &self.id).await?;
        if common.json {
            return print_json_text(&text);
        }
        if let Some(forwarding) = forwarding {
            say!("{} {} {}.", self.id, forwarding_in_words(forwarding), work.id);
        }
        if work.status != DocumentStatus::Visible {
            say!("{} is not shown: its status is {}.", work.id, work.status);
            return Ok(());
        }
        say!("{}", label(&work.id, work.title.as_deref(), work.kind.as_deref()));
        let mut fields: Vec<(String, Vec<String>)> = Vec::new();
        let described = description::fields(&work)?;
        let mut add = |name: &str, lines: Vec<String>| fields.push((name.to_owned(), lines));
        add("source", work.source.into_iter().collect());
        add("other titles", work.other_titles);
        add("path", work.path.into_iter().collect());
        add("merged with", work.merged);
        for (key, lines) in described {
            let in_words = |Line { text, leads_to }| match leads_to {
                Some(Target::Address(address)) => format!("{text}: {address}"),
                _ => text,
            };
            add(&key, lines.into_iter().map(in_words).collect());
        }
        if let Some(relations) = &work.relations {
            add("in", (!relations.ancestors.is_empty()).then(|| breadcrumb(relations)).into_iter().collect());
            add("previous", relations.previous.iter().map(label_of).collect());
            add("next", relations.next.iter().map(label_of).collect());
            let contents =
                format!("{}, {} of them directly", counted(relations.descendant_count, "work"), relations.child_count);
            add("holds", (relations.child_count > 0).then_some(contents).into_iter().collect());
        }
        fields.retain(|(_, lines)| !lines.is_empty());
        let width = fields.iter().map(|(name, _)| name.chars().count().min(24)).max().unwrap_or(0);
        for (name, lines) in &fields {
            for (number, line) in lines.iter().enumerate() {
                say!("  {:width$}  {line}", if number == 0 { name } else { "" });
            }
        }
        Ok(())
    }
}
