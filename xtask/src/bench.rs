//! `bench`: installs the peers, builds the do-nothing drivers, and compares offload with the peers.

use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::packages::{HEADERS, TOOLS};
use crate::{apt, python, workspace_root};

const PACKAGES: [&str; 5] = [
    "liboffload-22-dev",
    "clang-22",
    "lld-22",
    "libclc-22",
    "time",
];
const TARGET: &str = "bench/target";
const LLVM: &str = "/usr/lib/llvm-22";

/// Each do-nothing driver's header package, that package's include folder, and the library's name.
const DRIVERS: [(&str, &str, &str); 3] = [
    ("cuda", "nvidia/cu13/include", "libcuda.so"),
    ("ze", "usr/include", "libnull_ze.so"),
    ("hsa", "include", "libnull_hsa.so"),
];

#[derive(clap::Args)]
pub struct Options {
    /// Print a list of {name, peer, ratio, target} in place of the tables
    #[arg(long)]
    json: bool,
    /// Run only the rows whose work or peer contains this text
    filter: Option<String>,
}

pub fn run(sh: &Shell, options: &Options) -> Result<()> {
    apt::install(sh, &PACKAGES)?;
    let native = workspace_root().join(TARGET).join("native");
    build_drivers(sh, &native)?;
    build_peers(sh, &native)?;
    let overhead = build_program(sh, "overhead")?;
    build_program(sh, "list-devices")?;

    let ptxas = TOOLS.fetch(sh, "ptxas")?.join("nvidia/cu13/bin/ptxas");
    let nvrtc = HEADERS.fetch(sh, "nvrtc")?;
    let nvrtc = nvrtc.join("nvidia/cu13/lib/libnvrtc.so.13");
    let opencl = |key| anyhow::Ok(TOOLS.fetch(sh, key)?.join("lib/libOpenCL.so.1"));

    let (json, filter) = (options.json.then_some("--json"), &options.filter);
    Ok(
        cmd!(sh, "{overhead} --native {native} {json...} -- {filter...}")
            .envs(prepare_gpt2(sh, &native)?)
            .env("PTXAS", ptxas)
            .env("OFFLOAD_NVRTC_LIBRARY", nvrtc)
            .env("INTEL_OPENCL", opencl("intel-opencl")?)
            .env("POCL", opencl("pocl")?)
            // Each loader is to find the runtime that lies beside it.
            .env_remove("OCL_ICD_VENDORS")
            .quiet()
            .run()?,
    )
}

/// Builds one of the benchmark's programs, and returns its path.
pub fn build_program(sh: &Shell, name: &str) -> Result<PathBuf> {
    cmd!(
        sh,
        "cargo build --release --manifest-path bench/Cargo.toml --target-dir {TARGET} --bin {name}"
    )
    .quiet()
    .run()?;
    Ok(workspace_root().join(TARGET).join("release").join(name))
}

/// Builds one `target` of the GPT-2 example, and returns the folder of the output.
pub fn build_gpt2(sh: &Shell, target: &str) -> Result<PathBuf> {
    cmd!(
        sh,
        "cargo build --release --manifest-path examples/gpt2/Cargo.toml --no-default-features
            --target-dir {TARGET} {target}"
    )
    .quiet()
    .run()?;
    Ok(workspace_root().join(TARGET).join("release"))
}

/// The variables that tell the GPT-2 rows where the programs and the model are.
fn prepare_gpt2(sh: &Shell, native: &Path) -> Result<[(&'static str, PathBuf); 5]> {
    let python = python::environment(sh)?.join("bin/python");
    let model = cmd!(sh, "{python} examples/gpt2/reference.py").read()?;
    let gguf = native.join("gpt2.gguf");
    cmd!(sh, "{python} bench/native/to_gguf.py {model} {gguf}")
        .quiet()
        .run()?;
    Ok([
        ("GPT2", build_gpt2(sh, "--bin=gpt2")?.join("gpt2")),
        ("GPT2_MODEL", model.into()),
        ("GPT2_GGUF", gguf),
        ("PYTHON", python),
        (
            "LLAMA_BENCH",
            TOOLS.fetch(sh, "llama-cpp")?.join("bin/llama-bench"),
        ),
    ])
}

/// Builds each driver twice: to be timed, and to count its calls.
fn build_drivers(sh: &Shell, native: &Path) -> Result<()> {
    for (vendor, include, library) in DRIVERS {
        let include = HEADERS.fetch(sh, vendor)?.join(include);
        let stubs = native.join(format!("{vendor}_stubs.c"));
        sh.write_file(&stubs, stubs_for(sh, vendor)?)?;
        for (folder, define) in [("timed", None), ("counting", Some("-DCOUNTING"))] {
            let folder = sh.create_dir(native.join(folder))?;
            cmd!(
                sh,
                "cc -O2 -shared -fPIC {define...} -Ibench/native -isystem {include}
                bench/native/null_{vendor}.c {stubs} -o {folder}/{library}"
            )
            .quiet()
            .run()?;
        }
    }
    cmd!(
        sh,
        "cc -O2 -shared -fPIC bench/native/counters.c -o {native}/counting/libcounters.so"
    )
    .quiet()
    .run()?;

    // An empty file ends the search for a library, and so hides one that is installed.
    for library in ["libcuda", "libze_loader", "libhsa-runtime64"] {
        for suffix in ["so", "so.1"] {
            sh.write_file(native.join(format!("absent/{library}.{suffix}")), "")?;
        }
    }
    Ok(())
}

/// C source with an empty fallback for each function of the vendor's sys crate.
fn stubs_for(sh: &Shell, vendor: &str) -> Result<String> {
    let table = sh.read_file(format!("crates/{vendor}-sys/src/generated/functions.rs"))?;
    let stubs: String = table
        .lines()
        .filter_map(|line| line.trim_start().strip_prefix("fn ")?.split_once('('))
        .map(|(name, _)| format!("NOTHING({name})\n"))
        .collect();
    Ok(format!("#include \"null_driver.h\"\n{stubs}"))
}

fn build_peers(sh: &Shell, native: &Path) -> Result<()> {
    let liboffload = [
        format!("-I{LLVM}/include"),
        format!("-L{LLVM}/lib"),
        "-lLLVMOffload".into(),
    ];
    let liboffload = &liboffload;
    for command in [
        cmd!(
            sh,
            "cc -O2 -shared -fPIC bench/native/liboffload.c {liboffload...} -o {native}/libpeer_liboffload.so"
        ),
        cmd!(
            sh,
            "cc -O2 bench/native/list_devices.c {liboffload...} -o {native}/list_devices"
        ),
    ] {
        command.quiet().run()?;
    }
    Ok(())
}
