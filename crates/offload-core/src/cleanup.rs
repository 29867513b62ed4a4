//! Hands the failures of destructors to the call that ran them, where that call wants them.

use std::cell::Cell;
use std::mem::ManuallyDrop;

use crate::{Error, Result};

thread_local! {
    // `ManuallyDrop` leaves the slot without a destructor, so it works while the thread exits.
    static COLLECTED: Cell<Option<ManuallyDrop<Vec<Error>>>> = const { Cell::new(None) };
}

fn swap(failures: Option<Vec<Error>>) -> Option<Vec<Error>> {
    COLLECTED
        .replace(failures.map(ManuallyDrop::new))
        .map(ManuallyDrop::into_inner)
}

/// Gives `failure` to the innermost [`collect`] on this thread, or returns it if there is none.
pub(crate) fn offer(failure: Error) -> Option<Error> {
    let Some(mut failures) = swap(None) else {
        return Some(failure);
    };
    failures.push(failure);
    swap(Some(failures));
    None
}

/// Runs `work`, and returns with its result the failures of the destructors that it ran.
pub(crate) fn collect<R>(work: impl FnOnce() -> R) -> (R, Vec<Error>) {
    let _outer = scopeguard::guard(swap(Some(Vec::new())), |outer| drop(swap(outer)));
    let result = work();
    (result, swap(None).unwrap_or_default())
}

/// Runs housekeeping whose failures are none of the current call's business.
pub(crate) fn unrelated<R>(work: impl FnOnce() -> R) -> R {
    let _outer = scopeguard::guard(swap(None), |outer| drop(swap(outer)));
    work()
}

/// The first of `failures`, carrying the rest.
pub(crate) fn merge(failures: Vec<Error>) -> Result<()> {
    let mut failures = failures.into_iter();
    failures
        .next()
        .map_or(Ok(()), |first| Err(first.followed_by(failures)))
}
