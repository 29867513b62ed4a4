//! Takes the kernels' GPU code from the committed bundle, which `cargo xtask regen-kernels` rewrites.

fn main() -> Result<(), offload_build::Error> {
    let kernels = offload_build::RustKernels::new("src/kernels/mod.rs");
    kernels.prebuilt("kernels.bundle").compile()?;
    Ok(())
}
