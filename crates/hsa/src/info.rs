//! Reads what the runtime knows about an agent.

use hsa_sys::{
    hsa_agent_info_t as Standard, hsa_agent_t, hsa_amd_agent_info_t as Amd, hsa_device_type_t,
};
use offload_core::bytemuck::Pod;

use crate::functions::Library;
use crate::{
    Arithmetic, Backend, DeviceInfo, FloatSupport, Info, InfoValue, Isa, Limits, MemoryPool,
    Platform, PoolKind, Result, Version, query,
};

/// An attribute, with the type that the header gives it.
pub(crate) struct Attribute<T>(Standard, std::marker::PhantomData<T>);

macro_rules! attributes {
    ($($name:ident: $type:ty = $raw:expr;)*) => {
        $(pub(crate) const $name: Attribute<$type> =
            Attribute(Standard($raw.0), std::marker::PhantomData);)*
    };
}

attributes! {
    NAME: [u8; 64] = Standard::HSA_AGENT_INFO_NAME;
    VENDOR: [u8; 64] = Standard::HSA_AGENT_INFO_VENDOR_NAME;
    DEVICE_TYPE: u32 = Standard::HSA_AGENT_INFO_DEVICE;
    PROFILE: u32 = Standard::HSA_AGENT_INFO_PROFILE;
    WAVEFRONT_SIZE: u32 = Standard::HSA_AGENT_INFO_WAVEFRONT_SIZE;
    GROUP_ITEMS: u32 = Standard::HSA_AGENT_INFO_WORKGROUP_MAX_SIZE;
    GROUP_SIZE: [u16; 3] = Standard::HSA_AGENT_INFO_WORKGROUP_MAX_DIM;
    GRID_SIZE: [u32; 3] = Standard::HSA_AGENT_INFO_GRID_MAX_DIM;
    MAX_QUEUES: u32 = Standard::HSA_AGENT_INFO_QUEUES_MAX;
    MAX_PACKETS: u32 = Standard::HSA_AGENT_INFO_QUEUE_MAX_SIZE;
    CACHE_BYTES: [u32; 4] = Standard::HSA_AGENT_INFO_CACHE_SIZE;
    PRODUCT: [u8; 64] = Amd::HSA_AMD_AGENT_INFO_PRODUCT_NAME;
    UUID: [u8; 21] = Amd::HSA_AMD_AGENT_INFO_UUID;
    CHIP: u32 = Amd::HSA_AMD_AGENT_INFO_CHIP_ID;
    PCI_DOMAIN: u32 = Amd::HSA_AMD_AGENT_INFO_DOMAIN;
    PCI_LOCATION: u32 = Amd::HSA_AMD_AGENT_INFO_BDFID;
    COMPUTE_UNITS: u32 = Amd::HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT;
    CLOCK_MHZ: u32 = Amd::HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY;
    SIMDS: u32 = Amd::HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU;
    WAVEFRONTS: u32 = Amd::HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU;
    MEMORY_CLOCK_MHZ: u32 = Amd::HSA_AMD_AGENT_INFO_MEMORY_MAX_FREQUENCY;
    MEMORY_WIDTH: u32 = Amd::HSA_AMD_AGENT_INFO_MEMORY_WIDTH;
    CACHE_LINE_BYTES: u32 = Amd::HSA_AMD_AGENT_INFO_CACHELINE_SIZE;
    // ROCm 5.2 knows all of the above, but not these.
    FREE_BYTES: u64 = Amd::HSA_AMD_AGENT_INFO_MEMORY_AVAIL;
    NEAREST_CPU: u64 = Amd::HSA_AMD_AGENT_INFO_NEAREST_CPU;
}

/// Asks a started runtime about one of its agents.
#[derive(Clone, Copy)]
pub(crate) struct AgentQuery<'a> {
    pub library: &'a Library,
    pub agent: hsa_agent_t,
}

impl AgentQuery<'_> {
    pub fn get<T: Pod>(self, attribute: Attribute<T>) -> Result<T> {
        // SAFETY: the agent is this runtime's, and `T` is the attribute's type.
        query::value(|value| unsafe {
            call!(
                self.library,
                hsa_agent_get_info(self.agent, attribute.0, value)
            )
        })
    }

    pub fn device_type(self) -> Result<hsa_device_type_t> {
        self.get(DEVICE_TYPE).map(hsa_device_type_t)
    }

    /// Everything but `total_memory` and `max_allocation`, which depend on the pool that is chosen.
    pub fn info(
        self,
        index: usize,
        version: Version,
        isas: &[Isa],
        pools: &[MemoryPool],
    ) -> Result<DeviceInfo> {
        let mut info = DeviceInfo::new(Backend::Hsa, index);
        info.architecture = query::text(&self.get(NAME)?);
        info.name = query::text(&self.get(PRODUCT)?);
        // The product name comes from a table in libdrm, which can be older than the GPU.
        if info.name.is_empty() {
            info.name.clone_from(&info.architecture);
        }
        info.vendor = query::text(&self.get(VENDOR)?);
        info.driver_version = version.to_string();
        info.compute_units = self.get(COMPUTE_UNITS)?;
        info.platform = Platform::new("HSA", "AMD", version);
        info.vendor_id = 0x1002;
        let uuid = query::text(&self.get(UUID)?);
        info.uid = uid(uuid, self.get(PCI_DOMAIN)?, self.get(PCI_LOCATION)?);
        info.address_bits = 64;
        // A rate that the kernel driver does not know comes as zero.
        let rate = |clock| self.get(clock).map(|mhz: u32| (mhz != 0).then_some(mhz));
        info.clock_mhz = rate(CLOCK_MHZ)?;
        info.memory_clock_mhz = rate(MEMORY_CLOCK_MHZ)?;
        info.arithmetic = arithmetic(&info.architecture);
        info.capabilities.shared_allocation = true;
        info.capabilities.register = true;
        info.limits = self.limits(pools)?;
        info.details = self.details(isas, pools)?;
        Ok(info)
    }

    fn limits(self, pools: &[MemoryPool]) -> Result<Limits> {
        let mut limits = Limits::default();
        limits.group_items = self.get(GROUP_ITEMS)?;
        limits.group_size = self.get(GROUP_SIZE)?.map(u32::from);
        // The header calls these items, but newer runtimes report what HIP publishes as groups.
        limits.groups = self.get(GRID_SIZE)?;
        // A packet counts the grid in items, with 32 bits for each axis.
        limits.grid_size = [u32::MAX.into(); 3];
        limits.shared_bytes = MemoryPool::choose(pools, &[PoolKind::Group])
            .map_or(0, |pool| pool.size().try_into().unwrap_or(u32::MAX));
        Ok(limits)
    }

    fn details(self, isas: &[Isa], pools: &[MemoryPool]) -> Result<Vec<Info>> {
        let (location, caches) = (self.get(PCI_LOCATION)?, self.get(CACHE_BYTES)?);
        let isas = (isas.iter()).map(|isa| InfoValue::Text(isa.name().into()));
        let pools = pools.iter().map(|pool| {
            InfoValue::Group(vec![
                Info::new("kind", InfoValue::Text(format!("{:?}", pool.kind()))),
                Info::new("size_bytes", InfoValue::Number(pool.size())),
            ])
        });
        let pci = [
            ("domain", self.get(PCI_DOMAIN)?),
            ("bus", location >> 8 & 0xff),
            ("device", location >> 3 & 0x1f),
            ("chip_id", self.get(CHIP)?),
        ];
        let compute_unit = [
            ("wavefront_size", self.get(WAVEFRONT_SIZE)?),
            ("wavefronts", self.get(WAVEFRONTS)?),
            ("simds", self.get(SIMDS)?),
        ];
        let memory = [
            ("bus_width_bits", self.get(MEMORY_WIDTH)?),
            ("cache_line_bytes", self.get(CACHE_LINE_BYTES)?),
            ("l1_cache_bytes", caches[0]),
            ("l2_cache_bytes", caches[1]),
        ];
        let queues = [
            ("count", self.get(MAX_QUEUES)?),
            ("packets", self.get(MAX_PACKETS)?),
        ];
        Ok(vec![
            Info::new("isas", numbered(isas)),
            Info::new("pci", numbers(pci)),
            Info::new("compute_unit", numbers(compute_unit)),
            Info::new("memory", numbers(memory)),
            Info::new("memory_pools", numbered(pools)),
            Info::new("queue_limits", numbers(queues)),
        ])
    }
}

/// All GPUs that have no UUID give the same text for it, so those go by their PCI address.
fn uid(uuid: String, domain: u32, location: u32) -> String {
    if uuid != "GPU-XX" {
        return uuid;
    }
    let (bus, device, function) = (location >> 8 & 0xff, location >> 3 & 0x1f, location & 7);
    format!("PCI-{domain:04x}:{bus:02x}:{device:02x}.{function}")
}

/// Half precision came with gfx8. Its reciprocal and square root are approximate.
fn arithmetic(architecture: &str) -> Arithmetic {
    let (mut half, full) = (FloatSupport::FULL, Some(FloatSupport::FULL));
    half.exact_divide_sqrt = false;
    let half = (!architecture.starts_with("gfx7")).then_some(half);
    Arithmetic::new([half, full, full], 0)
}

fn numbers<const N: usize>(rows: [(&str, u32); N]) -> InfoValue {
    let node = |(key, value): (&str, u32)| Info::new(key, InfoValue::Number(value.into()));
    InfoValue::Group(rows.map(node).into())
}

fn numbered(values: impl Iterator<Item = InfoValue>) -> InfoValue {
    let node = |(index, value): (usize, _)| Info::new(index.to_string(), value);
    InfoValue::Group(values.enumerate().map(node).collect())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_gpu_without_a_uuid_goes_by_its_pci_address() {
        assert_eq!(super::uid("GPU-XX".into(), 1, 0xc319), "PCI-0001:c3:03.1");
    }
}
