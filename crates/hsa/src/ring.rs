//! The owner of an `hsa_queue_t`, and the only writer of its ring of packets.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::{ptr, thread};

use hsa_sys::{
    hsa_amd_queue_priority_t as RawPriority, hsa_queue_t, hsa_queue_type_t, hsa_signal_t,
};
use offload_core::backend::Purpose;

use crate::packet::Packet;
use crate::progress::QueueProgress;
use crate::raw_context::RawContext;
use crate::{Priority, Result, Runtime, loss};

/// How far the host can run ahead of the agent.
const PACKETS: u32 = 1024;
const QUARTERS: usize = 4;

/// # Invariants
///
/// `raw` is a live queue that only this value destroys or writes to. `written` is its write index,
/// and the slots from there up to `limit` are free. While the queue needs a flush, one slot is.
#[derive(Debug)]
pub(crate) struct Ring {
    raw: *mut hsa_queue_t,
    /// These four never change. A launch would otherwise wait for a chain of loads to get each.
    packets: *mut Packet,
    size: u64,
    doorbell: hsa_signal_t,
    pub runtime: Runtime,
    written: u64,
    limit: u64,
    /// A step from each of the newest quarters of the ring, oldest first. The host can sleep until
    /// one is done, which it cannot do for the read index.
    checkpoints: VecDeque<u64>,
    /// Whether the user destroys the queue, once this value is gone.
    pub is_borrowed: bool,
    context: Arc<RawContext>,
}

// SAFETY: any thread may use a queue, and writing to it takes `&mut self`.
unsafe impl Send for Ring {}

impl Ring {
    pub fn create(context: Arc<RawContext>, priority: Priority) -> Result<Self> {
        let (agent, record) = (context.agent.as_raw(), context.agent.record);
        let size = PACKETS.min(record.max_packets);
        // Threads take turns under the queue's lock, so the runtime sees a single producer.
        let kind = hsa_queue_type_t::HSA_QUEUE_TYPE_SINGLE.0;
        let (on_error, loss) = (loss::on_queue_error, Arc::as_ptr(&record.loss));
        let (no_hint, mut raw) = (u32::MAX, ptr::null_mut());
        // SAFETY: the pointer is valid, and the callback's data lives as long as the process.
        unsafe {
            call!(
                context,
                hsa_queue_create(
                    agent,
                    size,
                    kind,
                    Some(on_error),
                    loss.cast_mut().cast(),
                    no_hint,
                    no_hint,
                    &mut raw
                )
            )
        }?;
        // SAFETY: the queue is live.
        let queue = unsafe { &*raw };
        let ring = Self {
            raw,
            packets: queue.base_address.cast(),
            size: queue.size.into(),
            doorbell: queue.doorbell_signal,
            runtime: context.agent.runtime,
            written: 0,
            limit: (size / QUARTERS as u32).into(),
            checkpoints: VecDeque::with_capacity(QUARTERS),
            is_borrowed: false,
            context,
        };
        // Events need this, and the agent may not notice it once the queue has been used.
        // SAFETY: the queue is live.
        unsafe { call!(ring.context, hsa_amd_profiling_set_profiler_enabled(raw, 1)) }?;
        if priority != Priority::Normal {
            // SAFETY: the queue is live.
            unsafe {
                call!(
                    ring.context,
                    hsa_amd_queue_set_priority(raw, raw_priority(priority))
                )
            }?;
        }
        Ok(ring)
    }

    #[inline]
    pub fn raw(&self) -> *mut hsa_queue_t {
        self.raw
    }

    /// Waits until `N` slots are free. All that can fail is over before any is claimed.
    #[inline]
    pub fn reserve<const N: usize>(&mut self, progress: &QueueProgress) -> Result<Room<'_, N>> {
        if self.written + N as u64 > self.limit {
            self.wait_for_room(N as u64, progress)?;
        }
        Ok(Room(self))
    }

    /// Queues a step, unless the newest packet is one.
    pub fn flush(&mut self, progress: &QueueProgress) {
        if progress.needs_flush() {
            // SAFETY: the slot is free by the invariant, and the signal outlives the ring.
            unsafe { Room::<1>(self).push(Packet::barrier(None, progress.next_step())) };
        }
    }

    /// Moves `limit` on by about a quarter of the ring, and by at least `slots`.
    #[cold]
    fn wait_for_room(&mut self, slots: u64, progress: &QueueProgress) -> Result<()> {
        self.flush(progress);
        if self.checkpoints.len() == QUARTERS {
            self.checkpoints.pop_front();
        }
        self.checkpoints.push_back(progress.queued());
        let size = self.size;
        let quarter = (size / QUARTERS as u64).max(slots);
        loop {
            // SAFETY: the queue is live, by the invariant.
            let read =
                unsafe { invoke!(self.context, hsa_queue_load_read_index_scacquire(self.raw)) };
            // The read index can pass a kernel that is still running, and that reads its own packet.
            // Only one runs at a time, so one slot is left to it.
            self.limit = (read + size - 1).min(self.written + quarter);
            if self.written + slots <= self.limit {
                return Ok(());
            }
            let step = self.checkpoints.pop_front().unwrap_or(progress.queued());
            progress.wait(step, Purpose::Fence)?;
            // The read index can lag behind the signal.
            thread::yield_now();
        }
    }
}

fn raw_priority(priority: Priority) -> RawPriority {
    match priority {
        Priority::Low => RawPriority::HSA_AMD_QUEUE_PRIORITY_LOW,
        Priority::High => RawPriority::HSA_AMD_QUEUE_PRIORITY_HIGH,
        _ => RawPriority::HSA_AMD_QUEUE_PRIORITY_NORMAL,
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        if self.is_borrowed {
            return;
        }
        // SAFETY: the queue is live and ours, by the invariant.
        (self.context).destroy(|| unsafe { call!(self.context, hsa_queue_destroy(self.raw)) });
    }
}

/// `N` free slots at the head of a ring.
pub(crate) struct Room<'a, const N: usize>(&'a mut Ring);

impl<'a> Room<'a, 2> {
    /// Fills the first slot.
    ///
    /// # Safety
    ///
    /// As for a single slot.
    pub unsafe fn push(self, packet: Packet) -> Room<'a, 1> {
        // SAFETY: the caller's promise.
        unsafe { Room::<1>(&mut *self.0).push(packet) };
        Room(self.0)
    }

    /// Queues a packet that is no step, and leaves the other slot for the flush.
    ///
    /// # Safety
    ///
    /// As for a single slot.
    #[inline(always)]
    pub unsafe fn push_unsignalled(self, packet: Packet, progress: &QueueProgress) {
        progress.expect_flush();
        // SAFETY: the caller's promise.
        unsafe { self.skip().push(packet) };
    }

    /// Gives up one of the slots.
    #[inline]
    pub fn skip(self) -> Room<'a, 1> {
        Room(self.0)
    }
}

impl Room<'_, 1> {
    /// Hands `packet` to the agent.
    ///
    /// # Safety
    ///
    /// The packet is sound to run, and all that it names lives until it has completed.
    #[inline(always)]
    pub unsafe fn push(self, packet: Packet) {
        let Self(ring) = self;
        let index = ring.written;
        ring.written += 1;
        let library = &ring.runtime.0.library;
        // SAFETY: the size is a power of two, so the slot is in the ring, and it is free. The agent
        // reads only the head of a free slot, and the release store puts the body before that.
        unsafe {
            invoke!(
                library,
                hsa_queue_store_write_index_relaxed(ring.raw, index + 1)
            );
            let slot = ring.packets.add((index & (ring.size - 1)) as usize);
            (&raw mut (*slot).body).write(packet.body);
            AtomicU32::from_ptr(&raw mut (*slot).head).store(packet.head, Ordering::Release);
            invoke!(
                library,
                hsa_signal_store_screlease(ring.doorbell, index.cast_signed())
            );
        }
    }
}
