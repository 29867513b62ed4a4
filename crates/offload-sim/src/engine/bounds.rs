//! The exact bounds of a launch's buffers, which offload's backends announce before it.

use std::collections::BTreeMap;

pub(crate) use offload_core::backend::Bounds;
use offload_core::backend::BoundsFn;

use super::call::contain;
use super::{Call, State};

/// What each thread has announced for the launch that it is making.
#[derive(Default)]
struct Announced(BTreeMap<libc::pthread_t, Vec<Bounds>>);

/// Adds to the bounds of this thread's next launch. Null forgets them all.
#[unsafe(no_mangle)]
extern "C" fn offload_sim_bounds(bounds: Option<&Bounds>) {
    contain("offload_sim_bounds", || {
        let mut call = Call::lock();
        let Announced(threads) = call.driver();
        match bounds {
            Some(&bounds) => threads.entry(this_thread()).or_default().push(bounds),
            None => drop(threads.remove(&this_thread())),
        }
    });
}

const _: BoundsFn = offload_sim_bounds;

impl State {
    /// Takes the bounds for the launch that this thread is making.
    pub fn take_bounds(&mut self) -> Vec<Bounds> {
        let Announced(threads) = self.driver();
        threads.remove(&this_thread()).unwrap_or_default()
    }
}

fn this_thread() -> libc::pthread_t {
    // SAFETY: it has no preconditions.
    unsafe { libc::pthread_self() }
}
