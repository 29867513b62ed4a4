//! Signals that the user sets and waits for.

use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use hsa_sys::{hsa_signal_condition_t as RawCondition, hsa_signal_t};
use offload_core::backend::{Deferrable, Gate, Purpose, lock};

use crate::progress::QueueProgress;
use crate::raw_signal::RawSignal;
use crate::{Context, Error, ErrorKind, Ownership, Queue, Result};

/// What [`Signal::wait`] waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(alias = "hsa_signal_condition_t")]
pub enum Condition {
    /// The signal has this value.
    Equal(i64),
    /// The signal has any other value.
    NotEqual(i64),
    /// The signal is below this value.
    Less(i64),
    /// The signal has this value or a greater one.
    AtLeast(i64),
}

impl Condition {
    #[inline]
    pub(crate) fn to_raw(self) -> (RawCondition, i64) {
        match self {
            Self::Equal(bound) => (RawCondition::HSA_SIGNAL_CONDITION_EQ, bound),
            Self::NotEqual(bound) => (RawCondition::HSA_SIGNAL_CONDITION_NE, bound),
            Self::Less(bound) => (RawCondition::HSA_SIGNAL_CONDITION_LT, bound),
            Self::AtLeast(bound) => (RawCondition::HSA_SIGNAL_CONDITION_GTE, bound),
        }
    }

    #[inline]
    pub(crate) fn holds_for(self, value: i64) -> bool {
        match self {
            Self::Equal(bound) => value == bound,
            Self::NotEqual(bound) => value != bound,
            Self::Less(bound) => value < bound,
            Self::AtLeast(bound) => value >= bound,
        }
    }
}

/// What a [`Signal`] shares with the queues that wait for it or complete it.
#[derive(Debug)]
pub(crate) struct SharedSignal {
    pub value: RawSignal,
    /// Counts who can still change `value`: its owner, and each pending completion. A queue waits for
    /// either signal to be zero, so it never waits for a change that cannot come.
    pub writers: RawSignal,
    /// The queues that have been told to wait for it, each with the step of its newest wait.
    waiters: Mutex<Vec<(Weak<QueueProgress>, u64)>>,
}

impl SharedSignal {
    /// Notes that the newest step of `queue` waits for this.
    pub fn add_waiter(&self, queue: &Arc<QueueProgress>) {
        let mut waiters = lock(&self.waiters);
        waiters
            .retain(|(known, _)| known.strong_count() > 0 && known.as_ptr() != Arc::as_ptr(queue));
        waiters.push((Arc::downgrade(queue), queue.queued()));
    }

    /// Whether `queue` has yet to pass a wait for this. In a lost context nothing waits.
    pub fn is_awaited_by(&self, queue: &Arc<QueueProgress>) -> bool {
        (lock(&self.waiters).iter()).any(|(known, step)| {
            known.as_ptr() == Arc::as_ptr(queue) && queue.retire().is_ok_and(|done| done < *step)
        })
    }
}

/// One queue's wait for a signal.
struct SignalWait {
    signal: Deferrable<Arc<SharedSignal>>,
    queue: Arc<QueueProgress>,
}

impl Gate for SignalWait {
    /// Pending completions prove nothing: they can overshoot zero, or be behind this very wait.
    fn is_shut(&self) -> bool {
        let SharedSignal { value, writers, .. } = &**self.signal;
        // A borrowed signal is not read, because its owner may see the wait end before we do.
        let is_zero = || {
            let _no_handover = lock(&self.signal.waiters);
            !value.is_borrowed() && matches!(value.load(), Ok(0))
        };
        self.signal.is_awaited_by(&self.queue)
            && match writers.load() {
                Ok(0) => false,
                Ok(1) => !is_zero(),
                _ => true,
            }
    }

    fn open(&self) {
        self.queue.end_signal_waits();
    }
}

/// A 64-bit counter that the host and queues share, from [`Context::signal`].
///
/// A queue can [wait](Queue::wait_for_signal) for it to be zero, and can
/// [complete](Queue::complete_signal) it, which subtracts one. Its value has no effect on tracking:
/// buffers still wait for their own work.
///
/// It can be dropped at any time, because queues keep it for as long as they need it. Once their
/// completions have run, nothing can change a dropped signal, so queues then stop waiting for it.
#[derive(Debug)]
#[doc(alias = "hsa_signal_t")]
pub struct Signal(Deferrable<Arc<SharedSignal>>);

impl Context {
    /// A new signal with that value. Calls `hsa_signal_create`.
    ///
    /// # Errors
    ///
    /// [Any call's errors](Error).
    #[doc(alias = "hsa_signal_create")]
    pub fn signal(&self, value: i64) -> Result<Signal> {
        Signal::new(self, || RawSignal::create(self.0.driver(), value))
    }

    /// Wraps a signal that another library made, or that came from [`Signal::into_raw`].
    ///
    /// The maker of a borrowed signal can still set it, so queues keep waiting for it when the
    /// wrapper is dropped.
    ///
    /// # Errors
    ///
    /// `InvalidInput` for a handle of zero, or [any call's errors](Error).
    ///
    /// # Safety
    ///
    /// `raw` came from this runtime's `hsa_signal_create`, and allows the host and this context's
    /// agent as consumers. It stays live until the wrapper is gone and the work that was queued with
    /// it is done. If owned, nobody else uses it after that.
    pub unsafe fn import_signal(&self, raw: hsa_signal_t, ownership: Ownership) -> Result<Signal> {
        if raw.handle == 0 {
            return Err(Error::new(ErrorKind::InvalidInput, "the signal is null"));
        }
        // SAFETY: the caller's promise.
        let adopt = || unsafe { RawSignal::adopt(self.0.driver(), raw, ownership) };
        Signal::new(self, || Ok(adopt()))
    }
}

impl Signal {
    /// Nothing fails after `value` has run, so a failed import leaves the signal with its maker.
    fn new(context: &Context, value: impl FnOnce() -> Result<RawSignal>) -> Result<Self> {
        let context = context.0.driver();
        context.health.check()?;
        let (writers, value) = (RawSignal::pooled(context, 1)?, value()?);
        Ok(Self(Deferrable::new(Arc::new(SharedSignal {
            value,
            writers,
            waiters: Mutex::default(),
        }))))
    }

    /// The value. Calls `hsa_signal_load_scacquire`.
    ///
    /// # Errors
    ///
    /// [Any call's errors](Error). So a loop that polls the signal ends when the agent is lost.
    #[doc(alias = "hsa_signal_load_scacquire")]
    pub fn load(&self) -> Result<i64> {
        let signal = self.usable()?;
        signal.context().check_for_failures()?;
        signal.load()
    }

    /// Sets the value, and wakes those who wait for it. Calls `hsa_signal_store_screlease`.
    ///
    /// A waiter can miss a value that is soon replaced. So before you reuse a signal, wait for the
    /// work that was queued with it.
    ///
    /// # Errors
    ///
    /// [Any call's errors](Error).
    #[doc(alias = "hsa_signal_store_screlease")]
    pub fn store(&self, value: i64) -> Result<()> {
        self.0.value.store(value)
    }

    /// Blocks until `condition` holds, and returns the value. Calls `hsa_signal_wait_scacquire`.
    ///
    /// # Errors
    ///
    /// [Any call's errors](Error). So the wait ends when the agent is lost.
    #[doc(alias = "hsa_signal_wait_scacquire")]
    pub fn wait(&self, condition: Condition) -> Result<i64> {
        self.usable()?.wait_until(condition, None, Purpose::Fence)
    }

    /// Like [`wait`](Self::wait), but returns `None` once `timeout` has passed.
    ///
    /// # Errors
    ///
    /// [Any call's errors](Error).
    pub fn wait_timeout(&self, condition: Condition, timeout: Duration) -> Result<Option<i64>> {
        let deadline = Instant::now().checked_add(timeout);
        let value = self
            .usable()?
            .wait_until(condition, deadline, Purpose::Fence)?;
        Ok(condition.holds_for(value).then_some(value))
    }

    /// The runtime's handle, which is valid while this value lives. Others may change its value.
    pub fn as_raw(&self) -> hsa_signal_t {
        self.0.value.raw()
    }

    /// Hands the signal to the caller, who destroys it once the work that was queued with it is done.
    ///
    /// Queues that already wait for it keep waiting.
    #[must_use = "the signal is leaked unless it is destroyed or imported"]
    pub fn into_raw(self) -> hsa_signal_t {
        let _no_reader = self.is_live().then(|| lock(&self.0.waiters));
        self.0.value.disown()
    }

    /// Drops this handle. If no queue holds the signal, this calls `hsa_signal_destroy`.
    ///
    /// # Errors
    ///
    /// Whatever failed in destroying it, or [any call's errors](Error).
    #[doc(alias = "hsa_signal_destroy")]
    pub fn close(self) -> Result<()> {
        Arc::clone(&self.0.value.context().health).close(self)
    }

    /// Whether the agent works, and this is no forked child.
    fn is_live(&self) -> bool {
        (self.usable().err()).is_none_or(|cause| cause.kind() == ErrorKind::InCallback)
    }

    fn usable(&self) -> Result<&RawSignal> {
        let signal = &self.0.value;
        signal.context().health.check().map(|()| signal)
    }
}

impl Drop for Signal {
    /// This is not put off in a callback, whose own queue may be waiting for the signal.
    fn drop(&mut self) {
        // The owner of a borrowed signal can still set it.
        if !self.0.value.is_borrowed() && self.is_live() {
            self.0.writers.add(-1);
        }
    }
}

impl Queue {
    /// Makes later work on this queue wait until `signal` is zero. This queues a barrier-OR packet.
    ///
    /// Dropping the signal ends the wait, and so does dropping this queue, so that an early return
    /// does not hang. The later work then runs. To keep waiting, [`close`](Self::close) the queue.
    /// Until the signal is zero, dropping any other queue of the context does not wait for that
    /// queue's work.
    ///
    /// Whatever waits for the later work blocks until another thread or queue brings the signal to
    /// zero. That includes adding work to a full queue.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if the signal is of another context, or [any call's errors](Error).
    #[doc(alias = "hsa_barrier_or_packet_t")]
    pub fn wait_for_signal(&self, signal: &Signal) -> Result<()> {
        let signal = self.share(signal)?;
        self.queue.submit_gate(|commands| {
            // SAFETY: the queue holds the gate, and so the signal, until this work is done.
            unsafe { commands.wait_for_signal(&signal) }?;
            let queue = Arc::clone(&commands.progress);
            Ok(SignalWait { signal, queue })
        })
    }

    /// Subtracts one from `signal` once the work so far is done. It becomes the completion signal
    /// of a barrier packet.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if the signal is of another context, or [any call's errors](Error).
    #[doc(alias = "completion_signal")]
    pub fn complete_signal(&self, signal: &Signal) -> Result<()> {
        let signal = self.share(signal)?;
        self.queue.submit_holding(|commands| {
            // SAFETY: the queue holds the signal until this work is done.
            unsafe { commands.complete_signal(&signal) }.map(|()| signal)
        })
    }

    /// A reference to `signal` for this queue to hold.
    fn share(&self, Signal(signal): &Signal) -> Result<Deferrable<Arc<SharedSignal>>> {
        // If that context were lost, this queue would wait for ever.
        if !Arc::ptr_eq(signal.value.context(), self.context.0.driver()) {
            let message = "the signal belongs to another context than this queue";
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        Ok(Deferrable::clone(signal))
    }
}
