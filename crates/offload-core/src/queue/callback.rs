//! Host functions that run in queue order.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex};
use std::{fmt, mem};

use crate::backend::Point;
use crate::process::{self, Deferred};
use crate::profile::Work;
use crate::sync::lock;
use crate::tracking::timeline::Held;
use crate::{AnyQueue, Error, ErrorKind, Result};

type Function = Box<dyn FnOnce() + Send>;

/// A queued host function.
pub struct Callback {
    /// Empty once the function has run or been cancelled.
    function: Mutex<Option<(Function, Point)>>,
    /// What the function dropped. It is released along with the callback.
    deferred: Mutex<Deferred>,
}

impl Callback {
    /// Runs the function, unless it has run, was cancelled or follows failed work. Never unwinds.
    pub fn run(&self) {
        let Some((function, point)) = lock(&self.function).take() else {
            return;
        };
        let ((), deferred) = process::as_callback(|| {
            point.look_for_panics();
            let call = || point.check().is_ok().then(function);
            if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(call)) {
                point.fail(panic_error("a host callback", payload));
            }
        });
        *lock(&self.deferred) = deferred;
    }

    /// The callback's place in its queue, unless it has run or been cancelled.
    pub(super) fn point(&self) -> Option<Point> {
        lock(&self.function).as_ref().map(|(_, point)| *point)
    }

    /// Whether releasing it also releases handles that the function dropped.
    pub(crate) fn has_put_off_drops(&self) -> bool {
        !lock(&self.deferred).is_empty()
    }

    /// Drops what the callback owns, and leaks its shell: the driver may yet call it.
    pub(crate) fn abandon(self: Arc<Self>) {
        let function = lock(&self.function).take();
        let deferred = mem::take(&mut *lock(&self.deferred));
        mem::forget(self);
        // The function's destructor is the user's code, and we may be under a lock or in a `Drop`.
        let ((), dropped) = process::as_callback(|| contain_panic(|| drop(function)));
        drop((deferred, dropped));
    }
}

impl fmt::Debug for Callback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Callback")
    }
}

/// Runs the user's code where a panic has no caller to go to. The panic hook still reports it.
pub(crate) fn contain_panic(code: impl FnOnce()) {
    if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(code)) {
        drop(panic_error("a waker or a destructor", payload));
    }
}

/// The error for a panic in `what`.
pub(crate) fn panic_error(what: impl fmt::Display, payload: Box<dyn Any + Send>) -> Error {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    let text = text
        .or_else(|| payload.downcast_ref::<&str>().copied())
        .unwrap_or("no message");
    let error = Error::new(ErrorKind::Panicked, format!("{what} panicked: {text}"));
    // A payload's destructor can panic as well.
    if let Err(another) = panic::catch_unwind(AssertUnwindSafe(|| drop(payload))) {
        mem::forget(another);
    }
    error
}

impl AnyQueue {
    /// Runs `function` on another thread once the work so far is done. Later work waits for it.
    ///
    /// Inside it, this library's calls return [`ErrorKind::InCallback`], and the handles that it
    /// drops are released later. If it panics, the queue fails. If earlier work fails, it is dropped
    /// without being run.
    ///
    /// Calls `cuLaunchHostFunc`. The other backends have a thread of ours wait for the queue.
    ///
    /// # Errors
    ///
    /// [Any call's errors](crate::Error).
    #[doc(alias = "cuLaunchHostFunc")]
    pub fn callback(&self, function: impl FnOnce() + Send + 'static) -> Result<()> {
        self.check()?;
        self.timeline.apply_backpressure(usize::MAX);
        let pending = self.context.0.gates.count_callback();
        let function = move || {
            function();
            drop(pending);
        };
        let callback = Arc::new(Callback {
            function: Mutex::default(),
            deferred: Mutex::default(),
        });
        let mut submission = self.timeline.lock()?;
        let queued = submission.add([], |queue, point| {
            *lock(&callback.function) = Some((Box::new(function), point));
            self.profiled(
                queue,
                || Work::Other("callback"),
                |queue| queue.call(&callback),
            )
        });
        let cancelled = queued.is_err().then(|| lock(&callback.function).take());
        submission.hold(Held::Callback(callback));
        // What the function owns may be in use on this very queue, so unlock before dropping it.
        drop(submission);
        drop(cancelled);
        queued
    }
}
