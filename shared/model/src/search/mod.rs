//! What a work is searched, filtered and sorted by. Both engines index exactly these fields.

mod fields;
mod identifiers;
mod respelling;
mod settings;
mod word_forms;
pub mod words;

pub use fields::{Facet, SearchFields, TextField, facet_key, is_searched};
pub use identifiers::typed_identifiers;
pub use respelling::respellings;
pub use settings::SearchSettings;
pub use word_forms::other_forms;
