//! One of a loader's drivers.

use std::{fmt, ptr};

use offload_core::backend::BoundsSink;
use ze_sys::{
    ZE_MAJOR_VERSION, ZE_MINOR_VERSION, ze_api_version_t, ze_driver_extension_properties_t,
    ze_driver_handle_t,
};

use crate::device::DeviceRecord;
use crate::error::count_then_fill;
use crate::external_pointers::ExternalPointers;
use crate::info::text;
use crate::loader::OpenLoader;
use crate::{Device, Loader, Result, Version};

/// The first API with in-order immediate lists. Waiting for a list came one version earlier.
const IN_ORDER_LISTS: Version = Version { major: 1, minor: 7 };
/// The build of Intel's release 23.30, from which on a kernel that is given imported memory gets the
/// host's address for it, and not the device's.
const HOST_ADDRESSES_SINCE: u16 = 26918;

/// A version as the API packs it into one number.
pub(crate) fn unpack_version(version: u32) -> Version {
    Version {
        major: ZE_MAJOR_VERSION(version),
        minor: ZE_MINOR_VERSION(version),
    }
}

/// What discovery found out about one driver.
pub(crate) struct DriverRecord {
    raw: ze_driver_handle_t,
    pub api_version: Version,
    pub version: String,
    extensions: Vec<String>,
    /// Whether an immediate list can keep its own order, and be waited for.
    pub in_order_lists: bool,
    /// Whether the loader stands between us and the driver's own handles.
    pub has_wrapped_handles: bool,
    pub external_pointers: Option<ExternalPointers>,
    /// Whether it gives a kernel the device's address of imported memory.
    pub translates_imports: bool,
    pub bounds: BoundsSink,
    pub devices: Vec<DeviceRecord>,
}

// SAFETY: any number of threads may use a driver's handle at once.
unsafe impl Send for DriverRecord {}
// SAFETY: as above.
unsafe impl Sync for DriverRecord {}

impl DriverRecord {
    /// Reads all of a driver or none of it. Its devices are numbered from `first_index`.
    pub fn read(loader: &OpenLoader, raw: ze_driver_handle_t, first_index: usize) -> Result<Self> {
        let library = &loader.library;
        let mut api_version = ze_api_version_t::default();
        // SAFETY: the driver has started, and the pointer is valid.
        unsafe { call!(library, zeDriverGetApiVersion(raw, &mut api_version)) }?;
        let api_version = unpack_version(api_version.0);

        let mut properties = tagged!(ze_driver_properties_t: ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES);
        // SAFETY: as above.
        unsafe { call!(library, zeDriverGetProperties(raw, &mut properties)) }?;
        // The API only promises that the number rises. This is how Intel packs it.
        let [major, minor, high, low] = properties.driverVersion.to_be_bytes();
        let build = u16::from_be_bytes([high, low]);

        let blank = ze_driver_extension_properties_t::default();
        // SAFETY: there is room for `count` extensions.
        let extensions = count_then_fill(blank, |count, extensions| unsafe {
            call!(
                library,
                zeDriverGetExtensionProperties(raw, count, extensions)
            )
        })?;

        let unwrapped = loader.unwrapped(raw)?;
        let mut driver = Self {
            raw,
            api_version,
            bounds: loader.bounds,
            version: format!("{major}.{minor}.{build}"),
            extensions: extensions.iter().map(|found| text(&found.name)).collect(),
            in_order_lists: api_version >= IN_ORDER_LISTS
                && library.zeCommandListHostSynchronize.is_some(),
            has_wrapped_handles: unwrapped != raw,
            external_pointers: ExternalPointers::find(library, raw, unwrapped)?,
            // A driver that was built from source may have no number.
            translates_imports: api_version < IN_ORDER_LISTS
                && (1..HOST_ADDRESSES_SINCE).contains(&build),
            devices: Vec::new(),
        };
        // SAFETY: there is room for `count` handles.
        let devices = count_then_fill(ptr::null_mut(), |count, devices| unsafe {
            call!(library, zeDeviceGet(raw, count, devices))
        })?;
        driver.devices = (first_index..)
            .zip(devices)
            .map(|(index, device)| DeviceRecord::read(library, &driver, device, index))
            .collect::<Result<_>>()?;
        Ok(driver)
    }

    /// `name` is as the bindings have it, with a final NUL.
    pub fn has_extension(&self, name: &[u8]) -> bool {
        let mut known = self.extensions.iter();
        known.any(|known| name.strip_suffix(b"\0") == Some(known.as_bytes()))
    }
}

/// A driver that works, from [`Loader::drivers`].
#[derive(Clone, Copy)]
pub struct Driver {
    pub(crate) loader: Loader,
    pub(crate) record: &'static DriverRecord,
}

impl Driver {
    /// The version of the API that the driver implements. Its loader may know a newer one.
    pub fn version(self) -> Version {
        self.record.api_version
    }

    /// The names of the driver's extensions.
    pub fn extensions(self) -> &'static [String] {
        &self.record.extensions
    }

    /// The driver's root devices.
    pub fn devices(self) -> impl ExactSizeIterator<Item = Device> + Clone {
        self.record.devices.iter().map(move |record| Device {
            driver: self,
            record,
        })
    }

    /// The driver's loader.
    pub fn loader(self) -> Loader {
        self.loader
    }

    /// The loader's handle for the driver.
    pub fn as_raw(self) -> ze_driver_handle_t {
        self.record.raw
    }
}

impl PartialEq for Driver {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self.record, other.record)
    }
}

impl Eq for Driver {}

impl fmt::Debug for Driver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Driver({}, API {})", self.record.version, self.version())
    }
}
