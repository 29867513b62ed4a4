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
const RUST_COMPILER: [&str; 3] = [
    "crates/offload-compiler/src",
    "crates/offload-device/src",
    "crates/offload-macros/src",
];
const RUST_COMPILER_DIGEST: &str = "xtask/rust-kernels.digest";

#[derive(clap::Args)]
pub struct Options {
    /// Write nothing, and fail if a committed image differs
    #[arg(long)]
    check: bool,
}

pub fn run(sh: &Shell, options: &Options) -> anyhow::Result<()> {
    let scratch = tempfile::tempdir()?;
    let mut files = vec![(PathBuf::from(RUST_COMPILER_DIGEST), compiler_digest(sh)?)];
    if !options.check {
        build_rust(sh)?;
    }
    for source in sh.read_dir(SOURCES)? {
        if source.extension().is_some_and(|extension| extension == "c") {
            files.extend(build(&source, scratch.path())?);
        }
    }
    files.extend(crate::transfer_kernels::build(sh, scratch.path())?);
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

/// Rewrites the bundles of Rust kernels. The oldest Rust makes them, so that the conformance suite
/// tests its code.
fn build_rust(sh: &Shell) -> anyhow::Result<()> {
    let rust = TOOLS.fetch(sh, "oldest-rust")?;
    let packages = RUST_CRATES.map(|name| format!("--package={name}"));
    // A new value makes cargo run the build scripts again.
    let update = format!("{:?}", std::time::SystemTime::now());
    let build = cmd!(
        sh,
        "{rust}/bin/cargo check --quiet {packages...} --features offload-build/compiler"
    )
    .env("RUSTC", rust.join("bin/rustc"))
    .env("CARGO_TARGET_DIR", "target/oldest-rust")
    .env("OFFLOAD_UPDATE_PREBUILT", update);
    Ok(build.run()?)
}

/// A digest of the code that compiles Rust kernels.
///
/// The check compares this, because those bundles are not the same to the byte from one checkout to
/// another. Each crate's own build checks its bundle against the kernels' source.
fn compiler_digest(sh: &Shell) -> anyhow::Result<Vec<u8>> {
    let files = cmd!(sh, "git ls-files {RUST_COMPILER...}").read()?;
    let each = cmd!(sh, "git hash-object --stdin-paths")
        .stdin(files)
        .read()?;
    Ok(cmd!(sh, "git hash-object --stdin")
        .stdin(each)
        .output()?
        .stdout)
}
