//! Intel's extension for host memory that the driver did not allocate, from its `zex_driver.h`.

use std::ffi::{CStr, c_void};
use std::{mem, ptr};

use offload_core::backend::Caller;
use ze_sys::ze_driver_handle_t;
use ze_sys::ze_result_t as Status;

use crate::Result;
use crate::functions::Library;
use crate::memory::pointer;
use crate::raw_context::RawContext;

type Import = unsafe extern "C" fn(ze_driver_handle_t, *mut c_void, usize) -> Status;
type Release = unsafe extern "C" fn(ze_driver_handle_t, *mut c_void) -> Status;

/// One driver's functions for importing and releasing memory.
#[derive(Clone, Copy)]
pub(crate) struct ExternalPointers {
    /// The driver's own handle. These calls bypass the loader, which may have wrapped it.
    driver: ze_driver_handle_t,
    import: Import,
    release: Release,
}

// SAFETY: any number of threads may use a driver's handle at once.
unsafe impl Send for ExternalPointers {}
// SAFETY: as above.
unsafe impl Sync for ExternalPointers {}

impl ExternalPointers {
    pub fn find(
        library: &Library,
        driver: ze_driver_handle_t,
        unwrapped: ze_driver_handle_t,
    ) -> Result<Option<Self>> {
        if library.zeDriverGetExtensionFunctionAddress.is_none() {
            return Ok(None);
        }
        let address_of = |name: &CStr| {
            let (name, mut address) = (name.as_ptr(), ptr::null_mut());
            // SAFETY: the driver is live, the name ends in a NUL, and the pointer is valid.
            unsafe {
                call!(
                    library,
                    zeDriverGetExtensionFunctionAddress(driver, name, &mut address),
                    allow = [
                        Status::ZE_RESULT_ERROR_INVALID_ARGUMENT,
                        Status::ZE_RESULT_ERROR_UNSUPPORTED_FEATURE
                    ]
                )
            }
            .map(|found| if found { address } else { ptr::null_mut() })
        };
        let import = address_of(c"zexDriverImportExternalPointer")?;
        let release = address_of(c"zexDriverReleaseImportedPointer")?;
        // SAFETY: each address is null, or that of a function with this signature.
        let functions = unsafe {
            mem::transmute::<*mut c_void, Option<Import>>(import)
                .zip(mem::transmute::<*mut c_void, Option<Release>>(release))
        };
        Ok(functions.map(|(import, release)| Self {
            driver: unwrapped,
            import,
            release,
        }))
    }

    /// # Safety
    ///
    /// `address` is host memory, valid for `bytes` until it has been released.
    pub unsafe fn import(self, context: &RawContext, address: u64, bytes: usize) -> Result<()> {
        // SAFETY: the driver is live, and the caller keeps the memory valid.
        let status = unsafe { (self.import)(self.driver, pointer(address), bytes) };
        let function = context.library().zexDriverImportExternalPointer();
        context.check_status(function, status, []).map(drop)
    }

    /// # Safety
    ///
    /// `address` was imported, and no work uses it.
    pub unsafe fn release(self, context: &RawContext, address: u64) -> Result<()> {
        // SAFETY: the driver is live, and the caller vouches for the address.
        let status = unsafe { (self.release)(self.driver, pointer(address)) };
        let function = context.library().zexDriverReleaseImportedPointer();
        context.check_status(function, status, []).map(drop)
    }
}
