//! The settings and mapping of a generation, in the subset that Elasticsearch and OpenSearch share.

use fonds_model::search::{Facet, SearchSettings, TextField, words};
use serde_json::{Map, Value, json};
use strum::{EnumCount, VariantArray};

use crate::Schema;

/// The name of the one stored field that is not part of the document. It holds the search fields.
pub const HELPER: &str = "helper";
/// The object within the helper that holds the facets which the user has added.
pub const OWN_FACETS: &str = "facets";

/// The full name of the facet at this position in the schema.
pub fn facet_field(schema: &Schema, position: usize) -> String {
    let name = schema.facets().nth(position).unwrap_or_default();
    if position < Facet::COUNT { format!("{HELPER}.{name}") } else { format!("{HELPER}.{OWN_FACETS}.{name}") }
}

/// Returns the body of the request that creates a generation's index, with its mapping and its write alias.
pub fn index_settings(write_alias: &str, own: &SearchSettings) -> Value {
    let keyword = json!({"type": "keyword", "ignore_above": 8191});
    let text = json!({"type": "text", "analyzer": "folded"});
    // Fonds folds these words itself. `typed` does much the same to the queries of those who ask the cluster directly.
    let words = json!({"type": "text", "analyzer": "whitespace", "search_analyzer": "typed"});
    let facet = json!({"type": "keyword", "fields": {"folded": {"type": "keyword", "normalizer": "caseless"}}});
    let mut helper = json!({
        "identifier": keyword, "collection_id": keyword, "parent": keyword, "has_children": {"type": "boolean"},
        "order": {"type": "keyword", "index": false}, "sort_title": {"type": "keyword", "index": false},
        "year_from": {"type": "integer"}, "year_to": {"type": "integer"}, "title_length": {"type": "integer"},
        OWN_FACETS: {"properties": Map::from_iter(own.facets.iter().map(|name| (name.clone(), facet.clone())))},
    });
    TextField::VARIANTS.iter().for_each(|field| helper[<&str>::from(field)] = words.clone());
    Facet::VARIANTS.iter().for_each(|name| helper[<&str>::from(name)] = facet.clone());
    let replacing =
        |pattern: &str, with: &str| json!({"type": "pattern_replace", "pattern": pattern, "replacement": with});
    let mut body = json!({
        "aliases": {write_alias: {}},
        "settings": {
            "index.auto_expand_replicas": "0-1",
            "index.analysis": {
                "char_filter": {
                    // This drops accents that are typed as separate characters, which asciifolding leaves alone.
                    "marks": replacing("[\\u0300-\\u036f]", ""),
                    "signs": replacing("[\\p{InCombiningDiacriticalMarks}\\p{InCombiningHalfMarks}'`‘’\\u02b9-\\u02bf]", ""),
                    "unspaced": replacing("([\\p{IsHan}\\p{IsHiragana}\\p{IsKatakana}\\p{IsHangul}ー])", " $1 "),
                    "sigma": {"type": "mapping", "mappings": ["ς => σ"]},
                    "letters": {"type": "mapping", "mappings": folded_letters()},
                },
                "tokenizer": {"letters_and_digits": {"type": "pattern", "pattern": "[^\\p{L}\\p{M}\\p{N}]+"}},
                "analyzer": {
                    "folded": {"char_filter": ["marks", "sigma"], "tokenizer": "standard", "filter": ["lowercase", "asciifolding"]},
                    "typed": {"char_filter": ["letters", "signs", "unspaced"], "tokenizer": "letters_and_digits",
                        "filter": ["lowercase", "asciifolding"]},
                },
                "normalizer": {"caseless": {"type": "custom", "char_filter": ["sigma"], "filter": ["lowercase"]}},
            },
        },
        "mappings": {
            "dynamic": false,
            "properties": {
                "id": keyword, "status": keyword, "redirect": keyword, "successor": keyword, "source": keyword, "type": keyword, "path": keyword, "merged": keyword,
                "title": text, "other_titles": text,
                // Only the keys of `data` that the user maps are parsed into fields, so the rest can have any types.
                "data": if own.mappings.get("properties").is_some_and(|own| own["data"].is_object()) { json!({}) } else { json!({"type": "object", "enabled": false}) },
                "relations": {"properties": {"ancestors": {"properties": {"id": keyword}}}},
                HELPER: {"properties": helper},
            },
        },
    });
    let mut settings = flat_settings(body["settings"].take());
    let own_settings = flat_settings(own.settings.clone().into());
    if own_settings.contains_key("index.number_of_replicas") {
        settings.remove("index.auto_expand_replicas");
    }
    settings.extend(own_settings);
    body["settings"] = settings.into();
    lay_over(&mut body["mappings"], &own.mappings.clone().into());
    body["mappings"]["_meta"]["fonds"] = json!(Schema::new(own));
    body
}

/// Tells the cluster how Fonds folds the letters and vowel marks of Latin, Greek, Cyrillic, Hebrew and Arabic.
fn folded_letters() -> Vec<String> {
    let letters = ('\u{c0}'..='\u{6ff}').chain('\u{1e00}'..='\u{1fff}').filter(|letter| letter.is_alphabetic());
    let rule = |letter: char| {
        let folded = words::folded(&letter.to_string());
        (folded != letter.to_lowercase().to_string()).then(|| format!("{letter} => {folded}"))
    };
    letters.filter_map(rule).collect()
}

/// Writes settings with whole, dotted names, so that the user's replace Fonds's however they are nested.
fn flat_settings(settings: Value) -> Map<String, Value> {
    let (mut flat, mut waiting) = (Map::new(), vec![(String::new(), settings)]);
    while let Some((name, value)) = waiting.pop() {
        match value {
            Value::Object(inner) => {
                waiting.extend(inner.into_iter().map(|(key, value)| (format!("{name}.{key}"), value)))
            }
            value => drop(flat.insert(
                format!("index{}", name.strip_prefix(".index.").map_or(name.clone(), |rest| format!(".{rest}"))),
                value,
            )),
        }
    }
    flat
}

fn lay_over(base: &mut Value, own: &Value) {
    match own {
        Value::Object(own) if base.is_object() => own.iter().for_each(|(key, value)| lay_over(&mut base[key], value)),
        own => *base = own.clone(),
    }
}

/// Returns the filter that passes only visible documents.
pub fn visible() -> Value {
    json!({"term": {"status": "visible"}})
}
