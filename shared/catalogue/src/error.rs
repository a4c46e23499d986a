//! The error that every operation returns: a kind for the caller, and a cause for people.

use fonds_index::{InvalidQuery, MissingIndex};

/// The result of an operation on a catalogue.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What a caller can do about an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The id, block, load or catalogue that was named does not exist.
    NotFound,
    /// The request or its file is malformed, so repeating it will not help.
    Invalid,
    /// The operation was refused, since it could lose or publish something. The message says how to go on.
    Refused,
    /// There is no index to read. A reindex builds one.
    IndexMissing,
    /// The work was accepted, but is not searchable yet. It can be waited for again.
    TimedOut,
    /// Whoever was reading the output has stopped, so nothing needs reporting.
    OutputClosed,
    /// The store, a queue or the index has failed. The operation can be repeated.
    Failed,
}

/// Why an operation failed.
#[derive(Debug, thiserror::Error)]
#[error("{cause:#}")]
pub struct Error {
    pub kind: ErrorKind,
    cause: anyhow::Error,
}

impl Error {
    pub fn new(kind: ErrorKind, cause: impl Into<anyhow::Error>) -> Self {
        Self { kind, cause: cause.into() }
    }
}

impl From<anyhow::Error> for Error {
    /// Keeps the kind of an error that has only been given more context.
    fn from(cause: anyhow::Error) -> Self {
        let kind = match (cause.downcast_ref::<Self>(), cause.downcast_ref::<std::io::Error>()) {
            (Some(inner), _) => inner.kind,
            (_, Some(error)) if error.kind() == std::io::ErrorKind::BrokenPipe => ErrorKind::OutputClosed,
            _ if cause.is::<InvalidQuery>() => ErrorKind::Invalid,
            _ if cause.is::<MissingIndex>() => ErrorKind::IndexMissing,
            _ => ErrorKind::Failed,
        };
        Self { kind, cause }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        anyhow::Error::new(error).into()
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::new(ErrorKind::Failed, error)
    }
}

/// Returns an error of this kind, with a message as for `format!`.
macro_rules! fail {
    ($kind:ident, $($message:tt)+) => {
        return Err($crate::Error::new($crate::ErrorKind::$kind, anyhow::anyhow!($($message)+)))
    };
}

pub(crate) use fail;
