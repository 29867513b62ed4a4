//! Turns a launch's raw arguments into a Rust function's parameters.

use std::ffi::c_void;
use std::ops::{Deref, DerefMut};
use std::ptr::{self, NonNull};
use std::slice;
use std::sync::atomic::{AtomicI32, AtomicI64, AtomicU8, AtomicU32, AtomicU64};

use bytemuck::Pod;

use super::Group;
use crate::backend::{Parameter, ParameterType};
use crate::kernel::for_each_tuple;
use crate::{In, InOut};

/// The elements of a buffer that belong to one group: those at [`Group::items_below`] its length.
#[derive(Debug)]
pub struct Items<'a, T>(&'a mut [T]);

impl<T> Deref for Items<'_, T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        self.0
    }
}

impl<T> DerefMut for Items<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        self.0
    }
}

pub(super) mod sealed {
    use super::{Group, Parameter, ParameterType, c_void};

    /// `Kind` only keeps the implementations apart.
    pub trait Param<Kind> {
        type Declared: Parameter;
        type Value<'a>;

        /// # Safety
        ///
        /// `argument` fits `Declared`, is laid out as for an `Entry`, and is valid for `'a`. Each
        /// group decodes it once, and nothing but this launch writes its memory meanwhile.
        unsafe fn decode<'a>(group: &Group, argument: *const c_void) -> Self::Value<'a>;
    }

    pub trait Function<Params>: Sync + 'static {
        fn parameters() -> Vec<ParameterType>;

        /// # Safety
        ///
        /// As [`Param::decode`], for one argument per parameter.
        unsafe fn call(&self, group: &Group, args: *const *const c_void);
    }

    #[derive(Debug)]
    pub struct ByValue;
    #[derive(Debug)]
    pub struct ByPointer;
    #[derive(Debug)]
    pub struct Atomically;
}
use sealed::{Atomically, ByPointer, ByValue};

/// A type that a host kernel can take. [The module](super) lists them.
pub trait HostParam<Kind>: sealed::Param<Kind> {}

impl<Kind, P: sealed::Param<Kind>> HostParam<Kind> for P {}

/// A function that takes a [`&Group`](Group) and then up to 24 [`HostParam`]s.
///
/// It cannot keep what it is lent:
///
/// ```compile_fail
/// # use offload_core::{HostKernel, host::Group};
/// fn keep(_: &Group, _: &'static [u32]) {}
/// HostKernel::new("keep", &keep);
/// ```
pub trait HostFn<Params>: sealed::Function<Params> {}

impl<Params, F: sealed::Function<Params>> HostFn<Params> for F {}

/// The memory that a pointer argument stands for.
///
/// # Safety
///
/// `argument` points to an address and a size.
#[inline]
unsafe fn elements<T>(argument: *const c_void) -> *mut [T] {
    // SAFETY: the caller's promise.
    let [address, bytes] = unsafe { argument.cast::<[u64; 2]>().read() };
    let len = (bytes as usize).checked_div(size_of::<T>()).unwrap_or(0);
    let first = match len {
        0 => NonNull::dangling().as_ptr(),
        _ => ptr::with_exposed_provenance_mut(address as usize),
    };
    ptr::slice_from_raw_parts_mut(first, len)
}

impl<T: Pod> sealed::Param<ByValue> for T {
    type Declared = T;
    type Value<'a> = T;

    #[inline]
    unsafe fn decode<'a>(_: &Group, argument: *const c_void) -> Self::Value<'a> {
        // SAFETY: the argument has `T`'s size, and any bytes are a `T`.
        unsafe { argument.cast::<T>().read_unaligned() }
    }
}

impl<T: Pod + Sync> sealed::Param<ByPointer> for &[T] {
    type Declared = In<T>;
    type Value<'a> = &'a [T];

    #[inline]
    unsafe fn decode<'a>(_: &Group, argument: *const c_void) -> Self::Value<'a> {
        // SAFETY: the memory is valid and aligned for `T`, and nothing writes it during the launch.
        unsafe { &*elements(argument) }
    }
}

impl<T: Pod + Send> sealed::Param<ByPointer> for Items<'_, T> {
    type Declared = InOut<T>;
    type Value<'a> = Items<'a, T>;

    #[inline]
    unsafe fn decode<'a>(group: &Group, argument: *const c_void) -> Self::Value<'a> {
        // SAFETY: the memory is valid and aligned for `T`, and the range is within it. No two
        // groups' ranges overlap, and this group takes its own only once.
        unsafe {
            let all = elements::<T>(argument);
            let own = group.items_below(all.len());
            Items(slice::from_raw_parts_mut(
                all.cast::<T>().add(own.start),
                own.len(),
            ))
        }
    }
}

impl<T: Pod> sealed::Param<ByPointer> for *mut [T] {
    type Declared = InOut<T>;
    type Value<'a> = *mut [T];

    #[inline]
    unsafe fn decode<'a>(_: &Group, argument: *const c_void) -> Self::Value<'a> {
        // SAFETY: the argument is a pointer parameter's.
        unsafe { elements(argument) }
    }
}

macro_rules! atomic_params {
    ($($atomic:ty: $integer:ty),*) => {$(
        impl sealed::Param<Atomically> for &[$atomic] {
            type Declared = InOut<$integer>;
            type Value<'a> = &'a [$atomic];

            #[inline]
            unsafe fn decode<'a>(_: &Group, argument: *const c_void) -> Self::Value<'a> {
                const { assert!(align_of::<$atomic>() == align_of::<$integer>()) };
                // SAFETY: the memory is valid for the integer, whose layout the atomic shares, and
                // every group reaches it through atomics only.
                unsafe { &*elements(argument) }
            }
        }
    )*};
}
atomic_params!(AtomicU8: u8, AtomicU32: u32, AtomicI32: i32, AtomicU64: u64, AtomicI64: i64);

macro_rules! host_function {
    ($(($P:ident $Kind:ident $value:ident))*) => {
        // The first `Fn` bound lets the compiler infer the parameters. The second makes the function
        // take them at any lifetime, so that it cannot keep a slice.
        impl<F, $($P: HostParam<$Kind>, $Kind),*> sealed::Function<($(($P, $Kind),)*)> for F
        where
            F: Fn(&Group, $($P),*) + for<'a> Fn(&Group, $($P::Value<'a>),*) + Sync + 'static,
        {
            fn parameters() -> Vec<ParameterType> {
                vec![$(<$P::Declared>::describe()),*]
            }

            #[inline]
            #[allow(unused_variables, unused_mut, unused_assignments, clippy::too_many_arguments)]
            unsafe fn call(&self, group: &Group, mut args: *const *const c_void) {
                fn apply<$($P),*>(function: impl Fn(&Group, $($P),*), group: &Group, $($value: $P),*) {
                    function(group, $($value),*);
                }
                $(
                    // SAFETY: there is a fitting argument for each parameter, valid during this call.
                    let $value = unsafe { $P::decode(group, args.read()) };
                    args = args.wrapping_add(1);
                )*
                apply(self, group, $($value),*);
            }
        }
    };
}
for_each_tuple!(host_function);
