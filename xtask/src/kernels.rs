//! `regen-kernels`: rebuilds the GPU images that `offload-kernels` embeds.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use offload_build::Build;
use xshell::Shell;

const SOURCES: &str = "crates/offload-kernels/kernels";
const IMAGES: &str = "crates/offload-kernels/images";
/// The AMD GPU whose code object is also kept outside the bundle.
const LOOSE_AMD_GPU: &str = "gfx90a";

#[derive(clap::Args)]
pub struct Options {
    /// Write nothing, and fail if a committed image differs
    #[arg(long)]
    check: bool,
}

pub fn run(sh: &Shell, options: &Options) -> anyhow::Result<()> {
    let scratch = tempfile::tempdir()?;
    let mut different = Vec::new();
    for source in sh.read_dir(SOURCES)? {
        if source.extension().is_none_or(|extension| extension != "c") {
            continue;
        }
        for (path, bytes) in build(&source, scratch.path())? {
            if sh
                .read_binary_file(&path)
                .is_ok_and(|committed| committed == bytes)
            {
                continue;
            }
            if !options.check {
                sh.write_file(&path, bytes)?;
                println!("wrote {}", path.display());
            }
            different.push(path.display().to_string());
        }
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
