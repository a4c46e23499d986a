//! The rows that one commit writes.
//!
//! SlateDB goes over a batch six times, in key order. Laid out in that order in a few shared
//! buffers, the rows cost it no allocation and few visits to main memory.

use bytes::{Bytes, BytesMut};

use crate::leading_bytes;

/// Small enough for the allocator to reuse at once.
const BUFFER_BYTES: usize = 256 << 10;
/// A longer value is not worth moving into key order.
const MOVED_BYTES: usize = 512;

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

#[derive(Default)]
pub struct Batch {
    rows: Vec<(Bytes, Bytes)>,
    short: Buffers,
    long: Buffers,
}

impl Batch {
    /// The key is given in pieces. An empty value deletes it, and of two values the later stands.
    pub fn set(&mut self, key: &[&[u8]], value: &[u8]) -> Bytes {
        let key = self.short.keep(key);
        let value = if value.len() > MOVED_BYTES { &mut self.long } else { &mut self.short }.keep(&[value]);
        self.rows.push((key, value.clone()));
        value
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Each key once, in order.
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
