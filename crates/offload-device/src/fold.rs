//! Loops in which the items take a slice's elements in turn.
//!
//! A loop inside a phase is one item's, and so stays scalar on the CPU. These run the items side by side.

use crate::view::Sealed;
use crate::{Group, PerItem, Pod};

/// What a fold reads: a `&[T]`, or two or three of them in a tuple. As with `zip`, the shortest one ends it.
pub trait Slices: Sealed + Copy + Sync {
    /// A copy of each slice's element at one index.
    type Element;

    #[doc(hidden)]
    fn common_len(self) -> usize;

    /// # Safety
    ///
    /// `index` is below [`common_len`](Self::common_len).
    #[doc(hidden)]
    unsafe fn element(self, index: usize) -> Self::Element;
}

impl<T: Pod + Sync> Slices for &[T] {
    type Element = T;

    #[inline(always)]
    fn common_len(self) -> usize {
        self.len()
    }

    #[inline(always)]
    unsafe fn element(self, index: usize) -> T {
        // SAFETY: the caller's promise.
        unsafe { *self.get_unchecked(index) }
    }
}

macro_rules! tuple_slices {
    ($($S:ident $index:tt),*) => {
        impl<$($S: Slices),*> Slices for ($($S,)*) {
            type Element = ($($S::Element,)*);

            #[inline(always)]
            fn common_len(self) -> usize {
                usize::MAX $(.min(self.$index.common_len()))*
            }

            #[inline(always)]
            unsafe fn element(self, index: usize) -> Self::Element {
                // SAFETY: the index is below the least of their lengths.
                unsafe { ($(self.$index.element(index),)*) }
            }
        }
    };
}
tuple_slices!(A 0, B 1);
tuple_slices!(A 0, B 1, C 2);

impl<const X: usize, const Y: usize, const Z: usize> Group<X, Y, Z> {
    /// Deals out the elements of `slices` to the items in turn. Each folds its share, from `initial` on.
    #[inline(always)]
    pub fn fold<S: Slices, T: Copy + Sync + 'static>(
        &mut self,
        slices: S,
        initial: T,
        step: impl Fn(T, S::Element) -> T + Sync,
    ) -> PerItem<T, X, Y, Z> {
        #[cfg(offload_gpu)]
        return self.map(|item| fold_share(slices, item.index, Self::ITEMS, initial, &step));
        #[cfg(not(offload_gpu))]
        {
            let mut totals = self.map(
                #[inline(always)]
                |_| initial,
            );
            self.fold_side_by_side(0, totals.all_mut(), slices, 0, &step);
            totals
        }
    }

    /// The same within each subgroup, which gets its own slices from `slices_of` its number. That
    /// suits a matrix with a row for each subgroup.
    #[inline(always)]
    pub fn subgroup_fold<S: Slices, T: Copy + Sync + 'static>(
        &mut self,
        slices_of: impl Fn(usize) -> S + Sync,
        initial: T,
        step: impl Fn(T, S::Element) -> T + Sync,
    ) -> PerItem<T, X, Y, Z> {
        let () = Self::WHOLE_SUBGROUPS;
        #[cfg(offload_gpu)]
        return self.map(|item| {
            let (slices, lanes) = (slices_of(item.subgroup()), crate::item::subgroup_size());
            fold_share(slices, item.lane(), lanes, initial, &step)
        });
        #[cfg(not(offload_gpu))]
        {
            const LANES: usize = crate::item::CPU_SUBGROUP_SIZE;
            let mut totals = self.map(
                #[inline(always)]
                |_| initial,
            );
            // Four subgroups take turns, so that a step need not wait for the last one's result.
            let quarter = self.subgroups() / 4;
            for first in 0..quarter {
                macro_rules! in_turn {
                    ($($way:literal)*) => {
                        let subgroups = [$(first + $way * quarter),*];
                        let slices = [$({
                            let blame = self.blame(subgroups[$way] * LANES);
                            let slices = slices_of(subgroups[$way]);
                            core::mem::forget(blame);
                            slices
                        }),*];
                        let rounds = usize::MAX $(.min(slices[$way].common_len() / LANES))*;
                        // A variable of its own stays in registers.
                        let mut lanes = [[initial; LANES]; 4];
                        for round in 0..rounds {$(
                            let (first, start) = (subgroups[$way] * LANES, round * LANES);
                            // SAFETY: each of the slices has that many rounds.
                            unsafe { self.fold_round(first, &mut lanes[$way], slices[$way], start, &step) };
                        )*}
                        $(totals.all_mut()[subgroups[$way] * LANES..][..LANES].copy_from_slice(&lanes[$way]);)*
                        for (subgroup, slices) in subgroups.into_iter().zip(slices) {
                            let own = &mut totals.all_mut()[subgroup * LANES..][..LANES];
                            self.fold_side_by_side(subgroup * LANES, own, slices, rounds, &step);
                        }
                    };
                }
                in_turn!(0 1 2 3);
            }
            totals
        }
    }

    /// Runs all rounds but the `done` first ones. `totals` are those of the items from `first` on.
    #[cfg(not(offload_gpu))]
    #[inline(always)]
    fn fold_side_by_side<S: Slices, T: Copy>(
        &mut self,
        first: usize,
        totals: &mut [T],
        slices: S,
        done: usize,
        step: &impl Fn(T, S::Element) -> T,
    ) {
        let (len, items) = (slices.common_len(), totals.len());
        for round in done..len / items {
            // SAFETY: there are that many whole rounds.
            unsafe { self.fold_round(first, totals, slices, round * items, step) };
        }
        let rest = len % items;
        // SAFETY: it ends at `len`.
        unsafe { self.fold_round(first, &mut totals[..rest], slices, len - rest, step) };
    }

    /// Folds one element into each of `totals`.
    ///
    /// # Safety
    ///
    /// `slices` has that many from `start` on.
    #[cfg(not(offload_gpu))]
    #[inline(always)]
    unsafe fn fold_round<S: Slices, T: Copy>(
        &mut self,
        first: usize,
        totals: &mut [T],
        slices: S,
        start: usize,
        step: &impl Fn(T, S::Element) -> T,
    ) {
        for (index, total) in totals.iter_mut().enumerate() {
            let blame = self.blame(first + index);
            // SAFETY: the caller's promise.
            *total = step(*total, unsafe { slices.element(start + index) });
            core::mem::forget(blame);
        }
    }
}

/// Folds the element at `first`, and each that is a multiple of `stride` further on.
#[cfg(offload_gpu)]
#[inline(always)]
fn fold_share<S: Slices, T>(
    slices: S,
    first: usize,
    stride: usize,
    initial: T,
    step: impl Fn(T, S::Element) -> T,
) -> T {
    let (mut total, mut index) = (initial, first);
    while index < slices.common_len() {
        // SAFETY: that is the loop's condition.
        total = step(total, unsafe { slices.element(index) });
        index += stride;
    }
    total
}
