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
            self.fold_side_by_side(0, totals.all_mut(), slices, step);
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
            for (subgroup, own) in totals.all_mut().chunks_exact_mut(LANES).enumerate() {
                let blame = self.blame(subgroup * LANES);
                let slices = slices_of(subgroup);
                core::mem::forget(blame);
                // A variable of its own stays in registers.
                let mut lanes = [initial; LANES];
                self.fold_side_by_side(subgroup * LANES, &mut lanes, slices, &step);
                own.copy_from_slice(&lanes);
            }
            totals
        }
    }

    /// `totals` are those of the items from `first` on.
    #[cfg(not(offload_gpu))]
    #[inline(always)]
    fn fold_side_by_side<S: Slices, T: Copy>(
        &mut self,
        first: usize,
        totals: &mut [T],
        slices: S,
        step: impl Fn(T, S::Element) -> T,
    ) {
        let (len, items) = (slices.common_len(), totals.len());
        let whole = len - len % items;
        macro_rules! round {
            ($start:expr, $count:expr) => {
                for index in 0..$count {
                    let blame = self.blame(first + index);
                    // SAFETY: a round ends at `whole`, or the last one at `len`.
                    let element = unsafe { slices.element($start + index) };
                    totals[index] = step(totals[index], element);
                    core::mem::forget(blame);
                }
            };
        }
        // Only the last round has a count that is not a constant.
        for round in 0..len / items {
            round!(round * items, items);
        }
        round!(whole, len % items);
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
