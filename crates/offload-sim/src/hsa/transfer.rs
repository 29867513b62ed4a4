//! Runs the `hsa` crate's own fill and copy kernels as the transfers that they are.
//!
//! That needs no disassembler and no CPU build, is quick at any size, and finds races between them.

use super::packet::{Rejection, ensure};
use super::status::{self, MEMORY_FAULT};
use crate::engine::bounds::Bounds;
use crate::engine::{QueueId, State};

#[derive(Clone, Copy)]
pub(super) struct Transfer {
    target: u64,
    source: Source,
    len: u64,
}

#[derive(Clone, Copy)]
enum Source {
    Address(u64),
    /// Each address gets the byte that its lowest four bits pick.
    Pattern(u128),
}

impl Transfer {
    /// `None` for any other kernel.
    pub fn decode(kernel: &str, arguments: &[u64]) -> Option<Self> {
        let (target, source, len) = match (kernel, arguments) {
            ("offload_hsa_copy", &[to, from, len, _]) => (to, Source::Address(from), len),
            ("offload_hsa_fill", &[to, low, high, len, _]) => {
                let pattern = u128::from(high) << 64 | u128::from(low);
                (to, Source::Pattern(pattern), len)
            }
            _ => return None,
        };
        Some(Self {
            target,
            source,
            len,
        })
    }

    pub fn bounds(self) -> Vec<Bounds> {
        let source = match self.source {
            Source::Address(address) => Some(address),
            Source::Pattern(_) => None,
        };
        let bounds = |(argument, address)| Bounds {
            address,
            len: self.len,
            argument,
            writable: argument == 0,
        };
        (0..)
            .zip([self.target].into_iter().chain(source))
            .map(bounds)
            .collect()
    }

    pub fn submit(self, state: &mut State, device: usize, lane: QueueId) -> Result<(), Rejection> {
        let (len, fault) = (self.len, status::code(MEMORY_FAULT));
        let mut span = |address| {
            let span = state
                .span(address, len)
                .or(Err(Rejection::recorded(MEMORY_FAULT)))?;
            let found = state.memory.find(address);
            ensure!(
                found.is_some_and(|it| super::memory::can_reach(device, it)),
                MEMORY_FAULT,
                "GPU {device} cannot reach {address:#x}: lock it or allow access to it"
            );
            Ok(span)
        };
        let target = span(self.target)?;
        match self.source {
            Source::Address(address) => {
                let source = span(address)?;
                ensure!(
                    self.target.abs_diff(address) >= len,
                    MEMORY_FAULT,
                    "the source and the target overlap"
                );
                // SAFETY: both spans are `len` bytes of allocations.
                unsafe { state.submit_copy(lane, target, source, len, fault) };
            }
            Source::Pattern(pattern) => {
                let pattern = pattern
                    .rotate_right(self.target as u32 % 16 * 8)
                    .to_le_bytes();
                // SAFETY: the span is `len` bytes of an allocation.
                unsafe { state.submit_fill(lane, target, &pattern, len, fault) };
            }
        }
        Ok(())
    }
}
