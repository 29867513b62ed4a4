//! Allocating and locking memory, and who may reach it.
//!
//! An allocation's `flags` has a bit for each GPU that was granted access.

use std::ffi::{c_int, c_void};
use std::ptr::{NonNull, null_mut};

use hsa_sys::{
    hsa_agent_t, hsa_amd_memory_pool_access_t as Access, hsa_amd_memory_pool_t,
    hsa_amd_pointer_info_t, hsa_amd_pointer_type_t as PointerType, hsa_region_t,
};

use super::agent::Agent;
use super::pointer::{List, Out};
use super::pool::{Grain, Pool};
use super::status::{
    ERROR, INVALID_ALLOCATION, INVALID_ARGUMENT, INVALID_POOL, OUT_OF_RESOURCES, Result, require,
};
use crate::engine::memory::{Allocation, Place, Request};
use crate::engine::{Call, Handle, State};
use crate::kind;
use crate::ledger::ViolationKind;

const EVERY_GPU: u64 = u64::MAX;

/// Locked host memory. GPUs reach it at another address than the host does.
#[derive(Clone, Copy)]
pub(super) struct Lock {
    handle: Handle,
    host: u64,
    agent: u64,
    len: u64,
}

pub(super) fn can_reach(device: usize, allocation: &Allocation) -> bool {
    allocation.device == Some(device) || allocation.flags >> device & 1 == 1
}

/// Refuses a call that the header forbids.
fn misuse(state: &mut State, what: impl std::fmt::Display) -> hsa_sys::hsa_status_t {
    state.violation(ViolationKind::Misuse, what);
    INVALID_ARGUMENT
}

pub(super) fn allocate(
    call: &mut Call,
    pool: hsa_amd_memory_pool_t,
    size: usize,
    flags: u32,
    pointer: Out<*mut c_void>,
) -> Result {
    const KNOWN_FLAGS: u32 = 0b111;
    let pool = Pool::get(call, pool)?;
    require(flags & !KNOWN_FLAGS == 0, INVALID_ARGUMENT)?;
    allocate_from(call, pool, size, 0, pointer)
}

/// Unlike a pool's, a region's host memory is open to every GPU.
pub(super) fn allocate_in_region(
    call: &mut Call,
    region: hsa_region_t,
    size: usize,
    pointer: Out<*mut c_void>,
) -> Result {
    let pool = Pool::of_region(call, region)?;
    allocate_from(
        call,
        pool,
        size,
        if pool.owner == Agent::Cpu {
            EVERY_GPU
        } else {
            0
        },
        pointer,
    )
}

fn allocate_from(
    state: &mut State,
    pool: Pool,
    size: usize,
    grants: u64,
    pointer: Out<*mut c_void>,
) -> Result {
    pointer.check()?;
    require(size > 0, INVALID_ARGUMENT)?;
    require(
        size as u64 <= pool.largest_allocation(state),
        INVALID_ALLOCATION,
    )?;
    let (kind, place) = match (pool.owner, pool.grain) {
        (Agent::Gpu(_), _) => (kind::DEVICE_MEMORY, Place::Device),
        (Agent::Cpu, Grain::Kernarg) => (kind::KERNARG_MEMORY, Place::Host),
        (Agent::Cpu, _) => (kind::PINNED_MEMORY, Place::Host),
    };
    let request = Request {
        kind,
        owner: Some(state.hsa().root),
        device: pool.owner.gpu(),
        place,
        len: size as u64,
    };
    let allocation = state.allocate(request).ok_or(OUT_OF_RESOURCES)?;
    allocation.flags = grants;
    let (handle, base) = (allocation.handle, allocation.base);
    state.hsa().pools.insert(handle, pool);
    pointer.set(base as *mut c_void)
}

pub(super) fn free(call: &mut Call, pointer: *mut c_void) -> Result {
    const KINDS: &[&str] = &[
        kind::DEVICE_MEMORY,
        kind::KERNARG_MEMORY,
        kind::PINNED_MEMORY,
    ];
    if pointer.is_null() {
        return Ok(());
    }
    // The host address of locked memory is known only here.
    let address = lock_at(call, pointer).map_or(pointer as u64, |lock| lock.agent);
    let handle = call
        .allocation_to_free(address, KINDS)
        .or(Err(INVALID_ALLOCATION))?
        .handle;
    release(call, handle);
    Ok(())
}

fn release(state: &mut State, handle: Handle) {
    let session = state.hsa();
    session.pools.remove(&handle);
    session.fences.forget(handle);
    state.free(handle);
}

/// The bits of the GPUs among `agents`, each of which must be able to reach `pool`.
fn grants(state: &mut State, pool: Pool, agents: &[hsa_agent_t]) -> Result<u64> {
    agents.iter().try_fold(0, |grants, &agent| {
        let agent = Agent::get(state, agent)?;
        if pool.access(state, agent) == Access::HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED {
            return Err(misuse(
                state,
                format_args!("{agent:?} can never reach the memory of {:?}", pool.owner),
            ));
        }
        Ok(grants | agent.gpu().map_or(0, |device| 1 << device))
    })
}

pub(super) fn allow_access(
    call: &mut Call,
    count: u32,
    agents: List<hsa_agent_t>,
    flags: *const u32,
    pointer: *const c_void,
) -> Result {
    require(
        count > 0 && flags.is_null() && !pointer.is_null(),
        INVALID_ARGUMENT,
    )?;
    let base = pointer as u64;
    let handle = call.memory.at(base).map(|it| it.handle);
    let Some(pool) = handle.and_then(|handle| call.hsa().pools.get(&handle).copied()) else {
        call.violation(
            ViolationKind::Misuse,
            format_args!("{pointer:p} was not allocated from a pool"),
        );
        return Err(INVALID_ALLOCATION);
    };
    let grants = grants(call, pool, agents.take(count as usize)?)?;
    call.memory.at(base).ok_or(INVALID_ARGUMENT)?.flags = grants;
    Ok(())
}

/// # Safety
///
/// As for [`lock_as`].
pub(super) unsafe fn lock(
    call: &mut Call,
    host: *mut c_void,
    size: usize,
    agents: List<hsa_agent_t>,
    count: c_int,
    pointer: Out<*mut c_void>,
) -> Result {
    let pool = Pool {
        owner: Agent::Cpu,
        grain: Grain::Coarse,
    };
    // SAFETY: the contract is the same.
    unsafe { lock_as(call, pool, host, size, agents, count, pointer) }
}

/// # Safety
///
/// As for [`lock_as`].
#[allow(clippy::too_many_arguments, reason = "the header's signature")]
pub(super) unsafe fn lock_to_pool(
    call: &mut Call,
    host: *mut c_void,
    size: usize,
    agents: List<hsa_agent_t>,
    count: c_int,
    pool: hsa_amd_memory_pool_t,
    flags: u32,
    pointer: Out<*mut c_void>,
) -> Result {
    let pool = Pool::get(call, pool)?;
    require(pool.owner == Agent::Cpu, INVALID_POOL)?;
    require(flags == 0, INVALID_ARGUMENT)?;
    // SAFETY: the contract is the same.
    unsafe { lock_as(call, pool, host, size, agents, count, pointer) }
}

/// # Safety
///
/// `host` must be null, or valid for `size` bytes until it is unlocked.
unsafe fn lock_as(
    state: &mut State,
    pool: Pool,
    host: *mut c_void,
    size: usize,
    agents: List<hsa_agent_t>,
    count: c_int,
    pointer: Out<*mut c_void>,
) -> Result {
    pointer.check()?;
    let data = NonNull::new(host.cast()).ok_or(INVALID_ARGUMENT)?;
    require(size > 0, INVALID_ARGUMENT)?;
    pointer.set(null_mut())?;
    let count = usize::try_from(count).or(Err(INVALID_ARGUMENT))?;
    require(agents.is_null() == (count == 0), INVALID_ARGUMENT)?;
    let (host, len) = (host as u64, size as u64);
    if state.memory.overlaps(host..host.saturating_add(len)) {
        state.violation(
            ViolationKind::Misuse,
            "the runtime's own memory cannot be locked",
        );
        return Err(ERROR);
    }
    let grants = if count == 0 {
        EVERY_GPU
    } else {
        grants(state, pool, agents.take(count)?)?
    };
    let owner = Some(state.hsa().root);
    let request = Request {
        kind: kind::REGISTERED_MEMORY,
        owner,
        device: None,
        place: Place::Host,
        len,
    };
    // SAFETY: by the contract.
    let allocation = unsafe { state.adopt_elsewhere(request, data) };
    allocation.flags = grants;
    let (handle, agent) = (allocation.handle, allocation.base);
    state.hsa().pools.insert(handle, pool);
    state.hsa().locks.push(Lock {
        handle,
        host,
        agent,
        len,
    });
    pointer.set(agent as *mut c_void)
}

fn lock_at(state: &mut State, host: *mut c_void) -> Option<Lock> {
    state
        .hsa()
        .locks
        .iter()
        .rfind(|lock| lock.host == host as u64)
        .copied()
}

pub(super) fn unlock(call: &mut Call, host: *mut c_void) -> Result {
    let Some(lock) = lock_at(call, host) else {
        let (kind, what) = match call.memory.find(host as u64) {
            Some(it) => (
                ViolationKind::WrongDeallocator,
                format!("is the agents' address of {}", it.kind),
            ),
            None => (ViolationKind::InvalidHandle, "is not locked".into()),
        };
        call.violation(kind, format_args!("{host:p} {what}"));
        return Err(INVALID_ARGUMENT);
    };
    call.hsa().locks.retain(|it| it.handle != lock.handle);
    release(call, lock.handle);
    Ok(())
}

pub(super) fn unlock_failed(state: &mut State, host: *mut c_void) {
    if let Some(lock) = lock_at(state, host) {
        state.destructor_failed(lock.handle);
    }
}

/// # Safety
///
/// `info` must be null or have the size that it states, and `allocator` must work as `malloc` does.
pub(super) unsafe fn pointer_info(
    call: &mut Call,
    pointer: *const c_void,
    info: *mut hsa_amd_pointer_info_t,
    allocator: Option<unsafe extern "C" fn(usize) -> *mut c_void>,
    count: Out<u32>,
    accessible: Out<*mut hsa_agent_t>,
) -> Result {
    require(!pointer.is_null() && !info.is_null(), INVALID_ARGUMENT)?;
    let (mut full, agents) = describe(call, pointer as u64).unwrap_or_default();
    // SAFETY: the size comes first, and no more bytes are written than it allows.
    unsafe {
        full.size = info.cast::<u32>().read().min(size_of_val(&full) as u32);
        require(full.size > 0, INVALID_ARGUMENT)?;
        // The padding at the end is uninitialised in `full`, and ROCr writes zeros there.
        let fields = std::mem::offset_of!(hsa_amd_pointer_info_t, global_flags) + size_of::<u32>();
        let (bytes, len) = (info.cast::<u8>(), full.size as usize);
        bytes.write_bytes(0, len);
        bytes.copy_from((&raw const full).cast(), len.min(fields));
    }
    if let (Some(allocator), Ok(()), Ok(())) = (allocator, count.check(), accessible.check()) {
        let mut list: *mut hsa_agent_t = null_mut();
        if !agents.is_empty() {
            // SAFETY: by the contract.
            list = call
                .unlocked(|| unsafe { allocator(size_of_val(&*agents)) })
                .cast();
            require(!list.is_null(), OUT_OF_RESOURCES)?;
            // SAFETY: it was allocated for that many.
            unsafe { list.copy_from(agents.as_ptr(), agents.len()) };
        }
        count.set(agents.len() as u32)?;
        accessible.set(list)?;
    }
    Ok(())
}

/// The allocation that holds `address`, and the GPUs that reach it.
fn describe(state: &mut State, address: u64) -> Option<(hsa_amd_pointer_info_t, Vec<hsa_agent_t>)> {
    let holds = |lock: &&Lock| {
        [lock.host, lock.agent]
            .iter()
            .any(|&at| (at..at + lock.len).contains(&address))
    };
    let lock = state.hsa().locks.iter().rfind(holds).copied();
    let allocation = state.memory.find(lock.map_or(address, |lock| lock.agent))?;
    let gpus: Vec<_> = (0..state.config.devices)
        .filter(|&gpu| can_reach(gpu, allocation))
        .collect();
    let &Allocation {
        handle,
        base,
        len,
        device,
        ..
    } = allocation;
    let host = allocation.block.host_address().unwrap_or(0);
    let info = hsa_amd_pointer_info_t {
        type_: match lock {
            Some(_) => PointerType::HSA_EXT_POINTER_TYPE_LOCKED,
            None => PointerType::HSA_EXT_POINTER_TYPE_HSA,
        },
        agentBaseAddress: base as *mut c_void,
        hostBaseAddress: host as *mut c_void,
        sizeInBytes: len as usize,
        agentOwner: device.map_or(Agent::Cpu, Agent::Gpu).handle(state),
        global_flags: state
            .hsa()
            .pools
            .get(&handle)
            .map_or(0, |pool| pool.flags()),
        ..Default::default()
    };
    Some((
        info,
        gpus.into_iter()
            .map(|gpu| Agent::Gpu(gpu).handle(state))
            .collect(),
    ))
}
