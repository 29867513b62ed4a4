//! The runtime's memory pools, and which of them serves what.

use hsa_sys::{
    hsa_agent_t, hsa_amd_agent_memory_pool_info_t as AgentAttribute,
    hsa_amd_memory_pool_access_t as Access, hsa_amd_memory_pool_global_flag_t as Flag,
    hsa_amd_memory_pool_info_t as Attribute, hsa_amd_memory_pool_t, hsa_amd_segment_t as Segment,
};
use offload_core::backend::ALIGNMENT;
use offload_core::bytemuck::Pod;

use crate::functions::Library;
use crate::info::AgentQuery;
use crate::{Result, query};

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

/// A source of memory, from [`Agent::memory_pools`](crate::Agent::memory_pools).
#[derive(Clone, Copy, Debug)]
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
    pub(crate) fn is_open_to(self, library: &Library, agent: hsa_agent_t) -> Result<bool> {
        let attribute = AgentAttribute::HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS;
        // SAFETY: both handles are this runtime's, and the attribute is an enum.
        let access = query::value(|value| unsafe {
            call!(
                library,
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
