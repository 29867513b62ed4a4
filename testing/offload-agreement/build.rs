//! Generates the seeded kernels, builds all kernels, and builds the math reference.

#[allow(dead_code, reason = "only the crate itself evaluates the programs")]
#[path = "src/generator/mod.rs"]
mod generator;

use std::ops::Range;
use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result};
use offload_build::Build;

fn main() -> Result<()> {
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").context("cargo set no OUT_DIR")?);
    // A release build is for real GPUs. Every `cargo test` waits for the other.
    let is_release = env::var("PROFILE").is_ok_and(|profile| profile == "release");
    let seeds = setting(
        "AGREEMENT_SEEDS",
        if is_release { "0..100" } else { "0..8" },
    );
    let range = parse_range(&seeds).context("AGREEMENT_SEEDS must be a range, such as 0..100")?;
    fs::write(out_dir.join("seeds.rs"), format!("{range:?}"))?;

    // Cargo watches each kernel source, so writing the same text again would cause another build.
    let (generated, text) = (out_dir.join("generated.c"), generator::source(range));
    if fs::read_to_string(&generated).ok().as_ref() != Some(&text) {
        fs::write(&generated, text)?;
    }

    let amd_gpus = setting("AGREEMENT_AMD_GPUS", "gfx90a,gfx942");
    for source in [
        "kernels/everyday.c".into(),
        "kernels/math.c".into(),
        "kernels/groups.c".into(),
        generated,
    ] {
        Build::new(source).amd_gpus(amd_gpus.split(',')).compile()?;
    }

    println!("cargo::rerun-if-changed=src/math/reference.c");
    let mut reference = cc::Build::new();
    reference.file("src/math/reference.c").opt_level(1);
    Ok(reference.try_compile("reference")?)
}

fn setting(name: &str, default: &str) -> String {
    println!("cargo::rerun-if-env-changed={name}");
    env::var(name).unwrap_or(default.into())
}

fn parse_range(text: &str) -> Option<Range<u64>> {
    let (start, end) = text.split_once("..")?;
    Some(start.parse().ok()?..end.parse().ok()?).filter(|range| !range.is_empty())
}
