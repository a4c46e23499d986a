//! What the stages have in common: messages, stores, the index and the SQS batch adapter.

pub mod aws;
pub mod chores;
pub mod clock;
pub mod config;
pub mod index;
pub mod lambda;
pub mod messaging;
pub mod metrics;
pub mod patience;
pub mod receipts;
pub mod rejects;
pub mod stage;
pub mod state;
pub mod store;
pub mod trail;

use std::sync::Arc;

/// These iterate in the order of insertion. So a pass over one reads the others' memory in order too,
/// and a simulation's seed fixes that order.
pub type Map<K, V> = indexmap::IndexMap<K, V, foldhash::fast::RandomState>;
pub type Set<T> = indexmap::IndexSet<T, foldhash::fast::RandomState>;

/// The outside world as every stage sees it.
#[derive(Clone)]
pub struct Services {
    pub store: store::Store,
    pub post: Arc<dyn messaging::Post>,
    pub clock: Arc<dyn clock::Clock>,
}

/// Sixteen random hexadecimal digits.
pub fn random_name() -> String {
    format!("{:016x}", fastrand::u64(..))
}

/// Decodes postcard that may have been written before the last few fields were added. Postcard writes
/// false, None and an empty list as a zero, so those fields get their defaults.
fn decode_with_defaults<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> postcard::Result<T> {
    const MOST_ADDED: usize = 4;
    match postcard::from_bytes(bytes) {
        Err(postcard::Error::DeserializeUnexpectedEnd) => postcard::from_bytes(&[bytes, &[0; MOST_ADDED]].concat()),
        decoded => decoded,
    }
}

/// Sorts as the key does, as far as it goes, and spares most comparisons a visit to the heap.
fn leading_bytes(key: &[u8]) -> u128 {
    let (mut leading, length) = ([0; 16], key.len().min(16));
    leading[..length].copy_from_slice(&key[..length]);
    u128::from_be_bytes(leading)
}

/// Sorts names, and drops the repeats.
pub fn sort_distinct<T: AsRef<str>>(names: &mut Vec<T>) {
    let mut keyed: Vec<(u128, T)> =
        names.drain(..).map(|name| (leading_bytes(name.as_ref().as_bytes()), name)).collect();
    keyed.sort_by(|a, b| a.0.cmp(&b.0).then_with(|| a.1.as_ref().cmp(b.1.as_ref())));
    keyed.dedup_by(|a, b| a.0 == b.0 && a.1.as_ref() == b.1.as_ref());
    names.extend(keyed.into_iter().map(|(_, name)| name));
}
