//! How a phase's memory is divided among its items.

use crate::{Item, Pod};

/// Memory that gives each item of a phase a part of its own.
///
/// | View | An item's part |
/// |---|---|
/// | `()` | Nothing |
/// | `&[T]`, `&Chunk`, `&Row` | A copy of the element at its index |
/// | [`Window`](crate::Window) | A copy of the matrix's element beneath it |
/// | `&mut PerItem` | `&mut T` |
/// | The methods of [`GroupSlice`](crate::GroupSlice), [`Tile`](crate::Tile) and [`Atomics`](crate::Atomics) | See each |
/// | A tuple of up to six views | A tuple of parts |
///
/// An item that lacks a part of any of the views skips the phase.
pub trait View: Sealed {
    /// What one item gets.
    type Part<'p>;

    /// Whether the items write memory that others can see, so that the phase needs barriers.
    #[doc(hidden)]
    const WRITES_GROUP_MEMORY: bool = false;

    /// Panics unless the items of such a group can cover it. Has the compiler check that all of
    /// them agree on what it is.
    #[doc(hidden)]
    #[inline(always)]
    fn check(&self, _group_size: [usize; 3]) {}

    /// How many items at the start of each row have no part.
    #[doc(hidden)]
    #[inline(always)]
    fn row_start(&self) -> usize {
        0
    }

    /// Where the items that may have a part end, counting from `first` in its row.
    #[doc(hidden)]
    #[inline(always)]
    fn row_len(&self, _first: Item) -> usize {
        usize::MAX
    }

    /// Whether the item is between those two. A GPU asks this, which can take fewer instructions to answer.
    #[doc(hidden)]
    #[inline(always)]
    fn covers(&self, item: Item) -> bool {
        self.row_len(item) != 0
    }

    /// The parts of different items do not overlap, unless they are atomic.
    ///
    /// # Safety
    ///
    /// The view [`covers`](Self::covers) the item. Each item gets its part once, and gives it
    /// up before the view goes. No item is outside the phase meanwhile.
    #[doc(hidden)]
    unsafe fn part<'p>(&self, item: Item) -> Option<Self::Part<'p>>;
}

/// A trait for which users could write an unsound `part` must not be theirs to implement.
pub trait Sealed {}

/// Has the build fail unless every item of the group gets here with the same `address` and `value`.
#[inline(always)]
#[allow(unused_variables, reason = "the CPU runs group code once")]
pub(crate) fn require_uniform<T>(address: *const T, value: usize) {
    #[cfg(offload_gpu)]
    crate::gpu::__offload_uniform(address.cast(), value);
}

impl<T> Sealed for &[T] {}

impl<T: Pod> View for &[T] {
    type Part<'p> = T;

    #[inline(always)]
    fn row_len(&self, first: Item) -> usize {
        self.len().saturating_sub(first.index)
    }

    #[inline(always)]
    unsafe fn part<'p>(&self, item: Item) -> Option<Self::Part<'p>> {
        // SAFETY: the index of an item that is covered is below the length.
        Some(unsafe { *self.get_unchecked(item.index) })
    }
}

macro_rules! tuple_view {
    ($($V:ident $index:tt),*) => {
        impl<$($V),*> Sealed for ($($V,)*) {}

        #[allow(unused_variables, unused_unsafe, reason = "the empty tuple has no views")]
        impl<$($V: View),*> View for ($($V,)*) {
            type Part<'p> = ($($V::Part<'p>,)*);
            const WRITES_GROUP_MEMORY: bool = false $(|| $V::WRITES_GROUP_MEMORY)*;

            #[inline(always)]
            fn check(&self, group_size: [usize; 3]) {
                $(self.$index.check(group_size);)*
            }

            #[inline(always)]
            fn row_start(&self) -> usize {
                0usize $(.max(self.$index.row_start()))*
            }

            #[inline(always)]
            fn row_len(&self, first: Item) -> usize {
                usize::MAX $(.min(self.$index.row_len(first)))*
            }

            #[inline(always)]
            fn covers(&self, item: Item) -> bool {
                true $(& self.$index.covers(item))*
            }

            #[inline(always)]
            unsafe fn part<'p>(&self, item: Item) -> Option<Self::Part<'p>> {
                // SAFETY: the contract is the same for each, and their borrows are disjoint.
                unsafe { Some(($(self.$index.part(item)?,)*)) }
            }
        }
    };
}
tuple_view!();
tuple_view!(A 0, B 1);
tuple_view!(A 0, B 1, C 2);
tuple_view!(A 0, B 1, C 2, D 3);
tuple_view!(A 0, B 1, C 2, D 3, E 4);
tuple_view!(A 0, B 1, C 2, D 3, E 4, F 5);
