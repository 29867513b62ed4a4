//! The runtime's memory pools, and which of them serves what.

use std::sync::Arc;

use hsa_sys::{
    hsa_agent_t, hsa_amd_agent_memory_pool_info_t as AgentAttribute,
    hsa_amd_memory_pool_access_t as Access, hsa_amd_memory_pool_global_flag_t as Flag,
    hsa_amd_memory_pool_info_t as Attribute, hsa_amd_memory_pool_t, hsa_amd_segment_t as Segment,
};
use offload_core::backend::{ALIGNMENT, Allocation, Caller};
use offload_core::bytemuck::Pod;

use crate::functions::Library;
use crate::info::AgentQuery;
use crate::raw_context::RawContext;
use crate::{Buffer, Context, Error, ErrorKind, HostBuffer, MemoryKind, Result, memory, query};

/// What the memory in a [`MemoryPool`] is like.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PoolKind {
    /// Agents see each other's writes only between kernels. This is the fastest memory.
    CoarseGrained,
    /// Agents can see each other's writes while kernels run.
    FineGrained,
    /// Fine-grained, and fit to hold kernel arguments.
    Kernarg,
    /// The shared memory of a group. It comes with a launch, and cannot be allocated.
    Group,
}

/// A source of memory, from [`Agent::memory_pools`](crate::Agent::memory_pools) or
/// [`Agent::host_memory_pools`](crate::Agent::host_memory_pools). The runtime owns it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(alias = "hsa_amd_memory_pool_t")]
pub struct MemoryPool {
    raw: hsa_amd_memory_pool_t,
    kind: PoolKind,
    bytes: u64,
}

impl MemoryPool {
    /// The agent's pools, without those that this crate could not use.
    pub(crate) fn read_all(AgentQuery { library, agent }: AgentQuery<'_>) -> Result<Vec<Self>> {
        // SAFETY: the agent is this runtime's, and the visitor goes with its data.
        let handles = query::list(|visit, data| unsafe {
            call!(
                library,
                hsa_amd_agent_iterate_memory_pools(agent, visit, data)
            )
        })?;
        let pools = handles.into_iter().map(|raw| Self::read(library, raw));
        pools.filter_map(Result::transpose).collect()
    }

    fn read(library: &Library, raw: hsa_amd_memory_pool_t) -> Result<Option<Self>> {
        // SAFETY: the pool is this runtime's. The segment is an enum, and the size a `size_t`.
        let (segment, bytes) = unsafe {
            (
                get(library, raw, Attribute::HSA_AMD_MEMORY_POOL_INFO_SEGMENT)?,
                get::<usize>(library, raw, Attribute::HSA_AMD_MEMORY_POOL_INFO_SIZE)? as u64,
            )
        };
        let kind = match Segment(segment) {
            Segment::HSA_AMD_SEGMENT_GROUP => Some(PoolKind::Group),
            Segment::HSA_AMD_SEGMENT_GLOBAL if bytes > 0 => global_kind(library, raw)?,
            _ => None,
        };
        Ok(kind.map(|kind| Self { raw, kind, bytes }))
    }

    /// A pool of the first of `kinds` that `pools` has.
    pub(crate) fn choose(pools: &[Self], kinds: &[PoolKind]) -> Option<Self> {
        let of_kind = |kind: &PoolKind| pools.iter().find(|pool| pool.kind == *kind);
        kinds.iter().find_map(of_kind).copied()
    }

    /// Whether `agent`, of the same runtime, has or can be granted access to this pool's memory.
    pub(crate) fn is_open_to(
        self,
        caller: &impl Caller<Library = Library>,
        agent: hsa_agent_t,
    ) -> Result<bool> {
        let attribute = AgentAttribute::HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS;
        // SAFETY: both handles are this runtime's, and the attribute is an enum.
        let access = query::value(|value| unsafe {
            call!(
                caller,
                hsa_amd_agent_memory_pool_get_info(agent, self.raw, attribute, value)
            )
        })?;
        Ok(Access(access) != Access::HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED)
    }

    /// The bytes in the largest allocation. `library` is this pool's runtime.
    pub(crate) fn max_allocation(self, library: &Library) -> Result<u64> {
        let attribute = Attribute::HSA_AMD_MEMORY_POOL_INFO_ALLOC_MAX_SIZE;
        // SAFETY: the pool is this runtime's, and the attribute is a `size_t`.
        let bytes: usize = unsafe { get(library, self.raw, attribute) }?;
        Ok(self.bytes.min(bytes as u64))
    }

    /// What its memory is like.
    pub fn kind(self) -> PoolKind {
        self.kind
    }

    /// Its size in bytes. Pools of one agent can be views of the same memory.
    pub fn size(self) -> u64 {
        self.bytes
    }

    /// The runtime's handle.
    pub fn as_raw(self) -> hsa_amd_memory_pool_t {
        self.raw
    }
}

impl Context {
    /// Allocates `len` elements from one of the [agent's pools](crate::Agent::memory_pools). Their
    /// values are unspecified.
    ///
    /// Unlike [`alloc`](crate::AnyContext::alloc), this calls `hsa_amd_memory_pool_allocate` each
    /// time. If the runtime keeps the pool from a peer, a copy on that peer's queue is `Unsupported`.
    ///
    /// # Errors
    ///
    /// `InvalidInput` for the group pool or another agent's pool. Otherwise as `alloc`.
    #[doc(alias = "hsa_amd_memory_pool_allocate")]
    pub fn alloc_in<T: Pod>(&self, pool: MemoryPool, len: usize) -> Result<Buffer<T>> {
        let allocate = self.allocator(pool, self.device().memory_pools(), memory::device)?;
        // SAFETY: the pool holds this agent's memory, and discovery has checked its alignment.
        unsafe { self.0.alloc_with(MemoryKind::Device, len, allocate) }
    }

    /// Allocates `len` zeroed elements from one of the
    /// [host's pools](crate::Agent::host_memory_pools), which the agent can use too.
    ///
    /// Calls `hsa_amd_memory_pool_allocate` and `hsa_amd_agents_allow_access`.
    ///
    /// # Errors
    ///
    /// `InvalidInput` for any other pool. Otherwise as [`alloc`](crate::AnyContext::alloc).
    #[doc(
        alias = "hsa_amd_memory_pool_allocate",
        alias = "hsa_amd_agents_allow_access"
    )]
    pub fn alloc_pinned_in<T: Pod>(&self, pool: MemoryPool, len: usize) -> Result<HostBuffer<T>> {
        let allocate = self.allocator(pool, self.device().host_memory_pools(), memory::pinned)?;
        // SAFETY: the pool holds the host's memory, and discovery has checked its alignment. Every
        // packet's fences are system-wide, so the host sees coarse-grained memory after a wait too.
        unsafe { self.0.alloc_with(MemoryKind::Pinned, len, allocate) }
    }

    /// Calls `allocate` with `pool`, which has to be one of `allowed`.
    fn allocator(
        &self,
        pool: MemoryPool,
        allowed: &[MemoryPool],
        allocate: fn(Arc<RawContext>, MemoryPool, usize) -> Result<Allocation>,
    ) -> Result<impl Fn(usize) -> Result<Allocation>> {
        let message = if pool.kind == PoolKind::Group {
            "group memory cannot be allocated: it comes with a launch"
        } else if !allowed.contains(&pool) {
            "the pool is another agent's: `alloc_in` takes this agent's `memory_pools`, and \
             `alloc_pinned_in` its `host_memory_pools`"
        } else {
            return Ok(move |bytes| allocate(Arc::clone(self.0.driver()), pool, bytes));
        };
        Err(Error::new(ErrorKind::InvalidInput, message))
    }
}

/// The kind of a global pool, if buffers can be allocated from it.
fn global_kind(library: &Library, pool: hsa_amd_memory_pool_t) -> Result<Option<PoolKind>> {
    let (allowed, alignment, flags) = (
        Attribute::HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED,
        Attribute::HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALIGNMENT,
        Attribute::HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS,
    );
    // SAFETY: the pool is this runtime's, and these are a `bool`, a `size_t` and a `uint32_t`.
    let flags: u32 = unsafe {
        if get::<u8>(library, pool, allowed)? == 0
            || get::<usize>(library, pool, alignment)? < ALIGNMENT
        {
            return Ok(None);
        }
        get(library, pool, flags)?
    };
    #[rustfmt::skip]
    let kinds = [
        (Flag::HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT, PoolKind::Kernarg),
        (Flag::HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED, PoolKind::FineGrained),
        (Flag::HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED, PoolKind::CoarseGrained),
    ];
    Ok((kinds.into_iter()).find_map(|(flag, kind)| (flags & flag.0 != 0).then_some(kind)))
}

/// # Safety
///
/// `pool` is this runtime's, and `T` is the attribute's type.
unsafe fn get<T: Pod>(
    library: &Library,
    pool: hsa_amd_memory_pool_t,
    attribute: Attribute,
) -> Result<T> {
    // SAFETY: the caller's promise.
    query::value(|value| unsafe {
        call!(
            library,
            hsa_amd_memory_pool_get_info(pool, attribute, value)
        )
    })
}
