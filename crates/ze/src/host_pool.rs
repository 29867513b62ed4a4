//! Small pieces of host memory for the device to write timestamps to.

use std::sync::{Arc, Mutex, Weak};

use offload_core::backend::{Request, lock};

use crate::Result;
use crate::memory::{RawMemory, pointer};
use crate::raw_context::RawContext;

/// Intel's driver takes at least this much for a host allocation.
const BLOCK_BYTES: usize = 64 << 10;
/// A cache line, so that the host's reading one slot does not disturb the writing of another.
const SLOT_BYTES: usize = 64;

/// Hands out [`HostSlot`]s. It grows by a block whenever all are in use.
#[derive(Debug)]
pub(crate) struct HostPool {
    idle: Mutex<Slots>,
    context: Arc<RawContext>,
}

/// Each slot's address, and its block.
type Slots = Vec<(u64, Arc<RawMemory>)>;

fn allocate_block(context: &Arc<RawContext>) -> Result<Slots> {
    let block = Arc::new(RawMemory::allocate(context, Request::Pinned, BLOCK_BYTES)?);
    // SAFETY: the block is host memory of that size, and nobody else knows of it yet.
    unsafe {
        pointer(block.address)
            .cast::<u8>()
            .write_bytes(0, BLOCK_BYTES)
    };
    let addresses = block.address..block.address + BLOCK_BYTES as u64;
    let slots = addresses.step_by(SLOT_BYTES);
    Ok(slots.map(|address| (address, Arc::clone(&block))).collect())
}

impl HostPool {
    pub fn create(context: &Arc<RawContext>) -> Result<Self> {
        Ok(Self {
            idle: Mutex::new(allocate_block(context)?),
            context: Arc::clone(context),
        })
    }

    pub fn take(self: &Arc<Self>) -> Result<HostSlot> {
        let mut idle = lock(&self.idle);
        loop {
            if let Some((address, block)) = idle.pop() {
                let pool = Arc::downgrade(self);
                return Ok(HostSlot {
                    address,
                    block,
                    pool,
                });
            }
            idle.extend(allocate_block(&self.context)?);
        }
    }
}

/// Room for one timestamp. It must be kept for as long as the device may write it.
///
/// # Invariants
///
/// `address` is that of an initialised, aligned `u64` of `block`, which no other slot has.
#[derive(Debug)]
pub(crate) struct HostSlot {
    address: u64,
    block: Arc<RawMemory>,
    /// Weak, so that a slot that has to be leaked does not take the other blocks with it.
    pool: Weak<HostPool>,
}

impl HostSlot {
    pub fn as_ptr(&self) -> *mut u64 {
        pointer(self.address).cast()
    }
}

impl Drop for HostSlot {
    fn drop(&mut self) {
        if let Some(pool) = self.pool.upgrade() {
            let slot = (self.address, Arc::clone(&self.block));
            lock(&pool.idle).push(slot);
        }
    }
}
