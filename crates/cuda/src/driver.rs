//! Opens the driver library and discovers its devices.

use std::ffi::OsStr;
use std::fmt;
use std::path::Path;

use cuda_sys::Api;
use offload_core::backend::{BoundsSink, Discover, Drivers};

use crate::device::DeviceRecord;
use crate::functions::Library;
use crate::{Device, Error, ErrorKind, Result, Version, error};

static DRIVERS: Drivers<DriverRecord> = Drivers::empty();

const OLDEST_SUPPORTED: Version = Version {
    major: 11,
    minor: 4,
};

/// What discovery found. It lives as long as the process, because the library is never closed.
pub(crate) struct DriverRecord {
    pub library: Library,
    pub bounds: BoundsSink,
    version: Version,
    pub devices: Box<[DeviceRecord]>,
}

impl Discover for DriverRecord {
    const NAME: &str = "CUDA";
    const VARIABLE: &str = "OFFLOAD_CUDA_LIBRARY";
    const LIBRARIES: &[&str] = cuda_sys::LIBRARY_NAMES;
    const REMEDY: &str = "Install NVIDIA's driver, or give its path in OFFLOAD_CUDA_LIBRARY";
    type Library = (Api, BoundsSink);

    unsafe fn open(path: &OsStr) -> Result<Self::Library, impl fmt::Display> {
        // SAFETY: the caller vouches for the library, and `Api` never closes it.
        unsafe { Api::open(path).map(|api| (api, BoundsSink::of(path))) }
    }

    fn start((api, bounds): Self::Library) -> Result<Self> {
        let unavailable = |message: String| Error::new(ErrorKind::Unavailable, message);
        // A 32-bit driver has narrower device addresses than the bindings, and no unified addressing.
        if usize::BITS < 64 {
            return Err(unavailable("only 64-bit programs are supported".into()));
        }
        let library = Library::new(api)?;
        error::initialise(&library)?;

        let (mut number, mut count) = (0, 0);
        // SAFETY: the driver has started, and the pointer is valid.
        unsafe { call!(library, cuDriverGetVersion(&mut number)) }?;
        let number = number.unsigned_abs();
        let version = Version {
            major: number / 1000,
            minor: number % 1000 / 10,
        };
        if version < OLDEST_SUPPORTED {
            return Err(unavailable(format!(
                "it is for CUDA {version}, but {OLDEST_SUPPORTED} is needed"
            )));
        }
        // SAFETY: as above.
        unsafe { call!(library, cuDeviceGetCount(&mut count)) }?;
        if count < 1 {
            return Err(unavailable("no device was found".into()));
        }
        let devices = (0..count).map(|index| DeviceRecord::read(&library, version, index));
        let devices = devices.collect::<Result<_>>()?;
        Ok(Self {
            library,
            bounds,
            version,
            devices,
        })
    }
}

/// A CUDA driver that has started.
///
/// Each library is started once. A failure is remembered, and is the answer to every later attempt.
#[derive(Clone, Copy)]
pub struct Driver(pub(crate) &'static DriverRecord);

impl Driver {
    /// The names of all the driver functions that this crate calls.
    #[doc(hidden)]
    pub const FUNCTIONS: &[&str] = Library::FUNCTIONS;

    /// The installed driver, or the one whose path is in `OFFLOAD_CUDA_LIBRARY`.
    ///
    /// Calls `cuInit`, and reads each device's attributes.
    ///
    /// # Errors
    ///
    /// `Unavailable` if there is no library or no device, or if the driver is older than CUDA 11.4
    /// or does not start. The message says which.
    #[doc(alias = "cuInit")]
    pub fn system() -> Result<Self> {
        DRIVERS.system().map(Self)
    }

    /// The driver library at `path`.
    ///
    /// # Errors
    ///
    /// As [`system`](Self::system).
    ///
    /// # Safety
    ///
    /// This runs the library's code. Whatever CUDA functions it exports must behave as `cuda.h` says.
    pub unsafe fn open(path: impl AsRef<Path>) -> Result<Self> {
        // SAFETY: the caller vouches for the library.
        unsafe { DRIVERS.at(path.as_ref().as_os_str()) }.map(Self)
    }

    /// The newest CUDA version that the driver supports.
    pub fn version(self) -> Version {
        self.0.version
    }

    /// All devices. Listing them creates no context.
    pub fn devices(self) -> impl ExactSizeIterator<Item = Device> + Clone {
        self.0.devices.iter().map(move |record| Device {
            driver: self,
            record,
        })
    }

    /// The device at `index`.
    ///
    /// # Errors
    ///
    /// `Unavailable` if there is none.
    #[doc(alias = "cuDeviceGet")]
    pub fn device(self, index: usize) -> Result<Device> {
        self.devices().nth(index).ok_or_else(|| {
            let message = format!(
                "there is no CUDA device {index}: the driver has {}",
                self.0.devices.len()
            );
            Error::new(ErrorKind::Unavailable, message)
        })
    }

    /// The driver's function table, for calls that this crate does not wrap.
    #[inline]
    pub fn as_raw(self) -> &'static Api {
        &self.0.library
    }
}

impl fmt::Debug for Driver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Driver(CUDA {})", self.version())
    }
}
