//! `regen-kernels`: rebuilds the GPU images that our crates commit.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use offload_build::Build;
use xshell::{Shell, cmd};

use crate::packages::TOOLS;

const SOURCES: &str = "crates/offload-kernels/kernels";
const IMAGES: &str = "crates/offload-kernels/images";
/// The AMD GPU whose code object is also kept outside the bundle.
const LOOSE_AMD_GPU: &str = "gfx90a";
/// The crates with Rust kernels, each of which has a `kernels.bundle`.
const RUST_CRATES: [&str; 2] = ["offload-algorithms", "offload-rust-kernels"];

#[derive(clap::Args)]
pub struct Options {
    /// Write nothing, and fail if a committed image differs
    #[arg(long)]
    check: bool,
}

pub fn run(sh: &Shell, options: &Options) -> anyhow::Result<()> {
    let scratch = tempfile::tempdir()?;
    let mut files = build_rust(sh)?;
    for source in sh.read_dir(SOURCES)? {
        if source.extension().is_some_and(|extension| extension == "c") {
            files.extend(build(&source, scratch.path())?);
        }
    }
    let mut different = Vec::new();
    for (path, bytes) in files {
        if sh.read_binary_file(&path).is_ok_and(|old| old == bytes) {
            continue;
        }
        if !options.check {
            sh.write_file(&path, bytes)?;
            println!("wrote {}", path.display());
        }
        different.push(path.display().to_string());
    }
    ensure!(
        !options.check || different.is_empty(),
        "these images are out of date; run `cargo xtask regen-kernels`:\n  {}",
        different.join("\n  ")
    );
    Ok(())
}

/// Each file that is committed for `source`, with its contents.
fn build(source: &Path, scratch: &Path) -> anyhow::Result<[(PathBuf, Vec<u8>); 4]> {
    let images = Build::new(source).out_dir(scratch).gpu_images()?;
    let code_object = images.amd.into_iter().find(|(gpu, _)| gpu == LOOSE_AMD_GPU);
    let (_, code_object) = code_object.context("the loose AMD GPU is not a default one")?;
    let base = Path::new(IMAGES).join(source.file_name().context("a source has no name")?);
    Ok([
        (base.with_extension("bundle"), images.bundle),
        (base.with_extension("ptx"), images.ptx),
        (base.with_extension("spv"), images.spirv),
        (
            base.with_extension(format!("{LOOSE_AMD_GPU}.hsaco")),
            code_object,
        ),
    ])
}

/// Each bundle of Rust kernels, with its contents. One pinned Rust makes them, so that they are the
/// same on every machine. That is the oldest, whose code the conformance suite thereby tests.
fn build_rust(sh: &Shell) -> anyhow::Result<Vec<(PathBuf, Vec<u8>)>> {
    let rust = TOOLS.fetch(sh, "oldest-rust")?;
    let paths = RUST_CRATES.map(|name| PathBuf::from(format!("crates/{name}/kernels.bundle")));
    let read = || {
        paths
            .iter()
            .map(|path| Ok((path.clone(), sh.read_binary_file(path)?)))
            .collect()
    };
    let committed: anyhow::Result<Vec<_>> = read();
    let packages = RUST_CRATES.map(|name| format!("--package={name}"));
    // A new value makes cargo run the build scripts again.
    let update = format!("{:?}", std::time::SystemTime::now());
    let built = cmd!(
        sh,
        "{rust}/bin/cargo check --quiet {packages...} --features offload-build/compiler"
    )
    .env("RUSTC", rust.join("bin/rustc"))
    .env("CARGO_TARGET_DIR", "target/oldest-rust")
    .env("OFFLOAD_UPDATE_PREBUILT", update)
    .run();
    let new = read();
    for (path, bytes) in committed? {
        sh.write_file(path, bytes)?;
    }
    built?;
    new
}
