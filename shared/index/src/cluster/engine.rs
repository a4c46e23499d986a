//! Runs a search's condition on Elasticsearch or OpenSearch.

use anyhow::{Context, Result};
use async_trait::async_trait;
use fonds_model::search::facet_key;
use serde_json::{Value, json};

use super::mapping::{HELPER, facet_field, visible};
use super::{RemoteIndex, format_1};
use crate::search::DEEPEST;
use crate::search::condition::{Condition, Tag};
use crate::search::engine::{Engine, Found, NO_YEAR, Order, Place, Position, Request};
use crate::{FacetValue, Hit, Query, Schema};

/// The published generation, with its schema.
pub struct ClusterEngine<'a> {
    pub index: &'a RemoteIndex,
    pub schema: &'a Schema,
}

impl ClusterEngine<'_> {
    fn translate(&self, condition: &Condition) -> Value {
        let each = |conditions: &[Condition]| Vec::from_iter(conditions.iter().map(|each| self.translate(each)));
        let scoring = |filter: Value, weight: u16| json!({"constant_score": {"filter": filter, "boost": weight}});
        let helper = |name: &str| format!("{HELPER}.{name}");
        match condition {
            Condition::All(all) => json!({"bool": {"must": each(all)}}),
            Condition::Best(any) => json!({"dis_max": {"queries": each(any)}}),
            Condition::WithBonus(both) => {
                json!({"bool": {"must": self.translate(&both[0]), "should": self.translate(&both[1])}})
            }
            Condition::AnyWord(field, words, weight) => {
                scoring(json!({"terms": {helper(field.into()): words}}), *weight)
            }
            Condition::Phrase(field, words, weight) => scoring(
                json!({"match_phrase": {helper(field.into()): {"query": words.join(" "), "analyzer": "whitespace"}}}),
                *weight,
            ),
            Condition::AnyTag(tag, values, weight) => {
                let fields = match tag {
                    Tag::Visible => return scoring(visible(), 0),
                    Tag::HasChildren => vec![helper("has_children")],
                    Tag::Name => ["id", "merged", "path"].map(String::from).into(),
                    Tag::Identifier => vec![helper("identifier")],
                    Tag::Ancestor => vec!["relations.ancestors.id".to_owned()],
                    Tag::Parent => vec![helper("parent")],
                    Tag::CollectionId => vec![helper("collection_id")],
                    Tag::Facet(position) => vec![facet_field(self.schema, *position) + ".folded"],
                };
                let any = Vec::from_iter(fields.into_iter().map(|field| json!({"terms": {field: values}})));
                scoring(json!({"bool": {"should": any}}), *weight)
            }
            Condition::Years(from, to) => {
                let ends_after = from.map(|from| json!({"range": {helper("year_to"): {"gte": from}}}));
                let starts_before = to.map(|to| json!({"range": {helper("year_from"): {"lte": to}}}));
                scoring(json!({"bool": {"filter": Vec::from_iter(ends_after.into_iter().chain(starts_before))}}), 0)
            }
        }
    }
}

/// The numbers that an order sorts by, each with the sign that makes it ascend, and then its text.
fn sort_fields(order: Order) -> (Vec<(Value, i64)>, Value) {
    let year =
        |direction, sign: i64| (json!({"helper.year_from": {"order": direction, "missing": sign * NO_YEAR}}), sign);
    let numbers = match order {
        Order::Score => vec![(json!("_score"), -1), (json!("helper.title_length"), 1)],
        Order::Oldest => vec![year("asc", 1)],
        Order::Newest => vec![year("desc", -1)],
        Order::Title | Order::Siblings | Order::Hierarchy => Vec::new(),
    };
    (numbers, json!(if order == Order::Siblings { "helper.order" } else { "helper.sort_title" }))
}

/// The counts come from the field that ignores case, and the spellings from the one that keeps it.
fn facet_values(counted: &Value, spellings: &Value) -> Vec<FacetValue> {
    let buckets = |aggregation: &'_ Value| {
        let buckets = aggregation["buckets"].as_array().into_iter().flatten();
        Vec::from_iter(
            buckets.filter_map(|bucket| Some((bucket["key"].as_str()?.to_owned(), bucket["doc_count"].as_u64()?))),
        )
    };
    let spellings: fonds_model::Map<_, _> =
        buckets(spellings).into_iter().rev().map(|(spelt, _)| (facet_key(&spelt), spelt)).collect();
    let value = |(key, count): (String, u64)| FacetValue { value: spellings.get(&key).cloned().unwrap_or(key), count };
    buckets(counted).into_iter().map(value).collect()
}

#[async_trait]
impl Engine for ClusterEngine<'_> {
    async fn find(&self, request: Request<'_>) -> Result<Found> {
        let (numbers, text) = sort_fields(request.order);
        let sort = Vec::from_iter(numbers.iter().map(|(field, _)| field.clone()).chain([text]));
        let mut body = json!({
            "query": self.translate(request.condition), "sort": sort, "from": request.offset, "size": request.limit,
            "track_total_hits": true,
        });
        if let Some(Position(values, text)) = request.after {
            body["search_after"] =
                numbers.iter().zip(values).map(|((_, sign), value)| json!(sign * value)).chain([json!(text)]).collect();
        }
        for &position in request.facets {
            let (field, size) = (facet_field(self.schema, position), request.facet_values.max(1));
            let terms = |field: &str, size: usize| json!({"terms": {"field": field, "size": size, "shard_size": size * 4 + 500}});
            body["aggs"][format!("counts{position}")] = terms(&format!("{field}.folded"), size);
            body["aggs"][format!("spellings{position}")] = terms(&field, size * 4 + 50);
        }
        let page = self.index.search_published(body).await?;
        let position = |values: Vec<Value>| {
            let mut position = Position([0; 2], values.last()?.as_str()?.to_owned());
            for ((slot, (_, sign)), value) in position.0.iter_mut().zip(&numbers).zip(&values) {
                *slot = sign * value.as_f64()? as i64;
            }
            Some(position)
        };
        let hits =
            page.sort_values.into_iter().map(position).zip(page.hits).map(|(position, hit)| Some((position?, hit)));
        let aggregation = |kind: &str, position: &usize| &page.aggregations[format!("{kind}{position}")];
        let facets =
            request.facets.iter().map(|at| facet_values(aggregation("counts", at), aggregation("spellings", at)));
        let hits = hits.collect::<Option<_>>().context("the index gave a hit without its sort values")?;
        Ok(Found { total: page.total, hits, facets: facets.collect() })
    }

    async fn places(&self, condition: &Condition) -> Result<Vec<Place>> {
        let sort = ["helper.order", "helper.parent", "id"];
        let mut body = json!({"query": self.translate(condition), "sort": sort, "size": DEEPEST, "_source": false});
        let mut places = Vec::new();
        loop {
            let page = self.index.search_published(body.clone()).await?.sort_values;
            for values in &page {
                let [order, parent, id] = [0, 1, 2].map(|at| values[at].as_str().unwrap_or_default().to_owned());
                places.push(Place { id, parent, order });
            }
            let Some(last) = page.get(DEEPEST - 1) else { return Ok(places) };
            body["search_after"] = json!(last);
        }
    }

    async fn visible(&self, ids: &[String]) -> Result<Vec<Hit>> {
        let body = json!({"query": {"bool": {"filter": [{"ids": {"values": ids}}, visible()]}}, "size": ids.len()});
        let hits = self.index.search_published(body).await?.hits;
        let mut hits = fonds_model::Map::from_iter(hits.into_iter().map(|hit| (hit.id.clone(), hit)));
        Ok(ids.iter().filter_map(|id| hits.swap_remove(id)).collect())
    }

    async fn find_in_format_1(&self, query: &Query, offset: usize) -> Result<(u64, Vec<Hit>)> {
        let page = self.index.search_published(format_1::search(query, offset)).await?;
        Ok((page.total, page.hits))
    }
}
