//! Spins before a sleep, for as long as that pays.

use std::hint;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

/// How long a thread spins before it sleeps: about what sleeping and being woken would cost.
const SPIN: Duration = Duration::from_micros(30);
/// After this many waits in a row that ended in a sleep, spinning stops.
const MISSES_TO_STOP: u32 = 2;
/// It is then tried again once in this many waits.
const RETRY_INTERVAL: u32 = 32;

/// The recent luck of one kind of wait.
///
/// A spin is in vain if the awaited thread has no core. Yielding would give it one, but on a busy
/// machine gives a whole time slice to some other process, whereas a sleeper is woken at once.
#[derive(Debug, Default)]
pub(crate) struct Spinner {
    misses: AtomicU32,
}

impl Spinner {
    /// Spins for a moment or not at all, and returns whether `ready` came true.
    pub fn spin_until(&self, ready: impl Fn() -> bool) -> bool {
        if ready() {
            return true;
        }
        let misses = self.misses.load(Ordering::Relaxed);
        let is_worth_trying = misses < MISSES_TO_STOP || misses.is_multiple_of(RETRY_INTERVAL);
        let came_true = is_worth_trying && spin(ready);
        let now = if came_true { 0 } else { misses.wrapping_add(1) };
        if now != misses {
            self.misses.store(now, Ordering::Relaxed);
        }
        came_true
    }
}

fn spin(ready: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while !ready() {
        if start.elapsed() > SPIN {
            return false;
        }
        hint::spin_loop();
    }
    true
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// Whether the spinner looks more than once at a condition that comes true at the second look.
    fn spins(spinner: &Spinner) -> bool {
        let looked = Cell::new(false);
        spinner.spin_until(|| looked.replace(true))
    }

    #[test]
    fn spinning_stops_when_it_is_in_vain_and_resumes_when_it_pays() {
        let spinner = Spinner::default();
        assert!(spins(&spinner));
        (0..MISSES_TO_STOP).for_each(|_| assert!(!spinner.spin_until(|| false)));
        assert!((MISSES_TO_STOP..RETRY_INTERVAL).all(|_| !spins(&spinner)));
        assert!((0..100).all(|_| spins(&spinner)));
    }
}
