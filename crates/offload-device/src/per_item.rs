//! A variable of which each item has its own.

use core::cell::UnsafeCell;
use core::mem::{self, MaybeUninit};
use core::ops::Index;

use crate::view::Sealed;
use crate::{Item, View};

/// A `T` for each item of a group, from [`Group::map`](crate::Group::map). It lasts across phases.
///
/// A phase reads it as `values[item]`, or writes it with `&mut values` as its view. It is a register
/// on a GPU, and an array on the CPU.
// Invariants: on a GPU, the value is initialised unless this item has panicked.
#[derive(Debug)]
#[repr(transparent)]
pub struct PerItem<T, const X: usize, const Y: usize = 1, const Z: usize = 1>(
    #[cfg(offload_gpu)] UnsafeCell<MaybeUninit<T>>,
    #[cfg(not(offload_gpu))] UnsafeCell<MaybeUninit<[[[T; X]; Y]; Z]>>,
);

// SAFETY: only a view writes the cell, and that is a `&mut PerItem`.
unsafe impl<T: Sync, const X: usize, const Y: usize, const Z: usize> Sync for PerItem<T, X, Y, Z> {}

impl<T, const X: usize, const Y: usize, const Z: usize> PerItem<MaybeUninit<T>, X, Y, Z> {
    #[inline(always)]
    pub(crate) fn zeroed() -> Self {
        // The CPU keeps them on a thread's stack.
        const {
            assert!(
                size_of::<T>() * X * Y * Z <= 128 << 10,
                "a `PerItem` has at most 128 KiB"
            )
        };
        #[cfg(offload_gpu)]
        crate::gpu::__offload_per_item(const { size_of::<T>() * X * Y * Z });
        Self(UnsafeCell::new(MaybeUninit::zeroed()))
    }

    /// # Safety
    ///
    /// Each item that has not panicked has written its value.
    #[inline(always)]
    pub(crate) unsafe fn assume_init(self) -> PerItem<T, X, Y, Z> {
        // SAFETY: the layouts are the same, and any bytes are valid in a `MaybeUninit`.
        unsafe { mem::transmute_copy(&self) }
    }
}

impl<T, const X: usize, const Y: usize, const Z: usize> PerItem<T, X, Y, Z> {
    /// Where the value of the item at `index` is. On a GPU that has to be the running item.
    #[inline(always)]
    pub(crate) fn slot(&self, index: usize) -> *mut T {
        let offset = if cfg!(offload_gpu) {
            0
        } else {
            index % (X * Y * Z)
        };
        // SAFETY: the offset is within the cell.
        unsafe { self.0.get().cast::<T>().add(offset) }
    }
}

impl<T, const X: usize, const Y: usize, const Z: usize> Index<Item> for PerItem<T, X, Y, Z> {
    type Output = T;

    #[inline(always)]
    fn index(&self, item: Item) -> &T {
        // SAFETY: an item that has panicked runs no phase, so the value is initialised.
        unsafe { &*self.slot(item.index) }
    }
}

impl<T, const X: usize, const Y: usize, const Z: usize> Sealed for &mut PerItem<T, X, Y, Z> {}

impl<T: 'static, const X: usize, const Y: usize, const Z: usize> View for &mut PerItem<T, X, Y, Z> {
    type Part<'p> = &'p mut T;

    #[inline(always)]
    unsafe fn part<'p>(&self, item: Item) -> Option<Self::Part<'p>> {
        // SAFETY: as in `index`. The variable is borrowed mutably, and each item has its own slot.
        Some(unsafe { &mut *self.slot(item.index) })
    }
}

#[cfg(not(offload_gpu))]
impl<T, const X: usize, const Y: usize, const Z: usize> PerItem<T, X, Y, Z> {
    #[inline(always)]
    pub(crate) fn all(&self) -> &[T] {
        // SAFETY: on the CPU a panic unwinds, so all the values are initialised.
        unsafe { core::slice::from_raw_parts(self.slot(0), X * Y * Z) }
    }

    #[inline(always)]
    pub(crate) fn all_mut(&mut self) -> &mut [T] {
        // SAFETY: as above.
        unsafe { core::slice::from_raw_parts_mut(self.slot(0), X * Y * Z) }
    }
}
