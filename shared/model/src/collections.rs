//! Maps, sets and sorting whose order does not depend on a random hash.

/// A map that iterates in the order of insertion. A pass over one map therefore reads the memory of others in order
/// too, and a simulation's seed fixes that order.
pub type Map<K, V> = indexmap::IndexMap<K, V, foldhash::fast::RandomState>;

/// A set that iterates in the order of insertion, like `Map`.
pub type Set<T> = indexmap::IndexSet<T, foldhash::fast::RandomState>;

/// Packs a key's first 16 bytes into a number that sorts as they do. Comparing these numbers first spares most
/// comparisons a visit to the heap.
pub fn leading_bytes(key: &[u8]) -> u128 {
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
