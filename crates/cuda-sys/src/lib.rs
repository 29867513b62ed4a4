//! Raw bindings to the CUDA driver API, loaded at run time.
//!
//! They cover the whole of `cuda.h` 13.0. Building needs no toolkit, and a program starts with no
//! driver. The `cuda` crate is the safe layer above.
//!
//! - Enums and status codes are newtypes with their constants under their C names, such as
//!   [`CUresult::CUDA_SUCCESS`]. A driver may return values that the header does not know.
//! - [`Api`] has a field for each function, named as the exported symbol: `cuMemAlloc_v2` where C
//!   code writes `cuMemAlloc`. It also has the earlier versions that drivers from 11.4 on export,
//!   such as `cuCtxCreate_v2` beside `cuCtxCreate_v4`.
//! - Stream 0 is the legacy default stream. Pass [`CU_STREAM_PER_THREAD`] for the per-thread one.
//!
//! ```no_run
//! use cuda_sys::{Api, CUresult, LIBRARY_NAMES};
//!
//! // SAFETY: this is NVIDIA's driver.
//! let api = unsafe { Api::open(LIBRARY_NAMES[0]) }?;
//! let init = api.cuInit.ok_or("the driver lacks cuInit")?;
//! // SAFETY: `cuInit` has no preconditions.
//! let status = unsafe { init(0) };
//! if status != CUresult::CUDA_SUCCESS {
//!     eprintln!("cuInit: {}", status.name().unwrap_or("unknown error"));
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod generated;

use std::ffi::c_void;
use std::ptr::without_provenance_mut;

pub use generated::*;

/// The driver library's usual names on this platform, best first.
pub const LIBRARY_NAMES: &[&str] = if cfg!(windows) {
    &["nvcuda.dll"]
} else {
    &["libcuda.so.1", "libcuda.so"]
};

// The header defines the rest with casts, which bindgen does not translate.

/// The default stream that synchronizes with all blocking streams.
pub const CU_STREAM_LEGACY: CUstream = without_provenance_mut(1);
/// The calling thread's own default stream.
pub const CU_STREAM_PER_THREAD: CUstream = without_provenance_mut(2);

/// Ends the `extra` list of a launch.
pub const CU_LAUNCH_PARAM_END: *mut c_void =
    without_provenance_mut(CU_LAUNCH_PARAM_END_AS_INT as usize);
/// In the `extra` list of a launch, precedes the address of the packed arguments.
pub const CU_LAUNCH_PARAM_BUFFER_POINTER: *mut c_void =
    without_provenance_mut(CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT as usize);
/// In the `extra` list of a launch, precedes the address of the packed arguments' size.
pub const CU_LAUNCH_PARAM_BUFFER_SIZE: *mut c_void =
    without_provenance_mut(CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT as usize);

/// Stands for the host where a device is expected.
pub const CU_DEVICE_CPU: CUdevice = -1;
/// Stands for no device.
pub const CU_DEVICE_INVALID: CUdevice = -2;
