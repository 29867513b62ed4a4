//! Decides which kernels must acquire at system scope, which empties the agent's L2 cache.
//!
//! Agent scope shows a kernel what the agent's other kernels wrote. What a copy engine, a callback or
//! another library wrote for a queue is acquired by the barrier packet that waits for it. That leaves
//! the writers that only the host puts in order: itself, the loader, and other agents.

use std::sync::atomic::{AtomicU64, Ordering};

use hsa_sys::hsa_fence_scope_t as Scope;

use crate::Argument;

/// Changes whenever the host may have learned that memory has changed, or may be about to change it:
/// when it reads a signal, loads code or imports memory.
#[derive(Debug, Default)]
pub(crate) struct Epoch(AtomicU64);

impl Epoch {
    /// Whoever depends on what the caller learned is ordered after it anyway.
    #[inline]
    pub fn advance(&self) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }
}

/// What one queue's kernels have acquired at system scope.
#[derive(Debug, Default)]
pub(crate) struct Acquired {
    /// `None` if the next kernel has to acquire, whatever it is given.
    epoch: Option<u64>,
    /// The address and size of the newest host memory that kernels were given in that epoch. To write
    /// it again the host has to wait for them, which ends the epoch.
    host_memory: [(u64, usize); 4],
}

impl Acquired {
    /// The scope for the next kernel, which must then be queued.
    #[inline(always)]
    pub fn scope_for(
        &mut self,
        epoch: &Epoch,
        arguments: &[Argument<'_>],
        reached: &[Argument<'_>],
    ) -> Scope {
        let epoch = Some(epoch.0.load(Ordering::Relaxed));
        let mut is_stale = epoch != self.epoch;
        if is_stale {
            *self = Self {
                epoch,
                ..Self::default()
            };
        }
        for list in [arguments, reached] {
            for argument in list {
                if let Some(memory) = argument.host_memory() {
                    is_stale |= self.add(memory);
                }
            }
        }
        match is_stale {
            true => Scope::HSA_FENCE_SCOPE_SYSTEM,
            false => Scope::HSA_FENCE_SCOPE_AGENT,
        }
    }

    /// Returns whether `memory` is new.
    fn add(&mut self, memory: (u64, usize)) -> bool {
        let is_new = !self.host_memory.contains(&memory);
        if is_new {
            self.host_memory.rotate_right(1);
            self.host_memory[0] = memory;
        }
        is_new
    }

    /// Makes the next kernel acquire.
    pub fn forget(&mut self) {
        self.epoch = None;
    }
}
