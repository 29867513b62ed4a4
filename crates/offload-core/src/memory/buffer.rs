//! Owned, typed memory.

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;
use std::ptr::NonNull;

use bytemuck::Pod;

use super::view::Span;
use crate::tracking::resource::Resource;
use crate::tracking::usage::Access;
use crate::{AnyContext, Result, Source, Target, View, ViewMut};

/// Where a buffer's memory came from, and so how it goes back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MemoryKind {
    /// Device memory, usually from the pool.
    Device,
    /// Device memory that is allocated and freed in the order of one queue.
    Ordered,
    /// A module's global variable.
    Global,
    /// Device memory that another library allocated.
    Imported,
    /// Page-locked host memory.
    Pinned,
    /// Memory that the driver moves between the host and the device.
    Shared,
    /// A vector that was page-locked where it is.
    Registered,
}

impl MemoryKind {
    /// Whether the memory lives on the device, out of the host's reach.
    pub fn is_on_device(self) -> bool {
        matches!(
            self,
            Self::Device | Self::Ordered | Self::Global | Self::Imported
        )
    }
}

/// Marks a [`Buffer`] that only queues can reach.
#[derive(Debug)]
pub enum OnDevice {}

/// Marks a [`Buffer`] that the host can read and write too.
#[derive(Debug)]
pub enum OnHost {}

/// An array of `T` that a device can use.
///
/// Pass `&buffer` to work that reads it and `&mut buffer` to work that writes it. The borrow ends
/// when the call returns: the buffer remembers the work, later uses wait for it, and a buffer that
/// is dropped early is freed once the work is done.
///
/// A device can leave any bytes in a buffer, so its elements have to be [`Pod`]:
///
/// ```
/// # fn f(context: &offload_core::AnyContext) { let _ =
/// context.alloc::<u8>(1);
/// # }
/// ```
/// ```compile_fail,E0277
/// # fn f(context: &offload_core::AnyContext) { let _ =
/// context.alloc::<bool>(1);
/// # }
/// ```
/// ```compile_fail,E0277
/// # fn f(context: &offload_core::AnyContext) { let _ =
/// context.alloc::<String>(1);
/// # }
/// ```
// Invariants: `address` is valid for `len` elements while `resource` lives. With [`OnHost`], the buffer is the
// whole of a block that no other handle can write, and whose host memory is initialised.
pub struct Buffer<T, Location = OnDevice> {
    pub(crate) resource: Resource,
    address: u64,
    len: usize,
    elements: PhantomData<(T, Location)>,
}

/// Pinned, shared or registered memory: a [`Buffer`] that the host can read and write.
pub type HostBuffer<T> = Buffer<T, OnHost>;

impl<T: Pod, Location> Buffer<T, Location> {
    /// The caller upholds the invariants.
    #[inline]
    pub(crate) fn at(resource: Resource, address: u64, len: usize) -> Self {
        Self {
            resource,
            address,
            len,
            elements: PhantomData,
        }
    }

    #[inline]
    pub(crate) fn whole(resource: Resource, len: usize) -> Self {
        let address = resource.block().address;
        resource.block().occupy(0, len * size_of::<T>());
        Self::at(resource, address, len)
    }

    #[inline]
    pub(crate) fn span(&self) -> Span<'_, T> {
        Span::new(&self.resource, self.address, self.len)
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Where the memory came from.
    pub fn kind(&self) -> MemoryKind {
        self.resource.block().kind
    }

    /// The context that owns the memory.
    pub fn context(&self) -> AnyContext {
        AnyContext::from_shared(self.resource.context())
    }

    /// The device's address of the first element, or 0 if the buffer takes no memory.
    ///
    /// Work that gets the address in any other way than as an argument is not tracked.
    pub fn as_raw(&self) -> u64 {
        self.address
    }

    /// A part of the buffer, to read.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if the range is out of bounds.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<View<'_, T>> {
        self.view().slice(range)
    }

    /// A part of the buffer, to write.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if the range is out of bounds.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<ViewMut<'_, T>> {
        self.view_mut().into_slice(range)
    }

    /// The elements before `middle` and those from there on, both to write.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if `middle` is past the end.
    pub fn split_at_mut(&mut self, middle: usize) -> Result<(ViewMut<'_, T>, ViewMut<'_, T>)> {
        self.view_mut().split_at(middle)
    }

    /// The same memory as elements of another type. To keep the buffer, cast a [`View`] of it.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if it is not a whole number of them, or is not aligned for them. The buffer
    /// is then dropped.
    pub fn cast<U: Pod>(self) -> Result<Buffer<U, Location>> {
        let len = self.span().cast::<U>()?.len;
        Ok(Buffer::at(self.resource, self.address, len))
    }

    /// The host's address of the first element, unless only the device can reach it.
    #[doc(hidden)]
    pub fn host_address(&self) -> Option<u64> {
        let block = self.resource.block();
        let host = block.host.filter(|_| !block.kind.is_on_device())?;
        Some(host.as_ptr().expose_provenance() as u64 + (self.address - block.address))
    }

    /// Waits for the work that uses the buffer, frees it, and returns a failure that `Drop` would
    /// only have kept on the context.
    ///
    /// # Errors
    ///
    /// Whatever failed in waiting or in freeing.
    pub fn close(self) -> Result<()> {
        self.resource.close()
    }
}

impl<T: Pod> HostBuffer<T> {
    /// Waits for the work that writes the buffer, and returns its elements.
    ///
    /// # Errors
    ///
    /// The failure of work that was to write the buffer, or [any call's errors](crate::Error).
    pub fn read(&self) -> Result<&[T]> {
        let elements = self.wait(Access::Read)?;
        // SAFETY: the elements are initialised, by the invariant, and no work is writing them. New
        // work that writes needs `&mut self`, which the returned borrow rules out.
        Ok(unsafe { elements.as_ref() })
    }

    /// Waits for all work that uses the buffer, and returns its elements to change.
    ///
    /// # Errors
    ///
    /// As [`read`](Self::read).
    pub fn write(&mut self) -> Result<&mut [T]> {
        let mut elements = self.wait(Access::Write)?;
        // SAFETY: the elements are initialised, by the invariant, and no work is using them. New
        // work needs a borrow of `self`, which the returned borrow rules out.
        Ok(unsafe { elements.as_mut() })
    }

    fn wait(&self, access: Access) -> Result<NonNull<[T]>> {
        self.resource.wait(access)?;
        let host = self.resource.block().host;
        if let Some(host) = host {
            self.resource.context().driver.check_host_memory()?;
            if self.resource.block().kind == MemoryKind::Shared {
                // Intel's driver brings the whole allocation back in its handler for the first
                // fault. A system call raises none, and would fail with `EFAULT`.
                // SAFETY: memory with a host address is not empty, and no work is writing it.
                unsafe { host.read_volatile() };
            }
        }
        Ok(NonNull::slice_from_raw_parts(
            host.map_or(NonNull::dangling(), NonNull::cast),
            self.len,
        ))
    }
}

impl<T, Location> fmt::Debug for Buffer<T, Location> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, element) = (self.resource.block().kind, type_name::<T>());
        write!(
            f,
            "Buffer({kind:?}, [{element}; {}] at {:#x})",
            self.len, self.address
        )
    }
}
