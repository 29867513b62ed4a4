//! Whether acquire and release fences have made one command's writes visible to the next.
//!
//! Nothing says which of its buffers a kernel writes, so it is taken to write them all.

use std::collections::BTreeMap;

use crate::engine::{Handle, State};
use crate::ledger::ViolationKind;

/// A `hsa_fence_scope_t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scope {
    None,
    Agent,
    System,
}

#[derive(Default)]
pub(super) struct Fences {
    /// Counts writes. A fence covers those up to its value at the time.
    writes: u64,
    last_write: BTreeMap<Handle, Write>,
    gpus: BTreeMap<usize, Caches>,
}

#[derive(Clone, Copy)]
struct Write {
    number: u64,
    /// The GPU whose kernel wrote. The host and the copy engines have no cache to write back.
    gpu: Option<usize>,
}

/// The last write that a fence of each scope has covered.
#[derive(Default)]
struct Caches {
    acquired: [u64; 3],
    released: [u64; 3],
    last_write_to_host: u64,
}

impl Fences {
    pub fn acquire(&mut self, gpu: usize, scope: Scope) {
        self.gpus.entry(gpu).or_default().acquired[..=scope as usize].fill(self.writes);
    }

    pub fn release(&mut self, gpu: usize, scope: Scope) {
        self.gpus.entry(gpu).or_default().released[..=scope as usize].fill(self.writes);
    }

    pub fn copy_wrote(&mut self, allocation: Handle) {
        self.write(allocation, None);
    }

    pub fn kernel_wrote(&mut self, allocation: Handle, gpu: usize, is_on_host: bool) {
        self.write(allocation, Some(gpu));
        if is_on_host {
            self.gpus.entry(gpu).or_default().last_write_to_host = self.writes;
        }
    }

    /// The host's writes are not seen, so one is assumed before each kernel that is given host
    /// memory. It does not make up for a release that the last kernel lacked.
    pub fn host_may_have_written(&mut self, allocation: Handle) {
        if self.missing(allocation, None).is_none() {
            self.write(allocation, None);
        }
    }

    fn write(&mut self, allocation: Handle, gpu: Option<usize>) {
        self.writes += 1;
        self.last_write.insert(
            allocation,
            Write {
                number: self.writes,
                gpu,
            },
        );
    }

    pub fn hides_host_memory(&mut self, gpu: usize) -> bool {
        let caches = self.gpus.entry(gpu).or_default();
        caches.released[Scope::System as usize] < caches.last_write_to_host
    }

    pub fn forget(&mut self, allocation: Handle) {
        self.last_write.remove(&allocation);
    }

    /// The fence that a kernel on `gpu`, or else a copy, lacks to see the last write.
    fn missing(&mut self, allocation: Handle, gpu: Option<usize>) -> Option<(&'static str, Scope)> {
        let write = *self.last_write.get(&allocation)?;
        let scope = if write.gpu == gpu {
            Scope::Agent
        } else {
            Scope::System
        };
        if write.gpu.is_some_and(|gpu| {
            self.gpus.entry(gpu).or_default().released[scope as usize] < write.number
        }) {
            return Some(("release", scope));
        }
        (self.gpus.entry(gpu?).or_default().acquired[scope as usize] < write.number)
            .then_some(("acquire", scope))
    }
}

/// Enters a violation if a kernel on `gpu`, or else a copy, could see stale data in `allocation`.
pub(super) fn check_visible(state: &mut State, allocation: Handle, gpu: Option<usize>) {
    if let Some((fence, scope)) = state.hsa().fences.missing(allocation, gpu) {
        let user = if gpu.is_some() { "kernel" } else { "copy" };
        let what = format!(
            "a {user} may see stale data: no {fence} fence of {scope:?} scope follows the last write"
        );
        state.violation(ViolationKind::Race, what);
    }
}
