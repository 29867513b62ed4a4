//! Gets memory for a new buffer.

use std::any::type_name;
use std::sync::Arc;

use bytemuck::Pod;

use super::ALIGNMENT;
use crate::backend::{Allocation, Context, ErrorExt, Hal, Request};
use crate::context::SharedContext;
use crate::error::invalid;
use crate::sync::lock;
use crate::tracking::resource::{Block, Resource};
use crate::tracking::timeline::Timeline;
use crate::user_code::trace;
use crate::{AnyContext, Buffer, Error, ErrorKind, HostBuffer, MemoryKind, Result};

/// An allocation waits for a queue that defers more than this, or an eighth of the device.
const MAX_DEFERRED_BYTES: u64 = 1 << 30;

impl AnyContext {
    /// Allocates `len` elements of device memory, from the pool. Their values are unspecified.
    ///
    /// No work is pending on the memory. If the pool has no room, this may wait for dropped buffers, and then calls
    /// `cuMemAlloc`, `hsa_amd_memory_pool_allocate` or `zeMemAllocDevice`.
    ///
    /// # Errors
    ///
    /// `TooLarge` if the size overflows or exceeds the device's memory. `OutOfMemory` if the device
    /// is still full once the pool has been emptied. `InvalidInput` if `T` is aligned beyond 256
    /// bytes. Otherwise [any call's errors](crate::Error).
    #[doc(alias = "cuMemAlloc", alias = "hsa_amd_memory_pool_allocate")]
    #[doc(alias = "zeMemAllocDevice")]
    #[inline]
    pub fn alloc<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.alloc_for(None, len)
    }

    /// With a `queue`, that queue's work may be pending on the memory.
    #[inline(always)]
    pub(crate) fn alloc_for<T: Pod>(
        &self,
        queue: Option<&Timeline>,
        len: usize,
    ) -> Result<Buffer<T>> {
        let (context, pool) = (&*self.0, &self.0.pool);
        context.health.check()?;
        let bytes = size_of_elements::<T>(len)?;
        let size = pool.size_for(bytes);
        if let Some((queue, size)) = queue.zip(size)
            && let Some(resource) = pool.take_busy(context, size, queue)
        {
            return Ok(Buffer::whole(resource, len));
        }
        let block = match size.and_then(|size| pool.take(size)) {
            Some(block) => block,
            None => pool.supply(context, bytes, queue)?.0,
        };
        Ok(Buffer::whole(Resource::new(context, block), len))
    }

    /// Like [`alloc`](Self::alloc), at an address that is a multiple of `alignment`, which is a
    /// power of two. Every buffer is aligned to 256 bytes without this.
    ///
    /// # Errors
    ///
    /// `InvalidInput` for any other alignment. Otherwise as [`alloc`](Self::alloc).
    pub fn alloc_aligned<T: Pod>(&self, len: usize, alignment: usize) -> Result<Buffer<T>> {
        if !alignment.is_power_of_two() {
            return Err(invalid!("the alignment {alignment} is not a power of two"));
        }
        let bytes = size_of_elements::<T>(len)?;
        let padding = if bytes == 0 {
            0
        } else {
            alignment.saturating_sub(ALIGNMENT)
        };
        let padded = self.alloc::<u8>(bytes.saturating_add(padding))?;
        let offset = padded.as_raw().wrapping_neg() % alignment as u64;
        padded.resource.block().occupy(offset as usize, bytes);
        let address = padded.as_raw() + offset;
        Ok(Buffer::at(padded.resource, address, len))
    }

    /// Allocates `len` zeroed elements of page-locked host memory. Copies from and to it run at
    /// full speed without blocking the host, and kernels can use it directly.
    ///
    /// If the pool has no room, this calls `cuMemHostAlloc`, `hsa_amd_memory_pool_allocate` or `zeMemAllocHost`.
    ///
    /// # Errors
    ///
    /// As [`alloc`](Self::alloc).
    #[doc(alias = "cuMemHostAlloc", alias = "hsa_amd_memory_pool_allocate")]
    #[doc(alias = "zeMemAllocHost")]
    pub fn alloc_pinned<T: Pod>(&self, len: usize) -> Result<HostBuffer<T>> {
        let (buffer, zeroed) = self.alloc_pinned_as_left::<T>(len)?;
        if let Some(host) = buffer.resource.block().host.filter(|_| !zeroed) {
            self.0.driver.check_host_memory()?;
            // SAFETY: the block holds `len` elements, and neither work nor another handle has it.
            unsafe { host.cast::<T>().write_bytes(0, len) };
        }
        Ok(buffer)
    }

    /// Pinned memory with what its last owner left in it, and whether that is known to be zeros.
    pub(crate) fn alloc_pinned_as_left<T: Pod>(&self, len: usize) -> Result<(HostBuffer<T>, bool)> {
        let (context, pool) = (&*self.0, &self.0.pinned_pool);
        context.health.check()?;
        let bytes = size_of_elements::<T>(len)?;
        let (block, zeroed) = match pool.size_for(bytes).and_then(|size| pool.take(size)) {
            Some(block) => (block, false),
            None => pool.supply(context, bytes, None)?,
        };
        Ok((Buffer::whole(Resource::new(context, block), len), zeroed))
    }

    /// Allocates `len` zeroed elements that both the host and kernels use directly, and that the
    /// driver moves to whichever is using them. CUDA calls this managed memory.
    ///
    /// Calls `cuMemAllocManaged` or `zeMemAllocShared`. Where pages cannot move, it is pinned
    /// memory. It is never pooled, because a driver moves whole pages or whole allocations.
    ///
    /// # Errors
    ///
    /// As [`alloc`](Self::alloc).
    #[doc(alias = "cuMemAllocManaged", alias = "zeMemAllocShared")]
    pub fn alloc_shared<T: Pod>(&self, len: usize) -> Result<HostBuffer<T>> {
        let allocate = |bytes| Arc::clone(&self.0.driver).allocate(Request::Shared, bytes);
        self.alloc_unpooled(MemoryKind::Shared, len, allocate)
    }

    fn alloc_unpooled<T: Pod, Location>(
        &self,
        kind: MemoryKind,
        len: usize,
        allocate: impl Fn(usize) -> Result<Allocation>,
    ) -> Result<Buffer<T, Location>> {
        let context = &*self.0;
        context.health.check()?;
        let bytes = size_of_elements::<T>(len)?;
        context.reclaim();
        let block = context.new_block(kind, bytes, &allocate)?;
        Ok(Buffer::whole(Resource::new(context, Arc::new(block)), len))
    }
}

impl<H: Hal> Context<H> {
    /// Makes a buffer of the memory that `allocate` gets. It is given a size that is not zero, and
    /// is tried again if memory is full. The memory never enters the context's pool.
    ///
    /// # Safety
    ///
    /// `allocate` keeps the promises of [`allocate`](crate::backend::ContextDriver::allocate), for
    /// memory of `kind`. If `Location` is [`OnHost`](crate::OnHost), it gives a host address.
    pub unsafe fn alloc_with<T: Pod, Location>(
        &self,
        kind: MemoryKind,
        len: usize,
        allocate: impl Fn(usize) -> Result<Allocation>,
    ) -> Result<Buffer<T, Location>> {
        self.alloc_unpooled(kind, len, allocate)
    }
}

/// The size of `len` elements, if a buffer can hold them.
#[inline]
pub(crate) fn size_of_elements<T>(len: usize) -> Result<usize> {
    if align_of::<T>() > ALIGNMENT {
        let (name, alignment) = (type_name::<T>(), align_of::<T>());
        return Err(invalid!(
            "`{name}` is aligned to {alignment} bytes, but the limit is {ALIGNMENT}"
        ));
    }
    len.checked_mul(size_of::<T>())
        .filter(|bytes| isize::try_from(*bytes).is_ok())
        .ok_or_else(|| {
            let message = format!(
                "the size of {len} elements of {} bytes overflows",
                size_of::<T>()
            );
            Error::new(ErrorKind::TooLarge, message)
        })
}

/// A copy of `values`, or an error where `to_vec` would abort.
pub(crate) fn try_to_vec<T: Pod>(values: &[T]) -> Result<Vec<T>> {
    let mut vec = Vec::new();
    vec.try_reserve_exact(values.len())
        .map_err(|_| host_is_full(values.len()))?;
    vec.extend_from_slice(values);
    Ok(vec)
}

pub(crate) fn host_is_full(len: usize) -> Error {
    let message = format!("the host has no room for {len} elements");
    Error::new(ErrorKind::OutOfMemory, message)
}

impl SharedContext {
    #[inline]
    pub(crate) fn max_deferred_bytes(&self) -> usize {
        MAX_DEFERRED_BYTES.min(self.info.total_memory / 8) as usize
    }

    /// Releases what the queues have finished with, and keeps the rest from growing without bound.
    pub(super) fn reclaim(&self) {
        let max_bytes = self.max_deferred_bytes();
        let due = lock(&self.queue_set).take_turn();
        for queue in due {
            queue.release_finished();
            queue.apply_backpressure(max_bytes);
            // Should it fill up again right now, the next drop to be deferred there says so.
            if !queue.is_overfull(max_bytes) {
                lock(&self.queue_set).unset_overfull(&queue);
            }
        }
    }

    pub(crate) fn check_fits(&self, bytes: usize) -> Result<()> {
        let (device, total) = (self.info, self.info.total_memory);
        if bytes as u64 <= total {
            return Ok(());
        }
        let message = format!("{bytes} bytes can never fit: {device} has {total} in all");
        Err(Error::new(ErrorKind::TooLarge, message))
    }

    pub(super) fn new_block(
        &self,
        kind: MemoryKind,
        bytes: usize,
        allocate: &dyn Fn(usize) -> Result<Allocation>,
    ) -> Result<Block> {
        if bytes == 0 {
            return Ok(Block::without_memory(kind, Box::new(())));
        }
        let allocation = self.retry_when_full(bytes, || allocate(bytes))?;
        Ok(self.listed_block(kind, bytes, Self::prepare(kind, bytes, allocation)))
    }

    /// Logs a new allocation of `bytes`, and zeroes it if the host can reach it.
    pub(super) fn prepare(kind: MemoryKind, bytes: usize, allocation: Allocation) -> Allocation {
        trace(&|| tracing::trace!(?kind, bytes, address = allocation.address, "allocated"));
        if let Some(host) = allocation.host.filter(|_| !allocation.zeroed) {
            // SAFETY: the allocation is valid for `bytes`, and nobody else knows of it yet.
            unsafe { host.write_bytes(0, bytes) };
        }
        allocation
    }

    pub(crate) fn listed_block(
        &self,
        kind: MemoryKind,
        bytes: usize,
        allocation: Allocation,
    ) -> Block {
        let listing = self.directory.list(kind, &allocation);
        let mut block = Block::new(kind, bytes, allocation);
        block.listing = Some(listing);
        block
    }

    /// Runs `allocate`. If memory is full, frees all that no buffer holds and runs it once more.
    pub(crate) fn retry_when_full<T>(
        &self,
        bytes: usize,
        allocate: impl Fn() -> Result<T>,
    ) -> Result<T> {
        let is_full = |error: &Error| error.kind() == ErrorKind::OutOfMemory;
        match self.health.with_rollback(&allocate) {
            Err(error) if is_full(&error) => {}
            result => return result,
        }
        // A block moves on to the next queue that uses it, which may have had its turn already.
        for _ in 0..=self.queues().len() {
            let queues = self.queues();
            let releasing = queues
                .iter()
                .filter(|queue| queue.release_deferred_memory());
            if releasing.count() == 0 {
                break;
            }
        }
        self.trim_pools()
            .into_iter()
            .for_each(|failure| self.health.keep(failure));
        self.health
            .with_rollback(&allocate)
            .map_err(|error| match is_full(&error) {
                true => error.explained(
                    ErrorKind::OutOfMemory,
                    format!("no room for {bytes} bytes now"),
                ),
                false => error,
            })
    }
}
