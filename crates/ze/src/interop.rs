//! Shares contexts, command lists and memory with other Level Zero libraries.

use std::ffi::c_void;

use offload_core::backend::{self, Request};
use offload_core::bytemuck::Pod;
use ze_sys::{ze_command_list_handle_t, ze_context_handle_t};

use crate::command_list::RawCommandList;
use crate::context::ContextParts;
use crate::memory::{RawMemory, note_if_large};
use crate::shared_list::SharedList;
use crate::{Argument, Buffer, Context, Device, Engine, Ownership, Priority, Queue, Result};

impl Device {
    /// Wraps a context that another library made. If this call fails, it stays the caller's.
    ///
    /// # Safety
    ///
    /// `raw` is a live context of this device's driver, in which the device can be used. If
    /// borrowed, it stays so until the returned context and all that is made from it are gone. If
    /// owned, nobody else destroys it.
    pub unsafe fn import_context(
        self,
        raw: ze_context_handle_t,
        ownership: Ownership,
    ) -> Result<Context> {
        backend::enter()?;
        // SAFETY: the caller vouches for the context.
        unsafe { ContextParts::import(self, raw, ownership) }.map(Context)
    }
}

impl Context {
    /// Wraps an immediate command list that another library made. Barriers keep it in order.
    /// Dropping it waits for the list's work. If this call fails, the list stays the caller's.
    ///
    /// # Safety
    ///
    /// `raw` is a live immediate list of this context and device, in the first queue group that is
    /// such an `engine`. It may have work pending. Until the returned queue is gone, others use it
    /// only inside [`Queue::foreign`]. If borrowed, it stays live that long. If owned, nobody else
    /// destroys it.
    pub unsafe fn import_queue(
        &self,
        raw: ze_command_list_handle_t,
        engine: Engine,
        ownership: Ownership,
    ) -> Result<Queue> {
        Queue::new(self, engine, Priority::Normal, |parts, hardware| {
            // SAFETY: the caller vouches for the list.
            SharedList::with_work(parts, |parts| unsafe {
                RawCommandList::import(&parts.context, raw, hardware.group, ownership)
            })
        })
    }

    /// Wraps `len` elements of device memory that another library allocated.
    ///
    /// To end a borrow, [`close`](Buffer::close) the buffer, which waits for its work.
    ///
    /// # Safety
    ///
    /// The memory is of this context, and stays valid until the buffer is gone and its work is
    /// done. Until then, any other use of it is ordered with that work, as it is inside
    /// [`Queue::foreign`]. If owned, `start` came from `zeMemAllocDevice`, and nobody else frees it.
    pub unsafe fn import_memory<T: Pod>(
        &self,
        start: *mut c_void,
        len: usize,
        ownership: Ownership,
    ) -> Result<Buffer<T>> {
        let address = start.expose_provenance() as u64;
        let bytes = len.saturating_mul(size_of::<T>());
        let owner = || match ownership {
            Ownership::Borrowed => Box::new(note_if_large(self.raw(), address, bytes)) as _,
            Ownership::Owned => {
                // SAFETY: the caller hands the allocation over.
                Box::new(unsafe { RawMemory::adopt(self.raw(), Request::Device, address, bytes) })
                    as _
            }
        };
        // SAFETY: the caller vouches for the memory.
        unsafe { self.0.import(address, len, owner) }
    }
}

impl Queue {
    /// Lets another library append work to this queue's list, and tracks it like a launch with the
    /// buffers in `uses`.
    ///
    /// `work` runs at once. What it appends comes after the queue's earlier work and before its
    /// later work, but on an old driver has to keep its own order with barriers. As in a host
    /// callback, this crate's own calls fail inside it, so take the buffers' addresses beforehand.
    ///
    /// # Safety
    ///
    /// Of our buffers, the work must touch only those in `uses`, and write only those given as
    /// [`Argument::in_out`]. It must all go on this list, or be joined back into it.
    pub unsafe fn foreign<'a, R>(
        &self,
        uses: impl AsRef<[Argument<'a>]>,
        work: impl FnOnce(ze_command_list_handle_t) -> R,
    ) -> Result<R> {
        self.queue.foreign(uses.as_ref(), |commands| {
            commands.list.append(|list| list.lend().map(work))
        })
    }
}
