//! The memory that holds the arguments of a queue's launches until they are done.

use std::slice;
use std::sync::Arc;

use offload_core::backend::Purpose;

use crate::Result;
use crate::memory::{self, PoolMemory};
use crate::progress::QueueProgress;
use crate::raw_context::RawContext;
use crate::ring::Ring;

/// The ring is reused a section at a time, so that only one launch in hundreds has to check on the
/// agent.
const SECTIONS: usize = 4;
const SECTION_BYTES: usize = 128 << 10;

/// The most that a launch's arguments, and their alignment, can be. A section holds any such block.
pub(crate) const MAX_BYTES: usize = SECTION_BYTES / 2;

/// # Invariants
///
/// The memory is initialised. No work uses the part of `section` from `used` on. Work up to the step in `last_steps` uses
/// each other section.
#[derive(Debug)]
pub(crate) struct KernargRing {
    memory: PoolMemory,
    section: usize,
    used: usize,
    last_steps: [u64; SECTIONS],
}

impl KernargRing {
    pub fn allocate(context: Arc<RawContext>) -> Result<Self> {
        let pool = context.agent.record.host.kernarg_pool;
        let memory = PoolMemory::on_host(context, pool, SECTIONS * SECTION_BYTES)?;
        let start = memory::pointer(memory.address).cast::<u8>();
        // SAFETY: the memory is new, and of this size.
        unsafe { start.write_bytes(0, SECTIONS * SECTION_BYTES) };
        Ok(Self {
            memory,
            section: 0,
            used: 0,
            last_steps: [0; SECTIONS],
        })
    }

    /// A block for the arguments of the next kernel on `ring`, and its address. `bytes` and `alignment` are
    /// at most [`MAX_BYTES`], and `alignment` is a power of two.
    #[inline(always)]
    pub fn reserve(
        &mut self,
        bytes: usize,
        alignment: usize,
        ring: &mut Ring,
        progress: &QueueProgress,
    ) -> Result<(&mut [u8], u64)> {
        loop {
            let section = self.memory.address + (self.section * SECTION_BYTES) as u64;
            let mask = alignment as u64 - 1;
            let address = (section + self.used as u64 + mask) & !mask;
            let end = (address - section) as usize + bytes;
            if end <= SECTION_BYTES {
                self.used = end;
                let start = memory::pointer(address).cast::<u8>();
                // SAFETY: the block is within the section, and unused by the invariant.
                return Ok((unsafe { slice::from_raw_parts_mut(start, bytes) }, address));
            }
            self.next_section(ring, progress)?;
        }
    }

    #[cold]
    fn next_section(&mut self, ring: &mut Ring, progress: &QueueProgress) -> Result<()> {
        ring.flush(progress);
        let next = (self.section + 1) % SECTIONS;
        progress.wait(self.last_steps[next], Purpose::Fence)?;
        self.last_steps[self.section] = progress.queued();
        (self.section, self.used) = (next, 0);
        Ok(())
    }
}
