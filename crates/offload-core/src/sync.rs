//! Locking that survives a panic elsewhere, and the primitives that `--cfg loom` replaces.

pub(crate) use std::hint::spin_loop;
use std::sync::PoisonError;
pub(crate) use std::sync::atomic::{AtomicBool, AtomicU64};
pub(crate) use std::sync::{Condvar, Mutex, MutexGuard, OnceLock};
pub(crate) use std::thread;
use std::time::Duration;

pub(crate) use crate::hot_lock::{HotGuard, HotLock};

/// Locks `mutex`, ignoring poison: destructors lock while unwinding, and must not panic again.
#[inline]
pub fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Unlocks `bed`, and sleeps until `alarm` rings or `longest` has passed.
pub(crate) fn nap(alarm: &Condvar, bed: MutexGuard<'_, ()>, longest: Duration) {
    drop(alarm.wait_timeout(bed, longest));
}
