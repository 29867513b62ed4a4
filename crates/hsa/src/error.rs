//! Calls the runtime, and turns its status codes into errors.

use hsa_sys::hsa_status_t as Status;
use offload_core::backend::ErrorExt;

use crate::driver::Library;
use crate::{Error, ErrorKind, Result};

/// Calls a runtime function, and gives what it returns.
macro_rules! invoke {
    ($caller:expr, $function:ident($($argument:expr),* $(,)?)) => {{
        // Naming the constant proves that `Library::new` has checked for the function.
        let () = $crate::driver::required::$function;
        let api = $crate::error::Caller::library($caller).api();
        api.$function.unwrap_unchecked()($($argument),*)
    }};
}

/// Calls a runtime function that returns a status.
macro_rules! call {
    ($caller:expr, $function:ident $arguments:tt) => {{
        let caller = $caller;
        match invoke!(caller, $function $arguments) {
            hsa_sys::hsa_status_t::HSA_STATUS_SUCCESS => Ok(()),
            status => Err($crate::error::Caller::failure(caller, stringify!($function), status)),
        }
    }};
}

/// Whoever a call is made for: a context, which a fatal code loses, or the bare runtime.
pub(crate) trait Caller {
    fn library(&self) -> &Library;

    fn failure(&self, function: &'static str, status: Status) -> Error {
        from_status(function, status)
    }
}

impl Caller for Library {
    #[inline]
    fn library(&self) -> &Library {
        self
    }
}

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
        Status::HSA_STATUS_ERROR_VARIABLE_UNDEFINED => ErrorKind::Build,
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
