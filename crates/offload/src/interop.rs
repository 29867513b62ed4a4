//! Shares memory, queues and events with other libraries, on any backend.

use offload_core::bytemuck::Pod;

use crate::device::BackendContext;
use crate::queue::BackendQueue;
use crate::{Argument, Buffer, Device, Error, ErrorKind, Fence, Ownership, Queue, Result};

/// Where another library is to put its work, inside [`Queue::foreign`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum RawQueue {
    /// On this stream, whose context is current.
    #[cfg(feature = "cuda")]
    Cuda(cuda::sys::CUstream),
    /// On a queue or an engine of its own, between two signals.
    #[cfg(feature = "hsa")]
    Hsa {
        /// The work begins once this is zero.
        ready: hsa::sys::hsa_signal_t,
        /// The work ends by bringing this from one to zero.
        done: hsa::sys::hsa_signal_t,
    },
    /// On this immediate list.
    #[cfg(feature = "ze")]
    Ze(ze::sys::ze_command_list_handle_t),
    /// On this thread, before the closure returns. The earlier work is done.
    #[cfg(feature = "cpu")]
    Cpu,
}

/// What tells that another library's work is done, for [`Queue::import_event`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum RawEvent {
    /// An event that has been recorded.
    #[cfg(feature = "cuda")]
    Cuda(cuda::sys::CUevent),
    /// A signal that the work brings to zero.
    #[cfg(feature = "hsa")]
    Hsa(hsa::sys::hsa_signal_t),
    /// An event that the work signals.
    #[cfg(feature = "ze")]
    Ze(ze::sys::ze_event_handle_t),
}

impl Device {
    /// Wraps `len` elements of device memory that another library allocated.
    ///
    /// To end a borrow, [`close`](Buffer::close) the buffer, which waits for its work.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if the address is null or misaligned, `TooLarge` if the size overflows, or
    /// [any call's errors](Error).
    ///
    /// # Safety
    ///
    /// The memory is of this device's context, and stays valid until the buffer is gone and its work
    /// is done. Until then, any other use of it is ordered with that work, as it is inside
    /// [`Queue::foreign`]. If owned, it came from `cuMemAlloc`, `hsa_amd_memory_pool_allocate`,
    /// `zeMemAllocDevice` or `malloc`, and nobody else frees it. On HSA it is coarse-grained, and on
    /// the CPU initialised.
    pub unsafe fn import_memory<T: Pod>(
        &self,
        address: u64,
        len: usize,
        ownership: Ownership,
    ) -> Result<Buffer<T>> {
        #[allow(unused_variables, reason = "CUDA may be the only backend")]
        let start = std::ptr::with_exposed_provenance_mut::<std::ffi::c_void>(address as usize);
        let context = self.backend_context()?;
        // SAFETY: each backend's contract is part of this one.
        unsafe {
            match context {
                #[cfg(feature = "cuda")]
                BackendContext::Cuda(context) => context.import_memory(address, len, ownership),
                #[cfg(feature = "hsa")]
                BackendContext::Hsa(context) => context.import_memory(start, len, ownership),
                #[cfg(feature = "ze")]
                BackendContext::Ze(context) => context.import_memory(start, len, ownership),
                #[cfg(feature = "cpu")]
                BackendContext::Cpu(context) => context.import_memory(start, len, ownership),
            }
        }
    }
}

impl Queue {
    /// Gives another library's work a place in this queue's order, and tracks it like a launch with
    /// the buffers in `uses`.
    ///
    /// `work` runs before this returns. As in a host callback, this crate's own calls fail inside
    /// it, so take the buffers' addresses beforehand. For a backend that it does not know, it
    /// should return an error.
    ///
    /// # Errors
    ///
    /// That of `work`. Or, without running it, `InvalidInput` if a buffer is of another context, or
    /// [any call's errors](Error).
    ///
    /// # Safety
    ///
    /// Of our buffers, the work must touch only those in `uses`, and write only those given as
    /// [`Argument::in_out`]. It must all go where its [`RawQueue`] says. On HSA it acquires `ready`
    /// and releases `done` at system scope, and if `work` fails or panics it has started nothing.
    pub unsafe fn foreign<'a, R, E: From<Error>>(
        &self,
        uses: impl AsRef<[Argument<'a>]>,
        work: impl FnOnce(RawQueue) -> std::result::Result<R, E>,
    ) -> std::result::Result<R, E> {
        // SAFETY: each backend's contract is part of this one.
        unsafe {
            match &self.0 {
                #[cfg(feature = "cuda")]
                BackendQueue::Cuda(queue) => {
                    queue.foreign(uses, |raw| work(RawQueue::Cuda(raw)))?
                }
                #[cfg(feature = "hsa")]
                BackendQueue::Hsa(queue) => {
                    use hsa::sys::hsa_status_t as Status;
                    let mut outcome = None;
                    let queued = queue.foreign(uses, |ready, done| {
                        match outcome.insert(work(RawQueue::Hsa { ready, done })) {
                            Ok(_) => Status::HSA_STATUS_SUCCESS,
                            Err(_) => Status::HSA_STATUS_ERROR,
                        }
                    });
                    match (outcome, queued) {
                        (Some(Err(theirs)), _) => Err(theirs),
                        (_, Err(ours)) => Err(ours.into()),
                        (Some(done), Ok(())) => done,
                        (None, Ok(())) => {
                            Err(Error::new(ErrorKind::Driver, "the work was not started").into())
                        }
                    }
                }
                #[cfg(feature = "ze")]
                BackendQueue::Ze(queue) => queue.foreign(uses, |raw| work(RawQueue::Ze(raw)))?,
                #[cfg(feature = "cpu")]
                BackendQueue::Cpu(queue) => queue.foreign(uses, || work(RawQueue::Cpu))?,
            }
        }
    }

    /// Holds back later work until another library's `event` is done. The fence is that point on
    /// this queue, for the host, a task or another queue to wait for. The CPU has no events.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if the event is of another backend, or [any call's errors](Error).
    ///
    /// # Safety
    ///
    /// The event is of this queue's context, and that backend's `import_event` or `import_signal`
    /// could borrow it. On HSA and Level Zero it is neither reset nor destroyed until a wait for the
    /// fence has ended.
    pub unsafe fn import_event(&self, event: RawEvent) -> Result<Fence> {
        match (&self.0, event) {
            #[cfg(feature = "cuda")]
            (BackendQueue::Cuda(queue), RawEvent::Cuda(raw)) => {
                // SAFETY: the caller vouches for the event.
                let event = unsafe { queue.context().import_event(raw, Ownership::Borrowed) }?;
                queue.wait_for_event(&event)
            }
            #[cfg(feature = "hsa")]
            (BackendQueue::Hsa(queue), RawEvent::Hsa(raw)) => {
                // SAFETY: the caller vouches for the signal.
                let signal = unsafe { queue.context().import_signal(raw, Ownership::Borrowed) }?;
                queue.wait_for_signal(&signal)
            }
            #[cfg(feature = "ze")]
            (BackendQueue::Ze(queue), RawEvent::Ze(raw)) => {
                let (context, signaller) = (queue.context(), ze::Signaller::Queue);
                // SAFETY: the caller vouches for the event.
                let event = unsafe { context.import_event(raw, signaller, Ownership::Borrowed) }?;
                queue.wait_for_event(&event)
            }
            #[allow(unreachable_patterns, reason = "there may be only one backend")]
            _ => Err(Error::new(
                ErrorKind::InvalidInput,
                "the event is of another backend than the queue",
            )),
        }?;
        self.fence()
    }
}
