//! Numbers that several items update at once.

use core::cell::UnsafeCell;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicI32, AtomicI64, AtomicU32, AtomicU64};

use crate::Pod;

/// A number that other items may be updating too: those of any group, or with `GROUP` only of this one.
///
/// Each operation is atomic, and orders no other access. Integers wrap.
#[derive(Debug)]
#[repr(transparent)]
pub struct Atomic<T, const GROUP: bool = false>(UnsafeCell<T>);

/// The integers and floats of 32 and 64 bits.
pub trait AtomicValue: Pod + Sync + sealed::Operations {}

mod sealed {
    #[derive(Clone, Copy, Debug)]
    pub enum Operation {
        Swap,
        Add,
        Min,
        Max,
        And,
        Or,
        Xor,
    }

    /// Each function needs a pointer that is valid and aligned, to a place that is used atomically.
    pub trait Operations: Copy {
        fn apply(self, operation: Operation, value: Self) -> Self;
        unsafe fn load(place: *mut Self) -> Self;
        unsafe fn store(place: *mut Self, value: Self);
        unsafe fn fetch(place: *mut Self, operation: Operation, value: Self) -> Self;
        unsafe fn compare_exchange(place: *mut Self, old: Self, new: Self) -> Result<Self, Self>;
    }

    pub trait Integer {}
}
use sealed::{Integer, Operation, Operations};

impl<T: AtomicValue, const GROUP: bool> Atomic<T, GROUP> {
    /// The CPU runs a group's items in turn on one thread, and this type is not `Sync`.
    const IS_PLAIN: bool = GROUP && !cfg!(offload_gpu);

    /// The value.
    #[inline(always)]
    pub fn load(&self) -> T {
        // SAFETY: see `place`.
        unsafe {
            if Self::IS_PLAIN {
                *self.place()
            } else {
                T::load(self.place())
            }
        }
    }

    /// Sets the value. If several items do, one of their values stays.
    #[inline(always)]
    pub fn store(&self, value: T) {
        // SAFETY: see `place`.
        unsafe {
            if Self::IS_PLAIN {
                *self.place() = value
            } else {
                T::store(self.place(), value)
            }
        }
    }

    /// Sets the value, and returns the old one.
    #[inline(always)]
    pub fn swap(&self, value: T) -> T {
        self.fetch(Operation::Swap, value)
    }

    /// Adds to the value, and returns the old one.
    #[inline(always)]
    pub fn fetch_add(&self, value: T) -> T {
        self.fetch(Operation::Add, value)
    }

    /// Keeps the smaller of the two, and returns the old value.
    #[inline(always)]
    pub fn fetch_min(&self, value: T) -> T {
        self.fetch(Operation::Min, value)
    }

    /// Keeps the larger of the two, and returns the old value.
    #[inline(always)]
    pub fn fetch_max(&self, value: T) -> T {
        self.fetch(Operation::Max, value)
    }

    /// Sets the value to `new` if its bits are those of `current`.
    ///
    /// # Errors
    ///
    /// The old value is returned either way, as an error if it was not `current`.
    #[inline(always)]
    pub fn compare_exchange(&self, current: T, new: T) -> Result<T, T> {
        if !Self::IS_PLAIN {
            // SAFETY: see `place`.
            return unsafe { T::compare_exchange(self.place(), current, new) };
        }
        match self.load() {
            old if bytemuck::bytes_of(&old) == bytemuck::bytes_of(&current) => Ok(self.swap(new)),
            old => Err(old),
        }
    }

    #[inline(always)]
    fn fetch(&self, operation: Operation, value: T) -> T {
        if !Self::IS_PLAIN {
            // SAFETY: see `place`.
            return unsafe { T::fetch(self.place(), operation, value) };
        }
        let old = self.load();
        self.store(old.apply(operation, value));
        old
    }

    /// It is valid and aligned. Whoever uses it at the same time does so atomically.
    #[inline(always)]
    fn place(&self) -> *mut T {
        const {
            assert!(
                align_of::<T>() == size_of::<T>(),
                "this target has no such atomics"
            )
        };
        self.0.get()
    }
}

impl<T: AtomicValue + Integer, const GROUP: bool> Atomic<T, GROUP> {
    /// Keeps the bits that are also in `value`, and returns the old value.
    #[inline(always)]
    pub fn fetch_and(&self, value: T) -> T {
        self.fetch(Operation::And, value)
    }

    /// Sets the bits that are in `value`, and returns the old value.
    #[inline(always)]
    pub fn fetch_or(&self, value: T) -> T {
        self.fetch(Operation::Or, value)
    }

    /// Flips the bits that are in `value`, and returns the old value.
    #[inline(always)]
    pub fn fetch_xor(&self, value: T) -> T {
        self.fetch(Operation::Xor, value)
    }
}

macro_rules! integers {
    ($($T:ty: $Atomic:ty),*) => {$(
        impl AtomicValue for $T {}
        impl Integer for $T {}

        impl Operations for $T {
            #[inline(always)]
            fn apply(self, operation: Operation, value: Self) -> Self {
                match operation {
                    Operation::Swap => value,
                    Operation::Add => self.wrapping_add(value),
                    Operation::Min => self.min(value),
                    Operation::Max => self.max(value),
                    Operation::And => self & value,
                    Operation::Or => self | value,
                    Operation::Xor => self ^ value,
                }
            }

            #[inline(always)]
            unsafe fn load(place: *mut Self) -> Self {
                // SAFETY: the trait's contract.
                unsafe { <$Atomic>::from_ptr(place) }.load(Relaxed)
            }

            #[inline(always)]
            unsafe fn store(place: *mut Self, value: Self) {
                // SAFETY: the trait's contract.
                unsafe { <$Atomic>::from_ptr(place) }.store(value, Relaxed);
            }

            #[inline(always)]
            unsafe fn fetch(place: *mut Self, operation: Operation, value: Self) -> Self {
                // SAFETY: the trait's contract.
                let atomic = unsafe { <$Atomic>::from_ptr(place) };
                match operation {
                    Operation::Swap => atomic.swap(value, Relaxed),
                    Operation::Add => atomic.fetch_add(value, Relaxed),
                    Operation::Min => atomic.fetch_min(value, Relaxed),
                    Operation::Max => atomic.fetch_max(value, Relaxed),
                    Operation::And => atomic.fetch_and(value, Relaxed),
                    Operation::Or => atomic.fetch_or(value, Relaxed),
                    Operation::Xor => atomic.fetch_xor(value, Relaxed),
                }
            }

            #[inline(always)]
            unsafe fn compare_exchange(place: *mut Self, old: Self, new: Self) -> Result<Self, Self> {
                // SAFETY: the trait's contract.
                unsafe { <$Atomic>::from_ptr(place) }.compare_exchange(old, new, Relaxed, Relaxed)
            }
        }
    )*};
}
integers!(u32: AtomicU32, i32: AtomicI32, u64: AtomicU64, i64: AtomicI64);

macro_rules! floats {
    ($($T:ty: $Bits:ty, $add:ident from $least:expr);*) => {$(
        impl AtomicValue for $T {}

        impl Operations for $T {
            #[inline(always)]
            fn apply(self, operation: Operation, value: Self) -> Self {
                match operation {
                    Operation::Add => self + value,
                    Operation::Min => self.min(value),
                    Operation::Max => self.max(value),
                    _ => value,
                }
            }

            #[inline(always)]
            unsafe fn load(place: *mut Self) -> Self {
                // SAFETY: the contract is the same.
                Self::from_bits(unsafe { <$Bits>::load(place.cast()) })
            }

            #[inline(always)]
            unsafe fn store(place: *mut Self, value: Self) {
                // SAFETY: the contract is the same.
                unsafe { <$Bits>::store(place.cast(), value.to_bits()) }
            }

            #[inline(always)]
            unsafe fn fetch(place: *mut Self, operation: Operation, value: Self) -> Self {
                #[cfg(offload_gpu)]
                if matches!(operation, Operation::Add) && value.abs() >= $least {
                    // SAFETY: the contract is the same.
                    return unsafe { crate::gpu::$add(place, value) };
                }
                // SAFETY: the contract is the same.
                unsafe {
                    let mut old = Self::load(place);
                    while let Err(newer) = Self::compare_exchange(place, old, old.apply(operation, value)) {
                        old = newer;
                    }
                    old
                }
            }

            #[inline(always)]
            unsafe fn compare_exchange(place: *mut Self, old: Self, new: Self) -> Result<Self, Self> {
                // SAFETY: the contract is the same.
                let outcome = unsafe { <$Bits>::compare_exchange(place.cast(), old.to_bits(), new.to_bits()) };
                outcome.map(Self::from_bits).map_err(Self::from_bits)
            }
        }
    )*};
}
// NVIDIA's instruction takes a subnormal `f32` for zero. That cannot change a sum with 2^-100 or more.
floats!(f32: u32, __offload_atomic_add_f32 from 8e-31; f64: u64, __offload_atomic_add_f64 from 0.0);
