//! Raw bindings to NVRTC, NVIDIA's run-time compiler, loaded at run time.
//!
//! They cover the whole of `nvrtc.h` 13.0, and have the same form as those of `cuda-sys`. The `nvrtc`
//! feature of the `cuda` crate is the safe layer above.

mod generated;

pub use generated::*;

/// The library's usual names on this platform, newest first.
pub const LIBRARY_NAMES: &[&str] = if cfg!(windows) {
    &[
        "nvrtc64_130_0.dll",
        "nvrtc64_120_0.dll",
        "nvrtc64_112_0.dll",
    ]
} else {
    &[
        "libnvrtc.so.13",
        "libnvrtc.so.12",
        "libnvrtc.so.11.2",
        "libnvrtc.so",
    ]
};

/// The name of the library that NVRTC of this version loads when it first compiles.
pub fn builtins_name(major: u32, minor: u32) -> String {
    if cfg!(windows) {
        format!("nvrtc-builtins64_{major}{minor}.dll")
    } else {
        format!("libnvrtc-builtins.so.{major}.{minor}")
    }
}
