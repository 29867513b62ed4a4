//! Memory that is only read, and so can have many owners.

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;
use std::sync::Arc;

use bytemuck::Pod;

use super::view::Span;
use crate::tracking::resource::Resource;
use crate::{AnyContext, Buffer, Result, Source, View};

/// A part of a device buffer that work can only read, from [`Buffer::freeze`].
///
/// Unlike a [`View`] it borrows nothing, so a struct can keep the tensors that are cut from one
/// upload. Cloning, slicing and casting copy no elements. The memory is freed with its last part.
#[derive(Clone)]
pub struct Frozen<T> {
    resource: Arc<Resource>,
    address: u64,
    len: usize,
    elements: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    /// Gives up writing the buffer, so that it can be cut into parts that each keep it alive.
    pub fn freeze(self) -> Frozen<T> {
        Frozen {
            address: self.as_raw(),
            len: self.len(),
            resource: Arc::new(self.resource),
            elements: PhantomData,
        }
    }
}

impl<T: Pod> Frozen<T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The context that owns the memory.
    pub fn context(&self) -> AnyContext {
        AnyContext::from_shared(self.resource.context())
    }

    /// The device's address of the first element.
    pub fn as_raw(&self) -> u64 {
        self.address
    }

    /// A part of it.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if the range is out of bounds.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        Ok(self.keep(self.view().0.slice(range)?))
    }

    /// The same memory as elements of another type.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if it is not a whole number of them, or is not aligned for them.
    pub fn cast<U: Pod>(&self) -> Result<Frozen<U>> {
        Ok(self.keep(self.view().0.cast()?))
    }

    fn keep<U>(&self, part: Span<'_, U>) -> Frozen<U> {
        Frozen {
            resource: Arc::clone(&self.resource),
            address: part.address,
            len: part.len,
            elements: PhantomData,
        }
    }
}

impl<T: Pod> Source<T> for Frozen<T> {
    #[inline]
    fn view(&self) -> View<'_, T> {
        View(Span::new(&self.resource, self.address, self.len))
    }
}

impl<T: Pod> fmt::Debug for Frozen<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Frozen({:?})", self.view().0)
    }
}
