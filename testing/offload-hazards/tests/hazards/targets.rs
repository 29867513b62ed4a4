//! The simulated drivers, and the macros that run one test on each.

use offload::{Backend, Device, Result};
use offload_sim::{Builder, Simulator};

use crate::api::{Api, Cuda, Hsa, Ze};

/// What a test needs to know about a simulated driver.
pub struct Vendor {
    pub backend: Backend,
    pub builder: fn() -> Builder,
    /// The only name that the driver's library has in a container.
    pub versioned_name: &'static str,
    /// The driver functions that start it, read a device's name, allocate and free device memory,
    /// free pinned memory, queue a copy and unload a module.
    pub start: &'static str,
    pub read_name: &'static str,
    pub allocate: &'static str,
    pub free: &'static str,
    pub free_pinned: &'static str,
    pub copy: &'static str,
    pub unload: &'static str,
    /// A code after which the device still works.
    pub failure: u32,
    /// Whether a wait returns a code. If not, only a loss makes one fail.
    pub waits_return_codes: bool,
    /// The most driver calls that a launch with this many arguments may make.
    pub launch_calls: fn(arguments: u64) -> u64,
    /// The saxpy kernel as a single image for this driver, and as one for another vendor's.
    pub saxpy: &'static [u8],
    pub foreign_saxpy: &'static [u8],
}

pub const CUDA: Vendor = Vendor {
    backend: Backend::Cuda,
    builder: Builder::cuda,
    versioned_name: "libcuda.so.1",
    start: "cuInit",
    read_name: "cuDeviceGetName",
    allocate: "cuMemAlloc_v2",
    free: "cuMemFree_v2",
    free_pinned: "cuMemFreeHost",
    copy: "cuMemcpyAsync",
    unload: "cuModuleUnload",
    failure: 999,
    waits_return_codes: true,
    launch_calls: |_| 2,
    saxpy: offload_kernels::saxpy::PTX,
    foreign_saxpy: offload_kernels::saxpy::HSACO_GFX90A,
};

pub const HSA: Vendor = Vendor {
    backend: Backend::Hsa,
    builder: Builder::hsa,
    versioned_name: "libhsa-runtime64.so.1",
    start: "hsa_init",
    read_name: "hsa_agent_get_info",
    allocate: "hsa_amd_memory_pool_allocate",
    free: "hsa_amd_memory_pool_free",
    free_pinned: "hsa_amd_memory_pool_free",
    copy: "hsa_amd_memory_async_copy",
    unload: "hsa_executable_destroy",
    failure: 0x1000,
    waits_return_codes: false,
    launch_calls: |_| 2,
    saxpy: offload_kernels::saxpy::HSACO_GFX90A,
    foreign_saxpy: offload_kernels::saxpy::SPIRV,
};

pub const ZE: Vendor = Vendor {
    backend: Backend::Ze,
    // Without that, registered memory could not be a kernel argument.
    builder: || Builder::ze().ze_system_memory(),
    versioned_name: "libze_loader.so.1",
    start: "zeInitDrivers",
    read_name: "zeDeviceGetProperties",
    allocate: "zeMemAllocDevice",
    free: "zeMemFree",
    free_pinned: "zeMemFree",
    copy: "zeCommandListAppendMemoryCopy",
    unload: "zeModuleDestroy",
    failure: 0x7FFF_FFFE,
    waits_return_codes: true,
    launch_calls: |arguments| arguments + 2,
    saxpy: offload_kernels::saxpy::SPIRV,
    foreign_saxpy: offload_kernels::saxpy::PTX,
};

/// API 1.3, where a barrier has to follow each launch.
pub const OLD_ZE: Vendor = Vendor {
    builder: Builder::ze_old,
    start: "zeInit",
    launch_calls: |arguments| arguments + 3,
    ..ZE
};

type Open = fn(&Simulator) -> Result<Vec<Device>>;

/// Each simulated driver, and how to get its devices.
pub const EVERY_DRIVER: [(&Vendor, Open); 4] = [
    (&CUDA, open::<Cuda>),
    (&HSA, open::<Hsa>),
    (&ZE, open::<Ze>),
    (&OLD_ZE, open::<Ze>),
];

fn open<A: Api<Device: Into<Device>>>(sim: &Simulator) -> Result<Vec<Device>> {
    Ok(A::devices(sim.path())?
        .into_iter()
        .map(Into::into)
        .collect())
}

/// Defines tests that run on every simulator. Inside them, `A` is the [`Api`](crate::api::Api).
macro_rules! on_simulators {
    ($(fn $name:ident($rig:pat) $body:block)*) => {$(
        fn $name<A: $crate::api::Api>($rig: $crate::rig::Rig<A>) $body

        mod $name {
            simulator_targets!($name);
        }
    )*};
}

/// Defines tests that run on every simulator, and on the CPU.
macro_rules! on_every_device {
    ($(fn $name:ident($rig:pat) $body:block)*) => {$(
        fn $name<A: $crate::api::Api>($rig: $crate::rig::Rig<A>) $body

        mod $name {
            simulator_targets!($name);
            target!($name, cpu, Cpu, None);
            target!($name, offload_on_cpu, Through<$crate::api::Cpu>, None);
        }
    )*};
}

/// Defines slow tests that run once on every simulator, through `offload` and so through the backend.
macro_rules! once_per_simulator {
    ($(fn $name:ident($rig:pat) $body:block)*) => {$(
        fn $name<A: $crate::api::Api>($rig: $crate::rig::Rig<A>) $body

        mod $name {
            target!($name, offload_on_cuda, Through<$crate::api::Cuda>, Some(&$crate::targets::CUDA));
            target!($name, offload_on_hsa, Through<$crate::api::Hsa>, Some(&$crate::targets::HSA));
            target!($name, offload_on_ze, Through<$crate::api::Ze>, Some(&$crate::targets::ZE));
            target!($name, offload_on_old_ze, Through<$crate::api::Ze>, Some(&$crate::targets::OLD_ZE));
        }
    )*};
}

/// Defines tests that run on the CUDA simulator only.
macro_rules! on_cuda {
    ($(fn $name:ident($rig:pat) $body:block)*) => {$(
        fn $name<A: $crate::api::Api>($rig: $crate::rig::Rig<A>) $body

        mod $name {
            simulator_targets!($name, cuda, offload_on_cuda, Cuda, CUDA);
        }
    )*};
}

/// Defines tests that run on the HSA simulator only.
macro_rules! on_hsa {
    ($(fn $name:ident($rig:pat) $body:block)*) => {$(
        fn $name<A: $crate::api::Api>($rig: $crate::rig::Rig<A>) $body

        mod $name {
            simulator_targets!($name, hsa, offload_on_hsa, Hsa, HSA);
        }
    )*};
}

/// Defines tests that run on the Level Zero simulators only.
macro_rules! on_ze {
    ($(fn $name:ident($rig:pat) $body:block)*) => {$(
        fn $name<A: $crate::api::Api>($rig: $crate::rig::Rig<A>) $body

        mod $name {
            simulator_targets!($name, ze, offload_on_ze, Ze, ZE);
            simulator_targets!($name, old_ze, offload_on_old_ze, Ze, OLD_ZE);
        }
    )*};
}

macro_rules! simulator_targets {
    ($test:ident) => {
        simulator_targets!($test, cuda, offload_on_cuda, Cuda, CUDA);
        simulator_targets!($test, hsa, offload_on_hsa, Hsa, HSA);
        simulator_targets!($test, ze, offload_on_ze, Ze, ZE);
        simulator_targets!($test, old_ze, offload_on_old_ze, Ze, OLD_ZE);
    };
    ($test:ident, $alone:ident, $through:ident, $api:ident, $vendor:ident) => {
        target!($test, $alone, $api, Some(&$crate::targets::$vendor));
        target!(
            $test,
            $through,
            Through<$crate::api::$api>,
            Some(&$crate::targets::$vendor)
        );
    };
}

macro_rules! target {
    ($test:ident, $name:ident, $api:ident $(<$backend:ty>)?, $vendor:expr) => {
        #[test]
        fn $name() {
            let path = concat!(module_path!(), "::", stringify!($name));
            $crate::rig::Rig::run($vendor, path, super::$test::<$crate::api::$api $(<$backend>)?>);
        }
    };
}
