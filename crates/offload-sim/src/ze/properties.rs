//! What a device says about itself.

use ze_sys::*;

use super::device::{self, Device, NANOSECONDS_PER_SECOND, TIMER_HERTZ};
use super::has;
use super::pointers::{Capacity, Properties, Room, c_name};
use super::settings::settings;
use super::status::Result;
use crate::engine::{Handle, State};

pub(super) const MAX_GROUP_SIZE: u32 = 512;
pub(super) const MAX_LOCAL_MEMORY: u32 = 64 << 10;
pub(super) const SUB_GROUP_SIZES: [u32; 3] = [8, 16, 32];
/// The most that 32-bit offsets reach, and so the limit for an allocation unless it is relaxed.
pub(super) const MAX_STATEFUL_BYTES: u64 = 0xffff_e000;
/// The ordinal of the queue group that can run kernels.
pub(super) const COMPUTE_GROUP: u32 = 0;

exports! {
    0 fn zeDeviceGetProperties(device: Handle, out: Properties<ze_device_properties_t>) = |call| {
        let device = device::resolve(call, device)?;
        let in_hertz = out.stype()? == ze_structure_type_t::ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
        out.set(general(call, device, in_hertz))
    };
    0 fn zeDeviceGetComputeProperties(device: Handle, out: Properties<ze_device_compute_properties_t>) =
        |call| device::resolve(call, device).and_then(|_| out.set(compute()));
    0 fn zeDeviceGetModuleProperties(device: Handle, out: Properties<ze_device_module_properties_t>) =
        |call| device::resolve(call, device).and_then(|_| out.set(module(call)));
    0 fn zeDeviceGetCommandQueueGroupProperties(
        device: Handle, capacity: Capacity<u32>, out: Room<ze_command_queue_group_properties_t>,
    ) = |call| device::resolve(call, device).and_then(|_| out.fill_properties(&capacity, &queue_groups(call)));
    0 fn zeDeviceGetMemoryProperties(device: Handle, capacity: Capacity<u32>, out: Room<ze_device_memory_properties_t>) =
        |call| device::resolve(call, device).and_then(|_| out.fill_properties(&capacity, &[memory(call)]));
    0 fn zeDeviceGetMemoryAccessProperties(device: Handle, out: Properties<ze_device_memory_access_properties_t>) =
        |call| device::resolve(call, device).and_then(|_| out.set(memory_access(call)));
    0 fn zeDeviceGetCacheProperties(device: Handle, capacity: Capacity<u32>, out: Room<ze_device_cache_properties_t>) = |call| {
        device::resolve(call, device)?;
        out.fill_properties(&capacity, &[ze_device_cache_properties_t { cacheSize: 4 << 20, ..Default::default() }])
    };
    // All zeros say that there are no images, and that no memory can be imported or exported.
    0 fn zeDeviceGetImageProperties(device: Handle, out: Properties<ze_device_image_properties_t>) =
        |call| device::resolve(call, device).and_then(|_| out.set(Default::default()));
    0 fn zeDeviceGetExternalMemoryProperties(device: Handle, out: Properties<ze_device_external_memory_properties_t>) =
        |call| device::resolve(call, device).and_then(|_| out.set(Default::default()));
    3 fn zeDevicePciGetPropertiesExt(device: Handle, out: Properties<ze_pci_ext_properties_t>) =
        |call| out.set(pci(call, device)?);
}

fn general(state: &mut State, device: Device, in_hertz: bool) -> ze_device_properties_t {
    let Device { index, sub } = device;
    let mut uuid = ze_device_uuid_t {
        id: *b"offload-sim ze\0\0",
    };
    uuid.id[14..].copy_from_slice(&[index as u8, sub.map_or(0, |sub| sub as u8 + 1)]);
    let memory = state.config.memory;
    let settings = settings(state);
    ze_device_properties_t {
        type_: ze_device_type_t::ZE_DEVICE_TYPE_GPU,
        vendorId: 0x8086,
        deviceId: 0xffff,
        flags: sub.map_or(0, |_| {
            ze_device_property_flag_t::ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE.0
        }),
        subdeviceId: sub.unwrap_or(0) as u32,
        coreClockRate: 1300,
        maxMemAllocSize: memory.min(MAX_STATEFUL_BYTES),
        maxHardwareContexts: 1 << 16,
        numThreadsPerEU: 8,
        physicalEUSimdWidth: 8,
        numEUsPerSubslice: 16,
        numSubslicesPerSlice: 4,
        numSlices: if sub.is_some() {
            1
        } else {
            settings.sub_devices.max(1) as u32
        },
        timerResolution: if in_hertz {
            TIMER_HERTZ
        } else {
            NANOSECONDS_PER_SECOND / TIMER_HERTZ
        },
        timestampValidBits: settings.global_timestamp_bits,
        kernelTimestampValidBits: settings.kernel_timestamp_bits,
        uuid,
        name: c_name(format!("Simulated Level Zero device {index}")),
        ..Default::default()
    }
}

fn compute() -> ze_device_compute_properties_t {
    ze_device_compute_properties_t {
        maxTotalGroupSize: MAX_GROUP_SIZE,
        maxGroupSizeX: MAX_GROUP_SIZE,
        maxGroupSizeY: MAX_GROUP_SIZE,
        maxGroupSizeZ: MAX_GROUP_SIZE,
        maxGroupCountX: u32::MAX,
        maxGroupCountY: u32::MAX,
        maxGroupCountZ: u32::MAX,
        maxSharedLocalMemory: MAX_LOCAL_MEMORY,
        numSubGroupSizes: SUB_GROUP_SIZES.len() as u32,
        subGroupSizes: std::array::from_fn(|index| {
            SUB_GROUP_SIZES.get(index).copied().unwrap_or(0)
        }),
        ..Default::default()
    }
}

/// The newest SPIR-V that the compiler takes.
pub(super) fn spirv_version(state: &State) -> (u32, u32) {
    (1, if has(state, 4) { 4 } else { 2 })
}

fn module(state: &mut State) -> ze_device_module_properties_t {
    use {ze_device_fp_flag_t as Float, ze_device_module_flag_t as Flag};

    let float = Float::ZE_DEVICE_FP_FLAG_DENORM
        | Float::ZE_DEVICE_FP_FLAG_INF_NAN
        | Float::ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST
        | Float::ZE_DEVICE_FP_FLAG_FMA;
    let (major, minor) = spirv_version(state);
    let mut properties = ze_device_module_properties_t {
        spirvVersionSupported: ZE_MAKE_VERSION(major, minor),
        flags: (Flag::ZE_DEVICE_MODULE_FLAG_FP16 | Flag::ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS).0,
        fp16flags: float.0,
        fp32flags: float.0,
        maxArgumentsSize: 2048,
        printfBufferSize: 4 << 20,
        nativeKernelSupported: ze_native_kernel_uuid_t {
            id: *b"offload-sim ISA\0",
        },
        ..Default::default()
    };
    if settings(state).doubles {
        properties.flags |= Flag::ZE_DEVICE_MODULE_FLAG_FP64.0;
        properties.fp64flags = float.0;
    }
    properties
}

/// The queue groups, by ordinal.
pub(super) fn queue_groups(state: &mut State) -> Vec<ze_command_queue_group_properties_t> {
    use ze_command_queue_group_property_flag_t as Flag;

    let settings = settings(state);
    let copy = Flag::ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
    let groups = [
        (copy | Flag::ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE, 4),
        (copy, settings.copy_engines),
    ];
    (groups.into_iter().zip(settings.max_fill_pattern))
        .map(
            |((flags, queues), pattern)| ze_command_queue_group_properties_t {
                flags: flags.0,
                maxMemoryFillPatternSize: pattern,
                numQueues: queues,
                ..Default::default()
            },
        )
        .filter(|group| group.numQueues > 0)
        .collect()
}

fn memory(state: &State) -> ze_device_memory_properties_t {
    ze_device_memory_properties_t {
        maxClockRate: 2000,
        maxBusWidth: 256,
        totalSize: state.config.memory,
        name: c_name("DDR"),
        ..Default::default()
    }
}

fn memory_access(state: &mut State) -> ze_device_memory_access_properties_t {
    use ze_memory_access_cap_flag_t as Flag;

    let plain = (Flag::ZE_MEMORY_ACCESS_CAP_FLAG_RW | Flag::ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC).0;
    let concurrent = plain | Flag::ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT.0;
    let shared = if state.config.concurrent_managed_access {
        concurrent
    } else {
        plain
    };
    ze_device_memory_access_properties_t {
        hostAllocCapabilities: concurrent,
        deviceAllocCapabilities: plain,
        sharedSingleDeviceAllocCapabilities: shared,
        sharedCrossDeviceAllocCapabilities: shared,
        sharedSystemAllocCapabilities: if settings(state).system_memory {
            concurrent
        } else {
            0
        },
        ..Default::default()
    }
}

fn pci(state: &mut State, device: Handle) -> Result<ze_pci_ext_properties_t> {
    let bus = device::resolve(state, device)?.index as u32 + 1;
    Ok(ze_pci_ext_properties_t {
        address: ze_pci_address_ext_t {
            bus,
            ..Default::default()
        },
        maxSpeed: ze_pci_speed_ext_t {
            genVersion: 4,
            width: 16,
            maxBandwidth: 31_507_692_307,
        },
        ..Default::default()
    })
}
