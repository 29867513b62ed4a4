//! The owner of an `hsa_queue_t`, and the only writer of its ring of packets.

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
use crate::{Priority, Result, loss};

/// How far the host can run ahead of the agent.
const PACKETS: u32 = 1024;

/// # Invariants
///
/// `raw` is a live queue that only this value destroys or writes to. `written` is its write index,
/// and `read` is at most its read index.
#[derive(Debug)]
pub(crate) struct Ring {
    raw: *mut hsa_queue_t,
    written: u64,
    read: u64,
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
        let ring = Self {
            raw,
            written: 0,
            read: 0,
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

    #[inline]
    fn layout(&self) -> (*mut Packet, u64, hsa_signal_t) {
        // SAFETY: the queue is live, and these fields never change.
        let queue = unsafe { &*self.raw };
        let packets = queue.base_address.cast();
        (packets, queue.size.into(), queue.doorbell_signal)
    }

    /// Waits until `N` slots are free. All that can fail is over before any is claimed.
    #[inline]
    pub fn reserve<const N: usize>(&mut self, progress: &QueueProgress) -> Result<Room<'_, N>> {
        if !self.has_room(N as u64) {
            self.wait_for_room(N as u64, progress)?;
        }
        Ok(Room(self))
    }

    /// The read index can pass a kernel that is still running, and that reads its own packet. Only
    /// one runs at a time, so one slot is left to it.
    #[inline]
    fn has_room(&self, slots: u64) -> bool {
        let (_, size, _) = self.layout();
        self.written - self.read + slots < size
    }

    #[cold]
    fn wait_for_room(&mut self, slots: u64, progress: &QueueProgress) -> Result<()> {
        let (_, size, _) = self.layout();
        // A step is one or two packets. With this many left, at least half of the ring is free.
        let mut backlog = size / 4;
        loop {
            // SAFETY: the queue is live, by the invariant.
            self.read =
                unsafe { invoke!(self.context, hsa_queue_load_read_index_scacquire(self.raw)) };
            if self.has_room(slots) {
                return Ok(());
            }
            // The read index cannot be waited for, and can lag behind the signal.
            progress.wait(progress.queued().saturating_sub(backlog), Purpose::Fence)?;
            backlog /= 2;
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

    /// Gives up one of the slots.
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
    #[inline]
    pub unsafe fn push(self, packet: Packet) {
        let Self(ring) = self;
        let ((packets, size, doorbell), index) = (ring.layout(), ring.written);
        ring.written += 1;
        let context = &*ring.context;
        // SAFETY: the size is a power of two, so the slot is in the ring, and it is free. The agent
        // reads only the head of a free slot, and the release store puts the body before that.
        unsafe {
            invoke!(
                context,
                hsa_queue_store_write_index_relaxed(ring.raw, ring.written)
            );
            let slot = packets.add((index & (size - 1)) as usize);
            (&raw mut (*slot).body).write(packet.body);
            AtomicU32::from_ptr(&raw mut (*slot).head).store(packet.head, Ordering::Release);
            invoke!(
                context,
                hsa_signal_store_screlease(doorbell, index.cast_signed())
            );
        }
    }
}
