//! Raw bindings to AMD's HSA runtime, loaded at run time.
//!
//! They cover the whole of `hsa.h` and `hsa_ext_amd.h` from ROCr 6.3.3, for 64-bit little-endian
//! machines. Building needs no ROCm, and a program starts with no runtime.
//!
//! - Enums and status codes are newtypes with their constants under their C names, such as
//!   [`hsa_status_t::HSA_STATUS_SUCCESS`]. A runtime may return values that the header does not
//!   know. [`hsa_status_t`] also holds the extensions' codes.
//! - Where C passes one of AMD's enums as a standard one, rewrap its value:
//!   `hsa_agent_info_t(hsa_amd_agent_info_t::HSA_AMD_AGENT_INFO_CHIP_ID.0)`.
//! - [`Api`] has a field for each function.
//!
//! ```no_run
//! use hsa_sys::{Api, LIBRARY_NAMES, hsa_status_t};
//!
//! let name = LIBRARY_NAMES.first().ok_or("this platform has no HSA runtime")?;
//! // SAFETY: this is AMD's runtime.
//! let api = unsafe { Api::open(name) }?;
//! let init = api.hsa_init.ok_or("the runtime lacks hsa_init")?;
//! // SAFETY: `hsa_init` has no preconditions.
//! let status = unsafe { init() };
//! if status != hsa_status_t::HSA_STATUS_SUCCESS {
//!     eprintln!("hsa_init: {}", status.name().unwrap_or("unknown error"));
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod generated;

pub use generated::*;

/// The runtime library's usual names on this platform, best first. Windows has none.
pub const LIBRARY_NAMES: &[&str] = if cfg!(windows) {
    &[]
} else {
    &["libhsa-runtime64.so.1", "libhsa-runtime64.so"]
};
