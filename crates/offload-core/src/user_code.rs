//! Runs the user's code in places where it may neither unwind nor call back in.

use std::fmt::Display;
use std::mem::ManuallyDrop;
use std::panic::{self, AssertUnwindSafe};

use crate::queue::callback::panic_error;
use crate::spawn::spawn;
use crate::{Result, process};

/// Runs `code` as a host callback is run, and turns its panic into an error that blames `what`.
///
/// The caller may hold any lock, or be the thread that a queue is waiting for. So the handles that
/// `code` drops are released on another thread, or leaked if none can be started.
pub fn run_user_code<R>(what: impl Display, code: impl FnOnce() -> R) -> Result<R> {
    let (outcome, dropped) = process::as_callback(|| {
        panic::catch_unwind(AssertUnwindSafe(code)).map_err(|payload| panic_error(what, payload))
    });
    if !dropped.is_empty() {
        let dropped = ManuallyDrop::new(dropped);
        drop(spawn(
            "offload-release",
            Box::new(move || drop(ManuallyDrop::into_inner(dropped))),
        ));
    }
    outcome
}

/// Emits a `tracing` event, which runs the user's subscriber. The panic hook reports its panics.
pub(crate) fn trace(event: &dyn Fn()) {
    drop(run_user_code("a subscriber", event));
}
