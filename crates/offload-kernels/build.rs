//! Builds each kernel source for the CPU, and pairs it with its committed GPU images.

use offload_build::{Build, Error};

const SOURCES: [&str; 6] = [
    "conformance",
    "doubles",
    "globals",
    "histogram",
    "matmul",
    "saxpy",
];

fn main() -> Result<(), Error> {
    for name in SOURCES {
        let output = Build::new(format!("kernels/{name}.c"))
            .prebuilt(format!("images/{name}.bundle"))
            .crate_path("::offload_core")
            .host_library(true)
            .compile()?;
        let library = output.host_library.unwrap_or_default();
        println!("cargo::rustc-env={name}_HOST_LIBRARY={}", library.display());
    }
    Ok(())
}
