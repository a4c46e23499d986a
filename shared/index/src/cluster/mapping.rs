//! The mapping and queries, in the subset that Elasticsearch and OpenSearch share.

use serde_json::{Value, json};

use crate::Query;

/// The name of the one stored field that is not part of the document. It holds what is searched and sorted by.
pub const HELPER: &str = "helper";

/// Returns the body of the request that creates a generation's index, with its mapping and its write alias.
pub fn index_settings(write_alias: &str) -> Value {
    let keyword = json!({"type": "keyword", "ignore_above": 8191});
    let text = json!({"type": "text", "analyzer": "folded"});
    json!({
        "aliases": {write_alias: {}},
        "settings": {
            "index.auto_expand_replicas": "0-1",
            "analysis": {
                // `marks` drops accents that are typed as separate characters, which asciifolding leaves alone.
                "char_filter": {"marks": {"type": "pattern_replace", "pattern": "[\\u0300-\\u036f]", "replacement": ""}, "sigma": {"type": "mapping", "mappings": ["ς => σ"]}},
                "analyzer": {"folded": {"char_filter": ["marks", "sigma"], "tokenizer": "standard", "filter": ["lowercase", "asciifolding"]}},
            },
        },
        "mappings": {
            "dynamic": false,
            "properties": {
                "id": keyword, "status": keyword, "redirect": keyword, "successor": keyword, "source": keyword, "type": keyword,
                "path": keyword, "merged": keyword,
                "title": text, "other_titles": text,
                // `data` is never parsed into fields, so it can have any keys and types. Its words are in the helper.
                "data": {"type": "object", "enabled": false},
                "relations": {"properties": {"ancestors": {"properties": {"id": keyword}}}},
                HELPER: {"properties": {"text": text, "parent": keyword, "order": {"type": "keyword", "index": false}}},
            },
        },
    })
}

/// Returns the filter that passes only visible documents.
pub fn visible() -> Value {
    json!({"term": {"status": "visible"}})
}

/// Translates a query into the body of a search request.
pub fn search(query: &Query) -> Value {
    let wanted = [
        ("source", &query.source),
        ("type", &query.kind),
        ("relations.ancestors.id", &query.ancestor),
        ("helper.parent", &query.parent),
    ];
    let filters = wanted.into_iter().filter_map(|(field, value)| Some(json!({"term": {field: value.as_ref()?}})));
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
    json!({"query": {"bool": conditions}, "sort": sort, "from": query.offset, "size": query.limit, "track_total_hits": true})
}
