//! Decides whether two records with one id are versions of one thing, or different things that collide.

use xxhash_rust::xxh3::xxh3_64;

use crate::record::{Head, Record, Status};
use crate::sketch::TitleSketch;
use crate::work::hash;
use crate::{json, keys, line};

/// A load is refused its replacements once it would put this many unrelated records in place of stored ones.
pub const MANY_UNRELATED: usize = 5;

/// How far a format's ids can be trusted to name one thing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum IdKind {
    /// The id is meant to be unique, or the file is a list of changes. The newest version wins, whatever it says.
    #[default]
    Unique,
    /// The id is a local number, which another library or system may use for something else.
    Local,
    /// The id is local, and is the key of a table, which has one row for each.
    Row,
}

/// The little that is needed of a record to tell whether another describes the same thing.
#[derive(Clone, Copy, Debug)]
pub struct Profile {
    title: Option<TitleSketch>,
    /// Hashes of the whole of `data`, the first contributor and the first standard keys. Zero stands for none.
    marks: [u32; 4],
}

impl Profile {
    pub fn new(head: &Head, data: &str) -> Self {
        let fields = json::object(data).unwrap_or_default();
        let contributors = fields.get(&json::Text("contributors".into())).and_then(|list| json::list(list.get()).ok());
        let contributor = contributors.and_then(|list| Some(list.first()?.get()));
        let mut keys = head.links.iter().map(String::as_str).filter(|name| keys::is_standard(name));
        let texts = [Some(data).filter(|data| !data.is_empty()), contributor, keys.next(), keys.next()];
        let marks = texts.map(|text| text.map_or(0, |text| xxh3_64(text.as_bytes()) as u32));
        Self { title: head.title.as_deref().map(TitleSketch::new), marks }
    }

    /// Whether the two are clearly different things: their titles are unlike, and nothing else ties them.
    pub fn is_unrelated_to(&self, other: &Self) -> bool {
        self.title.zip(other.title).is_some_and(|(own, others)| own.overlap(others) < 0.5)
            && !self.marks.iter().any(|mark| *mark != 0 && other.marks.contains(mark))
    }
}

/// What a load remembers of a record, to check any later one that has its id.
#[derive(Clone, Copy, Debug)]
pub struct FirstSight {
    profile: Profile,
    /// Hashes of its `version` and `modified`, and of what it says apart from its status.
    dating: [u8; 8],
    content: [u8; 8],
    pub file: u64,
    pub line: u64,
}

impl FirstSight {
    pub fn new(record: &Record, file: u64, line: u64) -> Self {
        let content = hash(&Head { status: Status::Visible, ..record.head.clone() });
        let dating = hash(&(record.version, record.modified));
        Self { profile: Profile::new(&record.head, &record.data), dating, content, file, line }
    }

    /// Whether both came in one file. Each member of an archive is a file of its own.
    pub fn is_in_file_of(&self, other: &Self) -> bool {
        (self.file, line::member(self.line)) == (other.file, line::member(other.line))
    }

    /// Whether a later record of the same load is another thing under the same id.
    pub fn collides_with(&self, later: &Self, kind: IdKind) -> bool {
        match kind {
            IdKind::Unique => false,
            // Rows that say which is the newer are a list of changes.
            IdKind::Row if self.dating != later.dating => false,
            IdKind::Row if self.is_in_file_of(later) => self.content != later.content,
            IdKind::Row | IdKind::Local => self.profile.is_unrelated_to(&later.profile),
        }
    }
}
