//! Agents and their caches.

use std::ffi::c_void;

use hsa_sys::{
    hsa_agent_feature_t, hsa_agent_info_t, hsa_agent_t, hsa_amd_agent_info_t, hsa_cache_info_t,
    hsa_cache_t, hsa_default_float_rounding_mode_t as Rounding, hsa_device_type_t,
    hsa_machine_model_t, hsa_profile_t, hsa_queue_type_t,
};

use super::isa::{Isa, MAX_FBARRIERS, MAX_GROUP_SIZE};
use super::pointer::{Answer, Visitor};
use super::pool::Pool;
use super::runtime::{Runtime, TICKS_PER_SECOND};
use super::status::{INVALID_AGENT, INVALID_ARGUMENT, INVALID_CACHE, Result};
use crate::engine::{Call, Handle, Object, State};

pub(super) const MAX_QUEUES: u32 = 128;
/// The bytes in each level of cache.
const CACHE_SIZES: [u32; 4] = [16 << 10, 8 << 20, 0, 0];
const NAME_SIZE: usize = 64;
const UUID_SIZE: usize = 21;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Agent {
    Cpu,
    Gpu(usize),
}

struct Cache {
    level: u8,
}

impl Agent {
    pub fn create(self, state: &mut State) -> Handle {
        let handle = state.create_in_session(Object::new("agent", self).internal());
        let caches = [1, 2].map(|level| Object::new("cache", Cache { level }));
        let pools = Pool::of(self).map(|pool| Object::new("memory pool", pool));
        for part in caches.into_iter().chain(pools) {
            state.create(part.internal().child_of(handle));
        }
        if let Self::Gpu(device) = self {
            Isa::create(state, device, handle);
        }
        handle
    }

    pub fn get(state: &mut State, agent: hsa_agent_t) -> Result<Self> {
        state.object(agent.handle).copied().or(Err(INVALID_AGENT))
    }

    pub fn handle(self, state: &mut State) -> hsa_agent_t {
        hsa_agent_t {
            handle: state.hsa().agents[self.node()],
        }
    }

    pub fn gpu(self) -> Option<usize> {
        match self {
            Self::Cpu => None,
            Self::Gpu(device) => Some(device),
        }
    }

    fn node(self) -> usize {
        self.gpu().map_or(0, |device| device + 1)
    }

    fn product_name(self) -> String {
        self.gpu().map_or("Simulated CPU".into(), |device| {
            format!("Simulated AMD GPU {device}")
        })
    }
}

pub(super) fn iterate(call: &mut Call, visitor: Visitor<hsa_agent_t>, data: *mut c_void) -> Result {
    let agents = call.hsa().agents.clone();
    visitor.visit(
        call,
        agents.into_iter().map(|handle| hsa_agent_t { handle }),
        data,
    )
}

/// The handles of an agent's caches, ISAs or pools.
pub(super) fn parts<T: 'static>(state: &mut State, agent: hsa_agent_t) -> Result<Vec<Handle>> {
    Agent::get(state, agent)?;
    Ok(state.children_of_type::<T>(agent.handle))
}

pub(super) fn info(
    call: &mut Call,
    handle: hsa_agent_t,
    attribute: hsa_agent_info_t,
    answer: Answer,
) -> Result {
    use hsa_agent_info_t as Info;
    let agent = Agent::get(call, handle)?;
    let isa = agent.gpu().map(|device| Isa::of(call, device));
    // The CPU runs no kernels, and answers 0 about them.
    let on_gpu = |value: u32| if isa.is_some() { value } else { 0 };
    let settings = &call.driver::<Runtime>().settings;
    match attribute {
        Info::HSA_AGENT_INFO_NAME => match &isa {
            Some(isa) => answer.text(isa.processor(), NAME_SIZE),
            None => answer.text(&agent.product_name(), NAME_SIZE),
        },
        Info::HSA_AGENT_INFO_VENDOR_NAME => {
            answer.text(if isa.is_some() { "AMD" } else { "CPU" }, NAME_SIZE)
        }
        Info::HSA_AGENT_INFO_FEATURE => answer.set(on_gpu(
            hsa_agent_feature_t::HSA_AGENT_FEATURE_KERNEL_DISPATCH.0,
        )),
        Info::HSA_AGENT_INFO_MACHINE_MODEL => {
            answer.set(hsa_machine_model_t::HSA_MACHINE_MODEL_LARGE)
        }
        Info::HSA_AGENT_INFO_PROFILE => answer.set(match agent {
            Agent::Cpu => hsa_profile_t::HSA_PROFILE_FULL,
            Agent::Gpu(_) => hsa_profile_t::HSA_PROFILE_BASE,
        }),
        Info::HSA_AGENT_INFO_DEFAULT_FLOAT_ROUNDING_MODE
        | Info::HSA_AGENT_INFO_BASE_PROFILE_DEFAULT_FLOAT_ROUNDING_MODES => {
            answer.set(Rounding::HSA_DEFAULT_FLOAT_ROUNDING_MODE_NEAR)
        }
        Info::HSA_AGENT_INFO_FAST_F16_OPERATION => answer.set(isa.is_some()),
        Info::HSA_AGENT_INFO_WAVEFRONT_SIZE => {
            answer.set(isa.as_ref().map_or(0, Isa::wavefront_size))
        }
        Info::HSA_AGENT_INFO_WORKGROUP_MAX_DIM => answer.set([on_gpu(MAX_GROUP_SIZE) as u16; 3]),
        Info::HSA_AGENT_INFO_WORKGROUP_MAX_SIZE => answer.set(on_gpu(MAX_GROUP_SIZE)),
        Info::HSA_AGENT_INFO_GRID_MAX_DIM => answer.set(settings.max_grid_dim.map(on_gpu)),
        Info::HSA_AGENT_INFO_GRID_MAX_SIZE => answer.set(on_gpu(u32::MAX)),
        Info::HSA_AGENT_INFO_FBARRIER_MAX_SIZE => answer.set(on_gpu(MAX_FBARRIERS)),
        Info::HSA_AGENT_INFO_QUEUES_MAX => answer.set(on_gpu(MAX_QUEUES)),
        Info::HSA_AGENT_INFO_QUEUE_MIN_SIZE => answer.set(on_gpu(settings.min_queue_size)),
        Info::HSA_AGENT_INFO_QUEUE_MAX_SIZE => answer.set(on_gpu(settings.max_queue_size)),
        Info::HSA_AGENT_INFO_QUEUE_TYPE => answer.set(hsa_queue_type_t::HSA_QUEUE_TYPE_MULTI),
        Info::HSA_AGENT_INFO_NODE => answer.set(agent.node() as u32),
        Info::HSA_AGENT_INFO_DEVICE => answer.set(match agent {
            Agent::Cpu => hsa_device_type_t::HSA_DEVICE_TYPE_CPU,
            Agent::Gpu(_) => hsa_device_type_t::HSA_DEVICE_TYPE_GPU,
        }),
        Info::HSA_AGENT_INFO_CACHE_SIZE => answer.set(CACHE_SIZES),
        Info::HSA_AGENT_INFO_ISA => answer.set(parts::<Isa>(call, handle)?.pop().unwrap_or(0)),
        Info::HSA_AGENT_INFO_EXTENSIONS => answer.set([0_u8; 128]),
        Info::HSA_AGENT_INFO_VERSION_MAJOR | Info::HSA_AGENT_INFO_VERSION_MINOR => {
            answer.set(1_u16)
        }
        _ => amd_info(call, agent, hsa_amd_agent_info_t(attribute.0), answer),
    }
}

fn amd_info(
    state: &mut State,
    agent: Agent,
    attribute: hsa_amd_agent_info_t,
    answer: Answer,
) -> Result {
    use hsa_amd_agent_info_t as Info;
    let node = agent.node() as u32;
    let (on_cpu, on_gpu): (u32, u32) = match attribute {
        Info::HSA_AMD_AGENT_INFO_PRODUCT_NAME => {
            return answer.text(&agent.product_name(), NAME_SIZE);
        }
        Info::HSA_AMD_AGENT_INFO_UUID => {
            let uuid = agent
                .gpu()
                .map_or("CPU-XX".into(), |_| format!("GPU-{node:016x}"));
            return answer.text(&uuid, UUID_SIZE);
        }
        Info::HSA_AMD_AGENT_INFO_MEMORY_AVAIL => {
            let device = agent.gpu().ok_or(INVALID_ARGUMENT)?;
            return answer.set(
                state
                    .config
                    .memory
                    .saturating_sub(state.memory.used(device)),
            );
        }
        Info::HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY => return answer.set(TICKS_PER_SECOND),
        Info::HSA_AMD_AGENT_INFO_NEAREST_CPU => return answer.set(Agent::Cpu.handle(state)),
        Info::HSA_AMD_AGENT_INFO_COOPERATIVE_QUEUES => return answer.set(false),
        Info::HSA_AMD_AGENT_INFO_SVM_DIRECT_HOST_ACCESS => return answer.set(agent == Agent::Cpu),
        Info::HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES | Info::HSA_AMD_AGENT_INFO_AQL_EXTENSIONS => {
            return answer.set([0_u8; 8]);
        }
        Info::HSA_AMD_AGENT_INFO_CHIP_ID => (0, 0x740F),
        Info::HSA_AMD_AGENT_INFO_CACHELINE_SIZE => (64, 128),
        Info::HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT
        | Info::HSA_AMD_AGENT_INFO_COOPERATIVE_COMPUTE_UNIT_COUNT => (16, 104),
        Info::HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY => (3000, 1700),
        Info::HSA_AMD_AGENT_INFO_DRIVER_NODE_ID | Info::HSA_AMD_AGENT_INFO_DRIVER_UID => {
            (node, node)
        }
        Info::HSA_AMD_AGENT_INFO_MAX_ADDRESS_WATCH_POINTS => (1, 4),
        Info::HSA_AMD_AGENT_INFO_BDFID => (0, node << 8),
        Info::HSA_AMD_AGENT_INFO_MEMORY_WIDTH => (0, 4096),
        Info::HSA_AMD_AGENT_INFO_MEMORY_MAX_FREQUENCY => (0, 1600),
        Info::HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU => (0, 32),
        Info::HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU => (0, 4),
        Info::HSA_AMD_AGENT_INFO_NUM_SHADER_ENGINES => (0, 8),
        Info::HSA_AMD_AGENT_INFO_NUM_SDMA_ENG => (0, 2),
        Info::HSA_AMD_AGENT_INFO_NUM_SHADER_ARRAYS_PER_SE
        | Info::HSA_AMD_AGENT_INFO_NUM_XCC
        | Info::HSA_AMD_AGENT_INFO_ASIC_REVISION => (0, 1),
        Info::HSA_AMD_AGENT_INFO_DOMAIN
        | Info::HSA_AMD_AGENT_INFO_ASIC_FAMILY_ID
        | Info::HSA_AMD_AGENT_INFO_UCODE_VERSION
        | Info::HSA_AMD_AGENT_INFO_SDMA_UCODE_VERSION
        | Info::HSA_AMD_AGENT_INFO_NUM_SDMA_XGMI_ENG
        | Info::HSA_AMD_AGENT_INFO_IOMMU_SUPPORT => (0, 0),
        _ => return Err(INVALID_ARGUMENT),
    };
    answer.set(if agent == Agent::Cpu { on_cpu } else { on_gpu })
}

pub(super) fn iterate_caches(
    call: &mut Call,
    agent: hsa_agent_t,
    visitor: Visitor<hsa_cache_t>,
    data: *mut c_void,
) -> Result {
    let caches = parts::<Cache>(call, agent)?;
    visitor.visit(
        call,
        caches.into_iter().map(|handle| hsa_cache_t { handle }),
        data,
    )
}

pub(super) fn cache_info(
    call: &mut Call,
    cache: hsa_cache_t,
    attribute: hsa_cache_info_t,
    answer: Answer,
) -> Result {
    let level = call
        .object::<Cache>(cache.handle)
        .or(Err(INVALID_CACHE))?
        .level;
    let name = format!("L{level}");
    match attribute {
        hsa_cache_info_t::HSA_CACHE_INFO_NAME_LENGTH => answer.set(name.len() as u32),
        hsa_cache_info_t::HSA_CACHE_INFO_NAME => answer.text(&name, name.len()),
        hsa_cache_info_t::HSA_CACHE_INFO_LEVEL => answer.set(level),
        hsa_cache_info_t::HSA_CACHE_INFO_SIZE => answer.set(CACHE_SIZES[usize::from(level) - 1]),
        _ => Err(INVALID_ARGUMENT),
    }
}
