//! The two shapes that all of HSA's queries have: get an attribute, and visit a list.

use std::ffi::c_void;

use hsa_sys::hsa_status_t as Status;
use offload_core::bytemuck::{self, Pod};

use crate::Result;

/// What the runtime calls for each element of a list.
pub(crate) type Visitor<T> = Option<unsafe extern "C" fn(T, *mut c_void) -> Status>;

/// The value that `get` writes through the pointer that it is given, which is valid for a `T`.
pub(crate) fn value<T: Pod>(get: impl FnOnce(*mut c_void) -> Result<()>) -> Result<T> {
    let mut value: T = bytemuck::Zeroable::zeroed();
    get((&raw mut value).cast())?;
    Ok(value)
}

/// `None` if the attribute is newer than the runtime.
pub(crate) fn if_known<T>(answer: Result<T>) -> Result<Option<T>> {
    let unknown = Status::HSA_STATUS_ERROR_INVALID_ARGUMENT.0.into();
    match answer {
        Err(error) if error.code() == Some(unknown) => Ok(None),
        answer => answer.map(Some),
    }
}

/// The elements that `iterate` visits. It must pass the pointer to the visitor, and keep neither.
pub(crate) fn list<T>(
    iterate: impl FnOnce(Visitor<T>, *mut c_void) -> Result<()>,
) -> Result<Vec<T>> {
    unsafe extern "C" fn push<T>(element: T, elements: *mut c_void) -> Status {
        // SAFETY: this is the vector below, which nothing else touches during the visit.
        unsafe { &mut *elements.cast::<Vec<T>>() }.push(element);
        Status::HSA_STATUS_SUCCESS
    }
    let mut elements = Vec::new();
    iterate(Some(push::<T>), (&raw mut elements).cast())?;
    Ok(elements)
}

/// The text in a character array, which ends in a NUL unless it is full.
pub(crate) fn text(characters: &[u8]) -> String {
    let text = characters.split(|&byte| byte == 0).next();
    String::from_utf8_lossy(text.unwrap_or_default()).into_owned()
}
