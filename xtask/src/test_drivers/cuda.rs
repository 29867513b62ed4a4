//! NVIDIA's real driver, its stub, `ptxas` and NVRTC, and cudarc and liboffload on our simulator.

use std::path::Path;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use super::run_ignored_tests;
use crate::apt;
use crate::packages::{HEADERS, TOOLS};

/// The oldest GPU that the pinned `ptxas` assembles for.
const OLDEST_TARGET: &str = "sm_75";

pub fn run(sh: &Shell) -> Result<()> {
    let real = TOOLS
        .fetch(sh, "cuda-driver")?
        .join("cuda-compat/libcuda.so.1");
    let stub = TOOLS
        .fetch(sh, "cuda-stub")?
        .join("targets/x86_64-linux/lib/stubs/libcuda.so");
    let ptxas = TOOLS.fetch(sh, "ptxas")?.join("nvidia/cu13/bin/ptxas");
    let libraries = [("REAL_LIBCUDA", &*real), ("STUB_LIBCUDA", &*stub)];

    run_ignored_tests(sh, "cuda-sys", "real_driver", &libraries)?;
    assemble_committed_ptx(sh, &ptxas)?;
    run_ignored_tests(sh, "cuda", "real_driver", &libraries)?;
    compile_with_nvrtc(sh, &ptxas)?;
    check_simulator(sh, libraries)?;
    share_with_cudarc(sh)
}

/// The test `ptx` holds the simulator's interpreter against NVRTC and `ptxas`.
fn compile_with_nvrtc(sh: &Shell, ptxas: &Path) -> Result<()> {
    let nvrtc = HEADERS
        .fetch(sh, "nvrtc")?
        .join("nvidia/cu13/lib/libnvrtc.so.13");
    let test = cmd!(
        sh,
        "cargo test -p cuda --features nvrtc --test nvrtc --test nvrtc_sweep --test ptx
            -- --include-ignored --skip the_gpu_agrees"
    );
    let headers = HEADERS.fetch(sh, "cuda")?.join("nvidia/cu13/include");
    let test = test
        .env("REAL_LIBNVRTC", nvrtc)
        .env("CUDA_INCLUDE", headers);
    test.env("PTXAS", ptxas).run()?;
    // The manual's page uses the feature, so the default tests do not compile its examples.
    Ok(cmd!(sh, "cargo test -p cuda --features nvrtc --doc").run()?)
}

/// Compares the simulator's answers with those of NVIDIA's `libraries`, and runs liboffload on it.
fn check_simulator(sh: &Shell, [real, stub]: [(&str, &Path); 2]) -> Result<()> {
    apt::install(sh, &["liboffload-22-dev"])?;
    let llvm = ("LLVM_PREFIX", Path::new("/usr/lib/llvm-22"));
    run_ignored_tests(sh, "offload-sim", "cuda", &[real, stub, llvm])
}

/// The example is outside the workspace, to keep cudarc out of it. Its test uses our simulator.
///
/// Cargo puts no hash in the simulator's file names, so two workspaces cannot share a build folder.
fn share_with_cudarc(sh: &Shell) -> Result<()> {
    let test = cmd!(
        sh,
        "cargo test --manifest-path examples/with-cudarc/Cargo.toml --target-dir target/with-cudarc"
    );
    Ok(test.run()?)
}

fn assemble_committed_ptx(sh: &Shell, ptxas: &Path) -> Result<()> {
    let files = cmd!(sh, "git ls-files -z -- 'crates/*.ptx'").read()?;
    ensure!(!files.is_empty(), "no PTX is committed under crates/");
    for file in files.split_terminator('\0') {
        let ptx = sh.read_file(file)?;
        let target = assembly_target(&ptx);
        cmd!(
            sh,
            "{ptxas} --gpu-name {target} --output-file /dev/null {file}"
        )
        .run()?;
    }
    Ok(())
}

/// The GPU that `ptx` names, or the oldest one that `ptxas` knows if that is newer.
fn assembly_target(ptx: &str) -> &str {
    let generation = |target: &str| {
        let digits = target
            .strip_prefix("sm_")?
            .trim_end_matches(char::is_alphabetic);
        digits.parse::<u32>().ok()
    };
    ptx.lines()
        .find_map(|line| line.trim_start().strip_prefix(".target"))
        .and_then(|list| list.trim_start().split([',', ' ', '\t']).next())
        .filter(|target| generation(target) > generation(OLDEST_TARGET))
        .unwrap_or(OLDEST_TARGET)
}

#[cfg(test)]
mod tests {
    use super::assembly_target;

    #[test]
    fn ptx_is_assembled_for_its_own_target_unless_that_is_too_old() {
        assert_eq!(
            assembly_target(".version 8.0\r\n.target sm_90a, debug\r\n"),
            "sm_90a"
        );
        assert_eq!(assembly_target("\t.target\tsm_100 // Blackwell"), "sm_100");
        assert_eq!(assembly_target(".target sm_52"), "sm_75");
    }
}
