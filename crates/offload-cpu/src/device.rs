//! The host processor, before any context exists on it.

use std::env::consts::ARCH;
use std::fmt;
use std::num::NonZero;
use std::sync::{LazyLock, Mutex};

use offload_core::backend::{self, WeakContext};
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

use crate::context::HostContext;
use crate::hal::Cpu;
use crate::{
    Arithmetic, Backend, Context, DeviceInfo, Error, ErrorKind, FloatSupport, Image, Info,
    InfoValue, MemoryUsage, Platform, Result, threads,
};

/// As on most GPUs, so that what runs here runs there. C kernels size their per-item storage by it.
const GROUP_ITEMS: u32 = 1024;
const SHARED_BYTES: u32 = 1 << 20;

static INFO: LazyLock<DeviceInfo> = LazyLock::new(read_info);
static SHARED_CONTEXT: LazyLock<Mutex<WeakContext<Cpu>>> = LazyLock::new(Mutex::default);

/// The host processor.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Device(());

impl Device {
    /// The one host device.
    pub fn host() -> Self {
        Self(())
    }

    /// What is known about the processor. It is read once.
    #[inline]
    pub fn info(self) -> &'static DeviceInfo {
        &INFO
    }

    /// The default context. While any handle to it is alive, every call returns the same one.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if `OFFLOAD_CPU_THREADS` is no number of threads. `InCallback` or `Forked`, as for
    /// [any call](crate::Error).
    pub fn context(self) -> Result<Context> {
        WeakContext::share(&SHARED_CONTEXT, || Ok(self.create_context()?.0)).map(Context)
    }

    /// A new context that nobody else shares.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if `OFFLOAD_CPU_THREADS` is no number of threads. `InCallback` or `Forked`, as for
    /// [any call](crate::Error).
    pub fn create_context(self) -> Result<Context> {
        backend::enter()?;
        threads::count()?;
        Ok(Context(backend::Context::new(HostContext::default())))
    }

    /// Always `false`: there is one host device, and no device is its own peer.
    pub fn can_access_peer(self, _peer: Self) -> Result<bool> {
        Ok(false)
    }

    /// Fails unless `image` has something for the host.
    pub fn check_image(self, image: Image<'_>) -> Result<()> {
        if image.host_kernels().is_empty() && image.host_globals().is_empty() {
            let message = "the image has no host kernels, and the CPU cannot run GPU code: \
                           add them with `Image::with_host`, or build the image with offload-build";
            return Err(Error::new(ErrorKind::IncompatibleImage, message));
        }
        Ok(())
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({})", self.info())
    }
}

pub(crate) fn memory_usage() -> MemoryUsage {
    let system = System::new_with_specifics(
        RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram()),
    );
    let mut usage = MemoryUsage::default();
    (usage.free, usage.total) = (system.available_memory(), system.total_memory());
    usage
}

fn read_info() -> DeviceInfo {
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
    let text = |read: fn(&sysinfo::Cpu) -> &str, otherwise: &str| {
        let text = system.cpus().first().map(|cpu| read(cpu).trim());
        text.filter(|text| !text.is_empty())
            .unwrap_or(otherwise)
            .to_owned()
    };
    let mut info = DeviceInfo::new(Backend::Cpu, 0);
    info.name = text(sysinfo::Cpu::brand, "host processor");
    info.vendor = text(sysinfo::Cpu::vendor_id, "unknown");
    info.architecture = ARCH.into();
    info.driver_version = env!("CARGO_PKG_VERSION").into();
    // Where the system hides its size, leave it to the allocator to refuse.
    info.total_memory = NonZero::new(memory_usage().total).map_or(isize::MAX as u64, NonZero::get);
    info.compute_units = threads::count().unwrap_or(1);
    info.platform = Platform::new("Host", "offload", &info.driver_version);
    info.vendor_id = match info.vendor.as_str() {
        "GenuineIntel" => 0x8086,
        "AuthenticAMD" => 0x1022,
        _ => 0,
    };
    info.uid = "host".into();
    info.max_allocation = info.total_memory;
    info.arithmetic = arithmetic();
    info.capabilities.shared_allocation = true;
    info.capabilities.register = true;
    info.limits.group_items = GROUP_ITEMS;
    info.limits.group_size = [GROUP_ITEMS; 3];
    info.limits.groups = [u32::MAX; 3];
    info.limits.grid_size = [u64::from(u32::MAX) * u64::from(GROUP_ITEMS); 3];
    info.limits.shared_bytes = SHARED_BYTES;
    info.details = vec![
        Info::new(
            "operating_system",
            InfoValue::Text(std::env::consts::OS.into()),
        ),
        Info::new(
            "logical_cores",
            InfoValue::Number(system.cpus().len() as u64),
        ),
    ];
    info
}

#[cfg(target_arch = "x86_64")]
fn arithmetic() -> Arithmetic {
    let mut float = FloatSupport::FULL;
    float.fma = is_x86_feature_detected!("fma");
    let vector_bytes = if is_x86_feature_detected!("avx512bw") {
        64
    } else if is_x86_feature_detected!("avx2") {
        32
    } else {
        16
    };
    Arithmetic::new([None, Some(float), Some(float)], vector_bytes)
}

#[cfg(not(target_arch = "x86_64"))]
fn arithmetic() -> Arithmetic {
    let (float, vector_bytes) = (
        Some(FloatSupport::FULL),
        if cfg!(target_feature = "neon") { 16 } else { 0 },
    );
    Arithmetic::new([None, float, float], vector_bytes)
}
