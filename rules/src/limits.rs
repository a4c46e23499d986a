//! Bounds on input and on what a document lists. `docs/guarantees.md` states them for users.

pub const RECORD_BYTES: usize = 4 << 20;
pub const JSON_DEPTH: usize = 64;
pub const LINKS_PER_RECORD: usize = 10_000;
pub const ID_BYTES: usize = 512;
/// A link, parent, path, order or source.
pub const NAME_BYTES: usize = 2048;
/// A title or type. Relatives repeat them, so they are held tighter than the record.
pub const LABEL_BYTES: usize = 32 << 10;

/// A larger document is replaced by one that says `failed`.
pub const DOCUMENT_BYTES: usize = 16 << 20;
/// So is that of a work whose members have more `data` than this between them.
pub const MEMBERS_DATA_BYTES: u64 = 64 << 20;

pub const GROUP_RECORDS: usize = 1000;
pub const LISTED_ANCESTORS: usize = 100;
pub const LISTED_CHILDREN: usize = 10_000;
