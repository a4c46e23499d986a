//! Writes and searches a generation from stored format 1, until a reindex replaces it.

use std::borrow::Cow;

use anyhow::Result;
use fonds_model::BuiltDocument;
use fonds_model::json::Text;
use serde::Deserialize;
use tantivy::collector::{Count, TopDocs};
use tantivy::query::{BooleanQuery, BoostQuery, Query as Condition, TermQuery};
use tantivy::schema::{Field, IndexRecordOption, Schema};
use tantivy::tokenizer::{AsciiFoldingFilter, LowerCaser, SimpleTokenizer, TextAnalyzer};
use tantivy::{DocAddress, Order, Searcher, TantivyDocument, Term};
use unicode_normalization::UnicodeNormalization;

use crate::{Query, order_text};

/// The fields that such a generation is searched by.
#[derive(Clone, Copy)]
pub struct OldFields {
    id: Field,
    title: Field,
    text: Field,
    /// The exact values that searches filter by, each after the letter of its `Tag`.
    tags: Field,
    order: Field,
}

/// Says what a value in the `tags` field is.
#[derive(Clone, Copy)]
enum Tag {
    Visible,
    Source,
    Kind,
    Ancestor,
    Parent,
    /// A work's path, or the id of a record that is merged into it.
    Name,
}

impl Tag {
    fn with(self, value: &str) -> String {
        let mut tag = String::with_capacity(value.len() + 1);
        tag.push(char::from(b'a' + self as u8));
        tag + value
    }
}

/// Returns the analyser that splits text into words and ignores case and accents.
pub fn analyzer() -> TextAnalyzer {
    TextAnalyzer::builder(SimpleTokenizer::default()).filter(LowerCaser).filter(AsciiFoldingFilter).build()
}

/// Drops accents, and sets apart ideographs, which are written without blanks.
fn folded(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let mut folded = String::with_capacity(text.len());
    let mut rest = text;
    // Decomposing is slow, and most of a text with one accent needs none of it.
    while !rest.is_empty() {
        let (plain, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii).count());
        let (accented, after) = after.split_at(after.bytes().take_while(|byte| !byte.is_ascii()).count());
        rest = after;
        folded.push_str(plain);
        for c in accented.nfd() {
            match c {
                '\u{300}'..='\u{36f}' | '\u{fe20}'..='\u{fe2f}' => {}
                '\u{3040}'..='\u{309f}' | '\u{3400}'..='\u{9fff}' => folded.extend([' ', c, ' ']),
                'ς' => folded.push('σ'),
                _ => folded.push(c),
            }
        }
    }
    folded.into()
}

/// The fields of a visible document that are searched or filtered by, apart from `data`.
#[derive(Deserialize)]
struct Searchable<'a> {
    #[serde(borrow)]
    source: Option<Text<'a>>,
    title: Option<Text<'a>>,
    r#type: Option<Text<'a>>,
    path: Option<Text<'a>>,
    #[serde(default)]
    other_titles: Vec<Text<'a>>,
    #[serde(default)]
    merged: Vec<Text<'a>>,
    relations: Option<Lineage<'a>>,
}

#[derive(Deserialize)]
struct Lineage<'a> {
    #[serde(borrow)]
    ancestors: Vec<Ancestor<'a>>,
}

#[derive(Deserialize)]
struct Ancestor<'a> {
    #[serde(borrow)]
    id: Text<'a>,
}

impl OldFields {
    pub fn of(schema: &Schema) -> Result<Self> {
        let [id, title, text, tags, order] =
            ["id", "title", "text", "tags", "order"].map(|name| schema.get_field(name));
        Ok(Self { id: id?, title: title?, text: text?, tags: tags?, order: order? })
    }

    /// Adds what a visible work is searched by.
    pub fn add_to(self, document: &mut TantivyDocument, built: &BuiltDocument) -> Result<()> {
        let work: Searchable = serde_json::from_slice(&built.json)?;
        document.add_text(self.tags, Tag::Visible.with(""));
        let mut tag = |tag: Tag, value: &Text| document.add_text(self.tags, tag.with(&value.0));
        work.source.iter().for_each(|source| tag(Tag::Source, source));
        work.r#type.iter().for_each(|kind| tag(Tag::Kind, kind));
        work.path.iter().chain(&work.merged).for_each(|name| tag(Tag::Name, name));
        work.relations
            .iter()
            .flat_map(|lineage| &lineage.ancestors)
            .for_each(|ancestor| tag(Tag::Ancestor, &ancestor.id));
        if let Some((parent, order)) = &built.place {
            document.add_text(self.tags, Tag::Parent.with(parent));
            document.add_text(self.order, order_text(order));
        }
        for title in work.title.iter().chain(&work.other_titles) {
            document.add_text(self.title, folded(&title.0));
        }
        document.add_text(self.text, folded(&built.data_words()?));
        Ok(())
    }

    /// Gives the total, and the addresses of one page.
    pub fn search(self, searcher: &Searcher, query: &Query, offset: usize) -> Result<(u64, Vec<DocAddress>)> {
        let (condition, top) = (self.condition(query), TopDocs::with_limit(query.limit.max(1)).and_offset(offset));
        let page: Vec<DocAddress> = if query.words.trim().is_empty() && query.parent.is_some() {
            let found = searcher.search(&condition, &top.order_by_string_fast_field("order", Order::Asc))?;
            found.into_iter().map(|(_, address)| address).take(query.limit).collect()
        } else {
            searcher
                .search(&condition, &top.order_by_score())?
                .into_iter()
                .map(|(_, address)| address)
                .take(query.limit)
                .collect()
        };
        Ok((searcher.search(&condition, &Count)? as u64, page))
    }

    /// Translates a query into Tantivy's form. It matches visible works only.
    fn condition(self, query: &Query) -> BooleanQuery {
        let term = |field, text: &str, boost| -> Box<dyn Condition> {
            let term = TermQuery::new(Term::from_field_text(field, text), IndexRecordOption::WithFreqs);
            Box::new(BoostQuery::new(Box::new(term), boost))
        };
        let mut all = vec![term(self.tags, &Tag::Visible.with(""), 0.0)];
        for (tag, value) in [
            (Tag::Source, query.filters.get("source").and_then(|values| values.first())),
            (Tag::Kind, query.filters.get("type").and_then(|values| values.first())),
            (Tag::Ancestor, query.within.as_ref()),
            (Tag::Parent, query.parent.as_ref()),
        ] {
            all.extend(value.map(|value| term(self.tags, &tag.with(value), 0.0)));
        }
        let typed = query.words.trim();
        if !typed.is_empty() {
            let mut words: Vec<Box<dyn Condition>> = Vec::new();
            analyzer().token_stream(&folded(typed)).process(&mut |word| {
                words.push(Box::new(BooleanQuery::union(vec![
                    term(self.title, &word.text, 3.0),
                    term(self.text, &word.text, 1.0),
                ])));
            });
            let any = vec![
                Box::new(BooleanQuery::intersection(words)),
                term(self.id, typed, 10.0),
                term(self.tags, &Tag::Name.with(typed), 10.0),
            ];
            all.push(Box::new(BooleanQuery::union(any)));
        }
        BooleanQuery::intersection(all)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accents_are_dropped_wherever_they_stand() {
        assert_eq!(folded("Été, cafe\u{301}s, λόγος 日本 é"), "Ete, cafes, λογοσ  日  本  e");
    }
}
