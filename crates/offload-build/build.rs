//! Records the platform that this crate runs on, which is the target outside a build script.

fn main() -> Result<(), std::env::VarError> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-env=OWN_TARGET={}", std::env::var("TARGET")?);
    Ok(())
}
