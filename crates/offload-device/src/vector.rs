//! Loads and stores of 16 bytes.

use core::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};

/// `N` numbers that fill 16 bytes and are aligned to that, so that a GPU moves them at once.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C, align(16))]
pub struct Vector<T, const N: usize>(pub [T; N]);

macro_rules! vectors {
    ($($T:ty),*) => {$(
        // SAFETY: the numbers are plain data, and leave no padding.
        unsafe impl Zeroable for Vector<$T, { 16 / size_of::<$T>() }> {}
        // SAFETY: as above.
        unsafe impl Pod for Vector<$T, { 16 / size_of::<$T>() }> {}
    )*};
}
vectors!(
    u8,
    i8,
    u16,
    i16,
    u32,
    i32,
    u64,
    i64,
    f32,
    f64,
    crate::f16,
    crate::bf16
);

impl<T, const N: usize> Deref for Vector<T, N> {
    type Target = [T; N];

    #[inline(always)]
    fn deref(&self) -> &[T; N] {
        &self.0
    }
}

impl<T, const N: usize> DerefMut for Vector<T, N> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T; N] {
        &mut self.0
    }
}

/// Splits `elements` into those before the first aligned address, whole vectors, and the rest.
#[inline(always)]
pub fn vectors<T: Pod, const N: usize>(elements: &[T]) -> (&[T], &[Vector<T, N>], &[T])
where
    Vector<T, N>: Pod,
{
    bytemuck::pod_align_to(elements)
}
