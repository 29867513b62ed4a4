//! A GPU, before any context exists on it.

use std::ffi::c_int;
use std::fmt;
use std::sync::Mutex;

use cuda_sys::{CUdevice, CUdevice_attribute as Attribute};
use offload_core::backend::{self, WeakContext};
use offload_image::cuda::Selected;

use crate::cooperation::CLUSTERS_SINCE;
use crate::functions::Library;
use crate::hal::Cuda;
use crate::info::Query;
use crate::raw_context::RawContext;
use crate::{Context, DeviceInfo, Driver, Result, Version};

/// What discovery found out about one device.
pub(crate) struct DeviceRecord {
    raw: CUdevice,
    info: DeviceInfo,
    compute_capability: (u32, u32),
    pub cooperative_launch: bool,
    pub cluster_launch: bool,
    /// In bytes, as `cuMemAllocPitch` promises it.
    pub row_alignment: u32,
    /// Held while a limit of any of the device's contexts is read or set.
    pub limits_lock: Mutex<()>,
    primary: Mutex<WeakContext<Cuda>>,
}

impl DeviceRecord {
    pub fn read(library: &Library, version: Version, index: c_int) -> Result<Self> {
        let mut device = 0;
        // SAFETY: the driver has started, and the pointer is valid.
        unsafe { call!(library, cuDeviceGet(&mut device, index)) }?;
        let query = Query { library, device };
        let has = |attribute| query.attribute(attribute).map(|value| value != 0);
        let compute_capability = query.compute_capability()?;
        Ok(Self {
            raw: device,
            info: query.info(index as usize, version, compute_capability)?,
            compute_capability,
            cooperative_launch: has(Attribute::CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH)?,
            cluster_launch: version >= CLUSTERS_SINCE
                && has(Attribute::CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH)?,
            row_alignment: query.attribute(Attribute::CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT)?,
            limits_lock: Mutex::default(),
            primary: Mutex::default(),
        })
    }
}

/// An NVIDIA GPU.
#[derive(Clone, Copy)]
pub struct Device {
    pub(crate) driver: Driver,
    pub(crate) record: &'static DeviceRecord,
}

impl Device {
    /// What was read about the device when its driver started.
    #[inline]
    pub fn info(self) -> &'static DeviceInfo {
        &self.record.info
    }

    /// The compute capability: `(9, 0)` for `sm_90`.
    pub fn compute_capability(self) -> (u32, u32) {
        self.record.compute_capability
    }

    /// The device's driver.
    pub fn driver(self) -> Driver {
        self.driver
    }

    /// The primary context, which the CUDA runtime, cuBLAS and PyTorch use too.
    ///
    /// While any handle to it is alive, every call returns the same context.
    ///
    /// Calls `cuDevicePrimaryCtxRetain`.
    ///
    /// # Errors
    ///
    /// [Any call's errors](crate::Error).
    #[doc(alias = "cuDevicePrimaryCtxRetain")]
    pub fn context(self) -> Result<Context> {
        WeakContext::share(&self.record.primary, || RawContext::retain_primary(self)).map(Context)
    }

    /// A new context that nobody else shares.
    ///
    /// Calls `cuCtxCreate`.
    ///
    /// # Errors
    ///
    /// [Any call's errors](crate::Error).
    #[doc(alias = "cuCtxCreate")]
    pub fn create_context(self) -> Result<Context> {
        backend::enter()?;
        RawContext::create(self).map(Context)
    }

    /// Whether this device can reach the memory of `peer` without going through the host.
    ///
    /// Calls `cuDeviceCanAccessPeer`.
    ///
    /// # Errors
    ///
    /// [Any call's errors](crate::Error).
    #[doc(alias = "cuDeviceCanAccessPeer")]
    pub fn can_access_peer(self, peer: Self) -> Result<bool> {
        backend::enter()?;
        if self == peer || !self.shares_driver_with(peer) {
            return Ok(false);
        }
        let mut can = 0;
        // SAFETY: both devices are this driver's, and the pointer is valid.
        unsafe {
            call!(
                self.driver.0.library,
                cuDeviceCanAccessPeer(&mut can, self.as_raw(), peer.as_raw())
            )
        }?;
        Ok(can != 0)
    }

    /// Checks that `image` holds code for this device and its driver, with no driver call.
    ///
    /// # Errors
    ///
    /// `InvalidImage` if it is malformed, `IncompatibleImage` if it has no such code, and
    /// `TooLarge` if it is over the limits on an image's size.
    pub fn check_image(self, image: impl AsRef<[u8]>) -> Result<()> {
        self.select(image.as_ref()).map(drop)
    }

    /// The driver's handle.
    pub fn as_raw(self) -> CUdevice {
        self.record.raw
    }

    pub(crate) fn select(self, image: &[u8]) -> Result<Selected<'_>> {
        let driver = self.driver.version();
        let (sm, driver) = (self.compute_capability(), (driver.major, driver.minor));
        offload_image::cuda::select_for_driver(image, sm, driver).map_err(backend::image_error)
    }

    pub(crate) fn shares_driver_with(self, other: Self) -> bool {
        std::ptr::eq(self.driver.0, other.driver.0)
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.record, other.record)
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({})", self.info())
    }
}
