//! Signals: counters that packets and copies decrement, and that anyone can wait for.

use std::ptr;
use std::sync::{Arc, Mutex};

use hsa_sys::{hsa_signal_condition_t as Condition, hsa_signal_t, hsa_wait_state_t as WaitState};
use offload_core::backend::{Purpose, lock};

use crate::raw_context::RawContext;
use crate::{Error, ErrorKind, Result};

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

/// A signal on loan from its context's pool. Keep it until no work signals it or waits for it, or
/// until the context is lost.
///
/// # Invariants
///
/// `raw` is live for as long as `context` is.
#[derive(Debug)]
pub(crate) struct Signal {
    raw: hsa_signal_t,
    context: Arc<RawContext>,
}

impl Signal {
    pub fn new(context: &Arc<RawContext>, value: i64) -> Result<Self> {
        let idle = lock(&context.signals.0).pop();
        let mut raw = idle.unwrap_or_default();
        if idle.is_some() {
            // SAFETY: the signal is live, and nobody waits for it. Queueing work publishes this.
            unsafe { invoke!(context, hsa_signal_silent_store_relaxed(raw, value)) };
        } else {
            // SAFETY: the pointer is valid, and an empty list of consumers allows any.
            unsafe { call!(context, hsa_signal_create(value, 0, ptr::null(), &mut raw)) }?;
        }
        let context = Arc::clone(context);
        Ok(Self { raw, context })
    }

    #[inline]
    pub fn raw(&self) -> hsa_signal_t {
        self.raw
    }

    #[inline]
    pub fn context(&self) -> &Arc<RawContext> {
        &self.context
    }

    /// The value, which is not negative.
    pub fn load(&self) -> Result<i64> {
        // SAFETY: the signal is live, by the invariant.
        self.checked(unsafe { invoke!(self.context, hsa_signal_load_scacquire(self.raw)) })
    }

    /// Whether the value has come down to `target`. Fails if it never will.
    pub fn has_reached(&self, target: i64) -> Result<bool> {
        if self.load()? <= target {
            return Ok(true);
        }
        self.context.look_for_failures().map(|()| false)
    }

    /// Blocks until the value has come down to `target`, which is below `i64::MAX`, or never will.
    #[inline]
    pub fn wait(&self, target: i64, purpose: Purpose) -> Result<()> {
        let timeout = self.context.agent.runtime.0.system.ticks_per_second / CHECKS_PER_SECOND;
        let mut state = match purpose {
            Purpose::Tracking => WaitState::HSA_WAIT_STATE_ACTIVE,
            Purpose::Fence => WaitState::HSA_WAIT_STATE_BLOCKED,
        };
        // "Less than" also ends the wait when the value turns negative.
        let (below, bound) = (Condition::HSA_SIGNAL_CONDITION_LT, target + 1);
        loop {
            // SAFETY: the signal is live, by the invariant.
            let value = unsafe {
                invoke!(
                    self.context,
                    hsa_signal_wait_scacquire(self.raw, below, bound, timeout, state)
                )
            };
            if self.checked(value)? <= target {
                return Ok(());
            }
            self.context.look_for_failures()?;
            state = WaitState::HSA_WAIT_STATE_BLOCKED;
        }
    }

    /// A function that sets the value to zero, for a thread that does not own the signal.
    pub fn opener(&self) -> impl FnOnce() -> Result<()> + Send + 'static {
        let (context, raw) = (Arc::clone(&self.context), self.raw);
        move || {
            context.health.check()?;
            // SAFETY: `context` keeps the signal live, by the invariant.
            unsafe { invoke!(context, hsa_signal_store_screlease(raw, 0)) };
            Ok(())
        }
    }

    /// Passes on a value that was read, unless it is a failure or came after one.
    #[inline]
    fn checked(&self, value: i64) -> Result<i64> {
        self.context.health.check()?;
        if value < 0 {
            let message = format!("a copy or other work failed, and set its signal to {value}");
            return Err((self.context).lose(Error::new(ErrorKind::DeviceLost, message)));
        }
        Ok(value)
    }
}

impl Drop for Signal {
    fn drop(&mut self) {
        // Abandoned work may yet signal it, and would be taken for the next user's.
        if !self.context.health.is_lost() {
            lock(&self.context.signals.0).push(self.raw);
        }
    }
}
