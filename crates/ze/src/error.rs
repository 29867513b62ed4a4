//! Calls the driver, and turns its status codes into errors.

use std::ptr;

use offload_core::backend::ErrorExt;
use ze_sys::{Api, ze_result_t as Status};

use crate::{Error, ErrorKind, Result};

/// The name of a function, from [`listed`](crate::loader::listed).
#[derive(Clone, Copy)]
pub(crate) struct Function(pub &'static str);

/// Calls a driver function. With `or CODE`, that code gives `Ok(false)` and success `Ok(true)`.
macro_rules! call {
    ($caller:expr, $function:ident $arguments:tt) => {
        call!($caller, $function $arguments, or ZE_RESULT_SUCCESS).map(drop)
    };
    ($caller:expr, $function:ident($($argument:expr),* $(,)?), or $($tolerated:ident)|+) => {{
        let (caller, name) = ($caller, $crate::loader::listed::$function);
        match $crate::error::Caller::api(caller).$function {
            Some(function) => match function($($argument),*) {
                ze_sys::ze_result_t::ZE_RESULT_SUCCESS => Ok(true),
                status if [$(ze_sys::ze_result_t::$tolerated),+].contains(&status) => Ok(false),
                status => Err($crate::error::Caller::failure(caller, name, status)),
            },
            None => Err($crate::error::missing(name)),
        }
    }};
}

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

/// Whoever a call is made for: a context, which a fatal code loses, or the bare loader.
pub(crate) trait Caller {
    fn api(&self) -> &Api;

    fn failure(&self, function: Function, status: Status) -> Error {
        from_status(function, status)
    }
}

impl Caller for Api {
    fn api(&self) -> &Api {
        self
    }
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

/// Checks the status of a function that is not in the loader's table.
pub(crate) fn succeeded(caller: &impl Caller, function: Function, status: Status) -> Result<()> {
    match status {
        Status::ZE_RESULT_SUCCESS => Ok(()),
        _ => Err(caller.failure(function, status)),
    }
}

#[cold]
pub(crate) fn from_status(Function(function): Function, status: Status) -> Error {
    Error::driver(kind_of(status), function, status.0.into(), status.name())
}

#[cold]
pub(crate) fn missing(Function(function): Function) -> Error {
    Error::new(
        ErrorKind::Unsupported,
        format!("the loader lacks {function}"),
    )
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
