//! Threads that take no thread-local key.

use std::cell::Cell;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};

thread_local! {
    pub(super) static IN_HOST_FUNCTION: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread is running an [`Op::Host`](super::Op::Host).
pub(crate) fn in_host_function() -> bool {
    IN_HOST_FUNCTION.get()
}

type Job = Box<dyn FnOnce() + Send>;

/// Runs `job` on a new, detached thread.
pub(crate) fn spawn(job: impl FnOnce() + Send + 'static) {
    extern "C" fn start(job: *mut c_void) -> *mut c_void {
        // SAFETY: `spawn` boxed a `Job` and gave it to this thread alone.
        let job = unsafe { Box::from_raw(job.cast::<Job>()) };
        // The panic hook has already printed the message.
        let _ = catch_unwind(AssertUnwindSafe(job));
        std::ptr::null_mut()
    }

    let job = Box::into_raw(Box::new(Box::new(job) as Job));
    let mut thread = 0 as libc::pthread_t;
    // SAFETY: `thread` is writable, and `start` takes the pointer that it expects.
    let error = unsafe { libc::pthread_create(&mut thread, std::ptr::null(), start, job.cast()) };
    assert!(
        error == 0,
        "cannot start a thread: {}",
        std::io::Error::from_raw_os_error(error)
    );
    // SAFETY: the thread was just created, and nobody else joins or detaches it.
    unsafe { libc::pthread_detach(thread) };
}
