//! Runs a search's condition in Tantivy.

use std::ops::Bound;
use std::sync::Mutex;

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use fonds_model::search::TextField;
use rayon::prelude::*;
use tantivy::query::{
    BooleanQuery, ConstScoreQuery, DisjunctionMaxQuery, EnableScoring, Occur, PhraseQuery, Query as TantivyQuery,
    RangeQuery, TermQuery,
};
use tantivy::schema::IndexRecordOption;
use tantivy::{DocId, Score, Searcher, SegmentReader, Term};

use super::facets::{FacetHashes, SegmentCounts, commonest};
use super::fields::{CurrentFields, Fields, PLACE, Searched, facet_column};
use super::ranking::SegmentRanking;
use crate::search::condition::{Condition, Tag};
use crate::search::engine::{Engine, Found, Order, Place, Request};
use crate::{Damaged, Hit, Query};

type Boxed = Box<dyn TantivyQuery>;

/// Joins queries, if there are several.
fn combined<Q: TantivyQuery>(queries: impl IntoIterator<Item = Boxed>, join: fn(Vec<Boxed>) -> Q) -> Option<Boxed> {
    let mut queries = Vec::from_iter(queries);
    if queries.len() > 1 { Some(Box::new(join(queries))) } else { queries.pop() }
}

/// One generation as it was at one moment.
pub struct TantivyEngine<'a> {
    pub searcher: Searcher,
    pub fields: &'a Fields,
    pub hashes: &'a FacetHashes,
}

impl TantivyEngine<'_> {
    fn current(&self) -> Result<&CurrentFields> {
        let Searched::Current(fields) = &self.fields.searched else { bail!(Damaged) };
        Ok(fields)
    }

    /// Gives `None` for a condition that no work meets. Leaving those out makes the query much flatter, and so faster.
    fn translate(&self, fields: &CurrentFields, condition: &Condition) -> Option<Boxed> {
        let scoring = |query: Boxed, weight: u16| -> Boxed { Box::new(ConstScoreQuery::new(query, weight.into())) };
        let any = |terms: Vec<Term>| {
            let present = terms.into_iter().filter(|term| !matches!(self.searcher.doc_freq(term), Ok(0)));
            combined(
                present.map(|term| Box::new(TermQuery::new(term, IndexRecordOption::Basic)) as _),
                BooleanQuery::union,
            )
        };
        let terms = |field: TextField, words: &[String]| {
            Vec::from_iter(words.iter().map(|word| Term::from_field_text(fields.texts[field as usize], word)))
        };
        match condition {
            Condition::All(all) => {
                // Only visible works have search fields, so any other condition implies this one.
                let is_implied =
                    |each: &&Condition| all.len() > 1 && matches!(each, Condition::AnyTag(Tag::Visible, ..));
                let each = all.iter().filter(|each| !is_implied(each)).map(|each| self.translate(fields, each));
                combined(each.collect::<Option<Vec<_>>>()?, BooleanQuery::intersection)
            }
            Condition::Best(any) => {
                combined(any.iter().filter_map(|each| self.translate(fields, each)), DisjunctionMaxQuery::new)
            }
            Condition::WithBonus(both) => {
                let [needed, bonus] = both.each_ref().map(|each| self.translate(fields, each));
                let clauses = [(Occur::Must, needed?)].into_iter().chain(bonus.map(|bonus| (Occur::Should, bonus)));
                Some(Box::new(BooleanQuery::new(clauses.collect())))
            }
            Condition::AnyWord(field, words, weight) => Some(scoring(any(terms(*field, words))?, *weight)),
            Condition::Phrase(field, words, weight) => {
                Some(scoring(Box::new(PhraseQuery::new(terms(*field, words))), *weight))
            }
            Condition::AnyTag(tag, values, weight) => {
                // Hidden documents have ids too.
                let ids =
                    values.iter().filter(|_| *tag == Tag::Name).map(|id| Term::from_field_text(self.fields.id, id));
                let by_id = any(ids.collect()).and_then(|by_id| {
                    combined([by_id, any(vec![fields.tag(Tag::Visible, "true")])?], BooleanQuery::intersection)
                });
                let by_tag = any(values.iter().map(|value| fields.tag(*tag, value)).collect());
                Some(scoring(combined(by_tag.into_iter().chain(by_id), BooleanQuery::union)?, *weight))
            }
            Condition::Years(from, to) => {
                let bound = |field, year: i32| Bound::Included(Term::from_field_i64(field, year.into()));
                let ends_after = from.map(|from| RangeQuery::new(bound(fields.year_to, from), Bound::Unbounded));
                let starts_before = to.map(|to| RangeQuery::new(Bound::Unbounded, bound(fields.year_from, to)));
                let ranges = ends_after.into_iter().chain(starts_before).map(|range| Box::new(range) as _);
                Some(scoring(combined(ranges, BooleanQuery::intersection)?, 0))
            }
        }
    }

    /// Calls `visit` with each segment, its matching documents and their scores, which are empty unless `is_scored`.
    /// Segments are searched side by side.
    fn each_segment<T: Send>(
        &self,
        condition: &Condition,
        is_scored: bool,
        visit: impl Fn(u32, &SegmentReader, &[DocId], &[Score]) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let scoring = match is_scored {
            true => EnableScoring::enabled_from_searcher(&self.searcher),
            false => EnableScoring::disabled_from_searcher(&self.searcher),
        };
        let Some(query) = self.translate(self.current()?, condition) else { return Ok(Vec::new()) };
        let weight = query.weight(scoring)?;
        let search = |(ordinal, segment): (usize, &SegmentReader)| {
            let (mut docs, mut scores) = (Vec::new(), Vec::new());
            if is_scored {
                weight.for_each(segment, &mut |doc, score| {
                    if !segment.is_deleted(doc) {
                        docs.push(doc);
                        scores.push(score);
                    }
                })?;
            } else {
                weight.for_each_no_score(segment, &mut |block| {
                    docs.extend(block.iter().filter(|&&doc| !segment.is_deleted(doc)))
                })?;
            }
            (!docs.is_empty()).then(|| visit(ordinal as u32, segment, &docs, &scores)).transpose()
        };
        self.searcher.segment_readers().par_iter().enumerate().map(search).filter_map(Result::transpose).collect()
    }
}

#[async_trait]
impl Engine for TantivyEngine<'_> {
    async fn find(&self, request: Request<'_>) -> Result<Found> {
        let names = request.facets.iter().filter_map(|&at| self.fields.schema.facets().nth(at));
        let columns = Vec::from_iter(names.map(facet_column));
        let (best, wanted) = (Mutex::new(Vec::new()), request.offset + request.limit);
        let segments =
            self.each_segment(request.condition, request.order == Order::Score, |ordinal, segment, docs, scores| {
                SegmentRanking::new(segment, ordinal, request.order)?.add_best(
                    docs,
                    scores,
                    request.after,
                    wanted,
                    &best,
                )?;
                let count =
                    |column: &String| SegmentCounts::new(segment, column, docs, self.hashes, request.facet_values);
                Ok((docs.len() as u64, columns.iter().map(count).collect::<Result<Vec<_>>>()?))
            })?;
        let best = best.into_inner().expect("no holder panics").into_iter().skip(request.offset);
        let hits = best.map(|(position, address)| Ok((position, self.fields.hit(&self.searcher, address)?)));
        let facets = (0..columns.len()).into_par_iter().map(|at| {
            commonest(&Vec::from_iter(segments.iter().flat_map(|(_, counts)| &counts[at])), request.facet_values)
        });
        let total = segments.iter().map(|(matched, _)| matched).sum();
        Ok(Found { total, hits: hits.collect::<Result<_>>()?, facets: facets.collect::<Result<_>>()? })
    }

    async fn places(&self, condition: &Condition) -> Result<Vec<Place>> {
        let texts = self.each_segment(condition, false, |_, segment, docs, _| {
            let mut texts = Vec::new();
            let Some(column) = segment.fast_fields().str(PLACE)? else { return Ok(texts) };
            let mut ordinals = Vec::from_iter(docs.iter().filter_map(|&doc| column.ords().first(doc)));
            ordinals.sort_unstable();
            column
                .dictionary()
                .sorted_ords_to_term_cb(&ordinals, |bytes| texts.push(String::from_utf8_lossy(bytes).into_owned()))?;
            Ok(texts)
        })?;
        let place = |text: &String| {
            let (order, rest) = text.split_once(' ')?;
            let (length, ids) = rest.split_once(' ')?;
            let (parent, id) = ids.split_at_checked(length.parse().ok()?)?;
            Some(Place { id: id.to_owned(), parent: parent.to_owned(), order: order.to_owned() })
        };
        texts.iter().flatten().map(place).collect::<Option<_>>().context(Damaged)
    }

    async fn visible(&self, ids: &[String]) -> Result<Vec<Hit>> {
        // The ids were found by this same searcher, so they are still visible.
        self.fields.hits(&self.searcher, ids)
    }

    async fn find_in_format_1(&self, query: &Query, offset: usize) -> Result<(u64, Vec<Hit>)> {
        let Searched::Format1(fields) = &self.fields.searched else { bail!(Damaged) };
        let (total, page) = fields.search(&self.searcher, query, offset)?;
        Ok((total, page.into_iter().map(|address| self.fields.hit(&self.searcher, address)).collect::<Result<_>>()?))
    }
}
