//! Shares memory and queue order with other HSA libraries.

use std::ffi::c_void;

use hsa_sys::{hsa_signal_t, hsa_status_t};
use offload_core::bytemuck::Pod;

use crate::memory::PoolMemory;
use crate::{Argument, Buffer, Context, Ownership, Queue, Result};

impl Context {
    /// Wraps `len` elements of device memory that another library allocated.
    ///
    /// To end a borrow, [`close`](Buffer::close) the buffer, which waits for its work. A copy on a
    /// peer's queue adds that peer to the agents that can use the allocation.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if `start` is null or misaligned, `TooLarge` if the size overflows, or
    /// [any call's errors](crate::Error).
    ///
    /// # Safety
    ///
    /// The memory is from a coarse-grained pool of this context's agent, and stays valid until the
    /// buffer is gone and its work is done. Until then, any other use of it is ordered with that
    /// work, as it is inside [`Queue::foreign`], and nobody takes an agent's access to it away. If
    /// owned, `start` came from `hsa_amd_memory_pool_allocate`, and nobody else frees it.
    pub unsafe fn import_memory<T: Pod>(
        &self,
        start: *mut c_void,
        len: usize,
        ownership: Ownership,
    ) -> Result<Buffer<T>> {
        let address = start.expose_provenance() as u64;
        let owner = || match ownership {
            Ownership::Borrowed => Box::new(()) as _,
            Ownership::Owned => {
                // SAFETY: the caller hands the allocation over.
                Box::new(unsafe { PoolMemory::adopt(self.0.driver().clone(), address) }) as _
            }
        };
        // SAFETY: the caller vouches for the memory.
        unsafe { self.0.import(address, len, owner) }
    }
}

impl Queue {
    /// Gives another library's work a place in this queue's order, and tracks it like a launch with
    /// the buffers in `uses`.
    ///
    /// `start` runs at once, and is given two signals of value one: `ready`, which becomes zero
    /// when the earlier work is done, and `done`, which the later work waits for. It starts the
    /// work, on a queue or an engine of its own, and returns the runtime's status. Making `done`
    /// negative loses the agent.
    ///
    /// As in a host callback, this crate's own calls fail inside `start`, so take the buffers'
    /// addresses beforehand.
    ///
    /// # Errors
    ///
    /// - The status that `start` returned. The queue stays usable unless that is a fault.
    /// - `InvalidInput` for a buffer of another context, or [any call's errors](crate::Error).
    ///
    /// # Safety
    ///
    /// - Of our buffers, the work must touch only those in `uses`, and write only those given as
    ///   [`Argument::in_out`].
    /// - It must begin by acquiring `ready` as zero, and end by releasing `done` as zero, both at
    ///   system scope. It must not change `ready`, or use either signal after that.
    /// - If `start` fails or panics, it must have started nothing.
    pub unsafe fn foreign<'a>(
        &self,
        uses: impl AsRef<[Argument<'a>]>,
        start: impl FnOnce(hsa_signal_t, hsa_signal_t) -> hsa_status_t,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the work.
        (self.queue).foreign(uses.as_ref(), |queue| unsafe { queue.hand_over(start) })
    }
}
