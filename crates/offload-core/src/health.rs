//! Whether a context still works, and what failed while cleaning up in it.

use std::sync::{Mutex, OnceLock};

use crate::error::ErrorExt;
use crate::sync::lock;
use crate::user_code::trace;
use crate::{Error, ErrorKind, Releaser, Result, cleanup, process};

/// How many cleanup failures a context keeps. The earliest are kept: they explain the rest.
const KEPT_FAILURES: usize = 64;

/// The state that a context shares with all of its children.
#[derive(Debug, Default)]
pub struct Health {
    lost: OnceLock<Error>,
    cleanup_failures: Mutex<Vec<Error>>,
}

impl Health {
    /// Fails if the driver may not be called: after a fork, in a callback, or once lost.
    #[inline]
    pub fn check(&self) -> Result<()> {
        process::check()?;
        self.lost.get().map_or(Ok(()), |cause| Err(cause.clone()))
    }

    /// Whether a fatal failure has been seen.
    #[inline]
    pub fn is_lost(&self) -> bool {
        self.lost.get().is_some()
    }

    /// Marks the context lost, and returns the first cause that it was given.
    #[cold]
    pub fn lose(&self, cause: Error) -> Error {
        let first = || cause.explained(ErrorKind::DeviceLost, "the device is lost");
        self.lost.get_or_init(first).clone()
    }

    /// Reports the outcome of a destructor.
    pub fn note_cleanup(&self, result: Result<()>) {
        if let Err(failure) = result
            && let Some(failure) = cleanup::offer(failure.released_by(Releaser::Driver))
        {
            self.keep(failure);
        }
    }

    /// Keeps a failure that has no caller to go to.
    #[cold]
    pub(crate) fn keep(&self, failure: Error) {
        trace(&|| tracing::warn!(%failure, "cleanup failed"));
        let mut kept = lock(&self.cleanup_failures);
        if kept.len() < KEPT_FAILURES {
            kept.push(failure);
        }
    }

    /// Runs a step that makes several handles. If it fails, the handles made so far are dropped,
    /// newest first, and the error also carries whatever failed in those drops.
    pub fn with_rollback<T>(&self, step: impl FnOnce() -> Result<T>) -> Result<T> {
        let (result, failures) = cleanup::collect(step);
        match result {
            Err(error) if !failures.is_empty() => Err(error.followed_by(failures)),
            result => {
                failures.into_iter().for_each(|failure| self.keep(failure));
                result
            }
        }
    }

    /// Drops `handle`, and returns what failed in doing so.
    pub fn close<T>(&self, handle: T) -> Result<()> {
        let usable = self.check();
        let ((), failures) = cleanup::collect(|| drop(handle));
        match usable {
            Ok(()) => cleanup::merge(failures),
            Err(cause) => Err(cause.followed_by(failures)),
        }
    }

    pub(crate) fn take_cleanup_failures(&self) -> Vec<Error> {
        if process::is_forked() {
            return Vec::new();
        }
        std::mem::take(&mut lock(&self.cleanup_failures))
    }
}
