//! The kernel compiler, LLVM's bundle tools, and a user's own kernel on the vendors' tools.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::{Cmd, Shell, cmd};

use super::outside::{IN_C, UserCrate, quoted, use_shared_target};
use super::{hsa, run_ignored_tests, ze};
use crate::apt;
use crate::packages::TOOLS;

const PACKAGES: [&str; 8] = [
    "binutils",
    "clang-22",
    "clang-tools-22",
    "intel-opencl-icd",
    "libclc-22",
    "lld-22",
    "llvm-22",
    "spirv-tools",
];

/// The generated kernels, unless `AGREEMENT_SEEDS` names others.
const SEEDS: &str = "0..48";

pub fn run(sh: &Shell) -> Result<()> {
    apt::install(sh, &PACKAGES)?;
    let ptxas = TOOLS.fetch(sh, "ptxas")?.join("nvidia/cu13/bin/ptxas");
    run_ignored_tests(sh, "offload-image", "llvm_tools", &[])?;
    run_ignored_tests(sh, "offload-image", "vendor_tools", &[("PTXAS", &ptxas)])?;
    run_ignored_tests(sh, "offload-build", "with_clang", &[("PTXAS", &ptxas)])?;
    run_ignored_tests(sh, "offload-build", "gpu_code", &[])?;
    run_ignored_tests(sh, "offload-build", "spirv_rules", &[])?;
    run_ignored_tests(sh, "offload-build", "rules", &[])?;
    run_ignored_tests(sh, "offload-build", "strips", &[])?;
    run_ignored_tests(sh, "offload-build", "rust_kernels", &[])?;
    let opencl = ze::opencl_library(sh)?;
    run_ignored_tests(
        sh,
        "offload-build",
        "one_answer",
        &[("OFFLOAD_SIM_OPENCL", &opencl)],
    )?;
    agreement(sh, &ptxas)?;
    users_kernel(sh, &ptxas)
}

fn agreement(sh: &Shell, ptxas: &Path) -> Result<()> {
    // Setting this also rebuilds the crate, which may have been built before clang was installed.
    let seeds = sh.var("AGREEMENT_SEEDS").unwrap_or(SEEDS.into());
    let _seeds = sh.push_env("AGREEMENT_SEEDS", seeds);
    run_ignored_tests(sh, "offload-agreement/rust", "source_lines", &[])?;
    let opencl = ze::opencl_library(sh)?;
    let paths = [("PTXAS", ptxas), ("OFFLOAD_SIM_OPENCL", &opencl)];
    run_ignored_tests(sh, "offload-agreement/rust", "targets", &paths)
}

fn users_kernel(sh: &Shell, ptxas: &Path) -> Result<()> {
    let (target, _guard) = use_shared_target(sh);
    let crates = sh.current_dir().join("crates");
    let user = UserCrate::new(sh, "my-crate", IN_C, |name| {
        format!("path = {}", quoted(&crates.join(name)))
    })?;
    user.run_on_cpu(sh)?;

    let bundle = bundle_of(sh, &user)?;
    let folder = sh.create_temp_dir()?;
    let (ptx, spirv) = (
        folder.path().join("scale.ptx"),
        folder.path().join("scale.spv"),
    );
    cmd!(
        sh,
        "llvm-offload-binary-22 {bundle} --image=file={ptx},arch=sm_60"
    )
    .run()?;
    cmd!(
        sh,
        "llvm-offload-binary-22 {bundle} --image=file={spirv},triple=spirv64v1.2"
    )
    .run()?;
    cmd!(sh, "{ptxas} --gpu-name sm_90 --output-file /dev/null {ptx}").run()?;
    cmd!(sh, "spirv-val {spirv}").run()?;

    let program = || cmd!(sh, "timeout 300 {target}/debug/my-crate");
    hsa::with_stand_in(sh, |variables| {
        expect_wrong_result(
            program()
                .envs(variables.iter().copied())
                .env("OFFLOAD_DEVICE", "hsa"),
        )
    })?;
    let _settings = (ze::use_intels_loader(sh)?, ze::use_intels_driver(sh)?);
    expect_wrong_result(program())
}

/// With no hardware nothing executes. Reaching the program's last check proves that the vendor's
/// compiler or loader took the image, and that the launch went through.
fn expect_wrong_result(program: Cmd<'_>) -> Result<()> {
    let message = program.ignore_status().read_stderr()?;
    ensure!(
        message.contains("right: [2.0, 4.0, 6.0]"),
        "the program stopped early: {message}"
    );
    Ok(())
}

/// The bundle that the crate's build script wrote.
fn bundle_of(sh: &Shell, user: &UserCrate) -> Result<PathBuf> {
    let messages = user
        .cargo(sh, "build")
        .arg("--message-format=json")
        .read()?;
    let out_dir = messages.lines().find_map(|line| {
        let message: serde_json::Value = serde_json::from_str(line).ok()?;
        message["package_id"]
            .as_str()?
            .contains("my-crate")
            .then(|| message["out_dir"].as_str().map(PathBuf::from))?
    });
    let mut files = walkdir::WalkDir::new(out_dir.context("the build script did not run")?)
        .into_iter()
        .flatten();
    let bundle = files.find(|file| file.file_name() == "bundle.bin");
    Ok(bundle
        .context("the build script wrote no bundle")?
        .into_path())
}
