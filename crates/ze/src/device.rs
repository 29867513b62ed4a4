//! A GPU or a part of one, before any context exists on it.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::{fmt, ptr};

use offload_core::backend::{self, WeakContext, lock};
use offload_image::spirv::Selected;
use ze_sys::ze_device_handle_t;

use crate::context::ContextParts;
use crate::driver::{DriverRecord, unpack_version};
use crate::engine::Engines;
use crate::error::count_then_fill;
use crate::functions::Library;
use crate::hal::LevelZero;
use crate::info::Properties;
use crate::timer::Timer;
use crate::{Context, DeviceInfo, Driver, Engine, Result, Version};

/// What discovery found out about one device.
pub(crate) struct DeviceRecord {
    raw: ze_device_handle_t,
    info: DeviceInfo,
    spirv_version: Version,
    sub_devices: Vec<DeviceRecord>,
    pub engines: Engines,
    pub timer: Timer,
    pub largest_allocation: u64,
    pub has_shared_memory: bool,
    /// Whether kernels can use any of the process's memory, with no help from the driver.
    pub reaches_all_host_memory: bool,
    /// The device memory that all of our contexts hold.
    pub allocated_bytes: AtomicU64,
    default_context: Mutex<WeakContext<LevelZero>>,
}

// SAFETY: any number of threads may use a device's handle at once.
unsafe impl Send for DeviceRecord {}
// SAFETY: as above.
unsafe impl Sync for DeviceRecord {}

impl DeviceRecord {
    pub fn read(
        library: &Library,
        driver: &DriverRecord,
        raw: ze_device_handle_t,
        index: usize,
    ) -> Result<Self> {
        let properties = Properties::read(library, driver.api_version, raw)?;
        // SAFETY: the device is live, and there is room for `count` handles.
        let sub_devices = count_then_fill(ptr::null_mut(), |count, parts| unsafe {
            call!(library, zeDeviceGetSubDevices(raw, count, parts))
        })?;
        let sub_devices: Vec<_> = sub_devices
            .into_iter()
            .map(|part| Self::read(library, driver, part, index))
            .collect::<Result<_>>()?;
        Ok(Self {
            raw,
            info: properties.info(driver, index, sub_devices.iter().map(|part| &part.info)),
            spirv_version: unpack_version(properties.module.spirvVersionSupported),
            sub_devices,
            engines: Engines::choose(&properties.queue_groups)?,
            timer: properties.timer,
            largest_allocation: properties.device.maxMemAllocSize,
            has_shared_memory: properties.has_shared_memory(),
            reaches_all_host_memory: properties.reaches_all_host_memory(),
            allocated_bytes: AtomicU64::new(0),
            default_context: Mutex::default(),
        })
    }
}

/// A GPU, or a sub-device of one.
#[derive(Clone, Copy)]
pub struct Device {
    pub(crate) driver: Driver,
    pub(crate) record: &'static DeviceRecord,
}

impl Device {
    /// What was read about the device when its driver started. A sub-device has its root's index.
    #[inline]
    pub fn info(self) -> &'static DeviceInfo {
        &self.record.info
    }

    /// The device's driver.
    pub fn driver(self) -> Driver {
        self.driver
    }

    /// The parts of the device that can be used by themselves, such as its tiles.
    pub fn sub_devices(self) -> impl ExactSizeIterator<Item = Self> + Clone {
        let parts = self.record.sub_devices.iter();
        parts.map(move |record| Self { record, ..self })
    }

    /// The newest SPIR-V that the device takes.
    pub fn spirv_version(self) -> Version {
        self.record.spirv_version
    }

    /// Whether [`Engine::Copy`] is hardware of its own.
    pub fn has_copy_engine(self) -> bool {
        self.record.engines.has_copy_engine()
    }

    /// How many hardware queues `engine` has: at least one.
    pub fn hardware_queues(self, engine: Engine) -> u32 {
        self.record.engines.group(engine).hardware_queues
    }

    /// Whether this device can reach the memory of `peer` without going through the host. No device is
    /// its own peer. This crate's copies between contexts go through the host all the same.
    ///
    /// Calls `zeDeviceCanAccessPeer`. Intel's driver may answer by trying a copy, which waits for the
    /// device's earlier work.
    ///
    /// # Errors
    ///
    /// [Any call's errors](crate::Error).
    #[doc(alias = "zeDeviceCanAccessPeer")]
    pub fn can_access_peer(self, peer: Self) -> Result<bool> {
        backend::enter()?;
        if self == peer || self.driver != peer.driver {
            return Ok(false);
        }
        // Intel's driver may keep its answers in a map that has no lock, whatever the API promises.
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let _turn = lock(&ONE_AT_A_TIME);
        let (library, mut can) = (&self.driver.loader.0.library, 0);
        // SAFETY: both devices are of one driver, and the pointer is valid.
        unsafe {
            call!(
                library,
                zeDeviceCanAccessPeer(self.as_raw(), peer.as_raw(), &mut can)
            )
        }?;
        Ok(can != 0)
    }

    /// The device's default context. While any handle to it is alive, every call returns the same.
    ///
    /// # Errors
    ///
    /// As [`create_context`](Self::create_context).
    pub fn context(self) -> Result<Context> {
        WeakContext::share(&self.record.default_context, || ContextParts::create(self)).map(Context)
    }

    /// A new context that nobody else shares. Calls `zeContextCreate`, and then `zeEventPoolCreate`
    /// and `zeMemAllocHost` for its own events and timestamps.
    ///
    /// # Errors
    ///
    /// `DeviceLost` until a device that has hung is reset, or [any call's errors](crate::Error).
    #[doc(alias = "zeContextCreate")]
    pub fn create_context(self) -> Result<Context> {
        backend::enter()?;
        ContextParts::create(self).map(Context)
    }

    /// Fails, saying why, unless `image` is well formed and holds code for this device.
    ///
    /// Only the driver can tell which device a native binary is for, so any of those passes.
    ///
    /// # Errors
    ///
    /// `InvalidImage` if it is malformed, `TooLarge` past the readers' limits, or `IncompatibleImage`.
    pub fn check_image(self, image: impl AsRef<[u8]>) -> Result<()> {
        self.select(image.as_ref()).map(drop)
    }

    /// The driver's handle.
    pub fn as_raw(self) -> ze_device_handle_t {
        self.record.raw
    }

    pub(crate) fn select(self, image: &[u8]) -> Result<Selected<'_>> {
        let Version { major, minor } = self.spirv_version();
        offload_image::spirv::select(image, (major, minor)).map_err(backend::image_error)
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self.record, other.record)
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({})", self.info())
    }
}
