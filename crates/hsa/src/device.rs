//! A GPU agent, before any context exists on it.

use std::fmt;
use std::sync::{Arc, Mutex};

use hsa_sys::{hsa_agent_t, hsa_device_type_t as DeviceType, hsa_profile_t};
use offload_core::backend::{self, WeakContext};
use offload_image::amdgpu::{self, Selected, Support};

use crate::copy_backlog::CopyBacklog;
use crate::functions::Library;
use crate::hal::Hsa;
use crate::info::{self, AgentQuery};
use crate::loss::Loss;
use crate::occupancy::ComputeUnit;
use crate::raw_context::RawContext;
use crate::transfer::TransferImage;
use crate::watchdog::Watchdog;
use crate::{
    Context, DeviceInfo, Error, ErrorKind, Isa, MemoryPool, PoolKind, Result, Runtime, Version,
    query,
};

/// A CPU agent, which stands for one NUMA node's memory.
#[derive(Clone)]
pub(crate) struct Host {
    pub agent: hsa_agent_t,
    pools: Vec<MemoryPool>,
    pub pinned_pool: MemoryPool,
    pub kernarg_pool: MemoryPool,
}

impl Host {
    /// `None` for a node that has processors but no memory.
    fn read(query: AgentQuery<'_>) -> Result<Option<Self>> {
        let pools = MemoryPool::read_all(query)?;
        let kernarg_pool = MemoryPool::choose(&pools, &[PoolKind::Kernarg]);
        Ok(kernarg_pool.map(|kernarg_pool| Self {
            agent: query.agent,
            // GPUs do not cache kernarg memory, so it is only the second choice.
            pinned_pool: MemoryPool::choose(&pools, &[PoolKind::FineGrained])
                .unwrap_or(kernarg_pool),
            kernarg_pool,
            pools,
        }))
    }

    fn nearest(hosts: &[Self], gpu: AgentQuery<'_>) -> Result<Self> {
        let nearest = query::if_known(gpu.get(info::NEAREST_CPU))?;
        let host = hosts.iter().find(|host| Some(host.agent.handle) == nearest);
        host.or(hosts.first()).cloned().ok_or_else(|| {
            let message = "no CPU agent has a memory pool for kernel arguments";
            Error::new(ErrorKind::Unavailable, message)
        })
    }
}

/// What discovery found out about one GPU agent.
pub(crate) struct AgentRecord {
    raw: hsa_agent_t,
    info: DeviceInfo,
    isas: Vec<Isa>,
    pools: Vec<MemoryPool>,
    pub device_pool: MemoryPool,
    pub host: Host,
    /// The other GPUs that can be granted access to `device_pool`.
    open_to: Vec<hsa_agent_t>,
    pub profile: hsa_profile_t,
    pub max_packets: u32,
    /// Over all dimensions.
    pub max_grid_items: u64,
    pub compute_unit: ComputeUnit,
    pub loss: Arc<Loss>,
    pub watchdog: Watchdog,
    pub copy_backlog: CopyBacklog,
    pub transfer_image: Option<TransferImage>,
    shared_context: Mutex<WeakContext<Hsa>>,
}

impl AgentRecord {
    /// Reads the GPU agents of a started runtime.
    pub fn read_all(library: &Library, version: Version) -> Result<Box<[Self]>> {
        // SAFETY: the visitor goes with its data.
        let agents =
            query::list(|visit, data| unsafe { call!(library, hsa_iterate_agents(visit, data)) })?;
        let (mut hosts, mut gpus) = (Vec::new(), Vec::new());
        for agent in agents {
            let query = AgentQuery { library, agent };
            match query.device_type()? {
                DeviceType::HSA_DEVICE_TYPE_CPU => hosts.extend(Host::read(query)?),
                DeviceType::HSA_DEVICE_TYPE_GPU => gpus.push(query),
                _ => {}
            }
        }
        let read = |(index, &gpu)| {
            let mut record = Self::read(gpu, index, version, Host::nearest(&hosts, gpu)?)?;
            for peer in gpus.iter().filter(|peer| peer.agent != gpu.agent) {
                if record.device_pool.is_open_to(library, peer.agent)? {
                    record.open_to.push(peer.agent);
                }
            }
            Ok(record)
        };
        gpus.iter().enumerate().map(read).collect()
    }

    fn read(query: AgentQuery<'_>, index: usize, version: Version, host: Host) -> Result<Self> {
        let (isas, pools) = (Isa::read_all(query)?, MemoryPool::read_all(query)?);
        let mut info = query.info(index, version, &isas, &pools)?;
        let kinds = [PoolKind::CoarseGrained, PoolKind::FineGrained];
        let device_pool = MemoryPool::choose(&pools, &kinds).ok_or_else(|| {
            let message = format!("{info} has no memory pool; hide it with ROCR_VISIBLE_DEVICES");
            Error::new(ErrorKind::Unavailable, message)
        })?;
        info.total_memory = device_pool.size();
        info.max_allocation = device_pool.max_allocation(query.library)?;
        let profile = hsa_profile_t(query.get(info::PROFILE)?);
        Ok(Self {
            raw: query.agent,
            profile,
            max_grid_items: isas.first().map_or(u64::MAX, |isa| isa.max_grid_items),
            max_packets: query.get(info::MAX_PACKETS)?,
            compute_unit: ComputeUnit {
                wavefronts: query.get(info::WAVEFRONTS)?,
                shared_bytes: info.limits.shared_bytes,
            },
            loss: Arc::new(Loss::new(query.agent)),
            watchdog: Watchdog::new(),
            copy_backlog: CopyBacklog::new(&info.architecture, profile),
            transfer_image: TransferImage::of(&info.architecture),
            open_to: Vec::new(),
            shared_context: Mutex::default(),
            info,
            isas,
            pools,
            device_pool,
            host,
        })
    }
}

/// An AMD GPU.
#[derive(Clone, Copy)]
#[doc(alias = "Device")]
pub struct Agent {
    pub(crate) runtime: Runtime,
    pub(crate) record: &'static AgentRecord,
}

impl Agent {
    /// What was read about the agent when its runtime started.
    #[inline]
    pub fn info(self) -> &'static DeviceInfo {
        &self.record.info
    }

    /// The instruction sets that it runs, its own first.
    #[doc(alias = "hsa_agent_iterate_isas")]
    pub fn isas(self) -> &'static [Isa] {
        &self.record.isas
    }

    /// The pools of its own memory, for [`Context::alloc_in`].
    #[doc(alias = "hsa_amd_agent_iterate_memory_pools")]
    pub fn memory_pools(self) -> &'static [MemoryPool] {
        &self.record.pools
    }

    /// The pools of the nearest CPU's memory, for [`Context::alloc_pinned_in`].
    pub fn host_memory_pools(self) -> &'static [MemoryPool] {
        &self.record.host.pools
    }

    /// The agent's runtime.
    pub fn runtime(self) -> Runtime {
        self.runtime
    }

    /// The default context. While any handle to it is alive, every call returns the same one.
    ///
    /// # Errors
    ///
    /// As [`create_context`](Self::create_context), if it has to make one.
    pub fn context(self) -> Result<Context> {
        WeakContext::share(&self.record.shared_context, || RawContext::create(self)).map(Context)
    }

    /// A new context that nobody else shares. It makes no runtime call.
    ///
    /// # Errors
    ///
    /// `DeviceLost` once the agent is lost, `InCallback` or `Forked`.
    pub fn create_context(self) -> Result<Context> {
        backend::enter()?;
        RawContext::create(self).map(Context)
    }

    /// Whether this agent can reach the memory of `peer` without going through the host. Copies
    /// arrange that access themselves. An agent is not its own peer.
    ///
    /// The answer is the one that `hsa_amd_agent_memory_pool_get_info` gave at start-up.
    ///
    /// # Errors
    ///
    /// `InCallback` or `Forked`.
    #[doc(alias = "hsa_amd_agent_memory_pool_get_info")]
    pub fn can_access_peer(self, peer: Self) -> Result<bool> {
        backend::enter().map(|()| self.reaches(peer))
    }

    pub(crate) fn reaches(self, peer: Self) -> bool {
        self.shares_runtime_with(peer) && peer.record.open_to.contains(&self.as_raw())
    }

    /// Checks that `image` is well formed and holds code for this agent, with no runtime call.
    ///
    /// # Errors
    ///
    /// `InvalidImage`, `IncompatibleImage` or `TooLarge`, with the reason.
    pub fn check_image(self, image: impl AsRef<[u8]>) -> Result<()> {
        self.select(image.as_ref()).map(drop)
    }

    /// The runtime's handle.
    #[inline]
    pub fn as_raw(self) -> hsa_agent_t {
        self.record.raw
    }

    pub(crate) fn select(self, image: &[u8]) -> Result<Selected<'_>> {
        let names: Vec<_> = self.isas().iter().map(Isa::name).collect();
        // A runtime that loads generic code lists the generic target among the agent's own.
        let support = Support::default()
            .max_version(self.runtime.0.system.newest_code_object_version)
            .generic_targets(names.iter().any(|name| name.contains("-generic")));
        amdgpu::select_with(image, &names, support).map_err(backend::image_error)
    }

    fn shares_runtime_with(self, other: Self) -> bool {
        std::ptr::eq(self.runtime.0, other.runtime.0)
    }
}

impl PartialEq for Agent {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.record, other.record)
    }
}

impl Eq for Agent {}

impl fmt::Debug for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Agent({})", self.info())
    }
}
