//! Counts the values of a facet over the segments of the embedded index, exactly.
//!
//! Each segment numbers its values by itself. So the counts are added up by a hash of each value, and only the texts of
//! the winners are read.

use std::cmp::Reverse;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use fonds_model::Map;
use tantivy::columnar::StrColumn;
use tantivy::index::SegmentId;
use tantivy::{DocId, Searcher, SegmentReader};
use xxhash_rust::xxh3::xxh3_64;

use super::fields::SEPARATOR;
use crate::FacetValue;

/// A segment first offers this many times as many of its commonest values as are wanted.
const OFFERED: usize = 30;

/// For each value of a column, a hash of its key and one of its spelling.
type Hashes = Arc<[(u64, u32)]>;

/// The hashes of the values in each segment's facets. A segment never changes, so they are kept between searches.
#[derive(Default)]
pub struct FacetHashes(Mutex<Map<(SegmentId, String), Hashes>>);

impl FacetHashes {
    fn get(&self, segment: &SegmentReader, name: &str, column: &StrColumn) -> Result<Hashes> {
        let key = (segment.segment_id(), name.to_owned());
        if let Some(hashes) = self.0.lock().expect("no holder panics").get(&key) {
            return Ok(hashes.clone());
        }
        let (mut values, mut hashes) = (column.dictionary().stream()?, Vec::with_capacity(column.num_terms()));
        while values.advance() {
            let key = values.key().split(|&byte| byte == SEPARATOR as u8).next().unwrap_or_default();
            hashes.push((xxh3_64(key), xxh3_64(values.key()) as u32));
        }
        Ok(self.0.lock().expect("no holder panics").entry(key).or_insert(hashes.into()).clone())
    }

    /// Forgets the segments that have been merged away.
    pub fn keep_only(&self, searcher: &Searcher) {
        let is_there = |id| searcher.segment_readers().iter().any(|segment| segment.segment_id() == id);
        self.0.lock().expect("no holder panics").retain(|(id, _), _| is_there(*id));
    }
}

/// One segment's values of a facet that some matching work has.
pub struct SegmentCounts {
    column: StrColumn,
    hashes: Hashes,
    /// Each value's number, with its count, in order of value.
    counts: Vec<(u32, u32)>,
    /// The hashes of its commonest values.
    offered: Vec<u64>,
    /// No other value has a higher count here.
    others_at_most: u32,
}

impl SegmentCounts {
    /// Counts the values of these works, of which `wanted` will be given. A segment may lack the column.
    pub fn new(
        segment: &SegmentReader,
        name: &str,
        docs: &[DocId],
        hashes: &FacetHashes,
        wanted: usize,
    ) -> Result<Option<Self>> {
        let Some(column) = segment.fast_fields().str(name)? else { return Ok(None) };
        let (mut by_number, values) = (vec![0_u32; column.num_terms()], column.ords());
        let (mut owners, mut rows, mut numbers) = (Vec::new(), Vec::new(), Vec::new());
        for docs in docs.chunks(1024) {
            values.row_ids_for_docs(docs, &mut owners, &mut rows);
            numbers.resize(rows.len(), 0);
            values.values.get_vals(&rows, &mut numbers);
            numbers.iter().for_each(|&number| by_number[number as usize] += 1);
            owners.clear();
            rows.clear();
        }
        // Writing every pair and keeping only some is several times faster than a branch that cannot be predicted.
        let (mut counts, mut kept) = (vec![(0, 0); by_number.iter().filter(|&&count| count > 0).count() + 1], 0);
        for pair in (0..).zip(by_number) {
            counts[kept] = pair;
            kept += usize::from(pair.1 > 0);
        }
        counts.truncate(kept);

        let (hashes, most) = (hashes.get(segment, name, &column)?, wanted * OFFERED);
        // The spellings of one value lie side by side. Most values come only once, and so are not worth ranking.
        let values = counts.chunk_by(|a, b| hashes[a.0 as usize].0 == hashes[b.0 as usize].0);
        let values = values.map(|all| (Reverse(all.iter().map(|&(_, count)| count).sum::<u32>()), all[0].0));
        let mut others_at_most = u32::from(counts.len() > most);
        let mut values = Vec::from_iter(values.filter(|(Reverse(count), _)| *count > others_at_most));
        if most < values.len() {
            others_at_most = values.select_nth_unstable(most).1.0.0;
        }
        let offered = values.into_iter().take(most).map(|(_, number)| hashes[number as usize].0).collect();
        Ok(Some(Self { column, hashes, counts, offered, others_at_most }))
    }

    /// The number, hashes and count of each value that may be one of `keys`.
    fn among(&self, keys: &Sieve) -> impl Iterator<Item = (u32, (u64, u32), u64)> {
        let values = self.counts.iter().map(|&(number, count)| (number, self.hashes[number as usize], count.into()));
        values.filter(|(_, (key, _), _)| keys.0[*key as u16 as usize])
    }
}

/// Says which last 16 bits some hashes have. It turns most others away faster than a map does.
struct Sieve(Vec<bool>);

impl Sieve {
    fn of(totals: &Map<u64, u64>) -> Self {
        let mut sieve = vec![false; 1 << u16::BITS];
        totals.keys().for_each(|&key| sieve[key as u16 as usize] = true);
        Self(sieve)
    }
}

/// Adds up the counts of the values with these hashes.
fn totals(segments: &[&SegmentCounts], keys: impl Iterator<Item = u64>) -> Map<u64, u64> {
    let mut totals = Map::from_iter(keys.map(|key| (key, 0)));
    let sieve = Sieve::of(&totals);
    for (_, (key, _), count) in segments.iter().flat_map(|segment| segment.among(&sieve)) {
        totals.get_mut(&key).into_iter().for_each(|total| *total += count);
    }
    totals
}

/// The `most` commonest values of a facet, each in its commonest spelling.
pub fn commonest(segments: &[&SegmentCounts], most: usize) -> Result<Vec<FacetValue>> {
    let least_of = |totals: &Map<u64, u64>| {
        let mut counts = Vec::from_iter(totals.values().copied().map(Reverse));
        if (1..=counts.len()).contains(&most) { counts.select_nth_unstable(most - 1).1.0 } else { 1 }
    };
    let mut winners = totals(segments, segments.iter().flat_map(|segment| &segment.offered).copied());
    // A value that no segment offered could still win, unless the last winner has more than it could have.
    if least_of(&winners) <= segments.iter().map(|segment| u64::from(segment.others_at_most)).sum() {
        let all = segments.iter().flat_map(|of| of.counts.iter().map(|&(number, _)| of.hashes[number as usize].0));
        winners = totals(segments, all);
    }
    let least = least_of(&winners);
    winners.retain(|_, total| *total >= least);

    // For each spelling of each winner: its count, and a segment and number at which to read it.
    let (mut spellings, sieve) = (Map::<(u64, u32), (u64, &StrColumn, u32)>::default(), Sieve::of(&winners));
    for segment in segments {
        // Of the many values that may tie for the last places, only the first few of a segment can win.
        let (mut tied, mut last_tied) = (0, None);
        for (number, (key, spelling), count) in segment.among(&sieve) {
            let Some(&total) = winners.get(&key) else { continue };
            tied += usize::from(total == least && last_tied.replace(key) != Some(key));
            if total > least || tied <= most {
                spellings.entry((key, spelling)).or_insert((0, &segment.column, number)).0 += count;
            }
        }
    }
    let mut found = Vec::new();
    for ((key, _), (count, column, number)) in spellings {
        let mut text = String::new();
        column.ord_to_str(number.into(), &mut text)?;
        let (folded, spelt) = text.split_once(SEPARATOR).unwrap_or((&text, &text));
        found.push((Reverse(winners[&key]), folded.to_owned(), Reverse(count), spelt.to_owned()));
    }
    found.sort_unstable();
    found.dedup_by(|a, b| a.1 == b.1);
    Ok(found.into_iter().take(most).map(|(Reverse(count), _, _, value)| FacetValue { value, count }).collect())
}
