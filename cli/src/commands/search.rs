//! `fonds search`: prints the visible works that match, and the counts of their facets.

use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::Result;
use fonds_catalogue::ErrorKind;
use fonds_catalogue::search::search;
use fonds_catalogue::words::counted;
use fonds_index::{FacetValue, Hits, Query, Sort};
use fonds_model::Map;
use serde::Serialize;
use serde_json::value::RawValue;

use super::Common;
use crate::description::distinguishing_details;
use crate::local::Access;
use crate::say;
use crate::terminal::{label, print_json, print_json_text, remark};
use crate::wording::breadcrumb;

const WRONG_USAGE: u8 = 2;

/// The arguments of `fonds search`. A filter that is given several times takes any of its values.
#[derive(clap::Args)]
pub struct Search {
    /// Every word must be in the work or its ancestors' titles. Put a phrase in quotation marks; title:, author: and
    /// subject: narrow a word. An id, path, ISBN or other identifier also finds its work
    words: Vec<String>,
    /// Only works with a record from this source
    #[arg(long)]
    source: Vec<String>,
    /// Only works with a record of this type
    #[arg(long = "type", value_name = "TYPE")]
    kind: Vec<String>,
    /// Only works on this subject
    #[arg(long)]
    subject: Vec<String>,
    /// Only works by this person or body
    #[arg(long, value_name = "NAME")]
    contributor: Vec<String>,
    /// Only works of this genre
    #[arg(long)]
    genre: Vec<String>,
    /// Only works in this language, by its name or code
    #[arg(long)]
    language: Vec<String>,
    /// Only works that this repository holds
    #[arg(long, value_name = "NAME")]
    repository: Vec<String>,
    /// Only works in the collection with this title or id
    #[arg(long)]
    collection: Vec<String>,
    /// Only works that are online; with =false, only those that are not
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    online: Option<bool>,
    /// Only works with this value of a facet that the configuration adds
    #[arg(long, value_name = "FACET=VALUE", value_parser = facet_and_value)]
    filter: Vec<(String, String)>,
    /// Only works that date from this year or later, in whole or in part
    #[arg(long, value_name = "YEAR", allow_negative_numbers = true)]
    from: Option<i32>,
    /// Only works that date from this year or earlier, in whole or in part
    #[arg(long, value_name = "YEAR", allow_negative_numbers = true)]
    to: Option<i32>,
    /// Only works beneath this one; without words, in the finding aid's order
    #[arg(long, visible_alias = "ancestor", value_name = "ID")]
    within: Option<String>,
    /// Only this work's children; without words, in order
    #[arg(long, value_name = "ID")]
    parent: Option<String>,
    /// Also count the values of these facets, such as subject,language. With --json, all is then printed as one object
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    facets: Vec<String>,
    /// How many values of each facet to print
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..=1000))]
    facet_limit: u16,
    /// relevance, date (the oldest first), -date or title
    #[arg(long, default_value_t, allow_hyphen_values = true, value_parser = sort)]
    sort: Sort,
    /// How many works to print
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u16).range(0..=10_000))]
    limit: u16,
    /// Go on from where the same search ended, as it told you
    #[arg(long, allow_hyphen_values = true)]
    cursor: Option<String>,
}

fn facet_and_value(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.trim().to_owned(), value.to_owned()))
        .ok_or("write it as FACET=VALUE")
}

fn sort(text: &str) -> Result<Sort, &'static str> {
    text.to_lowercase().parse().map_err(|_| "choose relevance, date, -date or title")
}

/// A page with its facets, as JSON.
#[derive(Serialize)]
struct Page<'a> {
    total: u64,
    results: Vec<&'a RawValue>,
    facets: Map<&'a str, &'a [FacetValue]>,
    next: Option<&'a str>,
}

impl Search {
    fn query(self) -> Query {
        let named = [
            ("source", self.source),
            ("type", self.kind),
            ("subject", self.subject),
            ("contributor", self.contributor),
            ("genre", self.genre),
            ("language", self.language),
            ("repository", self.repository),
            ("collection", self.collection),
            ("online", self.online.iter().map(bool::to_string).collect()),
        ];
        let named = named.into_iter().filter(|(_, values)| !values.is_empty());
        let mut filters = BTreeMap::from_iter(named.map(|(name, values)| (name.to_owned(), values)));
        self.filter.into_iter().for_each(|(name, value)| filters.entry(name).or_default().push(value));
        let Self { from, to, within, parent, sort, cursor, .. } = self;
        let facets = self.facets.iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect();
        let (words, facet_values, limit) = (self.words.join(" "), self.facet_limit.into(), self.limit.into());
        Query { words, filters, within, parent, from, to, facets, facet_values, sort, cursor, offset: 0, limit }
    }

    pub async fn run(self, common: &Common) -> Result<ExitCode> {
        let query = self.query();
        let found = match search(&common.open(Access::Read).await?, &query).await {
            Err(error) if error.kind == ErrorKind::Invalid => {
                remark(&format!("fonds: {error}"));
                return Ok(WRONG_USAGE.into());
            }
            found => found?,
        };
        if found.facets.is_empty() && !query.facets.is_empty() {
            remark("This index was made by an earlier release, and has no facets; `fonds reindex` brings them.");
        }
        if common.json && !query.facets.is_empty() {
            let results = found.hits.iter().map(|hit| serde_json::from_str(&hit.json)).collect::<Result<_, _>>()?;
            let facets = found.facets.iter().map(|(name, values)| (name.as_str(), &values[..])).collect();
            print_json(&Page { total: found.total, results, facets, next: found.next.as_deref() })?;
            return Ok(ExitCode::SUCCESS);
        }
        if common.json {
            found.hits.iter().try_for_each(|hit| print_json_text(&hit.json))?
        } else {
            print(&found)?
        }
        if let Some(next) = &found.next {
            let (shown, total) = (found.hits.len(), counted(found.total, "work"));
            remark(&format!("These are {shown} of {total}. For more, raise --limit, or add --cursor {next}"));
        } else if !common.json {
            say!("{} found.", counted(found.total, "work"));
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn print(found: &Hits) -> Result<()> {
    for hit in &found.hits {
        let work = hit.document()?;
        say!("{}", label(&work.id, work.title.as_deref(), work.kind.as_deref()));
        if let details @ [_, ..] = &distinguishing_details(&work)?[..] {
            say!("    {}", details.join(" · "));
        }
        if let Some(relations) = work.relations.filter(|relations| !relations.ancestors.is_empty()) {
            say!("    in {}", breadcrumb(&relations));
        }
    }
    for (name, values) in &found.facets {
        say!("By {name}:");
        for FacetValue { value, count } in values {
            say!("{:>11} {value}", indicatif::HumanCount(*count).to_string());
        }
    }
    Ok(())
}
