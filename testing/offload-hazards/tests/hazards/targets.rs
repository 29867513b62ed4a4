//! The simulated drivers, and the macros that run one test on each.

use std::path::Path;

use offload::{Backend, Device, Result, cuda, hsa, ze};
use offload_sim::Builder;

/// What a test needs to know about a simulated driver.
pub struct Vendor {
    pub backend: Backend,
    pub builder: fn() -> Builder,
    /// Opens the driver's library at this path, and lists its devices.
    pub devices: fn(&Path) -> Result<Vec<Device>>,
    /// The driver functions that the backend calls.
    pub functions: &'static [&'static str],
    /// The only name that the driver's library has in a container.
    pub versioned_name: &'static str,
    /// The driver functions that start it, read a device's name, allocate and free device memory,
    /// allocate and free pinned memory, queue a copy and unload a module.
    pub start: &'static str,
    pub read_name: &'static str,
    pub allocate: &'static str,
    pub free: &'static str,
    pub allocate_pinned: &'static str,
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
    devices: |library| {
        // SAFETY: the tests open simulators, and files that hold no code of their own.
        let driver = unsafe { cuda::Driver::open(library) }?;
        Ok(driver.devices().map(Device::from).collect())
    },
    functions: cuda::Driver::FUNCTIONS,
    versioned_name: "libcuda.so.1",
    start: "cuInit",
    read_name: "cuDeviceGetName",
    allocate: "cuMemAlloc_v2",
    free: "cuMemFree_v2",
    allocate_pinned: "cuMemHostAlloc",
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
    devices: |library| {
        // SAFETY: the tests open simulators, and files that hold no code of their own.
        let driver = unsafe { hsa::Runtime::open(library) }?;
        Ok(driver.devices().map(Device::from).collect())
    },
    functions: hsa::Runtime::FUNCTIONS,
    versioned_name: "libhsa-runtime64.so.1",
    start: "hsa_init",
    read_name: "hsa_agent_get_info",
    allocate: "hsa_amd_memory_pool_allocate",
    free: "hsa_amd_memory_pool_free",
    allocate_pinned: "hsa_amd_memory_pool_allocate",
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
    devices: |library| {
        // SAFETY: the tests open simulators, and files that hold no code of their own.
        let driver = unsafe { ze::Loader::open(library) }?;
        Ok(driver.devices().map(Device::from).collect())
    },
    functions: ze::Loader::FUNCTIONS,
    versioned_name: "libze_loader.so.1",
    start: "zeInitDrivers",
    read_name: "zeDeviceGetProperties",
    allocate: "zeMemAllocDevice",
    free: "zeMemFree",
    allocate_pinned: "zeMemAllocHost",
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

pub const EVERY_VENDOR: [&Vendor; 4] = [&CUDA, &HSA, &ZE, &OLD_ZE];

/// Makes the tests `$test::$target`, each of which runs the function `$test` with a `Rig`.
macro_rules! run_on {
    ($test:ident, $($targets:tt)*) => {
        run_on!(#[cfg(test)] $test, $($targets)*);
    };
    (#[$attribute:meta] $test:ident, $($target:ident: $vendor:expr),*) => {
        mod $test {
            #[allow(unused_imports, reason = "the CPU has no vendor")]
            use $crate::targets::*;
            $(
                #[test]
                #[$attribute]
                fn $target() -> anyhow::Result<()> {
                    let path = concat!(module_path!(), "::", stringify!($target));
                    super::$test(&$crate::rig::Rig::new($vendor, path))
                }
            )*
        }
    };
}

macro_rules! on_every_device {
    ($($test:ident),* $(,)?) => {$(
        run_on!($test, cuda: Some(&CUDA), hsa: Some(&HSA), ze: Some(&ZE), old_ze: Some(&OLD_ZE),
            cpu: None);
    )*};
}

macro_rules! on_simulators {
    ($($(#[$attribute:meta])? $test:ident),* $(,)?) => {$(
        run_on!($(#[$attribute])? $test,
            cuda: Some(&CUDA), hsa: Some(&HSA), ze: Some(&ZE), old_ze: Some(&OLD_ZE));
    )*};
}

macro_rules! on_cuda {
    ($($test:ident),* $(,)?) => { $(run_on!($test, cuda: Some(&CUDA));)* };
}

macro_rules! on_hsa {
    ($($test:ident),* $(,)?) => { $(run_on!($test, hsa: Some(&HSA));)* };
}

macro_rules! on_ze {
    ($($test:ident),* $(,)?) => { $(run_on!($test, ze: Some(&ZE), old_ze: Some(&OLD_ZE));)* };
}

macro_rules! on_cpu {
    ($($test:ident),* $(,)?) => { $(run_on!($test, cpu: None);)* };
}
