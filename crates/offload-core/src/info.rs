//! What is known about a device. It is read once, when its driver starts.

use std::fmt;

/// A kind of device, and the crate that drives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// NVIDIA GPUs.
    Cuda,
    /// AMD GPUs.
    Hsa,
    /// Intel GPUs, through Level Zero.
    Ze,
    /// The host processor.
    Cpu,
}

impl Backend {
    /// The name that `OFFLOAD_DEVICE` uses.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Cuda => "cuda",
            Self::Hsa => "hsa",
            Self::Ze => "ze",
            Self::Cpu => "cpu",
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The facts that every device has, and a tree of its vendor's own.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The backend that drives the device.
    pub backend: Backend,
    /// Its position among that backend's devices.
    pub index: usize,
    /// The product name.
    pub name: String,
    /// Who makes it.
    pub vendor: String,
    /// The instruction set, as compilers name it: `sm_90` or `gfx942`, for instance.
    pub architecture: String,
    /// The driver's version, in the vendor's own form.
    pub driver_version: String,
    /// Bytes of device memory.
    pub total_memory: u64,
    /// Multiprocessors, compute units or cores.
    pub compute_units: u32,
    /// Whether kernels can use `double`.
    pub supports_f64: bool,
    /// The largest launch. A kernel's own limits can be lower.
    pub limits: Limits,
    /// Everything else that the driver tells.
    pub details: Vec<Info>,
}

impl DeviceInfo {
    /// A blank record, for a backend to fill in.
    #[doc(hidden)]
    pub fn new(backend: Backend, index: usize) -> Self {
        Self {
            backend,
            index,
            name: String::new(),
            vendor: String::new(),
            architecture: String::new(),
            driver_version: String::new(),
            total_memory: 0,
            compute_units: 0,
            supports_f64: false,
            limits: Limits::default(),
            details: Vec::new(),
        }
    }
}

/// Shows the device as `cuda:0 (NVIDIA H100)`.
impl fmt::Display for DeviceInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{} ({})", self.backend, self.index, self.name)
    }
}

/// The largest launch that a device or a kernel takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Items in one group, over all dimensions.
    pub group_items: u32,
    /// Items in one group, per dimension.
    pub group_size: [u32; 3],
    /// Groups in the grid, per dimension.
    pub groups: [u32; 3],
    /// Items in the grid, per dimension.
    pub grid_size: [u64; 3],
    /// Bytes of dynamic shared memory per group.
    pub shared_bytes: u32,
}

/// One node of a device's info tree.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Info {
    /// A `snake_case` name that ends in the unit, if there is one. It is unique among its siblings.
    pub key: String,
    /// The value, or the children.
    pub value: InfoValue,
}

impl Info {
    /// A node named `key`.
    pub fn new(key: impl Into<String>, value: InfoValue) -> Self {
        Self {
            key: key.into(),
            value,
        }
    }
}

/// The content of an [`Info`] node.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InfoValue {
    /// Yes or no.
    Flag(bool),
    /// A count, a size or a rate.
    Number(u64),
    /// A name or a version.
    Text(String),
    /// Further nodes.
    Group(Vec<Info>),
}
