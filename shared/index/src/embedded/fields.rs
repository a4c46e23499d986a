//! How a document and its search fields are kept in Tantivy.

use anyhow::{Context, Result};
use fonds_model::search::{SearchFields, TextField, facet_key};
use fonds_model::{BuiltDocument, DocumentStatus};
use strum::VariantArray;
use tantivy::schema::{FAST, Field, IndexRecordOption, STORED, STRING, TextFieldIndexing, TextOptions, Value};
use tantivy::{DocAddress, DocSet, Searcher, TERMINATED, TantivyDocument, Term};

use super::format_1::OldFields;
use crate::search::condition::Tag;
use crate::{Damaged, Hit, Schema, order_text};

/// The names of the columns that works are sorted and filtered by.
pub const YEAR_FROM: &str = "year_from";
pub const YEAR_TO: &str = "year_to";
pub const TITLE_LENGTH: &str = "title_length";
pub const SORT_TITLE: &str = "sort_title";
/// It holds a work's order among its siblings, the length of its parent's id, that id and its own.
pub const PLACE: &str = "place";
/// Starts the name of a facet's column, whose values are a `facet_key`, this separator and the value as it is spelt.
const FACET: &str = "facet:";
pub const SEPARATOR: char = '\u{1}';

/// The fields of one generation.
pub struct Fields {
    pub id: Field,
    json: Field,
    version: Field,
    pub schema: Schema,
    pub searched: Searched,
}

/// The fields that a generation is searched by.
pub enum Searched {
    Current(CurrentFields),
    Format1(OldFields),
}

/// Where each of the `SearchFields` goes.
pub struct CurrentFields {
    pub texts: Vec<Field>,
    /// The values of every `Tag`, each after a letter that says which.
    tags: Field,
    facets: Vec<Field>,
    pub year_from: Field,
    pub year_to: Field,
    title_length: Field,
    sort_title: Field,
    place: Field,
}

pub fn facet_column(name: &str) -> String {
    format!("{FACET}{name}")
}

pub fn tantivy_schema(schema: &Schema) -> tantivy::schema::Schema {
    let mut fields = tantivy::schema::Schema::builder();
    fields.add_text_field("id", STRING | STORED);
    fields.add_bytes_field("json", STORED);
    fields.add_u64_field("version", FAST);
    // The words come folded, and no score depends on a field's length.
    let indexing = TextFieldIndexing::default().set_fieldnorms(false);
    let words = indexing.clone().set_tokenizer("whitespace").set_index_option(IndexRecordOption::WithFreqsAndPositions);
    for field in TextField::VARIANTS {
        fields.add_text_field(field.into(), TextOptions::default().set_indexing_options(words.clone()));
    }
    fields.add_text_field("tags", TextOptions::default().set_indexing_options(indexing.set_tokenizer("raw")));
    for name in [YEAR_FROM, YEAR_TO, TITLE_LENGTH] {
        fields.add_i64_field(name, FAST);
    }
    for name in [SORT_TITLE.to_owned(), PLACE.to_owned()].into_iter().chain(schema.facets().map(facet_column)) {
        fields.add_text_field(&name, FAST);
    }
    fields.build()
}

fn tagged(tag: Tag, value: &str) -> String {
    let letter = match tag {
        Tag::Visible => b'v',
        Tag::HasChildren => b'h',
        Tag::Name => b'n',
        Tag::Identifier => b'i',
        Tag::Ancestor => b'a',
        Tag::Parent => b'p',
        Tag::CollectionId => b'c',
        Tag::Facet(position) => b'0' + position as u8,
    };
    [char::from(letter).encode_utf8(&mut [0; 2]), value].concat()
}

impl CurrentFields {
    pub fn tag(&self, tag: Tag, value: &str) -> Term {
        Term::from_field_text(self.tags, &tagged(tag, value))
    }

    fn add_to(&self, document: &mut TantivyDocument, built: &BuiltDocument, work: &SearchFields) {
        for (&field, text) in self.texts.iter().zip(&work.texts).filter(|(_, text)| !text.is_empty()) {
            document.add_text(field, text);
        }
        for (position, values) in work.facets.iter().enumerate() {
            for value in values {
                let key = facet_key(value);
                document.add_text(self.tags, tagged(Tag::Facet(position), &key));
                document.add_text(
                    self.facets[position],
                    if key == *value { key } else { format!("{key}{SEPARATOR}{value}") },
                );
            }
        }
        let mut tag = |tag, value: &str| document.add_text(self.tags, tagged(tag, value));
        tag(Tag::Visible, "true");
        work.has_children.then(|| tag(Tag::HasChildren, "true"));
        work.names.iter().for_each(|name| tag(Tag::Name, name));
        work.identifiers.iter().for_each(|key| tag(Tag::Identifier, key));
        work.ancestors.iter().for_each(|id| tag(Tag::Ancestor, id));
        work.collection_id.iter().for_each(|id| tag(Tag::CollectionId, id));
        if let Some((parent, order)) = &built.place {
            tag(Tag::Parent, parent);
            document.add_text(self.place, format!("{} {} {parent}{}", order_text(order), parent.len(), built.id));
        }
        if let Some((from, to)) = work.years {
            document.add_i64(self.year_from, from.into());
            document.add_i64(self.year_to, to.into());
        }
        document.add_i64(self.title_length, work.title_length.into());
        document.add_text(self.sort_title, &work.sort_title);
    }
}

impl Fields {
    pub fn of(stored: &tantivy::schema::Schema) -> Result<Self> {
        let field = |name: &str| stored.get_field(name);
        let facets = stored.fields().filter_map(|(field, entry)| Some((field, entry.name().strip_prefix(FACET)?)));
        let (facets, names): (Vec<Field>, Vec<&str>) = facets.unzip();
        let mut schema = Schema { has_search_fields: !facets.is_empty(), own_facets: Vec::new() };
        schema.own_facets = names[schema.facets().count()..].iter().map(|&name| name.to_owned()).collect();
        let searched = match schema.has_search_fields {
            true => Searched::Current(CurrentFields {
                texts: TextField::VARIANTS.iter().map(|text| field(text.into())).collect::<Result<_, _>>()?,
                tags: field("tags")?,
                facets,
                year_from: field(YEAR_FROM)?,
                year_to: field(YEAR_TO)?,
                title_length: field(TITLE_LENGTH)?,
                sort_title: field(SORT_TITLE)?,
                place: field(PLACE)?,
            }),
            false => Searched::Format1(OldFields::of(stored)?),
        };
        Ok(Self { id: field("id")?, json: field("json")?, version: field("version")?, schema, searched })
    }

    /// Converts a document for Tantivy. One that is not visible is stored, but can be found only by its id.
    pub fn document(&self, built: &BuiltDocument, version: u64) -> Result<TantivyDocument> {
        let mut document = TantivyDocument::with_capacity(built.json.len() * 2 + 64);
        document.add_text(self.id, &built.id);
        document.add_bytes(self.json, &built.json);
        document.add_u64(self.version, version);
        match &self.searched {
            _ if built.status != Some(DocumentStatus::Visible) => {}
            Searched::Current(fields) => {
                fields.add_to(&mut document, built, &SearchFields::of(built, &self.schema.own_facets)?)
            }
            Searched::Format1(fields) => fields.add_to(&mut document, built)?,
        }
        Ok(document)
    }

    /// Reads back the stored document at an address.
    pub fn hit(&self, searcher: &Searcher, address: DocAddress) -> Result<Hit> {
        let document: TantivyDocument = searcher.doc(address)?;
        let id = document.get_first(self.id).and_then(|id| id.as_str()).context(Damaged)?;
        let json = document.get_first(self.json).and_then(|json| json.as_bytes()).context(Damaged)?;
        Ok(Hit { id: id.to_owned(), json: String::from_utf8(json.to_vec())? })
    }

    /// The documents that have these ids, in the same order.
    pub fn hits(&self, searcher: &Searcher, ids: &[String]) -> Result<Vec<Hit>> {
        ids.iter()
            .filter_map(|id| self.find(searcher, id).transpose())
            .map(|address| self.hit(searcher, address?))
            .collect()
    }

    /// Returns the address of the document with this id, if the index has one.
    pub fn find(&self, searcher: &Searcher, id: &str) -> Result<Option<DocAddress>> {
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
