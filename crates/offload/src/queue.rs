//! A queue of any backend.

use std::ops::Deref;

use crate::event::BackendEvent;
use crate::{AnyQueue, Device, Event, Result};

per_backend! {
    #[derive(Debug)]
    BackendQueue { cuda: cuda::Stream, hsa: hsa::Queue, ze: ze::Queue, cpu: offload_cpu::Queue }
}

/// An ordered line of work on a device, from [`Device::queue`](crate::Device::queue).
///
/// [`AnyQueue`] has the methods that copy, fill and wait, and says how queues order themselves.
#[derive(Debug)]
pub struct Queue(pub(crate) BackendQueue);

impl Queue {
    /// The queue's device, with the queue's context.
    pub fn device(&self) -> Device {
        dispatch!(&self.0, BackendQueue(queue) => queue.context().clone().into())
    }

    /// Records an event, which notes the time at which the work so far is done.
    ///
    /// Calls `cuEventRecord` or `zeCommandListAppendWriteGlobalTimestamp`. On HSA it is a barrier
    /// packet.
    ///
    /// # Errors
    ///
    /// [Any call's errors](crate::Error).
    #[doc(alias = "cuEventRecord")]
    #[doc(alias = "zeCommandListAppendWriteGlobalTimestamp")]
    pub fn event(&self) -> Result<Event> {
        Ok(Event(
            dispatch!(&self.0, BackendQueue(queue) -> BackendEvent => queue.event()?),
        ))
    }

    /// Waits for the queue's work, destroys it, and returns what failed.
    ///
    /// Calls `cuStreamDestroy`, `hsa_queue_destroy` or `zeCommandListDestroy`.
    ///
    /// # Errors
    ///
    /// The failure of its work, and whatever failed in destroying it.
    #[doc(alias = "cuStreamDestroy", alias = "hsa_queue_destroy")]
    #[doc(alias = "zeCommandListDestroy")]
    pub fn close(self) -> Result<()> {
        dispatch!(self.0, BackendQueue(queue) => queue.close())
    }

    backend_accessors!(0: BackendQueue { cuda: cuda::Stream, hsa: hsa::Queue, ze: ze::Queue, cpu: offload_cpu::Queue });
}

impl Deref for Queue {
    type Target = AnyQueue;

    #[inline]
    fn deref(&self) -> &AnyQueue {
        dispatch!(&self.0, BackendQueue(queue) => queue)
    }
}
