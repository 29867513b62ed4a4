//! Operations that combine the values of a subgroup's items, or of the whole group's.
//!
//! They are group code, so every item takes part. An operator need only be associative.

use crate::item::subgroup_size;
use crate::{Group, Item, PerItem, Pod};

impl<const X: usize, const Y: usize, const Z: usize> Group<X, Y, Z> {
    pub(crate) const WHOLE_SUBGROUPS: () = assert!(
        Self::ITEMS % 64 == 0,
        "the operations of subgroups, `reduce` and `scan` need a group whose size is a multiple of 64"
    );

    /// Gives each item the value of the item in its subgroup whose lane is `source(item)`, modulo the
    /// subgroup's size.
    #[inline(always)]
    pub fn shuffle<T: Pod + Sync>(
        &mut self,
        values: &PerItem<T, X, Y, Z>,
        source: impl Fn(Item) -> usize + Sync,
    ) -> PerItem<T, X, Y, Z> {
        let () = Self::WHOLE_SUBGROUPS;
        #[cfg(offload_gpu)]
        return self.shuffle_lanes(values, source);
        #[cfg(not(offload_gpu))]
        self.map(
            #[inline(always)]
            |item| {
                let index = item.index - item.lane() + source(item) % subgroup_size();
                values[Item { index, ..item }]
            },
        )
    }

    /// Gives each item a bit for each lane of its subgroup, which is set if `predicate` holds there.
    #[inline(always)]
    pub fn ballot(&mut self, predicate: impl Fn(Item) -> bool + Sync) -> PerItem<u64, X, Y, Z> {
        let () = Self::WHOLE_SUBGROUPS;
        let bits = self.map(
            #[inline(always)]
            |item| u64::from(predicate(item)) << item.lane(),
        );
        #[cfg(offload_gpu)]
        return self.vote(&bits);
        #[cfg(not(offload_gpu))]
        self.subgroup_reduce(&bits, |a, b| a | b)
    }

    /// Gives each item the combination of all its subgroup's values.
    #[inline(always)]
    pub fn subgroup_reduce<T: Pod + Sync>(
        &mut self,
        values: &PerItem<T, X, Y, Z>,
        operator: impl Fn(T, T) -> T + Sync,
    ) -> PerItem<T, X, Y, Z> {
        let mut totals = self.map(
            #[inline(always)]
            |item| values[item],
        );
        for level in 0..subgroup_size().trailing_zeros() {
            let others = self.shuffle(
                &totals,
                #[inline(always)]
                |item| item.lane() ^ (1 << level),
            );
            self.each(
                &mut totals,
                #[inline(always)]
                |item, own| {
                    let is_first = item.lane() & (1 << level) == 0;
                    *own = if is_first {
                        operator(*own, others[item])
                    } else {
                        operator(others[item], *own)
                    };
                },
            );
        }
        totals
    }

    /// Gives each item the combination of its subgroup's values up to and including its own.
    #[inline(always)]
    pub fn subgroup_scan<T: Pod + Sync>(
        &mut self,
        values: &PerItem<T, X, Y, Z>,
        operator: impl Fn(T, T) -> T + Sync,
    ) -> PerItem<T, X, Y, Z> {
        let mut sums = self.map(
            #[inline(always)]
            |item| values[item],
        );
        for level in 0..subgroup_size().trailing_zeros() {
            let earlier = self.shuffle(
                &sums,
                #[inline(always)]
                |item| item.lane().wrapping_sub(1 << level),
            );
            self.each(
                &mut sums,
                #[inline(always)]
                |item, own| {
                    if item.lane() >= 1 << level {
                        *own = operator(earlier[item], *own);
                    }
                },
            );
        }
        sums
    }

    /// The combination of all the group's values.
    #[inline(always)]
    pub fn reduce<T: Pod + Sync>(
        &mut self,
        values: &PerItem<T, X, Y, Z>,
        operator: impl Fn(T, T) -> T + Sync,
    ) -> T {
        let () = Self::WHOLE_SUBGROUPS;
        #[cfg(offload_gpu)]
        let totals = self.subgroup_reduce(values, &operator);
        #[cfg(offload_gpu)]
        let parts = self.gather_last_lanes(&totals);
        // The processor overlaps these runs. In one chain, each step would wait for the last.
        #[cfg(not(offload_gpu))]
        let parts = &{
            let (values, mut parts) = (values.all(), [T::zeroed(); 16]);
            for (part, run) in parts.iter_mut().zip(values.chunks_exact(Self::ITEMS / 16)) {
                *part = run[1..]
                    .iter()
                    .fold(run[0], |total, value| operator(total, *value));
            }
            parts
        };
        parts[1..]
            .iter()
            .fold(parts[0], |total, part| operator(total, *part))
    }

    /// Gives each item the combination of `initial` and the values of the items before it. Also
    /// returns the combination of `initial` and all the values.
    #[inline(always)]
    pub fn scan<T: Pod + Sync>(
        &mut self,
        values: &PerItem<T, X, Y, Z>,
        initial: T,
        operator: impl Fn(T, T) -> T + Sync,
    ) -> (PerItem<T, X, Y, Z>, T) {
        let () = Self::WHOLE_SUBGROUPS;
        let (mut sums, mut total) = (
            self.map(
                #[inline(always)]
                |_| initial,
            ),
            initial,
        );
        #[cfg(offload_gpu)]
        {
            let through_own = self.subgroup_scan(values, &operator);
            for (subgroup, part) in self.gather_last_lanes(&through_own).iter().enumerate() {
                self.each(&mut sums, |item, sum| {
                    *sum = if item.subgroup() == subgroup {
                        total
                    } else {
                        *sum
                    }
                });
                total = operator(total, *part);
            }
            let before = self.shuffle(&through_own, |item| item.lane().wrapping_sub(1));
            self.each(&mut sums, |item, sum| {
                if item.lane() > 0 {
                    *sum = operator(*sum, before[item]);
                }
            });
        }
        #[cfg(not(offload_gpu))]
        for (sum, value) in sums.all_mut().iter_mut().zip(values.all()) {
            (*sum, total) = (total, operator(total, *value));
        }
        (sums, total)
    }
}
