//! Turns the driver's status codes into errors.

use cuda_sys::CUresult;
use offload_core::backend::ErrorExt;

use crate::functions::Library;
use crate::{Error, ErrorKind, Result};

#[cold]
pub(crate) fn from_status(function: &'static str, status: CUresult) -> Error {
    Error::driver(kind_of(status), function, status.0.into(), status.name())
}

fn kind_of(status: CUresult) -> ErrorKind {
    match status {
        // After these, cuda.h says, the context cannot be used again.
        CUresult::CUDA_ERROR_CONTAINED
        | CUresult::CUDA_ERROR_ILLEGAL_ADDRESS
        | CUresult::CUDA_ERROR_LAUNCH_TIMEOUT
        | CUresult::CUDA_ERROR_ASSERT
        | CUresult::CUDA_ERROR_HARDWARE_STACK_ERROR
        | CUresult::CUDA_ERROR_ILLEGAL_INSTRUCTION
        | CUresult::CUDA_ERROR_MISALIGNED_ADDRESS
        | CUresult::CUDA_ERROR_INVALID_ADDRESS_SPACE
        | CUresult::CUDA_ERROR_INVALID_PC
        | CUresult::CUDA_ERROR_LAUNCH_FAILED
        | CUresult::CUDA_ERROR_TENSOR_MEMORY_LEAK
        | CUresult::CUDA_ERROR_MPS_CLIENT_TERMINATED
        | CUresult::CUDA_ERROR_EXTERNAL_DEVICE
        // After these, nobody knows which results are right.
        | CUresult::CUDA_ERROR_ECC_UNCORRECTABLE
        | CUresult::CUDA_ERROR_NVLINK_UNCORRECTABLE
        // After these, its handles are gone: someone reset it, or the driver is shutting down.
        | CUresult::CUDA_ERROR_CONTEXT_IS_DESTROYED
        | CUresult::CUDA_ERROR_DEINITIALIZED => ErrorKind::DeviceLost,
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => ErrorKind::OutOfMemory,
        CUresult::CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE => ErrorKind::TooLarge,
        CUresult::CUDA_ERROR_NOT_FOUND => ErrorKind::NotFound,
        CUresult::CUDA_ERROR_INVALID_PTX => ErrorKind::Build,
        CUresult::CUDA_ERROR_INVALID_IMAGE | CUresult::CUDA_ERROR_INVALID_SOURCE => ErrorKind::InvalidImage,
        CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU | CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION => {
            ErrorKind::IncompatibleImage
        }
        CUresult::CUDA_ERROR_NOT_SUPPORTED
        | CUresult::CUDA_ERROR_PEER_ACCESS_UNSUPPORTED
        | CUresult::CUDA_ERROR_UNSUPPORTED_LIMIT => ErrorKind::Unsupported,
        _ => ErrorKind::Driver,
    }
}

/// Starts the driver, and says in plain words why if it will not.
pub(crate) fn initialise(library: &Library) -> Result<()> {
    // SAFETY: `cuInit` has no preconditions.
    unsafe { call!(library, cuInit(0)) }.map_err(|error| {
        let advice = match CUresult(error.code().unwrap_or(0) as _) {
            CUresult::CUDA_ERROR_NO_DEVICE => {
                "no device was found; check `nvidia-smi` and CUDA_VISIBLE_DEVICES"
            }
            CUresult::CUDA_ERROR_STUB_LIBRARY => {
                "this is the toolkit's stub library; take it off the library path"
            }
            CUresult::CUDA_ERROR_SYSTEM_DRIVER_MISMATCH => {
                "the library and the kernel module differ in version; after an update, reboot"
            }
            _ => return error,
        };
        error.explained(ErrorKind::Unavailable, advice)
    })
}
