//! The encoding of messages and of the journal: a versioned header, then postcard, perhaps in zstd.

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::encoding::decode_with_defaults;

const MAGIC: &[u8] = b"\0fonds";
const VERSION: u8 = 2;
const PLAIN: u8 = b'p';
const PACKED: u8 = b'z';
const HEADER_BYTES: usize = MAGIC.len() + 2;

/// Something that `decode` can read, in any stored format.
pub trait Message: DeserializeOwned {
    /// The type that format 1 stored in this one's place. Fields since added at the end get their defaults.
    type Format1: DeserializeOwned + Into<Self>;
}

/// A message from outside Fonds that no retry will make readable.
#[derive(Debug, thiserror::Error)]
#[error("the message cannot be read: {0}")]
pub struct Unreadable(pub String);

impl Unreadable {
    pub fn because(cause: impl ToString) -> Self {
        Self(cause.to_string())
    }
}

fn header(form: u8) -> Vec<u8> {
    [MAGIC, &[VERSION, form]].concat()
}

/// Whether the bytes start with the header that Fonds gives its own messages and journal parts.
pub fn is_ours(bytes: &[u8]) -> bool {
    bytes.len() >= HEADER_BYTES && bytes.starts_with(MAGIC)
}

/// Encodes a message in the current format, uncompressed.
pub fn encode(message: &impl Serialize) -> Bytes {
    const ENCODES: &str = "messages hold nothing that postcard refuses";
    let mut buffer = header(PLAIN);
    // Measuring first is cheaper than growing a buffer of many megabytes.
    buffer.reserve_exact(postcard::serialized_size(message).expect(ENCODES));
    postcard::to_extend(message, &mut buffer).expect(ENCODES);
    buffer.into()
}

/// Compresses an encoded message and gives it a checksum.
pub fn pack(encoded: &[u8]) -> Result<Bytes> {
    let mut compressor = zstd::bulk::Compressor::new(1)?;
    compressor.include_checksum(true)?;
    Ok([header(PACKED), compressor.compress(&encoded[HEADER_BYTES..])?].concat().into())
}

/// Decodes a message of any stored format, compressed or not.
///
/// The error is `Unreadable` only if Fonds did not write the message. One that Fonds wrote may carry a takedown, so if
/// it does not decode it is retried, and then kept as a dead letter.
pub fn decode<T: Message>(bytes: &[u8]) -> Result<T> {
    const DAMAGED: &str = "a message that Fonds wrote is damaged";
    if !is_ours(bytes) {
        bail!(Unreadable::because("it was not written by Fonds"));
    }
    let (version, form, body) = (bytes[MAGIC.len()], bytes[MAGIC.len() + 1], &bytes[HEADER_BYTES..]);
    let unpacked =
        (form == PACKED && version <= VERSION).then(|| zstd::decode_all(body)).transpose().context(DAMAGED)?;
    let body = unpacked.as_deref().unwrap_or(body);
    match (version, form) {
        (VERSION, PLAIN | PACKED) => postcard::from_bytes(body).context(DAMAGED),
        (1, PLAIN | PACKED) => decode_with_defaults::<T::Format1>(body).map(Into::into).context(DAMAGED),
        _ => bail!("the message was written by a newer release of Fonds; upgrade this one"),
    }
}
