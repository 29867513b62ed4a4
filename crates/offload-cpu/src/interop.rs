//! Shares memory and queue order with other code on the host.

use std::ffi::c_void;
use std::ptr;

use offload_core::backend::Progress;
use offload_core::bytemuck::Pod;

use crate::{Argument, Buffer, Context, Ownership, Queue, Result};

/// The address of memory from C's `malloc`, which only this value frees.
struct Malloced(usize);

impl Drop for Malloced {
    fn drop(&mut self) {
        unsafe extern "C" {
            fn free(start: *mut c_void);
        }
        // SAFETY: the memory is live and ours, by the invariant.
        unsafe { free(ptr::with_exposed_provenance_mut(self.0)) };
    }
}

impl Context {
    /// Wraps `len` elements of someone else's memory as device memory.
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
    /// The memory is initialised, and stays valid until the buffer is gone and its work is done.
    /// Until then, any other use of it is ordered with that work, as it is inside
    /// [`Queue::foreign`]. If owned, `start` came from C's `malloc`, and nobody else frees it.
    pub unsafe fn import_memory<T: Pod>(
        &self,
        start: *mut c_void,
        len: usize,
        ownership: Ownership,
    ) -> Result<Buffer<T>> {
        let address = start.expose_provenance();
        let owner = || match ownership {
            Ownership::Borrowed => Box::new(()) as _,
            Ownership::Owned => Box::new(Malloced(address)) as _,
        };
        // SAFETY: the caller vouches for the memory.
        unsafe { self.0.import(address as u64, len, owner) }
    }
}

impl Queue {
    /// Lets other code, such as a BLAS, use the buffers in `uses` in this queue's order.
    ///
    /// It waits for the queue's earlier work and for what conflicts with `uses`, and then runs `work`
    /// on this thread. A buffer's [`as_raw`](Buffer::as_raw) is an ordinary address. As in a host
    /// callback, this crate's own calls fail inside `work`.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if a buffer is of another context, the failure of the earlier work, or
    /// [any call's errors](crate::Error). Then `work` has not run.
    ///
    /// # Safety
    ///
    /// Of our buffers, `work` must touch only those in `uses`, write only those given as
    /// [`Argument::in_out`], and have finished with them when it returns.
    pub unsafe fn foreign<'a, R>(
        &self,
        uses: impl AsRef<[Argument<'a>]>,
        work: impl FnOnce() -> R,
    ) -> Result<R> {
        self.touch(uses.as_ref())?;
        self.synchronize()?;
        self.queue.foreign(uses.as_ref(), |commands| {
            // Another thread may have added work meanwhile.
            commands.worker.wait_idle().map(|()| work())
        })
    }
}
