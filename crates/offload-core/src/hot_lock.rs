//! The lock of the paths that every launch and every allocation takes.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{Ordering, compiler_fence};
use std::time::Duration;

use crate::sync::{AtomicBool, Condvar, Mutex, lock, nap, spin_loop};

/// How often a thread looks at a held lock before it sleeps.
const SPINS: usize = if cfg!(loom) { 1 } else { 100 };
/// The longest that a thread oversleeps if it was not woken.
const NAP: Duration = Duration::from_millis(1);

/// A mutex, with no poison, whose unlocking is a plain store.
///
/// `std`'s unlocks with a second atomic exchange, which nearly doubles its cost. Without that, a
/// thread that falls asleep at the very moment of an unlock can be overlooked, so sleepers also wake
/// by themselves. Exclusion never depends on a wake-up.
///
/// # Invariants
///
/// Only whoever turned `held` from false to true touches `value`, until they turn it back.
#[derive(Debug, Default)]
pub struct HotLock<T> {
    held: AtomicBool,
    /// Changed only under `bed`. A thread that is woken sets it again, for those that still sleep.
    has_sleepers: AtomicBool,
    bed: Mutex<()>,
    alarm: Condvar,
    value: UnsafeCell<T>,
}

// SAFETY: one thread at a time has the value, by the invariant, and `held` orders their turns.
unsafe impl<T: Send> Sync for HotLock<T> {}

impl<T> HotLock<T> {
    /// An unlocked lock.
    pub fn new(value: T) -> Self {
        Self {
            held: AtomicBool::new(false),
            has_sleepers: AtomicBool::new(false),
            bed: Mutex::new(()),
            alarm: Condvar::new(),
            value: UnsafeCell::new(value),
        }
    }

    /// Takes the lock, unless someone has it.
    #[inline]
    pub fn try_lock(&self) -> Option<HotGuard<'_, T>> {
        self.try_take().then(|| HotGuard(self, PhantomData))
    }

    /// Waits for the lock, and takes it.
    #[inline]
    pub fn lock(&self) -> HotGuard<'_, T> {
        if !self.try_take() {
            self.wait_and_take();
        }
        HotGuard(self, PhantomData)
    }

    #[inline]
    fn try_take(&self) -> bool {
        // Not a swap, whose store on failure loom cannot order against the unlock.
        (self.held)
            .compare_exchange(false, true, Ordering::Acquire, Ordering::Relaxed)
            .is_ok()
    }

    #[cold]
    fn wait_and_take(&self) {
        for _ in 0..SPINS {
            spin_loop();
            if !self.held.load(Ordering::Relaxed) && self.try_take() {
                return;
            }
        }
        loop {
            let bed = lock(&self.bed);
            self.has_sleepers.store(true, Ordering::SeqCst);
            if self.try_take() {
                return;
            }
            nap(&self.alarm, bed, NAP);
        }
    }

    #[cold]
    fn wake_one(&self) {
        let bed = lock(&self.bed);
        self.has_sleepers.store(false, Ordering::Relaxed);
        drop(bed);
        self.alarm.notify_one();
    }
}

/// A turn at a [`HotLock`]. The marker keeps it from being `Sync` unless `T` is.
#[derive(Debug)]
pub struct HotGuard<'a, T>(&'a HotLock<T>, PhantomData<&'a mut T>);

impl<T> Deref for HotGuard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: this guard has taken the lock.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for HotGuard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this guard has taken the lock, and is borrowed exclusively.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T> Drop for HotGuard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.0.held.store(false, Ordering::Release);
        // Looking any earlier would overlook more sleepers.
        compiler_fence(Ordering::SeqCst);
        if self.0.has_sleepers.load(Ordering::Relaxed) {
            self.0.wake_one();
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn contending_threads_take_turns() {
        let (count, turns) = (HotLock::new(0), if cfg!(miri) { 20 } else { 2000 });
        let take_turns = || {
            for turn in 0..turns {
                let mut count = count.lock();
                let seen = *count;
                if turn % 100 == 0 {
                    thread::sleep(NAP / 10);
                }
                *count = seen + 1;
            }
        };
        thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(take_turns))));
        assert_eq!(*count.lock(), 4 * turns);
    }

    #[test]
    fn a_sleeper_that_is_overlooked_still_gets_the_lock() {
        let lock = HotLock::new(7);
        std::mem::forget(lock.lock());
        thread::scope(|scope| {
            let sleeper = scope.spawn(|| *lock.lock());
            while !lock.has_sleepers.load(Ordering::Relaxed) {
                thread::yield_now();
            }
            let asleep = lock.bed.lock();
            lock.held.store(false, Ordering::Release);
            drop(asleep);
            assert_eq!(sleeper.join().unwrap(), 7);
        });
    }
}
