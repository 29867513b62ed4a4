//! Keeps us from waiting inside the runtime for its own queue of copies.
//!
//! ROCr makes some copies with a kernel, on a queue of 64 packets that the process shares. It spins
//! while that is full, and its loader waits its turn there. After a fault, neither would ever end.
//! So on a GPU for which we have no kernels of our own, we do the waiting, in a way that notices the
//! fault.

use std::collections::VecDeque;
use std::env;
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use hsa_sys::{hsa_agent_t, hsa_profile_t};
use offload_core::backend::{Purpose, lock};

use crate::Result;
use crate::progress::QueueProgress;

/// Each takes two packets. The rest are left for the runtime's other users.
const MAX_PENDING: usize = 28;

/// For each of the newest such copies, oldest first, its queue and the step that ends it.
type Copies = VecDeque<(Weak<QueueProgress>, u64)>;

/// The copies of all contexts on one agent that may still be in that queue.
pub(crate) struct CopyBacklog {
    copies: Mutex<Copies>,
    uses_copy_engines: bool,
}

impl CopyBacklog {
    pub fn new(architecture: &str, profile: hsa_profile_t) -> Self {
        // No query tells this, so these are the conditions in ROCr's `GpuAgent::InitDma`.
        let is_enabled = match env::var("HSA_ENABLE_SDMA").as_deref() {
            Ok("0") => false,
            Ok("1") => true,
            _ => !architecture.starts_with("gfx8") && architecture != "gfx1013",
        };
        Self {
            copies: Mutex::default(),
            uses_copy_engines: is_enabled && profile == hsa_profile_t::HSA_PROFILE_BASE,
        }
    }

    /// Whether no copy engine would make a copy between these agents.
    pub fn takes_a_kernel(&self, [to, from]: [hsa_agent_t; 2]) -> bool {
        to == from || !self.uses_copy_engines
    }

    /// Blocks until the runtime can take a copy between `agents` at once, or the agent is lost.
    /// `None` if that copy does not go on its queue.
    pub fn wait_for_room(&self, agents: [hsa_agent_t; 2]) -> Result<Option<Reservation<'_>>> {
        (self
            .takes_a_kernel(agents)
            .then(|| self.wait_until_at_most(MAX_PENDING - 1)))
        .transpose()
    }

    /// Blocks until none of our copies is on the runtime's queue, or the agent is lost.
    pub fn wait_until_empty(&self) -> Result<Reservation<'_>> {
        self.wait_until_at_most(0)
    }

    fn wait_until_at_most(&self, pending: usize) -> Result<Reservation<'_>> {
        let mut copies = lock(&self.copies);
        while copies.len() > pending
            && let Some((queue, step)) = copies.pop_front()
        {
            // A queue that is gone has either finished its work or lost the agent.
            if let Some(queue) = queue.upgrade() {
                queue.wait(step, Purpose::Tracking)?;
            }
        }
        Ok(Reservation(copies))
    }
}

/// Room on the runtime's queue, which nobody else can take.
pub(crate) struct Reservation<'a>(MutexGuard<'a, Copies>);

impl Reservation<'_> {
    /// Gives the room to the copy that the newest step of `queue` ends.
    pub fn commit(mut self, queue: &Arc<QueueProgress>) {
        self.0.push_back((Arc::downgrade(queue), queue.queued()));
    }
}
