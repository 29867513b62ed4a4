//! Tensors in Python capsules. Each function's caller has the interpreter's lock, and a live object.

use std::ffi::CStr;

use offload::dlpack::Tensor;
use offload::{Error, ErrorKind, Result};

use crate::cpython::*;

const VERSIONED: &CStr = c"dltensor_versioned";
const UNVERSIONED: &CStr = c"dltensor";

/// Takes the tensor out of a capsule. The new name tells the producer not to delete it.
pub unsafe fn take(capsule: Object) -> Result<Tensor> {
    let open = |name: &CStr, used: &'static CStr| {
        // SAFETY: the capsule is a live object, and its new name is static.
        unsafe {
            (PyCapsule_IsValid(capsule, name.as_ptr()) != 0).then(|| {
                let managed = PyCapsule_GetPointer(capsule, name.as_ptr());
                PyCapsule_SetName(capsule, used.as_ptr());
                managed
            })
        }
    };
    if let Some(managed) = open(VERSIONED, c"used_dltensor_versioned") {
        // SAFETY: the name says what it holds, and nobody else can open it now.
        unsafe { Tensor::from_raw(managed.cast()) }
    } else if let Some(managed) = open(UNVERSIONED, c"used_dltensor") {
        // SAFETY: as above.
        unsafe { Tensor::from_raw_unversioned(managed.cast()) }
    } else {
        Err(Error::new(
            ErrorKind::InvalidInput,
            "not an unused DLPack capsule",
        ))
    }
}

/// A capsule for the consumer whose stream this is, or null if Python has raised an error.
pub unsafe fn lend(tensor: Tensor, stream: Option<i64>, is_versioned: bool) -> Result<Object> {
    unsafe extern "C" fn delete_unless_used(capsule: Object) {
        // SAFETY: Python calls this with its lock, before it frees the capsule.
        drop(unsafe { take(capsule) });
    }
    // SAFETY: the consumer vouches for its stream, and the capsule's name is static.
    unsafe {
        let (managed, name) = match is_versioned {
            true => (unlocked(|| tensor.into_raw(stream))?.cast(), VERSIONED),
            false => (
                unlocked(|| tensor.into_raw_unversioned(stream))?.cast(),
                UNVERSIONED,
            ),
        };
        Ok(PyCapsule_New(managed, name.as_ptr(), delete_unless_used))
    }
}
