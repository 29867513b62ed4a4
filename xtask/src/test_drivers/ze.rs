//! Intel's real Level Zero loader and validation layer: over Intel's driver, and over our simulator.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Result, ensure};
use xshell::{Cmd, PushEnv, Shell};

use super::{run_ignored_tests, workspace};
use crate::apt;
use crate::packages::TOOLS;

/// With these the driver offers two Tiger Lake GPUs that execute nothing.
const NO_HARDWARE: [(&str, &str); 5] = [
    ("NEOReadDebugKeys", "1"),
    ("SetCommandStreamReceiver", "1"),
    ("ProductFamilyOverride", "tgllp"),
    ("AUBDumpCaptureFileName", "/dev/null"),
    ("CreateMultipleRootDevices", "2"),
];

const VALIDATION: [(&str, &str); 3] = [
    ("ZE_ENABLE_VALIDATION_LAYER", "1"),
    ("ZE_ENABLE_PARAMETER_VALIDATION", "1"),
    ("ZEL_ENABLE_BASIC_LEAK_CHECKER", "1"),
];

/// The simulator's API versions, packed as `ZE_MAKE_VERSION` does.
const SIMULATED_VERSIONS: [u32; 2] = [1 << 16 | 3, 1 << 16 | 12];

pub fn run(sh: &Shell) -> Result<()> {
    let (loader, _settings) = use_intels_loader(sh)?;
    over_intels_driver(sh, &loader)?;
    over_the_simulator(sh)
}

/// Makes `offload` use Intel's loader until the guards drop, and gives the loader's path.
pub fn use_intels_loader(sh: &Shell) -> Result<(PathBuf, [PushEnv<'_>; 2])> {
    let loader = TOOLS.fetch(sh, "ze-loader")?.join("lib/libze_loader.so.1");
    let settings = [
        sh.push_env("OFFLOAD_ZE_LIBRARY", &loader),
        sh.push_env("OFFLOAD_DEVICE", "ze"),
    ];
    Ok((loader, settings))
}

/// Installs Intel's OpenCL runtime for the CPU, and gives the path for `OFFLOAD_SIM_OPENCL`.
pub fn opencl_library(sh: &Shell) -> Result<PathBuf> {
    Ok(TOOLS.fetch(sh, "intel-opencl")?.join("lib/libOpenCL.so.1"))
}

/// Puts Intel's driver, with no hardware, beneath the loader until the guards drop.
pub fn use_intels_driver(sh: &Shell) -> Result<Vec<PushEnv<'_>>> {
    let driver = TOOLS
        .fetch(sh, "intel-driver")?
        .join("usr/lib/x86_64-linux-gnu/libze_intel_gpu.so.1");
    let mut settings = vec![sh.push_env("ZE_ENABLE_ALT_DRIVERS", driver)];
    settings.extend(NO_HARDWARE.map(|(name, value)| sh.push_env(name, value)));
    Ok(settings)
}

fn over_intels_driver(sh: &Shell, loader: &Path) -> Result<()> {
    let _settings = use_intels_driver(sh)?;
    apt::install(sh, &["spirv-tools"])?;
    let opencl = opencl_library(sh)?;
    let paths = [("REAL_ZE_LOADER", loader), ("OFFLOAD_SIM_OPENCL", &opencl)];
    run_ignored_tests(sh, "ze-sys", "real_driver", &paths)?;
    // These compare the simulator with this driver, put it in its place, and run SPIR-V on it.
    run_ignored_tests(sh, "offload-sim", "ze", &paths)?;

    let tests = || workspace::ignored_tests(sh, "ze", "real_driver");
    let folder = sh.create_temp_dir()?;
    let traced = tests()?
        .env("ZEL_ENABLE_LOADER_LOGGING", "1")
        .env("ZEL_LOADER_LOGGING_LEVEL", "trace")
        .env("ZEL_LOADER_LOG_DIR", folder.path());
    run_validated(traced, 0)?;
    check_build_logs(&sh.read_file(folder.path().join("ze_loader.log"))?)?;
    // The loader wraps every handle, as it does when it has several drivers. There are no logs then.
    let wrapping = tests()?.args(["--skip", "the_log"]);
    run_validated(wrapping.env("ZE_ENABLE_LOADER_INTERCEPT", "1"), 0)?;

    for (package, example) in [("ze", "ze_saxpy"), ("offload", "saxpy")] {
        let run = workspace::example(sh, package, example)?;
        ensure!(
            run_validated(run, 1)?.contains("error: y[0] is "),
            "nothing executes, so {example} should have found a mismatch"
        );
    }
    Ok(())
}

fn over_the_simulator(sh: &Shell) -> Result<()> {
    let (simulator, kernels) = (workspace::simulator(sh)?, workspace::cpu_builds(sh)?);
    let folder = sh.create_temp_dir()?;
    let report = folder.path().join("report");
    let _settings = [
        sh.push_env("ZE_ENABLE_ALT_DRIVERS", simulator),
        sh.push_env("OFFLOAD_SIM_KERNELS", env::join_paths(kernels)?),
        sh.push_env("OFFLOAD_SIM_REPORT", &report),
    ];
    for version in SIMULATED_VERSIONS {
        let _version = sh.push_env("OFFLOAD_SIM", format!("version {version}"));
        for program in [
            workspace::offload(sh)?.args(["check", "--skip=rust,algorithms"]),
            workspace::example(sh, "ze", "ze_saxpy")?,
            workspace::example(sh, "ze", "ze_command_list")?,
        ] {
            run_validated(program, 0)?;
            let ledger = sh.read_file(&report)?;
            ensure!(ledger.starts_with("ledger\tclean\n"), "{ledger}");
            fs::remove_file(&report)?;
        }
    }
    Ok(())
}

/// Runs `program` under the validation layer, and returns all that it printed. The layer's leak
/// checker only prints what it finds.
fn run_validated(program: Cmd<'_>, expected_code: i32) -> Result<String> {
    let name = program.to_string();
    eprintln!("$ {name}");
    let output = program.envs(VALIDATION).ignore_status().output()?;
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    eprint!("{text}");
    ensure!(
        output.status.code() == Some(expected_code),
        "`{name}` should have exited with {expected_code}, but ended with {}",
        output.status
    );
    ensure!(
        text.contains("Check balance of create/destroy calls"),
        "the leak checker did not run in `{name}`"
    );
    ensure!(!text.contains("LEAK"), "`{name}` leaked");
    Ok(text)
}

/// The leak checker ignores build logs. Each build and each link makes one.
fn check_build_logs(trace: &str) -> Result<()> {
    let calls = |function: &str| trace.matches(&format!("[trace] {function}(")).count();
    let made = calls("zeModuleCreate") + calls("zeModuleDynamicLink");
    let destroyed = calls("zeModuleBuildLogDestroy");
    ensure!(
        made > 0 && destroyed == made,
        "{made} build logs were made, but {destroyed} destroyed"
    );
    eprintln!("all {made} build logs were destroyed");
    Ok(())
}
