//! Generates the seeded kernels, builds all kernels, and builds the math reference.

#[allow(dead_code, reason = "only the crate itself evaluates the programs")]
#[path = "src/generator/mod.rs"]
mod generator;
#[path = "src/rust/generator.rs"]
mod rust_generator;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{env, fs};

use anyhow::{Context, Result};
use offload_build::{Build, RustKernels};

const MANUAL: &str = "../../docs/rust-kernels.md";

fn main() -> Result<()> {
    let before_start = SystemTime::now() - Duration::from_secs(2);
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").context("cargo set no OUT_DIR")?);
    // A release build is for real GPUs. Every `cargo test` waits for the other.
    let is_release = env::var("PROFILE").is_ok_and(|profile| profile == "release");
    let seeds = setting(
        "AGREEMENT_SEEDS",
        if is_release { "0..100" } else { "0..8" },
    );
    let range = parse_range(&seeds).context("AGREEMENT_SEEDS must be a range, such as 0..100")?;
    fs::write(out_dir.join("seeds.rs"), format!("{range:?}"))?;

    let generated = out_dir.join("generated.c");
    write(&generated, &generator::source(range.clone()), before_start)?;

    let amd_gpus = setting("AGREEMENT_AMD_GPUS", "gfx90a,gfx942");
    for source in [
        "kernels/everyday.c".into(),
        "kernels/math.c".into(),
        "kernels/groups.c".into(),
        generated,
    ] {
        Build::new(source).amd_gpus(amd_gpus.split(',')).compile()?;
    }

    if cfg!(feature = "rust") {
        let random = rust_generator::source(range.step_by(4));
        write(&out_dir.join("random.rs"), &random, before_start)?;
        write(
            &out_dir.join("manual.rs"),
            &manuals_kernels()?,
            before_start,
        )?;
        RustKernels::new("src/rust/kernels/mod.rs")
            .dependency("glam", ["scalar-math"])
            .dependency("half", [])
            .dependency("libm", [])
            .amd_gpus(amd_gpus.split(','))
            .compile()?;
    }

    println!("cargo::rerun-if-changed=src/math/reference.c");
    let mut reference = cc::Build::new();
    reference.file("src/math/reference.c").opt_level(1);
    Ok(reference.try_compile("reference")?)
}

/// Cargo watches each kernel source, and would run this script again for one that is newer than its start.
fn write(path: &Path, text: &str, time: SystemTime) -> Result<()> {
    if fs::read_to_string(path).ok().as_deref() != Some(text) {
        fs::write(path, text)?;
        fs::File::options()
            .write(true)
            .open(path)?
            .set_modified(time)?;
    }
    Ok(())
}

/// The page's blocks of Rust, and how many kernels they have.
fn manuals_kernels() -> Result<String> {
    println!("cargo::rerun-if-changed={MANUAL}");
    let page = fs::read_to_string(MANUAL)?;
    let blocks = page
        .split("```")
        .filter_map(|block| block.strip_prefix("rust\n"));
    let code = String::from_iter(blocks.filter(|block| block.contains("#[kernel")));
    let count = code.matches("#[kernel").count();
    Ok(format!("{code}\npub const KERNELS: usize = {count};\n"))
}

fn setting(name: &str, default: &str) -> String {
    println!("cargo::rerun-if-env-changed={name}");
    env::var(name).unwrap_or(default.into())
}

fn parse_range(text: &str) -> Option<Range<u64>> {
    let (start, end) = text.split_once("..")?;
    Some(start.parse().ok()?..end.parse().ok()?).filter(|range| !range.is_empty())
}
