//! How documents and queries map to Tantivy's fields.

use std::borrow::Cow;

use anyhow::{Context, Result};
use fonds_model::json::Text;
use fonds_model::{BuiltDocument, DocumentStatus};
use serde::Deserialize;
use tantivy::query::{BooleanQuery, BoostQuery, Query as Condition, TermQuery};
use tantivy::schema::{FAST, Field, IndexRecordOption, STORED, STRING, Schema, TextFieldIndexing, TextOptions, Value};
use tantivy::tokenizer::{AsciiFoldingFilter, LowerCaser, SimpleTokenizer, TextAnalyzer};
use tantivy::{DocAddress, DocSet, Searcher, TERMINATED, TantivyDocument, Term};
use unicode_normalization::UnicodeNormalization;

use crate::{Damaged, Hit, Query, order_text};

/// The fields of the embedded index's schema, through which documents are written, searched and read back.
#[derive(Clone, Copy)]
pub struct Fields {
    pub id: Field,
    json: Field,
    version: Field,
    title: Field,
    text: Field,
    /// The exact values that searches filter by, each after the letter of its `Tag`.
    tags: Field,
    order: Field,
}

pub fn schema() -> (Schema, Fields) {
    let mut schema = Schema::builder();
    let indexing = TextFieldIndexing::default().set_tokenizer("folded").set_index_option(IndexRecordOption::WithFreqs);
    let words = TextOptions::default().set_indexing_options(indexing);
    let fields = Fields {
        id: schema.add_text_field("id", STRING | STORED),
        json: schema.add_bytes_field("json", STORED),
        version: schema.add_u64_field("version", FAST),
        title: schema.add_text_field("title", words.clone()),
        text: schema.add_text_field("text", words),
        tags: schema.add_text_field("tags", STRING),
        order: schema.add_text_field("order", FAST),
    };
    (schema.build(), fields)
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

impl Fields {
    /// Converts a document for Tantivy. One that is not visible is stored, but can be found only by its id.
    pub fn document(self, built: &BuiltDocument, version: u64) -> Result<TantivyDocument> {
        let mut document = TantivyDocument::with_capacity(built.json.len() * 2 + 64);
        document.add_text(self.id, &built.id);
        document.add_bytes(self.json, &built.json);
        document.add_u64(self.version, version);
        if built.status != Some(DocumentStatus::Visible) {
            return Ok(document);
        }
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
        Ok(document)
    }

    /// Translates a query into Tantivy's form. It matches visible works only.
    pub fn condition(self, query: &Query) -> BooleanQuery {
        let term = |field, text: &str, boost| -> Box<dyn Condition> {
            let term = TermQuery::new(Term::from_field_text(field, text), IndexRecordOption::WithFreqs);
            Box::new(BoostQuery::new(Box::new(term), boost))
        };
        let mut all = vec![term(self.tags, &Tag::Visible.with(""), 0.0)];
        for (tag, value) in [
            (Tag::Source, &query.source),
            (Tag::Kind, &query.kind),
            (Tag::Ancestor, &query.ancestor),
            (Tag::Parent, &query.parent),
        ] {
            all.extend(value.as_ref().map(|value| term(self.tags, &tag.with(value), 0.0)));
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

    /// Reads back the stored document at an address.
    pub fn hit(self, searcher: &Searcher, address: DocAddress) -> Result<Hit> {
        let document: TantivyDocument = searcher.doc(address)?;
        let id = document.get_first(self.id).and_then(|id| id.as_str()).context(Damaged)?;
        let json = document.get_first(self.json).and_then(|json| json.as_bytes()).context(Damaged)?;
        Ok(Hit { id: id.to_owned(), json: String::from_utf8(json.to_vec())? })
    }

    /// Returns the address of the document with this id, if the index has one.
    pub fn find(self, searcher: &Searcher, id: &str) -> Result<Option<DocAddress>> {
        let term = Term::from_field_text(self.id, id);
        for (segment, ordinal) in searcher.segment_readers().iter().zip(0..) {
            let Some(mut postings) = segment.inverted_index(self.id)?.read_postings(&term, IndexRecordOption::Basic)?
            else {
                continue;
            };
            while postings.doc() != TERMINATED {
                if !segment.is_deleted(postings.doc()) {
                    return Ok(Some(DocAddress::new(ordinal, postings.doc())));
                }
                postings.advance();
            }
        }
        Ok(None)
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
