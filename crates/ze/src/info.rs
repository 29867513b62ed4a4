//! Reads what the driver knows about a device.

use std::ffi::c_char;

use offload_core::bytemuck;
use ze_sys::{
    ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME, ze_command_queue_group_properties_t,
    ze_command_queue_group_property_flag_t as GroupFlag, ze_device_cache_properties_t,
    ze_device_compute_properties_t, ze_device_fp_flag_t as FloatFlag, ze_device_handle_t,
    ze_device_memory_access_properties_t, ze_device_memory_properties_t,
    ze_device_module_flag_t as ModuleFlag, ze_device_module_properties_t, ze_device_properties_t,
    ze_device_property_flag_t as DeviceFlag, ze_memory_access_cap_flag_t as AccessFlag,
    ze_structure_type_t,
};

use crate::driver::{DriverRecord, unpack_version};
use crate::error::count_then_fill;
use crate::functions::Library;
use crate::timer::{Resolution, Timer};
use crate::{
    Arithmetic, Backend, Capabilities, DeviceInfo, FloatSupport, Info, InfoValue, Platform, Result,
    Version,
};

const INTEL: u32 = 0x8086;
/// The first API that can give the timer's rate, which is exact, in place of its rounded period.
const TIMER_RATE: Version = Version { major: 1, minor: 2 };

/// The driver's answers about one device.
pub(crate) struct Properties {
    pub device: ze_device_properties_t,
    pub module: ze_device_module_properties_t,
    access: ze_device_memory_access_properties_t,
    pub queue_groups: Vec<ze_command_queue_group_properties_t>,
    pub timer: Timer,
    compute: ze_device_compute_properties_t,
    memories: Vec<ze_device_memory_properties_t>,
    caches: Vec<ze_device_cache_properties_t>,
}

impl Properties {
    pub fn read(library: &Library, api_version: Version, raw: ze_device_handle_t) -> Result<Self> {
        macro_rules! one {
            ($function:ident, $blank:expr) => {{
                let mut properties = $blank;
                // SAFETY: the device is live, and the pointer is valid.
                unsafe { call!(library, $function(raw, &mut properties)) }?;
                properties
            }};
        }
        macro_rules! all {
            ($function:ident, $blank:expr) => {
                // SAFETY: the device is live, and there is room for `count` structs.
                count_then_fill($blank, |count, all| unsafe {
                    call!(library, $function(raw, count, all))
                })?
            };
        }

        let mut blank = tagged!(ze_device_properties_t: ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES);
        let unit = if api_version >= TIMER_RATE {
            blank.stype = ze_structure_type_t::ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
            Resolution::TicksPerSecond
        } else {
            Resolution::NanosecondsPerTick
        };
        let device = one!(zeDeviceGetProperties, blank);
        Ok(Self {
            device,
            timer: Timer {
                resolution: unit(device.timerResolution),
                valid_bits: device.timestampValidBits,
            },
            compute: one!(
                zeDeviceGetComputeProperties,
                tagged!(ze_device_compute_properties_t: ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES)
            ),
            module: one!(
                zeDeviceGetModuleProperties,
                tagged!(ze_device_module_properties_t: ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES)
            ),
            access: one!(
                zeDeviceGetMemoryAccessProperties,
                tagged!(ze_device_memory_access_properties_t: ZE_STRUCTURE_TYPE_DEVICE_MEMORY_ACCESS_PROPERTIES)
            ),
            queue_groups: all!(
                zeDeviceGetCommandQueueGroupProperties,
                tagged!(ze_command_queue_group_properties_t: ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES)
            ),
            memories: all!(
                zeDeviceGetMemoryProperties,
                tagged!(ze_device_memory_properties_t: ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES)
            ),
            caches: all!(
                zeDeviceGetCacheProperties,
                tagged!(ze_device_cache_properties_t: ZE_STRUCTURE_TYPE_DEVICE_CACHE_PROPERTIES)
            ),
        })
    }

    pub fn info<'a>(
        &self,
        driver: &DriverRecord,
        index: usize,
        sub_devices: impl Iterator<Item = &'a DeviceInfo>,
    ) -> DeviceInfo {
        let (device, compute) = (&self.device, &self.compute);
        let mut info = DeviceInfo::new(Backend::Ze, index);
        info.name = text(&device.name);
        info.vendor = match device.vendorId {
            INTEL => "Intel".into(),
            other => format!("{other:#06x}"),
        };
        info.vendor_id = device.vendorId;
        info.platform = Platform::new("Level Zero", &info.vendor, driver.api_version);
        let hex = format!("{:032x}", u128::from_be_bytes(device.uuid.id));
        info.uid = [0..8, 8..12, 12..16, 16..20, 20..32]
            .map(|part| &hex[part])
            .join("-");
        // The PCI device ID, which `ocloc -device` takes.
        info.architecture = format!("{:#06x}", device.deviceId);
        info.driver_version.clone_from(&driver.version);
        let sizes = self.memories.iter().map(|memory| memory.totalSize);
        info.total_memory = sizes.fold(0, u64::saturating_add);
        info.compute_units = device.numSlices.saturating_mul(device.numSubslicesPerSlice);
        info.max_allocation = match driver.has_extension(ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME) {
            true => info.total_memory,
            false => info.total_memory.min(device.maxMemAllocSize),
        };
        // The device and the host share one address space.
        info.address_bits = usize::BITS;
        let memory_clocks = self.memories.iter().map(|memory| memory.maxClockRate);
        info.memory_clock_mhz = memory_clocks.max().filter(|mhz| *mhz > 0);
        info.clock_mhz = Some(device.coreClockRate).filter(|mhz| *mhz > 0);
        info.arithmetic = self.arithmetic();
        info.capabilities = self.capabilities(driver);

        let limits = &mut info.limits;
        limits.group_items = compute.maxTotalGroupSize;
        limits.group_size = [
            compute.maxGroupSizeX,
            compute.maxGroupSizeY,
            compute.maxGroupSizeZ,
        ];
        limits.groups = [
            compute.maxGroupCountX,
            compute.maxGroupCountY,
            compute.maxGroupCountZ,
        ];
        limits.grid_size = [0, 1, 2]
            .map(|axis| u64::from(limits.groups[axis]) * u64::from(limits.group_size[axis]));
        limits.shared_bytes = compute.maxSharedLocalMemory;

        info.details = vec![
            group("compute", self.compute_section()),
            group("modules", self.module_section()),
            group("memory", self.memory_section()),
            group("timer", self.timer_section()),
            numbered(
                "queue_groups",
                self.queue_groups.iter().map(queue_group_section),
            ),
            numbered("sub_devices", sub_devices.map(sub_device_section)),
        ];
        info.details
            .retain(|node| node.value != InfoValue::Group(Vec::new()));
        info
    }

    pub fn has_shared_memory(&self) -> bool {
        is_usable(self.access.sharedSingleDeviceAllocCapabilities)
    }

    pub fn reaches_all_host_memory(&self) -> bool {
        is_usable(self.access.sharedSystemAllocCapabilities)
    }

    fn capabilities(&self, driver: &DriverRecord) -> Capabilities {
        let integrated = self.device.flags & DeviceFlag::ZE_DEVICE_PROPERTY_FLAG_INTEGRATED.0 != 0;
        let mut capabilities = Capabilities::default();
        // Where the device has no shared allocations, host memory stands in.
        capabilities.shared_allocation = true;
        capabilities.register =
            driver.external_pointers.is_some() || self.reaches_all_host_memory();
        capabilities.migration = self.has_shared_memory() && !integrated;
        capabilities.native_graphs = true;
        capabilities
    }

    fn arithmetic(&self) -> Arithmetic {
        let module = &self.module;
        let optional =
            |kind: ModuleFlag, flags| (module.flags & kind.0 != 0).then(|| float_support(flags));
        let half = optional(ModuleFlag::ZE_DEVICE_MODULE_FLAG_FP16, module.fp16flags);
        let double = optional(ModuleFlag::ZE_DEVICE_MODULE_FLAG_FP64, module.fp64flags);
        Arithmetic::new([half, Some(float_support(module.fp32flags)), double], 0)
    }

    fn compute_section(&self) -> Vec<Info> {
        let (device, compute) = (&self.device, &self.compute);
        let sizes = compute
            .subGroupSizes
            .iter()
            .take(compute.numSubGroupSizes as usize);
        let sizes: Vec<_> = sizes.map(u32::to_string).collect();
        vec![
            number("slices", device.numSlices),
            number("subslices_per_slice", device.numSubslicesPerSlice),
            number("eus_per_subslice", device.numEUsPerSubslice),
            number("threads_per_eu", device.numThreadsPerEU),
            number("simd_width", device.physicalEUSimdWidth),
            words("sub_group_sizes", sizes.join(", ")),
        ]
    }

    #[rustfmt::skip]
    fn module_section(&self) -> Vec<Info> {
        let module = &self.module;
        vec![
            words("spirv_version", unpack_version(module.spirvVersionSupported)),
            number("argument_bytes", module.maxArgumentsSize),
            number("printf_buffer_bytes", module.printfBufferSize),
            flag("int64_atomics", module.flags, ModuleFlag::ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS.0),
            flag("dp4a", module.flags, ModuleFlag::ZE_DEVICE_MODULE_FLAG_DP4A.0),
        ]
    }

    #[rustfmt::skip]
    fn memory_section(&self) -> Vec<Info> {
        let (flags, access) = (self.device.flags, &self.access);
        let usable = AccessFlag::ZE_MEMORY_ACCESS_CAP_FLAG_RW.0;
        let banks = self.memories.iter().map(|memory| vec![
            words("name", text(&memory.name)),
            number("size_bytes", memory.totalSize),
            number("bus_width_bits", memory.maxBusWidth),
        ]);
        let caches = self.caches.iter().map(|cache| vec![number("size_bytes", cache.cacheSize as u64)]);
        vec![
            // Larger buffers take the extension that relaxes this limit.
            number("unrelaxed_allocation_bytes", self.device.maxMemAllocSize),
            flag("integrated", flags, DeviceFlag::ZE_DEVICE_PROPERTY_FLAG_INTEGRATED.0),
            flag("ecc", flags, DeviceFlag::ZE_DEVICE_PROPERTY_FLAG_ECC.0),
            flag("on_demand_paging", flags, DeviceFlag::ZE_DEVICE_PROPERTY_FLAG_ONDEMANDPAGING.0),
            flag("shared_allocations", access.sharedSingleDeviceAllocCapabilities, usable),
            flag("system_allocations", access.sharedSystemAllocCapabilities, usable),
            numbered("banks", banks),
            numbered("caches", caches),
        ]
    }

    fn timer_section(&self) -> Vec<Info> {
        let resolution = match self.timer.resolution {
            Resolution::NanosecondsPerTick(period) => number("period_ns", period),
            Resolution::TicksPerSecond(rate) => number("rate_hz", rate),
        };
        vec![resolution, number("valid_bits", self.timer.valid_bits)]
    }
}

fn is_usable(access: u32) -> bool {
    access & AccessFlag::ZE_MEMORY_ACCESS_CAP_FLAG_RW.0 != 0
}

fn float_support(flags: u32) -> FloatSupport {
    let has = |flag: FloatFlag| flags & flag.0 != 0;
    let mut support = FloatSupport::default();
    support.denormals = has(FloatFlag::ZE_DEVICE_FP_FLAG_DENORM);
    support.inf_nan = has(FloatFlag::ZE_DEVICE_FP_FLAG_INF_NAN);
    support.round_to_nearest = has(FloatFlag::ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST);
    support.round_to_zero = has(FloatFlag::ZE_DEVICE_FP_FLAG_ROUND_TO_ZERO);
    support.round_to_inf = has(FloatFlag::ZE_DEVICE_FP_FLAG_ROUND_TO_INF);
    support.fma = has(FloatFlag::ZE_DEVICE_FP_FLAG_FMA);
    support.exact_divide_sqrt = has(FloatFlag::ZE_DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT);
    support.emulated = has(FloatFlag::ZE_DEVICE_FP_FLAG_SOFT_FLOAT);
    support
}

#[rustfmt::skip]
fn queue_group_section(group: &ze_command_queue_group_properties_t) -> Vec<Info> {
    vec![
        number("engines", group.numQueues),
        flag("compute", group.flags, GroupFlag::ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE.0),
        flag("copy", group.flags, GroupFlag::ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY.0),
        number("longest_fill_pattern_bytes", group.maxMemoryFillPatternSize as u64),
    ]
}

fn sub_device_section(part: &DeviceInfo) -> Vec<Info> {
    vec![
        number("compute_units", part.compute_units),
        number("total_memory_bytes", part.total_memory),
    ]
}

fn number(key: &str, value: impl Into<u64>) -> Info {
    Info::new(key, InfoValue::Number(value.into()))
}

fn flag(key: &str, flags: u32, bit: u32) -> Info {
    Info::new(key, InfoValue::Flag(flags & bit != 0))
}

fn words(key: &str, value: impl ToString) -> Info {
    Info::new(key, InfoValue::Text(value.to_string()))
}

fn group(key: impl Into<String>, children: Vec<Info>) -> Info {
    Info::new(key, InfoValue::Group(children))
}

fn numbered(key: &str, sections: impl Iterator<Item = Vec<Info>>) -> Info {
    let sections = sections.enumerate();
    let children = sections.map(|(position, section)| group(position.to_string(), section));
    group(key, children.collect())
}

/// The text in a driver's buffer, which ends at a NUL or with the buffer.
pub(crate) fn text(buffer: &[c_char]) -> String {
    let mut pieces = bytemuck::cast_slice::<c_char, u8>(buffer).split(|byte| *byte == 0);
    String::from_utf8_lossy(pieces.next().unwrap_or_default()).into_owned()
}
