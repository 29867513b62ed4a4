//! The conventions of the API's calls, and its status codes as errors.

use std::ptr;

use offload_core::backend::ErrorExt;
use ze_sys::ze_result_t as Status;

use crate::{Error, ErrorKind, Result};

/// One of the API's structs, with its `stype` and the given fields. The others are zero.
macro_rules! tagged {
    ($name:ident: $stype:ident $({ $($field:ident $(: $value:expr)?),* $(,)? })?) => {
        ze_sys::$name {
            stype: ze_sys::ze_structure_type_t::$stype,
            $($($field $(: $value)?,)*)?
            ..Default::default()
        }
    };
}

/// Makes a call that gives a count, and then again to fill that many copies of `blank`.
///
/// `fill` gets either a count of zero and a null pointer, or a pointer to as many as it counts.
pub(crate) fn count_then_fill<T: Clone, Count: Copy + Default + TryInto<usize>>(
    blank: T,
    mut fill: impl FnMut(&mut Count, *mut T) -> Result<()>,
) -> Result<Vec<T>> {
    let mut count = Count::default();
    fill(&mut count, ptr::null_mut())?;
    let len = |count: Count| count.try_into().unwrap_or(usize::MAX);
    let mut items = Vec::new();
    items
        .try_reserve_exact(len(count))
        .map_err(|cause| Error::new(ErrorKind::OutOfMemory, cause))?;
    items.resize(len(count), blank);
    if !items.is_empty() {
        fill(&mut count, items.as_mut_ptr())?;
        items.truncate(len(count));
    }
    Ok(items)
}

#[cold]
pub(crate) fn from_status(function: &'static str, status: Status) -> Error {
    Error::driver(kind_of(status), function, status.0.into(), status.name())
}

fn kind_of(status: Status) -> ErrorKind {
    match status {
        Status::ZE_RESULT_ERROR_DEVICE_LOST | Status::ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET => {
            ErrorKind::DeviceLost
        }
        Status::ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY
        | Status::ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY => ErrorKind::OutOfMemory,
        Status::ZE_RESULT_ERROR_UNSUPPORTED_SIZE => ErrorKind::TooLarge,
        Status::ZE_RESULT_ERROR_MODULE_BUILD_FAILURE
        | Status::ZE_RESULT_ERROR_MODULE_LINK_FAILURE
        | Status::ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED => ErrorKind::Build,
        // We have checked its structure, so it is for another device or driver.
        Status::ZE_RESULT_ERROR_INVALID_NATIVE_BINARY => ErrorKind::IncompatibleImage,
        Status::ZE_RESULT_ERROR_INVALID_KERNEL_NAME
        | Status::ZE_RESULT_ERROR_INVALID_GLOBAL_NAME => ErrorKind::NotFound,
        Status::ZE_RESULT_ERROR_UNSUPPORTED_FEATURE
        | Status::ZE_RESULT_ERROR_UNSUPPORTED_VERSION => ErrorKind::Unsupported,
        _ => ErrorKind::Driver,
    }
}
