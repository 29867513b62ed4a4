//! One owner per way of getting memory, and the grants that let other agents reach it.
//!
//! The functions here expect a size that is not zero.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::slice;
use std::sync::{Arc, Mutex};

use hsa_sys::{hsa_agent_t, hsa_amd_pointer_info_t};
use offload_core::backend::{Allocation, lock};

use crate::raw_context::RawContext;
use crate::{Error, ErrorKind, MemoryPool, Result};

/// HSA passes the device's addresses as pointers.
#[inline]
pub(crate) fn pointer(address: u64) -> *mut c_void {
    ptr::with_exposed_provenance_mut(address as usize)
}

/// Memory from one of the runtime's pools.
///
/// # Invariants
///
/// `address` came from `hsa_amd_memory_pool_allocate`, and only this value frees it.
#[derive(Debug)]
pub(crate) struct PoolMemory {
    pub address: u64,
    context: Arc<RawContext>,
}

impl PoolMemory {
    fn allocate(context: Arc<RawContext>, pool: MemoryPool, bytes: usize) -> Result<Self> {
        context.health.check()?;
        let (pool, mut start) = (pool.as_raw(), ptr::null_mut());
        // SAFETY: the pool is this runtime's, and the pointer is valid.
        unsafe {
            call!(
                context,
                hsa_amd_memory_pool_allocate(pool, bytes, 0, &mut start)
            )
        }?;
        let address = start.expose_provenance() as u64;
        Ok(Self { address, context })
    }

    /// # Safety
    ///
    /// `address` came from this runtime's `hsa_amd_memory_pool_allocate`, and nobody else frees it.
    pub unsafe fn adopt(context: Arc<RawContext>, address: u64) -> Self {
        Self { address, context }
    }

    /// Memory from a CPU's pool, which the context's agent can use at the same address.
    pub fn on_host(context: Arc<RawContext>, pool: MemoryPool, bytes: usize) -> Result<Self> {
        let memory = Self::allocate(context, pool, bytes)?;
        let (context, agents) = (&*memory.context, [memory.context.agent.as_raw()]);
        // SAFETY: the memory is live.
        unsafe { allow_access(context, memory.address, &agents) }?;
        Ok(memory)
    }
}

impl Drop for PoolMemory {
    fn drop(&mut self) {
        let (context, start) = (&*self.context, pointer(self.address));
        // SAFETY: the memory is live and ours, by the invariant.
        context.destroy(|| unsafe { call!(context, hsa_amd_memory_pool_free(start)) });
    }
}

/// Leaves `agents` and the memory's own agent as the only ones that can use it.
///
/// # Safety
///
/// `start` is the start of a live allocation from a pool, and `agents` are of the same runtime.
unsafe fn allow_access(caller: &RawContext, start: u64, agents: &[hsa_agent_t]) -> Result<()> {
    let (count, agents, start) = (agents.len() as u32, agents.as_ptr(), pointer(start));
    // SAFETY: the caller's promise.
    unsafe {
        call!(
            caller,
            hsa_amd_agents_allow_access(count, agents, ptr::null(), start)
        )
    }
}

/// For each of a context's device allocations, by its start: its pool, and the peers that may use it.
///
/// Mapping memory into a peer is slow, so that is put off until a copy needs it.
#[derive(Debug, Default)]
pub(crate) struct Grants(Mutex<BTreeMap<u64, (MemoryPool, Vec<hsa_agent_t>)>>);

impl Grants {
    /// Lets the agent of `peer` use the allocation that holds `address`, until it is freed.
    ///
    /// # Safety
    ///
    /// `address` is in live memory from [`device`], of the context that has these grants.
    pub unsafe fn extend_to(&self, peer: &RawContext, address: u64) -> Result<()> {
        let (agent, mut grants) = (peer.agent.as_raw(), lock(&self.0));
        match grants.range_mut(..=address).next_back() {
            // Allocations do not overlap, so this is the caller's.
            Some((_, (pool, agents))) if !agents.contains(&agent) => {
                // Peers share their default pools, but ROCr can keep fine-grained ones apart.
                if !pool.is_open_to(peer, agent)? {
                    let (kind, peer) = (pool.kind(), peer.agent.info());
                    let message = format!("{peer} cannot reach its peer's {kind:?} memory pool");
                    return Err(Error::new(ErrorKind::Unsupported, message));
                }
                // SAFETY: the caller's promise.
                unsafe { grant(peer, address) }.map(|()| agents.push(agent))
            }
            _ => Ok(()),
        }
    }
}

/// Adds the agent of `peer` to those that can use the memory at `address`.
///
/// A grant replaces the whole set. Only the runtime knows who else is in it, and where the
/// allocation starts.
///
/// # Safety
///
/// `address` is in a live allocation from a pool of the same runtime.
pub(crate) unsafe fn grant(peer: &RawContext, address: u64) -> Result<()> {
    unsafe extern "C" {
        fn malloc(bytes: usize) -> *mut c_void;
        fn free(start: *mut c_void);
    }
    // Two threads that each read the set and then replaced it would undo one another.
    static GRANTING: Mutex<()> = Mutex::new(());
    let _granting = lock(&GRANTING);

    let mut info = hsa_amd_pointer_info_t {
        size: size_of::<hsa_amd_pointer_info_t>() as u32,
        ..Default::default()
    };
    let (mut count, mut list) = (0, ptr::null_mut());
    // SAFETY: the pointers are valid, and `info` states its size.
    unsafe {
        call!(
            peer,
            hsa_amd_pointer_info(
                pointer(address),
                &mut info,
                Some(malloc),
                &mut count,
                &mut list
            )
        )
    }?;
    let mut agents = Vec::new();
    if !list.is_null() {
        // SAFETY: the runtime has put `count` agents in memory from `malloc`, which is now ours.
        unsafe {
            agents.extend_from_slice(slice::from_raw_parts(list, count as usize));
            free(list.cast());
        }
    }
    if agents.contains(&peer.agent.as_raw()) {
        return Ok(());
    }
    agents.push(peer.agent.as_raw());
    let start = info.agentBaseAddress.expose_provenance() as u64;
    // SAFETY: this is the start of the caller's allocation.
    unsafe { allow_access(peer, start, &agents) }
}

/// Memory on the device, which is on its context's list of grants for as long as it lives.
struct DeviceMemory(PoolMemory);

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        lock(&self.0.context.grants.0).remove(&self.0.address);
    }
}

pub(crate) fn device(
    context: Arc<RawContext>,
    pool: MemoryPool,
    bytes: usize,
) -> Result<Allocation> {
    let memory = PoolMemory::allocate(context, pool, bytes)?;
    lock(&memory.context.grants.0).insert(memory.address, (pool, Vec::new()));
    Ok(Allocation {
        address: memory.address,
        host: None,
        zeroed: false,
        owner: Box::new(DeviceMemory(memory)),
    })
}

pub(crate) fn pinned(
    context: Arc<RawContext>,
    pool: MemoryPool,
    bytes: usize,
) -> Result<Allocation> {
    let memory = PoolMemory::on_host(context, pool, bytes)?;
    Ok(Allocation {
        address: memory.address,
        host: NonNull::new(pointer(memory.address).cast()),
        zeroed: false,
        owner: Box::new(memory),
    })
}

/// The runtime's hold on someone else's host memory.
///
/// # Invariants
///
/// `host` was given to `hsa_amd_memory_lock`, and only this value unlocks it.
struct Lock {
    host: u64,
    context: Arc<RawContext>,
}

impl Drop for Lock {
    fn drop(&mut self) {
        let (context, host) = (&*self.context, pointer(self.host));
        // SAFETY: the lock is live and ours, by the invariant.
        context.destroy(|| unsafe { call!(context, hsa_amd_memory_unlock(host)) });
    }
}

/// # Safety
///
/// `host` is valid for `bytes` until it has been unlocked.
pub(crate) unsafe fn locked(
    context: Arc<RawContext>,
    host: NonNull<u8>,
    bytes: usize,
) -> Result<Allocation> {
    let (start, mut agent) = (host.as_ptr().cast(), context.agent.as_raw());
    // Unlike pinned memory, this has another address on the device.
    let mut mapped = ptr::null_mut();
    // SAFETY: the caller keeps the memory valid, and the other pointers are valid for the call.
    unsafe {
        call!(
            context,
            hsa_amd_memory_lock(start, bytes, &mut agent, 1, &mut mapped)
        )
    }?;
    Ok(Allocation {
        owner: Box::new(Lock {
            host: start.expose_provenance() as u64,
            context,
        }),
        address: mapped.expose_provenance() as u64,
        host: Some(host),
        zeroed: false,
    })
}
