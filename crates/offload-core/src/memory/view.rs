//! Borrowed parts of buffers, and the traits that let work take either.

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};

use bytemuck::Pod;

use crate::backend::Place;
use crate::error::invalid;
use crate::tracking::resource::Resource;
use crate::{Buffer, Result};

/// Some consecutive elements of a resource, with nothing said about who may write them.
#[derive(Clone, Copy)]
pub(crate) struct Span<'a, T> {
    pub resource: &'a Resource,
    pub address: u64,
    pub len: usize,
    elements: PhantomData<T>,
}

impl<'a, T: Pod> Span<'a, T> {
    #[inline]
    pub fn new(resource: &'a Resource, address: u64, len: usize) -> Self {
        Self {
            resource,
            address,
            len,
            elements: PhantomData,
        }
    }

    #[inline]
    pub fn as_bytes(self) -> Span<'a, u8> {
        Span::new(self.resource, self.address, self.len * size_of::<T>())
    }

    #[inline]
    pub fn place(self) -> Place<'a> {
        self.resource.place(self.address)
    }

    /// The `len` elements from `start`, which the caller has checked.
    #[inline]
    pub fn part(self, start: usize, len: usize) -> Self {
        Self::new(
            self.resource,
            self.address + (start * size_of::<T>()) as u64,
            len,
        )
    }

    pub fn cast<U: Pod>(self) -> Result<Span<'a, U>> {
        let (bytes, name) = (self.as_bytes().len, type_name::<U>());
        if bytes.checked_rem(size_of::<U>()) != Some(0) {
            return Err(invalid!("{bytes} bytes are not a whole number of `{name}`"));
        }
        // The host's address of mapped memory can differ from the device's.
        let (block, alignment) = (self.resource.block(), align_of::<U>() as u64);
        let start = block
            .host
            .map_or(block.address, |host| host.addr().get() as u64);
        let on_host = start.wrapping_add(self.address.wrapping_sub(block.address));
        if bytes > 0 && !(self.address | on_host).is_multiple_of(alignment) {
            return Err(invalid!(
                "the address {:#x} is not aligned to the {alignment} bytes of `{name}`",
                self.address
            ));
        }
        Ok(Span::new(
            self.resource,
            self.address,
            bytes / size_of::<U>(),
        ))
    }

    pub fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        // In 128 bits, `..=usize::MAX` is merely out of bounds.
        let start = match range.start_bound() {
            Bound::Included(&start) => start as u128,
            Bound::Excluded(&start) => start as u128 + 1,
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&end) => end as u128 + 1,
            Bound::Excluded(&end) => end as u128,
            Bound::Unbounded => self.len as u128,
        };
        if start > end || end > self.len as u128 {
            return Err(invalid!(
                "the range {start}..{end} is out of bounds for {} elements",
                self.len
            ));
        }
        Ok(self.part(start as usize, (end - start) as usize))
    }
}

impl<T> fmt::Debug for Span<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "[{}; {}] at {:#x}",
            type_name::<T>(),
            self.len,
            self.address
        )
    }
}

/// A part of a [`Buffer`] that work can read.
#[derive(Clone, Copy, Debug)]
pub struct View<'a, T>(pub(crate) Span<'a, T>);

/// A part of a [`Buffer`] that work can write.
///
/// Work is tracked per buffer, so work on different parts of one buffer still runs in order.
#[derive(Debug)]
pub struct ViewMut<'a, T>(pub(crate) Span<'a, T>);

impl<'a, T: Pod> View<'a, T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.0.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.0.len == 0
    }

    /// The device's address of the first element.
    pub fn as_raw(&self) -> u64 {
        self.0.address
    }

    /// A part of this view.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if the range is out of bounds.
    pub fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        self.0.slice(range).map(Self)
    }

    /// The same memory as elements of another type.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if it is not a whole number of them, or is not aligned for them.
    pub fn cast<U: Pod>(self) -> Result<View<'a, U>> {
        self.0.cast().map(View)
    }

    /// The same memory as bytes.
    pub fn into_bytes(self) -> View<'a, u8> {
        View(self.0.as_bytes())
    }
}

impl<'a, T: Pod> ViewMut<'a, T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.0.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.0.len == 0
    }

    /// The device's address of the first element.
    pub fn as_raw(&self) -> u64 {
        self.0.address
    }

    /// A part of this view, to read.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if the range is out of bounds.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<View<'_, T>> {
        self.0.slice(range).map(View)
    }

    /// A part of this view, to write.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if the range is out of bounds.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<ViewMut<'_, T>> {
        self.view_mut().into_slice(range)
    }

    pub(crate) fn into_slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        self.0.slice(range).map(Self)
    }

    /// The elements before `middle`, and those from there on.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if `middle` is past the end.
    pub fn split_at(self, middle: usize) -> Result<(Self, Self)> {
        self.0.resource.block().usage.note_split();
        Ok((Self(self.0.slice(..middle)?), Self(self.0.slice(middle..)?)))
    }

    /// The same memory as elements of another type.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if it is not a whole number of them, or is not aligned for them.
    pub fn cast<U: Pod>(self) -> Result<ViewMut<'a, U>> {
        self.0.cast().map(ViewMut)
    }

    /// The same memory as bytes.
    pub fn into_bytes(self) -> ViewMut<'a, u8> {
        ViewMut(self.0.as_bytes())
    }
}

/// What work can read: a buffer, a view, or a reference to either.
///
/// Implement it, and [`Target`], to pass a type of your own that holds a buffer.
pub trait Source<T> {
    /// All of the elements.
    fn view(&self) -> View<'_, T>;
}

/// What work can write: a buffer, a mutable view, or a mutable reference to either.
#[diagnostic::on_unimplemented(
    note = "work that writes a buffer takes `&mut buffer` or `buffer.slice_mut(..)`"
)]
pub trait Target<T> {
    /// All of the elements.
    fn view_mut(&mut self) -> ViewMut<'_, T>;
}

impl<T: Pod, Location> Source<T> for Buffer<T, Location> {
    #[inline]
    fn view(&self) -> View<'_, T> {
        View(self.span())
    }
}

impl<T: Pod, Location> Target<T> for Buffer<T, Location> {
    #[inline]
    fn view_mut(&mut self) -> ViewMut<'_, T> {
        ViewMut(self.span())
    }
}

impl<T: Pod> Source<T> for View<'_, T> {
    #[inline]
    fn view(&self) -> View<'_, T> {
        *self
    }
}

impl<T: Pod> Source<T> for ViewMut<'_, T> {
    #[inline]
    fn view(&self) -> View<'_, T> {
        View(self.0)
    }
}

impl<T: Pod> Target<T> for ViewMut<'_, T> {
    #[inline]
    fn view_mut(&mut self) -> ViewMut<'_, T> {
        ViewMut(self.0)
    }
}

impl<T, S: Source<T> + ?Sized> Source<T> for &S {
    #[inline]
    fn view(&self) -> View<'_, T> {
        S::view(self)
    }
}

impl<T, S: Source<T> + ?Sized> Source<T> for &mut S {
    #[inline]
    fn view(&self) -> View<'_, T> {
        S::view(self)
    }
}

impl<T, S: Target<T> + ?Sized> Target<T> for &mut S {
    #[inline]
    fn view_mut(&mut self) -> ViewMut<'_, T> {
        S::view_mut(self)
    }
}
