//! AMD's real ROCr: with no kernel driver, and over the stand-in for one in `xtask/kfd-stand-in`.
//! And our simulator, under AMD's `rocminfo` and running code objects.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, iter};

use anyhow::{Result, ensure};
use serde::Deserialize;
use xshell::{Shell, cmd};

use super::{run_ignored_tests, workspace};
use crate::apt;
use crate::packages::TOOLS;

const LIBRARY: &str = "lib/libhsa-runtime64.so.1";
const STAND_IN: &str = "xtask/kfd-stand-in";

pub fn run(sh: &Shell) -> Result<()> {
    let new = TOOLS.fetch(sh, "rocr-6")?.join(LIBRARY);
    let old = TOOLS
        .fetch(sh, "rocr-5")?
        .join("usr/lib/x86_64-linux-gnu/libhsa-runtime64.so.1");
    // Each gets its own process: the new one cannot load once the old one has brought in Debian's
    // libstdc++.
    run_ignored_tests(sh, "hsa-sys", "real_driver", &[("REAL_ROCR_6", &new)])?;
    run_ignored_tests(sh, "hsa-sys", "old_driver", &[("REAL_ROCR_5", &old)])?;
    for library in [&new, &old] {
        run_ignored_tests(sh, "hsa", "real_driver", &[("REAL_ROCR", library)])?;
    }

    rocminfo_lists_the_simulators_agents(sh)?;

    apt::install(sh, &["clang-22", "lld-22", "llvm-22"])?;
    run_ignored_tests(sh, "offload-interpreter", "amdgpu", &[])?;
    run_ignored_tests(sh, "offload-sim", "hsa", &[])?;
    run_ignored_tests(sh, "hsa", "simulated", &[])?;

    with_stand_in(sh, |variables| {
        run_ignored_tests(sh, "hsa", "stand_in", variables)?;
        run_ignored_tests(sh, "hsa", "probes", variables)?;
        // These mostly sleep.
        let _all_at_once = sh.push_env("RUST_TEST_THREADS", "8");
        run_ignored_tests(sh, "hsa", "stand_in_faults", variables)?;
        expect_mismatch(sh, "hsa", "hsa_saxpy", variables)?;
        expect_mismatch(sh, "offload", "saxpy", variables)
    })
}

fn rocminfo_lists_the_simulators_agents(sh: &Shell) -> Result<()> {
    let rocminfo = TOOLS.fetch(sh, "rocminfo")?.join("usr/bin/rocminfo");
    let folder = sh.create_temp_dir()?;
    let folder = folder.path();
    let simulator = workspace::simulator(sh)?;
    sh.copy_file(simulator, folder.join("libhsa-runtime64.so.1"))?;

    // Before it calls the runtime, rocminfo looks for the kernel module and opens /dev/kfd.
    let headers = TOOLS.fetch(sh, "rocr-6")?.join("include");
    let stand_in = build_stand_in(sh, &headers, folder)?;
    let programs = iter::once(sh.current_dir().join(STAND_IN).join("bin"));
    let path = env::join_paths(programs.chain(env::split_paths(&sh.var("PATH")?)))?;
    let report = folder.join("report");
    let listing = cmd!(sh, "{rocminfo}")
        .env("PATH", path)
        .env("LD_PRELOAD", stand_in)
        .env("LD_LIBRARY_PATH", folder)
        .env("OFFLOAD_SIM", "hsa isa gfx90a:sramecc+:xnack- gfx1100")
        .env("OFFLOAD_SIM_REPORT", &report)
        .read()?;

    let names: Vec<_> = (listing.lines())
        .filter_map(|line| line.split_once(':'))
        .filter(|(key, _)| matches!(key.trim(), "Name" | "Marketing Name"))
        .map(|(_, name)| name.trim())
        .collect();
    let expected = [
        ["Simulated CPU", "Simulated CPU"].as_slice(),
        &[
            "gfx90a",
            "Simulated AMD GPU 0",
            "amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-",
        ],
        &[
            "gfx1100",
            "Simulated AMD GPU 1",
            "amdgcn-amd-amdhsa--gfx1100",
        ],
    ];
    ensure!(
        names == expected.concat() && listing.contains("*** Done ***"),
        "rocminfo should list {expected:?}, but printed:\n{listing}"
    );
    let report = sh.read_file(report)?;
    ensure!(
        report.starts_with("ledger\tclean"),
        "rocminfo left this ledger:\n{report}"
    );
    eprintln!("rocminfo lists {names:?}");
    Ok(())
}

/// Gives `test` the variables with which a program finds ROCr, and ROCr finds two GPUs.
pub fn with_stand_in(sh: &Shell, test: impl FnOnce(&[(&str, &Path)]) -> Result<()>) -> Result<()> {
    let (rocr, folder) = (TOOLS.fetch(sh, "rocr-6")?, sh.create_temp_dir()?);
    let stand_in = build_stand_in(sh, &rocr.join("include"), folder.path())?;
    // The stand-in has no copy engines, so ROCr has to copy with kernels.
    let _setting = sh.push_env("HSA_ENABLE_SDMA", "0");
    test(&[
        ("OFFLOAD_HSA_LIBRARY", &rocr.join(LIBRARY)),
        ("LD_PRELOAD", &stand_in),
        ("KFD_STAND_IN_TOPOLOGY", &write_topology(sh, folder.path())?),
    ])
}

fn build_stand_in(sh: &Shell, hsa_headers: &Path, folder: &Path) -> Result<PathBuf> {
    let library = folder.join("kfd-stand-in.so");
    let mut sources = sh.read_dir(STAND_IN)?;
    sources.retain(|path| path.extension().is_some_and(|extension| extension == "c"));
    let flags = ["-O1", "-Wall", "-fPIC", "-fvisibility=hidden", "-pthread"];
    cmd!(
        sh,
        "cc {flags...} -I {STAND_IN}/include -isystem {hsa_headers} -shared {sources...} -ldl -o {library}"
    )
    .run()?;
    Ok(library)
}

/// A file in the kernel driver's description of the machine.
#[derive(Deserialize)]
#[serde(untagged)]
enum TopologyFile {
    Text(String),
    Properties(BTreeMap<String, u64>),
}

fn write_topology(sh: &Shell, folder: &Path) -> Result<PathBuf> {
    let root = folder.join("topology");
    let files = sh.read_file(Path::new(STAND_IN).join("topology.toml"))?;
    for (path, file) in toml::from_str::<BTreeMap<PathBuf, TopologyFile>>(&files)? {
        let text = match file {
            TopologyFile::Text(text) => text + "\n",
            TopologyFile::Properties(properties) => (properties.iter())
                .map(|(name, value)| format!("{name} {value}\n"))
                .collect(),
        };
        sh.write_file(root.join(path), text)?;
    }
    Ok(root)
}

/// Nothing executes on the stand-in, so a saxpy example has to notice that, and exit with 1.
fn expect_mismatch(
    sh: &Shell,
    package: &str,
    example: &str,
    variables: &[(&str, &Path)],
) -> Result<()> {
    let output = workspace::example(sh, package, example)?
        .envs(variables.iter().copied())
        .env("OFFLOAD_DEVICE", "hsa")
        .ignore_status()
        .output()?;
    let message = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.code() == Some(1) && message.contains("error: y[0] is "),
        "{example} should have found a mismatch, but ended with {}: {message}",
        output.status
    );
    eprint!("{example} exited with 1, as it should: {message}");
    Ok(())
}
