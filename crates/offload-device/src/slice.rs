//! Memory that belongs to one group, and the ways to divide it among the items.

use core::cell::UnsafeCell;
use core::marker::{PhantomData, PhantomPinned};
use core::ops::{Bound, Deref, DerefMut, RangeBounds};
use core::ptr::{self, NonNull};
use core::{fmt, slice};

use crate::item::subgroup_size;
use crate::view::{Sealed, require_uniform};
use crate::{Atomic, AtomicValue, Group, Item, Pod, View};

/// Elements that only one group uses: its [`Chunk`](crate::Chunk) or [`Row`](crate::Row) of a buffer,
/// or [`Shared`] memory.
///
/// Any code can read it as a `[T]`. Only a phase can write it, through one of these views.
// On a GPU each item holds the `&mut`, so `PhantomPinned` keeps the compiler from taking it for unique.
#[repr(transparent)]
pub struct GroupSlice<T>(PhantomPinned, UnsafeCell<[T]>);

// SAFETY: the elements are written only through a `&mut GroupSlice`.
unsafe impl<T: Sync> Sync for GroupSlice<T> {}

impl<T> Deref for GroupSlice<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: a phase that writes it needs a `&mut`, and has a barrier on both sides.
        unsafe { &*self.1.get() }
    }
}

impl<T: fmt::Debug> fmt::Debug for GroupSlice<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl<T> GroupSlice<T> {
    #[inline(always)]
    pub(crate) fn from_raw(start: *mut T, len: usize) -> *mut Self {
        ptr::slice_from_raw_parts_mut(start, len) as *mut Self
    }
}

impl<T: Pod> GroupSlice<T> {
    /// The elements before `middle`, and those from there on.
    ///
    /// # Panics
    ///
    /// If `middle` is past the end.
    #[inline(always)]
    #[track_caller]
    pub fn split_at_mut(&mut self, middle: usize) -> (&mut Self, &mut Self) {
        let (start, rest) = (self.1.get().cast::<T>(), self[middle..].len());
        // SAFETY: the two are disjoint parts of `self`.
        unsafe {
            (
                &mut *Self::from_raw(start, middle),
                &mut *Self::from_raw(start.add(middle), rest),
            )
        }
    }

    /// The elements in `range`. A range that goes past the end is cut off there.
    #[inline(always)]
    pub fn part_mut(&mut self, range: impl RangeBounds<usize>) -> &mut Self {
        let end = match range.end_bound() {
            Bound::Included(last) => last.saturating_add(1),
            Bound::Excluded(end) => *end,
            Bound::Unbounded => usize::MAX,
        };
        let start = match range.start_bound() {
            Bound::Included(start) => *start,
            Bound::Excluded(before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = end.min(self.len());
        self.split_at_mut(end).0.split_at_mut(start.min(end)).1
    }

    /// Gives each item the element at its index.
    ///
    /// The phase panics if there are more elements than items.
    #[inline(always)]
    pub fn per_item(&mut self) -> impl for<'p> View<Part<'p> = &'p mut T> {
        self.partition(OneEach)
    }

    /// Gives each item `len` consecutive elements. The last block can be shorter.
    ///
    /// The phase panics if there are more blocks than items.
    #[inline(always)]
    pub fn blocks(&mut self, len: usize) -> impl for<'p> View<Part<'p> = &'p mut [T]> {
        self.partition(Blocks(len))
    }

    /// Deals out any number of elements to the items in turn. Neighbouring items get neighbouring
    /// elements, which is what a GPU's memory does fastest.
    #[inline(always)]
    pub fn strided(&mut self) -> impl for<'p> View<Part<'p> = Strided<'p, T>> {
        self.partition(InTurn)
    }

    /// Gives the first item of each subgroup the element at that subgroup's number. Elements beyond
    /// the number of subgroups are left alone.
    #[inline(always)]
    pub fn per_subgroup(&mut self) -> impl for<'p> View<Part<'p> = &'p mut T> {
        self.partition(OnePerSubgroup)
    }

    /// Gives each subgroup a row of `width` elements, and deals that out to its items in turn. Rows
    /// beyond the number of subgroups are left alone.
    #[inline(always)]
    pub fn subgroup_rows(&mut self, width: usize) -> impl for<'p> View<Part<'p> = Strided<'p, T>> {
        self.partition(SubgroupRows(width))
    }

    /// Gives every item all the elements, as atomics.
    #[inline(always)]
    pub fn atomic(&mut self) -> impl for<'p> View<Part<'p> = &'p [Atomic<T, true>]>
    where
        T: AtomicValue,
    {
        self.partition(Atomically::<true>)
    }

    /// Gives every item all the elements, as a raw pointer. This is the way out for what no other
    /// view can say: it is `unsafe` to use, and no item may touch an element that another writes.
    #[inline(always)]
    pub fn raw(&mut self) -> impl for<'p> View<Part<'p> = NonNull<[T]>> {
        self.partition(Unchecked)
    }

    #[inline(always)]
    fn partition<R: Rule<T>>(&mut self, rule: R) -> Partition<'_, T, R> {
        // SAFETY: the elements are this group's, and are borrowed.
        unsafe { Partition::new(self.1.get().cast(), self.len(), rule) }
    }
}

/// Borrowed elements, and the rule by which the items divide them.
pub(crate) struct Partition<'a, T, R> {
    start: *mut T,
    len: usize,
    rule: R,
    borrow: PhantomData<&'a mut [T]>,
}

impl<T, R> Partition<'_, T, R> {
    /// # Safety
    ///
    /// For the lifetime, the elements are valid, and are used only as the parts that `rule` gives.
    #[inline(always)]
    pub unsafe fn new(start: *mut T, len: usize, rule: R) -> Self {
        Self {
            start,
            len,
            rule,
            borrow: PhantomData,
        }
    }
}

/// Says which of `len` elements each item gets. No two get the same one, except atomically.
pub(crate) trait Rule<T> {
    type Part<'p>;

    /// Whatever else than the length the parts depend on.
    #[inline(always)]
    fn parameter(&self) -> usize {
        0
    }

    /// How many of the group's first items have a part, if that has to cover all the elements.
    #[inline(always)]
    fn items_needed(&self, _len: usize) -> Option<usize> {
        None
    }

    /// # Safety
    ///
    /// As [`View::part`], for an item that is among the needed ones.
    unsafe fn part<'p>(&self, start: *mut T, len: usize, item: Item) -> Option<Self::Part<'p>>;
}

impl<T, R> Sealed for Partition<'_, T, R> {}

impl<T, R: Rule<T>> View for Partition<'_, T, R> {
    type Part<'p> = R::Part<'p>;
    const WRITES_GROUP_MEMORY: bool = true;

    #[inline(always)]
    #[track_caller]
    fn check(&self, [x, y, z]: [usize; 3]) {
        require_uniform(self.start, self.len);
        require_uniform(self.start, self.rule.parameter());
        let needed = self.rule.items_needed(self.len).unwrap_or(0);
        assert!(
            needed <= x * y * z,
            "the view has more parts than the group has items"
        );
    }

    #[inline(always)]
    fn row_len(&self, first: Item) -> usize {
        (self.rule.items_needed(self.len))
            .map_or(usize::MAX, |items| items.saturating_sub(first.index))
    }

    #[inline(always)]
    unsafe fn part<'p>(&self, item: Item) -> Option<Self::Part<'p>> {
        // SAFETY: the caller's promise, given what `row_len` returns.
        unsafe { self.rule.part(self.start, self.len, item) }
    }
}

struct OneEach;

impl<T: Pod> Rule<T> for OneEach {
    type Part<'p> = &'p mut T;

    #[inline(always)]
    fn items_needed(&self, len: usize) -> Option<usize> {
        Some(len)
    }

    #[inline(always)]
    unsafe fn part<'p>(&self, start: *mut T, _: usize, item: Item) -> Option<Self::Part<'p>> {
        // SAFETY: the index is below the length, and is this item's alone.
        Some(unsafe { &mut *start.add(item.index) })
    }
}

struct Blocks(usize);

impl<T: Pod> Rule<T> for Blocks {
    type Part<'p> = &'p mut [T];

    #[inline(always)]
    fn parameter(&self) -> usize {
        self.0
    }

    #[inline(always)]
    fn items_needed(&self, len: usize) -> Option<usize> {
        Some(len.div_ceil(self.0))
    }

    #[inline(always)]
    unsafe fn part<'p>(&self, start: *mut T, len: usize, item: Item) -> Option<Self::Part<'p>> {
        let first = item.index.wrapping_mul(self.0);
        // SAFETY: a needed item's block starts below the length, and ends there at the latest.
        Some(unsafe {
            slice::from_raw_parts_mut(start.add(first), self.0.min(len.wrapping_sub(first)))
        })
    }
}

struct InTurn;

impl<T: Pod> Rule<T> for InTurn {
    type Part<'p> = Strided<'p, T>;

    #[inline(always)]
    unsafe fn part<'p>(&self, start: *mut T, len: usize, item: Item) -> Option<Self::Part<'p>> {
        Some(Strided {
            start,
            len,
            next: item.index,
            step: item.items(),
            borrow: PhantomData,
        })
    }
}

struct OnePerSubgroup;

impl<T: Pod> Rule<T> for OnePerSubgroup {
    type Part<'p> = &'p mut T;

    #[inline(always)]
    unsafe fn part<'p>(&self, start: *mut T, len: usize, item: Item) -> Option<Self::Part<'p>> {
        // SAFETY: the index is below the length, and one item of the subgroup gets it.
        (item.lane() == 0 && item.subgroup() < len)
            .then(|| unsafe { &mut *start.add(item.subgroup()) })
    }
}

struct SubgroupRows(usize);

impl<T: Pod> Rule<T> for SubgroupRows {
    type Part<'p> = Strided<'p, T>;

    #[inline(always)]
    fn parameter(&self) -> usize {
        self.0
    }

    #[inline(always)]
    unsafe fn part<'p>(&self, start: *mut T, len: usize, item: Item) -> Option<Self::Part<'p>> {
        let first = item
            .subgroup()
            .checked_mul(self.0)
            .filter(|first| *first < len)?;
        // The last subgroup of a group can have fewer items.
        let step = subgroup_size().min(item.items() - (item.index - item.lane()));
        // SAFETY: the row starts below the length.
        let (start, len) = (unsafe { start.add(first) }, self.0.min(len - first));
        Some(Strided {
            start,
            len,
            next: item.lane(),
            step,
            borrow: PhantomData,
        })
    }
}

pub(crate) struct Atomically<const GROUP: bool>;

impl<T: AtomicValue, const GROUP: bool> Rule<T> for Atomically<GROUP> {
    type Part<'p> = &'p [Atomic<T, GROUP>];

    #[inline(always)]
    unsafe fn part<'p>(&self, start: *mut T, len: usize, _: Item) -> Option<Self::Part<'p>> {
        // SAFETY: an `Atomic<T>` is a transparent `T`, and everyone else who has these has them so.
        Some(unsafe { slice::from_raw_parts(start.cast(), len) })
    }
}

pub(crate) struct Unchecked;

impl<T> Rule<T> for Unchecked {
    type Part<'p> = NonNull<[T]>;

    #[inline(always)]
    unsafe fn part<'p>(&self, start: *mut T, len: usize, _: Item) -> Option<Self::Part<'p>> {
        NonNull::new(ptr::slice_from_raw_parts_mut(start, len))
    }
}

/// One item's share of some elements. It yields each with its index among them.
// Invariants: this value alone has the elements at `next`, `next + step` and so on, below `len`.
#[derive(Debug)]
pub struct Strided<'p, T> {
    start: *mut T,
    len: usize,
    next: usize,
    step: usize,
    borrow: PhantomData<&'p mut T>,
}

impl<'p, T> Iterator for Strided<'p, T> {
    type Item = (usize, &'p mut T);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let index = self.next;
        (index < self.len).then(|| {
            self.next = index.wrapping_add(self.step);
            // SAFETY: the invariant, and each index is yielded once.
            (index, unsafe { &mut *self.start.add(index) })
        })
    }
}

/// `N` elements of a group's fast memory, from [`Group::shared`]. It is used as a [`GroupSlice`].
#[derive(Debug)]
pub struct Shared<T, const N: usize>(
    #[cfg(offload_gpu)] *mut T,
    #[cfg(not(offload_gpu))] UnsafeCell<[T; N]>,
);

// SAFETY: as for `GroupSlice`.
unsafe impl<T: Sync, const N: usize> Sync for Shared<T, N> {}

impl<T: Pod, const N: usize> Shared<T, N> {
    #[inline(always)]
    pub(crate) fn new<const X: usize, const Y: usize, const Z: usize>(
        group: &mut Group<X, Y, Z>,
        init: impl Fn(usize) -> T + Sync,
    ) -> Self {
        #[cfg(offload_gpu)]
        let mut shared = Self(
            crate::gpu::__offload_shared(const { size_of::<[T; N]>() }, const { align_of::<T>() })
                .cast(),
        );
        #[cfg(not(offload_gpu))]
        let mut shared = Self(UnsafeCell::new([T::zeroed(); N]));
        #[cfg(offload_gpu)]
        group.each(shared.strided(), |_, part| {
            part.for_each(|(index, value)| *value = init(index))
        });
        #[cfg(not(offload_gpu))]
        for first in (0..N).step_by(X * Y * Z) {
            let part = shared.part_mut(first..first + X * Y * Z);
            group.each(
                part.per_item(),
                #[inline(always)]
                |item, value| *value = init(first + item.index),
            );
        }
        shared
    }
}

impl<T, const N: usize> Shared<T, N> {
    #[inline(always)]
    fn elements(&self) -> *mut GroupSlice<T> {
        #[cfg(offload_gpu)]
        return GroupSlice::from_raw(self.0, N);
        #[cfg(not(offload_gpu))]
        GroupSlice::from_raw(self.0.get().cast(), N)
    }
}

impl<T, const N: usize> Deref for Shared<T, N> {
    type Target = GroupSlice<T>;

    #[inline(always)]
    fn deref(&self) -> &GroupSlice<T> {
        // SAFETY: this value owns the elements.
        unsafe { &*self.elements() }
    }
}

impl<T, const N: usize> DerefMut for Shared<T, N> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut GroupSlice<T> {
        // SAFETY: as above.
        unsafe { &mut *self.elements() }
    }
}
