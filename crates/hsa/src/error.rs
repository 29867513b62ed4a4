//! Turns the runtime's status codes into errors.

use hsa_sys::hsa_status_t as Status;
use offload_core::backend::ErrorExt;

use crate::functions::Library;
use crate::{Error, ErrorKind, Result};

/// The name comes from our own table, so describing a failed start calls nothing.
#[cold]
pub(crate) fn from_status(function: &'static str, status: Status) -> Error {
    Error::driver(kind_of(status), function, status.0.into(), status.name())
}

fn kind_of(status: Status) -> ErrorKind {
    match status {
        Status::HSA_STATUS_ERROR_EXCEPTION
        | Status::HSA_STATUS_ERROR_FATAL
        | Status::HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION
        | Status::HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION
        | Status::HSA_STATUS_ERROR_MEMORY_FAULT
        // Someone has shut the runtime down more often than they started it.
        | Status::HSA_STATUS_ERROR_NOT_INITIALIZED => ErrorKind::DeviceLost,
        Status::HSA_STATUS_ERROR_OUT_OF_RESOURCES => ErrorKind::OutOfMemory,
        Status::HSA_STATUS_ERROR_INVALID_ALLOCATION => ErrorKind::TooLarge,
        Status::HSA_STATUS_ERROR_INVALID_SYMBOL_NAME => ErrorKind::NotFound,
        Status::HSA_STATUS_ERROR_VARIABLE_ALREADY_DEFINED
        | Status::HSA_STATUS_ERROR_VARIABLE_UNDEFINED => ErrorKind::Build,
        Status::HSA_STATUS_ERROR_INVALID_CODE_OBJECT => ErrorKind::InvalidImage,
        Status::HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS
        | Status::HSA_STATUS_ERROR_INVALID_ISA
        | Status::HSA_STATUS_ERROR_INVALID_ISA_NAME => ErrorKind::IncompatibleImage,
        _ => ErrorKind::Driver,
    }
}

/// Starts the runtime, and says in plain words why if it will not.
pub(crate) fn initialise(library: &Library) -> Result<()> {
    // SAFETY: `hsa_init` has no preconditions.
    unsafe { call!(library, hsa_init()) }.map_err(|error| match error.kind() {
        // ROCr gives this one code for every failure to reach the kernel driver.
        ErrorKind::OutOfMemory => error.explained(
            ErrorKind::Unavailable,
            "no AMD GPU was found; check that /dev/kfd exists and that this user may open it, \
             which usually takes the `render` group",
        ),
        _ => error,
    })
}
