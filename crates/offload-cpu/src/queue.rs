//! Queues on the host.

use offload_core::backend;

use crate::hal::Cpu;
use crate::{Context, Event, Kernel};

/// A queue on the host, from [`Context::queue`].
///
/// [`AnyQueue`](crate::AnyQueue) has the methods that copy, fill and wait, and says how queues order themselves.
#[derive(Debug)]
pub struct Queue {
    pub(crate) queue: backend::Queue<Cpu>,
    pub(crate) context: Context,
}

backend::queue_methods!(Queue in Context {
    /// If the kernel panics, the queue fails. Inside it, this library's calls return an error, as in
    /// a callback. A kernel in safe Rust is safe to launch, unless two of its arguments overlap in
    /// one global and either is written.
    fn launch(Kernel);
    fn event -> Event;
    fn close;
});
