//! Locking that survives a panic elsewhere, and the primitives that `--cfg loom` replaces.

use std::sync::PoisonError;
pub(crate) use std::sync::atomic::AtomicU64;
pub(crate) use std::sync::{Mutex, MutexGuard, OnceLock};
pub(crate) use std::thread;

pub(crate) use crate::hot_lock::{HotGuard, HotLock};

/// Locks `mutex`, ignoring poison: destructors lock while unwinding, and must not panic again.
#[inline]
pub fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
