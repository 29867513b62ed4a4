//! Tells how far a queue has come, with one signal for all of its packets.
//!
//! The signal starts high, and each *step* decrements it. A step is a barrier packet that has it as
//! its completion signal. Packets complete in order, so the value says which work is done. Kernels
//! are no steps: whoever has to wait for one *flushes* the queue, which adds a step after it.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::{Duration, Instant};

use hsa_sys::hsa_signal_t;
use offload_core::backend::{Marker, Progress, Purpose, lock};

use crate::Result;
use crate::raw_context::RawContext;
use crate::raw_signal::RawSignal;

/// The signal's value before any step. At a step per nanosecond, it lasts for over a century.
const START: i64 = 1 << 62;
/// How long after its kernel's end a fault may be reported.
const FAULT_DELAY: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(crate) struct QueueProgress {
    countdown: RawSignal,
    /// How many steps have been queued. Stored only under the queue's lock.
    queued: AtomicU64,
    /// Whether any packet follows the newest step. Stored only under the queue's lock.
    needs_flush: AtomicBool,
    /// The newest step that a wait or a poll has found done.
    seen: AtomicU64,
    /// Other signals that the queue uses, oldest first, each with the step that it is needed until.
    in_use: Mutex<VecDeque<(u64, RawSignal)>>,
    /// Made by the first wait for a user's signal.
    is_open: OnceLock<RawSignal>,
}

impl QueueProgress {
    pub fn new(context: &Arc<RawContext>) -> Result<Arc<Self>> {
        let progress = Arc::new(Self {
            countdown: RawSignal::pooled(context, START)?,
            queued: AtomicU64::new(0),
            needs_flush: AtomicBool::new(false),
            seen: AtomicU64::new(0),
            in_use: Mutex::default(),
            is_open: OnceLock::new(),
        });
        context.queues.add(&progress);
        context.agent.record.watchdog.queues.add(&progress);
        Ok(progress)
    }

    #[inline]
    pub fn context(&self) -> &Arc<RawContext> {
        self.countdown.context()
    }

    /// The number of the newest step. The first is 1.
    #[inline]
    pub fn queued(&self) -> u64 {
        self.queued.load(Ordering::Acquire)
    }

    /// Counts a step, and gives the completion signal for its packet, which must be written next.
    #[inline]
    pub fn next_step(&self) -> hsa_signal_t {
        self.queued.store(self.queued() + 1, Ordering::Release);
        self.needs_flush.store(false, Ordering::Release);
        self.countdown.raw()
    }

    /// Read it before [`queued`](Self::queued).
    #[inline]
    pub fn needs_flush(&self) -> bool {
        self.needs_flush.load(Ordering::Acquire)
    }

    /// Notes that the next packet is no step.
    #[inline]
    pub fn expect_flush(&self) {
        self.needs_flush.store(true, Ordering::Release);
    }

    #[inline]
    pub fn wait(&self, step: u64, purpose: Purpose) -> Result<()> {
        (self.countdown.wait(value_after(step), purpose)).map(|()| self.note_seen(step))
    }

    fn has_done(&self, step: u64) -> Result<bool> {
        let is_done = self.countdown.has_reached(value_after(step))?;
        if is_done {
            self.note_seen(step);
        }
        Ok(is_done)
    }

    fn note_seen(&self, step: u64) {
        if step > self.seen.load(Ordering::Acquire) {
            let all_queues = &self.context().agent.record.watchdog.queues;
            *lock(&all_queues.last_seen) = Some(Instant::now());
            self.seen.fetch_max(step, Ordering::Release);
        }
    }

    /// A signal that becomes zero when the queue is dropped.
    pub fn is_open(&self) -> Result<hsa_signal_t> {
        if let Some(signal) = self.is_open.get() {
            return Ok(signal.raw());
        }
        let signal = RawSignal::pooled(self.context(), 1)?;
        Ok(self.is_open.get_or_init(|| signal).raw())
    }

    /// Ends all of the queue's waits for users' signals.
    pub fn end_signal_waits(&self) {
        // This fails only if the agent is lost, which the queue's last wait reports.
        drop(self.is_open.get().map(|signal| signal.store(0)));
    }

    /// Keeps `signal` out of the pool until the next step to be queued is done.
    pub fn hold_for_next_step(&self, signal: RawSignal) {
        lock(&self.in_use).push_back((self.queued() + 1, signal));
    }

    /// The signal that was held last, if that was for the newest step. It is then held for the
    /// next step too.
    pub fn hold_newest_for_next_step(&self) -> Option<hsa_signal_t> {
        let mut in_use = lock(&self.in_use);
        let (until, signal) = in_use
            .back_mut()
            .filter(|(until, _)| *until == self.queued())?;
        *until += 1;
        Some(signal.raw())
    }

    /// Returns the signals that it has finished with to the pool, and gives the newest done step.
    pub fn retire(&self) -> Result<u64> {
        let done = START.abs_diff(self.countdown.remaining()?);
        let mut in_use = lock(&self.in_use);
        while in_use.front().is_some_and(|(until, _)| *until <= done) {
            in_use.pop_front();
        }
        Ok(done)
    }

    /// Loses the context if the queue is stuck behind a failed copy.
    fn check_for_failure(&self) -> Result<()> {
        if lock(&self.in_use).is_empty() {
            return Ok(());
        }
        self.retire()?;
        for (_, signal) in lock(&self.in_use).iter() {
            // Nothing after unfinished work has started, so none of that can have failed.
            if signal.remaining()? > 0 {
                break;
            }
        }
        Ok(())
    }
}

#[inline]
fn value_after(step: u64) -> i64 {
    START - step.cast_signed()
}

// SAFETY: a step, or the need for one, is noted before work is reported as queued. A step releases at
// system scope, and the host acquires its signal.
unsafe impl Progress for QueueProgress {
    fn pending_flush(&self) -> Option<u64> {
        self.needs_flush().then(|| self.queued())
    }

    fn is_idle(&self) -> Result<bool> {
        self.has_done(self.queued())
    }

    fn wait_idle(&self) -> Result<()> {
        self.wait(self.queued(), Purpose::Tracking)
    }
}

/// A step that was queued. Only the host can wait for it, but it costs no packet.
#[derive(Debug)]
pub(crate) struct Step(pub Arc<QueueProgress>, pub u64);

// SAFETY: as for `Progress`.
unsafe impl Marker for Step {
    fn is_done(&self) -> Result<bool> {
        self.0.has_done(self.1)
    }

    fn wait(&self) -> Result<()> {
        self.0.wait(self.1, Purpose::Fence)
    }
}

/// The queues of a context, or of an agent.
///
/// A failed copy only makes its own signal negative. Its queue then waits for ever, and so does any
/// queue that waits for that one, so whoever is kept waiting has to look at all of them.
#[derive(Debug, Default)]
pub(crate) struct QueueList {
    queues: Mutex<Vec<Weak<QueueProgress>>>,
    /// When any of their work was last found done.
    last_seen: Mutex<Option<Instant>>,
}

impl QueueList {
    fn add(&self, queue: &Arc<QueueProgress>) {
        push_weak(&mut lock(&self.queues), queue);
    }

    /// Whether a fault that is reported now may come from the work of these queues.
    pub fn may_have_faulted(&self) -> bool {
        let is_busy = |queue: Arc<QueueProgress>| {
            queue.needs_flush() || queue.seen.load(Ordering::Acquire) < queue.queued()
        };
        let is_any_busy = (lock(&self.queues).iter())
            .filter_map(Weak::upgrade)
            .any(is_busy);
        is_any_busy || lock(&self.last_seen).is_some_and(|time| time.elapsed() < FAULT_DELAY)
    }

    /// Loses the agent if a copy on one of the queues has failed.
    #[cold]
    pub fn check_for_failures(&self) -> Result<()> {
        (lock(&self.queues).iter())
            .filter_map(Weak::upgrade)
            .try_for_each(|queue| queue.check_for_failure())
    }
}

/// Adds `item`. Dead entries go only when the list is full, so that adding takes constant time.
pub(crate) fn push_weak<T>(list: &mut Vec<Weak<T>>, item: &Arc<T>) {
    if list.len() == list.capacity() {
        list.retain(|known| known.strong_count() > 0);
        list.reserve(list.len());
    }
    list.push(Arc::downgrade(item));
}
