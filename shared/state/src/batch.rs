//! Collects the rows that one commit writes.
//!
//! SlateDB goes over a batch six times, in key order. Laid out in that order in a few shared buffers, the rows cost it
//! no allocation and few visits to main memory.

use bytes::{Bytes, BytesMut};
use fonds_model::leading_bytes;

use crate::labels::LongLabels;
use crate::meta::Meta;
use crate::schema::{BODIES, HELD, META, Row, waiting_key};

/// The size of each shared buffer, which is small enough for the allocator to reuse at once.
const BUFFER_BYTES: usize = 256 << 10;
/// A value longer than this is not worth copying into key order.
const MOVED_BYTES: usize = 512;

/// Hands out many small `Bytes` from a few large allocations.
#[derive(Default)]
struct Buffers(BytesMut);

impl Buffers {
    fn keep(&mut self, pieces: &[&[u8]]) -> Bytes {
        let length = pieces.iter().map(|piece| piece.len()).sum();
        if self.0.capacity() < length {
            self.0 = BytesMut::with_capacity(BUFFER_BYTES.max(length));
        }
        pieces.iter().for_each(|piece| self.0.extend_from_slice(piece));
        self.0.split().freeze()
    }
}

/// The rows that a commit will write or delete, gathered for `Writer::write`.
#[derive(Default)]
pub struct Batch {
    rows: Vec<(Bytes, Bytes)>,
    short: Buffers,
    long: Buffers,
}

impl Batch {
    /// Sets a row, whose key is given in pieces. An empty value deletes the row, and of two values for one key the
    /// later stands.
    pub(crate) fn set(&mut self, key: &[&[u8]], value: &[u8]) -> Bytes {
        let key = self.short.keep(key);
        let value = if value.len() > MOVED_BYTES { &mut self.long } else { &mut self.short }.keep(&[value]);
        self.rows.push((key, value.clone()));
        value
    }

    /// Stores a record's `data`, and returns it as stored. Empty `data` deletes it.
    pub fn set_body(&mut self, id: &str, data: &str) -> Bytes {
        self.set(&[&[BODIES], id.as_bytes()], data.as_bytes())
    }

    /// Stores an encoded list of changed documents, and returns it as stored. Empty bytes delete the list.
    pub fn set_held_changes(&mut self, name: &str, encoded: &[u8]) -> Bytes {
        self.set(&[&[HELD], name.as_bytes()], encoded)
    }

    /// Lists a record among those that wait for a load, or takes it off that list.
    pub fn set_waiting(&mut self, load: &str, id: &str, is_waiting: bool) {
        self.set(&[&waiting_key(load, id)], if is_waiting { &[1] } else { &[] });
    }

    pub fn set_long_labels(&mut self, id: &str, labels: &LongLabels) {
        self.set(&[&[LongLabels::TABLE], id.as_bytes()], &labels.encode(Vec::new()));
    }

    pub fn set_meta(&mut self, meta: &Meta) {
        self.set(&[META], &serde_json::to_vec(meta).expect("its maps have text keys"));
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Returns the rows in key order, each key once with its last value.
    pub(super) fn sorted(&self) -> impl Iterator<Item = (Bytes, Bytes)> {
        let key = |position: usize| &self.rows[position].0[..];
        let mut order: Vec<(u128, usize)> = (0..self.rows.len()).map(|at| (leading_bytes(key(at)), at)).collect();
        order.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| key(a.1).cmp(key(b.1))).then(b.1.cmp(&a.1)));
        order.dedup_by(|a, b| a.0 == b.0 && key(a.1) == key(b.1));
        let mut buffers = Buffers::default();
        order.into_iter().map(move |(_, position)| {
            let (key, value) = &self.rows[position];
            (buffers.keep(&[key]), if value.len() > MOVED_BYTES { value.clone() } else { buffers.keep(&[value]) })
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn rows_come_out_in_key_order_with_their_last_values() {
        let (mut rng, mut batch, mut expected) = (fastrand::Rng::with_seed(1), Batch::default(), BTreeMap::new());
        for _ in 0..5000 {
            let ending: Vec<u8> = (0..rng.usize(..6)).map(|_| rng.u8(..2)).collect();
            let key = [&[0; 20][..rng.usize(..20)], &ending];
            let value = vec![rng.u8(..); rng.usize(..2 * MOVED_BYTES)];
            assert_eq!(batch.set(&key, &value), value);
            expected.insert(Bytes::from(key.concat()), Bytes::from(value));
        }
        assert_eq!(batch.sorted().collect::<Vec<_>>(), Vec::from_iter(expected));
    }
}
