//! The owner of an `hsa_signal_t`: a counter that packets and copies decrement.

use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use hsa_sys::{hsa_signal_t, hsa_wait_state_t as WaitState};
use offload_core::backend::{Purpose, lock};

use crate::raw_context::RawContext;
use crate::{Condition, Error, ErrorKind, Ownership, Result};

/// Failed work never signals, so a wait stops this often to look for failures.
const CHECKS_PER_SECOND: u64 = 100;

/// A context's idle signals. Making one takes a system call, so none goes before the context does.
#[derive(Debug, Default)]
pub(crate) struct SignalPool(Mutex<Vec<hsa_signal_t>>);

impl SignalPool {
    pub fn destroy(self, context: &RawContext) {
        for signal in lock(&self.0).drain(..) {
            // SAFETY: a signal in the pool is live, and nobody else has it.
            context.destroy(|| unsafe { call!(context, hsa_signal_destroy(signal)) });
        }
    }
}

/// Keep it until no work completes it or waits for it, or until the context is lost.
///
/// # Invariants
///
/// `raw` is live for as long as this value is. If it is pooled, it lives as long as `context`.
#[derive(Debug)]
pub(crate) struct RawSignal {
    raw: hsa_signal_t,
    /// A user's signal is never pooled: another library may have made it, or may come to own it.
    is_pooled: bool,
    is_borrowed: AtomicBool,
    context: Arc<RawContext>,
}

impl RawSignal {
    pub fn create(context: &Arc<RawContext>, value: i64) -> Result<Self> {
        let mut raw = hsa_signal_t::default();
        // SAFETY: the pointer is valid, and an empty list of consumers allows any.
        unsafe { call!(context, hsa_signal_create(value, 0, ptr::null(), &mut raw)) }?;
        // SAFETY: the signal is new.
        Ok(unsafe { Self::adopt(context, raw, Ownership::Owned) })
    }

    /// A signal that goes back to the context's pool when it is dropped.
    pub fn pooled(context: &Arc<RawContext>, value: i64) -> Result<Self> {
        let idle = lock(&context.signals.0).pop();
        let mut signal = match idle {
            // SAFETY: the signal is live and now ours alone. Queueing work publishes the store.
            Some(raw) => unsafe {
                invoke!(context, hsa_signal_silent_store_relaxed(raw, value));
                Self::adopt(context, raw, Ownership::Owned)
            },
            None => Self::create(context, value)?,
        };
        signal.is_pooled = true;
        Ok(signal)
    }

    /// # Safety
    ///
    /// `raw` is a signal of the context's runtime, which nobody else destroys before this value is
    /// dropped, nor afterwards if it is owned.
    pub unsafe fn adopt(
        context: &Arc<RawContext>,
        raw: hsa_signal_t,
        ownership: Ownership,
    ) -> Self {
        Self {
            raw,
            is_pooled: false,
            is_borrowed: (ownership == Ownership::Borrowed).into(),
            context: Arc::clone(context),
        }
    }

    /// Leaves destroying the signal to the caller.
    pub fn disown(&self) -> hsa_signal_t {
        self.is_borrowed.store(true, Ordering::Relaxed);
        self.raw
    }

    pub fn is_borrowed(&self) -> bool {
        self.is_borrowed.load(Ordering::Relaxed)
    }

    #[inline]
    pub fn raw(&self) -> hsa_signal_t {
        self.raw
    }

    #[inline]
    pub fn context(&self) -> &Arc<RawContext> {
        &self.context
    }

    /// The value. Fails if the context was lost before it was read.
    pub fn load(&self) -> Result<i64> {
        // SAFETY: the signal is live, by the invariant.
        let value = unsafe { invoke!(self.context, hsa_signal_load_scacquire(self.raw)) };
        self.context.note_outside_writes();
        self.context.health.check().map(|()| value)
    }

    pub fn store(&self, value: i64) -> Result<()> {
        self.context.health.check()?;
        // SAFETY: the signal is live, by the invariant.
        unsafe { invoke!(self.context, hsa_signal_store_screlease(self.raw, value)) };
        Ok(())
    }

    /// It never blocks, so unlike other calls it is allowed in a callback. Do not call it after a fork.
    pub fn add(&self, value: i64) {
        // SAFETY: the signal is live, by the invariant.
        unsafe { invoke!(self.context, hsa_signal_add_screlease(self.raw, value)) };
    }

    /// Blocks until `condition` holds or `deadline` has passed, and gives the last value read.
    #[inline]
    pub fn wait_until(
        &self,
        condition: Condition,
        deadline: Option<Instant>,
        purpose: Purpose,
    ) -> Result<i64> {
        let rate = self.context.agent.runtime.0.system.ticks_per_second;
        let mut state = match purpose {
            Purpose::Tracking => WaitState::HSA_WAIT_STATE_ACTIVE,
            Purpose::Fence => WaitState::HSA_WAIT_STATE_BLOCKED,
        };
        let (comparison, bound) = condition.to_raw();
        loop {
            let ticks_left = deadline.map_or(u64::MAX, |deadline| {
                let left = deadline.saturating_duration_since(Instant::now());
                (left.as_secs_f64() * rate as f64) as u64
            });
            let timeout = ticks_left.min(rate / CHECKS_PER_SECOND);
            // SAFETY: the signal is live, by the invariant.
            let value = unsafe {
                invoke!(
                    self.context,
                    hsa_signal_wait_scacquire(self.raw, comparison, bound, timeout, state)
                )
            };
            self.context.note_outside_writes();
            self.context.health.check()?;
            if condition.holds_for(value) {
                return Ok(value);
            }
            self.context.check_for_failures()?;
            if ticks_left == 0 {
                return Ok(value);
            }
            state = WaitState::HSA_WAIT_STATE_BLOCKED;
        }
    }
}

/// For the signals that track work. They count down, and only failed work makes one negative.
impl RawSignal {
    /// The value, which is not negative.
    pub fn remaining(&self) -> Result<i64> {
        self.lose_agent_if_negative(self.load()?)
    }

    /// Whether the value has come down to `target`. Fails if it never will.
    pub fn has_reached(&self, target: i64) -> Result<bool> {
        if self.remaining()? <= target {
            return Ok(true);
        }
        self.context.check_for_failures().map(|()| false)
    }

    /// Blocks until the value has come down to `target`, which is below `i64::MAX`, or never will.
    #[inline]
    pub fn wait(&self, target: i64, purpose: Purpose) -> Result<()> {
        // "Less than" also ends the wait when the value turns negative.
        let value = self.wait_until(Condition::Less(target + 1), None, purpose)?;
        self.lose_agent_if_negative(value).map(drop)
    }

    /// A function that sets this pooled signal to zero, for a thread that does not own it.
    pub fn zero_later(&self) -> impl FnOnce() -> Result<()> + Send + 'static {
        debug_assert!(self.is_pooled);
        // SAFETY: the borrower holds the context, which keeps a pooled signal live.
        let borrower = unsafe { Self::adopt(&self.context, self.raw, Ownership::Borrowed) };
        move || borrower.store(0)
    }

    #[inline]
    fn lose_agent_if_negative(&self, value: i64) -> Result<i64> {
        if value < 0 {
            let message = format!("a copy or other work failed, and set its signal to {value}");
            return Err((self.context).lose(Error::new(ErrorKind::DeviceLost, message)));
        }
        Ok(value)
    }
}

impl Drop for RawSignal {
    fn drop(&mut self) {
        let context = &*self.context;
        if self.is_pooled {
            // Abandoned work may yet complete it, and would be taken for the next user's.
            if !context.health.is_lost() {
                lock(&context.signals.0).push(self.raw);
            }
        } else if !self.is_borrowed() {
            // SAFETY: the signal is live and ours, by the invariant.
            context.destroy(|| unsafe { call!(context, hsa_signal_destroy(self.raw)) });
        }
    }
}
