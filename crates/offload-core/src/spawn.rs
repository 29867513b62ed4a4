//! Starts the library's threads.

use std::io;

use crate::sync::thread::{Builder, JoinHandle};

/// `work` is boxed because each type of closure would compile the standard library's `spawn` again.
pub(crate) fn spawn(name: &str, work: Box<dyn FnOnce() + Send>) -> io::Result<JoinHandle<()>> {
    Builder::new().name(name.into()).spawn(work)
}
