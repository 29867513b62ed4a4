//! Builds the kernels of the benchmark's programs.

fn main() -> Result<(), offload_build::Error> {
    offload_build::Build::new("native/kernels.c")
        .amd_gpus(["gfx90a"])
        .compile()?;
    offload_build::Build::new("native/workloads.c")
        .amd_gpus(["gfx942"])
        .compile()?;
    offload_build::RustKernels::new("src/bin/overhead/rust_kernels/mod.rs")
        .amd_gpus(["gfx90a", "gfx942"])
        .compile()?;
    Ok(())
}
