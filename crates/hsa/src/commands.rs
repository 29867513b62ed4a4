//! Puts launches, copies, events, waits and callbacks on a queue.
//!
//! Fills and most copies are kernels. Uploads and downloads run on copy engines, outside the queue, and
//! a barrier packet on either side of one gives it its place in the queue's order.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::ptr;
use std::sync::Arc;

use hsa_sys::{hsa_agent_t, hsa_queue_t, hsa_signal_t, hsa_status_t as Status};
use offload_core::backend::{
    Callback, CallbackThread, Caller, Commands, Marker, Place, Purpose, QueueDriver, Shape,
};

use crate::arguments::Layout;
use crate::caches::Acquired;
use crate::event::RawEvent;
use crate::kernarg_ring::KernargRing;
use crate::packet::{Code, Packet};
use crate::progress::{QueueProgress, Step};
use crate::raw_context::RawContext;
use crate::raw_signal::RawSignal;
use crate::ring::Ring;
use crate::signal::SharedSignal;
use crate::transfer::Transfers;
use crate::{Argument, Error, ErrorKind, MemoryKind, Priority, Result, memory};

/// The side of a queue that adds work.
#[derive(Debug)]
pub(crate) struct QueueCommands {
    // Each field is dropped before those that it uses.
    callbacks: CallbackThread,
    ring: Ring,
    kernargs: KernargRing,
    /// `None` on a GPU that we have none for.
    transfers: Option<Arc<Transfers>>,
    pub progress: Arc<QueueProgress>,
    acquired: Acquired,
    /// The step that ends the newest copy.
    copied_at: Option<u64>,
    /// The signals `ready` and `done`, from `prepare_foreign` until `hand_over`.
    foreign_signals: Option<[RawSignal; 2]>,
}

impl QueueCommands {
    pub fn create(
        context: Arc<RawContext>,
        priority: Priority,
        transfers: Option<Arc<Transfers>>,
    ) -> Result<QueueDriver<Self>> {
        let progress = QueueProgress::new(&context)?;
        let kernargs = KernargRing::allocate(Arc::clone(&context))?;
        let commands = Box::new(Self {
            ring: Ring::create(context, priority)?,
            callbacks: CallbackThread::default(),
            kernargs,
            transfers,
            progress: Arc::clone(&progress),
            acquired: Acquired::default(),
            copied_at: None,
            foreign_signals: None,
        });
        Ok(QueueDriver { commands, progress })
    }

    pub fn raw(&self) -> *mut hsa_queue_t {
        self.ring.raw()
    }

    /// # Safety
    ///
    /// `code` and `layout` are those of a kernel on this queue's agent, which is sound to run as
    /// `shape` and `arguments` say, and stays loaded until it has.
    #[inline(always)]
    pub unsafe fn dispatch(
        &mut self,
        code: Code,
        layout: &Layout,
        mut shape: Shape,
        arguments: &[Argument<'_>],
        reached: &[Argument<'_>],
    ) -> Result<()> {
        let requested = shape.shared_bytes;
        if let Some(locals) = &layout.locals {
            shape.shared_bytes = locals.dynamic_bytes(arguments, requested)?;
        }
        let (progress, runtime) = (&*self.progress, self.ring.runtime.0);
        let queue = self.raw().addr() as u64;
        let (block, address) =
            (self.kernargs).reserve(layout.bytes, layout.alignment, &mut self.ring, progress)?;
        let room = self.ring.reserve::<2>(progress)?;
        layout.write(block, arguments, &shape, queue);
        if let Some(locals) = &layout.locals {
            locals.write(block, arguments, requested);
        }
        let acquire = self.acquired.scope_for(&runtime.epoch, arguments, reached);
        runtime.bounds.announce(arguments, reached);
        let packet = Packet::dispatch(code, &shape, address, acquire);
        // SAFETY: the caller vouches for the kernel, and the block is kept until a later step is done.
        unsafe { room.push_unsignalled(packet, progress) };
        Ok(())
    }

    /// The kernels for a transfer that touches `places`. `None` if this GPU has none.
    fn transfers_for(&mut self, places: &[Place<'_>]) -> Option<Arc<Transfers>> {
        if places.iter().any(|place| !place.kind.is_on_device()) {
            self.acquired.forget();
        }
        self.transfers.clone()
    }

    /// Leaves destroying the queue to the user.
    pub fn disown(&mut self) {
        self.ring.is_borrowed = true;
    }

    pub fn record(&mut self, purpose: Purpose) -> Result<Arc<RawEvent>> {
        let signal = RawSignal::pooled(self.progress.context(), 1)?;
        // SAFETY: the queue keeps a marker until it is done.
        unsafe { self.decrement(&signal) }?;
        Ok(Arc::new(RawEvent { signal, purpose }))
    }

    /// Queues a step that subtracts one from `signal`. It fails only if the agent is lost.
    ///
    /// # Safety
    ///
    /// `signal` is kept until that step is done.
    unsafe fn decrement(&mut self, signal: &RawSignal) -> Result<()> {
        let room = self.ring.reserve::<2>(&self.progress)?;
        // SAFETY: the caller's promise.
        unsafe {
            room.push(Packet::barrier(None, signal.raw()))
                .push(Packet::barrier(None, self.progress.next_step()));
        }
        Ok(())
    }

    /// # Safety
    ///
    /// `signal` is kept until this work is done.
    pub unsafe fn complete_signal(&mut self, signal: &SharedSignal) -> Result<()> {
        if signal.is_awaited_by(&self.progress) {
            // This completion comes after that wait, so it must not keep the wait from ending.
            // SAFETY: the caller's promise.
            return unsafe { self.decrement(&signal.value) };
        }
        signal.writers.add(1);
        // SAFETY: the caller's promise.
        unsafe {
            self.decrement(&signal.value)?;
            self.decrement(&signal.writers)
        }
    }

    /// # Safety
    ///
    /// `signal` is kept until this work is done.
    pub unsafe fn wait_for_signal(&mut self, signal: &SharedSignal) -> Result<()> {
        let progress = &*self.progress;
        let awaited = [
            signal.value.raw(),
            signal.writers.raw(),
            progress.is_open()?,
        ];
        let room = self.ring.reserve::<1>(progress)?;
        // SAFETY: the caller keeps the first two signals, and the third outlives the ring.
        unsafe { room.push(Packet::barrier_or(awaited, progress.next_step())) };
        signal.add_waiter(&self.progress);
        Ok(())
    }

    /// Puts a barrier on either side of the work that `start` starts. It follows
    /// [`prepare_foreign`](Commands::prepare_foreign), and so has nothing to wait for.
    ///
    /// # Safety
    ///
    /// As [`Queue::foreign`](crate::Queue::foreign).
    pub unsafe fn hand_over(
        &mut self,
        start: impl FnOnce(hsa_signal_t, hsa_signal_t) -> Status,
    ) -> Result<()> {
        let unprepared = || Error::new(ErrorKind::Driver, "the queue has no signals to hand over");
        let signals = self.foreign_signals.take().ok_or_else(unprepared)?;
        let (progress, [ready, done]) = (&*self.progress, signals.each_ref().map(RawSignal::raw));
        let room = self.ring.reserve::<2>(progress)?;
        for signal in signals {
            progress.hold_for_next_step(signal);
        }
        // SAFETY: the signal is held until the step below is done.
        let room = unsafe { room.push(Packet::barrier(None, ready)) };
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| start(ready, done)));
        // The step is due even if the work did not start, because held signals wait for it.
        let awaited = matches!(outcome, Ok(Status::HSA_STATUS_SUCCESS)).then_some(done);
        // SAFETY: the signal is held until this step is done.
        unsafe { room.push(Packet::barrier(awaited, progress.next_step())) };
        match outcome.unwrap_or_else(|payload| panic::resume_unwind(payload)) {
            Status::HSA_STATUS_SUCCESS => Ok(()),
            status => Err(progress.context().failure("foreign work", status)),
        }
    }

    /// Lets this queue's agent reach `place`, and gives the agent to name for it in a copy.
    ///
    /// # Safety
    ///
    /// `place` is live, and within this queue's reach.
    unsafe fn prepare(&self, place: Place<'_>) -> Result<hsa_agent_t> {
        let context = &**self.progress.context();
        if !place.kind.is_on_device() {
            return Ok(context.agent.record.host.agent);
        }
        if let Some(owner) = RawContext::downcast(place.context)
            && owner.agent != context.agent
        {
            // SAFETY: of another context, only device memory is within reach.
            unsafe {
                match place.kind {
                    MemoryKind::Imported => memory::grant(context, place.address),
                    _ => owner.grants.extend_to(context, place.address),
                }
            }?;
        }
        // Naming a peer would put the copy on its engine, where a loss of either would hang both.
        Ok(context.agent.as_raw())
    }
}

// SAFETY: every packet waits for those before it. `Acquired` and each barrier give the fences that
// other writers and readers need. An engine's copy starts once the earlier work is done, and the next
// packet waits for it. A failure queues at most barriers.
unsafe impl Commands for QueueCommands {
    unsafe fn copy(&mut self, to: Place<'_>, from: Place<'_>, bytes: usize) -> Result<()> {
        let agent = self.progress.context().agent;
        // SAFETY: the caller's promise.
        let agents = match unsafe { [self.prepare(to)?, self.prepare(from)?] } {
            // Between CPU agents the host would copy, and it lacks the addresses of locked memory.
            _ if !to.kind.is_on_device() && !from.kind.is_on_device() => [agent.as_raw(); 2],
            agents => agents,
        };
        if agent.record.copy_backlog.takes_a_kernel(agents) {
            if let Some(transfers) = self.transfers_for(&[to, from]) {
                // SAFETY: the caller's promise, `prepare` has granted access, and this queue keeps
                // the kernels.
                return unsafe { transfers.copy(self, to.address, from.address, bytes) };
            }
            // The wait for room below may block.
            self.flush();
        }
        let (progress, context) = (&*self.progress, self.progress.context());
        let room = self.ring.reserve::<2>(progress)?;
        let reservation = context.agent.record.copy_backlog.wait_for_room(agents)?;
        let is_idle = progress.retire()? == progress.queued() && !progress.needs_flush();
        let copied = RawSignal::pooled(context, 1)?;

        let (room, earlier_work) = if is_idle {
            (room.skip(), None)
        } else if self.copied_at == Some(progress.queued()) && !progress.needs_flush() {
            // One copy can follow another without the queue's help.
            (room.skip(), progress.hold_newest_for_next_step())
        } else {
            let ready = RawSignal::pooled(context, 1)?;
            let raw = ready.raw();
            progress.hold_for_next_step(ready);
            // SAFETY: the signal is held until the step below is done.
            (unsafe { room.push(Packet::barrier(None, raw)) }, Some(raw))
        };

        // SAFETY: the caller keeps the places valid, the agents reach them, and the signals are
        // held until the step below is done.
        let started =
            unsafe { start_copy(context, [to, from], agents, bytes, earlier_work, &copied) };
        // The step is due even if the copy did not start, because held signals wait for it.
        let awaited = started.is_ok().then_some(copied.raw());
        progress.hold_for_next_step(copied);
        // SAFETY: the signal is held until this step is done.
        unsafe { room.push(Packet::barrier(awaited, progress.next_step())) };
        self.copied_at = started.is_ok().then_some(progress.queued());
        if let Some(reservation) = reservation {
            reservation.commit(&self.progress);
        }
        started
    }

    unsafe fn fill(&mut self, to: Place<'_>, pattern: &[u8], bytes: usize) -> Result<bool> {
        if Transfers::takes_pattern(pattern.len())
            && let Some(transfers) = self.transfers_for(&[to])
        {
            // SAFETY: the caller's promise, and this queue keeps the kernels.
            return unsafe { transfers.fill(self, to.address, pattern, bytes) }.map(|()| true);
        }
        Ok(false)
    }

    fn mark(&mut self, purpose: Purpose) -> Result<Arc<dyn Marker>> {
        Ok(self.record(purpose)?)
    }

    fn wait_for(&mut self, marker: &Arc<dyn Marker>) -> Result<bool> {
        let progress = &*self.progress;
        // A packet that waits for another context would hang if that one were lost.
        let Some(event) = (&**marker as &dyn Any)
            .downcast_ref::<RawEvent>()
            .filter(|event| Arc::ptr_eq(event.signal.context(), progress.context()))
        else {
            return Ok(false);
        };
        let room = self.ring.reserve::<2>(progress)?;
        // SAFETY: the caller keeps the marker until this queue has passed the wait.
        unsafe { room.push_unsignalled(Packet::follow(event.signal.raw()), progress) };
        Ok(true)
    }

    fn call(&mut self, callback: &Arc<Callback>) -> Result<()> {
        self.flush();
        let progress = &self.progress;
        let room = self.ring.reserve::<1>(progress)?;
        progress.retire()?;
        let gate = RawSignal::pooled(progress.context(), 1)?;
        let earlier_work = Arc::new(Step(Arc::clone(progress), progress.queued()));
        self.callbacks
            .queue(earlier_work, callback, gate.zero_later())?;
        let awaited = Some(gate.raw());
        progress.hold_for_next_step(gate);
        // SAFETY: the signal is held until this step is done.
        unsafe { room.push(Packet::barrier(awaited, progress.next_step())) };
        Ok(())
    }

    /// Does all that can block or fail, since a wait cannot be made from inside a callback.
    fn prepare_foreign(&mut self) -> Result<()> {
        self.flush();
        let (progress, context) = (&*self.progress, self.progress.context());
        self.ring.reserve::<2>(progress)?;
        progress.retire()?;
        self.foreign_signals = Some([
            RawSignal::pooled(context, 1)?,
            RawSignal::pooled(context, 1)?,
        ]);
        Ok(())
    }

    fn flush(&mut self) {
        self.ring.flush(&self.progress);
    }

    fn submission_is_atomic(&self) -> bool {
        true
    }

    /// Work is abandoned only once the context is lost, and then owners free nothing anyway.
    fn abandon(&mut self) {
        self.callbacks.detach();
    }
}

/// # Safety
///
/// The places and the signals live until the copy is done, and the GPU among the agents reaches
/// both places.
unsafe fn start_copy(
    context: &RawContext,
    places: [Place<'_>; 2],
    [to_agent, from_agent]: [hsa_agent_t; 2],
    bytes: usize,
    after: Option<hsa_signal_t>,
    done: &RawSignal,
) -> Result<()> {
    let [to, from] = places.map(|place| memory::pointer(place.address));
    let (count, after) = (after.as_ref()).map_or((0, ptr::null()), |signal| (1, signal));
    // SAFETY: the caller's promise.
    unsafe {
        call!(
            context,
            hsa_amd_memory_async_copy(
                to,
                to_agent,
                from,
                from_agent,
                bytes,
                count,
                after,
                done.raw()
            )
        )
    }
}
