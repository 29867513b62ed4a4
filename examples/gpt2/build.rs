fn main() -> Result<(), offload_build::Error> {
    offload_build::RustKernels::new("src/kernels.rs").compile()?;
    Ok(())
}
