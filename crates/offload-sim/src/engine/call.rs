//! The way into the simulator: the lock, counting, injected failures and panics.

use std::ops::{Deref, DerefMut};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use super::{Code, State, environment};
use crate::fault::Mode;
use crate::ledger::ViolationKind;
use crate::vendor::Vendor;

static STATE: Mutex<Option<State>> = Mutex::new(None);
/// Notified whenever the lock is given up while someone sleeps.
static CHANGED: Condvar = Condvar::new();
static SLEEPERS: AtomicU32 = AtomicU32::new(0);
/// The process that first used this copy, or 0.
static PROCESS: AtomicU32 = AtomicU32::new(0);

/// The locked [`State`]. Only its holder can wait, because waiting gives the lock up.
pub(crate) struct Call(Option<MutexGuard<'static, Option<State>>>);

impl Call {
    /// Takes the lock outside any driver function, on a thread of the driver's own for instance.
    pub fn lock() -> Self {
        Self::lock_or_start(environment::start)
    }

    pub(super) fn lock_or_start(start: fn(&mut Self)) -> Self {
        let mut guard = STATE.lock().unwrap_or_else(PoisonError::into_inner);
        let first = guard.is_none();
        guard.get_or_insert_with(State::default);
        let mut call = Self(Some(guard));
        if first {
            PROCESS.store(std::process::id(), Ordering::Relaxed);
            start(&mut call);
        }
        call
    }

    /// Runs foreign code without the lock. Anything may have changed afterwards.
    pub fn unlocked<T>(&mut self, run: impl FnOnce() -> T) -> T {
        let function = self.function;
        self.wake_sleepers();
        self.0 = None;
        let result = run();
        *self = Self::lock();
        self.function = function;
        result
    }

    /// Sleeps until another thread has held the lock. Returns `false` once `deadline` has passed.
    pub fn sleep(&mut self, deadline: Option<Instant>) -> bool {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        if left.is_some_and(|left| left.is_zero()) {
            return false;
        }
        let function = self.function;
        self.blocked += 1;
        SLEEPERS.fetch_add(1, Ordering::Relaxed);
        let guard = self.0.take().expect("the lock is held");
        self.0 = Some(match left {
            None => CHANGED.wait(guard).unwrap_or_else(PoisonError::into_inner),
            Some(left) => {
                CHANGED
                    .wait_timeout(guard, left)
                    .unwrap_or_else(PoisonError::into_inner)
                    .0
            }
        });
        SLEEPERS.fetch_sub(1, Ordering::Relaxed);
        self.blocked -= 1;
        self.function = function;
        true
    }

    /// Lets sleepers look again. Needed only between a change and a [`sleep`](Self::sleep).
    pub fn wake_sleepers(&self) {
        if SLEEPERS.load(Ordering::Relaxed) > 0 {
            CHANGED.notify_all();
        }
    }

    /// Takes the lock and counts a call of `function`. Gives the code of a failure injected into it.
    fn enter(vendor: &Vendor, function: &'static str, can_fail: bool) -> (Self, Option<Code>) {
        let mut call = Self::lock();
        call.function = function;
        call.history.record(function);
        let Some((mode, code)) = call.faults.strike(function, can_fail) else {
            return (call, None);
        };
        if can_fail {
            call.history.made_to_fail.insert(function);
        }
        match mode {
            Mode::LoseDevices => call.lose_all_devices(code),
            Mode::Once | Mode::FromThenOn => (vendor.injected)(&mut call, code),
        }
        (call, Some(code))
    }

    /// Serves a driver function that returns no status. Gives `None` after a fork or a panic.
    pub fn infallible<T>(
        vendor: &Vendor,
        function: &'static str,
        body: impl FnOnce(&mut Self) -> T,
    ) -> Option<T> {
        contain(function, || {
            body(&mut Self::enter(vendor, function, false).0)
        })
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.wake_sleepers();
    }
}

impl Deref for Call {
    type Target = State;

    fn deref(&self) -> &State {
        match self.0.as_deref() {
            Some(Some(state)) => state,
            _ => unreachable!("the lock is held"),
        }
    }
}

impl DerefMut for Call {
    fn deref_mut(&mut self) -> &mut State {
        match self.0.as_deref_mut() {
            Some(Some(state)) => state,
            _ => unreachable!("the lock is held"),
        }
    }
}

/// Serves one driver function.
///
/// When a failure is injected, `injected` runs in place of `body`. There a destructor calls
/// [`State::destructor_failed`] and a wait calls [`State::wait_failed`].
pub(crate) fn call(
    vendor: &Vendor,
    function: &'static str,
    injected: impl FnOnce(&mut State),
    body: impl FnOnce(&mut Call) -> Result<(), Code>,
) -> Code {
    let serve = || match Call::enter(vendor, function, true) {
        (mut call, Some(code)) => {
            injected(&mut call);
            code
        }
        (mut call, None) => body(&mut call).err().unwrap_or(0),
    };
    contain(function, serve).unwrap_or(vendor.passing_failure)
}

/// Keeps a panic from crossing the C interface, and a forked child away from the lock, whose owner
/// may not exist there.
pub(super) fn contain<T>(function: &'static str, run: impl FnOnce() -> T) -> Option<T> {
    if forked() {
        eprintln!("offload-sim: {function} was called in a forked child");
        return None;
    }
    let result = catch_unwind(AssertUnwindSafe(run));
    if result.is_err() {
        let mut call = Call::lock();
        call.function = function;
        call.violation(ViolationKind::Simulator, "the simulator panicked");
    }
    result.ok()
}

pub(super) fn forked() -> bool {
    let process = PROCESS.load(Ordering::Relaxed);
    process != 0 && process != std::process::id()
}
