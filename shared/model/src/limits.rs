//! Bounds on input and on what a document lists. `docs/guarantees.md` states them for users.

pub const RECORD_BYTES: usize = 4 << 20;
pub const JSON_DEPTH: usize = 64;
pub const LINKS_PER_RECORD: usize = 10_000;
pub const ID_BYTES: usize = 512;
/// The most bytes in a link, parent, path, order or source.
pub const NAME_BYTES: usize = 2048;
/// The most bytes in a title or type. Relatives' documents repeat them, so the limit is lower than a record's.
pub const LABEL_BYTES: usize = 32 << 10;

/// A document larger than this is replaced by one that says `failed`.
pub const DOCUMENT_BYTES: usize = 16 << 20;
/// A work's document also says `failed` if its members have more `data` than this between them.
pub const MEMBERS_DATA_BYTES: u64 = 64 << 20;

/// A group of more records than this is not merged, since it probably comes from a junk key.
pub const GROUP_RECORDS: usize = 1000;
/// A document lists at most this many ancestors, the nearest ones.
pub const LISTED_ANCESTORS: usize = 100;
/// A document lists at most this many children, the first ones.
pub const LISTED_CHILDREN: usize = 10_000;
