//! The assertions that offload's own tests share.

use std::thread;
use std::time::{Duration, Instant};

use offload_core::{Error, ErrorKind, Result};

/// Long enough for the slowest machine. Only a hang reaches it.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Checks that `result` is an error of `kind` that mentions each of `parts`, and returns it.
#[track_caller]
pub fn assert_fails<T>(result: Result<T>, kind: ErrorKind, parts: &[&str]) -> Error {
    let Err(error) = result else {
        panic!("expected a {kind:?} error, but the call succeeded")
    };
    assert_eq!(error.kind(), kind, "{error}");
    for part in parts {
        assert!(
            error.to_string().contains(part),
            "{part:?} is not in: {error}"
        );
    }
    error
}

/// Returns once `condition` holds, and panics if that takes more than [`PATIENCE`].
#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "it never happened");
        thread::sleep(Duration::from_millis(1));
    }
}
