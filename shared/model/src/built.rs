//! A finished document, in the form in which it travels from the relation embedder to the index.

use std::ops::Range;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::document::{Document, DocumentStatus};
use crate::json;
use crate::work::MemberLabels;

/// A document encoded as JSON, with what the index needs to store, search and sort it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BuiltDocument {
    pub id: String,
    /// The document's status. `None` asks the index to remove the document, because no record has had its id.
    pub status: Option<DocumentStatus>,
    pub json: Bytes,
    /// The range of `json` that holds the value of `data`.
    data: Range<usize>,
    /// The id of the work's parent, and the key that sorts the work among its siblings.
    pub place: Option<(String, Vec<u8>)>,
    pub members: MemberLabels,
}

impl BuiltDocument {
    /// Encodes a visible work's document. `place` is its parent's id, and the key that sorts it among its siblings.
    pub fn visible(
        document: Document<&RawValue, &RawValue>,
        place: Option<(String, Vec<u8>)>,
        members: MemberLabels,
    ) -> Self {
        let data_bytes = document.data.map_or(0, |data| data.get().len());
        let mut json = Vec::with_capacity(data_bytes + if document.relations.is_some() { 2048 } else { 256 });
        serde_json::to_writer(&mut json, &document).expect("text serialises");
        let data = json.len() - 1 - data_bytes..json.len() - 1;
        Self { id: document.id, status: Some(document.status), json: json.into(), data, place, members }
    }

    /// A document that has only an id and a status.
    pub fn bare(id: &str, status: DocumentStatus) -> Self {
        Self::without_content(Document::bare(id, status))
    }

    /// Encodes a document that is not visible.
    pub fn without_content(document: Document) -> Self {
        let json = serde_json::to_vec(&document).expect("text serialises").into();
        Self { id: document.id, status: Some(document.status), json, ..Self::default() }
    }

    /// Asks the index to remove whatever it has under an id that no record has.
    pub fn removal(id: &str) -> Self {
        Self { id: id.to_owned(), ..Self::default() }
    }

    /// The document's `data` as JSON, or nothing if it has none.
    pub fn data(&self) -> &[u8] {
        &self.json[self.data.clone()]
    }

    /// Every string and number of the document's `data`, each followed by a blank.
    pub fn data_words(&self) -> serde_json::Result<String> {
        json::words(&String::from_utf8_lossy(self.data()))
    }
}

/// A `BuiltDocument` as format 1 sent it.
#[derive(Deserialize)]
pub struct OldBuiltDocument(String, Option<DocumentStatus>, Bytes, Range<usize>, Option<(String, Vec<u8>)>);

impl From<OldBuiltDocument> for BuiltDocument {
    fn from(OldBuiltDocument(id, status, json, data, place): OldBuiltDocument) -> Self {
        Self { id, status, json, data, place, members: MemberLabels::default() }
    }
}
