//! Decodes the binary form that messages and the rows of the state share.

use postcard::{DecodeError, DeserializerError};

/// Decodes postcard that may have been written before the last few fields were added. Postcard writes
/// false, None and an empty list as a zero, so those fields get their defaults.
pub fn decode_with_defaults<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> anyhow::Result<T> {
    const MOST_ADDED: usize = 4;
    Ok(match postcard::from_bytes(bytes) {
        Err(DeserializerError::Decode(DecodeError::Pop(_))) => {
            postcard::from_bytes(&[bytes, &[0; MOST_ADDED]].concat())?
        }
        decoded => decoded?,
    })
}
