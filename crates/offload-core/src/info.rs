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
    /// The API that drives it.
    pub platform: Platform,
    /// The product name.
    pub name: String,
    /// Who makes it.
    pub vendor: String,
    /// The maker's PCI vendor ID, or 0 if it has none.
    pub vendor_id: u32,
    /// Text that tells it from every other device, and stays the same across runs.
    pub uid: String,
    /// The instruction set, as compilers name it: `sm_90` or `gfx942`, for instance.
    pub architecture: String,
    /// The driver's version, in the vendor's own form.
    pub driver_version: String,
    /// Bytes of device memory.
    pub total_memory: u64,
    /// Bytes in the largest buffer.
    pub max_allocation: u64,
    /// Bits in a device address.
    pub address_bits: u32,
    /// The highest clock rate of its cores, if the driver tells.
    pub clock_mhz: Option<u32>,
    /// The highest clock rate of its memory, if the driver tells.
    pub memory_clock_mhz: Option<u32>,
    /// Multiprocessors, compute units or cores.
    pub compute_units: u32,
    /// How it computes.
    pub arithmetic: Arithmetic,
    /// Which of the optional operations it has.
    pub capabilities: Capabilities,
    /// The largest launch. A kernel's own limits can be lower.
    pub limits: Limits,
    /// Everything else that the driver tells.
    pub details: Vec<Info>,
}

impl DeviceInfo {
    /// Whether kernels can use `double`.
    pub fn supports_f64(&self) -> bool {
        self.arithmetic.f64.is_some()
    }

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
            platform: Platform::default(),
            vendor_id: 0,
            uid: String::new(),
            max_allocation: 0,
            address_bits: usize::BITS,
            clock_mhz: None,
            memory_clock_mhz: None,
            arithmetic: Arithmetic::default(),
            capabilities: Capabilities::default(),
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

/// The API through which a device is driven.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Platform {
    /// `CUDA`, for instance.
    pub name: String,
    /// Who implements it.
    pub vendor: String,
    /// The version of the API that the driver has.
    pub version: String,
}

impl Platform {
    #[doc(hidden)]
    pub fn new(name: &str, vendor: &str, version: impl fmt::Display) -> Self {
        Self {
            name: name.into(),
            vendor: vendor.into(),
            version: version.to_string(),
        }
    }
}

/// The operations that not every device has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Capabilities {
    /// Without it, `alloc_shared` fails as unsupported.
    pub shared_allocation: bool,
    /// Without it, `register` fails as unsupported.
    pub register: bool,
    /// Whether shared memory moves to the side that uses it. If not, `prefetch` does nothing.
    pub migration: bool,
    /// Whether `alloc_ordered` uses a pool of the driver's. If not, it is `alloc`.
    pub ordered_allocation: bool,
    /// Whether the driver compiles graphs. If not, a replay queues their steps again.
    pub native_graphs: bool,
}

/// What a device's instructions do with each type of number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Arithmetic {
    /// Half precision, if it has that.
    pub f16: Option<FloatSupport>,
    /// Single precision, if it has that.
    pub f32: Option<FloatSupport>,
    /// Double precision, if it has that.
    pub f64: Option<FloatSupport>,
    /// How many numbers one item's instruction works on.
    pub vector_widths: VectorWidths,
}

/// The parts of IEEE 754 that a device has for one precision.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct FloatSupport {
    /// Subnormal numbers.
    pub denormals: bool,
    /// Infinities and quiet NaNs.
    pub inf_nan: bool,
    /// Rounding to the nearest even number.
    pub round_to_nearest: bool,
    /// Rounding towards zero.
    pub round_to_zero: bool,
    /// Rounding towards either infinity.
    pub round_to_inf: bool,
    /// Fused multiply-add.
    pub fma: bool,
    /// Correctly rounded division and square root.
    pub exact_divide_sqrt: bool,
    /// Whether the basic operations are done in software.
    pub emulated: bool,
}

impl FloatSupport {
    /// All of it, in hardware.
    #[doc(hidden)]
    pub const FULL: Self = Self {
        denormals: true,
        inf_nan: true,
        round_to_nearest: true,
        round_to_zero: true,
        round_to_inf: true,
        fma: true,
        exact_divide_sqrt: true,
        emulated: false,
    };
}

/// Lanes per instruction for each type, or 0 if the device lacks the type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is named after its type")]
pub struct VectorWidths {
    pub i8: u32,
    pub i16: u32,
    pub i32: u32,
    pub i64: u32,
    pub f16: u32,
    pub f32: u32,
    pub f64: u32,
}

impl Arithmetic {
    /// Arithmetic whose instructions work on vectors of `bytes`. On a GPU, where each item is a lane
    /// of its own, that is 0.
    #[doc(hidden)]
    pub fn new([f16, f32, f64]: [Option<FloatSupport>; 3], bytes: u32) -> Self {
        let lanes = |size: u32| (bytes / size).max(1);
        let float_lanes = |support: Option<_>, size| support.map_or(0, |_| lanes(size));
        let vector_widths = VectorWidths {
            i8: lanes(1),
            i16: lanes(2),
            i32: lanes(4),
            i64: lanes(8),
            f16: float_lanes(f16, 2),
            f32: float_lanes(f32, 4),
            f64: float_lanes(f64, 8),
        };
        Self {
            f16,
            f32,
            f64,
            vector_widths,
        }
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
    #[doc(hidden)]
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
