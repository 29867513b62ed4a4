//! Raw bindings to Level Zero, loaded at run time.
//!
//! They cover `ze_api.h` of specification 1.12, but for the tracing layer's types. Building needs
//! no SDK, and a program starts with no loader.
//!
//! - Enums and status codes are newtypes with their constants under their C names, such as
//!   [`ze_result_t::ZE_RESULT_SUCCESS`]. A driver may return values that the header does not know.
//! - As in C, a `*_flag_t` is one bit and a `*_flags_t` is a plain `u32`: write `(A | B).0`.
//! - A struct's default is all zeros, so set its `stype`.
//! - [`Api`] has a field for each function.
//! - The `ddi` feature adds the `*_dditable_t` tables of `ze_ddi.h`, through which the loader finds
//!   a driver's functions. Only a program that implements a driver needs them.
//!
//! ```no_run
//! use ze_sys::{Api, LIBRARY_NAMES, ze_init_flag_t, ze_result_t};
//!
//! // SAFETY: this is the Level Zero loader.
//! let api = unsafe { Api::open(LIBRARY_NAMES[0]) }?;
//! let init = api.zeInit.ok_or("the loader lacks zeInit")?;
//! // SAFETY: `zeInit` has no preconditions.
//! let status = unsafe { init(ze_init_flag_t::ZE_INIT_FLAG_GPU_ONLY.0) };
//! if status != ze_result_t::ZE_RESULT_SUCCESS {
//!     eprintln!("zeInit: {}", status.name().unwrap_or("unknown error"));
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod generated;

pub use generated::*;

/// The loader library's usual names on this platform, best first.
pub const LIBRARY_NAMES: &[&str] = if cfg!(windows) {
    &["ze_loader.dll"]
} else {
    &["libze_loader.so.1", "libze_loader.so"]
};

/// Packs a version, as the C macro of this name does. Later versions give greater numbers.
#[allow(non_snake_case)]
pub const fn ZE_MAKE_VERSION(major: u32, minor: u32) -> u32 {
    (major << 16) | (minor & 0xffff)
}

/// The major part of a packed version.
#[allow(non_snake_case)]
pub const fn ZE_MAJOR_VERSION(version: u32) -> u32 {
    version >> 16
}

/// The minor part of a packed version.
#[allow(non_snake_case)]
pub const fn ZE_MINOR_VERSION(version: u32) -> u32 {
    version & 0xffff
}
