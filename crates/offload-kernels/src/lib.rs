//! The kernels of offload's examples and conformance suite. **Internal:** they may change in any
//! release.
//!
//! Each module is one C file in `kernels/`, whose comments say what each kernel does. The CPU
//! version is built with this crate. The GPU images are committed in `images/`, so that building
//! needs no clang: `cargo xtask regen-kernels` rewrites them, and this crate does not build while
//! one is older than its source.

macro_rules! kernels {
    ($name:literal) => {
        include!(concat!(env!("OUT_DIR"), "/", $name, ".rs"));

        /// The kernels as PTX, without a final NUL.
        pub const PTX: &[u8] = include_bytes!(concat!("../images/", $name, ".ptx"));
        /// The kernels as SPIR-V.
        pub const SPIRV: &[u8] = include_bytes!(concat!("../images/", $name, ".spv"));
        /// The kernels as a code object for AMD's gfx90a.
        pub const HSACO_GFX90A: &[u8] =
            include_bytes!(concat!("../images/", $name, ".gfx90a.hsaco"));
        /// The path of the CPU version as a shared library, for the simulated drivers.
        pub const HOST_LIBRARY: &str = env!(concat!($name, "_HOST_LIBRARY"));
    };
}

/// `y += a * x`.
pub mod saxpy {
    kernels!("saxpy");
}

/// Counts how often each byte value occurs.
///
/// [`COUNT_BYTES`](histogram::COUNT_BYTES) adds a chunk to 256 32-bit counts, with any
/// one-dimensional launch; a group per 64 KiB suits every device. Before they can overflow,
/// [`FLUSH_COUNTS`](histogram::FLUSH_COUNTS) moves them into 64-bit totals, with 256 items.
pub mod histogram {
    kernels!("histogram");
}

/// A tiled matrix product.
pub mod matmul {
    kernels!("matmul");

    /// Launch groups of `TILE` by `TILE` items, with x over the product's columns and y over its rows.
    pub const TILE: u32 = 16;
}

/// One kernel for each thing that every device must do.
pub mod conformance {
    kernels!("conformance");
}

/// Kernels that use two module variables: `counter`, a `u32` that starts at 7, and `table`, a
/// `[u32; 4]` that starts at `[10, 20, 30, 40]`.
pub mod globals {
    kernels!("globals");
}

/// Double-precision math, which some Intel GPUs lack.
pub mod doubles {
    kernels!("doubles");
}
