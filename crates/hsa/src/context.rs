//! A context, as users see it.

use offload_core::backend;

use crate::hal::Hsa;
use crate::{Agent, Priority, Queue};

/// Memory, queues and executables that work together on one agent, from [`Agent::context`] or
/// [`Agent::create_context`].
///
/// Clones share one context. Its idle memory and signals are released when the last clone and the
/// last thing that was made in it are gone. [`AnyContext`](crate::AnyContext) has more methods that
/// allocate.
#[derive(Clone, Debug)]
pub struct Context(pub(crate) backend::Context<Hsa>);

backend::context_methods!(Context {
    /// Each is a hardware queue, of which an agent has few, so keep it for reuse. Calls
    /// `hsa_queue_create` and `hsa_amd_queue_set_priority`.
    #[doc(alias = "hsa_queue_create", alias = "hsa_amd_queue_set_priority")]
    fn queue_with_priority(Priority) -> Queue;
    /// HSA has no contexts, so that is all: `hsa_amd_memory_pool_free` and `hsa_signal_destroy`.
    fn close;
});

impl Context {
    /// The context's agent.
    pub fn device(&self) -> Agent {
        self.0.driver().agent
    }
}
