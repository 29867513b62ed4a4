//! Splits the driver's allocations into ranges, and merges those again.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use crate::backend::Allocation;

/// One allocation of the driver's. Each block that is cut from it holds it, so a block that is
/// abandoned keeps it from being freed.
pub(super) struct Segment {
    pub allocation: Allocation,
    pub bytes: usize,
}

// SAFETY: the host's pointer is only an address here. Every other field is `Send` and `Sync`.
unsafe impl Send for Segment {}
// SAFETY: as above.
unsafe impl Sync for Segment {}

/// Some segments, and the ranges in them that no block has.
///
/// Free ranges never span two segments, and within one they never touch.
#[derive(Default)]
pub(super) struct Arena {
    /// The size of all the segments.
    pub bytes: usize,
    segments: BTreeMap<u64, Arc<Segment>>,
    /// The end of each free range, by its start.
    free: BTreeMap<u64, u64>,
    /// The length and the start of each free range.
    by_length: BTreeSet<(u64, u64)>,
}

impl Arena {
    /// Adds a segment that is all free.
    pub fn add(&mut self, segment: Arc<Segment>) {
        let start = segment.allocation.address;
        self.bytes += segment.bytes;
        self.insert(start..start + segment.bytes as u64);
        self.segments.insert(start, segment);
    }

    pub fn segment_at(&self, address: u64) -> Option<&Arc<Segment>> {
        (self.segments.range(..=address).next_back()).map(|(_, segment)| segment)
    }

    /// Takes out segments that are all free, until they add up to `enough`.
    pub fn remove_idle(&mut self, enough: usize, removed: &mut Vec<Arc<Segment>>) {
        let keep = self.bytes.saturating_sub(enough);
        self.segments.retain(|&start, segment| {
            let goes = self.bytes > keep && self.by_length.remove(&(segment.bytes as u64, start));
            if goes {
                self.free.remove(&start);
                self.bytes -= segment.bytes;
                removed.push(Arc::clone(segment));
            }
            !goes
        });
    }

    /// The shortest stretch of at least `bytes` that consists of free ranges and of `spare` ones,
    /// which are in order.
    pub fn best_fit(
        &self,
        bytes: usize,
        spare: impl Iterator<Item = Range<u64>>,
    ) -> Option<Range<u64>> {
        let mut stretches = Vec::<Range<u64>>::new();
        for range in spare.map(|range| self.with_free_neighbours(range)) {
            match stretches.last_mut() {
                Some(last) if range.start < last.end || self.continues(last.end, range.start) => {
                    last.end = range.end;
                }
                _ => stretches.push(range),
            }
        }
        let is_in_a_stretch = |start: u64| {
            let next = stretches.partition_point(|stretch| stretch.end <= start);
            stretches.get(next).is_some_and(|it| it.contains(&start))
        };
        let mut long_enough = self.by_length.range((bytes as u64, 0)..);
        let alone = long_enough.find(|(_, start)| !is_in_a_stretch(*start));
        let alone = alone.map(|&(length, start)| start..start + length);
        (alone.into_iter().chain(stretches))
            .filter(|stretch| stretch.end - stretch.start >= bytes as u64)
            .min_by_key(|stretch| stretch.end - stretch.start)
    }

    /// Makes no part of `range` free. No free range reaches into it from below.
    pub fn claim(&mut self, range: Range<u64>) {
        while let Some((&start, &end)) = self.free.range(range.clone()).next() {
            self.remove(start..end);
            if end > range.end {
                self.insert(range.end..end);
            }
        }
    }

    /// Frees a range that was claimed.
    pub fn release(&mut self, range: Range<u64>) {
        let merged = self.with_free_neighbours(range);
        self.claim(merged.clone());
        self.insert(merged);
    }

    fn with_free_neighbours(&self, range: Range<u64>) -> Range<u64> {
        let before = self.free.range(..range.start).next_back();
        let before = before.filter(|(_, end)| self.continues(**end, range.start));
        let after = self.free.get_key_value(&range.end);
        let after = after.filter(|(start, _)| self.continues(range.end, **start));
        before.map_or(range.start, |(start, _)| *start)..after.map_or(range.end, |(_, end)| *end)
    }

    /// Two allocations can be neighbours too, but no copy may span them.
    fn continues(&self, end: u64, start: u64) -> bool {
        end == start && !self.segments.contains_key(&start)
    }

    fn insert(&mut self, Range { start, end }: Range<u64>) {
        self.free.insert(start, end);
        self.by_length.insert((end - start, start));
    }

    fn remove(&mut self, Range { start, end }: Range<u64>) {
        self.free.remove(&start);
        self.by_length.remove(&(end - start, start));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two segments of 100 bytes that touch, with these ranges free.
    fn arena(free: &[Range<u64>]) -> Arena {
        let mut arena = Arena::default();
        for address in [100, 200] {
            let allocation = Allocation {
                address,
                host: None,
                zeroed: false,
                owner: Box::new(()),
            };
            let bytes = 100;
            arena.add(Arc::new(Segment { allocation, bytes }));
        }
        arena.claim(100..300);
        free.iter().for_each(|range| arena.release(range.clone()));
        arena
    }

    #[test]
    fn ranges_merge_within_a_segment_and_not_across_two() {
        let mut arena = arena(&[100..120, 150..200, 200..230, 120..150]);
        let fit = |bytes| arena.best_fit(bytes, [].into_iter());
        assert_eq!(
            [30, 31, 101].map(fit),
            [Some(200..230), Some(100..200), None]
        );
        let mut removed = Vec::new();
        arena.remove_idle(usize::MAX, &mut removed);
        assert_eq!((removed.len(), arena.bytes), (1, 100));
        assert_eq!(arena.best_fit(31, [].into_iter()), None);
    }

    #[test]
    fn spare_ranges_join_their_free_neighbours_and_each_other() {
        let arena = arena(&[110..120, 130..140, 280..300]);
        let spare = [120..130, 140..150, 150..160, 190..200, 200..245];
        let fit = |bytes| arena.best_fit(bytes, spare.clone().into_iter());
        assert_eq!(
            [10, 11, 21, 46].map(fit),
            [190..200, 280..300, 200..245, 110..160].map(Some)
        );
        assert_eq!(fit(51), None);
    }
}
