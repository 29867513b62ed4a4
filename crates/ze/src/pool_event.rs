//! Events that the user signals, waits for and resets.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use offload_core::backend::{Deferrable, Gate, Purpose, lock};
use ze_sys::ze_event_handle_t;

use crate::event_pool::RawEvent;
use crate::{Error, ErrorKind, Fence, Queue, Result};

/// Who signals a [`PoolEvent`]. It is fixed for the event's life, because Intel's driver may make an
/// event that a queue has signalled *counter-based*, and the host cannot signal such an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Signaller {
    /// The host, with [`PoolEvent::signal`]. Queues may be told to wait for it before that.
    Host,
    /// A queue, with [`Queue::signal_event`]. Anyone may wait for it after that call.
    Queue,
}

/// An event from one reset to the next. A queue holds this until it has passed the event.
#[derive(Debug)]
struct EventCycle {
    event: Arc<RawEvent>,
    /// Whether the host has signalled the event, or a queue has been told to.
    has_signal: AtomicBool,
}

impl EventCycle {
    fn has_signal(&self) -> bool {
        self.has_signal.load(Ordering::Acquire)
    }

    fn note_signal(&self) {
        self.has_signal.store(true, Ordering::Release);
    }

    /// Signals the event in the user's place, unless they have done so.
    fn unblock_waiters(&self) {
        if !self.has_signal() {
            let unblock = || self.event.unblock_waiters().map(|()| self.note_signal());
            self.event.context().destroy(unblock);
        }
    }
}

/// One queue's wait for an event.
struct EventWait(Arc<EventCycle>);

impl Gate for EventWait {
    fn is_shut(&self) -> bool {
        !self.0.has_signal()
    }

    fn open(&self) {
        self.0.unblock_waiters();
    }
}

/// An event of an [`EventPool`](crate::EventPool).
///
/// Here the host holds a queue back:
///
/// ```no_run
/// # let context = ze::Loader::system()?.device(0)?.context()?;
/// # let (queue, mut buffer) = (context.queue()?, context.alloc(4)?);
/// let start = context.event_pool(1)?.event(ze::Signaller::Host)?;
/// queue.wait_for_event(&start)?;
/// queue.fill(&mut buffer, 1u8)?; // does not run yet
/// start.signal()?;
/// queue.synchronize()?;
/// # Ok::<(), ze::Error>(())
/// ```
///
/// Until the signal, anything that waits for that work blocks. So can queueing thousands of commands
/// behind it, or waiting for a queue that shares its hardware queue.
///
/// An early return must not leave a queue waiting for ever. So **dropping the event, or a queue that
/// still waits for it, signals it**. [`Queue::close`] waits for your own signal instead. Until the
/// signal, dropping any other queue of the context does not wait for that queue's work.
///
/// Buffers are tracked without these events, so no use of one makes memory unsafe.
pub struct PoolEvent {
    cycle: Deferrable<Arc<EventCycle>>,
    signaller: Signaller,
    /// A fence after our queue's signal. The host waits for this in place of the event, so that the
    /// queue learns how far it has come, and releases what its work held.
    after_signal: Option<Fence>,
    /// A fence after each queue's newest use of the event, or why it has none.
    uses: Mutex<Vec<Result<Fence>>>,
}

fn invalid<T>(message: &str) -> Result<T> {
    Err(Error::new(ErrorKind::InvalidInput, message))
}

impl PoolEvent {
    pub(crate) fn new(event: Arc<RawEvent>, signaller: Signaller, has_signal: bool) -> Self {
        let has_signal = AtomicBool::new(has_signal);
        Self {
            cycle: Deferrable::new(Arc::new(EventCycle { event, has_signal })),
            signaller,
            after_signal: None,
            uses: Mutex::default(),
        }
    }

    /// Who signals the event.
    pub fn signaller(&self) -> Signaller {
        self.signaller
    }

    /// Signals the event from the host. Calls `zeEventHostSignal`.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if it is for a queue to signal, or [any call's errors](Error).
    #[doc(alias = "zeEventHostSignal")]
    pub fn signal(&self) -> Result<()> {
        let event = self.usable()?;
        if self.signaller != Signaller::Host {
            return invalid(
                "the host can signal only an event that was made for `Signaller::Host`",
            );
        }
        event.signal().map(|()| self.cycle.note_signal())
    }

    /// Whether the event is signalled. Calls `zeEventHostSynchronize`, with no timeout.
    ///
    /// # Errors
    ///
    /// [Any call's errors](Error).
    #[doc(alias = "zeEventQueryStatus")]
    pub fn is_signalled(&self) -> Result<bool> {
        let event = self.usable()?;
        match &self.after_signal {
            Some(fence) => fence.is_done(),
            // A counter-based event that has been reset reads as signalled.
            None => Ok(self.check_awaitable().is_ok() && event.is_signalled()?),
        }
    }

    /// Blocks until the event is signalled. Calls `zeEventHostSynchronize`.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if it is for a queue to signal and none has been told to, or
    /// [any call's errors](Error).
    #[doc(alias = "zeEventHostSynchronize")]
    pub fn wait(&self) -> Result<()> {
        let event = self.usable()?;
        self.check_awaitable()?;
        (self.after_signal.as_ref()).map_or_else(|| event.wait(Purpose::Fence), Fence::wait)
    }

    /// Waits until each queue that signals the event or waits for it has passed it, and then makes it
    /// not signalled. Calls `zeEventHostReset`. An event that nobody has signalled is left as it is.
    ///
    /// # Errors
    ///
    /// The failure of the work before it on those queues, or [any call's errors](Error).
    #[doc(alias = "zeEventHostReset")]
    pub fn reset(&mut self) -> Result<()> {
        let event = self.usable()?;
        // The maker of an imported event can signal it too.
        if self.cycle.has_signal() || self.is_signalled()? {
            self.cycle.note_signal();
            self.wait_for_uses()?;
            // SAFETY: every queue has passed its uses, and `&mut self` keeps new ones away.
            unsafe { event.reset() }?;
            *self = Self::new(Arc::clone(event), self.signaller, false);
        }
        Ok(())
    }

    /// The driver's handle. It stays ours. Others may wait for it, but must not signal or reset it.
    pub fn as_raw(&self) -> ze_event_handle_t {
        self.cycle.event.as_raw()
    }

    /// Hands the event over to the caller. Wait for each queue that uses it before you reset or
    /// destroy it, and keep its pool until then.
    ///
    /// A queue that waits for the host goes on waiting, and dropping it still signals the event.
    #[must_use = "nothing else destroys the event"]
    pub fn into_raw(mut self) -> ze_event_handle_t {
        // Keeps this value's drop from signalling it.
        self.signaller = Signaller::Queue;
        self.cycle.event.handle.disown()
    }

    /// Signals the event if a queue still waits for the host, waits until the queues have passed it,
    /// and destroys it. Calls `zeEventDestroy`.
    ///
    /// # Errors
    ///
    /// As [`reset`](Self::reset).
    #[doc(alias = "zeEventDestroy")]
    pub fn close(self) -> Result<()> {
        let health = Arc::clone(&self.usable()?.context().health);
        if self.is_held() && !self.cycle.has_signal() && self.signaller == Signaller::Host {
            self.signal()?;
        }
        self.wait_for_uses()?;
        health.close(self)
    }

    fn usable(&self) -> Result<&Arc<RawEvent>> {
        let event = &self.cycle.event;
        event.context().health.check().map(|()| event)
    }

    /// Whether a queue is not known to have passed the event.
    fn is_held(&self) -> bool {
        Arc::strong_count(&self.cycle) > 1
    }

    fn check_awaitable(&self) -> Result<()> {
        if self.signaller == Signaller::Queue && !self.cycle.has_signal() {
            return invalid(
                "no queue has been told to signal the event: call `signal_event` first",
            );
        }
        Ok(())
    }

    /// The event itself proves nothing about its waiters, so this goes by the queues' own fences.
    fn wait_for_uses(&self) -> Result<()> {
        let uses = lock(&self.uses);
        uses.iter().try_for_each(|fence| fence.clone()?.wait())
    }
}

impl Drop for PoolEvent {
    fn drop(&mut self) {
        // In a callback this cannot be put off: what is put off waits for the queue to go on.
        let may_signal = |cause: Error| cause.kind() == ErrorKind::InCallback;
        if self.signaller == Signaller::Host
            && self.is_held()
            && self.usable().err().is_none_or(may_signal)
        {
            self.cycle.unblock_waiters();
        }
    }
}

impl fmt::Debug for PoolEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PoolEvent({:p}, {:?})", self.as_raw(), self.signaller)
    }
}

impl Queue {
    /// Holds back later work until `event` is signalled, and keeps the event alive until then.
    /// Calls `zeCommandListAppendBarrier`.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if the event is of another context, or is for a queue to signal and none has
    /// been told to. Otherwise [any call's errors](Error).
    #[doc(alias = "zeCommandListAppendWaitOnEvents")]
    pub fn wait_for_event(&self, event: &PoolEvent) -> Result<()> {
        event.check_awaitable()?;
        if event.signaller == Signaller::Host {
            (self.context.raw().has_gates).store(true, Ordering::Relaxed);
        }
        self.submit_with_event(event, |cycle| {
            (self.queue).submit_gate(|commands| {
                // SAFETY: the event is of this context, and the queue holds it.
                (commands.list).append(|list| unsafe { list.wait_for(&cycle.event) })?;
                Ok(EventWait(Arc::clone(cycle)))
            })
        })
        .map(drop)
    }

    /// Has `event` signalled once the work so far is done, and keeps it alive until then. Calls
    /// `zeCommandListAppendBarrier`.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if the event is of another context, is for the host to signal, or has not been
    /// [reset](PoolEvent::reset) since its last signal. Otherwise [any call's errors](Error).
    #[doc(alias = "zeCommandListAppendSignalEvent")]
    pub fn signal_event(&self, event: &mut PoolEvent) -> Result<()> {
        if event.signaller != Signaller::Queue {
            return invalid(
                "a queue can signal only an event that was made for `Signaller::Queue`",
            );
        }
        if event.cycle.has_signal() {
            return invalid("a queue has already been told to signal the event: reset it first");
        }
        let passed = self.submit_with_event(event, |cycle| {
            (self.queue).submit_holding(|commands| {
                // SAFETY: the event is of this context, and the queue holds it.
                (commands.list).append(|list| unsafe { list.signal(&cycle.event) })?;
                cycle.note_signal();
                Ok(Arc::clone(cycle))
            })
        })?;
        event.after_signal = Some(passed);
        Ok(())
    }

    /// Returns a fence after what `submit` has queued.
    fn submit_with_event(
        &self,
        event: &PoolEvent,
        submit: impl FnOnce(&Arc<EventCycle>) -> Result<()>,
    ) -> Result<Fence> {
        let cycle = &*event.cycle;
        if !Arc::ptr_eq(cycle.event.context(), self.context.raw()) {
            return invalid("the event belongs to another context than this queue");
        }
        submit(cycle)?;
        // The new fence comes after any that this queue has there already.
        lock(&event.uses).retain(|fence| !fence.as_ref().is_ok_and(|fence| fence.is_of(self)));
        let passed = self.fence();
        lock(&event.uses).push(passed.clone());
        passed
    }
}
