//! Stands in for `sync.rs` under `--cfg loom`, which explores the orders in which threads use these.
//!
//! Whatever comes straight from `std` is invisible to loom. That includes `Arc`, because loom's has
//! no `Weak`. A `std` mutex must not be held while one of these is used.

use std::sync::atomic::Ordering;
use std::sync::{Arc, PoisonError};

pub(crate) use loom::sync::atomic::{AtomicBool, AtomicU64};
pub(crate) use loom::sync::{Mutex, MutexGuard, RwLock};
pub(crate) use loom::thread;

/// Locks a mutex of loom's or of `std`'s.
pub fn lock<M: AnyMutex>(mutex: &M) -> M::Guard<'_> {
    mutex.acquire()
}

/// Like [`lock`], but gives `None` if another thread has the lock.
pub fn try_lock<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    mutex.try_lock().ok()
}

pub trait AnyMutex {
    type Guard<'a>
    where
        Self: 'a;

    fn acquire(&self) -> Self::Guard<'_>;
}

impl<T> AnyMutex for Mutex<T> {
    type Guard<'a>
        = MutexGuard<'a, T>
    where
        T: 'a;

    fn acquire(&self) -> Self::Guard<'_> {
        self.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> AnyMutex for std::sync::Mutex<T> {
    type Guard<'a>
        = std::sync::MutexGuard<'a, T>
    where
        T: 'a;

    fn acquire(&self) -> Self::Guard<'_> {
        self.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<M: AnyMutex> AnyMutex for Arc<M> {
    type Guard<'a>
        = M::Guard<'a>
    where
        M: 'a;

    fn acquire(&self) -> Self::Guard<'_> {
        M::acquire(self)
    }
}

/// `std`'s `OnceLock`, with its synchronisation shown to loom.
pub(crate) struct OnceLock<T> {
    value: std::sync::OnceLock<T>,
    is_set: AtomicBool,
    setting: Mutex<()>,
}

impl<T> OnceLock<T> {
    pub fn get(&self) -> Option<&T> {
        self.is_set
            .load(Ordering::Acquire)
            .then(|| self.value.get())?
    }

    pub fn get_or_init(&self, init: impl FnOnce() -> T) -> &T {
        self.get().unwrap_or_else(|| {
            let _setting = lock(&self.setting);
            let value = self.value.get_or_init(init);
            self.is_set.store(true, Ordering::Release);
            value
        })
    }
}

impl<T> Default for OnceLock<T> {
    fn default() -> Self {
        Self {
            value: std::sync::OnceLock::new(),
            is_set: AtomicBool::new(false),
            setting: Mutex::new(()),
        }
    }
}
