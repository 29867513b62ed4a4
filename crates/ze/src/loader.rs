//! Opens the loader library and discovers its drivers.

use std::ffi::{OsStr, c_void};
use std::io;
use std::path::Path;
use std::{fmt, ptr};

use offload_core::backend::{BoundsSink, Caller, Discover, Drivers, ErrorExt};
use ze_sys::ze_result_t as Status;
use ze_sys::{Api, ze_driver_handle_t, ze_init_driver_type_flag_t, ze_init_flag_t};

use crate::driver::DriverRecord;
use crate::error::count_then_fill;
use crate::functions::Library;
use crate::{Device, Driver, Error, ErrorKind, Result};

static LOADERS: Drivers<LoaderRecord> = Drivers::empty();

/// `zelLoaderTranslateHandle`, from `ze_loader.h`.
type TranslateHandle = unsafe extern "C" fn(u32, *mut c_void, *mut *mut c_void) -> Status;
const ZEL_HANDLE_DRIVER: u32 = 0;

/// An opened loader.
pub(crate) struct OpenLoader {
    pub library: Library,
    /// A driver that is opened directly lacks this, and wraps no handle.
    translate_handle: Option<TranslateHandle>,
    pub bounds: BoundsSink,
}

impl OpenLoader {
    /// The driver's own handle. A loader that has several drivers may give out wrappers instead.
    pub fn unwrapped(&self, driver: ze_driver_handle_t) -> Result<ze_driver_handle_t> {
        let mut own = driver.cast();
        if let Some(translate) = self.translate_handle {
            // SAFETY: the handle is a driver's, and the pointer is valid.
            let status = unsafe { translate(ZEL_HANDLE_DRIVER, driver.cast(), &mut own) };
            let function = self.library.zelLoaderTranslateHandle();
            self.library.check_status(function, status, [])?;
        }
        Ok(own.cast())
    }
}

/// What discovery found. It lives as long as the process, because the library is never closed.
pub(crate) struct LoaderRecord {
    pub library: Library,
    drivers: Vec<DriverRecord>,
    failures: Vec<Error>,
}

impl Discover for LoaderRecord {
    const NAME: &str = "Level Zero";
    const VARIABLE: &str = "OFFLOAD_ZE_LIBRARY";
    const LIBRARIES: &[&str] = ze_sys::LIBRARY_NAMES;
    const REMEDY: &str = "Install the Level Zero loader and Intel's GPU driver, \
                          or give the loader's path in OFFLOAD_ZE_LIBRARY";
    type Library = (Api, Option<TranslateHandle>, BoundsSink);

    unsafe fn open(path: &OsStr) -> Result<Self::Library, impl fmt::Display> {
        // SAFETY: the caller vouches for the library, and so for the function's signature. `Api`
        // never closes the library, so the function outlives this second handle to it.
        unsafe {
            let (api, again) = (
                Api::open(path)?,
                libloading::Library::new(path).map_err(io::Error::other)?,
            );
            let translate_handle = again
                .get(b"zelLoaderTranslateHandle")
                .ok()
                .map(|found| *found);
            io::Result::Ok((api, translate_handle, BoundsSink::of(path)))
        }
    }

    fn start((api, translate_handle, bounds): Self::Library) -> Result<Self> {
        let loader = OpenLoader {
            library: Library::new(api)?,
            translate_handle,
            bounds,
        };
        let (mut drivers, mut failures, mut devices) = (Vec::new(), Vec::new(), 0);
        for (position, raw) in initialise(&loader.library)?.into_iter().enumerate() {
            match DriverRecord::read(&loader, raw, devices) {
                Ok(driver) => {
                    devices += driver.devices.len();
                    drivers.push(driver);
                }
                Err(cause) => failures.push(cause.explained(
                    ErrorKind::Unavailable,
                    format_args!("Level Zero driver {position} is unusable"),
                )),
            }
        }
        if devices == 0 {
            // The last failure lends its call and code, and the others their words.
            let all = failures.into_iter();
            return Err(all
                .reduce(|earlier, later| later.explained(ErrorKind::Unavailable, earlier))
                .unwrap_or_else(|| Error::new(ErrorKind::Unavailable, "no device was found")));
        }
        Ok(Self {
            library: loader.library,
            drivers,
            failures,
        })
    }
}

/// Starts the GPU drivers, and lists them. Handles from the two ways of doing so must not be mixed.
fn initialise(library: &Library) -> Result<Vec<ze_driver_handle_t>> {
    if library.zeInitDrivers.is_some() {
        let mut wanted = tagged!(ze_init_driver_type_desc_t: ZE_STRUCTURE_TYPE_INIT_DRIVER_TYPE_DESC {
            flags: ze_init_driver_type_flag_t::ZE_INIT_DRIVER_TYPE_FLAG_GPU.0,
        });
        let drivers = count_then_fill(ptr::null_mut(), |count, drivers| {
            // SAFETY: there is room for `count` handles, and the other pointers are valid.
            let known = unsafe {
                call!(
                    library,
                    zeInitDrivers(count, drivers, &mut wanted),
                    allow = [
                        Status::ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
                        Status::ZE_RESULT_ERROR_UNINITIALIZED
                    ]
                )
            }?;
            // A new loader has the function even if none of its drivers does.
            if !known {
                *count = 0;
            }
            Ok(())
        })?;
        if !drivers.is_empty() {
            return Ok(drivers);
        }
    }
    // SAFETY: `zeInit` has no preconditions.
    unsafe { call!(library, zeInit(ze_init_flag_t::ZE_INIT_FLAG_GPU_ONLY.0)) }.map_err(
        |cause| {
            let advice = "no driver found a GPU; check that Intel's driver is installed, \
                      and on Linux that you may open /dev/dri/renderD*";
            cause.explained(ErrorKind::Unavailable, advice)
        },
    )?;
    // SAFETY: there is room for `count` handles.
    count_then_fill(ptr::null_mut(), |count, drivers| unsafe {
        call!(library, zeDriverGet(count, drivers))
    })
}

/// A Level Zero loader whose drivers have started. At least one of them has a device.
///
/// Each library is started once. A failure is remembered, and is the answer to every later attempt.
#[derive(Clone, Copy)]
pub struct Loader(pub(crate) &'static LoaderRecord);

impl Loader {
    /// The names of all the loader's and the drivers' functions that this crate calls.
    #[doc(hidden)]
    pub const FUNCTIONS: &[&str] = Library::FUNCTIONS;

    /// The installed loader, or the one whose path is in `OFFLOAD_ZE_LIBRARY`.
    ///
    /// Calls `zeInitDrivers` where a driver has it, and otherwise `zeInit` and `zeDriverGet`. It then
    /// reads each driver's devices with `zeDeviceGet`.
    ///
    /// # Errors
    ///
    /// `Unavailable` if the library is missing or no driver has a device, `Forked` or `InCallback`.
    #[doc(alias = "zeInit", alias = "zeInitDrivers")]
    #[doc(alias = "zeDriverGet", alias = "zeDeviceGet")]
    pub fn system() -> Result<Self> {
        LOADERS.system().map(Self)
    }

    /// The loader library at `path`.
    ///
    /// # Errors
    ///
    /// As [`system`](Self::system).
    ///
    /// # Safety
    ///
    /// This runs the library's code. Whatever Level Zero functions it exports must behave as
    /// `ze_api.h` says.
    pub unsafe fn open(path: impl AsRef<Path>) -> Result<Self> {
        // SAFETY: the caller vouches for the library.
        unsafe { LOADERS.at(path.as_ref().as_os_str()) }.map(Self)
    }

    /// The drivers that work.
    pub fn drivers(self) -> impl ExactSizeIterator<Item = Driver> + Clone {
        self.0.drivers.iter().map(move |record| Driver {
            loader: self,
            record,
        })
    }

    /// Why each of the other drivers does not.
    pub fn failures(self) -> &'static [Error] {
        &self.0.failures
    }

    /// The root devices of all drivers that work. Listing them creates no context.
    pub fn devices(self) -> impl ExactSizeIterator<Item = Device> + Clone {
        let devices: Vec<_> = self.drivers().flat_map(Driver::devices).collect();
        devices.into_iter()
    }

    /// The device at `index` of [`devices`](Self::devices).
    ///
    /// # Errors
    ///
    /// `Unavailable` if there is none.
    pub fn device(self, index: usize) -> Result<Device> {
        let mut devices = self.drivers().flat_map(Driver::devices);
        devices.nth(index).ok_or_else(|| {
            let count = self.devices().len();
            let message =
                format!("there is no Level Zero device {index}: the drivers have {count}");
            Error::new(ErrorKind::Unavailable, message)
        })
    }

    /// The loader's function table, for calls that this crate does not wrap.
    #[inline]
    pub fn as_raw(self) -> &'static Api {
        &self.0.library
    }
}

impl fmt::Debug for Loader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loader")
            .field("drivers", &self.drivers().collect::<Vec<_>>())
            .field("failures", &self.failures())
            .finish()
    }
}
