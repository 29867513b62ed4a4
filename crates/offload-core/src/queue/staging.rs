//! Moves data between borrowed slices and the device.
//!
//! A failed wait does not prove that a copy has stopped, so a GPU is never given a borrowed address.
//! The data goes through two pinned chunks instead. The host works on one while the device works on
//! the other, and small transfers share a chunk, so that they need not wait at all.

use std::mem;
use std::ptr::NonNull;

use crate::backend::{Place, Point};
use crate::memory::view::Span;
use crate::profile::Work;
use crate::sync::lock;
use crate::tracking::usage::Access;
use crate::{AnyQueue, Error, ErrorKind, HostBuffer, MemoryKind, Result};

/// The most that is staged at once.
pub(super) const CHUNK_BYTES: usize = 2 << 20;
/// Pinned memory is slow to get, so a chunk starts at this size and grows only as needed.
const FIRST_CHUNK_BYTES: usize = 64 << 10;
/// Copy engines are fastest on whole cache lines.
const SLOT_ALIGNMENT: usize = 64;

/// One queue's chunks.
#[derive(Default)]
pub(super) struct Staging {
    current: Option<HostBuffer<u8>>,
    previous: Option<HostBuffer<u8>>,
    /// Where the part of `current` begins that no work uses.
    free_from: usize,
}

impl Staging {
    /// Reserves `len` bytes, at most a chunk, that no work uses. They are valid, and nobody else's,
    /// until after the next call, and stay in place as long as work uses them.
    #[inline(always)]
    fn reserve(&mut self, queue: &AnyQueue, len: usize) -> Result<(Span<'_, u8>, NonNull<u8>)> {
        if self
            .current
            .as_ref()
            .is_none_or(|chunk| self.free_from + len > chunk.len())
        {
            self.turn_over(queue, len)?;
        }
        let start = self.free_from;
        self.free_from += len.next_multiple_of(SLOT_ALIGNMENT);
        let slot = self.current.as_ref().and_then(|chunk| {
            // SAFETY: `start + len` is within the chunk.
            Some((chunk.span().part(start, len), unsafe {
                chunk.resource.block().host?.add(start)
            }))
        });
        slot.ok_or_else(|| Error::new(ErrorKind::Driver, "pinned memory has no host address"))
    }

    /// Makes `current` an unused chunk of at least `len` bytes.
    #[cold]
    fn turn_over(&mut self, queue: &AnyQueue, len: usize) -> Result<()> {
        if let Some(full) = &self.current {
            // Lets the next turn wait for this chunk alone, and not for all that follows it.
            for last_use in full.resource.block().usage.conflicts(Access::Write) {
                queue.timeline.marker_for(last_use.serial)?;
            }
        }
        match &self.previous {
            Some(chunk) if chunk.len() >= len => {
                // It has its marker, and its many small uses should not get one each.
                let usage = &chunk.resource.block().usage;
                (usage.conflicts(Access::Write)).try_for_each(Point::wait_for_end)?;
                usage.check_writes()?;
            }
            _ => {
                let bytes = len.next_power_of_two().max(FIRST_CHUNK_BYTES);
                self.previous = Some(queue.context.alloc_pinned(bytes)?);
            }
        }
        mem::swap(&mut self.current, &mut self.previous);
        self.free_from = 0;
        Ok(())
    }
}

impl AnyQueue {
    /// `target` is as long as `bytes`, in this context, and ours to write.
    pub(super) fn write_bytes(&self, target: Span<'_, u8>, bytes: &[u8]) -> Result<()> {
        // A small copy is staged even then, so that it need not wait for earlier work.
        if bytes.len() > FIRST_CHUNK_BYTES && self.context.0.driver.may_borrow_host_memory() {
            let source = self.borrowed(bytes.as_ptr());
            let used = (target.resource, Access::Write);
            // SAFETY: `bytes` outlives the wait below, which ends only after the copy does.
            let copied = self.submit_as(
                || Work::copy(target.place(), source, target.len),
                [used],
                |queue, point| unsafe {
                    queue
                        .copy(target.place(), source, target.len)
                        .map(|()| point)
                },
            );
            return self.wait_for_borrowed(copied?);
        }
        let mut staging = (self.staging.try_lock()).unwrap_or_else(|_| lock(&self.spare_staging));
        for (index, piece) in bytes.chunks(CHUNK_BYTES).enumerate() {
            let (slot, host) = staging.reserve(self, piece.len())?;
            self.context.0.driver.check_host_memory()?;
            // SAFETY: the slot is valid for the piece, and neither work nor another thread uses it.
            unsafe {
                host.as_ptr()
                    .copy_from_nonoverlapping(piece.as_ptr(), piece.len())
            };
            self.copy_directly(target.part(index * CHUNK_BYTES, piece.len()), slot)?;
        }
        Ok(())
    }

    /// `source` is as long as `bytes`, and in this context.
    pub(super) fn read_bytes(&self, bytes: &mut [u8], source: Span<'_, u8>) -> Result<()> {
        if !bytes.is_empty() && self.context.0.driver.may_borrow_host_memory() {
            let target = self.borrowed(bytes.as_mut_ptr());
            let used = (source.resource, Access::Read);
            // SAFETY: `bytes` outlives the wait below, which ends only after the copy does.
            let copied = self.submit_as(
                || Work::copy(target, source.place(), source.len),
                [used],
                |queue, point| unsafe {
                    queue
                        .copy(target, source.place(), source.len)
                        .map(|()| point)
                },
            );
            return self.wait_for_borrowed(copied?);
        }
        let mut staging = lock(&self.staging);
        let mut arriving = None;
        for (index, piece) in bytes.chunks_mut(CHUNK_BYTES).enumerate() {
            let (slot, host) = staging.reserve(self, piece.len())?;
            let from = source.part(index * CHUNK_BYTES, piece.len());
            let uses = [
                (from.resource, Access::Read),
                (slot.resource, Access::Write),
            ];
            // SAFETY: recording the uses keeps both spans alive until the copy is done. They are
            // equally long, and the slot is part of no user's buffer.
            let point = self.submit_as(
                || Work::copy_of(slot, from),
                uses,
                |queue, point| unsafe {
                    queue
                        .copy(slot.place(), from.place(), slot.len)
                        .map(|()| point)
                },
            )?;
            if let Some(earlier) = arriving.replace(Arrival {
                piece,
                slot: host,
                point,
            }) {
                // SAFETY: its slot was reserved one call ago, and `staging` is still locked.
                unsafe { earlier.collect() }?;
            }
        }
        // SAFETY: its slot was the last to be reserved, and `staging` is still locked.
        arriving.map_or(Ok(()), |last| unsafe { last.collect() })
    }

    fn borrowed(&self, host: *const u8) -> Place<'_> {
        let address = host.expose_provenance() as u64;
        Place {
            address,
            kind: MemoryKind::Registered,
            context: &*self.context.0.driver,
        }
    }

    fn wait_for_borrowed(&self, point: Point) -> Result<()> {
        self.timeline.wait(point.serial)?;
        point.check()
    }
}

/// A piece of a download that is on its way to a slot.
struct Arrival<'a> {
    piece: &'a mut [u8],
    slot: NonNull<u8>,
    point: Point,
}

impl Arrival<'_> {
    /// # Safety
    ///
    /// The slot is still reserved.
    unsafe fn collect(self) -> Result<()> {
        self.point.wait()?;
        // SAFETY: the slot is valid for the piece, and the copy into it has ended.
        unsafe {
            self.slot
                .as_ptr()
                .copy_to_nonoverlapping(self.piece.as_mut_ptr(), self.piece.len())
        };
        Ok(())
    }
}
