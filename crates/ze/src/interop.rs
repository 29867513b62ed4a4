//! Shares the driver's handles with other Level Zero libraries.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;

use offload_core::backend::{self, Deferrable, Request};
use offload_core::bytemuck::Pod;
use ze_sys::{
    ze_command_list_handle_t, ze_command_queue_handle_t, ze_context_handle_t, ze_event_handle_t,
    ze_event_pool_handle_t, ze_module_build_log_handle_t, ze_module_handle_t,
};

use crate::command_list::RawCommandList;
use crate::context::ContextParts;
use crate::event_pool::{RawEvent, RawEventPool};
use crate::handle::Handle;
use crate::memory::RawMemory;
use crate::shared_list::SharedList;
use crate::{
    Argument, Buffer, BuildLog, CommandQueue, Context, Device, Engine, EventPool, Module,
    Ownership, PoolEvent, Priority, Queue, Result, Signaller,
};

impl Device {
    /// Wraps a context that another library made. If this call fails, it stays the caller's.
    ///
    /// # Errors
    ///
    /// As [`create_context`](Self::create_context).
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
    /// If this call fails, the list stays the caller's.
    ///
    /// To end a borrow, [`close`](Queue::close) the queue. Dropping it does the same, except while
    /// another queue waits for the host to signal a [`PoolEvent`]: then the list stays in use until
    /// that queue is gone too.
    ///
    /// # Errors
    ///
    /// [Any call's errors](crate::Error).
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

    /// Wraps a command queue that another library made. If this call fails, it stays the caller's.
    ///
    /// # Errors
    ///
    /// As [`command_queue`](Self::command_queue).
    ///
    /// # Safety
    ///
    /// `raw` is a live command queue of this context and device, in the first queue group that is such
    /// an `engine`. If borrowed, it stays live until the result, the lists that it has executed and
    /// their fences are gone. [`import_queue`](Self::import_queue) says when a queue is gone. If owned,
    /// it has no other work or fences by then, and nobody else destroys it.
    pub unsafe fn import_command_queue(
        &self,
        raw: ze_command_queue_handle_t,
        engine: Engine,
        index: u32,
        ownership: Ownership,
    ) -> Result<CommandQueue> {
        CommandQueue::new(self, (engine, index), Priority::Normal, |_| {
            // SAFETY: the caller vouches for the command queue.
            Ok(unsafe { Handle::import(self.raw(), raw, ownership) })
        })
    }

    /// Wraps an event pool that another library made. Its new events take the `free` indices.
    ///
    /// # Safety
    ///
    /// `raw` is a live, host-visible pool of plain events, for this context and device. It has the
    /// `free` indices, and nobody else uses those or creates an event in it while the result lives. If
    /// borrowed, it outlives the result and its events. If owned, it has no other events by then, and
    /// nobody else destroys it.
    pub unsafe fn import_event_pool(
        &self,
        raw: ze_event_pool_handle_t,
        free: Range<u32>,
        ownership: Ownership,
    ) -> EventPool {
        // SAFETY: the caller vouches for the pool.
        let handle = unsafe { Handle::import(self.raw(), raw, ownership) };
        EventPool(Deferrable::new(RawEventPool::new(handle, free)))
    }

    /// Wraps an event that another library made. If this call fails, it stays the caller's.
    ///
    /// To wait for that library's work, import its event for [`Signaller::Queue`]. Such an event counts
    /// as one that a queue has already been told to signal.
    ///
    /// # Errors
    ///
    /// [Any call's errors](crate::Error).
    ///
    /// # Safety
    ///
    /// `raw` is a live event of a host-visible pool for this context and device. The pool, and the
    /// event if borrowed, stay live until the result is gone and the queues have passed it. Until then
    /// nobody else resets it. No other work uses it when it is reset or, if owned, when it is
    /// destroyed, which nobody else does.
    pub unsafe fn import_event(
        &self,
        raw: ze_event_handle_t,
        signaller: Signaller,
        ownership: Ownership,
    ) -> Result<PoolEvent> {
        self.raw().health.check()?;
        // SAFETY: the caller vouches for the event.
        let event =
            RawEvent::imported(unsafe { Handle::import(self.raw(), raw, Ownership::Borrowed) });
        let has_signal = signaller == Signaller::Queue || event.is_signalled()?;
        if ownership == Ownership::Owned {
            // SAFETY: the caller hands it over, now that nothing more can fail.
            unsafe { event.handle.adopt() };
        }
        Ok(PoolEvent::new(Arc::new(event), signaller, has_signal))
    }

    /// Wraps a module that another library built, and treats it as a native binary. If this call fails,
    /// it stays the caller's. Calls `zeModuleGetNativeBinary` and `zeModuleGetKernelNames`.
    ///
    /// # Errors
    ///
    /// Those of [`Device::check_image`] for its native binary, or [any call's errors](crate::Error).
    ///
    /// # Safety
    ///
    /// `raw` is a live module of this context and device, whose code you trust. Until the result, its
    /// kernels, globals and launches are gone, it stays live with any module that it is linked with,
    /// and any other use of its globals is ordered with ours. If owned, it has no other kernels by
    /// then, and nobody else destroys it.
    pub unsafe fn import_module(
        &self,
        raw: ze_module_handle_t,
        ownership: Ownership,
    ) -> Result<Module> {
        // SAFETY: the contract is the same.
        unsafe { Module::import(self, raw, ownership) }
    }

    /// Wraps a build log that another library asked for.
    ///
    /// # Safety
    ///
    /// `raw` is a live log of this device's driver. If borrowed, it outlives the result. If owned,
    /// nobody else destroys it.
    pub unsafe fn import_build_log(
        &self,
        raw: ze_module_build_log_handle_t,
        ownership: Ownership,
    ) -> BuildLog {
        // SAFETY: the caller vouches for the log.
        let handle = unsafe { Handle::import(self.raw(), raw, ownership) };
        BuildLog(Deferrable::new(handle))
    }

    /// Wraps `len` elements of device memory that another library allocated.
    ///
    /// To end a borrow, [`close`](Buffer::close) the buffer, which waits for its work.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if `start` is null or misaligned, `TooLarge` if the size overflows, or
    /// [any call's errors](crate::Error).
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
            Ownership::Borrowed => Box::new(()) as _,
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
    /// # Errors
    ///
    /// `InvalidInput` if a buffer is of another context, or [any call's errors](crate::Error).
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
