//! Decides what the public may see. A public front end is given a [`Public`], and never the catalogue behind it.
//!
//! The index holds no content of a hidden work, and a trail holds none at all. The state holds both, so what
//! comes from there is cut down here.

mod cache;

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use fonds_common::store::{self, folder};
use fonds_index::{Hits, Query, Schema};
use fonds_model::Document;
use fonds_model::time::SECOND;
use fonds_state::Snapshot;
use fonds_trail::Occasion;
use fonds_trail::report::{self, Grouping, Report, Selection};
use futures::{StreamExt, stream};

use crate::check::{self, Problem, ProblemKind};
use crate::error::{ErrorKind, Result};
use crate::explain::{Explanation, Member, explain};
use crate::{Catalogue, search, status};
use cache::Cache;

/// How many problems of each kind are given.
pub const MOST_PROBLEMS: usize = 100;
const EXPLAINED_AT_ONCE: usize = 16;
const NOT_PUBLIC: &str = "the record is not public, so only fonds check gives the details";

/// A catalogue as anyone may see it.
pub struct Public {
    catalogue: Catalogue,

    status: Cache<PublicStatus>,
    report: Cache<Report>,
    problems: Cache<PublicProblems>,
}

/// The explanation of a public work. The reasons for blocks are for staff, so its `blocks` is empty.
pub struct PublicExplanation {
    pub explanation: Explanation,
    /// Whether any blocks were left out of the explanation.
    pub has_blocks: bool,
}

/// For each kind of problem, how many there are, and up to `MOST_PROBLEMS` of them.
pub type PublicProblems = BTreeMap<ProblemKind, (u64, Vec<PublicProblem>)>;

/// A problem, without any detail that would show a record that is not public.
pub struct PublicProblem {
    pub id: String,
    pub detail: String,
    /// The target of the record's work, if that is public.
    pub work: Option<Member>,
}

/// A status without the causes of rejects or the descriptions of loads, which may quote what is not public.
pub struct PublicStatus {
    pub status: status::Status,
    pub loads_in_progress: usize,
}

impl Public {
    pub fn new(catalogue: Catalogue) -> Self {
        Self { catalogue, status: Cache::new(), report: Cache::new(), problems: Cache::new() }
    }

    /// Searches the visible works. Only they have search fields, so no facet counts or names what is hidden. With no
    /// index there are none.
    pub async fn search(&self, query: &Query) -> Result<Hits> {
        Ok(unless_absent(search::search(&self.catalogue, query).await)?.unwrap_or_default())
    }

    /// The fields that a search can use.
    pub async fn schema(&self) -> Result<Schema> {
        let schema = unless_absent(self.catalogue.index.schema().await.map_err(Into::into))?;
        Ok(schema.unwrap_or_else(|| Schema::new(&self.catalogue.config.search)))
    }

    /// The document that an id leads to. One that is not visible has no content.
    pub async fn document(&self, id: &str) -> Result<Option<Document>> {
        if id.is_empty() {
            return Ok(None);
        }
        Ok(unless_absent(search::get(&self.catalogue, id).await)?.map(|found| found.document))
    }

    /// Why an id leads to this work, if it does and is not the work's own.
    pub async fn forwarding(&self, id: &str, work: &str) -> Result<Option<search::Forwarding>> {
        if id.is_empty() {
            return Ok(None);
        }
        let found = unless_absent(search::get(&self.catalogue, id).await)?;
        Ok(found.filter(|found| found.document.id == work).and_then(|found| found.forwarding))
    }

    /// Explains a work, if the state has it as public. The state is ahead of the index, so this may be `None` for a
    /// work that the index still shows.
    pub async fn explanation(&self, work: &str) -> Result<Option<PublicExplanation>> {
        let Some(snapshot) = self.catalogue.state.snapshot().await? else { return Ok(None) };
        let found = explain(&snapshot, work).await?.filter(|found| found.public && found.work.as_deref() == Some(work));
        Ok(found.map(|found| PublicExplanation {
            has_blocks: !found.blocks.is_empty(),
            explanation: Explanation { blocks: Vec::new(), ..found },
        }))
    }

    /// The problems of the newest commit. Those of an earlier one could name what has since been withdrawn.
    pub async fn problems(&self) -> Result<Arc<PublicProblems>> {
        let Some(snapshot) = self.catalogue.state.snapshot().await? else { return Ok(Arc::default()) };
        let gather = async {
            let mut problems = PublicProblems::new();
            for (kind, (count, kept)) in check::summary(&snapshot.rows, MOST_PROBLEMS).await? {
                let shown: Vec<_> = kept.into_iter().map(|problem| redact(&snapshot, problem)).collect();
                problems.insert(kind, (count, stream::iter(shown).buffered(EXPLAINED_AT_ONCE).collect().await));
            }
            Ok(problems)
        };
        self.problems.get(snapshot.meta.number, gather).await
    }

    /// The catalogue's status, which may be up to five seconds old.
    pub async fn status(&self) -> Result<Arc<PublicStatus>> {
        let count = async {
            let mut status = status::status(&self.catalogue).await?;
            let loads_in_progress =
                BTreeSet::from_iter(status.open_loads.keys().chain(status.unfinished_loads.keys())).len();
            status.latest_rejects.clear();
            status.unfinished_loads.clear();
            Ok(PublicStatus { status, loads_in_progress })
        };
        self.status.get(self.five_second_version(), count).await
    }

    /// How far each source's records have got. Trail files never change, so the report is cached until the list of them
    /// does.
    pub async fn report(&self) -> Result<Arc<Report>> {
        let (store, mut names) = (&self.catalogue.services.store, DefaultHasher::new());
        store::list(store, folder::TRAILS).await?.iter().for_each(|file| file.location.hash(&mut names));
        let selection = Selection { by: Some(Grouping::Source), ids: 5, ..Selection::default() };
        self.report.get(names.finish(), async { Ok(report::report(store, &selection).await?) }).await
    }

    /// What each stage did with a record.
    pub async fn history(&self, id: &str) -> Result<Vec<Arc<Occasion>>> {
        Ok(fonds_trail::history(&self.catalogue.services.store, id).await?)
    }

    /// A cache version for answers that have none of their own. It changes every five seconds.
    fn five_second_version(&self) -> u64 {
        (self.catalogue.services.clock.now() / (5 * SECOND)) as u64
    }
}

fn unless_absent<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if matches!(error.kind, ErrorKind::NotFound | ErrorKind::IndexMissing) => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// Removes from a problem what the public may not see. Every kind is named here, so that a new one is not shown until
/// someone has decided that it may be.
async fn redact(snapshot: &Snapshot, Problem { kind, id, detail }: Problem) -> PublicProblem {
    use ProblemKind as Kind;
    // An invalid key cannot be explained. What is not known to be public is treated as hidden.
    let found = explain(snapshot, &id).await.ok().flatten().filter(|found| found.public);
    let work = found.and_then(|found| found.members.into_iter().next());
    let detail = match kind {
        // Its detail has only counts.
        Kind::OversizeGroup => &detail,
        // Its detail has the block's reason.
        Kind::BlockThatMatchesNothing => "no record has this id or link",
        Kind::BlockThatPartsNothing => "it is still merged with a record that it was to be parted from",
        Kind::BlockOnDeletedRecord | Kind::HiddenByDeletedRecord => NOT_PUBLIC,
        _ if work.is_none() => NOT_PUBLIC,
        // The other work may not be public.
        Kind::SharedPath => "another work has its path; fonds check names it",
        Kind::Cycle | Kind::InvalidKey | Kind::LinkToAbsentRecord | Kind::MergedTitlesDiffer | Kind::MissingParent => {
            &detail
        }
    };
    PublicProblem { detail: detail.to_owned(), id, work }
}
