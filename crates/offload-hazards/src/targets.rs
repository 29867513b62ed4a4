//! The simulated drivers, and the macros that run one test on each.

use offload_sim::Builder;

/// What a test needs to know about a simulated driver.
pub struct Vendor {
    pub builder: fn() -> Builder,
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
    /// The most driver calls that a launch with this many arguments may make.
    pub launch_calls: fn(arguments: u64) -> u64,
    /// The saxpy kernel as a single image for this driver, and as one for another vendor's.
    pub saxpy: &'static [u8],
    pub foreign_saxpy: &'static [u8],
}

pub const CUDA: Vendor = Vendor {
    builder: Builder::cuda,
    start: "cuInit",
    read_name: "cuDeviceGetName",
    allocate: "cuMemAlloc_v2",
    free: "cuMemFree_v2",
    free_pinned: "cuMemFreeHost",
    copy: "cuMemcpyAsync",
    unload: "cuModuleUnload",
    failure: 999,
    launch_calls: |_| 2,
    saxpy: offload_kernels::saxpy::PTX,
    foreign_saxpy: offload_kernels::saxpy::HSACO_GFX90A,
};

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

macro_rules! simulator_targets {
    ($test:ident) => {
        simulator_targets!($test, cuda, offload_on_cuda, Cuda, CUDA);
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
