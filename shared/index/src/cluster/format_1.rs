//! Searches a generation from stored format 1, until a reindex replaces it.

use serde_json::{Value, json};

use super::mapping::visible;
use crate::Query;

/// Translates a query into the body of a search request.
pub fn search(query: &Query, offset: usize) -> Value {
    let wanted = [
        ("source", query.filters.get("source").and_then(|values| values.first())),
        ("type", query.filters.get("type").and_then(|values| values.first())),
        ("relations.ancestors.id", query.within.as_ref()),
        ("helper.parent", query.parent.as_ref()),
    ];
    let filters = wanted.into_iter().filter_map(|(field, value)| Some(json!({"term": {field: value?}})));
    let mut conditions = json!({"filter": filters.chain([visible()]).collect::<Vec<_>>()});
    let mut sort = json!([{"id": "asc"}]);
    if !query.words.trim().is_empty() {
        let fields = ["title^3", "other_titles^2", "helper.text"];
        let words =
            json!({"multi_match": {"query": query.words, "fields": fields, "type": "cross_fields", "operator": "and"}});
        let exact =
            ["id", "merged", "path"].map(|field| json!({"term": {field: {"value": query.words.trim(), "boost": 10}}}));
        conditions["should"] = [words].into_iter().chain(exact).collect();
        conditions["minimum_should_match"] = 1.into();
        sort = json!(["_score", {"id": "asc"}]);
    } else if query.parent.is_some() {
        sort = json!([{"helper.order": "asc"}]);
    }
    json!({"query": {"bool": conditions}, "sort": sort, "from": offset, "size": query.limit, "track_total_hits": true})
}
