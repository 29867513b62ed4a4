//! Copies between buffers, slices and devices.

use bytemuck::Pod;

use super::staging::CHUNK_BYTES;
use crate::error::invalid;
use crate::memory::allocate::host_is_full;
use crate::memory::view::Span;
use crate::profile::Work;
use crate::tracking::resource::Resource;
use crate::tracking::usage::Access;
use crate::{AnyContext, AnyQueue, Buffer, Result, Source, Target};

impl AnyQueue {
    /// Makes a device buffer that holds a copy of `values`.
    ///
    /// # Errors
    ///
    /// As [`alloc`](Self::alloc) and [`copy`](Self::copy).
    pub fn upload<T: Pod>(&self, values: &[T]) -> Result<Buffer<T>> {
        self.context.0.health.with_rollback(|| {
            let mut buffer = self.alloc(values.len())?;
            self.copy_from_slice(&mut buffer, values)?;
            Ok(buffer)
        })
    }

    /// Waits for the work so far, and returns the elements of `source`.
    ///
    /// # Errors
    ///
    /// `OutOfMemory` if the host has no room for them. Otherwise as
    /// [`copy_to_slice`](Self::copy_to_slice).
    pub fn download<T: Pod>(&self, source: impl Source<T>) -> Result<Vec<T>> {
        let source = source.view();
        let mut values = bytemuck::allocation::try_zeroed_vec(source.len())
            .map_err(|()| host_is_full(source.len()))?;
        self.copy_to_slice(&mut values, source)?;
        Ok(values)
    }

    /// Queues a copy of `values` into `target`. It is finished with `values` when it returns.
    ///
    /// The data goes through pinned memory, so this stands in for `cuMemcpyHtoD`.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if the lengths differ or the buffer is of another context, or
    /// [any call's errors](crate::Error).
    #[doc(alias = "cuMemcpyHtoD")]
    pub fn copy_from_slice<T: Pod>(&self, mut target: impl Target<T>, values: &[T]) -> Result<()> {
        self.check()?;
        let target = target.view_mut().0;
        check_lengths(target.len, values.len())?;
        self.check_owns(target.resource, "the target")?;
        self.write_bytes(target.as_bytes(), bytemuck::cast_slice(values))
    }

    /// Waits for the work so far, and copies `source` into `values`.
    ///
    /// The data goes through pinned memory, so this stands in for `cuMemcpyDtoH`.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if the lengths differ or the buffer is of another context, the failure of the
    /// work so far, or [any call's errors](crate::Error).
    #[doc(alias = "cuMemcpyDtoH")]
    pub fn copy_to_slice<T: Pod>(&self, values: &mut [T], source: impl Source<T>) -> Result<()> {
        self.check()?;
        let source = source.view().0;
        check_lengths(values.len(), source.len)?;
        self.check_owns(source.resource, "the source")?;
        self.read_bytes(bytemuck::cast_slice_mut(values), source.as_bytes())
    }

    /// Queues a copy of `source` into `target`, whatever their kinds of memory.
    ///
    /// Either may belong to another device, even another vendor's. If the driver cannot copy
    /// between them, the data goes through the host, and this call blocks.
    ///
    /// Calls `cuMemcpyAsync`, `cuMemcpyPeerAsync`, `hsa_amd_memory_async_copy` or
    /// `zeCommandListAppendMemoryCopy`.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if the lengths differ or the two overlap, or
    /// [any call's errors](crate::Error).
    #[doc(alias = "cuMemcpyAsync", alias = "cuMemcpyPeerAsync")]
    #[doc(alias = "hsa_amd_memory_async_copy")]
    #[doc(alias = "zeCommandListAppendMemoryCopy")]
    #[inline]
    pub fn copy<T: Pod>(&self, mut target: impl Target<T>, source: impl Source<T>) -> Result<()> {
        self.check()?;
        let (target, source) = (target.view_mut().0, source.view().0);
        check_lengths(target.len, source.len)?;
        self.copy_bytes(target.as_bytes(), source.as_bytes())
    }

    #[inline]
    fn copy_bytes(&self, target: Span<'_, u8>, source: Span<'_, u8>) -> Result<()> {
        if target.len == 0 {
            return Ok(());
        }
        check_disjoint(target, source)?;
        if self.owns(target.resource) && self.owns(source.resource) {
            return self.copy_directly(target, source);
        }
        self.copy_between_contexts(target, source)
    }

    #[inline(never)]
    fn copy_between_contexts(&self, target: Span<'_, u8>, source: Span<'_, u8>) -> Result<()> {
        if self.reaches(target.resource)? && self.reaches(source.resource)? {
            self.copy_directly(target, source)
        } else {
            self.copy_through_host(target, source)
        }
    }

    /// Whether this queue's own copies can use `resource`.
    #[inline]
    fn reaches(&self, resource: &Resource) -> Result<bool> {
        if self.owns(resource) {
            return Ok(true);
        }
        let (block, theirs) = (resource.block(), resource.context());
        theirs.health.check()?;
        // An aliased block is ordered by its own context's lock, which only its own queues take.
        Ok(block.kind.is_on_device()
            && !block.is_aliased()
            && self.context.0.driver.reaches(&*theirs.driver))
    }

    /// The spans are equally long, not empty, disjoint and within reach, and `target` is ours to write.
    #[inline(always)]
    pub(super) fn copy_directly(&self, target: Span<'_, u8>, source: Span<'_, u8>) -> Result<()> {
        let uses = [
            (source.resource, Access::Read),
            (target.resource, Access::Write),
        ];
        // SAFETY: recording the uses keeps both spans alive, and others off them, until the copy
        // is done. The rest is the caller's part.
        self.submit_as(
            || Work::copy_of(target, source),
            uses.iter().copied(),
            |queue, _| unsafe { queue.copy(target.place(), source.place(), target.len) },
        )
    }

    #[cold]
    fn copy_through_host(&self, target: Span<'_, u8>, source: Span<'_, u8>) -> Result<()> {
        // Work on another context's queue would not follow this one's by itself.
        self.synchronize()?;
        let (writer, reader) = (
            self.temporary_queue_for(target.resource)?,
            self.temporary_queue_for(source.resource)?,
        );
        let mut chunk = vec![0; target.len.min(4 * CHUNK_BYTES)];
        for start in (0..target.len).step_by(chunk.len()) {
            let len = chunk.len().min(target.len - start);
            reader
                .as_ref()
                .unwrap_or(self)
                .read_bytes(&mut chunk[..len], source.part(start, len))?;
            writer
                .as_ref()
                .unwrap_or(self)
                .write_bytes(target.part(start, len), &chunk[..len])?;
        }
        writer.map_or(Ok(()), |writer| writer.synchronize())
    }

    /// A new queue in the context of `resource`, unless that is this queue's context.
    fn temporary_queue_for(&self, resource: &Resource) -> Result<Option<Self>> {
        if self.owns(resource) {
            return Ok(None);
        }
        let context = resource.context();
        context.health.check()?;
        let driver = context.health.with_rollback(&context.create_queue)?;
        Ok(Some(Self::new(&AnyContext::from_shared(context), driver)))
    }
}

#[inline]
pub(crate) fn check_lengths(target: usize, source: usize) -> Result<()> {
    if target == source {
        return Ok(());
    }
    Err(invalid!(
        "the target has {target} elements, but the source has {source}"
    ))
}

/// The borrow checker cannot see that two lookups of one global are the same memory.
#[inline]
pub(crate) fn check_disjoint(target: Span<'_, u8>, source: Span<'_, u8>) -> Result<()> {
    if std::ptr::eq(target.resource.block(), source.resource.block())
        && target.address.abs_diff(source.address) < target.len as u64
    {
        return Err(invalid!(
            "the target {target:?} overlaps the source {source:?}"
        ));
    }
    Ok(())
}
