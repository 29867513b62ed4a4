//! Memory pools. As in ROCr, a region is a pool under another name.

use std::ffi::c_void;

use hsa_sys::{
    hsa_agent_t, hsa_amd_agent_memory_pool_info_t, hsa_amd_link_info_type_t,
    hsa_amd_memory_pool_access_t as Access, hsa_amd_memory_pool_global_flag_t as Flag,
    hsa_amd_memory_pool_info_t, hsa_amd_memory_pool_link_info_t,
    hsa_amd_memory_pool_location_t as Location, hsa_amd_memory_pool_t, hsa_amd_region_info_t,
    hsa_amd_segment_t, hsa_region_info_t, hsa_region_t,
};

use super::agent::{self, Agent};
use super::pointer::{Answer, Visitor};
use super::runtime::Runtime;
use super::status::{INVALID_ARGUMENT, INVALID_POOL, INVALID_REGION, Result};
use crate::engine::{Call, State};

/// The most group memory that a work-group can have.
pub(super) const GROUP_SEGMENT_SIZE: u32 = 64 << 10;
const GRANULE: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Pool {
    pub owner: Agent,
    pub grain: Grain,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Grain {
    Coarse,
    Fine,
    Kernarg,
    /// The group segment, which cannot be allocated.
    Group,
}

impl Pool {
    pub fn of(owner: Agent) -> [Self; 3] {
        let grains = match owner {
            Agent::Cpu => [Grain::Fine, Grain::Kernarg, Grain::Coarse],
            Agent::Gpu(_) => [Grain::Coarse, Grain::Fine, Grain::Group],
        };
        grains.map(|grain| Self { owner, grain })
    }

    pub fn get(state: &mut State, pool: hsa_amd_memory_pool_t) -> Result<Self> {
        state.object(pool.handle).copied().or(Err(INVALID_POOL))
    }

    pub fn of_region(state: &mut State, region: hsa_region_t) -> Result<Self> {
        state.object(region.handle).copied().or(Err(INVALID_REGION))
    }

    pub fn flags(self) -> u32 {
        let fine = Flag::HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED;
        match self.grain {
            Grain::Coarse => Flag::HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED.0,
            Grain::Fine => fine.0,
            Grain::Kernarg => (fine | Flag::HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT).0,
            Grain::Group => 0,
        }
    }

    fn size(self, state: &State) -> u64 {
        match (self.grain, self.owner) {
            (Grain::Group, _) => GROUP_SEGMENT_SIZE.into(),
            (_, Agent::Cpu) => state
                .config
                .memory
                .saturating_mul(state.config.devices as u64),
            (_, Agent::Gpu(_)) => state.config.memory,
        }
    }

    pub fn largest_allocation(self, state: &State) -> u64 {
        if self.grain == Grain::Group {
            0
        } else {
            self.size(state)
        }
    }

    /// The host never reaches a GPU's memory, as on a machine without a large BAR.
    pub fn access(self, state: &mut State, agent: Agent) -> Access {
        let is_open_to_peers = match self.grain {
            Grain::Group => false,
            Grain::Fine => state.driver::<Runtime>().settings.fine_grained_peers,
            Grain::Coarse | Grain::Kernarg => true,
        };
        if agent == self.owner {
            Access::HSA_AMD_MEMORY_POOL_ACCESS_ALLOWED_BY_DEFAULT
        } else if self.owner == Agent::Cpu
            || agent != Agent::Cpu && is_open_to_peers && state.config.peer_access
        {
            Access::HSA_AMD_MEMORY_POOL_ACCESS_DISALLOWED_BY_DEFAULT
        } else {
            Access::HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED
        }
    }

    fn answer(
        self,
        state: &State,
        attribute: hsa_amd_memory_pool_info_t,
        answer: Answer,
    ) -> Result {
        use hsa_amd_memory_pool_info_t as Info;
        let is_global = self.grain != Grain::Group;
        match attribute {
            Info::HSA_AMD_MEMORY_POOL_INFO_SEGMENT if is_global => {
                answer.set(hsa_amd_segment_t::HSA_AMD_SEGMENT_GLOBAL)
            }
            Info::HSA_AMD_MEMORY_POOL_INFO_SEGMENT => {
                answer.set(hsa_amd_segment_t::HSA_AMD_SEGMENT_GROUP)
            }
            Info::HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS => answer.set(self.flags()),
            Info::HSA_AMD_MEMORY_POOL_INFO_SIZE => answer.set(self.size(state)),
            Info::HSA_AMD_MEMORY_POOL_INFO_ALLOC_MAX_SIZE => {
                answer.set(self.largest_allocation(state))
            }
            Info::HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED => answer.set(is_global),
            Info::HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_GRANULE
            | Info::HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_REC_GRANULE
            | Info::HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALIGNMENT => {
                answer.set(if is_global { GRANULE } else { 0 })
            }
            Info::HSA_AMD_MEMORY_POOL_INFO_ACCESSIBLE_BY_ALL => {
                answer.set(self.owner == Agent::Cpu)
            }
            Info::HSA_AMD_MEMORY_POOL_INFO_LOCATION if is_global => answer.set(match self.owner {
                Agent::Cpu => Location::HSA_AMD_MEMORY_POOL_LOCATION_CPU,
                Agent::Gpu(_) => Location::HSA_AMD_MEMORY_POOL_LOCATION_GPU,
            }),
            _ => Err(INVALID_ARGUMENT),
        }
    }
}

pub(super) fn iterate(
    call: &mut Call,
    agent: hsa_agent_t,
    visitor: Visitor<hsa_amd_memory_pool_t>,
    data: *mut c_void,
) -> Result {
    let pools = agent::parts::<Pool>(call, agent)?;
    visitor.visit(
        call,
        pools
            .into_iter()
            .map(|handle| hsa_amd_memory_pool_t { handle }),
        data,
    )
}

pub(super) fn info(
    call: &mut Call,
    pool: hsa_amd_memory_pool_t,
    attribute: hsa_amd_memory_pool_info_t,
    answer: Answer,
) -> Result {
    Pool::get(call, pool)?.answer(call, attribute, answer)
}

pub(super) fn agent_info(
    call: &mut Call,
    agent: hsa_agent_t,
    pool: hsa_amd_memory_pool_t,
    attribute: hsa_amd_agent_memory_pool_info_t,
    answer: Answer,
) -> Result {
    use hsa_amd_agent_memory_pool_info_t as Info;
    let agent = Agent::get(call, agent)?;
    let access = Pool::get(call, pool)?.access(call, agent);
    let is_linked = access == Access::HSA_AMD_MEMORY_POOL_ACCESS_DISALLOWED_BY_DEFAULT;
    match attribute {
        Info::HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS => answer.set(access),
        Info::HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS => answer.set(u32::from(is_linked)),
        Info::HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO if !is_linked => Ok(()),
        Info::HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO => {
            answer.set(hsa_amd_memory_pool_link_info_t {
                link_type: hsa_amd_link_info_type_t::HSA_AMD_LINK_INFO_TYPE_PCIE,
                atomic_support_32bit: true,
                atomic_support_64bit: true,
                ..Default::default()
            })
        }
        _ => Err(INVALID_ARGUMENT),
    }
}

/// A GPU's regions include the host's.
pub(super) fn iterate_regions(
    call: &mut Call,
    agent: hsa_agent_t,
    visitor: Visitor<hsa_region_t>,
    data: *mut c_void,
) -> Result {
    let mut regions = agent::parts::<Pool>(call, agent)?;
    let cpu = Agent::Cpu.handle(call);
    if cpu.handle != agent.handle {
        regions.extend(agent::parts::<Pool>(call, cpu)?);
    }
    visitor.visit(
        call,
        regions.into_iter().map(|handle| hsa_region_t { handle }),
        data,
    )
}

pub(super) fn region_info(
    call: &mut Call,
    region: hsa_region_t,
    attribute: hsa_region_info_t,
    answer: Answer,
) -> Result {
    use hsa_region_info_t as Info;
    let pool = Pool::of_region(call, region)?;
    match attribute {
        Info::HSA_REGION_INFO_ALLOC_MAX_SIZE => answer.set(pool.largest_allocation(call)),
        // These have the same numbers and answers for a pool.
        Info::HSA_REGION_INFO_SEGMENT
        | Info::HSA_REGION_INFO_GLOBAL_FLAGS
        | Info::HSA_REGION_INFO_SIZE
        | Info::HSA_REGION_INFO_RUNTIME_ALLOC_ALLOWED
        | Info::HSA_REGION_INFO_RUNTIME_ALLOC_GRANULE
        | Info::HSA_REGION_INFO_RUNTIME_ALLOC_ALIGNMENT => {
            pool.answer(call, hsa_amd_memory_pool_info_t(attribute.0), answer)
        }
        _ if attribute.0 == hsa_amd_region_info_t::HSA_AMD_REGION_INFO_HOST_ACCESSIBLE.0 => {
            answer.set(pool.owner == Agent::Cpu)
        }
        _ => Err(INVALID_ARGUMENT),
    }
}
