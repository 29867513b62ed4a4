//! The two places where a driver must not be called: a forked child, and a host callback.

use std::cell::Cell;
use std::mem::{self, ManuallyDrop};
use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::{Error, ErrorKind, Result};

/// Handles that were dropped inside a callback, and are still to be released.
pub(crate) type Deferred = Vec<Box<dyn Send>>;

static FORKED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
    // `ManuallyDrop` leaves the slot without a destructor. It is empty outside callbacks.
    static DEFERRED: Cell<ManuallyDrop<Deferred>> = const { Cell::new(ManuallyDrop::new(Vec::new())) };
}

/// Starts watching for forks, then fails if this is a forked child or a host callback.
///
/// Call it before a backend first takes a lock or starts a thread.
pub fn enter() -> Result<()> {
    check()?;
    watch_forks()
}

#[cfg(unix)]
fn watch_forks() -> Result<()> {
    // Not a `Once`, whose lock a fork could inherit. Registering twice is harmless.
    static WATCHING: AtomicBool = AtomicBool::new(false);
    // The one function that we would take from `libc`, which is a tenth of a backend's build time.
    type Handler = Option<extern "C" fn()>;
    unsafe extern "C" {
        fn pthread_atfork(
            before: Handler,
            in_parent: Handler,
            in_child: Handler,
        ) -> std::ffi::c_int;
    }
    extern "C" fn in_child() {
        FORKED.store(true, Ordering::Relaxed);
    }
    if !WATCHING.load(Ordering::Acquire) {
        // SAFETY: the handler only stores to an atomic, which is async-signal-safe.
        let code = unsafe { pthread_atfork(None, None, Some(in_child)) };
        if code != 0 {
            let cause = std::io::Error::from_raw_os_error(code);
            return Err(Error::new(
                ErrorKind::Driver,
                format!("pthread_atfork failed: {cause}"),
            ));
        }
        WATCHING.store(true, Ordering::Release);
    }
    Ok(())
}

#[cfg(not(unix))]
fn watch_forks() -> Result<()> {
    Ok(())
}

#[inline]
pub(crate) fn is_forked() -> bool {
    FORKED.load(Ordering::Relaxed)
}

#[inline]
pub(crate) fn in_callback() -> bool {
    IN_CALLBACK.get()
}

#[inline]
pub(crate) fn may_call_driver() -> bool {
    !is_forked() && !in_callback()
}

#[inline]
pub(crate) fn check() -> Result<()> {
    if may_call_driver() {
        Ok(())
    } else {
        Err(refusal())
    }
}

#[cold]
fn refusal() -> Error {
    if is_forked() {
        let message = "devices cannot be used after a fork: start the child with exec, \
                       or fork before the first use";
        Error::new(ErrorKind::Forked, message)
    } else {
        Error::new(
            ErrorKind::InCallback,
            "devices cannot be used inside a host callback, a host kernel or a tracing subscriber",
        )
    }
}

/// Runs `callback`, which must not unwind, with our calls refused and our drops deferred.
pub(crate) fn as_callback<R>(callback: impl FnOnce() -> R) -> (R, Deferred) {
    let (was_in_callback, outer) = (IN_CALLBACK.replace(true), DEFERRED.take());
    let result = callback();
    IN_CALLBACK.set(was_in_callback);
    (result, ManuallyDrop::into_inner(DEFERRED.replace(outer)))
}

/// Puts off dropping `handle`: until the callback is retired, or for ever in a forked child.
#[cold]
pub(crate) fn postpone_drop(handle: impl Send + 'static) {
    if is_forked() {
        return mem::forget(handle);
    }
    let mut deferred = DEFERRED.take();
    deferred.push(Box::new(handle));
    DEFERRED.set(deferred);
}

/// Holds a handle that the user can drop anywhere, and releases it only where that is allowed.
#[derive(Clone, Debug)]
pub struct Deferrable<T: Send + 'static>(ManuallyDrop<T>);

impl<T: Send> Deferrable<T> {
    /// Wraps `handle`.
    #[inline]
    pub fn new(handle: T) -> Self {
        Self(ManuallyDrop::new(handle))
    }
}

impl<T: Send> Deref for Deferrable<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Send> Drop for Deferrable<T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the field is taken once, and `self` is not used again.
        let handle = unsafe { ManuallyDrop::take(&mut self.0) };
        if !may_call_driver() {
            postpone_drop(handle);
        }
    }
}
