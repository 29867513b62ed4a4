//! What a driver's queue has to do: take work, and tell how far it has come.

use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;

use super::{Allocation, Callback, ContextDriver, Point};
use crate::{Error, ErrorKind, MemoryKind, Result, Side};

/// One end of a copy, or the target of a fill.
#[derive(Clone, Copy, Debug)]
pub struct Place<'a> {
    /// The device's address of the first byte.
    pub address: u64,
    /// The kind of memory there.
    pub kind: MemoryKind,
    /// The context that owns it.
    pub context: &'a dyn ContextDriver,
}

/// The two halves of a driver's queue.
#[derive(Debug)]
pub struct QueueDriver<C: ?Sized = dyn Commands> {
    /// Adds work. Used under the queue's lock.
    pub commands: Box<C>,
    /// Waits for work. Used by any number of threads, without the lock.
    pub progress: Arc<dyn Progress>,
}

/// Adds work to a driver's queue.
///
/// # Safety
///
/// Work must run in the order given, see the results of earlier work, and touch only what it was
/// given.
pub unsafe trait Commands: Any + Send + Debug {
    /// Queues a copy.
    ///
    /// # Safety
    ///
    /// Both places are valid for `bytes`, which is not zero, until the copy is done, and do not
    /// overlap. Each is in this context, or is device memory of one that it reaches.
    unsafe fn copy(&mut self, to: Place<'_>, from: Place<'_>, bytes: usize) -> Result<()>;

    /// Queues a fill, or returns `false` if the driver does not take this pattern or alignment.
    ///
    /// # Safety
    ///
    /// `to` is in this context and valid for `bytes` until the fill is done. `bytes` is a non-zero
    /// multiple of the pattern's length. `pattern` lives only for this call.
    unsafe fn fill(&mut self, to: Place<'_>, pattern: &[u8], bytes: usize) -> Result<bool>;

    /// Queues a marker that is done when all earlier work is.
    fn mark(&mut self, purpose: Purpose) -> Result<Arc<dyn Marker>>;

    /// Makes later work wait for `marker`, or returns `false` if the device cannot wait for it.
    /// The caller keeps the marker alive until this queue has passed the wait.
    fn wait_for(&mut self, marker: &Arc<dyn Marker>) -> Result<bool>;

    /// Queues failing `check`, a point of this queue, if `source` has failed by then. The queue
    /// already waits for `source`. Returns `false` if the device runs its work whatever has failed.
    fn pass_on_failure(&mut self, _source: Point, _check: Point) -> bool {
        false
    }

    /// Queues `callback`. Later work waits for it. The caller keeps it alive until it is known to
    /// have run, and for ever otherwise, so the driver can be given a plain pointer to it.
    fn call(&mut self, callback: &Arc<Callback>) -> Result<()>;

    /// Allocates `bytes` in queue order, if the driver can. The owner must free in queue order too:
    /// it may be dropped while this queue, but no other, still uses the memory.
    fn allocate(&mut self, _bytes: usize) -> Result<Option<Allocation>> {
        Ok(None)
    }

    /// Whether this queue can take `compiled` right now. If not, the graph's steps are queued.
    fn can_replay(&mut self, _compiled: &dyn Any) -> Result<bool> {
        Ok(true)
    }

    /// Queues a graph, for which [`can_replay`](Self::can_replay) has just said yes.
    ///
    /// # Safety
    ///
    /// `compiled` came from this context's [`ContextDriver::compile`]. It, and all that its work
    /// names, are valid and not otherwise in use until that work is done.
    unsafe fn replay(&mut self, _compiled: &dyn Any) -> Result<()> {
        Err(Error::new(
            ErrorKind::Unsupported,
            "this queue cannot replay graphs",
        ))
    }

    /// Changes the arguments of one of a graph's launches, counting from zero, for later replays.
    /// `dispatch` is to be given commands that take that launch with its new arguments.
    ///
    /// # Safety
    ///
    /// `compiled` came from this context's [`ContextDriver::compile`], and no other thread uses it.
    unsafe fn update(
        &mut self,
        _compiled: &dyn Any,
        _launch: usize,
        _dispatch: &dyn Fn(&mut dyn Commands) -> Result<()>,
    ) -> Result<()> {
        let message = "this queue cannot update graphs";
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    /// Queues moving shared memory to one side. It is only a hint, which a driver may not take.
    ///
    /// # Safety
    ///
    /// `place` is shared memory of this context, valid for `bytes`, not zero, until the move is done.
    unsafe fn prefetch(&mut self, _place: Place<'_>, _bytes: usize, _to: Side) -> Result<()> {
        Ok(())
    }

    /// Readies the queue, and the calling thread, for someone else to add work to it.
    fn prepare_foreign(&mut self) -> Result<()> {
        Ok(())
    }

    /// Lets [`Progress`] see all work so far. It never blocks.
    fn flush(&mut self) {}

    /// Whether a call that fails has always queued nothing. If not, whatever it named counts as in
    /// use, and is leaked should the next wait fail too.
    fn submission_is_atomic(&self) -> bool {
        false
    }

    /// Says that work may still be running, so `Drop` must leak whatever that could touch.
    fn abandon(&mut self) {}
}

/// What a marker is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Ordering or housekeeping. A wait for it should end as promptly as can be.
    Tracking,
    /// A user's fence, which a task may await. A wait for it should sleep, not spin.
    Fence,
}

/// Tells how far a driver's queue has come.
///
/// # Safety
///
/// Success must prove that all work queued before the call has ended, and that the host sees its
/// results. Work that still needs a [flush](Self::pending_flush) does not count.
pub unsafe trait Progress: Send + Sync + Debug {
    /// If some work needs [`Commands::flush`] before it can be waited for, a number that changes when
    /// it gets that. [`Commands`] flush by themselves before they block.
    fn pending_flush(&self) -> Option<u64> {
        None
    }

    /// Whether all work has ended.
    fn is_idle(&self) -> Result<bool>;

    /// Blocks until all work queued so far has ended, or the device is lost.
    fn wait_idle(&self) -> Result<()>;
}

/// One queue's wait for a signal or an event that the user can set.
pub trait Gate: Send + Sync {
    /// Whether the wait might not end until the user acts. It never blocks.
    fn is_shut(&self) -> bool;

    /// Ends the wait, because its queue is being dropped, perhaps by the thread that was to end it.
    fn open(&self);
}

/// A point in a driver's queue: an event or a signal.
///
/// # Safety
///
/// Success must prove that all work before the marker has ended, and that the host sees its results.
pub unsafe trait Marker: Any + Send + Sync + Debug {
    /// Whether the queue has passed the marker.
    fn is_done(&self) -> Result<bool>;

    /// Blocks until the queue has passed the marker, or the device is lost.
    fn wait(&self) -> Result<()>;

    /// The driver's handle, if there is one, for [`Fence::as_raw`](crate::Fence::as_raw).
    fn raw(&self) -> Box<dyn Any> {
        Box::new(())
    }

    /// Whether the marker can be dropped while the device may still signal it or wait for it.
    fn may_drop_while_pending(&self) -> bool {
        false
    }
}
