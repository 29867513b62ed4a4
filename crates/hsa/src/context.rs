//! A context, as users see it.

use offload_core::backend;

use crate::hal::Hsa;
use crate::{Agent, Executable, Priority, Queue, Result};

/// Memory, queues and executables that work together on one agent, from [`Agent::context`] or
/// [`Agent::create_context`].
///
/// Clones share one context. Its idle memory and signals are released when the last clone and the
/// last of its queues, events, executables and buffers are gone. [`AnyContext`](crate::AnyContext) has the methods
/// that allocate.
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

    /// Loads an AMDGPU code object of version 4, 5 or 6. With the `bundle` feature, this also picks
    /// the best one out of a bundle.
    ///
    /// The loader shares a queue with the agent's copies on the device, so this waits for those.
    /// It also runs the constructors of global variables. Their destructors run at unloading.
    ///
    /// # Safety
    ///
    /// The runtime's loader gets the image, and we check only its structure. It must be code that
    /// you trust.
    pub unsafe fn load(&self, image: impl AsRef<[u8]>) -> Result<Executable> {
        // SAFETY: the caller trusts the image.
        unsafe { Executable::load(self, image.as_ref()) }
    }
}
